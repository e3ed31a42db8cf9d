"""Dask workers that run as Slurm, SGE or PBS jobs, configured by a cluster file.

A recipe submits its jobs once and cancels them when it ends; a step run alone submits separate jobs. Jobs run in bash,
in your working directory and with your PATH, and log to log/workers.log. They serve no dashboard, and use TLS with a
key that only you can read. On SGE, request cores and memory in the directives too.
"""

import logging
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from xenophone.files.assignments import read_settings
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.options import option

KEYS_VARIABLE = "XENOPHONE_CLUSTER_KEYS"
LOOPBACK_ADDRESS = "127.0.0.1"
DISABLE_WORKER_HTTP_COMMAND = "export DASK_DISTRIBUTED__WORKER__HTTP__ROUTES='[]'"
INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "HF_HOME")
CLUSTER_CLASS_NAMES = {"slurm": "SLURMCluster", "sge": "SGECluster", "pbs": "PBSCluster"}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClusterFile:
    """The settings of a cluster file. The files in conf/clusters explain each one."""

    system: str = option("", "the batch system", choices=tuple(CLUSTER_CLASS_NAMES))
    jobs: int = option(1, "jobs to submit", minimum=1)
    cores: int = option(1, "threads of each job", minimum=1)
    memory: str = "4GB"
    walltime: str = "04:00:00"
    queue: str = ""
    account: str = ""
    interface: str = ""
    directives: str = ""
    prologue: str = ""


def is_scheduler_address(cluster: str) -> bool:
    """Return whether a cluster setting is the address of a running scheduler.

    Args:
        cluster: An address, the name of a batch system, or the path of a cluster file.
    """
    return ":" in cluster and not Path(cluster).is_file()


def require_dask() -> None:
    """Check that the packages for clusters are installed.

    Raises:
        InputError: If distributed, dask-jobqueue or cryptography is missing.
    """
    if not all(map(find_spec, ("distributed", "dask_jobqueue", "cryptography"))):
        command = shlex.join([sys.executable, "-m", "pip", "install", "distributed", "dask-jobqueue", "cryptography"])
        raise InputError(f"A cluster needs Dask. Install it with: {command}")


def read_cluster_file(name: str) -> ClusterFile:
    """Read a cluster file.

    Args:
        name: slurm, sge or pbs for a file in conf/clusters, or a path.

    Returns:
        The settings.

    Raises:
        InputError: If the file does not exist, is malformed or does not set system.
    """
    path = CONF_DIRECTORY / "clusters" / f"{name}.conf" if name in CLUSTER_CLASS_NAMES else Path(name)
    if not path.is_file():
        raise InputError(
            f"Unknown cluster {name}. Give local, {', '.join(CLUSTER_CLASS_NAMES)}, the path of a cluster file, "
            "or a scheduler's address such as tcp://127.0.0.1:8786."
        )
    settings = read_settings(path, ClusterFile())
    if not settings.system:
        raise InputError(format_located_message(path, None, f"set system to one of: {' '.join(CLUSTER_CLASS_NAMES)}."))
    return settings


def build_tls_security(key_path: str) -> Any:
    """Build the TLS configuration that restricts a cluster to those who can read its key file.

    Args:
        key_path: The file with the private key and the certificate.

    Returns:
        A distributed.Security for the client, the scheduler and the workers.
    """
    from distributed import Security

    certificate_paths = {f"tls_{role}_cert": key_path for role in ("client", "scheduler", "worker")}
    return Security(require_encryption=True, tls_ca_file=key_path, **certificate_paths)


