"""Speech recognition across languages. Start with `xenophone.load(folder)`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xenophone.alignment.result import Aligned
    from xenophone.api import Recogniser, load
    from xenophone.files.errors import InputError
    from xenophone.recognition.result import Result
    from xenophone.recognition.settings import Decoding
    from xenophone.segmentation.segment import Segment

__version__ = "0.3.0"
__all__ = ["Aligned", "Decoding", "InputError", "Recogniser", "Result", "Segment", "load"]


def __getattr__(name: str) -> object:
    """Every step imports this package, and most never need the API."""
    if name not in __all__:
        raise AttributeError(f"module 'xenophone' has no attribute {name!r}")
    return getattr(import_module("xenophone.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
