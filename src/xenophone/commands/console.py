"""Logging and error reporting for every command."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from xenophone.files.errors import InputError


class _WarningFormatter(logging.Formatter):
    """Prefixes the message of a warning with "Warning: "."""

    def format(self, record: logging.LogRecord) -> str:
        return ("Warning: " if record.levelno == logging.WARNING else "") + super().format(record)


def configure_logging() -> None:
    """Send log messages to standard error, and make both output streams UTF-8 whatever the locale."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")
    handler = logging.StreamHandler()
    handler.setFormatter(_WarningFormatter())
    logger = logging.getLogger("xenophone")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    script_logger = logging.getLogger("__main__")
    script_logger.handlers = [handler]
    script_logger.setLevel(logging.INFO)


@contextmanager
def exit_on_user_errors(program: str) -> Iterator[None]:
    """Exit with a message and no traceback on errors that the user can fix.

    Args:
        program: The program name that starts each message.

    Raises:
        SystemExit: With status 1 on InputError, OSError or MemoryError, 130 on an interrupt, 141 on a broken pipe.
    """
    try:
        yield
        sys.stdout.flush()
    except InputError as error:
        sys.exit(f"{program}: {error}")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        is_disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        hint = "Free some space" if is_disk_full else "Check the path and its permissions"
        if isinstance(error, PermissionError) and sys.platform == "win32":  # which cannot replace an open file
            hint = "Close any program that has the file open, or check its permissions"
        sys.exit(f"{program}: {location}{error.strerror or error}. {hint}, then repeat the command.")
    except MemoryError:
        sys.exit(f"{program}: out of memory. Lower --nj or close other programs, then repeat the command.")
    except KeyboardInterrupt:
        print(f"{program}: interrupted. Repeat the command to continue.", file=sys.stderr)
        sys.exit(130)
