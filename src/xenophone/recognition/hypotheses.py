"""The N-best word sequences of one utterance, and their agreement."""

from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from xenophone.arrays import Floats, Ints
from xenophone.recognition.settings import Decoding
from xenophone.search.links import find_nbest_sequences
from xenophone.search.viterbi import BeamSearch

MIN_NBEST_SIZE = 50  # sequences requested from a lattice, unless settings.nbest is larger
CONSENSUS_SCALE = 0.5  # exponent that flattens the posteriors for minimum Bayes risk selection


class Hypotheses(NamedTuple):
    """The label sequences that a search returns for one utterance."""

    labels: list[list[int]]  # indices of the vocabulary's variants; the selected sequence is first
    posteriors: Floats  # (sequence_count,)
    is_complete: bool  # the sequences end in a final state of the graph

    def compute_agreement(self, word_indices: Ints) -> Floats:
        """Compute, for each label of the selected sequence, the posterior of the sequences that have its word there.

        Args:
            word_indices: The word of each label, shape (variant_count,).

        Returns:
            Values from 0 to 1, shape (len(labels[0]),).
        """
        selected_words = word_indices[self.labels[0]].tolist()
        agreements = np.zeros(len(selected_words))
        for labels, posterior in zip(self.labels, self.posteriors, strict=True):
            for block in Levenshtein.opcodes(selected_words, word_indices[labels].tolist()).as_matching_blocks():
                agreements[block.a : block.a + block.size] += posterior
        return np.minimum(agreements, 1)


def find_hypotheses(search: BeamSearch, frames: Floats, word_indices: Ints, settings: Decoding) -> Hypotheses:
    """Search an utterance, and retry with a tripled beam if the path is incomplete or empty.

    Args:
        search: If its lattice beam is 0, only the best sequence is returned.
        frames: Shape (frame_count, dimension).
        word_indices: The word of each label, shape (variant_count,).
        settings: `nbest` sets the list size, and `consensus` selects the sequence of minimum Bayes risk.

    Returns:
        The sequences and their posteriors.
    """
    pruning = search.pruning
    for beam_factor in (1, 3):  # a grammar's end can fall outside the beam, and so can every word
        search.pruning = pruning._replace(beam=beam_factor * pruning.beam, max_active=beam_factor * pruning.max_active)
        if (search_result := search.decode_utterance(frames)).is_complete and len(search.trace_path(search_result)):
            break
    search.pruning = pruning
    if not pruning.lattice_beam:
        return Hypotheses([search.trace_path(search_result)["label"].tolist()], np.ones(1), search_result.is_complete)
    labels, costs = find_nbest_sequences(
        search.links, search_result.link, word_indices, max(MIN_NBEST_SIZE, settings.nbest), pruning.lattice_beam
    )
    posteriors, order = np.exp(-costs) / np.exp(-costs).sum(), list(range(len(labels)))
    if settings.consensus and len(labels) > 2:
        # Put the sequence of minimum expected edit distance first. A short list is overconfident, so flatten it.
        words = [word_indices[sequence].tolist() for sequence in labels]
        risks = cdist(words, words, scorer=Levenshtein.distance) @ posteriors**CONSENSUS_SCALE
        order.insert(0, order.pop(risks.argmin()))
    return Hypotheses([labels[index] for index in order], posteriors[order], search_result.is_complete)
