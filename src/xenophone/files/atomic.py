"""Atomic writes by renaming a temporary file, so that a reader sees either the old file or the complete new one.

A destination always has the same temporary name, so the next write removes what a killed process left. Writers that may
run concurrently, such as those of a cache, hold `files.locks.lock_outputs` around `replace_file`.
"""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from xenophone.files.paths import MAX_NAME_BYTES, shorten_name

PARTIAL_PREFIX = ".partial."


class Guard(Protocol):
    """The policy for replacing and deleting an output's existing files. Paths come from `resolve_parent`."""

    def covers_file(self, file: str) -> bool:
        """Return whether this guard is responsible for the absolute path file."""

    def install_file(self, partial_path: Path, file: str) -> None:
        """Rename the complete temporary file partial_path to file, if the policy permits it."""

    def remove_generated(self, file: str) -> None:
        """Delete file if a writer generated it and the user has not edited it."""


_guards: dict[object, tuple[Guard, int | None]] = {}  # each with its thread id, or None for all threads
_guards_lock = threading.Lock()


@contextmanager
def register_guard(guard: Guard, all_threads: bool) -> Iterator[None]:
    """Route atomic writes and deletions through a guard for the duration of a with block.

    Args:
        guard: The guard to register.
        all_threads: Whether it applies to the whole process, as a command needs, or only to the calling thread.
    """
    key = object()
    with _guards_lock:
        _guards[key] = guard, None if all_threads else threading.get_ident()
    try:
        yield
    finally:
        with _guards_lock:
            del _guards[key]


def find_guard(path: Path) -> Guard | None:
    """Find the guard of a path for the calling thread.

    Args:
        path: An output file.

    Returns:
        The innermost registered guard that covers path, or None.
    """
    with _guards_lock:
        guards = [guard for guard, thread_id in _guards.values() if thread_id in (None, threading.get_ident())]
    return next((guard for guard in reversed(guards) if guard.covers_file(resolve_parent(path))), None)


def resolve_parent(path: Path) -> str:
    """Resolve every symbolic link in a path except the last component, which a rename would replace.

    Args:
        path: An absolute or relative path.

    Returns:
        The absolute path.
    """
    return str(Path(os.path.realpath(path.parent), path.name))


@contextmanager
def replace_file(path: Path) -> Iterator[Path]:
    """Replace a file atomically with what a with block writes, unless the block raises an exception.

    Args:
        path: The output file. Its parent directories are created.

    Yields:
        A temporary path with the same suffix to write to, or path itself if it is a character device or a FIFO.

    Raises:
        OSError: If writing fails. The error names path, not the temporary file.
    """
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    suffix = path.suffix[:16]
    stem = shorten_name(path.name.removesuffix(suffix), MAX_NAME_BYTES - len(os.fsencode(PARTIAL_PREFIX + suffix)))
    partial_path = path.with_name(PARTIAL_PREFIX + stem + suffix)
    partial_path.unlink(missing_ok=True)
    try:
        yield partial_path
        if guard := find_guard(path):
            guard.install_file(partial_path, resolve_parent(path))
        else:
            partial_path.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial_path)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial_path.unlink(missing_ok=True)


def remove_output(path: Path) -> None:
    """Delete an obsolete output file. Under a guard, a file that the user wrote or edited is preserved.

    Args:
        path: The output file, which need not exist.
    """
    if guard := find_guard(path):
        guard.remove_generated(resolve_parent(path))
    else:
        path.unlink(missing_ok=True)


def remove_partial_files(directory: Path, before_ns: int) -> None:
    """Delete the temporary files and staging directories that an interrupted run left.

    Args:
        directory: The directory to clean, without recursion.
        before_ns: Only entries last modified before this time, in nanoseconds since the epoch, are deleted.
    """
    for partial_path in directory.glob(f"{PARTIAL_PREFIX}*"):
        with suppress(OSError):
            if partial_path.stat().st_mtime_ns >= before_ns:
                continue
            if partial_path.is_dir():
                import shutil

                shutil.rmtree(partial_path)
            else:
                partial_path.unlink()


@contextmanager
def use_staging_directory(output_directory: Path) -> Iterator[Path]:
    """Collect files in a staging directory, and move them to the output unless the with block raises an exception.

    Args:
        output_directory: The directory that receives the files, each by replace_file.

    Yields:
        An empty directory that threads or workers can write to. It is deleted afterwards.
    """
    import shutil

    staging_directory = output_directory / f"{PARTIAL_PREFIX}files"
    shutil.rmtree(staging_directory, ignore_errors=True)
    staging_directory.mkdir(parents=True)
    try:
        yield staging_directory
        for file in sorted(path for path in staging_directory.rglob("*") if path.is_file()):
            with replace_file(output_directory / file.relative_to(staging_directory)) as partial_path:
                file.replace(partial_path)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def write_bytes(path: Path, data: bytes) -> None:
    """Write a binary file atomically.

    Args:
        path: The output file. Its parent directories are created.
        data: The content.
    """
    with replace_file(path) as partial_path:
        partial_path.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically, in UTF-8 with LF line endings.

    Args:
        path: The output file. Its parent directories are created.
        text: The content. Characters that UTF-8 cannot encode are written as backslash escapes.
    """
    with replace_file(path) as partial_path:
        partial_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write lines to a text file atomically, in UTF-8 with LF line endings.

    Args:
        path: The output file. Its parent directories are created.
        lines: The lines, without line endings.
    """
    write_text(path, "".join(f"{line}\n" for line in lines))
