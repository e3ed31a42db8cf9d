"""Array type aliases for signatures, and helpers for ragged arrays. Docstrings give the shapes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def compute_offsets(sizes: Ints | Bools | list[int]) -> Ints:
    """Compute the boundaries of consecutive ranges.

    Args:
        sizes: Length of each range, shape (range_count,).

    Returns:
        The start of each range followed by the total length, shape (range_count + 1,).
    """
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def concatenate_ranges(starts: Ints, sizes: Ints) -> Ints:
    """Concatenate `range(start, start + size)` for each start and size.

    Args:
        starts: First index of each range, shape (range_count,).
        sizes: Length of each range, shape (range_count,).

    Returns:
        The indices, shape (sum(sizes),).
    """
    offsets = compute_offsets(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def grow_array(records: np.ndarray, size: int) -> np.ndarray:
    """Copy an array into a longer one that is padded with zeros.

    Records are copied as bytes, since numpy copies a structured array field by field.

    Args:
        records: Contiguous array of any dtype, shape (record_count,).
        size: New length, at least record_count.

    Returns:
        The new array, shape (size,).
    """
    grown_array = np.zeros(size, records.dtype)
    grown_array.view(np.uint8)[: records.nbytes] = records.view(np.uint8)
    return grown_array
