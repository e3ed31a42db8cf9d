"""Noise, generated or from recordings, and mixing it with speech at a given SNR."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from xenophone.arrays import Floats
from xenophone.features.channel import compute_fft_size
from xenophone.features.snr import SILENT_POWER, compute_active_power
from xenophone.files.audio import AudioSource, read_audio, resample_audio
from xenophone.files.directories import find_audio_files
from xenophone.files.errors import InputError, format_located_message, quote_text

_MIN_FRAME_POWER = 1e-9  # about one step of 16-bit audio


def _normalise_power(samples: Floats) -> Floats:
    return samples / np.float32(np.sqrt(np.mean(np.square(samples))) + 1e-20)


def generate_shaped_noise(length: int, rate: int, rng: Generator, response: Callable[[Floats], Floats]) -> Floats:
    """Generate Gaussian noise with a given spectrum.

    Args:
        length: The number of samples.
        rate: The sample rate in Hz.
        rng: The random generator.
        response: Maps frequencies in Hz to amplitudes.

    Returns:
        Noise of unit power, shape (length,).
    """
    fft_size = compute_fft_size(length)
    hertz = np.fft.rfftfreq(fft_size, 1 / rate).astype(np.float32)
    spectrum = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
    return _normalise_power(np.fft.irfft(spectrum * response(hertz), fft_size)[:length])


def _generate_modulation(length: int, rate: int, rng: Generator, knots_per_second: float) -> Floats:
    """Return a slow, linearly interpolated random curve between -1 and 1, shape (length,)."""
    step = max(1, round(rate / knots_per_second))
    knots = rng.uniform(-1, 1, length // step + 2).astype(np.float32)
    ramp = np.arange(step, dtype=np.float32) / step
    return (knots[:-1, None] + np.diff(knots)[:, None] * ramp).ravel()[:length]


def _compute_bandpass_response(hertz: Floats, low_hz: float, high_hz: float) -> Floats:
    """Return gains that are flat between the corners, and fall by 12 dB per octave below and 6 dB above."""
    return hertz**2 / (hertz**2 + low_hz**2) / np.sqrt(1 + (hertz / high_hz) ** 2)


def _generate_pink_noise(length: int, rate: int, rng: Generator) -> Floats:
    return generate_shaped_noise(length, rate, rng, lambda hertz: (hertz > 40) / np.sqrt(hertz + 1))


def _generate_babble_noise(length: int, rate: int, rng: Generator) -> Floats:
    """Overlap about twenty synthetic syllables per second, each of harmonics under random formants."""
    syllable_length = compute_fft_size(rate // 4)
    syllable_count = 20 * (length + syllable_length) // rate + 1
    hertz = np.fft.rfftfreq(syllable_length, 1 / rate).astype(np.float32)
    pitch, *formants = rng.uniform((90, 300, 900, 2300), (250, 800, 2200, 3200), (syllable_count, 4)).astype("f4").T
    harmonics = np.square(np.square(np.square(np.cos(np.pi * hertz / pitch[:, None])))) + 0.05
    envelope = sum(1 / (1 + np.square((hertz - centre[:, None]) / 120)) for centre in formants)
    spectra = rng.standard_normal((syllable_count, 2 * len(hertz)), np.float32).view(np.complex64)
    syllables = np.fft.irfft(
        spectra * (harmonics * (envelope + 0.1) * _compute_bandpass_response(hertz, 100, 700)), syllable_length
    )
    syllables *= np.hanning(syllable_length).astype(np.float32)
    total = np.zeros(length + 2 * syllable_length, np.float32)
    starts = (np.arange(syllable_count) + rng.random(syllable_count)) * (length + syllable_length) / syllable_count
    for start, syllable in zip(starts.astype(int), syllables, strict=True):
        total[start : start + syllable_length] += syllable
    return _normalise_power(total[syllable_length : syllable_length + length])


def _generate_car_noise(length: int, rate: int, rng: Generator, speed: float) -> Floats:
    """Mix road and tyre noise, wind noise that grows faster with speed (km/h), and a four-cylinder engine."""
    road = generate_shaped_noise(
        length,
        rate,
        rng,
        lambda hertz: (
            _compute_bandpass_response(hertz, 60, 120)
            + 0.1 * speed / 100 * _compute_bandpass_response(hertz, 700, 1000)
        ),
    )
    if speed <= 0:  # parked, with the engine off
        return road
    wind = generate_shaped_noise(length, rate, rng, lambda hertz: _compute_bandpass_response(hertz, 400, 1500))
    revolutions = (1400 + 16 * speed) * rng.uniform(0.9, 1.1) / 60
    cycles = np.cumsum(revolutions * (1 + 0.02 * _generate_modulation(length, rate, rng, 1)), dtype=np.float64) / rate
    orders = np.arange(2, 25)
    strengths = np.where(orders % 2, 0.3, 1) / orders
    angles = np.outer(np.linspace(0, 2 * np.pi, 1024, endpoint=False), orders) + rng.uniform(0, 7, len(orders))
    engine = _normalise_power((np.sin(angles) @ strengths).astype(np.float32))[(cycles * 1024).astype(np.int64) % 1024]
    return _normalise_power(
        road * (1 + 0.25 * _generate_modulation(length, rate, rng, 3))
        + wind * (1 + 0.5 * _generate_modulation(length, rate, rng, 1.5)) * 0.4 * (speed / 100) ** 1.5
        + engine * 0.6 * (40 / max(speed, 20)) ** 0.5
    )


def compute_car_snr(speed: float) -> float:
    """Compute the SNR that the simulation assumes in a car. It is a model, not a measurement.

    Args:
        speed: In km/h.

    Returns:
        The SNR in dB.
    """
    return float(np.interp(speed, (0, 40, 80, 110, 200), (30, 14, 8, 4, -4)))


def generate_noise(noise_type: str, length: int, rate: int, rng: Generator, speed: float = 80) -> Floats:
    """Generate synthetic noise.

    Args:
        noise_type: white, pink, babble or car.
        length: The number of samples.
        rate: The sample rate in Hz.
        rng: The random generator.
        speed: Of the car, in km/h.

    Returns:
        Noise of unit power, shape (length,).

    Raises:
        InputError: If noise_type is unknown.
    """
    match noise_type:
        case "white":
            return _normalise_power(rng.standard_normal(length, np.float32))
        case "pink":
            return _generate_pink_noise(length, rate, rng)
        case "babble":
            return _generate_babble_noise(length, rate, rng)
        case "car":
            return _generate_car_noise(length, rate, rng, speed)
    raise InputError(f"Unknown noise {quote_text(noise_type)}. Choose from white, pink, babble and car.")


def add_noise(speech: Floats, noise: Floats, snr: float, rate: int) -> Floats:
    """Mix noise into speech. Digital silence stays silent.

    Args:
        speech: Mono audio, shape (sample_count,).
        noise: Of the same shape.
        snr: The level of active speech above the noise's mean power, in dB.
        rate: The sample rate in Hz.

    Returns:
        The sum, shape (sample_count,).

    Raises:
        InputError: If noise is silent.
    """
    noise = noise - noise.mean()
    noise_power = float(np.mean(np.square(noise)))
    if noise_power <= SILENT_POWER:
        raise InputError(
            f"Cannot scale noise to snr={snr} dB: noise_power={noise_power:.3g} "
            f"must exceed {SILENT_POWER:g}. Use a non-silent noise signal."
        )
    return speech + noise * np.float32(np.sqrt(compute_active_power(speech, rate) / noise_power) * 10 ** (-snr / 20))


class RecordedNoise:
    """Noise drawn from recordings."""

    def __init__(self, paths: Sequence[Path], fraction_range: tuple[float, float] = (0, 1)) -> None:
        """Read the same fraction of each recording.

        Args:
            paths: Audio files, or directories of them.
            fraction_range: Start and end of the segment to use, as fractions (0 to 1) of each duration.

        Raises:
            InputError: If a directory has no audio files, or a file is unreadable or silent in fraction_range.
        """
        self._recordings = [
            _read_noise_segment(file, fraction_range) for path in paths for file in _list_audio_files(path)
        ]
        self._samples_by_rate: dict[int, Floats] = {}

    def draw_samples(self, length: int, rate: int, rng: Generator) -> Floats:
        """Draw noise from a random offset, wrapping around at the end.

        Args:
            length: The number of samples.
            rate: The sample rate in Hz.
            rng: Draws the offset.

        Returns:
            The samples, shape (length,).
        """
        if rate not in self._samples_by_rate:
            self._samples_by_rate[rate] = np.concatenate(
                [resample_audio(*recording, rate) for recording in self._recordings]
            )
        noise = self._samples_by_rate[rate]
        return noise[(rng.integers(len(noise)) + np.arange(length)) % len(noise)]


def _list_audio_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if not (files := sorted(map(Path, find_audio_files(path)))):
        raise InputError(format_located_message(path, None, "holds no audio files to use as noise. Check the path."))
    return files


def _read_noise_segment(noise_path: Path, fraction_range: tuple[float, float]) -> tuple[Floats, int]:
    """Read a segment of a noise recording and drop its silent 10 ms frames, in which an utterance would get no noise.

    Args:
        noise_path: Audio file containing the noise.
        fraction_range: Start and end of the segment, as fractions (0 to 1) of the duration.

    Returns:
        The mono samples, shape (sample_count,), and the sample rate in Hz.

    Raises:
        InputError: If noise_path is unreadable, or every frame in fraction_range is silent.
    """
    samples, rate = read_audio(AudioSource(str(noise_path.absolute())))
    samples = samples[int(fraction_range[0] * len(samples)) : int(fraction_range[1] * len(samples))]
    frame_length = rate // 100
    frames = samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length)
    active_samples = frames[frames.var(axis=1) > _MIN_FRAME_POWER].ravel()
    if not len(active_samples):
        message = (
            f"the noise is silent from {fraction_range[0]:g} to {fraction_range[1]:g} of its duration, "
            "so it cannot be scaled to an SNR. Use another range or another recording."
        )
        raise InputError(format_located_message(noise_path, None, message))
    return active_samples, rate
