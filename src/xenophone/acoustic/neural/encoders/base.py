"""The encoder interface, and the registry of encoder families."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from xenophone.arrays import Floats
from xenophone.components import NOT_STORED, Component
from xenophone.files.errors import InputError, format_located_message, quote_text

if TYPE_CHECKING:
    from xenophone.acoustic.neural.encoders.repository import Repository

DEVICES = ("auto", "cpu", "gpu")
DEFAULT_MODEL_TYPE = "whisper"  # of weights that have no config.json

_families: dict[str, type[Encoder]] = {}


@dataclass(frozen=True)
class Encoder(Component, ABC):
    """A frozen pretrained network that maps samples to frames.

    A family is a subclass. Its `type_name` identifies it in model files, and its `model_type` in config.json. An
    instance identifies its weights but does not hold them: they load at first use, and threads may share it.

    Attributes:
        name: Model name on the hub, or absolute path of a directory.
        checksum: SHA-256 of the tensors that the encoder reads.
        layers: Layers whose outputs are concatenated, from 1.
        revision: Commit on the hub; empty for a directory, or if it was not recorded.
        device: One of DEVICES; "auto" uses a GPU if one starts. Not stored.
        thread_count: Threads for one call; 0 uses the configured job count, or 1 inside a shard. Not stored.
    """

    sample_rate: ClassVar[int]  # Hz
    frame_shift: ClassVar[int]  # samples
    frame_offset: ClassVar[int] = 0  # frame t is centred on sample t * frame_shift + frame_offset
    max_window_frames: ClassVar[int] = 750  # encoded at once: the cost of attention grows with their square
    context_frames: ClassVar[int] = 50  # at the inner edges of a window; their output is discarded
    short_clip_padding_seconds: ClassVar[float] = 0.0  # zeros that recognition appends to an isolated word

    name: str
    checksum: str
    layers: tuple[int, ...]
    _: KW_ONLY
    revision: str = field(default="", compare=False)
    device: str = field(default="auto", compare=False, metadata=NOT_STORED)
    thread_count: int = field(default=0, compare=False, metadata=NOT_STORED)

    def __init_subclass__(cls, type_name: str = "", model_type: str = "") -> None:
        """Register the family under type_name for model files, and under model_type for `create_encoder`."""
        super().__init_subclass__(type_name)
        if model_type:
            _families[model_type] = cls

    def __post_init__(self) -> None:
        """Raise InputError if layers, device or thread_count is invalid."""
        object.__setattr__(self, "layers", tuple(self.layers))
        if not self.layers or min(self.layers) < 1:
            raise InputError(f"layers={list(self.layers)} must list at least one layer, numbered from 1.")
        validate_execution_options(self.device, self.thread_count)

    @classmethod
    @abstractmethod
    def from_repository(cls, repository: Repository, name: str, layers: tuple[int, ...]) -> Self:
        """Create the encoder for a model's published files.

        Args:
            repository: The configuration and the weights.
            name: Name to store: a model on the hub, or a directory.
            layers: Layers whose outputs are concatenated, from 1.

        Returns:
            The encoder, with the checksum of its weights.
        """

    @property
    @abstractmethod
    def output_dim(self) -> int:
        """The number of values in a frame."""

    @abstractmethod
    def encode_window(self, samples: Floats, frame_count: int) -> Floats:
        """Encode one window.

        Args:
            samples: Mono audio at sample_rate: at most frame_count * frame_shift samples, and possibly none.
            frame_count: Number of frames to compute.

        Returns:
            The frames, shape (frame_count, output_dim).
        """

    def count_frames(self, sample_count: int) -> int:
        """Count the frames of a clip.

        Args:
            sample_count: Length of the clip, at sample_rate.

        Returns:
            The number of frames, at least 1.
        """
        return max(1, -(-sample_count // self.frame_shift))

    def encode(self, samples: Floats) -> Floats:
        """Encode a clip of any length. For a long recording, `encode_windows` takes less memory.

        Args:
            samples: Mono audio at sample_rate, shape (sample_count,).

        Returns:
            The frames, shape (count_frames(sample_count), output_dim).

        Raises:
            InputError: If the weights are unavailable or fail their checksum, or device does not start.
        """
        return np.concatenate([frames[valid_range] for frames, valid_range in self.encode_windows(samples)])

    def encode_windows(self, samples: Floats) -> Iterator[tuple[Floats, slice]]:
        """Encode a clip in overlapping windows.

        Args:
            samples: Mono audio at sample_rate, shape (sample_count,).

        Yields:
            A window's frames, shape (frame_count, output_dim), and the range of them that is not context. The ranges
            of successive windows cover each frame of the clip once.
        """
        frame_count, context = self.count_frames(len(samples)), self.context_frames
        inner_count = frame_count - 2 * context
        window_count = max(1, -(-inner_count // (self.max_window_frames - 2 * context)))
        cuts = [0, *(context + inner_count * index // window_count for index in range(1, window_count)), frame_count]
        for start, end in pairwise(cuts):
            first, last = max(0, start - context), min(frame_count, end + context)
            window = samples[first * self.frame_shift : last * self.frame_shift]
            yield self.encode_window(window, last - first), slice(start - first, end - first)


def validate_execution_options(device: str, thread_count: int) -> None:
    """Check a device name and a thread count.

    Args:
        device: Must be one of DEVICES.
        thread_count: Must be a non-negative integer.

    Raises:
        InputError: If either is invalid.
    """
    if device not in DEVICES:
        raise InputError(f"device={device!r} must be one of {', '.join(DEVICES)}.")
    if not isinstance(thread_count, int) or thread_count < 0:
        raise InputError(f"thread_count={thread_count!r} must be a positive integer, or 0 for the default.")


def create_encoder(name: str, layers: Sequence[int], device: str = "auto", thread_count: int = 0) -> Encoder:
    """Create an encoder of the family that the model's config.json names, and pin its weights.

    Args:
        name: A directory, or a model on the hub such as "facebook/w2v-bert-2.0", optionally followed by "@REVISION".
        layers: Layers whose outputs are concatenated, from 1. Higher layers are not downloaded.
        device: One of DEVICES.
        thread_count: Threads for one call; 0 uses the configured job count.

    Returns:
        The encoder, with the revision and checksum that its weights have now.

    Raises:
        InputError: If the model is unavailable, belongs to no registered family, or has too few layers.
    """
    from xenophone.acoustic.neural.encoders.cache import lock_cache
    from xenophone.acoustic.neural.encoders.sources import read_first_repository

    name, _, revision = (str(Path(name).absolute()), "", "") if Path(name).is_dir() else name.partition("@")

    def create(repository: Repository) -> Encoder:
        model_type = repository.config.get("model_type", DEFAULT_MODEL_TYPE)
        if model_type not in _families:
            message = f"model_type {quote_text(str(model_type))} is not supported. Use one of: {', '.join(_families)}."
            raise InputError(format_located_message(repository.location, None, message))
        encoder = _families[model_type].from_repository(repository, name, tuple(layers))
        return replace(encoder, revision=repository.revision, device=device, thread_count=thread_count)

    with lock_cache() as cache_directory:
        return read_first_repository(name, revision, cache_directory, create, is_new_encoder=True)