@contextmanager
def start_batch_cluster(name: str, log_directory: Path) -> Iterator[tuple[str, str]]:
    """Start a scheduler and submit worker jobs for the duration of a with block.

    Args:
        name: slurm, sge, pbs, or the path of a cluster file.
        log_directory: The directory for the workers' log and the key file, on storage that the jobs can access.

    Yields:
        The scheduler's address and the path of the key file.

    Raises:
        InputError: If the cluster file is invalid, Dask or the submit command is missing, or submission fails.
    """
    settings = read_cluster_file(name)
    require_dask()
    import dask
    import dask_jobqueue
    from distributed import Security

    cluster_class = getattr(dask_jobqueue, CLUSTER_CLASS_NAMES[settings.system])
    if not shutil.which(cluster_class.job_cls.submit_command):
        raise InputError(f"{cluster_class.job_cls.submit_command} was not found. Run on a node that can submit jobs.")
    log_directory.mkdir(parents=True, exist_ok=True)
    http_config: dict[str, Any] = {"distributed.scheduler.http.routes": []}
    with tempfile.NamedTemporaryFile("w", dir=log_directory, prefix=".keys.") as key_file, dask.config.set(http_config):
        credentials = Security.temporary()
        print(credentials.tls_client_key, credentials.tls_client_cert, file=key_file, sep="", flush=True)
        try:
            cluster = cluster_class(**build_cluster_arguments(settings, log_directory, key_file.name))
        except (ValueError, RuntimeError) as error:
            raise InputError(f"{name}: {error.__cause__ or error}") from None
        with cluster:
            cluster.new_spec["options"]["security"] = None  # dask-jobqueue would not quote the path
            _submit_jobs(cluster, settings)
            yield cluster.scheduler_address, key_file.name


def build_cluster_arguments(settings: ClusterFile, log_directory: Path, key_path: str) -> dict[str, Any]:
    """Build the keyword arguments of a dask-jobqueue cluster class.

    Args:
        settings: The cluster file. Without an interface, the scheduler and the workers bind to the loopback address.
        log_directory: The directory of workers.log.
        key_path: The TLS key file.

    Returns:
        The keyword arguments.
    """
    host_options = {} if settings.interface else {"host": LOOPBACK_ADDRESS}
    dashboard_options = {"dashboard": False, "dashboard_address": f"{LOOPBACK_ADDRESS}:0"}
    worker_arguments = [
        "--no-dashboard",
        "--dashboard-address",
        f"{LOOPBACK_ADDRESS}:0",
        *(["--host", LOOPBACK_ADDRESS] if host_options else []),
    ]
    # Dask would count memory-mapped features against its limit. The batch system enforces the actual limit.
    worker_arguments += ["--memory-limit", "0", "--tls-ca-file", key_path, "--tls-cert", key_path]
    account_key = "project" if settings.system == "sge" else "account"
    log_path = shlex.quote(str(log_directory / "workers.log"))
    return {
        "cores": settings.cores,
        "processes": 1,
        "memory": settings.memory,
        "walltime": settings.walltime,
        "queue": settings.queue or None,
        account_key: settings.account or None,
        "interface": settings.interface or None,
        "job_name": "xenophone",
        "job_extra_directives": [
            "-o /dev/null",
            "-e /dev/null",
            *([] if settings.system == "slurm" else ["-S /bin/bash"]),  # the queue's default is often csh
            *filter(None, settings.directives.split(";")),
        ],
        "job_script_prologue": [
            f"exec >>{log_path} 2>&1",
            *_list_environment_commands(),
            DISABLE_WORKER_HTTP_COMMAND,
            settings.prologue,
        ],
        "python": shlex.quote(sys.executable),
        "worker_extra_args": [shlex.quote(argument) for argument in worker_arguments],
        "scheduler_options": host_options | dashboard_options,
        "security": build_tls_security(key_path),
        "protocol": "tls://",
    }


def _list_environment_commands() -> list[str]:
    """Return shell commands that restore the working directory and the search paths, but no secrets.

    SGE and PBS start a job in the home directory with an empty environment.
    """
    names = [name for name in INHERITED_VARIABLES if name in os.environ]
    return [*(f"export {name}={shlex.quote(os.environ[name])}" for name in names), f"cd {shlex.quote(str(Path.cwd()))}"]


def _submit_jobs(cluster: Any, settings: ClusterFile) -> None:
    async def submit_and_wait() -> None:
        cluster.scale(jobs=settings.jobs)
        await cluster

    try:
        cluster.sync(submit_and_wait)
    except RuntimeError as error:
        reason = str(error).rpartition("stderr:")[2].strip()
        raise InputError(f"{settings.system} rejected the jobs: {reason}\nCorrect the cluster file.") from None
    logger.info("Submitted %s jobs to %s.", settings.jobs, settings.system)
    if not settings.interface:
        logger.info("They must run on this machine, since the cluster file names no interface.")
