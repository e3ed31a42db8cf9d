"""The files that make up an input, given that steps write inside each other's directories."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import webencodings

from xenophone.rebuild.record import RECORD_DIRECTORY_NAME, load_records

# The categories of an input's files. The values are keys in stored records.
ORIGINAL = "own"  # files that the input had when it was created
AUDIO = "audio"  # files that its wav.scp refers to
ADDED = "added"  # files that an in-place step, such as make_mfcc, added
FEATURES = "features"  # files that its feats.scp refers to
NESTED = "nested"  # other steps' outputs inside it, such as decode_test/


def categorise_input_files(
    path: str, excluded_paths: Collection[str], cached_digests: dict[str, str]
) -> dict[str, list[str]]:
    """Group the files of an input by category.

    Args:
        path: The absolute path of the input file or directory.
        excluded_paths: Files and directories to omit.
        cached_digests: Updated with the digests stored by the steps that wrote the input.

    Returns:
        The sorted absolute paths under each of ORIGINAL, AUDIO, ADDED, FEATURES and NESTED.
    """
    files_by_category: dict[str, list[str]] = {ORIGINAL: [], ADDED: [], NESTED: []}
    if os.path.isdir(path):
        category_by_file: dict[str, str] = {}
        for record in load_records(path).values():
            cached_digests.update(record.cached_digests)
            if category := {"added": ADDED, "file": NESTED}.get(record.role):
                category_by_file |= {
                    join_name(path, name): category for name in [*record.written_digests, *record.untracked_files]
                }
        for file, is_nested in list_visible_files(path, excluded_paths):
            files_by_category[NESTED if is_nested else category_by_file.get(file, ORIGINAL)].append(file)
    else:
        files_by_category[ORIGINAL].append(path)
    for category, name in ((AUDIO, f"{os.sep}wav.scp"), (FEATURES, f"{os.sep}feats.scp")):
        scp_files = [file for file in files_by_category[ORIGINAL] + files_by_category[ADDED] if file.endswith(name)]
        files_by_category[category] = sorted({file for scp_file in scp_files for file in _find_scp_paths(scp_file)})
    return files_by_category


def join_name(directory: str, name: str) -> str:
    """Convert a file name from a record to a native path.

    Args:
        directory: The directory that the name is relative to.
        name: The name, with forward slashes.

    Returns:
        The normalised path.
    """
    return os.path.normpath(os.path.join(directory, name))


def list_visible_files(root: str, excluded_paths: Collection[str] = ()) -> list[tuple[str, bool]]:
    """List the files in a directory tree that are not hidden.

    Args:
        root: The top directory.
        excluded_paths: Files and directories to omit.

    Returns:
        Each file's path in sorted order, and whether it is under a subdirectory that has build records.
    """
    files: list[tuple[str, bool]] = []
    visited, pending_directories = set(), [(root, False)]
    while pending_directories:
        directory, is_nested = pending_directories.pop()
        with suppress(OSError):
            status = os.stat(directory)
            identity = status.st_dev, status.st_ino or os.path.realpath(directory)  # some network drives have no inodes
            if identity in visited:
                continue
            visited.add(identity)
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
            is_nested = is_nested or (
                directory != root and any(entry.name == RECORD_DIRECTORY_NAME for entry in entries)
            )
            for entry in entries:
                if entry.name[0] != "." and entry.path not in excluded_paths:
                    if entry.is_dir():
                        pending_directories.append((entry.path, is_nested))
                    elif entry.is_file():
                        files.append((entry.path, is_nested))
    return sorted(files)


def resolve_real_paths(files: Iterable[str], follow_file_links: bool = True) -> Iterator[str]:
    """Resolve symbolic links as os.path.realpath does, but only once for each directory.

    Args:
        files: The paths to resolve.
        follow_file_links: Whether to resolve the last component too.

    Yields:
        The absolute paths.
    """
    resolve_directory = cache(os.path.realpath)
    for file in files:
        directory, name = os.path.split(file)
        yield (
            os.path.realpath(file)
            if follow_file_links and os.path.islink(file)
            else os.path.join(resolve_directory(directory), name)
        )


def _find_scp_paths(scp_file: str) -> set[str]:
    """Return every path that a Kaldi scp file could refer to, including those in its commands."""
    text = webencodings.decode(Path(scp_file).read_bytes(), "utf-8")[0]  # the data reader reports invalid bytes
    values = re.findall(r"^[ \t]*\S+[ \t]+(.*\S)", text, re.MULTILINE)
    if scp_file.endswith("feats.scp"):
        values = [value.rpartition(":")[0] or value for value in values]
    directory = os.path.dirname(scp_file)
    base_directories = (os.getcwd(), directory, os.path.dirname(directory))
    files = set()
    for value in set(values):
        value = str(Path.from_uri(value)) if value.startswith("file:///") else value
        if os.path.isabs(value) and value[-1] != "|":
            files.add(value.replace("/", os.sep))
            continue
        words = ["".join(word) for word in re.findall(r"'([^']*)'|\"([^\"]*)\"|([^\s|<]+)", value)]
        for name in {value, *words}:
            candidates = (os.path.join(base, os.path.expanduser(name)) for base in base_directories)
            files.update(os.path.realpath(file) for file in candidates if os.path.isfile(file))
    return files
