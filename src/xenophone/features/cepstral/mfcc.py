"""The front end of the mixture models: mel cepstra with mean normalisation."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import override

from xenophone.arrays import Floats, Ints
from xenophone.features import activity
from xenophone.features.cepstral import normalise
from xenophone.features.cepstral.bandwidth import TELEPHONE_HZ
from xenophone.features.cepstral.cepstra import compute_mfcc
from xenophone.features.cepstral.dropouts import fill_dropouts
from xenophone.features.cepstral.settings import MfccSettings
from xenophone.features.frontend import FrontEnd
from xenophone.files.assignments import read_settings
from xenophone.files.resources import CONF_DIRECTORY


@dataclass(frozen=True)
class Mfcc(MfccSettings, FrontEnd, type_name="mfcc"):
    """The mel-cepstral front end. Its fields are those of MfccSettings."""

    @property
    def width(self) -> int:
        """The number of cepstra."""
        return self.cepstra

    @override
    def compute_features(self, samples: Floats) -> Floats:
        return fill_dropouts(compute_mfcc(samples, self), self)

    @override
    def compute_levels(self, frames: Floats) -> Floats:
        return frames[:, 0] / normalise.compute_c0_per_decibel(self)

    @override
    def to_boundary_seconds(self, frame: float) -> float:
        return (frame * self.shift + (self.window - self.shift) / 2) / self.rate

    @override
    def to_narrowband(self) -> Mfcc | None:
        return replace(self, fills_bands=True) if self.top_hz > TELEPHONE_HZ and not self.fills_bands else None

    @override
    def is_noise(self, frames: Floats) -> bool:
        return activity.has_no_formants(frames, self)

    @override
    def compute_mean_statistics(self, frames: Floats) -> Floats:
        return normalise.compute_mean_statistics(frames, self)

    @override
    def compute_means(self, statistics: Floats, speaker_indices: Ints) -> Floats:
        return normalise.compute_mean_offsets(statistics, speaker_indices, self)

    @override
    def decay_statistics(self, statistics: Floats) -> Floats:
        return normalise.decay_statistics(statistics, self) * (self.normalise != "utterance")


def read_frontend(name: str | Path) -> Mfcc:
    """Read front-end settings, with defaults from conf/frontends/default.conf.

    Args:
        name: The name of a preset in conf/frontends, or the path of a file of name=value lines.

    Returns:
        The front end.

    Raises:
        InputError: If the file cannot be read or a setting is invalid.
    """
    preset_path = CONF_DIRECTORY / "frontends" / f"{name}.conf"
    path = preset_path if preset_path.is_file() else Path(name)
    frontend = read_settings(path, read_settings(CONF_DIRECTORY / "frontends" / "default.conf", Mfcc()))
    frontend.validate(path)
    return frontend
