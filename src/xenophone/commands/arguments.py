"""Command-line parsing, and the converters that validate each argument."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn, override

from xenophone.files.assignments import format_suggestion, parse_value
from xenophone.files.resources import WORLD_MODEL_DIRECTORY


class CommandParser(argparse.ArgumentParser):
    """An argument parser that shows a docstring verbatim, accepts no abbreviations, and suggests similar flags."""

    program_name: str | None = None  # such as "xenophone decode", when a step does not run as a script

    def __init__(self, doc: str | None, prog: str | None = None) -> None:
        """Create a parser whose help text is `doc`, and whose messages start with the program name `prog`."""
        doc = (
            re.sub(rf"\w+/{re.escape(Path(sys.argv[0]).name)}", self.program_name, doc or "")
            if self.program_name
            else doc
        )
        super().__init__(
            prog or self.program_name,
            description=(doc or "").replace("%(", "%%("),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )

    @override
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee {self.prog} --help.\n")

    def parse_arguments(self, argv: Sequence[str]) -> argparse.Namespace:
        """Parse a command line, in which `--phone_set` means `--phone-set`.

        Args:
            argv: The arguments after the program name. Flags and positional arguments may be intermixed.

        Returns:
            The value of each declared argument.

        Raises:
            SystemExit: With status 2 if a flag is unknown or a value is invalid.
        """
        argv = list(argv)
        for index, argument in enumerate(argv):
            if argument == "--":
                break
            name, separator, value = argument.partition("=")
            if name.startswith("--"):
                name = name.replace("_", "-")
                self._validate_flag(name)
                argv[index] = name + separator + value
        return self.parse_args(argv) if "--" in argv else self.parse_intermixed_args(argv)

    def _validate_flag(self, flag: str) -> None:
        if flag not in self._option_string_actions:
            self.error(f"unknown option {flag}.{format_suggestion(flag, self._option_string_actions)}")


class SinglePathAction(argparse.Action):
    """Stores an option's path, and rejects a second one, which argparse would use in place of the first."""

    @override
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        previous = getattr(namespace, self.dest, None)
        if values and previous not in (None, self.default, values):
            parser.error(f"{flag} takes one path, but got {previous} and {values}. Combine them, or give one.")
        setattr(namespace, self.dest, values)


def parse_path(text: str) -> Path:
    """Convert a required argument to a path.

    Args:
        text: The argument.

    Returns:
        The path, which need not exist.

    Raises:
        argparse.ArgumentTypeError: If `text` is empty.
    """
    if not text:
        raise argparse.ArgumentTypeError("the path is empty.")
    return Path(text)


def parse_optional_path(text: str) -> Path | None:
    """Convert the argument `text` to a path, or to None if it is empty."""
    return Path(text) if text else None


def build_model_path_parser(parse_text: Callable[[str], Path | None]) -> Callable[[str], Path | None]:
    """Build a path converter that maps the name world to the pretrained model. A directory of that name is ./world.

    Args:
        parse_text: The converter for every other argument.

    Returns:
        A function for the `type` of an argparse argument.
    """
    return lambda text: WORLD_MODEL_DIRECTORY if text == "world" else parse_text(text)


def build_value_parser(default: Any, choices: Sequence[Any], minimum: float | None) -> Callable[[str], Any]:
    """Build a converter that parses and validates an option's value.

    Args:
        default: The option's default, which determines the value's type.
        choices: The allowed values; empty allows any.
        minimum: The smallest allowed number, or None.

    Returns:
        A function for the `type` of an argparse argument.
    """

    def parse_text(text: str) -> Any:
        try:
            return parse_value(text, default, choices, minimum)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse_text
