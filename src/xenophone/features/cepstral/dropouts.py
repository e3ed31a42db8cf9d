"""Replace digital silence. Training data has no exact zeros, so the broadest Gaussian of any phone would fit best."""

from functools import cache

import numpy as np

from xenophone.arrays import Floats
from xenophone.features.cepstral.cepstra import compute_mfcc
from xenophone.features.cepstral.normalise import compute_c0_per_decibel
from xenophone.features.cepstral.settings import MfccSettings

MIN_PAUSE_DEPTH_DB = 25.0  # a pause lies at least this far below the peak


@cache
def _compute_silence_c0(frontend: MfccSettings) -> float:
    return float(compute_mfcc(np.zeros(frontend.window, np.float32), frontend)[0, 0])


def fill_dropouts(cepstra: Floats, frontend: MfccSettings) -> Floats:
    """Replace frames of zeros, and those that overlap them, by the recording's lowest-energy frames.

    Args:
        cepstra: Shape (frame_count, frontend.cepstra). It is modified in place.
        frontend: The settings that produced cepstra. With a noise_floor of 0, nothing is replaced.

    Returns:
        The array cepstra.
    """
    dropout_mask = cepstra[:, 0] < _compute_silence_c0(frontend) + 0.01
    if not (frontend.noise_floor and dropout_mask.any()):
        return cepstra
    dropout_mask = np.convolve(dropout_mask, np.ones(5))[2:-2] > 0
    if len(valid_frames := cepstra[~dropout_mask]):
        low_energy_frames = valid_frames[np.argsort(valid_frames[:, 0])[: 1 + len(valid_frames) // 10]]
        low_energy_frames[:, 0] = np.minimum(
            low_energy_frames[:, 0], valid_frames[:, 0].max() - MIN_PAUSE_DEPTH_DB * compute_c0_per_decibel(frontend)
        )
        cepstra[dropout_mask] = low_energy_frames[
            np.random.default_rng(0).integers(len(low_energy_frames), size=dropout_mask.sum())
        ]
    return cepstra
