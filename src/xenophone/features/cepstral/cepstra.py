"""Mel cepstra, by Kaldi's definition."""

import threading
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from xenophone.arrays import Floats
from xenophone.features.cepstral.bandwidth import build_bandwidth_extension
from xenophone.features.cepstral.denoise import Background, denoise_energies, estimate_background
from xenophone.features.cepstral.settings import MfccSettings, convert_hz_to_mel

FULL_SCALE = 32768.0  # Kaldi computes features on the scale of 16-bit samples
MIN_ENERGY = np.finfo(np.float32).eps  # floor before the logarithm
BLOCK_FRAMES = 512  # frames per FFT batch, which bounds the memory for a long recording


def build_dct_matrix(frontend: MfccSettings) -> Floats:
    """Build the orthonormal DCT with liftering.

    Args:
        frontend: Gives the sizes and the lifter.

    Returns:
        Shape (mel_bins, cepstra).
    """
    order, bins = np.arange(frontend.cepstra), frontend.mel_bins
    basis = np.sqrt(2 / bins) * np.cos(np.pi / bins * np.outer(np.arange(bins) + 0.5, order))
    basis[:, 0] /= np.sqrt(2)
    if frontend.lifter:
        basis *= 1 + frontend.lifter / 2 * np.sin(np.pi * order / frontend.lifter)
    return basis


@cache
def compute_decibel_scales(frontend: MfccSettings) -> Floats:
    """Compute the factors that convert cepstra to their contributions to the RMS of the log spectrum.

    Args:
        frontend: Gives the DCT.

    Returns:
        The dB per unit of each coefficient, shape (cepstra,).
    """
    return 10 / np.log(10) / np.sqrt(frontend.mel_bins) / np.linalg.norm(build_dct_matrix(frontend), axis=0)


class _MelFilterbank:
    def __init__(self, frontend: MfccSettings) -> None:
        self.fft_size = 1 << (frontend.window - 1).bit_length()
        taper = (FULL_SCALE * np.hanning(frontend.window) ** 0.85).astype(np.float32)
        self.taper, self._thread_local = np.pad(taper, (0, self.fft_size - len(taper))), threading.local()
        edges, bins = frontend.mel_edges, np.arange(self.fft_size // 2 + 1)
        bin_mels = convert_hz_to_mel(bins * frontend.rate / self.fft_size)[:, None]
        filters = np.maximum(0, 1 - np.abs(bin_mels - edges[1:-1]) / (edges[1] - edges[0]))
        self.filters = filters.repeat(2, axis=0).astype(np.float32)  # for real and imaginary parts alike
        # Adding the expected energy of white noise replaces dithering, and is deterministic.
        emphasis = np.abs(1 - frontend.preemphasis * np.exp(-2j * np.pi * bins / self.fft_size)) ** 2
        noise = (frontend.noise_floor / FULL_SCALE) ** 2 * (taper**2).sum() * emphasis
        self.floor = (noise @ filters).astype(np.float32)
        dct_matrix = build_dct_matrix(frontend)
        self.dct_matrix = (
            build_bandwidth_extension(frontend) @ dct_matrix if frontend.fills_bands else dct_matrix
        ).astype(np.float32)

    def get_buffer(self, frame_count: int) -> Floats:
        """Return zero-padded rows that this thread reuses, since allocation would cost more than the FFT."""
        if len(getattr(self._thread_local, "rows", ())) < frame_count:
            self._thread_local.rows = np.zeros((max(frame_count, BLOCK_FRAMES), self.fft_size), np.float32)
        return self._thread_local.rows[:frame_count]


_get_filterbank = cache(_MelFilterbank)


def compute_mfcc(samples: Floats, frontend: MfccSettings) -> Floats:
    """Compute mel-frequency cepstral coefficients.

    Args:
        samples: Mono audio from -1 to 1 at frontend.rate, shape (sample_count,).
        frontend: The settings.

    Returns:
        Shape (frame_count, frontend.cepstra).
    """
    samples, frame_count = np.ascontiguousarray(samples, np.float32), frontend.count_frames(len(samples))
    energies = np.empty((frame_count, frontend.mel_bins + frontend.use_energy), np.float32)
    for start in range(0, frame_count, BLOCK_FRAMES):
        block = samples[start * frontend.shift : (start + BLOCK_FRAMES - 1) * frontend.shift + frontend.window]
        energies[start : start + BLOCK_FRAMES] = compute_band_energies(block, frontend)
    return compute_cepstra(energies, estimate_background(energies, frontend), frontend)


def compute_band_energies(samples: Floats, frontend: MfccSettings) -> Floats:
    """Compute mel filterbank energies.

    Args:
        samples: Contiguous float32 mono audio, shape (sample_count,).
        frontend: The settings.

    Returns:
        Shape (frame_count, mel_bins). With use_energy, the frame's energy is one more column.
    """
    from scipy.fft import rfft  # eight times as fast as numpy's, but slow to import

    filterbank, shape = _get_filterbank(frontend), (frontend.count_frames(len(samples)), frontend.window)
    emphasised = samples.copy()  # the taper starts at 0, so a frame's first sample needs no special case
    emphasised[1:] -= np.float32(frontend.preemphasis) * samples[:-1]
    windows, shifted = (as_strided(signal, shape, (4 * frontend.shift, 4)) for signal in (samples, emphasised))
    offsets = np.einsum("ij->i", windows)[:, None] * np.float32((1 - frontend.preemphasis) / frontend.window)
    padded = filterbank.get_buffer(len(windows))
    np.subtract(shifted, offsets, out=padded[:, : frontend.window])
    padded *= filterbank.taper
    spectrum = rfft(padded).view(np.float32)
    energies = np.square(spectrum, out=spectrum) @ filterbank.filters + filterbank.floor
    if frontend.use_energy:
        power = windows.var(axis=1) * FULL_SCALE**2 + frontend.noise_floor**2
        energies = np.column_stack([energies, power * frontend.window])
    return np.maximum(energies, MIN_ENERGY, out=energies)


def compute_cepstra(energies: Floats, background: Background | None, frontend: MfccSettings) -> Floats:
    """Convert filterbank energies to cepstra.

    Args:
        energies: From compute_band_energies.
        background: From estimate_background; None skips denoising.
        frontend: The settings.

    Returns:
        Shape (frame_count, frontend.cepstra).
    """
    log_energies = np.log(denoise_energies(energies, background) if background else energies)
    cepstra = log_energies[:, : frontend.mel_bins] @ _get_filterbank(frontend).dct_matrix
    if frontend.use_energy:
        cepstra[:, 0] = log_energies[:, -1]
    return cepstra
