"""Whisper's log-mel spectrogram, which is also the input of the timing model."""

from functools import cache

import numpy as np

from xenophone.arrays import Floats

SAMPLE_RATE = 16000
BAND_COUNT = 80
HOP_SAMPLES = 160
_WINDOW_SAMPLES = 400
_DYNAMIC_RANGE = 8.0  # in powers of ten


def compute_log_mel(samples: Floats, band_count: int = BAND_COUNT) -> Floats:
    """Compute Whisper's log-mel spectrogram, in which one unit is 40 dB.

    Args:
        samples: Mono audio at SAMPLE_RATE, shape (sample_count,).
        band_count: Number of mel bands.

    Returns:
        Shape (band_count, sample_count // HOP_SAMPLES). Frame t is centred on sample t * HOP_SAMPLES.
    """
    padded = np.pad(samples.astype(np.float32, copy=False), _WINDOW_SAMPLES // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW_SAMPLES)[::HOP_SAMPLES][
        : len(samples) // HOP_SAMPLES
    ]
    spectrum = np.fft.rfft(frames * np.hanning(_WINDOW_SAMPLES + 1)[:-1].astype(np.float32))
    power = np.square(spectrum.real) + np.square(spectrum.imag)
    log_energies = np.log10(np.maximum(_create_filters(band_count) @ power.T, 1e-10))
    return (np.maximum(log_energies, log_energies.max() - _DYNAMIC_RANGE) + 4) / 4


@cache
def _create_filters(band_count: int) -> Floats:
    """Return equal-area triangles, shape (band_count, bin_count), on Slaney's scale: linear up to 1 kHz, mel 15."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, band_count + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(_WINDOW_SAMPLES, 1 / SAMPLE_RATE)
    triangles = [np.interp(hertz, edges[band : band + 3], (0, 1, 0)) for band in range(band_count)]
    return (np.array(triangles) * (2 / (edges[2:] - edges[:-2]))[:, None]).astype(np.float32)
