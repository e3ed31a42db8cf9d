"""The per-user cache of converted graphs.

Each conversion writes a new directory, and its checksum file last. Nothing is renamed or overwritten, because Windows
forbids that while another process has a graph open. Writers hold one lock, which is released if they are killed.
"""

import logging
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

    from filelock import BaseFileLock

GRAPH_FILE = "graph.onnx"
DATA_FILE = "graph.data"
PARTIAL_SUFFIX = ".partial"

_CHECKSUM_FILE = "crc32"
_GRAPH_SUFFIX = ".graph"
_LOCK_FILE = "lock"
_CHUNK_BYTES = 2**20

logger = logging.getLogger(__name__)


def get_cache_directory() -> Path:
    """Return the directory of converted graphs and downloads, which need not exist."""
    from platformdirs import user_cache_path

    return user_cache_path("xenophone") / "encoders"


@contextmanager
def lock_cache() -> Iterator[Path]:
    """Wait for the cache lock, and yield the cache directory, or a temporary one if that is not writable."""
    from filelock import Timeout

    lock = _create_lock(directory := get_cache_directory())
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.info("Waiting for another process that is preparing an encoder.")
            lock.acquire()
    except OSError:
        lock = _create_lock(directory := Path(_create_temporary_directory().name))
        lock.acquire()
    try:
        yield directory
    finally:
        lock.release()


def find_or_create_graph(key: str, write_graph: Callable[[Path, Path], None]) -> Path:
    """Find an intact graph in the cache, or convert one.

    Args:
        key: Identifies the graph's weights and structure.
        write_graph: Takes the locked cache directory and an empty directory, and writes GRAPH_FILE and DATA_FILE there.

    Returns:
        The path of GRAPH_FILE.
    """
    _delete_leftovers(get_cache_directory())
    if path := _find_graph(get_cache_directory(), key):
        return path
    from tempfile import mkdtemp

    with lock_cache() as cache_directory:
        if path := _find_graph(cache_directory, key):
            return path
        for damaged_directory in cache_directory.glob(f"{key}.*{_GRAPH_SUFFIX}"):
            shutil.rmtree(damaged_directory, ignore_errors=True)
        directory = Path(mkdtemp(_GRAPH_SUFFIX, f"{key}.", cache_directory))
        try:
            shutil.copymode(cache_directory, directory)  # mkdtemp excludes the other users of a shared cache
            write_graph(cache_directory, directory)
            (directory / _CHECKSUM_FILE).write_bytes(_compute_checksum(directory))
        except BaseException:
            shutil.rmtree(directory, ignore_errors=True)
            raise
    return directory / GRAPH_FILE


def _find_graph(cache_directory: Path, key: str) -> Path | None:
    for directory in cache_directory.glob(f"{key}.*{_GRAPH_SUFFIX}"):
        with suppress(OSError):
            if (directory / _CHECKSUM_FILE).read_bytes() == _compute_checksum(directory):
                return directory / GRAPH_FILE
    return None


def _compute_checksum(directory: Path) -> bytes:
    """Compute the CRC-32, which detects accidental damage and is fast enough to run at every start."""
    checksum = 0
    for name in GRAPH_FILE, DATA_FILE:
        with (directory / name).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                checksum = zlib.crc32(chunk, checksum)
    return b"%08x" % checksum


def _delete_leftovers(cache_directory: Path) -> None:
    """Delete what killed conversions left, unless a running one holds the lock."""

    def list_leftovers() -> list[Path]:
        directories = cache_directory.glob(f"*{_GRAPH_SUFFIX}")
        incomplete_directories = [path for path in directories if not (path / _CHECKSUM_FILE).exists()]
        return [*incomplete_directories, *cache_directory.glob(f"*{PARTIAL_SUFFIX}")]

    if list_leftovers():
        with suppress(OSError), _create_lock(cache_directory).acquire(blocking=False):  # Timeout is an OSError
            for path in list_leftovers():
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def _create_lock(cache_directory: Path) -> BaseFileLock:
    from filelock import FileLock

    return FileLock(cache_directory / _LOCK_FILE)


@cache
def _create_temporary_directory() -> TemporaryDirectory[str]:
    """Create a directory that is deleted when the process exits."""
    from tempfile import TemporaryDirectory

    return TemporaryDirectory(prefix="xenophone-", ignore_cleanup_errors=True)
