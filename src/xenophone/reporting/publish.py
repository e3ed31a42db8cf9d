"""Joins the RESULTS.md files of several runs into that of their recipe."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.resources import ROOT
from xenophone.files.text import read_text

HEADING = (
    "# Results\n\nJoined by `utils/publish_results.py`. Each run's `report.html` has all its tables and figures.\n"
)
_ABSOLUTE_DIRECTORY = re.compile(r"(^|[=,\s]|:(?!//))/(?:(?![,\s:]/).)*/(?=[^/,\s])")


def publish_results(work_directories: Sequence[Path], recipe_directory: Path, includes_test_sets: bool = True) -> None:
    """Write a recipe's RESULTS.md with a section for each run, and no local directories in the commands.

    Args:
        work_directories: The finished runs.
        recipe_directory: The directory to write RESULTS.md to.
        includes_test_sets: Whether to copy the table of each test set.

    Raises:
        InputError: If a run has no RESULTS.md, or the existing output was not written by this function or was edited.
    """
    output_path, sections = recipe_directory / "RESULTS.md", [HEADING]
    for work_directory in work_directories:
        if work_directory.resolve() == recipe_directory.resolve() or not (work_directory / "RESULTS.md").is_file():
            raise InputError(
                format_located_message(
                    work_directory, None, "This is not a finished work directory. Run the recipe to its end."
                )
            )
        text = read_text(work_directory / "RESULTS.md")
        text = text if includes_test_sets else re.sub(r"\n## Test set .*\n\n(.+\n\n)?(.+\n)+", "", text)
        text = re.sub(r"(?m)(?<=^    )\S.*", lambda line: make_command_portable(line[0]), text, count=1)
        sections.append(re.sub(r"(?m)^#", "##", text))
    if (
        output_path.exists()
        and append_checksum((old_text := read_text(output_path)).rpartition("\n<!--")[0]) != old_text
    ):
        raise InputError(
            f"{output_path} is not as this step wrote it, so it is kept. Move it, then repeat the command."
        )
    write_text(output_path, append_checksum("\n".join(sections)))


def append_checksum(text: str) -> str:
    """Append a checksum, by which edits are detected in a file that is distributed without its build record.

    Args:
        text: Markdown text.

    Returns:
        The text, followed by a comment with its checksum.
    """
    return f"{text}\n<!-- {hashlib.sha256(text.encode()).hexdigest()[:16]} -->\n"


def make_command_portable(command: str) -> str:
    """Remove the local details from a command line.

    Args:
        command: A shell command.

    Returns:
        The command without --work, with paths in the repository made relative, and /path/to/ for other directories.
    """
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    if "--work" in words:
        del words[words.index("--work") : words.index("--work") + 2]
    words = [f"{Path.home()}{word[1:]}" if word.startswith("~/") else word for word in words]
    return shlex.join(_ABSOLUTE_DIRECTORY.sub(r"\1/path/to/", word.removeprefix(f"{ROOT}/")) for word in words)
