"""Execution of shards on a Dask scheduler's workers.

Workers must see the same environment, corpus and work directory under the same paths. If one dies, its shards run again
on the others. With no worker, a step logs that and waits; a scheduler that does not respond within 5 s is an error.
Whoever can connect to a scheduler can run code as you, so across machines use a tls:// address with Dask's TLS
configuration. On one machine, for --cluster tcp://127.0.0.1:8786:

    dask scheduler --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0
    dask worker tcp://127.0.0.1:8786 --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --memory-limit 0
"""

import atexit
import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from xenophone.files.errors import InputError
from xenophone.parallel.batch import (
    KEYS_VARIABLE,
    build_tls_security,
    is_scheduler_address,
    require_dask,
    start_batch_cluster,
)
from xenophone.parallel.execution import iter_ordered_results, limit_blas_threads, run_shard

CONNECT_TIMEOUT_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass
class _RemoteFuture:
    """A Dask future that logs when it is waiting for a worker and not for a computation."""

    future: Any

    def result(self) -> Any:
        has_logged = False
        while not self.future.done():
            with suppress(TimeoutError):
                self.future.exception(timeout=2)
            if not (has_logged or self.future.done() or self.future.client.nthreads()):
                logger.info("Waiting for a worker to join %s.", self.future.client.scheduler.address)
                has_logged = True
        return self.future.result()

    def cancel(self) -> None:
        self.future.release()


def map_on_cluster[Shard, Result](
    cluster: str, function: Callable[[Shard], Result], shards: Sequence[Shard]
) -> Iterator[Result]:
    """Apply a function to each shard on a cluster's workers.

    Args:
        cluster: A scheduler's address, the name of a batch system, or the path of a cluster file.
        function: The function, which is pickled and sent to each worker once.
        shards: The work items.

    Yields:
        The results, in the order of shards.

    Raises:
        InputError: If the scheduler is unreachable, several workers die on one shard, or a worker cannot import a
            module.
    """
    client = connect_to_cluster(cluster)
    from cloudpickle import dumps
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    def get_window_size() -> int:
        return 2 * max(1, sum(client.nthreads().values()))

    try:
        # A task, not scattered data: each worker fetches it once, and it survives the loss of any worker.
        function_future = client.submit(bytes, dumps(function), pure=False)
        yield from iter_ordered_results(
            lambda shard: _RemoteFuture(client.submit(_run_pickled_shard, function_future, dumps(shard), pure=False)),
            shards,
            get_window_size,
        )
    except KilledWorker:
        raise InputError("Several workers died on the same shard. Give them more memory.") from None
    except CancelledError, CommClosedError:
        raise InputError(f"Lost the scheduler of {cluster}. Restart it, then repeat the command.") from None
    except ModuleNotFoundError as error:
        raise InputError(f"A worker cannot import {error.name}. Start workers from the same environment.") from None


@cache
def connect_to_cluster(cluster: str) -> Any:
    """Connect to a cluster, after submitting its jobs if it is a batch system.

    Args:
        cluster: A scheduler's address, the name of a batch system, or the path of a cluster file.

    Returns:
        A distributed.Client, which is cached for the life of the process.

    Raises:
        InputError: If Dask is not installed, the jobs cannot be submitted, or the scheduler does not respond.
    """
    require_dask()
    import dask
    from distributed import Client

    dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})
    stack = ExitStack()
    atexit.register(stack.close)
    address, key_path = cluster, os.environ.get(KEYS_VARIABLE)
    if not is_scheduler_address(cluster):
        address, key_path = stack.enter_context(start_batch_cluster(cluster, Path.cwd() / "log"))
    try:
        tls_security = build_tls_security(key_path) if key_path else None
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False, security=tls_security)
    except OSError, ValueError, TypeError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one or correct the address, "
            "or use --cluster local to run on this machine."
        ) from None
    stack.enter_context(client)
    return client


def _run_pickled_shard(pickled_function: bytes, pickled_shard: bytes) -> Any:
    return run_shard(_unpickle_function(pickled_function), pickle.loads(pickled_shard))


@lru_cache(maxsize=1)
def _unpickle_function(pickled_function: bytes) -> Any:
    """Unpickle a function once for each worker and map."""
    function = pickle.loads(pickled_function)
    limit_blas_threads().__enter__()  # never exited: a worker's threads already use its cores
    return function
