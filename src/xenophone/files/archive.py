"""Archives of named arrays and a JSON header in one npz file, without pickling."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from xenophone.files.atomic import write_bytes
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_bytes

Arrays = Mapping[str, np.ndarray]


def pack_arrays(header: Mapping[str, Any], arrays: Arrays, compress: bool = False) -> bytes:
    """Serialise a header and arrays as an npz archive.

    Args:
        header: JSON-serialisable metadata.
        arrays: The arrays by name. The name "header" is reserved.
        compress: Whether to compress the arrays.

    Returns:
        The bytes of the archive, which are identical for identical content.
    """
    buffer, header_bytes = BytesIO(), json.dumps(header, ensure_ascii=False).encode()
    save_arrays: Any = np.savez_compressed if compress else np.savez
    save_arrays(buffer, allow_pickle=False, header=np.frombuffer(header_bytes, np.uint8), **arrays)
    return buffer.getvalue()


def write_arrays(path: Path, header: Mapping[str, Any], arrays: Arrays, compress: bool = False) -> None:
    """Write a header and arrays atomically as an npz archive.

    Args:
        path: The output file.
        header: JSON-serialisable metadata.
        arrays: The arrays by name. The name "header" is reserved.
        compress: Whether to compress the arrays.
    """
    write_bytes(path, pack_arrays(header, arrays, compress))


@contextmanager
def open_array_archive(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Read an archive, and report missing or invalid entries that the with block encounters as file damage.

    Args:
        path: A file from write_arrays.

    Yields:
        The header, and the arrays by name.

    Raises:
        InputError: If path is unreadable or damaged, or the block raises ValueError, LookupError or TypeError.
    """
    try:
        with np.load(BytesIO(read_bytes(path)), allow_pickle=False) as archive:
            arrays = dict(archive)
        yield json.loads(arrays.pop("header").tobytes()), arrays
    except ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error:
        message = (
            "the file is truncated, damaged or not a xenophone archive. Copy it again, or rerun the step that wrote it."
        )
        raise InputError(format_located_message(path, None, message)) from None


def add_key_prefix(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """Add a prefix to the name of each array.

    Args:
        prefix: The prefix, without the separating dot.
        arrays: The arrays by name.

    Returns:
        The same arrays, each under the key "prefix.name".
    """
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def select_by_prefix(prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Select the arrays whose names have a prefix. This is the inverse of add_key_prefix.

    Args:
        prefix: The prefix, without the separating dot.
        arrays: The arrays by name.

    Returns:
        The array of each key "prefix.name", under the key "name".
    """
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
