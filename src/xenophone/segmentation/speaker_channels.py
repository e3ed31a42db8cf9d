"""Separate channels that hold different speakers, for transcription and search.

Two channels are decoded apart if each at times exceeds the other, by 16 dB for the two together. Copies, dead
channels and a stereo recording of one scene do not, whatever their gain, polarity or delay. Where a separated channel
holds only another's crosstalk, that is replaced by the channel's background noise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from xenophone.arrays import Bools, Floats
from xenophone.files.channels import FRAME_SECONDS, align_delayed_copy, compute_band_powers, limit_peak, to_mono
from xenophone.segmentation.vad import get_windows

MIN_SEPARATION_DB = 16.0  # sum of two channels' peak excesses over each other, from which they are decoded separately
_MAX_EXCESS_DB = 30.0  # beyond this, the excess over another channel only measures that channel's noise
_CROSSTALK_MARGIN_DB = 5.0  # by which a frame must exceed the expected crosstalk to be the channel's speaker
_CROSSTALK_QUANTILE = 0.4  # below the median, since both speakers may talk at once
_EXCESS_QUANTILE = 0.97  # of the frames' excesses, taken as the peak
_MIN_SNR = 4.0  # power ratio of an active frame to the background
_MIN_RELATIVE_POWER = 1e-5  # power ratio of an active frame to the peak
# All in frames of FRAME_SECONDS.
_MIN_ACTIVE_FRAMES = 8  # a channel with fewer has no speaker
_DELAY_FRAMES = 2  # maximum delay between microphones
_REVERBERATION_FRAMES = 20  # for which another channel's power can explain a frame
_DECAY_DB_PER_FRAME = 2.0  # of the reverberation
_PADDING_FRAMES = 5  # added on each side of activity
_SMOOTHING_RADIUS = 8  # of the levels that decide which channel is dominant


@dataclass(frozen=True)
class ChannelLayout:
    """Which channels of a recording hold different speakers."""

    groups: tuple[tuple[int, ...], ...]  # the channels of each speaker, the clearest first
    scales: Floats  # (group_count, band_count): divisors that equalize the groups' gains and spectra
    balance_db: Floats  # (group_count, group_count): the row's level less the column's, midway between their speakers
    crosstalk: Floats  # (group_count, group_count, band_count): the fraction of the column's power that reaches the row


class SpeakerChannel(NamedTuple):
    """One speaker's audio, without crosstalk."""

    channel: int | None  # the speaker's clearest channel, from 0; None for a mix of all channels
    samples: Floats  # (sample_count,)
    is_active: Bools | None = None  # (sample_count,) False where the speaker is certainly silent
    is_muted: Bools | None = None  # (sample_count,) True where noise has replaced crosstalk


def find_channel_layout(frames: Floats, sample_rate: int) -> ChannelLayout | None:
    """Group the channels of a recording by speaker.

    Args:
        frames: The recording or excerpts of it, shape (frame_count, channel_count).
        sample_rate: In Hz.

    Returns:
        The layout, or None if the channels should be decoded as one.
    """
    frame_length = round(FRAME_SECONDS * sample_rate)
    if frames.shape[1] < 2 or len(frames) < 3 * _MIN_ACTIVE_FRAMES * frame_length:
        return None
    powers = np.array([compute_band_powers(samples, frame_length, sample_rate) for samples in frames.T])
    powers += powers.mean() * 1e-9 + 1e-20
    spectra = powers.mean(axis=1)
    scales = spectra * np.quantile((powers / spectra[:, None]).sum(axis=2), 0.99, axis=1)[:, None]
    powers /= scales[:, None]

    groups: list[list[int]] = []
    inactive_channels = []
    for channel in np.argsort([_estimate_background(power).sum() for power in powers], kind="stable").tolist():
        if _detect_activity(powers[channel]).sum() < _MIN_ACTIVE_FRAMES:
            inactive_channels.append(channel)
        elif group := next((group for group in groups if not _are_separate(powers[group[0]], powers[channel])), None):
            group.append(channel)
        else:
            groups.append([channel])
    if len(groups) < 2:
        return None
    groups.sort()
    clearest = [group[0] for group in groups]
    groups[0] += inactive_channels  # they may hold speech outside the excerpts
    balance_db, crosstalk = np.zeros((len(groups),) * 2), np.zeros((len(groups), len(groups), powers.shape[2]))
    for row, column in permutations(range(len(groups)), 2):
        target, source = powers[clearest[row]], powers[clearest[column]]
        balance_db[row, column] = (_estimate_peak_excess(target, source) - _estimate_peak_excess(source, target)) / 2
        crosstalk[row, column] = _estimate_crosstalk(target, source, balance_db[row, column])
    return ChannelLayout(tuple(map(tuple, groups)), scales[clearest], balance_db, crosstalk)


