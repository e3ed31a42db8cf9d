"""Digests of file content. A file is read again only if its size, times or inode changed."""

import hashlib
import os
import stat
import sys
import time
from collections.abc import Sequence
from typing import Any

COARSE_CLOCK_NS = 3 * 10**9  # how long a timestamp of whole seconds may fail to reflect a further change
FILES_PER_BATCH = 128  # files that a thread hashes at a time


def compute_text_digest(text: str) -> str:
    """Compute the digest of a string.

    Args:
        text: Any string.

    Returns:
        The first 24 hexadecimal digits of its SHA-256 hash.
    """
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:24]


def compute_file_digest(path: str | os.PathLike[str]) -> str:
    """Compute the digest of a file's content, without caching.

    Args:
        path: The file.

    Returns:
        The first 24 hexadecimal digits of its SHA-256 hash.
    """
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def get_change_time_ns(status: os.stat_result) -> int:
    """Return the time of a file's last change. On Windows, st_ctime is the time of its creation.

    Args:
        status: The result of os.stat.

    Returns:
        Nanoseconds since the epoch.
    """
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def compute_stat_signature(path: str) -> str:
    """Compute a string that changes whenever a file's content may have changed.

    Args:
        path: The file.

    Returns:
        Its inode, size and times, or "missing". The result is random if path is not a regular file, or changed too
        recently for a timestamp of whole seconds.
    """
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return "missing"
    changed_ns = get_change_time_ns(status)
    is_time_ambiguous = changed_ns % 10**9 == 0 and time.time_ns() - changed_ns < COARSE_CLOCK_NS
    if is_time_ambiguous or not stat.S_ISREG(status.st_mode):
        return os.urandom(8).hex()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class DigestCache:
    """A cache of content digests, keyed by stat signature.

    Attributes:
        stat_cache: Cached signatures by path, or None to stat a file at every lookup.
        known_digests: All digests, by signature.
        used_digests: The entries that this run used, which are stored for the next run.
    """

    def __init__(self, stat_cache: dict[Any, Any] | None = None) -> None:
        """Create an empty cache.

        Args:
            stat_cache: A cache of signatures, for a caller that knows that no file changes while it is in use.
        """
        self.stat_cache = stat_cache
        self.known_digests: dict[str, str] = {}
        self.used_digests: dict[str, str] = {}

    def get_file_digest(self, path: str, mark_used: bool = True) -> str:
        """Return the digest of one file.

        Args:
            path: The file.
            mark_used: Whether to add the entry to used_digests.

        Returns:
            The content digest, "unreadable", or the stat signature if path is not a regular file.
        """
        key = self._get_signature(path)
        if key not in self.known_digests:
            try:
                self.known_digests[key] = (
                    compute_file_digest(path) if os.path.isfile(path) else key
                )  # never read a pipe
            except OSError:
                self.known_digests[key] = "unreadable"
        if mark_used:
            self.used_digests[key] = self.known_digests[key]
        return self.known_digests[key]

    def get_combined_digest(self, paths: Sequence[str]) -> str:
        """Return one digest of several files' paths and content. It takes one entry in used_digests.

        Args:
            paths: The files, whose order matters.
        """
        key = compute_text_digest("\n".join([f"{path} {self._get_signature(path)}" for path in paths]))
        if key not in self.known_digests:
            from concurrent.futures import ThreadPoolExecutor

            batches = [paths[start : start + FILES_PER_BATCH] for start in range(0, len(paths), FILES_PER_BATCH)]
            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as executor:
                self.known_digests[key] = compute_text_digest(
                    "\n".join(executor.map(self._format_digest_lines, batches))
                )
        self.used_digests[key] = self.known_digests[key]
        return self.known_digests[key]

    def get_content_digest(self, paths: Sequence[str]) -> str:
        """Return one digest of several files' content, independent of their paths and order.

        Args:
            paths: The files.
        """
        key = compute_text_digest("\n".join(["content", *map(self._get_signature, paths)]))
        if key not in self.known_digests:
            self.known_digests[key] = compute_text_digest(
                "\n".join(sorted(self.get_file_digest(path, False) for path in paths))
            )
        self.used_digests[key] = self.known_digests[key]
        return self.known_digests[key]

    def _get_signature(self, path: str) -> str:
        if self.stat_cache is None:
            return compute_stat_signature(path)
        return self.stat_cache.get(path) or self.stat_cache.setdefault(path, compute_stat_signature(path))

    def _format_digest_lines(self, paths: Sequence[str]) -> str:
        return "\n".join(f"{path} {self.get_file_digest(path, False)}" for path in paths)
