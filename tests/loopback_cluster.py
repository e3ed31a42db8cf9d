"""A real Dask scheduler and worker processes on loopback."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

from xenophone.parallel import pool, remote

LOOPBACK_FLAGS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def start_loopback_cluster(work_directory, workers=2):
    """Yield the scheduler's address and the processes: the scheduler first, then the workers."""
    processes, scheduler_file = [], work_directory / "scheduler.json"

    def start_process(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--scheduler-file", scheduler_file]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(work_directory)}
        processes.append(
            subprocess.Popen(
                [*command, *LOOPBACK_FLAGS, *arguments], cwd=work_directory, env=environment, stderr=subprocess.DEVNULL
            )
        )

    def wait_until(condition):
        while not condition():
            assert all(process.poll() is None for process in processes)
            time.sleep(0.05)

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(workers):
            start_process("worker", "--nthreads", "1", "--no-nanny")
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with remote.connect_to_cluster(address) as client:
            wait_until(lambda: len(client.nthreads()) == workers)
            yield address, processes
    finally:
        pool.configure()
        remote.connect_to_cluster.cache_clear()
        for process in processes:
            process.kill()
            process.wait()
