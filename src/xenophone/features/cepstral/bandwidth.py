"""Telephone speech in a wideband front end: detection, and extension of the lower bands into the empty upper ones."""

from functools import cache

import numpy as np

from xenophone.arrays import Floats
from xenophone.features.cepstral.settings import MfccSettings

TELEPHONE_HZ = 4050.0  # mel bands that extend above this are missing from telephone speech
PASSBAND_HZ = (2300.0, 3400.0)  # reference band that a telephone transmits
STOPBAND_HZ = (4600.0, 7000.0)  # band that a telephone removes
MIN_STOPBAND_ATTENUATION_DB = 42.0  # below the passband, in narrowband audio
MIN_ADJACENT_BAND_HZ = 2300.0  # the bands from here up predict the missing ones best
ADJACENT_BAND_WEIGHT = 0.9  # their total weight in the prediction
_FFT_SIZE = 256  # samples per window
_MAX_WINDOW_COUNT = 64  # windows from which the spectrum is estimated
_TAPER = np.hanning(_FFT_SIZE).astype(np.float32)


def is_narrowband_audio(samples: Floats, rate: int) -> bool:
    """Check whether audio has almost no energy above the telephone band, despite a higher sample rate.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.

    Returns:
        True for telephone speech. False also if rate is too low or samples too short to measure STOPBAND_HZ.
    """
    if rate < 2 * STOPBAND_HZ[0] + 1000 or len(samples) < _FFT_SIZE:
        return False
    from scipy.fft import rfft

    windows = samples[: len(samples) // _FFT_SIZE * _FFT_SIZE].reshape(-1, _FFT_SIZE)
    power = np.abs(rfft(windows[:: 1 + len(windows) // _MAX_WINDOW_COUNT] * _TAPER)) ** 2
    passband_power, stopband_power = power.sum(axis=0) @ _build_band_mean_matrix(rate)
    return bool(stopband_power < passband_power * 10 ** (-MIN_STOPBAND_ATTENUATION_DB / 10))


@cache
def _build_band_mean_matrix(rate: int) -> Floats:
    """Return the matrix that maps a power spectrum to its means in PASSBAND_HZ and STOPBAND_HZ."""
    hertz = np.fft.rfftfreq(_FFT_SIZE, 1 / rate)
    band_mask = np.array([(low < hertz) & (hertz < high) for low, high in (PASSBAND_HZ, STOPBAND_HZ)]).T
    return band_mask / band_mask.sum(axis=0)


@cache
def build_bandwidth_extension(frontend: MfccSettings) -> Floats:
    """Build the matrix that predicts the mel bands above TELEPHONE_HZ from those below.

    Args:
        frontend: Gives the mel bands.

    Returns:
        A right multiplier of log energies, shape (mel_bins, mel_bins).
    """
    lower_edges, upper_edges = frontend.band_edges_hz[:-2], frontend.band_edges_hz[2:]
    missing_mask, adjacent_mask = (
        upper_edges > TELEPHONE_HZ,
        (lower_edges > MIN_ADJACENT_BAND_HZ) & (upper_edges <= TELEPHONE_HZ),
    )
    distant_mask, matrix = ~missing_mask & ~adjacent_mask, np.eye(frontend.mel_bins, dtype=np.float32)
    if adjacent_mask.any() and distant_mask.any():
        matrix[:, missing_mask] = (
            ADJACENT_BAND_WEIGHT * adjacent_mask / adjacent_mask.sum()
            + (1 - ADJACENT_BAND_WEIGHT) * distant_mask / distant_mask.sum()
        )[:, None]
    return matrix
