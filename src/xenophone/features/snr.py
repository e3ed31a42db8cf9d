"""The level of active speech, and a blind estimate of the signal-to-noise ratio."""

import numpy as np

from xenophone.arrays import Floats

SILENT_POWER = 1e-12  # a frame of at most this power is digital silence
SNR_RANGE = (-20.0, 100.0)  # bounds of an estimate in dB

FRAME_SECONDS = 0.032  # length of the non-overlapping frames
_ACTIVITY_POWER_RATIO = 10 ** (-15.9 / 10)  # minimum power of an active frame, relative to the active level


def compute_frame_powers(samples: Floats, rate: int) -> Floats:
    """Compute the variance of each whole frame. A signal shorter than FRAME_SECONDS is one frame.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.

    Returns:
        The powers, shape (frame_count,).
    """
    if not len(samples):
        return np.zeros(0)
    frame_length = min(len(samples), round(FRAME_SECONDS * rate))
    return (
        samples[: len(samples) // frame_length * frame_length].reshape(-1, frame_length).var(axis=1).astype(np.float64)
    )


def _compute_active_mean(powers: Floats, floor: float) -> float:
    """Return the mean of the powers above floor that are at least _ACTIVITY_POWER_RATIO times that mean."""
    active = powers[powers > floor]
    while len(active) and not (keep_mask := active >= _ACTIVITY_POWER_RATIO * active.mean()).all():
        active = active[keep_mask]
    return float(active.mean()) if len(active) else 0.0


def compute_active_power(samples: Floats, rate: int) -> float:
    """Compute the mean power of active speech, which pauses do not lower.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.

    Returns:
        The power, or 0 for digital silence.
    """
    return _compute_active_mean(compute_frame_powers(samples, rate), SILENT_POWER)


def estimate_snr(samples: Floats, rate: int) -> float | None:
    """Estimate the ratio of active speech to the noise in the pauses.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.

    Returns:
        The SNR in dB, clipped to SNR_RANGE, or None for digital silence.
    """
    powers = compute_frame_powers(samples, rate)
    powers = powers[powers > SILENT_POWER]  # zero padding would bias the noise estimate
    if not len(powers):
        return None
    noise_power = float(np.quantile(powers, 0.1))
    for _ in range(3):
        noise_power = float(powers[powers <= 2 * noise_power].mean())
    speech_power = _compute_active_mean(powers - noise_power, noise_power / 2)
    return float(np.clip(10 * np.log10(max(speech_power / noise_power, 1e-9)), *SNR_RANGE))
