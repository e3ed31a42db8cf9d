"""Parser for files of commented name=value lines. The syntax resembles the shell's, but nothing is executed."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_text

_ASSIGNMENT_PATTERN = re.compile(r"(?:export\s+|--)?([A-Za-z][\w-]*?(?:_\*)?)\s*=(.*)", re.ASCII)
_TOKEN_PATTERN = re.compile(r"""(?<!\w)'([^']*)'|"([^"]*)"|(?<!\S)(#.*)|(\s+)|\\([ $"'#])|([^\s"\\]+|\\)|(")""")
_STRAIGHT_QUOTES = str.maketrans("“”„‘’", '"""\'\'')


@dataclass(frozen=True)
class Assignment:
    """One name=value line.

    Attributes:
        name: The normalised setting name.
        words: The value's words, with quotes removed and each literal dollar sign doubled.
        comment: The comment block directly above the line, followed by the line's trailing comment.
        path: The file that contains the line.
        line: The line number, from 1.
    """

    name: str
    words: tuple[str, ...]
    comment: str
    path: Path
    line: int

    def format_problem(self, message: str) -> str:
        """Format an error message about this assignment.

        Args:
            message: The description of the error.

        Returns:
            The message, prefixed with "path:line:".
        """
        return format_located_message(self.path, self.line, message)


def normalise_setting_name(name: str) -> str:
    """Normalise the spelling of a setting name.

    Args:
        name: The name as the user typed it.

    Returns:
        The name in lower case, with underscores for hyphens.
    """
    return name.lower().replace("-", "_")


def format_suggestion(name: str, valid_names: Collection[str]) -> str:
    """Format a hint that gives the valid name closest to a misspelt one.

    Args:
        name: The unknown name.
        valid_names: The candidates.

    Returns:
        " Did you mean X?" with a leading space, or an empty string if no candidate is similar.
    """
    from difflib import get_close_matches

    return "".join(f" Did you mean {match}?" for match in get_close_matches(name, valid_names, 1))


def read_assignments(path: Path) -> list[Assignment]:
    """Read the assignments of a conf file.

    Args:
        path: The conf file.

    Returns:
        The assignments in file order.

    Raises:
        InputError: If the file is unreadable, a line is malformed or a name is set twice.
    """
    assignments: dict[str, Assignment] = {}
    comment_lines: list[str] = []
    problems = []
    for line_number, line in enumerate(map(str.strip, read_text(path, compose=False).split("\n")), 1):
        if line.startswith("#"):
            comment_lines.append(line.lstrip("# "))
            continue
        match = _ASSIGNMENT_PATTERN.fullmatch(re.sub(r"\s", " ", line))
        if match and (value := _split_words(match[2])):
            name, (words, trailing_comment) = normalise_setting_name(match[1]), value
            if name in assignments:
                message = f"{name} is already set on line {assignments[name].line}. Keep one of the two."
                problems.append(format_located_message(path, line_number, message))
            assignments[name] = Assignment(
                name, words, " ".join([*comment_lines, trailing_comment]).strip(), path, line_number
            )
        elif line:
            hint = "Close the quote." if match else "Write name=value, or start a comment with #."
            problems.append(format_located_message(path, line_number, f"cannot read {quote_text(line[:80])}. {hint}"))
        comment_lines = []
    raise_problems(problems)
    return list(assignments.values())


def read_settings[Settings: Any](path: Path, defaults: Settings) -> Settings:
    """Read a conf file into a settings dataclass.

    Args:
        path: The conf file.
        defaults: The dataclass instance that supplies the default and the type of each setting.

    Returns:
        A copy of defaults with the file's values.

    Raises:
        InputError: If the file is malformed, or has an unknown setting or an invalid value.
    """
    field_metadata = {field.name: field.metadata for field in fields(defaults)}
    values, problems = {}, []
    for assignment in read_assignments(path):
        if (limits := field_metadata.get(assignment.name)) is None:
            hint = format_suggestion(assignment.name, field_metadata) or f" Use one of {', '.join(field_metadata)}."
            problems.append(assignment.format_problem(f"unknown setting {assignment.name}.{hint}"))
            continue
        text, default = " ".join(assignment.words).replace("$$", "$"), getattr(defaults, assignment.name)
        try:
            values[assignment.name] = parse_value(text, default, limits.get("choices", ()), limits.get("minimum"))
        except ValueError as error:
            problems.append(assignment.format_problem(f"{assignment.name}: {error}"))
    raise_problems(problems)
    return replace(defaults, **values)


def parse_value(text: str, default: Any, choices: Sequence[Any] = (), minimum: float | None = None) -> Any:
    """Parse a setting's text as the type of its default.

    Args:
        text: The value as typed. Items of a list are separated by commas or spaces.
        default: Determines the type. It is also the result for blank text, unless it is a list, a tuple or a string
            without choices.
        choices: The permitted values; empty permits any.
        minimum: The inclusive lower bound of a number.

    Returns:
        The parsed value.

    Raises:
        ValueError: If text has the wrong type, is not one of choices or is less than minimum.
    """
    if isinstance(default, tuple | list):
        words = text.replace(",", " ").split()
        return type(default)(parse_value(word, default[0] if default else "", choices, minimum) for word in words)
    if not text.strip() and (choices or not isinstance(default, str)):
        return default
    value = _parse_scalar(text, default)
    if choices and value not in choices:
        raise ValueError(f"{quote_text(text)} is not one of: {format_setting_value(choices)}.")
    if minimum is not None and value < minimum:
        raise ValueError(f"{text} is too small. The minimum is {minimum:g}.")
    return value


def format_setting_value(value: object) -> str:
    """Format a value in the syntax that parse_value reads.

    Args:
        value: A scalar, or a list or tuple of scalars.

    Returns:
        The text, with items separated by spaces and booleans in lower case.
    """
    if isinstance(value, tuple | list):
        return " ".join(map(format_setting_value, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_scalar(text: str, default: object) -> Any:
    if isinstance(default, bool):
        if text.lower() not in ("true", "false"):
            raise ValueError(f"{quote_text(text)} is neither true nor false.")
        return text.lower() == "true"
    if not isinstance(default, int | float):
        return text
    with suppress(ValueError):
        if not math.isnan(number := type(default)(text)):
            return number
    expected_type = "a whole number" if isinstance(default, int) else "a number such as 0.5"
    raise ValueError(f"{quote_text(text)} is not {expected_type}.")


def _split_words(value: str) -> tuple[tuple[str, ...], str] | None:
    """Return the words of value and its trailing comment, or None if a quote is not closed."""
    if value.lstrip()[:1] in "“„‘":
        value = value.translate(_STRAIGHT_QUOTES)
    words, trailing_comment = [""], ""
    for single_quoted, double_quoted, comment, space, escaped, unquoted, unclosed_quote in _TOKEN_PATTERN.findall(
        value
    ):
        if unclosed_quote or (unquoted[:1] == "'" and not words[-1]):
            return None
        trailing_comment += comment.lstrip("# ")
        words[-1] += (single_quoted + escaped).replace("$", "$$") + double_quoted + unquoted
        words += [""] if space else []
    return tuple(filter(None, words)), trailing_comment
