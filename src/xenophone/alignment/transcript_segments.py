"""Split long recordings and their transcripts into segments, between anchor words."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.alignment.anchors import Anchors, find_anchors
from xenophone.arrays import Bools, Floats, Ints, compute_offsets
from xenophone.search.vocabulary import Vocabulary

LONG_UTTERANCE_SECONDS = 40.0  # a shorter utterance is not split
MIN_CUT_PAUSE_SECONDS = 0.16  # pause between two anchors at which a cut is made
MIN_ANCHOR_WORDS = 3  # consecutive matched words on each side of a cut
MAX_UNCUT_SECONDS = 20.0  # after which a cut needs no pause
RELIABLE_PHONE_SECONDS_RANGE = 0.04, 0.2  # mean phone duration at which a segment's words can explain all its speech


class AlignmentSegment(NamedTuple):
    """A range of frames with its transcript."""

    span: slice  # frames of the shard
    words: Ints  # (word_count,) vocabulary indices
    is_reliable: bool = True  # its speaking rate is plausible, so it can be used for speaker adaptation


def split_long_utterance(
    model: AcousticModel, vocabulary: Vocabulary, words: Ints, frames: Floats, span: slice, strict: bool
) -> list[AlignmentSegment]:
    """Split an utterance between anchor words.

    Args:
        model: The first-pass model, with a filler state.
        vocabulary: Has one word for each position in the transcript.
        words: The transcript's word indices, shape (word_count,).
        frames: Of the whole shard, shape (frame_count, dimension).
        span: The utterance's frames.
        strict: Retain every word, and cut only where both sides have enough frames. Otherwise a segment drops the words
            for which it has too few frames.

    Returns:
        Contiguous segments that cover span; only one for a short utterance.
    """
    if (
        span.stop - span.start < model.frontend.to_frame_count(LONG_UTTERANCE_SECONDS)
        or len(words) < 2 * MIN_ANCHOR_WORDS
    ):
        return [AlignmentSegment(span, words)]
    anchors, end = find_anchors(model, vocabulary, words, frames[span]), (span.stop - span.start, len(words))
    phone_offsets, min_phone_frames = compute_offsets(vocabulary.min_lengths[words]), model.tree.min_phone_frames
    cuts = [(0, 0)]
    for frame, word_index in _iter_cuts(model, anchors):
        spare_frames = np.diff([cuts[-1][0], frame, end[0]]) - min_phone_frames * np.diff(
            phone_offsets[[cuts[-1][1], word_index, -1]]
        )
        if not strict or spare_frames.min() >= 0:
            cuts.append((frame, word_index))
    speech_seconds, segments = (
        compute_offsets(anchors.ends - anchors.starts) * model.frontend.shift / model.frontend.rate,
        [],
    )
    for (start, first_word), (stop, stop_word) in pairwise([*cuts, end]):
        seconds = np.diff(speech_seconds[np.searchsorted(anchors.starts, (start, stop))])[0]
        is_reliable = (
            RELIABLE_PHONE_SECONDS_RANGE[0]
            <= seconds / (phone_offsets[stop_word] - phone_offsets[first_word])
            <= RELIABLE_PHONE_SECONDS_RANGE[1]
        )
        keep_mask = (
            _select_outer_words(phone_offsets[first_word : stop_word + 1], (stop - start) // min_phone_frames)
            | strict
            | (len(cuts) == 1)
        )
        segments.append(
            AlignmentSegment(
                slice(span.start + start, span.start + stop), words[first_word:stop_word][keep_mask], is_reliable
            )
        )
    return segments


def _iter_cuts(model: AcousticModel, anchors: Anchors) -> Iterator[tuple[int, int]]:
    """Yield the frame and the transcript index at which each segment after the first starts."""
    starts, ends, transcript_indices = anchors
    consecutive_counts = compute_offsets((np.diff(transcript_indices) == 1) & (transcript_indices[:-1] >= 0))
    min_pause_frames, max_uncut_frames = (
        model.frontend.to_frame_count(MIN_CUT_PAUSE_SECONDS),
        model.frontend.to_frame_count(MAX_UNCUT_SECONDS),
    )
    run_length = 2 * MIN_ANCHOR_WORDS - 1
    candidates = (
        np.flatnonzero(
            consecutive_counts[run_length:] - consecutive_counts[: max(len(consecutive_counts) - run_length, 0)]
            == run_length
        )
        + MIN_ANCHOR_WORDS
    )
    last_cut = 0
    for index, next_index in pairwise([*candidates.tolist(), len(transcript_indices) - 1]):
        frame = int(ends[index - 1] + starts[index]) // 2
        if starts[index] - ends[index - 1] >= min_pause_frames or starts[next_index] - last_cut > max_uncut_frames:
            yield (last_cut := frame), int(transcript_indices[index])


def _select_outer_words(phone_offsets: Ints, max_phone_count: int) -> Bools:
    """Return a mask of all the words, or else of those at the two ends that have at most max_phone_count phones."""
    fits = phone_offsets[-1] - phone_offsets[0] <= max_phone_count
    return (
        fits
        | (phone_offsets[1:] - phone_offsets[0] <= max_phone_count // 2)
        | (phone_offsets[-1] - phone_offsets[:-1] <= max_phone_count // 2)
    )
