"""Graphs for transcripts that may be wrong: a path can skip words, and can absorb untranscribed speech."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.alignment.margins import compute_word_margins
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.features.frontend import FrontEnd
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.wordgraph import EPSILON, build_word_graph
from xenophone.phonetics.symbols import GARBAGE, SILENCE
from xenophone.search.alignment import Alignment
from xenophone.search.building import build_graph
from xenophone.search.forced_alignment import Transcripts
from xenophone.search.graph import Graph
from xenophone.search.vocabulary import Vocabulary

# The vocabulary must begin with these two words.
OTHER_SPEECH, LONG_SKIP = range(2)
EXTRA_WORDS = [[Pronunciation((GARBAGE,))], [Pronunciation((SILENCE,))]]

OTHER_SPEECH_COST = 6.0  # of each token of untranscribed speech
GAP_ENTRY_COST = 80.0  # of starting a long run of untranscribed speech
LONG_SKIP_COST = 5.0  # in addition to SKIP_COSTS, for skipping all the words of a transcript
LONG_SKIP_WORD_COST_RANGE = (0.005, 0.1)  # bounds of the resulting cost per word
SKIP_COSTS = 0.0, 12.0, 24.0, 36.0  # by the number of skipped words
MAX_FLUENT_SKIP_WORDS = 2  # longer skips require a pause, which keeps the graph linear in size
MAX_ERROR_DISTANCE_WORDS = 3  # errors at most this far apart are treated as one
SKIPPED_PHONE_SECONDS_RANGE = 0.025, 0.25  # mean phone duration at which skipped words can explain untranscribed speech
MAX_LENGTHENING_SECONDS = 0.5  # added to the upper bound, for a short word in isolation
MIN_OTHER_SPEECH_SECONDS = 0.099  # shorter untranscribed speech is a click or a lengthened phone
MIN_CONTEXT_MARGIN = 0.2  # median margin of the surrounding words, above which a short skip is accepted

ArcColumns = tuple[Ints, Ints, Ints | int, Floats | float]  # source, target, word and cost


@dataclass(frozen=True)
class LenientTranscripts(Transcripts):
    """Transcripts whose graph allows skipped words and untranscribed speech."""

    def build_graph(self, vocabulary: Vocabulary, model: AcousticModel) -> Graph:
        """Build a chain of states for each utterance, with a parallel chain of skip states.

        Args:
            vocabulary: Its first words must be EXTRA_WORDS.
            model: Gives the tree.

        Returns:
            The expanded graph, with one start state per utterance.
        """
        lengths = np.diff(self.word_offsets)
        starts = compute_offsets(lengths + 1)
        states = np.arange(starts[-1])
        remaining_counts = np.repeat(starts[1:] - 1, lengths + 1) - states
        word_skip_costs = np.repeat(np.clip(LONG_SKIP_COST / (lengths + 1), *LONG_SKIP_WORD_COST_RANGE), lengths + 1)
        next_words = np.zeros(len(states), np.int64)
        next_words[remaining_counts > 0] = self.words
        skip_states, long_skip_length = states + len(states), MAX_FLUENT_SKIP_WORDS + 1
        arcs: list[ArcColumns] = [
            *self._build_other_speech_arcs(states),
            (
                states[remaining_counts >= long_skip_length],
                skip_states[remaining_counts >= long_skip_length] + long_skip_length,
                LONG_SKIP,
                SKIP_COSTS[long_skip_length],
            ),
            (
                skip_states[remaining_counts > 0],
                skip_states[remaining_counts > 0] + 1,
                EPSILON,
                word_skip_costs[remaining_counts > 0],
            ),
            (skip_states, states, EPSILON, 0.0),
        ]
        for skip_count in range(MAX_FLUENT_SKIP_WORDS + 1):
            sources = states[remaining_counts > skip_count]
            arcs.append((sources, sources + skip_count + 1, next_words[sources + skip_count], SKIP_COSTS[skip_count]))
        columns = zip(*(np.broadcast_arrays(*arc) for arc in arcs), strict=True)
        source, target, label, cost = map(np.concatenate, columns)
        trailing_skip_costs = np.take(
            SKIP_COSTS, np.minimum(remaining_counts, long_skip_length)
        ) + word_skip_costs * np.maximum(remaining_counts - long_skip_length, 0)
        final_costs = np.append(trailing_skip_costs, np.full(2 * len(states), np.inf))
        chains = build_word_graph(vocabulary.words, source, target, label, cost, final_costs)
        return build_graph(chains, vocabulary, model.tree, starts[:-1])

    def _build_other_speech_arcs(self, states: Ints) -> list[ArcColumns]:
        return [(states, states, OTHER_SPEECH, OTHER_SPEECH_COST)]


@dataclass(frozen=True)
class GappedTranscripts(LenientTranscripts):
    """Transcripts with a long untranscribed gap. Any word fits somewhere in it, so splitting the gap must cost more."""

    def _build_other_speech_arcs(self, states: Ints) -> list[ArcColumns]:
        gap_states = states + 2 * len(states)
        return [
            (states, gap_states, OTHER_SPEECH, GAP_ENTRY_COST),
            (gap_states, gap_states, OTHER_SPEECH, OTHER_SPEECH_COST),
            (gap_states, states, EPSILON, 0.0),
        ]


def find_corrections(
    transcripts: Transcripts, path: Alignment, margins: Floats, vocabulary: Vocabulary, frontend: FrontEnd
) -> dict[int, list[int]]:
    """Find the utterances whose lenient alignment skipped too much, or inserted too much other speech.

    Args:
        transcripts: Each token position must have a distinct word index, in ascending order.
        path: The lenient alignment of transcripts.
        margins: From compute_phone_margins, shape (phone_count,).
        vocabulary: The vocabulary of path.
        frontend: Gives the frame shift.

    Returns:
        By utterance index, the corrected word indices, including OTHER_SPEECH, wherever they differ from those of path.
    """
    start_indices, stop_indices = path.find_word_boundaries()
    decoded_words, frame_counts = (
        vocabulary.word_indices[path.variants[start_indices]],
        np.diff(path.phone_frame_offsets[[start_indices, stop_indices]], axis=0)[0],
    )
    word_margins, seconds = (
        compute_word_margins(margins, start_indices, stop_indices),
        frame_counts * frontend.shift / frontend.rate,
    )
    corrections = {}
    for index, (start, stop) in enumerate(pairwise(np.searchsorted(start_indices, path.phone_offsets))):
        indices, words = start + np.flatnonzero(decoded_words[start:stop] != LONG_SKIP), transcripts[index].tolist()
        if path.aligned_mask[index] and decoded_words[indices].tolist() != words:
            words = _correct_transcript(
                transcripts[index], decoded_words[indices], seconds[indices], word_margins[indices], vocabulary
            )
            if decoded_words[indices].tolist() != words:
                corrections[index] = words
    return corrections


def _correct_transcript(
    words: Ints, decoded_words: Ints, seconds: Floats, word_margins: Floats, vocabulary: Vocabulary
) -> list[int]:
    """Restore skipped words where only the model fits poorly: next to low-margin words or to untranscribed speech."""
    skip_mask, other_seconds = np.append(~np.isin(words, decoded_words), False), np.zeros(len(words) + 1)
    word_positions = np.searchsorted(words, decoded_words, side="right")  # 0 for an extra word
    positions = np.maximum.accumulate(word_positions)
    np.add.at(other_seconds, positions[decoded_words == OTHER_SPEECH], seconds[decoded_words == OTHER_SPEECH])
    error_indices = np.flatnonzero(skip_mask | (other_seconds > 0))
    for group in np.split(error_indices, np.flatnonzero(np.diff(error_indices) > MAX_ERROR_DISTANCE_WORDS) + 1):
        phone_count = vocabulary.min_lengths[words[group[skip_mask[group]]]].sum()
        if (
            SKIPPED_PHONE_SECONDS_RANGE[0] * phone_count
            <= other_seconds[group].sum()
            <= SKIPPED_PHONE_SECONDS_RANGE[1] * phone_count + MAX_LENGTHENING_SECONDS * (phone_count > 0)
        ):
            skip_mask[group], other_seconds[group] = False, 0
        elif 0 < skip_mask[group].sum() <= MAX_ERROR_DISTANCE_WORDS:
            context_margins = word_margins[
                (word_positions > max(0, group[0] - MAX_ERROR_DISTANCE_WORDS))
                & (word_positions <= group[-1] + MAX_ERROR_DISTANCE_WORDS + 1)
            ]
            skip_mask[group] &= len(context_margins) > 0 and np.median(context_margins) > MIN_CONTEXT_MARGIN
    other_counts = np.bincount(positions[decoded_words == OTHER_SPEECH], minlength=len(other_seconds)) * (
        other_seconds >= MIN_OTHER_SPEECH_SECONDS
    )
    slots = np.column_stack([np.full(len(other_seconds), OTHER_SPEECH), np.append(words, -1)])
    return slots.repeat(np.column_stack([other_counts, ~skip_mask & (slots[:, 1] >= 0)]).ravel()).tolist()
