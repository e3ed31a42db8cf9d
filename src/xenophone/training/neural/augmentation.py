"""Waveform augmentation: random speed, reverberation, filtering, noise and telephone coding."""

import numpy as np
from numpy.random import Generator

from xenophone.arrays import Floats
from xenophone.features import channel
from xenophone.features.noise import add_noise, generate_noise, generate_shaped_noise
from xenophone.files.audio import resample_audio

_NOISE_TYPES = ("white", "pink", "babble", "car", "shaped", "shaped")
_OCTAVE_FREQUENCIES_HZ = 62.5 * 2.0 ** np.arange(8)


def augment_audio(samples: Floats, sample_rate: int, rng: Generator) -> Floats:
    """Apply a random combination of augmentations.

    Args:
        samples: Mono audio, shape (sample_count,).
        sample_rate: Sample rate in Hz.
        rng: Random number generator.

    Returns:
        The augmented audio at sample_rate. Its length usually differs from the input's.
    """
    samples = channel.change_speed(_randomise_margins(samples, sample_rate, rng), rng.uniform(0.86, 1.16))
    if rng.random() < 0.25:
        samples = channel.add_reverberation(samples, sample_rate, rng.uniform(0.1, 0.7), rng.uniform(-15, 0), rng)
    samples = channel.apply_filter(samples, sample_rate, lambda hertz: _draw_random_gains(hertz, 4, rng))
    if rng.random() < 0.55:
        samples = add_noise(
            samples, generate_random_noise(len(samples), sample_rate, rng), rng.uniform(2, 28), sample_rate
        )
    if rng.random() < 0.25:
        narrowband = channel.apply_telephone_band(samples, sample_rate, (rng.uniform(50, 350), rng.uniform(3300, 3900)))
        samples = resample_audio(channel.apply_alaw_codec(narrowband), channel.TELEPHONE_RATE, sample_rate)
    return samples


def generate_random_noise(sample_count: int, sample_rate: int, rng: Generator) -> Floats:
    """Generate noise of a random type: white, pink, babble, car, or with a random spectrum.

    Args:
        sample_count: Length of the result.
        sample_rate: Sample rate in Hz.
        rng: Random number generator.

    Returns:
        Samples, shape (sample_count,).
    """
    noise_type = _NOISE_TYPES[rng.integers(len(_NOISE_TYPES))]
    if noise_type != "shaped":
        return generate_noise(noise_type, sample_count, sample_rate, rng, rng.uniform(0, 130))
    slope = rng.uniform(0, 1.3)
    return generate_shaped_noise(
        sample_count, sample_rate, rng, lambda hertz: _draw_random_gains(hertz, 6, rng) / (hertz + 50) ** slope
    )


def _draw_random_gains(hertz: Floats, deviation_db: float, rng: Generator) -> Floats:
    gains_db = np.interp(
        np.log(hertz + 1), np.log(_OCTAVE_FREQUENCIES_HZ), rng.normal(0, deviation_db, len(_OCTAVE_FREQUENCIES_HZ))
    )
    return (10 ** (gains_db / 20)).astype(np.float32)


def _randomise_margins(samples: Floats, sample_rate: int, rng: Generator) -> Floats:
    """Usually trim the audio to random margins around the speech, and occasionally pad it with digital silence."""
    frame_samples = sample_rate // 50
    powers = samples[: len(samples) // frame_samples * frame_samples].reshape(-1, frame_samples).var(axis=1)
    high_energy_frames = np.flatnonzero(powers >= powers.max() / 1000)
    leading_samples, trailing_samples = (
        rng.uniform(0.03, 0.5, 2) * sample_rate if rng.random() < 0.85 else (len(samples),) * 2
    )
    start = max(0, int(high_energy_frames[0] * frame_samples - leading_samples))
    stop = int((high_energy_frames[-1] + 1) * frame_samples + trailing_samples)
    samples = samples[start:stop]
    return np.pad(samples, rng.integers(sample_rate // 2, size=2)) if rng.random() < 0.1 else samples
