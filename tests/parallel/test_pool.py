import logging
import threading
import time

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from xenophone.files.errors import InputError
from xenophone.parallel.pool import configure, map_shards


@pytest.fixture(autouse=True)
def default_pool():
    yield
    configure()


@pytest.mark.parametrize("jobs", [1, 2, 8])
def test_map_shards_preserves_shard_order(jobs):
    configure(jobs)
    assert list(map_shards(lambda n: time.sleep((5 - n) / 500) or n, range(5))) == list(range(5))


def test_excess_job_count_is_logged_once(caplog):
    configure(8)
    with caplog.at_level(logging.INFO, "xenophone"):
        for _ in range(2):
            list(map_shards(abs, [1, 2, 3]))
    assert [message[:16] for message in caplog.messages] == ["Using 3 of the 8"]


def test_nested_map_runs_on_calling_thread():
    configure(2)

    def is_nested_map_on_same_thread(_):
        return set(map_shards(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    assert all(map_shards(is_nested_map_on_same_thread, range(4)))


def test_shard_error_cancels_remaining_shards():
    configure(2)
    started_shards = []

    def fail_shard(shard):
        started_shards.append(shard)
        raise InputError("bad")

    with pytest.raises(InputError, match="bad"):
        list(map_shards(fail_shard, range(100)))
    assert len(started_shards) <= 4


def test_blas_is_limited_to_one_thread_in_shard(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    for libraries in map_shards(lambda _: threadpool_info(), range(2)):
        assert {lib["num_threads"] for lib in libraries if "numpy" in lib["filepath"]} <= {1}


def test_blas_thread_count_is_restored_after_overlapping_maps(monkeypatch):
    def get_thread_counts():
        return {lib["num_threads"] for lib in threadpool_info() if "numpy" in lib["filepath"]}

    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    with threadpool_limits(2):
        initial_counts, first_map, second_map = get_thread_counts(), map_shards(abs, [1, 2]), map_shards(abs, [1, 2])
        next(first_map), next(second_map), list(first_map)
        assert get_thread_counts() <= {1}
        list(second_map)
        assert get_thread_counts() == initial_counts
