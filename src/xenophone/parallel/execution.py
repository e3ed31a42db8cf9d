"""Shard execution that is common to local threads and cluster workers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from typing import Any

_thread_state = threading.local()


def is_in_shard() -> bool:
    """Return whether the calling thread is running a shard."""
    return getattr(_thread_state, "in_shard", False)


def run_shard[Shard, Result](function: Callable[[Shard], Result], shard: Shard) -> Result:
    """Process one shard. Nested maps run sequentially meanwhile, since all cores are in use.

    Args:
        function: The function to apply.
        shard: Its argument.

    Returns:
        The function's result.
    """
    _thread_state.in_shard = True
    try:
        return function(shard)
    finally:
        _thread_state.in_shard = False


def iter_ordered_results[Shard](
    submit_shard: Callable[[Shard], Any], shards: Sequence[Shard], get_window_size: Callable[[], int]
) -> Iterator[Any]:
    """Submit shards with a bounded number of pending futures, which bounds the memory that results use.

    Pending futures are cancelled when the iterator is closed or a shard fails.

    Args:
        submit_shard: Starts a shard and returns its future.
        shards: The work items.
        get_window_size: Returns the current maximum number of pending futures.

    Yields:
        The results, in the order of shards.
    """
    pending_futures: deque[Any] = deque()
    try:
        for shard in shards:
            pending_futures.append(submit_shard(shard))
            while len(pending_futures) >= get_window_size():
                yield pending_futures.popleft().result()
        while pending_futures:
            yield pending_futures.popleft().result()
    finally:
        for future in pending_futures:
            future.cancel()


class _BlasLimit(AbstractContextManager[None]):
    """A reference-counted limit of one BLAS thread. It is process-wide, so the last thread to exit removes it."""

    def __init__(self) -> None:
        self._lock, self._user_count, self._limit = threading.RLock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._limit.enter_context(_get_blas_controller().limit(limits=1))
            self._user_count += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._limit.close()


_blas_limit = _BlasLimit()


def limit_blas_threads() -> AbstractContextManager[None]:
    """Return a context manager that limits BLAS to one thread.

    The matrix products are small, so further threads would mostly busy-wait. Commands already set the limit through the
    environment, in which case this does nothing.
    """
    return nullcontext() if os.environ.get("OPENBLAS_NUM_THREADS") == "1" else _blas_limit


@cache
def _get_blas_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
