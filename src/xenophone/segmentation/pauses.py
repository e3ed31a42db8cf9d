"""Cut audio into segments at its pauses. The segments cover all of it, since low-level speech can resemble a pause."""

from itertools import pairwise

import numpy as np

from xenophone.arrays import Bools, Floats
from xenophone.segmentation.levels import compute_preemphasized_levels
from xenophone.segmentation.segment import Segment
from xenophone.segmentation.vad import FILE_VAD

FRAME_SECONDS = 0.01  # frame shift of the levels
MIN_PAUSE_SECONDS = 0.5  # ends an utterance
MAX_SEGMENT_SECONDS = 20.0  # a longer segment is cut at its lowest level
MARGIN_SECONDS = 0.4  # of a long pause, retained with the speech on each side
SINGLE_UTTERANCE_SECONDS = 8.0  # audio up to this long is cut only at long pauses
MIN_LONG_PAUSE_SECONDS = 0.9  # in such audio, a shorter pause is a hesitation
MIN_SPEECH_SECONDS = 0.15  # less than this between two pauses is a click or a breath
_DETECTION_WINDOW_FRAMES = 5  # smoothing of the levels for voice activity detection
_CUT_WINDOW_FRAMES = 20  # smoothing of the levels for selecting a cut


def find_lowest_energy_time(samples: Floats, sample_rate: int) -> float:
    """Find the best time at which to cut audio.

    Args:
        samples: Mono audio, shape (sample_count,).
        sample_rate: In Hz.

    Returns:
        The time of the lowest smoothed level, in seconds from the first sample.
    """
    frame_shift = round(FRAME_SECONDS * sample_rate)
    levels = compute_preemphasized_levels(samples, frame_shift, _CUT_WINDOW_FRAMES)
    return int(levels.argmin()) * frame_shift / sample_rate


def segment_long_audio(samples: Floats, sample_rate: int, is_muted: Bools | None = None) -> list[Segment]:
    """Cut at every pause, and wherever a segment would exceed MAX_SEGMENT_SECONDS.

    Args:
        samples: Mono audio, shape (sample_count,).
        sample_rate: In Hz.
        is_muted: Samples that count as a pause, and not towards the background level; shape (sample_count,).

    Returns:
        Contiguous segments, timed from the first sample. A long pause is a separate segment.
    """
    frame_shift = round(FRAME_SECONDS * sample_rate)
    is_speech = _detect_speech(samples, frame_shift, is_muted)
    frame_count, margin = len(is_speech), round(MARGIN_SECONDS / FRAME_SECONDS)
    cuts = {0, frame_count}
    for start, stop in _find_runs(~is_speech):
        if stop - start >= 4 * margin:
            cuts |= {start and start + margin, stop if stop == frame_count else stop - margin}
        elif stop - start >= MIN_PAUSE_SECONDS / FRAME_SECONDS and start > 0 and stop < frame_count:
            cuts.add((start + stop) // 2)
    levels, ranges = compute_preemphasized_levels(samples, frame_shift, _CUT_WINDOW_FRAMES), [*pairwise(sorted(cuts))]
    for start, stop in ranges:
        if stop - start > MAX_SEGMENT_SECONDS / FRAME_SECONDS:
            edge = (stop - start) // 4
            cuts.add(cut := start + edge + int(levels[start + edge : stop - edge].argmin()))
            ranges += [(start, cut), (cut, stop)]
    return _build_segments(sorted(cuts)[:-1], frame_shift, len(samples), sample_rate)


def segment_short_audio(samples: Floats, sample_rate: int, is_muted: Bools | None = None) -> list[Segment]:
    """Cut only in the middle of pauses that have speech on both sides, so that a single utterance stays whole.

    Args:
        samples: Mono audio, shape (sample_count,).
        sample_rate: In Hz.
        is_muted: Samples that count as a pause, and not towards the background level; shape (sample_count,).

    Returns:
        Contiguous segments, timed from the first sample.
    """
    frame_shift, seconds = round(FRAME_SECONDS * sample_rate), len(samples) / sample_rate
    min_pause_seconds = MIN_PAUSE_SECONDS if seconds > SINGLE_UTTERANCE_SECONDS else MIN_LONG_PAUSE_SECONDS
    cuts = [0]
    if seconds > min_pause_seconds:
        is_speech = _detect_speech(samples, frame_shift, is_muted)
        for start, stop in _find_runs(~is_speech):
            if stop - start >= min_pause_seconds / FRAME_SECONDS:
                speech_frames = min(is_speech[cuts[-1] : start].sum(), is_speech[stop:].sum())
                if speech_frames >= MIN_SPEECH_SECONDS / FRAME_SECONDS:
                    cuts.append((start + stop) // 2)
    return _build_segments(cuts, frame_shift, len(samples), sample_rate)


def _detect_speech(samples: Floats, frame_shift: int, is_muted: Bools | None) -> Bools:
    levels = compute_preemphasized_levels(samples, frame_shift, _DETECTION_WINDOW_FRAMES)
    is_speech = np.ones(len(levels), bool) if is_muted is None else ~is_muted[::frame_shift][: len(levels)]
    if is_speech.any():
        is_speech[is_speech.copy()] = FILE_VAD.detect_speech(levels[is_speech], FRAME_SECONDS)
    return is_speech


def _find_runs(mask: Bools) -> list[list[int]]:
    """Return the start and stop index of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _build_segments(start_frames: list[int], frame_shift: int, sample_count: int, sample_rate: int) -> list[Segment]:
    bounds = [*(frame * frame_shift for frame in start_frames), sample_count]
    return [Segment(start / sample_rate, stop / sample_rate) for start, stop in pairwise(bounds)]
