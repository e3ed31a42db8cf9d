"""Frame levels in dB, the input of the voice activity detector. Each measure suppresses hum and rumble."""

import numpy as np

from xenophone.arrays import Floats

SPEECH_BAND_HZ = (300, 3000)
_MIN_POWER = 1e-12


def compute_speech_band_levels(samples: Floats, sample_rate: int, frame_shift: int) -> Floats:
    """Compute the level in SPEECH_BAND_HZ of non-overlapping frames.

    Args:
        samples: Mono audio, shape (sample_count,).
        sample_rate: In Hz.
        frame_shift: Samples per frame.

    Returns:
        Levels in dB, shape (max(1, ceil(sample_count / frame_shift)),).
    """
    frames = np.resize(samples, (max(1, -(-len(samples) // frame_shift)), frame_shift))
    spectra = np.fft.rfft(frames * np.hanning(frame_shift).astype(np.float32))
    low, high = (hertz * frame_shift // sample_rate for hertz in SPEECH_BAND_HZ)
    return 10 * np.log10(np.square(np.abs(spectra[:, low:high])).sum(axis=1) + _MIN_POWER)


def compute_preemphasized_levels(samples: Floats, frame_shift: int, window_frames: int) -> Floats:
    """Compute the level of the first difference of the samples, which needs no FFT.

    Args:
        samples: Mono audio, shape (sample_count,), of at least one frame.
        frame_shift: Samples per frame.
        window_frames: Length of the centred window over which the power is summed.

    Returns:
        Levels in dB, shape (sample_count // frame_shift,).
    """
    differences = np.diff(samples[: len(samples) // frame_shift * frame_shift].reshape(-1, frame_shift), axis=1)
    powers = np.einsum("ij,ij->i", differences, differences, dtype=float)
    padded = np.pad(powers, (window_frames // 2, (window_frames - 1) // 2), mode="edge")
    return 10 * np.log10(np.convolve(padded, np.ones(window_frames), "valid") + _MIN_POWER)
