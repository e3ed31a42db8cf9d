"""The settings of mel cepstra."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from xenophone.arrays import Floats
from xenophone.files.errors import InputError, format_located_message

NORMALISATIONS = ("speaker", "running", "utterance", "none")


def convert_hz_to_mel(hertz: Floats | float) -> Floats:
    """Convert frequencies to Kaldi's mel scale.

    Args:
        hertz: Frequencies in Hz.

    Returns:
        The mel values, of the same shape.
    """
    return 1127.0 * np.log1p(np.divide(hertz, 700.0))


@dataclass(frozen=True)
class MfccSettings:
    """The settings of mel cepstra. conf/frontends/default.conf holds the recipes' defaults.

    The field names are keys in models, feature indices and conf files.
    """

    rate: int = 0  # sample rate in Hz; 0 selects it from the data
    frame_length_ms: float = 25.0  # length of the analysis window
    frame_shift_ms: float = 10.0  # interval between frames
    mel_bins: int = 23  # number of triangular filters
    cepstra: int = 13  # number of coefficients, including c0
    low_hz: float = 20.0  # lower edge of the filterbank
    high_hz: float = 0.0  # upper edge; 0 or less is an offset from the Nyquist frequency
    preemphasis: float = 0.97  # coefficient of the first-order high-pass filter
    lifter: float = 22.0  # cepstral liftering coefficient; 0 for none
    use_energy: bool = False  # replace c0 by the frame's log energy
    noise_floor: float = 1.0  # amplitude of the white noise that replaces dither, in 16-bit steps
    normalise: str = "speaker"  # scope of the subtracted mean: one of NORMALISATIONS
    speech_mean: bool = True  # compute the mean over high-energy frames only
    peak_c0: bool = False  # subtract the maximum of c0 instead of its mean
    subtract_noise: float = 0.0  # factor on the noise estimate; 0 for no suppression
    mask_db: float = 0.0  # add a floor this far below the peak; 0 for none
    fills_bands: bool = False  # apply bandwidth extension to all audio

    @property
    def window(self) -> int:
        """The frame length in samples."""
        return int(self.rate * self.frame_length_ms / 1000)

    @property
    def shift(self) -> int:
        """The frame shift in samples."""
        return int(self.rate * self.frame_shift_ms / 1000)

    @property
    def is_denoising(self) -> bool:
        """Whether noise is subtracted or masked."""
        return bool(self.subtract_noise or self.mask_db)

    @property
    def top_hz(self) -> float:
        """The upper edge of the filterbank in Hz."""
        return self.high_hz if self.high_hz > 0 else self.rate / 2 + self.high_hz

    @property
    def mel_edges(self) -> Floats:
        """The corners of the triangular filters on the mel scale, shape (mel_bins + 2,)."""
        return np.linspace(convert_hz_to_mel(self.low_hz), convert_hz_to_mel(self.top_hz), self.mel_bins + 2)

    @property
    def band_edges_hz(self) -> Floats:
        """The corners of the triangular filters in Hz, shape (mel_bins + 2,)."""
        return 700 * np.expm1(self.mel_edges / 1127)

    def count_frames(self, sample_count: int) -> int:
        """Count the whole frames in a signal.

        Args:
            sample_count: The signal's length.

        Returns:
            The number of frames; 0 if the signal is shorter than `window`.
        """
        return max(0, 1 + (sample_count - self.window) // self.shift)

    def validate(self, origin: Path | str) -> None:
        """Validate the ranges of the settings.

        Args:
            origin: The file to name in the error message.

        Raises:
            InputError: If a setting is out of range.
        """
        with_rate = self if self.rate else replace(self, rate=8000)
        rules = {
            f"normalise must be one of {', '.join(NORMALISATIONS)}": self.normalise in NORMALISATIONS,
            "rate must be 0 or between 4000 and 96000": 4000 <= with_rate.rate <= 96000,
            "frame_shift_ms must be between 1 and frame_length_ms, which is at most 200": (
                1 <= self.frame_shift_ms <= self.frame_length_ms <= 200
            ),
            "cepstra must be between 1 and mel_bins, which is at most 128": (1 <= self.cepstra <= self.mel_bins <= 128),
            "subtract_noise must be between 0 and 10, and mask_db between 0 and 100": (
                0 <= self.subtract_noise <= 10 and 0 <= self.mask_db <= 100
            ),
            "low_hz must be below high_hz, and that at most half the rate": (
                0 <= self.low_hz < with_rate.top_hz and (not self.rate or self.top_hz <= self.rate / 2)
            ),
        }
        for rule, is_satisfied in rules.items():
            if not is_satisfied:
                raise InputError(format_located_message(origin, None, f"{rule}."))
