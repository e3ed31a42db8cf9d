"""Reduce the mismatch of clean and noisy audio: suppress stationary noise, and add a floor relative to the speech."""

from typing import NamedTuple

import numpy as np

from xenophone.arrays import Floats
from xenophone.features.cepstral.settings import MfccSettings

MIN_GAIN = 0.1  # lower bound of the suppression gain


class Background(NamedTuple):
    """The noise estimate of an utterance."""

    noise: Floats  # (band_count,) energy to suppress
    mask: float  # energy to add to each band


def estimate_background(energies: Floats, frontend: MfccSettings) -> Background | None:
    """Estimate the noise as a low quantile of each band, which needs no pause detection.

    Args:
        energies: Of one utterance, shape (frame_count, band_count).
        frontend: Gives subtract_noise and mask_db.

    Returns:
        The estimate, or None if denoising is off or there are no frames.
    """
    if not (frontend.is_denoising and len(energies)):
        return None
    sorted_energies = np.sort(energies, axis=0)
    peak = float(sorted_energies[len(sorted_energies) - 1 - len(sorted_energies) // 20, : frontend.mel_bins].mean())
    mask = peak * 10 ** (-frontend.mask_db / 10) if frontend.mask_db else 0.0
    return Background(np.float32(frontend.subtract_noise) * sorted_energies[len(sorted_energies) // 6], mask)


def denoise_energies(energies: Floats, background: Background) -> Floats:
    """Apply a Wiener-like gain to each band and frame, then add the mask.

    Args:
        energies: Shape (frame_count, band_count).
        background: From estimate_background.

    Returns:
        The denoised energies, of the same shape.
    """
    return energies * np.maximum(energies / (energies + background.noise), MIN_GAIN) + background.mask
