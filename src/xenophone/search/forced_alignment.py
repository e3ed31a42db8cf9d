"""Forced alignment: beam search on graphs that accept one transcript each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import validate_phones
from xenophone.arrays import Floats, Ints, compute_offsets, concatenate_ranges
from xenophone.corpora.shards import Shard
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import WordGraph
from xenophone.phonetics.symbols import GARBAGE
from xenophone.search.alignment import Alignment
from xenophone.search.building import build_graph
from xenophone.search.graph import Graph
from xenophone.search.settings import ALIGNMENT_BEAM
from xenophone.search.tokens import Pruning
from xenophone.search.viterbi import BeamSearch
from xenophone.search.vocabulary import Vocabulary, compile_vocabulary

MAX_BEAM = 5000.0  # no retry follows a failure at this beam or a larger one
BEAM_RETRY_FACTOR = 4.0  # multiplies the beam at each retry
TOO_SHORT = "too few frames"  # failure reason: no path fits the frames
PRUNED = "pruned away"  # failure reason: no complete path survived pruning


@dataclass(frozen=True)
class Transcripts:
    """The word indices of consecutive utterances."""

    word_offsets: Ints  # (utterance_count + 1,) CSR offsets into words
    words: Ints  # indices into the vocabulary's words

    @classmethod
    def from_sentences(cls, sentences: Sequence[Sequence[int]]) -> Transcripts:
        """Pack sentences into CSR form.

        Args:
            sentences: Word indices of each utterance.

        Returns:
            The transcripts, in the same order.
        """
        words = np.array([word for sentence in sentences for word in sentence], np.int32)
        return cls(compute_offsets([len(sentence) for sentence in sentences]), words)

    def __getitem__(self, utterance_index: int) -> Ints:
        """Return the word indices of one utterance."""
        return self.words[self.word_offsets[utterance_index] : self.word_offsets[utterance_index + 1]]

    def build_graph(self, vocabulary: Vocabulary, model: AcousticModel) -> Graph:
        """Build a search graph with one linear word sequence per utterance.

        Args:
            vocabulary: Pronunciation variants of the words, as the model's units.
            model: Acoustic model.

        Returns:
            The graph, with one start node per utterance.
        """
        lengths = np.diff(self.word_offsets)
        starts = self.word_offsets[:-1] + np.arange(len(lengths))
        source = concatenate_ranges(starts, lengths)
        final_costs = np.full(len(self.words) + len(lengths), np.inf, np.float32)
        final_costs[starts + lengths] = 0
        chains = WordGraph(
            vocabulary.words, source, source + 1, self.words, np.zeros(len(source), np.float32), final_costs
        )
        return build_graph(chains, vocabulary, model.tree, starts)


class AlignmentAttempt(NamedTuple):
    """The outcome of aligning one utterance."""

    beam: float  # the last beam tried
    failure: str  # TOO_SHORT, PRUNED or ""
    cost: float  # cost of the best path


def compile_transcript_vocabulary(words: Sequence[str], lang: Lang, model: AcousticModel) -> Vocabulary:
    """Compile the words of transcripts, mapping each word without a pronunciation to the garbage model.

    Args:
        words: Distinct words.
        lang: Source of the pronunciations.
        model: Acoustic model.

    Returns:
        The vocabulary, with at least one variant per word.

    Raises:
        InputError: If a pronunciation uses a phone that model does not have.
    """
    entries = lang.pronounce(words)
    validate_phones(entries, model, lang)
    return compile_vocabulary(words, {word: entries.get(word) or [Pronunciation((GARBAGE,))] for word in words}, model)


def align_frames(
    model: AcousticModel,
    vocabulary: Vocabulary,
    transcripts: Transcripts,
    frames: Floats,
    spans: Sequence[slice],
    beam: float = ALIGNMENT_BEAM,
) -> tuple[Alignment, list[AlignmentAttempt]]:
    """Align utterances, retrying each with a larger beam until a complete path survives or MAX_BEAM is reached.

    An utterance with too few frames for its transcript fails without a search.

    Args:
        model: Acoustic model.
        vocabulary: Pronunciation variants of the words, as the model's units.
        transcripts: Word indices of each utterance.
        frames: Features, shape (frame_count, dimension).
        spans: Slice of frames for each utterance.
        beam: Initial beam.

    Returns:
        The alignment, and the outcome for each utterance.
    """
    pruning = Pruning(beam, model.scorer.scale, trace_states=True)
    search = BeamSearch(
        transcripts.build_graph(vocabulary, model), model, pruning, np.zeros(len(vocabulary.word_indices))
    )
    min_phone_counts = np.diff(compute_offsets(vocabulary.min_lengths[transcripts.words])[transcripts.word_offsets])
    paths: list[np.ndarray | None] = []
    attempts = []
    for index, span in enumerate(spans):
        if span.stop - span.start < model.tree.min_phone_frames * max(min_phone_counts[index], 1):
            paths.append(None)
            attempts.append(AlignmentAttempt(0.0, TOO_SHORT, np.inf))
            continue
        search.pruning = pruning
        while (
            not (result := search.decode_utterance(frames[span], index)).is_complete and search.pruning.beam < MAX_BEAM
        ):
            search.pruning = pruning._replace(beam=search.pruning.beam * BEAM_RETRY_FACTOR)
        paths.append(search.trace_path(result) if result.is_complete else None)
        attempts.append(AlignmentAttempt(search.pruning.beam, "" if result.is_complete else PRUNED, result.cost))
    frame_counts = np.array([span.stop - span.start for span in spans])
    return Alignment.from_paths(paths, frame_counts, vocabulary.lengths > 0, model.tree.depth), attempts


def align_speakers(
    model: AcousticModel, vocabulary: Vocabulary, transcripts: Transcripts, shard: Shard, beam: float = ALIGNMENT_BEAM
) -> tuple[Alignment, list[AlignmentAttempt], Floats]:
    """Align a shard, first estimating each speaker's transform if the model is speaker-adapted.

    Args:
        model: Acoustic model.
        vocabulary: Pronunciation variants of the words, as the model's units.
        transcripts: Word indices of each utterance.
        shard: Utterances to align.
        beam: Initial beam.

    Returns:
        The alignment, the outcome for each utterance, and the features of the last pass, shape (frame_count,
        dimension).
    """

    def align_with_model(model: AcousticModel, frames: Floats) -> tuple[Alignment, list[AlignmentAttempt]]:
        return align_frames(model, vocabulary, transcripts, frames, shard.list_utterance_slices(), beam)

    final_model, frames = model.adapt_to_speakers(
        shard.compute_features(model.projection),
        shard.list_speaker_group_slices(),
        lambda *arguments: align_with_model(*arguments)[0].compute_frame_states(model.tree),
        pass_count=int(model.unadapted is not None),
    )
    return *align_with_model(final_model, frames), frames
