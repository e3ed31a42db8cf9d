"""Locations of conf/, steps/, utils/, local/ and egs/, in an installed package or in a checkout."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent
ROOT = _PACKAGE_DIRECTORY / "share" if (_PACKAGE_DIRECTORY / "share").is_dir() else _PACKAGE_DIRECTORY.parent.parent
CONF_DIRECTORY = ROOT / "conf"
WORLD_MODEL_DIRECTORY = _PACKAGE_DIRECTORY / "world"  # the model that ships with the package
