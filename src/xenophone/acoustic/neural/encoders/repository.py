"""A model's published files: its config.json, and its tensors in one safetensors file or in shards."""

import hashlib
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, override

import numpy as np

from xenophone.arrays import Floats
from xenophone.files.errors import InputError, format_located_message

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
INDEX_FILE = "model.safetensors.index.json"
LENGTH_BYTES = 8  # a safetensors file holds the length of its JSON header, the header, and then the values
MAX_HEADER_BYTES = 10**7

_SHARD_NAME = re.compile(r"\w[\w.-]*")  # it becomes a file name in the cache, so it must name no directory
_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}  # numpy has no bfloat16, which is the upper half of a float32


class TensorInfo(NamedTuple):
    """A tensor's byte range in a safetensors file, and its type."""

    file_name: str
    start: int
    end: int
    dtype: str
    shape: tuple[int, ...]


class Repository(ABC):
    """The files of one revision of a model. The safetensors library reads only complete local files."""

    location: str  # for messages
    revision = ""

    @abstractmethod
    def read_file(self, file_name: str) -> bytes | None:
        """Read a small file.

        Args:
            file_name: Name of the file in the repository.

        Returns:
            The content, or None if the file does not exist.
        """

    @abstractmethod
    def read_header(self, file_name: str) -> bytes | None:
        """Read the JSON header of a safetensors file.

        Args:
            file_name: Name of the file in the repository.

        Returns:
            The header, or None if the file does not exist.
        """

    @abstractmethod
    def read_bytes(self, tensor: TensorInfo) -> bytes:
        """Read the stored values of a tensor.

        Args:
            tensor: One that `select_tensors` returned.

        Returns:
            The raw bytes.
        """

    def fetch_tensors(self, tensors: Sequence[TensorInfo]) -> None:  # noqa: B027
        """Make tensors available to `read_bytes`.

        Args:
            tensors: Sorted by file and offset.
        """

    def release_tensors(self, is_corrupt: bool) -> None:  # noqa: B027
        """Delete the copies that `fetch_tensors` made, if they are corrupt or no longer needed.

        Args:
            is_corrupt: Whether they failed validation, so that they must not be reused.
        """

    @cached_property
    def config(self) -> dict[str, Any]:
        """The content of config.json; empty if there is none."""
        return self._parse_json(self.read_file(CONFIG_FILE), CONFIG_FILE) or {}

    def select_tensors(self, pattern: re.Pattern[str], layer_count: int) -> dict[str, TensorInfo]:
        """Fetch the tensors that the first layer_count layers need.

        Args:
            pattern: Matches the keys of the encoder's tensors. Its group "name" is the key without a task model's
                prefix, and its optional group "layer" is the layer index, from 0.
            layer_count: Number of layers.

        Returns:
            The tensors by name.

        Raises:
            InputError: If a file is missing or damaged, or the model has fewer layers.
        """
        headers: dict[str, dict[str, TensorInfo] | None] = {}
        index = self._read_weight_map(headers)
        matches = [match for key in index if (match := pattern.fullmatch(key))]
        available_count = max((int(match["layer"]) + 1 for match in matches if match["layer"]), default=0)
        if available_count < layer_count:
            message = f"has {available_count} encoder layers of the expected type, but layer {layer_count} is needed."
            raise InputError(format_located_message(self.location, None, message))
        tensors = {}
        for match in matches:
            if int(match["layer"] or 0) < layer_count:
                if (file_name := index[match[0]]) not in headers:
                    headers[file_name] = self._parse_header(file_name)
                if not (tensor := (headers[file_name] or {}).get(match[0])):
                    raise self._create_damage_error(file_name)
                if tensor.dtype not in _DTYPES:
                    message = f"{match[0]} has type {tensor.dtype}. Use weights of type {', '.join(_DTYPES)}."
                    raise InputError(format_located_message(self.location, None, message))
                tensors[match["name"]] = tensor
        self.fetch_tensors(sorted(tensors.values()))
        return tensors

    def compute_checksum(self, tensors: Mapping[str, TensorInfo]) -> str:
        """Compute the checksum of the stored values, in the order of the names. Sharding does not change it.

        Args:
            tensors: Result of `select_tensors`.

        Returns:
            The SHA-256, in hexadecimal.
        """
        digest = hashlib.sha256()
        for name in sorted(tensors):
            digest.update(self._read_values(tensors[name]).data)
        return digest.hexdigest()

    def read_tensor(self, tensor: TensorInfo) -> Floats:
        """Read and convert the values of a tensor.

        Args:
            tensor: One that `select_tensors` returned.

        Returns:
            The values in float32, with shape tensor.shape.
        """
        values = self._read_values(tensor)
        return (values.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == "BF16" else values.astype("f4")

    def _read_values(self, tensor: TensorInfo) -> np.ndarray:
        content, dtype = self.read_bytes(tensor), np.dtype(_DTYPES[tensor.dtype])
        if len(content) != math.prod(tensor.shape) * dtype.itemsize:
            raise self._create_damage_error(tensor.file_name)
        return np.frombuffer(content, dtype).reshape(tensor.shape)

    def _read_weight_map(self, headers: dict[str, dict[str, TensorInfo] | None]) -> dict[str, str]:
        """Map each key to the name of its file, and add the header that this reads to headers."""
        if (header := self._parse_header(WEIGHTS_FILE)) is not None:
            headers[WEIGHTS_FILE] = header
            return dict.fromkeys(header, WEIGHTS_FILE)
        if (index := self._parse_json(self.read_file(INDEX_FILE), INDEX_FILE)) is None:
            self.release_tensors(is_corrupt=True)
            raise InputError(
                format_located_message(self.location, None, f"has neither {WEIGHTS_FILE} nor {INDEX_FILE}.")
            )
        weight_map = index.get("weight_map")
        if not isinstance(weight_map, dict) or not all(map(_SHARD_NAME.fullmatch, map(str, weight_map.values()))):
            raise self._create_damage_error(INDEX_FILE)
        return weight_map

    def _parse_header(self, file_name: str) -> dict[str, TensorInfo] | None:
        if (content := self.read_header(file_name)) is None:
            return None
        entries, tensors = self._parse_json(content, file_name) or {}, {}
        try:
            for key in entries.keys() - {"__metadata__"}:
                start, end = (LENGTH_BYTES + len(content) + offset for offset in entries[key]["data_offsets"])
                tensors[key] = TensorInfo(file_name, start, end, entries[key]["dtype"], tuple(entries[key]["shape"]))
        except ValueError, LookupError, TypeError:
            raise self._create_damage_error(file_name) from None
        return tensors

    def _parse_json(self, content: bytes | None, file_name: str) -> dict[str, Any] | None:
        if content is None:
            return None
        try:
            if isinstance(value := json.loads(content), dict):
                return value
        except ValueError:
            pass
        raise self._create_damage_error(file_name)

    def _create_damage_error(self, file_name: str) -> InputError:
        self.release_tensors(is_corrupt=True)
        return InputError(
            format_located_message(self.location, None, f"{file_name} is missing, incomplete or damaged.")
        )


class LocalRepository(Repository):
    """A directory, or a single safetensors file of any name."""

    def __init__(self, path: Path, revision: str = "") -> None:
        """Open path, whose commit is revision if that is known. Raise InputError if path does not exist."""
        self.path, self.location, self.revision = path, str(path), revision
        if not path.exists():
            raise InputError(format_located_message(path, None, "no such file or directory."))

    def _find_file(self, file_name: str) -> Path:
        if self.path.is_dir():
            return self.path / file_name
        return self.path if file_name == WEIGHTS_FILE else self.path.with_name(file_name)

    @override
    def read_file(self, file_name: str) -> bytes | None:
        return path.read_bytes() if (path := self._find_file(file_name)).is_file() else None

    @override
    def read_header(self, file_name: str) -> bytes | None:
        if not (path := self._find_file(file_name)).is_file():
            return None
        with path.open("rb") as file:
            return file.read(parse_header_length(file.read(LENGTH_BYTES)))

    @override
    def read_bytes(self, tensor: TensorInfo) -> bytes:
        with self._find_file(tensor.file_name).open("rb") as file:
            file.seek(tensor.start)
            return file.read(tensor.end - tensor.start)


def parse_header_length(prefix: bytes) -> int:
    """Parse the header length of a safetensors file.

    Args:
        prefix: The first LENGTH_BYTES bytes of the file.

    Returns:
        The length in bytes, or 0 if it exceeds MAX_HEADER_BYTES.
    """
    length = int.from_bytes(prefix, "little")
    return length if length <= MAX_HEADER_BYTES else 0
