"""Detects each speaker's channel in a multichannel recording, from the power where only that speaker talks.

A speaker with a tier gets the channel on which their power is at least 3 dB higher. If the speakers only ever talk at
once, the order of the tiers decides.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xenophone.arrays import Floats
from xenophone.files.annotations.tiers import Tier
from xenophone.files.audio import AudioError, AudioSource, read_channel_count, read_channels
from xenophone.files.channels import has_uncorrelated_channels

_MAX_SPAN_COUNT = 8  # spans that are read for each tier
_MAX_SPAN_SECONDS = 3.0  # a longer span is truncated
_MIN_SPAN_SECONDS = 0.1  # a shorter span is ignored
_MIN_POWER_RATIO = 2  # 3 dB


def detect_tier_channels(tiers: Sequence[Tier], audio: AudioSource) -> list[int | None]:
    """Detect the channel of each tier's speaker.

    Args:
        tiers: One tier per speaker.
        audio: The recording.

    Returns:
        The 0-based channel of each tier, or None where it has no separate channel or audio is unreadable.
    """
    unknown: list[int | None] = [None] * len(tiers)
    try:
        if len(tiers) < 2 or (total_channels := read_channel_count(audio)) < 2:
            return unknown
        if all(spans_by_tier := _find_single_speaker_spans(tiers)):
            powers = np.array(
                [_read_span_samples(audio, spans).var(axis=0) for spans in spans_by_tier]
            )  # (tiers, channels)
            return [_find_dominant_channel(row, powers.min(axis=0)) for row in powers]
        # If a speaker never talks alone, only the order of the tiers can decide.
        spans = [(interval.start, interval.end) for tier in tiers for interval in tier.intervals]
        return (
            list(range(total_channels))
            if len(tiers) == total_channels and has_uncorrelated_channels(_read_span_samples(audio, spans))
            else unknown
        )
    except AudioError:  # it is reported when the recording is used
        return unknown


def _find_dominant_channel(powers: Floats, min_powers: Floats) -> int | None:
    """Return the channel of highest power, unless that is independent of the speaker, as a hum or a common mic is."""
    second, best = np.argsort(powers)[-2:]
    return int(best) if powers[best] > _MIN_POWER_RATIO * max(powers[second], min_powers[best]) else None


def _find_single_speaker_spans(tiers: Sequence[Tier]) -> list[list[tuple[float, float]]]:
    """Return, for each tier, the start and end in seconds of the spans in which no other tier has an interval."""
    boundaries = [
        (time, delta, index)
        for index, tier in enumerate(tiers)
        for interval in tier.intervals
        for time, delta in ((interval.start, 1), (interval.end, -1))
    ]
    spans: list[list[tuple[float, float]]] = [[] for _ in tiers]
    open_counts, previous_time = [0] * len(tiers), 0.0
    for time, delta, tier_index in sorted(boundaries):
        if (
            time - previous_time >= _MIN_SPAN_SECONDS
            and len(active := [index for index, count in enumerate(open_counts) if count]) == 1
        ):
            spans[active[0]].append((previous_time, time))
        open_counts[tier_index] += delta
        previous_time = time
    return spans


def _read_span_samples(audio: AudioSource, spans: Sequence[tuple[float, float]]) -> Floats:
    """Read and concatenate the longest spans, shape (sample_count, channel_count)."""
    longest = sorted(spans, key=lambda span: span[0] - span[1])[:_MAX_SPAN_COUNT]
    segments = (replace(audio, start=start, end=min(end, start + _MAX_SPAN_SECONDS)) for start, end in longest)
    return np.concatenate([read_channels(segment)[0] for segment in segments])
