"""Gives a C library a directory name that fits its buffers and its narrow-character file calls."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from xenophone.files.errors import InputError

MAX_PATH_BYTES = 90  # eSpeak builds its file names in buffers of 160 bytes
_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")
_temporary_directories: list[tempfile.TemporaryDirectory[str]] = []  # removed when the process exits


def _is_usable(path: str) -> bool:
    # Windows decodes a narrow path by a legacy code page, so only ASCII is safe.
    return len(os.fsencode(path)) <= MAX_PATH_BYTES and (sys.platform != "win32" or path.isascii())


@cache
def get_native_path(directory: str) -> bytes:
    """Return a path to a directory that a C library can open.

    Args:
        directory: An existing directory.

    Returns:
        `directory`, encoded, or an alias of at most MAX_PATH_BYTES bytes that lasts until the process exits.

    Raises:
        InputError: If an alias is needed and no temporary directory has a usable path.
    """
    if _is_usable(directory):
        return os.fsencode(directory)
    if sys.platform == "linux" and _DESCRIPTOR_DIRECTORY.is_dir():
        return os.fsencode(_DESCRIPTOR_DIRECTORY / str(os.open(directory, os.O_RDONLY)))
    # The user's temporary directory contains the user name on Windows, so it may be unusable too.
    public_directories = (
        [os.environ.get("PROGRAMDATA"), os.environ.get("PUBLIC")] if sys.platform == "win32" else ["/tmp"]
    )
    for parent in filter(None, [tempfile.gettempdir(), *public_directories]):
        if _is_usable(str(Path(parent, "tmp12345678", "data"))):
            with suppress(OSError):
                _temporary_directories.append(tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True))
                alias = Path(_temporary_directories[-1].name, "data")
                _create_alias(directory, alias)
                return os.fsencode(alias)
    raise InputError(
        f"eSpeak cannot open {directory}: it needs an ASCII path of at most {MAX_PATH_BYTES} bytes. "
        "Set TMPDIR to a writable directory with a short ASCII path."
    )


def _create_alias(directory: str, alias: Path) -> None:
    try:
        if sys.platform == "win32":
            import _winapi

            _winapi.CreateJunction(directory, str(alias))  # unlike a symbolic link, it needs no privilege
        else:
            alias.symlink_to(directory)
    except OSError:
        shutil.copytree(directory, alias, copy_function=shutil.copyfile, dirs_exist_ok=True)
