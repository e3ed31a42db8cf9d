import os
import socket
import subprocess
import time
from functools import partial

import numpy as np
import pytest
from loopback_cluster import start_loopback_cluster

from xenophone.files.errors import InputError
from xenophone.parallel import remote
from xenophone.parallel.batch import build_cluster_arguments, read_cluster_file
from xenophone.parallel.pool import configure, map_shards

dask_jobqueue = pytest.importorskip("dask_jobqueue")


def test_cluster_results_match_threads_after_worker_is_killed(tmp_path):
    unpickle_log = tmp_path / "loads"

    class Model:
        def __init__(self):
            self.weights = np.random.default_rng(0).random(1_000_000)

        def __setstate__(self, state):
            self.__dict__ = state
            with unpickle_log.open("a") as file:
                print(os.getpid(), file=file)

    def compute_statistics(model, shard):
        if shard < 0:
            raise InputError("text:3: wrong")
        time.sleep(0.03)
        return os.getpid(), sum(map_shards(float, model.weights[shard : shard + 3]))

    function = partial(compute_statistics, Model())
    expected = [total for _, total in map_shards(function, range(24))]
    with start_loopback_cluster(tmp_path) as (address, (scheduler, *workers)):
        configure(0, address)
        pids, totals = zip(*map_shards(function, range(24)), strict=True)
        assert list(totals) == expected
        assert sorted(map(int, unpickle_log.read_text().split())) == sorted(set(pids)) == sorted(w.pid for w in workers)
        with pytest.raises(InputError, match="text:3: wrong"):
            list(map_shards(function, [1, -1]))

        totals = []
        for _, total in map_shards(function, range(24)):
            totals.append(total)
            if len(totals) == 12:
                workers[0].kill()
        assert totals == expected

        with pytest.raises(InputError, match="Lost the scheduler"):
            for _ in map_shards(function, range(24)):
                scheduler.kill()


def test_unreachable_scheduler_raises_input_error(monkeypatch):
    monkeypatch.setattr(remote, "CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            remote.connect_to_cluster(f"tcp://127.0.0.1:{closed_socket.getsockname()[1]}")


@pytest.mark.parametrize("system, header", [("slurm", "#SBATCH"), ("sge", "#$"), ("pbs", "#PBS")])
def test_cluster_file_generates_job_script_bound_to_loopback(system, header, tmp_path):
    arguments = build_cluster_arguments(read_cluster_file(system), tmp_path, "my keys")
    assert arguments.pop("scheduler_options")["host"] == "127.0.0.1"
    job_class = getattr(dask_jobqueue, f"{system.upper()}Cluster").job_cls
    script = job_class("tls://127.0.0.1:1", **arguments | {"security": None}).job_script()
    assert header in script and "--host 127.0.0.1" in script and "--tls-cert 'my keys'" in script


@pytest.mark.parametrize("system", ["sge", "pbs"])
def test_job_runs_in_bash_with_user_path_and_working_directory(system, tmp_path, monkeypatch):
    work_directory = tmp_path / "my $work"
    work_directory.mkdir()
    monkeypatch.chdir(work_directory)
    monkeypatch.setenv("PATH", f"/my tools:{os.environ['PATH']}")
    arguments = build_cluster_arguments(read_cluster_file(system), tmp_path, "keys")
    assert "-S /bin/bash" in arguments["job_extra_directives"]
    script = "\n".join([*arguments["job_script_prologue"], 'echo "$PWD $PATH"'])
    subprocess.run(["/bin/bash", "-c", script], cwd=tmp_path, env={}, check=True)
    assert (tmp_path / "workers.log").read_text().startswith(f"{work_directory} /my tools:")


def test_invalid_cluster_file_reports_every_problem(tmp_path):
    (tmp_path / "c.conf").write_text("system=slurm\ncore=2\njobs=many")
    with pytest.raises(
        InputError, match=r"(?s):2: unknown setting core. Did you mean cores.*:3: jobs: .* whole number"
    ):
        read_cluster_file(str(tmp_path / "c.conf"))
