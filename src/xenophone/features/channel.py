"""Channel simulation: filters, reverberation, telephone lines and speed perturbation."""

import io
from collections.abc import Callable

import numpy as np
import soundfile

from xenophone.arrays import Floats
from xenophone.files.audio import resample_audio

TELEPHONE_RATE = 8000  # Hz
TELEPHONE_BAND = (300.0, 3400.0)  # passband in Hz


def compute_fft_size(length: int) -> int:
    """Compute the smallest fast FFT size for a signal.

    Args:
        length: The number of samples.

    Returns:
        An even size of at least length: a power of two times 1, 3, 5, 9 or 15.
    """
    return min(odd_factor << max(1, (-(-length // odd_factor) - 1).bit_length()) for odd_factor in (1, 3, 5, 9, 15))


def apply_filter(samples: Floats, rate: int, response: Callable[[Floats], Floats]) -> Floats:
    """Apply a zero-phase filter.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.
        response: Maps frequencies in Hz to amplitude gains.

    Returns:
        The filtered samples, of the same shape.
    """
    fft_size = compute_fft_size(len(samples) + rate // 20)
    gains = response(np.fft.rfftfreq(fft_size, 1 / rate).astype(np.float32))
    return np.fft.irfft(np.fft.rfft(samples, fft_size) * gains, fft_size)[: len(samples)].astype(np.float32)


def compute_bandpass_gains(hertz: Floats, low_hz: float, high_hz: float) -> Floats:
    """Compute the amplitude response of a Butterworth band-pass filter.

    Args:
        hertz: Frequencies in Hz.
        low_hz: The lower corner, of fourth order.
        high_hz: The upper corner, of sixteenth order.

    Returns:
        The gain at each of hertz.
    """
    below = np.square(np.square(np.square(low_hz / np.maximum(hertz, 1.0))))
    above = np.square(np.square(np.square(np.square(np.square(np.minimum(hertz / high_hz, 4.0))))))
    return 1 / np.sqrt(1 + below) / np.sqrt(1 + above)


def change_speed(samples: Floats, factor: float) -> Floats:
    """Change the speed by resampling, which scales pitch and formants equally.

    Args:
        samples: Mono audio, shape (sample_count,).
        factor: The speed ratio; above 1 is faster.

    Returns:
        About sample_count / factor samples.
    """
    return resample_audio(samples, factor, 1.0)


def add_reverberation(
    samples: Floats, rate: int, decay_seconds: float, level_db: float, rng: np.random.Generator
) -> Floats:
    """Add diffuse reverberation.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate in Hz.
        decay_seconds: The time in which the reverberation falls by 60 dB.
        level_db: Its energy relative to the direct signal.
        rng: Draws the impulse response.

    Returns:
        The reverberant samples, of the same shape.
    """
    length = int(decay_seconds * rate)
    response = rng.standard_normal(length, np.float32) * np.logspace(0, -3, length, dtype=np.float32)
    response *= 10 ** (level_db / 20) / np.linalg.norm(response)
    response[0] = 1
    fft_size = compute_fft_size(len(samples) + length)
    return np.fft.irfft(np.fft.rfft(samples, fft_size) * np.fft.rfft(response, fft_size), fft_size)[: len(samples)]


def prevent_clipping(samples: Floats) -> Floats:
    """Attenuate the whole signal if it would clip, which preserves the SNR.

    Args:
        samples: Audio of any shape.

    Returns:
        The samples, with a peak magnitude of at most 0.999.
    """
    peak = float(np.abs(samples).max(initial=0))
    return samples * (0.999 / peak) if peak > 0.999 else samples


def encode_alaw(samples: Floats) -> bytes:
    """Encode audio as raw A-law, attenuating it if it would clip.

    Args:
        samples: Mono audio, shape (sample_count,).

    Returns:
        One byte per sample.
    """
    buffer = io.BytesIO()
    soundfile.write(buffer, prevent_clipping(samples), TELEPHONE_RATE, "ALAW", format="RAW")
    return buffer.getvalue()


def apply_alaw_codec(samples: Floats) -> Floats:
    """Encode audio as A-law and decode it again.

    Args:
        samples: Mono audio, shape (sample_count,).

    Returns:
        The quantised samples, of the same shape.
    """
    coded = io.BytesIO(encode_alaw(samples))
    layout = {"samplerate": TELEPHONE_RATE, "channels": 1, "format": "RAW", "subtype": "ALAW"}
    return soundfile.read(coded, dtype="float32", **layout)[0]


def apply_telephone_band(samples: Floats, rate: int, band: tuple[float, float] = TELEPHONE_BAND) -> Floats:
    """Resample audio to TELEPHONE_RATE and band-pass filter it.

    Args:
        samples: Mono audio, shape (sample_count,).
        rate: The sample rate of samples in Hz.
        band: The lower and upper corner in Hz.

    Returns:
        The filtered samples at TELEPHONE_RATE.
    """
    resampled = resample_audio(samples, rate, TELEPHONE_RATE)
    return apply_filter(resampled, TELEPHONE_RATE, lambda hertz: compute_bandpass_gains(hertz, *band))
