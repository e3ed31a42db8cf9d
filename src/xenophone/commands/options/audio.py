"""Expands a command's AUDIO arguments to recordings, and reports those that cannot be read."""

import logging
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple, Protocol

from xenophone.files.directories import find_audio_files, split_suffix
from xenophone.files.errors import InputError, quote_text
from xenophone.files.paths import expand_wildcards, fold_name, make_relative_path

logger = logging.getLogger(__name__)


class NamedRecording(NamedTuple):
    """A recording's path, with the name for its output files."""

    path: str  # as given, or as found in a directory
    name: str  # a relative path that is unique among the recordings, without the suffix if that is unambiguous


class _RecordingResult(Protocol):
    """The result for one recording. `problem` is the error message if it could not be read, else empty."""

    @property
    def problem(self) -> str: ...


def list_recordings(arguments: Sequence[str]) -> list[NamedRecording]:
    """Expand paths, wildcards and directories to recordings with unique names.

    Args:
        arguments: The AUDIO arguments. A directory stands for the recordings in it.

    Returns:
        The recordings in order. Their names are relative to the directory that contains all the arguments.

    Raises:
        InputError: If a directory holds no recordings.
    """
    paths, directories = list[str](), []
    for argument in chain.from_iterable(map(expand_wildcards, arguments)):
        is_directory = bool(argument) and Path(argument).is_dir()
        matches = find_audio_files(Path(argument), _log_skipped_file) if is_directory else [argument]
        if not matches:
            raise InputError(f"{argument} holds no recordings. Name a directory of audio files (WAV, MP3, …).")
        paths += matches
        directories.append(os.path.abspath(argument if is_directory else os.path.dirname(argument)))  # noqa: PTH100, PTH120
    relative_paths = _make_relative_names(paths, directories)
    stem_counts = Counter(fold_name(split_suffix(name)[0]) for name in set(relative_paths))
    names: dict[str, str] = {}
    copy_counts = Counter[str]()
    for name in dict.fromkeys(relative_paths):
        short_name = split_suffix(name)[0] if stem_counts[fold_name(split_suffix(name)[0])] == 1 else name
        copy_counts[fold_name(short_name)] += 1
        names[name] = short_name + f"~{copy_counts[fold_name(short_name)]}" * (copy_counts[fold_name(short_name)] > 1)
    return [NamedRecording(path, names[name]) for path, name in zip(paths, relative_paths, strict=True)]


def _make_relative_names(paths: Sequence[str], directories: Sequence[str]) -> list[str]:
    """Return each path relative to the deepest directory that holds all the directories on its drive.

    With several drives, a name starts with its drive, as in D/talk.wav or server_share/talk.wav.
    """
    directories_by_drive = defaultdict(list)
    for directory in directories:
        directories_by_drive[_get_drive_name(directory)].append(directory)
    roots = {drive: os.path.commonpath(members) for drive, members in directories_by_drive.items()}
    names = []
    for path in map(os.path.abspath, paths):
        drive = _get_drive_name(path)
        names.append(f"{drive}/" * (len(roots) > 1) + make_relative_path(path, roots[drive]))
    return names


def _get_drive_name(path: str) -> str:
    drive = os.path.splitdrive(path)[0]
    return "_".join(re.findall(r"[\w$-]+", drive.upper()))


def _log_skipped_file(path: str, reason: str) -> None:
    logger.warning("%s is skipped: %s.", path, reason)


def iter_readable_results[ResultT: _RecordingResult](
    recordings: Sequence[NamedRecording], results: Iterable[ResultT]
) -> Iterator[tuple[NamedRecording, ResultT]]:
    """Pair recordings with their results, and print the error of each unreadable one to standard error.

    Args:
        recordings: The recordings.
        results: One result for each recording, in the same order.

    Yields:
        Each recording that could be read, with its result.

    Raises:
        InputError: After the last result, if any recording could not be read.
    """
    failure_count = 0
    for recording, result in zip(recordings, results, strict=True):
        if result.problem:
            failure_count += 1
            print(result.problem, file=sys.stderr, flush=True)
        else:
            yield recording, result
    if failure_count:
        raise InputError(f"{failure_count} of {len(recordings)} recordings could not be read.")


def format_tsv_field(text: str) -> str:
    """Return `text` as a tab-separated field: quoted and escaped if it contains a tab or a line break."""
    return quote_text(text) if re.search(r"[\t\n\r]", text) else text
