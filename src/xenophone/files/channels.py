"""Downmixing to mono, for channels that are not decoded separately.

A plain average would halve speech beside a silent channel, cancel it against an inverted one, comb-filter it between
spaced microphones, and add an unused input's hiss. So the channel with the best signal-to-noise ratio is selected, and
others are added only if they contain further speech. Intermittent noise may be mistaken for such speech.
"""

import numpy as np

from xenophone.arrays import Floats

FRAME_SECONDS = 0.032  # length of an analysis frame
_MAX_DELAY_SECONDS = 0.5  # between a channel and a delayed copy of it
_MIN_COPY_CORRELATION = 0.85  # between the envelopes of a channel and of its copy
_SPEECH_BAND_HZ = 200, 3500
_DYNAMIC_RANGE = 1e5  # power this many times below the highest speech level counts as silence
_MIN_NOISE_FLOOR_RATIO = 4  # of a speech frame's power to its channel's noise floor
_MIN_RELATIVE_POWER = 0.1  # of a speech frame, as a fraction of its channel's speech level
_MIN_DOMINANCE_RATIO = 10  # power ratio by which speech must exceed the selected channels, or the noise floor
_MIN_NEW_SPEECH_FRAMES = 3  # fewer frames of new speech are a click
_MIN_NEW_SPEECH_FRACTION = 0.01  # of the channel's speech frames; less is a click


def to_mono(frames: Floats, sample_rate: int) -> Floats:
    """Downmix audio with the weights of compute_channel_weights.

    Args:
        frames: Audio, shape (sample_count, channel_count).
        sample_rate: In Hz.

    Returns:
        Samples, shape (sample_count,).
    """
    if frames.shape[1] == 1:
        return frames[:, 0]
    return frames @ compute_channel_weights(frames, sample_rate)


def limit_peak(samples: Floats) -> Floats:
    """Scale samples down to [-1, 1]. Float files, lossy codecs, resampling and mixing can all exceed full scale.

    Args:
        samples: Audio of any shape.

    Returns:
        The samples divided by their peak if it exceeds 1, or else unchanged.
    """
    peak = max(samples.max(initial=0), -samples.min(initial=0))
    return samples / peak if peak > 1 else samples


def compute_channel_weights(frames: Floats, sample_rate: int) -> Floats:
    """Select the channels to mix, and their polarities.

    Args:
        frames: Audio, shape (sample_count, channel_count).
        sample_rate: In Hz.

    Returns:
        A weight of 1, 0 or -1 for each channel, shape (channel_count,).
    """
    weights = np.zeros(frames.shape[1], np.float32)
    if not len(frames):
        return weights
    frame_length = max(1, min(len(frames), round(FRAME_SECONDS * sample_rate)))
    powers = np.array([compute_band_powers(samples, frame_length, sample_rate).sum(axis=1) for samples in frames.T])
    if not np.isfinite(powers).all():
        return weights + 1
    speech_levels = np.array([power[power >= np.quantile(power, 0.9)].mean() for power in powers]) + 1e-20
    noise_floors = np.quantile(powers, 0.1, axis=1) + speech_levels.max() / _DYNAMIC_RANGE
    best_channel, *other_channels = np.argsort(-speech_levels / noise_floors, kind="stable")
    weights[best_channel], selected_powers = 1, powers[best_channel] / speech_levels[best_channel]
    # A short word without surrounding pauses is as stationary as noise, so speech and noise are indistinguishable.
    is_ambiguous = (
        len(frames) < sample_rate and speech_levels[best_channel] < _MIN_DOMINANCE_RATIO * noise_floors[best_channel]
    )
    for channel in other_channels:
        aligned_powers = align_delayed_copy(powers[channel], powers[best_channel])
        relative_powers = aligned_powers / speech_levels[channel]
        speech_mask = (aligned_powers > _MIN_NOISE_FLOOR_RATIO * noise_floors[channel]) & (
            relative_powers > _MIN_RELATIVE_POWER
        )
        has_new_speech = np.sum(speech_mask & (relative_powers > _MIN_DOMINANCE_RATIO * selected_powers)) >= max(
            _MIN_NEW_SPEECH_FRAMES, _MIN_NEW_SPEECH_FRACTION * speech_mask.sum()
        )
        if has_new_speech or (is_ambiguous and has_uncorrelated_channels(frames[:, [best_channel, channel]])):
            weights[channel] = -1 if frames[:, channel] @ frames[:, best_channel] < 0 else 1
            selected_powers = np.maximum(selected_powers, relative_powers)
    return weights


def compute_band_powers(samples: Floats, frame_length: int, sample_rate: int) -> Floats:
    """Compute the power spectrum of non-overlapping frames in the band of speech, which excludes rumble.

    Args:
        samples: One channel, shape (sample_count,).
        frame_length: Samples per frame, about FRAME_SECONDS.
        sample_rate: In Hz.

    Returns:
        Powers, shape (sample_count // frame_length, band_count), in bands of four FFT bins.
    """
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    low_bin, high_bin = (round(hertz * frame_length / sample_rate) for hertz in _SPEECH_BAND_HZ)
    window, powers = np.hanning(frame_length).astype(np.float32), []
    for block in np.array_split(frames, len(frames) // 1000 + 1):
        spectra = np.square(abs(np.fft.rfft(block * window)[:, low_bin:high_bin]), dtype=float)
        powers.append(np.add.reduceat(spectra, np.arange(0, spectra.shape[1], 4), axis=1))
    return np.concatenate(powers)


def align_delayed_copy(powers: Floats, reference: Floats) -> Floats:
    """Remove the delay of a channel that is a copy of another.

    Args:
        powers: Frame powers of the channel, shape (frame_count,) or (frame_count, band_count).
        reference: Frame powers of another channel, of the same shape.

    Returns:
        The powers shifted to match reference if the channel is a copy of it, or else unchanged.
    """
    envelopes = np.sqrt([powers, reference]).reshape(2, len(powers), -1).sum(axis=2)
    envelopes -= envelopes.mean(axis=1, keepdims=True)
    max_delay = min(round(_MAX_DELAY_SECONDS / FRAME_SECONDS), len(powers) // 4)
    correlations = np.correlate(np.pad(envelopes[0], max_delay), envelopes[1], "valid")
    if correlations.max() <= _MIN_COPY_CORRELATION * np.linalg.norm(envelopes, axis=1).prod():
        return powers
    delay = int(correlations.argmax()) - max_delay
    padding = [(max(0, -delay), max(0, delay))] + [(0, 0)] * (powers.ndim - 1)
    return np.pad(powers, padding)[max(0, delay) :][: len(powers)]


def has_uncorrelated_channels(frames: Floats) -> bool:
    """Return whether every channel carries an independent signal.

    Args:
        frames: Audio, shape (sample_count, channel_count).

    Returns:
        True if the channels' levels are within 20 dB and all their absolute correlations are below 0.5.
    """
    if frames.std(axis=0).min() <= frames.std(axis=0).max() / 10:
        return False
    return bool(np.abs(np.triu(np.corrcoef(frames.T), 1)).max() < 0.5)