def separate_speakers(frames: Floats, sample_rate: int, layout: ChannelLayout) -> Iterator[SpeakerChannel]:
    """Mix each speaker's channels, and replace crosstalk by background noise.

    Args:
        frames: Any time range of the recording, shape (frame_count, channel_count).
        sample_rate: In Hz.
        layout: From find_channel_layout.

    Yields:
        The audio of each speaker of layout.
    """
    frame_length = round(FRAME_SECONDS * sample_rate)
    signals = [limit_peak(to_mono(frames[:, group], sample_rate)) for group in layout.groups]
    powers = np.array([compute_band_powers(samples, frame_length, sample_rate) for samples in signals])
    powers = powers / layout.scales[:, None] + 1e-12
    activity = np.array([_detect_activity(power) for power in powers])
    peak_powers = np.array([_hold_peaks(power) for power in powers])
    levels = 10 * np.log10([get_windows(power.sum(axis=1), _SMOOTHING_RADIUS).mean(axis=1) for power in powers])
    for index, samples in enumerate(signals):
        expected = np.einsum("gfb,gb->fb", peak_powers, layout.crosstalk[index]) + _estimate_background(powers[index])
        excess_db = _compute_excess(powers[index], expected)
        exceeds_crosstalk = activity[index] & (excess_db >= _CROSSTALK_MARGIN_DB)
        is_dominant = activity[index] & (levels[index] - levels >= layout.balance_db[index, :, None]).all(axis=0)
        # Isolated frames are clicks. A dominant channel is never muted, so that no speech is lost on all channels.
        is_sustained = get_windows(exceeds_crosstalk, 1).sum(axis=1) >= 2
        is_active = get_windows(is_sustained, _PADDING_FRAMES).any(axis=1) | is_dominant
        is_muted = ~is_active & get_windows(np.delete(activity, index, axis=0).any(axis=0), _PADDING_FRAMES).any(axis=1)
        sample_frames = np.minimum(np.arange(len(samples), dtype=np.int32) // frame_length, len(is_active) - 1)
        noise = _synthesize_background(samples, frame_length, powers[index].sum(axis=1))
        cleaned = np.where(is_muted[sample_frames], noise, samples)
        yield SpeakerChannel(layout.groups[index][0], cleaned, is_active[sample_frames], is_muted[sample_frames])


def _estimate_background(powers: Floats) -> Floats:
    """Return the mean spectrum, shape (band_count,), of the lowest tenth of powers, shape (frame_count, band_count)."""
    totals = powers.sum(axis=1)
    return powers[totals <= np.quantile(totals, 0.1)].mean(axis=0)


def _detect_activity(powers: Floats) -> Bools:
    """Return which frames of powers, normalized to a peak of 1, exceed the background."""
    return powers.sum(axis=1) > _MIN_SNR * _estimate_background(powers).sum() + _MIN_RELATIVE_POWER


def _hold_peaks(powers: Floats) -> Floats:
    """Spread each frame's power over the frames in which it may reach another microphone."""
    held = powers.copy()
    for lag in range(1, _REVERBERATION_FRAMES):
        decay = 10 ** (-_DECAY_DB_PER_FRAME * max(0, lag - _DELAY_FRAMES) / 10)
        np.maximum(held[lag:], decay * powers[:-lag], out=held[lag:])
        if lag <= _DELAY_FRAMES:
            np.maximum(held[:-lag], powers[lag:], out=held[:-lag])
    return held


def _compute_excess(powers: Floats, reference: Floats, band_weights: Floats | float = 1.0) -> Floats:
    """Return by how many dB each frame of powers exceeds reference, in the bands where it has its energy."""
    weights = np.maximum(powers - 2 * _estimate_background(powers), 1e-12) * band_weights
    return np.average(10 * np.log10(powers / reference), axis=1, weights=weights)


def _estimate_peak_excess(powers: Floats, other_powers: Floats) -> float:
    """Return the excess in dB that a channel reaches where its speaker talks alone."""
    # A band that a filter has removed from the other channel shows nothing.
    band_weights = np.where(other_powers.mean(axis=0) > _MIN_SNR * _estimate_background(other_powers), 1, 1e-6)
    is_strong = _detect_activity(powers) & (powers.sum(axis=1) > 0.01)
    excess = np.sort(_compute_excess(powers, _hold_peaks(other_powers), band_weights)[is_strong])
    rank = max(_MIN_ACTIVE_FRAMES // 2, round((1 - _EXCESS_QUANTILE) * len(excess)))
    return min(_MAX_EXCESS_DB, float(excess[-rank])) if len(excess) >= rank else -_MAX_EXCESS_DB


def _estimate_crosstalk(target: Floats, source: Floats, balance_db: float) -> Floats:
    """Return the ratio of target's power to source's in each band, from the peaks of source's speaker."""
    is_source = _detect_activity(source) & (10 * np.log10(target.sum(axis=1) / source.sum(axis=1)) < balance_db)
    if not is_source.any():
        return np.zeros(source.shape[1])
    target, source = target[is_source], source[is_source]
    peak_indices = np.argsort(-source, axis=0)[: max(_MIN_ACTIVE_FRAMES, len(source) // 4)]
    return np.quantile(np.take_along_axis(target / source, peak_indices, axis=0), _CROSSTALK_QUANTILE, axis=0)


def _are_separate(powers: Floats, other_powers: Floats) -> bool:
    aligned = np.maximum(align_delayed_copy(other_powers, powers), other_powers.min())
    return _estimate_peak_excess(powers, aligned) + _estimate_peak_excess(aligned, powers) >= MIN_SEPARATION_DB


def _synthesize_background(samples: Floats, frame_length: int, frame_powers: Floats) -> Floats:
    """Return stationary noise of the length of samples, with the spectrum of their lowest-power frames."""
    frames = samples[: len(frame_powers) * frame_length].reshape(-1, frame_length)
    window = np.hanning(frame_length)
    spectra = np.fft.rfft(frames[np.argsort(frame_powers)[: len(frames) // 20 + 1]] * window)
    magnitudes = np.sqrt(np.square(abs(spectra)).mean(axis=0) / np.square(window).sum())
    white = np.fft.rfft(np.random.default_rng(0).normal(size=64 * frame_length))
    shaped = white * np.interp(np.arange(len(white)) / 64, np.arange(len(magnitudes)), magnitudes)
    return np.resize(np.fft.irfft(shaped).astype(np.float32), len(samples))
