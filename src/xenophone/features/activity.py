"""Distinguish noise from speech by the formants in its cepstra."""

import numpy as np

from xenophone.arrays import Floats
from xenophone.features.cepstral.cepstra import compute_decibel_scales
from xenophone.features.cepstral.settings import MfccSettings

FIRST_FORMANT_CEPSTRUM = 3  # the lower coefficients describe only the level and the spectral tilt
VOWEL_MS = 90  # window over which the cepstra are averaged
MIN_FORMANT_DB = 1.6  # random variation moves the averaged cepstra by less
MIN_DENOISED_FORMANT_DB = 1.9  # noise subtraction increases the variation of the residual noise


def has_no_formants(cepstra: Floats, frontend: MfccSettings) -> bool:
    """Check whether audio has no changing formants, like wind noise or hiss, which phone models would still fit.

    Args:
        cepstra: Shape (frame_count, frontend.cepstra).
        frontend: The settings that produced cepstra.

    Returns:
        True for noise. False also if there are too few frames or coefficients to decide.
    """
    window_frames = max(1, round(VOWEL_MS / frontend.frame_shift_ms))
    if len(cepstra) < 3 * window_frames or frontend.cepstra < 12:
        return False
    cumulative = ((cepstra - cepstra.mean(axis=0)) * compute_decibel_scales(frontend))[
        :, FIRST_FORMANT_CEPSTRUM:
    ].cumsum(axis=0)
    max_deviation_db = (
        np.sqrt(np.square(cumulative[window_frames:] - cumulative[:-window_frames]).sum(axis=1).max()) / window_frames
    )
    return bool(max_deviation_db < (MIN_DENOISED_FORMANT_DB if frontend.subtract_noise else MIN_FORMANT_DB))
