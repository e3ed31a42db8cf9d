"""InputError, the exception that commands print without a traceback, and the formatting of its messages."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

MAX_LISTED_PROBLEMS = 50  # in one error message
_FLAG_WITH_PARAMETER = re.compile(r"(?<= )--(data|encoding|language|letters|lexicon|text|tier|words)(?![\w-])")


class InputError(Exception):
    """An error in the input that the user can fix. The message gives its location and how to fix it."""


@contextmanager
def name_parameters_in_errors() -> Iterator[None]:
    """Replace the flags in an InputError's message by the library's parameters of the same names.

    Code that serves both the command and the library names flags. This decorates the library's entry points.
    """
    try:
        yield
    except InputError as error:
        error.args = (_FLAG_WITH_PARAMETER.sub(r"`\1`", str(error)),)
        raise


def format_located_message(path: Path | str, line: int | None, message: str) -> str:
    """Prefix a message with the location that it refers to.

    Args:
        path: The file or other source.
        line: The line number from 1, or None if the message is about the whole file.
        message: The description of the problem.

    Returns:
        "path:line: message", or "path: message" without a line.
    """
    text = f"{path}: {message}" if line is None else f"{path}:{line}: {message}"
    return text.encode(errors="backslashreplace").decode()  # a file name may contain bytes that are not UTF-8


def quote_text(text: str) -> str:
    """Quote user input for a message.

    Args:
        text: Any text.

    Returns:
        The text in double quotes, with non-printable characters as escape sequences.
    """
    return '"' + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text) + '"'


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one error that lists all problems, if there are any, so that a single run reports them all.

    Args:
        problems: Error messages. Those after the first MAX_LISTED_PROBLEMS are only counted.

    Raises:
        InputError: If problems is not empty.
    """
    if problems:
        omitted_count = len(problems) - MAX_LISTED_PROBLEMS
        raise InputError(
            "\n".join([*problems[:MAX_LISTED_PROBLEMS], *([f"and {omitted_count} more."] if omitted_count > 0 else [])])
        )
