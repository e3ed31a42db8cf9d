"""Exclusive locks on outputs. The operating system releases a lock when its process ends, so none is ever stale."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from xenophone.files.paths import fold_name, shorten_name

logger = logging.getLogger(__name__)


@contextmanager
def lock_outputs(outputs: Iterable[str | Path]) -> Iterator[None]:
    """Lock outputs for the duration of a with block, waiting for any other process or thread that is writing them.

    Args:
        outputs: Files or directories, which need not exist. Character devices and FIFOs are not locked.
    """
    lock_paths = {}
    for output in map(Path, outputs):
        if not (output.is_char_device() or output.is_fifo()):
            directory = output.parent if not output.is_dir() or os.access(output.parent, os.W_OK) else output
            lock_paths[directory / f".{shorten_name(fold_name(output.name), 200)}.lock"] = output
    with ExitStack() as stack:
        for lock_path in sorted(lock_paths):  # a fixed order prevents deadlock
            stack.enter_context(_hold_lock(lock_path, lock_paths[lock_path]))
        yield


@contextmanager
def _hold_lock(lock_path: Path, output: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(lock_path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another run that is writing %s.", output)
        lock.acquire()
    try:
        yield
    finally:
        # POSIX needs the lock held while its file is deleted. Windows needs the file closed.
        is_deleted = _try_delete_file(lock_path)
        lock.release()
        if not is_deleted:
            _try_delete_file(lock_path)


def _try_delete_file(path: Path) -> bool:
    with suppress(PermissionError):
        path.unlink(missing_ok=True)
        return True
    return False
