"""The fork server, which starts a recipe's steps with the libraries preloaded and saves nearly a second on each.

A stage runs `call.py SCRIPT ARGUMENTS` in place of the script. That client sends its streams, working directory and
environment over an inherited socket, which no other program can reach, and waits for the exit status.
"""

import fcntl
import gc
import marshal
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from xenophone.rebuild.dependencies import list_conf_files, list_library_files, list_library_versions

SOCKET_VARIABLE = "XENOPHONE_WARM"
# Modules that nearly every step imports. None of them may start a thread, which a fork would lose.
PRELOADED_LIBRARIES = (
    "filelock",
    "kaldiio",
    "platformdirs",
    "scipy.fft",
    "scipy.sparse",
    "soundfile",
    "soxr",
)
PRELOADED_PACKAGES = "acoustic/gmm search recognition training/gmm phone_maps porting language language/lexicon corpora"

ScriptRunner = Callable[[Path, Sequence[str]], None]


@contextmanager
def start_fork_server(environment: dict[str, str]) -> Iterator[list[int]]:
    """Run the fork server for the duration of a `with` block. Forking is safe only on Linux, so elsewhere none starts.

    Args:
        environment: The server's environment. SOCKET_VARIABLE is added to it, for the clients.

    Yields:
        The file descriptors that clients must inherit; empty if there is no server.
    """
    if sys.platform != "linux":
        yield []
        return
    client_socket, server_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with client_socket, server_socket:
        command = [sys.executable, "-P", "-m", "xenophone.commands.forked", str(server_socket.fileno())]
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, pass_fds=[server_socket.fileno()]
        )
        # 60 is above the descriptors that shell scripts use.
        descriptor = fcntl.fcntl(client_socket, fcntl.F_DUPFD_CLOEXEC, 60)
    environment[SOCKET_VARIABLE] = str(descriptor)
    try:
        yield [descriptor]
    finally:
        os.close(descriptor)
        with suppress(subprocess.TimeoutExpired):
            process.wait(1)
        process.kill()


def serve_requests(socket_descriptor: int, run_script: ScriptRunner) -> None:
    """Fork a process for each request, until the recipe and all its stages have closed the socket.

    Args:
        socket_descriptor: The file descriptor on which requests arrive.
        run_script: Runs a step's script with its arguments, in the forked process.
    """
    from multiprocessing import connection, get_context

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # each step receives SIGINT itself
    request_socket, processes = socket.socket(fileno=socket_descriptor), dict[socket.socket, Any]()
    signature_files: dict[socket.socket, IO[bytes]] = {}
    while True:
        readable = connection.wait([request_socket, *processes, *(process.sentinel for process in processes.values())])
        for client, process in list(processes.items()):
            if client in readable:  # the client was killed
                process.kill()
            if client in readable or process.sentinel in readable:
                process.join()
                del processes[client]
                with client, suppress(OSError):
                    client.sendall(str(process.exitcode).encode())
                with signature_files.pop(client) as signature_file:
                    if process.exitcode == 0:
                        _load_kernels(signature_file)
        if request_socket in readable:
            if not (descriptors := socket.recv_fds(request_socket, 1, 4)[1]):
                return
            _preload_modules()
            client = socket.socket(fileno=descriptors.pop())
            with suppress(EOFError), client.makefile("rb") as stream:
                request = marshal.load(stream)
                signature_files[client] = tempfile.TemporaryFile()  # noqa: SIM115 (closed when the step ends)
                arguments = (run_script, signature_files[client], descriptors, *request)
                processes[client] = get_context("fork").Process(target=_run_step, args=arguments)
                processes[client].start()
            for descriptor in descriptors:
                os.close(descriptor)


@cache
def _preload_modules() -> None:
    package = Path(__file__).parent.parent
    files = [file for name in PRELOADED_PACKAGES.split() for file in sorted((package / name).glob("[!_]*.py"))]
    for name in [
        *PRELOADED_LIBRARIES,
        *(".".join(file.relative_to(package.parent).with_suffix("").parts) for file in files),
    ]:
        import_module(name)
    list_library_files(), list_library_versions(), list_conf_files()
    gc.freeze()


def _load_kernels(signature_file: IO[bytes]) -> None:
    """Load the kernels that a finished step used, so that later steps inherit them."""
    from xenophone.kernels import dispatchers

    signature_file.seek(0)
    if content := signature_file.read():  # empty if the step exited early, as when it is up to date
        for index, signature in pickle.loads(content):
            dispatchers[index].compile(signature)
        gc.freeze()


def _run_step(
    run_script: ScriptRunner,
    signature_file: IO[bytes],
    stream_descriptors: list[int],
    argv: list[str],
    working_directory: str,
    environment: dict[str, str],
) -> None:
    """Run a step in the forked process, and write the kernel signatures that it added to `signature_file`."""
    from xenophone.kernels import dispatchers

    inherited_counts = [len(dispatcher.signatures) for dispatcher in dispatchers]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for target, descriptor in enumerate(stream_descriptors):
        os.dup2(descriptor, target)
        os.close(descriptor)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, 1, closefd=False) for n, mode in enumerate("rww"))
    os.chdir(working_directory)
    os.environ.update(environment | {name: value for name, value in os.environ.items() if name.endswith("_THREADS")})
    run_script(Path(argv[0]), argv[1:])
    new_signatures = [
        (index, signature)
        for index, count in enumerate(inherited_counts)
        for signature in dispatchers[index].signatures[count:]
    ]
    pickle.dump(new_signatures, signature_file)
    signature_file.flush()
