"""The client of the fork server in warm.py. It starts in 10 ms, as it imports only built-in modules."""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys


def call_step(argv: list[str]) -> int:
    """Run a step in the fork server, with this process's standard streams, working directory and environment.

    Args:
        argv: The step's script, then its arguments.

    Returns:
        The step's exit status, or 128 plus the number of the signal that ended it.

    Raises:
        SystemExit: If the fork server has ended.
    """
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)  # the step receives SIGINT too, and its exit status is awaited
    client_socket, server_socket = _socket.socketpair()
    descriptor_bytes = b"".join(
        descriptor.to_bytes(4, sys.byteorder) for descriptor in (0, 1, 2, server_socket.fileno())
    )
    request_socket = _socket.socket(fileno=int(os.environ["XENOPHONE_WARM"]))
    try:
        request_socket.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor_bytes)])
        server_socket.close()
        client_socket.sendall(marshal.dumps((argv, os.getcwd(), dict(os.environ))))  # noqa: PTH109
        status = int(client_socket.recv(16))
    except OSError, ValueError:
        sys.exit(f"{argv[0]}: the process that starts the steps has ended. Repeat the command.")
    if status < 0:
        print(f"{argv[0]}: ended by signal {-status}. If memory ran out, lower --nj.", file=sys.stderr)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(call_step(sys.argv[1:]))
