"""Compile a model's word graph, or a free loop of its phones, to a decoding graph."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, SearchWeights, is_acyclic
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.arrays import Bools
from xenophone.files.errors import InputError, quote_text, raise_problems
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.wordgraph import WordGraph, build_union_graph, build_word_graph, word_loop
from xenophone.phonetics.symbols import NON_SPEECH, is_subword, strip_language_tag
from xenophone.recognition.settings import Decoding
from xenophone.search.beam_widening import BeamWidening, compute_beam_widening
from xenophone.search.building import OnDemandGraph, build_graph, build_search_graph
from xenophone.search.graph import Graph
from xenophone.search.tokens import Pruning
from xenophone.search.viterbi import BeamSearch
from xenophone.search.vocabulary import Vocabulary, compile_vocabulary

logger = logging.getLogger(__name__)

PruningFactors = tuple[float, float]  # factors of the beam and of max_active

LATTICE_BEAM = 7.0  # maximum cost of a competing hypothesis above the best one
LOOP_PAUSE_PROBABILITY = 0.05  # of silence after a phone of a phone loop
EMPTY_PATH_COST = 2.0  # of the hypothesis without words


@dataclass(frozen=True)
class DecodingNetwork:
    """A decoding graph with its vocabulary and search weights."""

    vocabulary: Vocabulary  # the graph's labels are its variants
    graph: Graph | OnDemandGraph  # expanded in advance, or on demand if it is large
    weights: SearchWeights  # the model's defaults, which Decoding modifies
    widening: BeamWidening = BeamWidening()  # factors on the pruning for this type of graph
    is_finite: bool = False  # the graph is a word list or a grammar without repetition

    def build_search(
        self, model: AcousticModel, settings: Decoding, pruning_factors: PruningFactors = (1, 1), lattice: bool = False
    ) -> BeamSearch:
        """Build a beam search over the graph.

        Args:
            model: Scores the frames.
            settings: The beam, max_active, the language model weight and the word penalty.
            pruning_factors: Further factors on the beam and on max_active.
            lattice: Retain the links from which competing hypotheses are listed.

        Returns:
            A new search.
        """
        pruning = Pruning(
            beam=self.widening.beam * self.weights.beam * settings.beam * pruning_factors[0],
            acoustic_scale=1 / (settings.lm_weight or self.weights.lm_weight),
            max_active=max(1, int(self.widening.max_active * settings.max_active * pruning_factors[1])),
            lattice_beam=LATTICE_BEAM if lattice else 0.0,
        )
        penalty = self.weights.word_penalty * settings.own_penalty + settings.word_penalty
        return BeamSearch(self.graph, model, pruning, penalty * self._word_end_mask)

    @cached_property
    def has_subwords(self) -> bool:
        """Whether the vocabulary contains subword units."""
        return any(map(is_subword, self.vocabulary.words))

    @cached_property
    def word_count(self) -> int:
        """The number of words and subword units that have phones."""
        return len(np.unique(self.vocabulary.word_indices[self.vocabulary.lengths > 0]))

    @cached_property
    def _word_end_mask(self) -> Bools:
        """Whether each variant ends a word, and so gets the word penalty; shape (variant_count,)."""
        vocabulary = self.vocabulary
        continuation_mask = np.array(
            [is_subword(word) and strip_language_tag(word).endswith("+") for word in vocabulary.words], bool
        )
        return (vocabulary.lengths > 0) & ~continuation_mask[vocabulary.word_indices]


def build_word_network(model: Model, forced: bool) -> tuple[Model, DecodingNetwork]:
    """Compile a model's word graph.

    Args:
        model: Gives the word graph and the pronunciations.
        forced: Require the graph's words. Otherwise the empty hypothesis is allowed too.

    Returns:
        The model, extended with any phones that the words need, and the network.

    Raises:
        InputError: If a word of a list or grammar has no pronunciation, or no word has one.
    """
    words = model.words
    used_words = [words.words[word] for word in np.unique(words.word[words.word >= 0])]
    model, entries = model.pronounce_words(used_words)
    _report_missing_words([word for word in used_words if word not in entries], words.origins, bool(entries))
    vocabulary = compile_vocabulary(words.words, entries, model.acoustic)
    search_graph, widening = _remove_entry_cost(words), compute_beam_widening(words)
    graph = build_search_graph(
        search_graph if forced else _add_empty_path(search_graph), vocabulary, model.acoustic.tree
    )
    return model, DecodingNetwork(vocabulary, graph, model.weights, widening, is_acyclic(words))


def build_phone_network(model: AcousticModel, weights: SearchWeights, forced: bool = True) -> DecodingNetwork:
    """Compile a loop in which any of the model's phones may follow any other, each with its word-internal states.

    Args:
        model: Gives the phones and the tree.
        weights: Its phone_weight becomes the language model weight.
        forced: Require at least one phone, even in silence.

    Returns:
        The network, whose words are phones.
    """
    loop = word_loop(model.phones[len(NON_SPEECH) :])
    loop = loop if forced else _add_empty_path(loop)
    entries = {phone: [Pronunciation((phone,), 1.0, LOOP_PAUSE_PROBABILITY)] for phone in loop.words}
    vocabulary = compile_vocabulary(loop.words, entries, replace(model, unit_mapper=None))
    word_internal_vocabulary = replace(vocabulary, units=vocabulary.units - vocabulary.units % np.int32(POSITION_COUNT))
    weights = replace(weights, lm_weight=weights.phone_weight / model.scorer.scale, word_penalty=0.0, beam=1.0)
    return DecodingNetwork(vocabulary, build_graph(loop, word_internal_vocabulary, model.tree), weights)


def _report_missing_words(missing: Sequence[str], origins: Mapping[str, str], has_entries: bool) -> None:
    """Raise for missing words of a list or grammar. For an n-gram only warn, unless all words are missing."""
    message = "has no pronunciation. Add it to the lexicon, or allow G2P."
    raise_problems([f"{origins[word]}: {quote_text(word)} {message}" for word in missing if word in origins])
    if missing and not has_entries:
        raise InputError(
            f"No word to recognise has a pronunciation, {quote_text(missing[0])} for one. Check the lexicon."
        )
    if missing:
        logger.warning(
            "%d words have no pronunciation and cannot be recognised: %s", len(missing), " ".join(missing[:20])
        )


def _remove_entry_cost(words: WordGraph) -> WordGraph:
    """Subtract the cost common to all paths, which would only push the first word of a long list out of the beam."""
    initial_arc_mask = words.source == 0
    if (words.target == 0).any() or not initial_arc_mask.any():
        return words
    entry_cost = words.cost[initial_arc_mask].min()
    final_costs = words.final.copy()
    final_costs[0] -= entry_cost
    return replace(words, cost=words.cost - entry_cost * initial_arc_mask, final=final_costs)


def _add_empty_path(words: WordGraph) -> WordGraph:
    """Allow the empty hypothesis. Otherwise a cough, or a pause in non-stationary noise, would have to be a word."""
    reachable_mask, epsilon_mask = np.arange(len(words.final)) == 0, words.word < 0
    while len(new_states := words.target[epsilon_mask & reachable_mask[words.source] & ~reachable_mask[words.target]]):
        reachable_mask[new_states] = True
    if np.isfinite(words.final[reachable_mask]).any():
        return words
    return build_union_graph([words, build_word_graph([], [], [], [], [], [EMPTY_PATH_COST])])
