"""Parallel execution: a function is mapped over shards, and the results are returned in shard order.

In a program, call `configure`, and use absolute paths with a cluster.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from xenophone.parallel.execution import is_in_shard, iter_ordered_results, limit_blas_threads, run_shard
from xenophone.parallel.progress import show_progress

logger = logging.getLogger(__name__)


@dataclass
class _PoolSettings:
    jobs: int = 0
    cluster: str = "local"
    has_logged_idle_jobs: bool = False


_pool_settings = _PoolSettings()
_scoped_job_count = ContextVar("scoped_job_count", default=0)


def configure(jobs: int = 0, cluster: str = "local") -> None:
    """Set the number of parallel jobs and where they run, for the whole process.

    Args:
        jobs: The number of threads on this machine; 0 uses every core.
        cluster: "local", a Dask scheduler's address, slurm, sge, pbs, or the path of a cluster file.
    """
    _pool_settings.jobs, _pool_settings.cluster, _pool_settings.has_logged_idle_jobs = jobs, cluster or "local", False


@contextmanager
def use_job_count(job_count: int) -> Iterator[None]:
    """Override the configured number of jobs in a with block, for the calling thread only.

    Args:
        job_count: The number of threads; 0 uses the configured number.
    """
    with _scoped_job_count.set(job_count):
        yield


def get_job_count() -> int:
    """Return the number of jobs from `use_job_count`, or else from `configure`, or else the number of cores."""
    return _scoped_job_count.get() or _pool_settings.jobs or os.process_cpu_count() or 1


def map_shards[Shard, Result](
    function: Callable[[Shard], Result], shards: Sequence[Shard], description: str = "", local_only: bool = False
) -> Iterator[Result]:
    """Apply a function to each shard in parallel. A call from within a shard runs sequentially.

    Args:
        function: The function. On a cluster it is pickled, as are the shards and the results.
        shards: The work items.
        description: The label of the progress bar; empty shows none.
        local_only: Whether to use this machine's threads even if a cluster is configured.

    Yields:
        The results, in the order of shards.
    """
    if is_in_shard() or not len(shards):
        yield from map(function, shards)
        return
    if local_only or _pool_settings.cluster == "local":
        results = _map_on_threads(partial(run_shard, function), shards)
    else:
        from xenophone.parallel.remote import map_on_cluster

        results = map_on_cluster(_pool_settings.cluster, function, shards)
    with limit_blas_threads():
        yield from show_progress(results, len(shards), description)


def _map_on_threads[Shard, Result](function: Callable[[Shard], Result], shards: Sequence[Shard]) -> Iterator[Result]:
    thread_count = min(get_job_count(), len(shards))
    if len(shards) < _pool_settings.jobs and not _pool_settings.has_logged_idle_jobs:
        logger.info("Using %d of the %d requested jobs: there are no more shards.", thread_count, _pool_settings.jobs)
        _pool_settings.has_logged_idle_jobs = True
    if thread_count == 1:
        yield from map(function, shards)
        return
    with ThreadPoolExecutor(thread_count) as executor:
        yield from iter_ordered_results(
            lambda shard: executor.submit(function, shard), shards, lambda: 2 * thread_count
        )
