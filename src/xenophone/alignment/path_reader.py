"""Convert the aligner's path to words and phones with times in seconds."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.alignment.lenient import LONG_SKIP, OTHER_SPEECH
from xenophone.alignment.margins import compute_word_margins
from xenophone.alignment.phone_spans import compute_phone_spans
from xenophone.alignment.result import UNALIGNED, UNTRANSCRIBED, Phone, Word
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.corpora.feature_extraction import UtteranceFeatures
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.phonetics.chart import get_phone_features
from xenophone.phonetics.symbols import strip_language_tag
from xenophone.search.alignment import Alignment
from xenophone.search.vocabulary import Vocabulary

EDGE_PADDING_SECONDS = 0.08  # of silence that the aligner adds at both ends of an utterance
SCORE_SCALE = 0.2  # log probability per frame that multiplies a score's odds by e
MIN_PHONE_SECONDS = 0.005  # duration given to a phone that was aligned to the padding
MIN_PAUSE_SECONDS = 0.1  # a shorter silence before a stop or a vowel is its closure


class TokenPronunciations(NamedTuple):
    """The pronunciations of a transcript token."""

    variants: list[Pronunciation]  # at least one
    status: str  # KNOWN, G2P_PREDICTED or UNKNOWN


class AlignmentInput(NamedTuple):
    """An utterance to align."""

    recording: UtteranceFeatures  # the utterance's features
    words: Sequence[str]  # the transcript's tokens
    speaker: str = ""  # the utterances of one speaker use the same transform
    start: float = 0.0  # seconds from the start of the recording


class PathReader:
    """Reads a shard's alignment as words in seconds."""

    def __init__(
        self, model: AcousticModel, vocabulary: Vocabulary, alignment: Alignment, boundaries: Floats, margins: Floats
    ) -> None:
        """Locate and score the words of an alignment.

        Args:
            model: Gives the phones and the front end.
            vocabulary: The vocabulary of alignment.
            alignment: One utterance for each utterance of the shard.
            boundaries: From refine_boundaries, in frames, shape (phone_count + 1,).
            margins: From compute_phone_margins, shape (phone_count,).
        """
        self.model, self.vocabulary, self.alignment = model, vocabulary, alignment
        self.boundaries, self.phone_frames = boundaries, alignment.phone_frame_offsets
        word_starts, word_stops = alignment.find_word_boundaries()
        keep_mask = vocabulary.word_indices[alignment.variants[word_starts]] != LONG_SKIP
        self.word_starts, self.word_stops = word_starts[keep_mask], word_stops[keep_mask]
        self.scores = (
            0.5 + 0.5 * np.tanh(compute_word_margins(margins, self.word_starts, self.word_stops) / SCORE_SCALE / 2)
        ).round(3)

    def iter_words(
        self, index: int, item: AlignmentInput, word_indices: Ints, entries: Mapping[str, TokenPronunciations]
    ) -> Iterator[Word]:
        """Iterate over the entries of one utterance.

        Args:
            index: The utterance's index in the shard.
            item: The utterance.
            word_indices: The vocabulary index of each of item.words.
            entries: Gives the status of each token.

        Yields:
            The words in order, including unaligned ones. A run of untranscribed speech is one entry, even with pauses.
        """
        for status, group in groupby(
            self._iter_unmerged_words(index, item, word_indices, entries), lambda word: word.status
        ):
            if status == UNTRANSCRIBED:
                phones = tuple(phone for word in group for phone in word.phones)
                yield Word("", phones[0].start, phones[-1].end, 0.0, status, phones)
            else:
                yield from group

    def _iter_unmerged_words(
        self, index: int, item: AlignmentInput, word_indices: Ints, entries: Mapping[str, TokenPronunciations]
    ) -> Iterator[Word]:
        begin, end = self.alignment.phone_offsets[index : index + 2]
        times = self._compute_boundary_times(begin, end, item)
        next_position, current_time = 0, item.start

        def iter_unaligned(stop: int) -> Iterator[Word]:
            return (Word(word, current_time, current_time, 0.0, UNALIGNED) for word in item.words[next_position:stop])

        for aligned_index in range(*np.searchsorted(self.word_starts, (begin, end))):
            start, stop = self.word_starts[aligned_index], self.word_stops[aligned_index]
            variant, word_times = self.alignment.variants[start], times[start - begin : stop - begin + 1]
            phones = self._build_phones(variant, self.alignment.units[start:stop], word_times)
            if (word_index := self.vocabulary.word_indices[variant]) == OTHER_SPEECH:
                yield Word("", word_times[0], word_times[-1], 0.0, UNTRANSCRIBED, phones)
            else:
                position = int(word_index - word_indices[0])
                yield from iter_unaligned(position)
                text, next_position = item.words[position], position + 1
                yield Word(
                    text, word_times[0], word_times[-1], float(self.scores[aligned_index]), entries[text].status, phones
                )
            current_time = word_times[-1]
        yield from iter_unaligned(len(word_indices))

    def _compute_boundary_times(self, begin: int, end: int, item: AlignmentInput) -> list[float]:
        """Return an utterance's phone boundaries in seconds from the start of the recording, without the padding."""
        units, seconds = self.alignment.units[begin:end] // POSITION_COUNT, item.recording.duration_seconds
        frames = (
            self.boundaries[begin : end + 1]
            - self.phone_frames[begin]
            - self.model.frontend.to_frame_count(EDGE_PADDING_SECONDS)
        )
        boundary_times = np.array([self.model.frontend.to_boundary_seconds(frame) for frame in frames.tolist()])
        # A phone that was aligned to the padding still needs a positive duration.
        min_offsets = min(MIN_PHONE_SECONDS, seconds / len(units) / 2) * compute_offsets(units > 0)
        boundary_times = (
            np.maximum.accumulate((boundary_times - min_offsets).clip(0, seconds - min_offsets[-1])) + min_offsets
        )
        times = (item.start + np.where(boundary_times < seconds - 1e-4, boundary_times.round(4), seconds)).tolist()
        optional_silence_mask = self.alignment.variants[begin + 1 : end - 1] < 0
        for pause_index in np.flatnonzero((units[1:-1] == 0) & (units[:-2] > 0) & optional_silence_mask) + 1:
            if times[pause_index + 1] - times[pause_index] < MIN_PAUSE_SECONDS and _has_initial_closure(
                self.model.phones[units[pause_index + 1]]
            ):
                times[pause_index + 1] = times[pause_index]
        return times

    def _build_phones(self, variant: int, units: Ints, times: list[float]) -> tuple[Phone, ...]:
        lexicon_phones = self.vocabulary.pronunciations[variant].phones
        if self.model.unit_mapper:
            spans = compute_phone_spans(
                lexicon_phones, tuple(self.model.phones[unit // POSITION_COUNT] for unit in units)
            )
            times = [times[0], *np.interp(spans[1:-1], range(len(times)), times).round(4).tolist(), times[-1]]
        return tuple(map(Phone, map(strip_language_tag, lexicon_phones), times, times[1:], strict=False))


def _has_initial_closure(phone: str) -> bool:
    """Return whether phone may begin with silence: a stop, or a vowel with a glottal onset."""
    return any(features.manner in ("stop", "vowel") for features in get_phone_features(phone)[:1])
