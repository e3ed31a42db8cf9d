"""Validation that an output does not overwrite an input."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from xenophone.files.errors import InputError

# These identify data, lang and model directories, whose files are read by name, so new entries in them are harmless.
_INDEX_FILE_NAMES = ("wav.scp", "feats.scp", "lang.json", "model.json")


def validate_no_overlap(
    inputs: Iterable[Path], outputs: Collection[Path], previous_outputs: Collection[Path] = (), is_shared: bool = False
) -> None:
    """Check that no output is an input, contains one, or would be read with one. Call this before writing anything.

    Args:
        inputs: The input files and directories. Other paths, such as pipes, are ignored.
        outputs: The output files and directories.
        previous_outputs: Those outputs that an earlier run wrote.
        is_shared: Whether the outputs are directories in which only generated files are replaced, so that they may
            contain an input.

    Raises:
        InputError: If an output overlaps an input.
    """
    for input_path in inputs:
        for output in outputs:
            if not (input_path.is_file() or input_path.is_dir()):
                continue  # a pipe or a terminal
            contains_input, is_inside_input = is_path_within(input_path, output), is_path_within(output, input_path)
            if contains_input and is_inside_input:
                problem = "is also an input"
            elif contains_input and not is_shared:
                problem = f"contains the input {input_path}"
            elif is_inside_input and not any((input_path / name).is_file() for name in _INDEX_FILE_NAMES):
                problem = f"is inside the input {input_path}, and would be read as part of it next time"
            elif is_inside_input and has_content(output) and output not in previous_outputs and not is_shared:
                problem = f"belongs to the input {input_path}"
            else:
                continue
            raise InputError(f"the output {output} {problem}. Choose another output path.")


def is_path_within(path: Path, root: Path) -> bool:
    """Return whether a path is another path or is under it, through any symbolic link or spelling.

    Args:
        path: The path to test.
        root: A file or directory.
    """
    absolute_path = Path(os.path.abspath(path))  # noqa: PTH100 (keeps the last link)
    real_path, real_root = Path(os.path.realpath(path)), Path(os.path.realpath(root))
    candidates = [
        real_path,
        *real_path.parents,
        *Path(os.path.realpath(absolute_path.parent), absolute_path.name).parents,
    ]
    return real_root in candidates or (
        real_root.exists() and any(candidate.exists() and candidate.samefile(real_root) for candidate in candidates)
    )


def has_content(path: Path) -> bool:
    """Return whether a path is a non-empty file, or a directory with an entry that is not hidden.

    Args:
        path: The path to test, which need not exist.
    """
    if path.is_dir():
        return any(entry.name[0] != "." for entry in path.iterdir())
    return path.is_file() and path.stat().st_size > 0
