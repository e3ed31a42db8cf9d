"""Recursive search for files in a user's directories."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from xenophone.files.atomic import PARTIAL_PREFIX
from xenophone.files.audio import AUDIO_SUFFIXES

SkipCallback = Callable[[str, str], None]  # receives a skipped path and the reason


def walk_directories(root: Path, skip: SkipCallback = lambda path, reason: None) -> Iterator[tuple[str, list[str]]]:
    """Walk a directory tree in sorted order, without hidden entries. Each symbolic link's target is visited once.

    Args:
        root: The top directory.
        skip: Called for each unreadable directory, and each hidden entry that is or directly contains an audio file.

    Yields:
        Each directory's path and the sorted names of its files.
    """
    visited_paths = set()
    for directory, subdirectories, names in os.walk(
        root, True, lambda error: skip(error.filename, "the directory cannot be read"), True
    ):
        if (real_path := os.path.realpath(directory)) in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        for name in sorted(names + subdirectories):
            if name.startswith(".") and not name.startswith(("._", PARTIAL_PREFIX)):
                hidden_files = next(os.walk(path := str(Path(directory, name))), ("", [], [name]))[2]
                if any(split_suffix(file)[1] in AUDIO_SUFFIXES for file in hidden_files):
                    skip(path, "it is hidden")
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith((".", "__MACOSX")))
        yield directory, sorted(name for name in names if not name.startswith("."))


def split_suffix(name: str) -> tuple[str, str]:
    """Split the last suffix from a file name.

    Args:
        name: A file name or path.

    Returns:
        The name without its suffix, and the suffix in lower case with its dot, or an empty string.
    """
    stem, dot, suffix = name.rpartition(".")
    return (stem, f".{suffix.lower()}") if dot and "/" not in suffix and os.sep not in suffix else (name, "")


def find_audio_files(root: Path, skip: SkipCallback = lambda path, reason: None) -> list[str]:
    """Find the files with an audio or video suffix in a directory tree.

    Args:
        root: The top directory.
        skip: Called with each skipped path and the reason, as in walk_directories.

    Returns:
        The paths, in the order of walk_directories.
    """
    files = ((directory, name) for directory, names in walk_directories(root, skip) for name in names)
    return [str(Path(directory, name)) for directory, name in files if split_suffix(name)[1] in AUDIO_SUFFIXES]
