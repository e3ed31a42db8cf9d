"""Convert audio that arrives in chunks of any size to frames of mel energies."""

import numpy as np
from numpy.typing import ArrayLike

from xenophone.arrays import Floats
from xenophone.features.cepstral.cepstra import FULL_SCALE, compute_band_energies
from xenophone.features.cepstral.settings import MfccSettings
from xenophone.files.errors import InputError

MIN_SAMPLE_RATE = 4000  # Hz
MAX_SAMPLE_RATE = 384_000  # Hz
MAX_SAMPLE_MAGNITUDE = 16.0  # times full scale; larger floats are on another scale
_INT16_SCALE = np.float32(1 / FULL_SCALE)

Chunk = ArrayLike | bytes | bytearray | memoryview


def validate_sample_rate(rate: int) -> int:
    """Validate a sample rate from the user.

    Args:
        rate: In Hz.

    Returns:
        The same rate.

    Raises:
        InputError: If rate is not a number from MIN_SAMPLE_RATE to MAX_SAMPLE_RATE.
    """
    if not isinstance(rate, int | float | np.integer) or not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
        raise InputError(f"The sample rate is {rate!r}. Give it in Hz, from {MIN_SAMPLE_RATE} to {MAX_SAMPLE_RATE}.")
    return rate


class LiveAudio:
    """A queue that resamples incoming chunks and returns whole frames."""

    def __init__(self, frontend: MfccSettings, rate: float) -> None:
        """Start with an empty queue.

        Args:
            frontend: Gives the output sample rate and the framing.
            rate: The sample rate of the chunks in Hz.
        """
        self._frontend, self._window, self._shift = frontend, frontend.window, frontend.shift
        self._chunks: list[Floats] = []
        self._sample_count, self._odd_byte, self._resampler = 0, b"", None
        if rate != frontend.rate:
            import soxr

            self._resampler = soxr.ResampleStream(rate, frontend.rate, 1)

    @property
    def available_frame_count(self) -> int:
        """The number of whole frames in the queue."""
        return max(0, 1 + (self._sample_count - self._window) // self._shift)

    def add_chunk(self, chunk: Chunk, is_last: bool = False) -> None:
        """Append mono audio.

        Args:
            chunk: Floats from -1 to 1, int16, or the bytes of little-endian int16.
            is_last: Also flush the resampler.

        Raises:
            InputError: If chunk has several channels, another type, or values beyond MAX_SAMPLE_MAGNITUDE.
        """
        samples = self._convert_chunk(chunk)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, is_last)
            if is_last:
                self._resampler.clear()
        if len(samples):
            self._chunks.append(samples)
            self._sample_count += len(samples)

    def take_frames(self, frame_count: int) -> tuple[Floats, Floats]:
        """Remove frames from the front of the queue.

        Args:
            frame_count: From 1 to available_frame_count.

        Returns:
            The samples that the frames span, and their energies, shape (frame_count, band_count).
        """
        samples = np.concatenate(self._chunks) if len(self._chunks) > 1 else self._chunks[0]
        self._chunks, self._sample_count = (
            [samples[frame_count * self._shift :]],
            self._sample_count - frame_count * self._shift,
        )
        spanned = samples[: (frame_count - 1) * self._shift + self._window]
        return spanned, compute_band_energies(spanned, self._frontend)

    def clear(self) -> None:
        """Drop all queued samples."""
        self._chunks, self._sample_count, self._odd_byte = [], 0, b""

    def _convert_chunk(self, chunk: Chunk) -> Floats:
        """Return a float32 copy of chunk, since audio drivers reuse their buffers."""
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._odd_byte + bytes(chunk)
            self._odd_byte = data[len(data) & ~1 :]
            return np.frombuffer(data, "<i2", len(data) // 2) * _INT16_SCALE
        samples = np.asarray(chunk)
        if not samples.size:
            return np.zeros(0, np.float32)
        if samples.ndim == 0 or samples.size != len(samples):
            raise InputError(f"A chunk has the shape {samples.shape}. Give one channel, as a row of samples.")
        if samples.dtype == np.int16:
            return samples.ravel() * _INT16_SCALE
        if samples.dtype.kind != "f":
            raise InputError(f"A chunk holds {samples.dtype} values. Give floats from -1 to 1, int16, or bytes.")
        if not (peak := np.abs(samples).max()) <= MAX_SAMPLE_MAGNITUDE:
            raise InputError(f"A chunk holds a sample of size {peak:g}. Give finite floats from -1 to 1, or int16.")
        return samples.ravel().astype(np.float32)


class UtteranceBuffer:
    """The audio of a stream's current utterance, in memory of fixed size."""

    def __init__(self, frontend: MfccSettings, capacity: int) -> None:
        """Allocate the buffer.

        Args:
            frontend: Gives the framing and the number of bands.
            capacity: The maximum number of frames.
        """
        self._window, self._shift = frontend.window, frontend.shift
        self._samples = np.empty(capacity * frontend.shift + frontend.window, np.float32)
        self._energies = np.empty((capacity, frontend.mel_bins + frontend.use_energy), np.float32)
        self._levels = np.empty(capacity, np.float32)
        self._first_frame = 0
        self.frame_count, self.sample_rate, self.frame_seconds = 0, frontend.rate, frontend.shift / frontend.rate

    @property
    def samples(self) -> Floats:
        """The samples that the frames span, shape (sample_count,)."""
        return self._samples[: (self.frame_count - 1) * self._shift + self._window]

    @property
    def energies(self) -> Floats:
        """Mel energies, shape (frame_count, band_count)."""
        return self._energies[: self.frame_count]

    @property
    def levels(self) -> Floats:
        """The mean of the energies in dB, which low-frequency noise barely affects; shape (frame_count,)."""
        return self._levels[: self.frame_count]

    @property
    def start_seconds(self) -> float:
        """The time of the first sample in the stream."""
        return self._first_frame * self._shift / self.sample_rate

    def append_frames(self, samples: Floats, energies: Floats) -> None:
        """Append the output of LiveAudio.take_frames.

        Args:
            samples: The samples that the new frames span.
            energies: Shape (new_frame_count, band_count).
        """
        self._samples[self.frame_count * self._shift :][: len(samples)] = samples
        self._energies[self.frame_count :][: len(energies)] = energies
        levels = np.log10(energies).sum(axis=1) * np.float32(10 / energies.shape[1])
        self._levels[self.frame_count :][: len(levels)] = levels
        self.frame_count += len(energies)

    def keep_last_frames(self, frame_count: int) -> None:
        """Drop the oldest frames.

        Args:
            frame_count: The maximum number of frames to retain.
        """
        dropped_count = max(0, self.frame_count - frame_count)
        samples, energies = self.samples[dropped_count * self._shift :], self.energies[dropped_count:]
        self._samples[: len(samples)], self._energies[: len(energies)] = samples, energies
        self._levels[: len(energies)] = self.levels[dropped_count:]
        self._first_frame, self.frame_count = self._first_frame + dropped_count, len(energies)

    def reset(self) -> None:
        """Drop all frames, and count time from 0."""
        self._first_frame = self.frame_count = 0
