"""Path operations that are portable across Linux, macOS and Windows."""

import os
import re
import unicodedata
import zlib

MAX_NAME_BYTES = 255  # of one path component

_WINDOWS_ILLEGAL_CHARACTERS = re.compile(r'[\x00-\x1f<>:"|?*\\]|[. ]$')
_WINDOWS_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def is_at_or_under(path: str, directory: str) -> bool:
    """Return whether a path is a directory or is under it, without resolving symbolic links.

    Args:
        path: An absolute path.
        directory: An absolute path.
    """
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(directory).rstrip(os.sep) + os.sep)


def make_relative_path(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    """Express a path relative to a directory.

    Args:
        path: The path to convert.
        start: The directory.

    Returns:
        The relative path with forward slashes, or the absolute path if it is on another drive.
    """
    try:
        relative_path = os.path.relpath(path, start)
    except ValueError:
        relative_path = os.path.abspath(path)  # noqa: PTH100 (keeps links' names)
    return relative_path.replace(os.sep, "/")


def fold_name(name: str) -> str:
    """Fold the case and the Unicode normalisation form of a file name.

    Args:
        name: A file name or relative path.

    Returns:
        A key that is equal for names that macOS or Windows treats as one file.
    """
    return unicodedata.normalize("NFC", name).casefold()


def shorten_name(name: str, max_bytes: int = MAX_NAME_BYTES) -> str:
    """Shorten a file name to a byte limit.

    Args:
        name: One path component.
        max_bytes: The maximum length in the file system's encoding.

    Returns:
        The name if it fits, or else its start followed by a checksum of the whole name.
    """
    encoded_name = os.fsencode(name)
    if len(encoded_name) <= max_bytes:
        return name
    checksum = f"-{zlib.crc32(encoded_name):08x}"
    return encoded_name[: max_bytes - len(checksum)].decode(errors="ignore") + checksum


def escape_windows_name(name: str) -> str:
    """Escape the characters and device names, such as AUX, that Windows rejects.

    Args:
        name: One path component.

    Returns:
        The name with an underscore for each illegal character, and an underscore before a device name.
    """
    name = _WINDOWS_ILLEGAL_CHARACTERS.sub("_", name)
    return f"_{name}" if _WINDOWS_DEVICE_NAME.match(name) else name


def expand_wildcards(argument: str) -> list[str]:
    """Expand *, ? and a leading ~, which cmd.exe and PowerShell pass on unchanged.

    Args:
        argument: A command-line argument.

    Returns:
        The sorted matches, or [argument] if it names an existing file or matches nothing.
    """
    if not re.search(r"^~|[*?]", argument) or os.path.lexists(argument):
        return [argument]
    import glob

    pattern = os.path.expanduser(argument).replace("[", "[[]")  # noqa: PTH111 (never raises)
    return sorted(glob.glob(pattern)) or [argument]  # noqa: PTH207 (the pattern may be absolute)
