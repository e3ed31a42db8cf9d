"""Training examples for the timing model: spectrograms with a teacher's phone times, augmented at each draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from xenophone.acoustic.neural.log_mel import BAND_COUNT, HOP_SAMPLES, SAMPLE_RATE
from xenophone.acoustic.neural.timing import DECIBELS_PER_UNIT, compute_spectrogram
from xenophone.acoustic.tree import MAX_STATES_PER_PHONE
from xenophone.alignment.result import Aligned
from xenophone.arrays import Floats, Ints
from xenophone.phonetics.symbols import NON_SPEECH, strip_tone
from xenophone.training.neural.augmentation import generate_random_noise

PAUSE = ""  # phone symbol for any non-speech
MAX_EDGE_STATE_FRAMES = 3.0  # maximum duration of a phone's first or last state
# Natural log of the power ratio per unit of the spectrogram.
_LOG_POWER = np.float32(DECIBELS_PER_UNIT / 10 * np.log(10))
_NOISE_COUNT = 60  # precomputed noise spectrograms
_NOISE_SECONDS = 4  # duration of each


class TimedClip(NamedTuple):
    """A spectrogram with its phone boundaries."""

    mel: Floats  # (frame_count, band_count) float16
    phones: list[str]  # with PAUSE at both ends and at each pause
    phone_boundaries: Floats  # (phone_count + 1,) in fractional frames
    word_starts: Ints  # index of each word's first phone

    @classmethod
    def from_alignment(cls, mel: Floats, aligned: Aligned) -> TimedClip:
        """Convert an aligned utterance to a clip.

        Args:
            mel: Log-mel spectrogram, shape (frame_count, band_count).
            aligned: Word and phone times of the utterance.

        Returns:
            The clip, whose phones have no tones.
        """
        phones, boundaries, word_starts = [PAUSE], [aligned.start], []
        for word in aligned.words:
            boundaries += [word.start] * (len(boundaries) == len(phones))
            if word.start > boundaries[-1] + 1e-3:
                phones.append(PAUSE)
                boundaries.append(word.start)
            word_starts.append(len(phones))
            phones += [PAUSE if phone.phone in NON_SPEECH else strip_tone(phone.phone) for phone in word.phones]
            boundaries += [phone.end for phone in word.phones]
        boundary_frames = (np.array([*boundaries, aligned.end]) - aligned.start) * SAMPLE_RATE / HOP_SAMPLES
        return cls(mel, [*phones, PAUSE], boundary_frames.clip(0, len(mel) - 1), np.array(word_starts))


class SpectrogramAugmenter:
    """Augmentation in the spectrogram domain, which is fast and preserves the phone boundaries."""

    def __init__(self, rng: Generator) -> None:
        """Precompute the noise spectrograms.

        Args:
            rng: Random number generator.
        """
        noises = [
            _to_power(compute_spectrogram(generate_random_noise(_NOISE_SECONDS * SAMPLE_RATE, SAMPLE_RATE, rng)))
            for _ in range(_NOISE_COUNT)
        ]
        self.noises = [noise / noise.mean() for noise in noises]

    def draw_example(self, clip: TimedClip, phone_indices: Sequence[int], rng: Generator) -> tuple[Floats, Ints]:
        """Draw a randomly cropped, time-warped, frequency-warped and distorted version of a clip.

        Args:
            clip: Source clip.
            phone_indices: Index of each of the clip's phones in its language: 0 for PAUSE, otherwise from 1.
            rng: Random number generator.

        Returns:
            The spectrogram, shape (frame_count, band_count), and each frame's state: 0 in a pause, otherwise 3 * (phone
            index - 1) + 1, 2 or 3.
        """
        starts, lengths, states = _draw_state_segments(clip, np.array(phone_indices), rng)
        max_lengthening = rng.uniform(1, 4) if rng.random() < 0.5 else 1  # as in isolated words
        duration_factors = np.ones_like(lengths) * np.exp(rng.uniform(-0.15, 0.25))
        duration_factors[1:-1, 1] *= max_lengthening ** rng.uniform(0, 1.3, len(lengths) - 2)
        ends = np.cumsum(lengths * duration_factors)
        frames = np.arange(rng.random(), max(ends[-1], 2))
        segment_indices = np.searchsorted(ends, frames).clip(max=len(ends) - 1)
        times = (starts + lengths).ravel()[segment_indices] - (
            ends[segment_indices] - frames
        ) / duration_factors.ravel()[segment_indices]
        bands = np.arange(BAND_COUNT) * np.exp(rng.uniform(-0.06, 0.06))
        mel = _interpolate_rows(clip.mel, times) @ _interpolate_rows(np.eye(BAND_COUNT), bands).T
        return self._simulate_channel(mel, rng), states.ravel()[segment_indices]

    def _simulate_channel(self, mel: Floats, rng: Generator) -> Floats:
        """Apply random reverberation, band limits, noise and equalisation."""
        power = _to_power(mel)
        if rng.random() < 0.25:
            delays = np.subtract.outer(np.arange(len(mel)), np.arange(len(mel)), dtype=np.float32)
            decay_frames = np.float32(rng.uniform(2, 6))
            echo = np.exp(-np.minimum(np.abs(delays) / decay_frames, 20)) * (delays > 0) / decay_frames
            power += np.float32(10 ** rng.uniform(-2, -0.5)) * (echo @ power)
        if rng.random() < 0.3:  # low-pass filter, as in tape and telephone recordings
            power *= _compute_rolloff_gains(np.arange(BAND_COUNT) - rng.uniform(56, 78), rng.uniform(2, 12))
        if rng.random() < 0.55:
            noise = self.noises[rng.integers(len(self.noises))]
            noise_chunk = noise.take(rng.integers(len(noise)) + np.arange(len(mel)), axis=0, mode="wrap")
            power += noise_chunk * np.float32(np.quantile(power.mean(axis=1), 0.85) * 10 ** rng.uniform(-4, -0.8))
        if rng.random() < 0.2:
            power *= _compute_rolloff_gains(
                np.abs(np.arange(BAND_COUNT) - (middle := rng.uniform(32, 38))) - middle + rng.uniform(0, 8), 6
            )
        equalisation = np.interp(
            np.arange(BAND_COUNT), np.linspace(0, BAND_COUNT, 7), rng.normal(0, 4 / DECIBELS_PER_UNIT, 7)
        )
        return np.log(power / power.max() + 1e-12) / _LOG_POWER + equalisation.astype(np.float32)


def _draw_state_segments(clip: TimedClip, phone_indices: Ints, rng: Generator) -> tuple[Floats, Floats, Ints]:
    """Return the start, length and index of each state, each of shape (phone_count, 3), for a random crop of clip."""
    boundaries, phone_count = clip.phone_boundaries.copy(), len(clip.phones)
    boundaries[0] = max(0, boundaries[1] - rng.uniform(0, 50))
    boundaries[-1] = min(boundaries[-1], boundaries[-2] + rng.uniform(0, 50))
    selected = np.arange(phone_count)
    if rng.random() < 0.4 and len(word_starts := clip.word_starts) > 2:  # keep only one or two words from each end
        first, last = np.sort(rng.integers(1, 3, 2) * (1, -1) % len(word_starts))
        selected = np.concatenate([selected[: word_starts[first]], selected[word_starts[last] :]])
    phone_lengths = np.diff(boundaries)[selected]
    edge_lengths = np.minimum(phone_lengths / MAX_STATES_PER_PHONE, MAX_EDGE_STATE_FRAMES)
    lengths = np.column_stack([edge_lengths, phone_lengths - 2 * edge_lengths, edge_lengths])
    starts = boundaries[selected, None] + np.cumsum(lengths, axis=1) - lengths
    return (
        starts,
        lengths,
        np.where(
            phone_indices[selected, None] > 0, MAX_STATES_PER_PHONE * (phone_indices[selected, None] - 1) + (1, 2, 3), 0
        ),
    )


def _interpolate_rows(rows: Floats, positions: Floats) -> Floats:
    positions = positions.clip(0, len(rows) - 1.001)
    lower_indices = positions.astype(int)
    fractions = (positions - lower_indices).astype(np.float32)[:, None]
    return (1 - fractions) * rows[lower_indices].astype(np.float32) + fractions * rows[lower_indices + 1].astype(
        np.float32
    )


def _to_power(mel: Floats) -> Floats:
    return np.exp(_LOG_POWER * mel, dtype=np.float32)


def _compute_rolloff_gains(band_offsets: Floats, db_per_band: float) -> Floats:
    """Return power gains that fall by db_per_band for each band of positive offset, by at most 80 dB."""
    return (10 ** (-np.clip(band_offsets * db_per_band, 0, 80) / 10)).astype(np.float32)
