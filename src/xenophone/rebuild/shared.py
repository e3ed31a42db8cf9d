"""The guard of a result directory that several runs add to and that users edit."""

import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, override

from xenophone.files.errors import InputError, raise_problems
from xenophone.files.locks import lock_outputs
from xenophone.files.overlap import validate_no_overlap
from xenophone.files.paths import MAX_NAME_BYTES, escape_windows_name, fold_name, is_at_or_under, shorten_name
from xenophone.rebuild.contents import join_name
from xenophone.rebuild.digests import DigestCache
from xenophone.rebuild.outputs import OutputGuard
from xenophone.rebuild.sources import Source, identify_input, identify_recording, is_same_source

logger = logging.getLogger(__name__)


class _RecordedFile(NamedTuple):
    stem: str
    suffix: str
    source: Source | None  # None in the records of release 0.2.0
    is_from_other_writer: bool


@dataclass
class SharedOutputGuard(OutputGuard):
    """The guard of independent output files, each of which has a recorded source."""

    inputs: Sequence[str] = ()  # absolute paths of the files and directories that the run reads
    locked_files: list[str] = field(default_factory=list)  # could not be replaced; reported after the whole batch
    _assigned: dict[str, tuple[str, Source]] = field(default_factory=dict)  # folded stem -> requested name, source
    _has_new_collision: bool = False

    def assign_name(
        self, name: str, suffixes: Collection[str], audio: str, transcripts: Sequence[str] = (), selection: str = ""
    ) -> str:
        """Assign the name of a recording's results, so that they do not replace those of another recording.

        Args:
            name: The preferred path within the directory, with forward slashes and no suffix.
            suffixes: The suffixes that will be added to the result, such as ".txt".
            audio: The recording's location. Its content identifies it, even after a move.
            transcripts: The files that its text was read from. They may be corrected or moved between runs.
            selection: The channel or stream that is read, or an empty string for the whole recording.

        Returns:
            The name that an earlier run gave this recording, or else the first free one of name, name~2, name~3... It
            is shortened or escaped if the file system requires that.
        """
        source = [identify_recording(audio, selection, self.digests)]
        source += [self._identify_input(path) for path in map(os.path.realpath, transcripts)]
        free_stem = None
        for number in itertools.count(1):
            stem = _make_stem(name, number, suffixes)
            files = self._recorded_files.get(fold_name(stem), [])
            if self._assigned.get(fold_name(stem), (name, source)) != (name, source):
                continue
            if any(_is_conflict(file, source, suffixes) for file in files):
                continue
            if files:
                stem = files[0].stem  # in its recorded case and normalisation form
                break
            free_stem = free_stem or stem
            if number > self._max_number:
                stem = free_stem
                if stem != _make_stem(name, 1, suffixes):
                    self._has_new_collision = True
                    message = "%s already has results named %s from another source, so those of %s are named %s."
                    logger.warning(message, self.base_directory, name, audio, stem)
                break
        self._assigned[fold_name(stem)] = name, source
        return stem

    @override
    def install_file(self, partial_path: Path, file: str) -> None:
        if any(is_at_or_under(file, path) and is_at_or_under(path, self.base_directory) for path in self.inputs):
            raise InputError(f"{file} would be part of an input. Name another directory for the output.")
        try:
            super().install_file(partial_path, file)
        except PermissionError:  # Windows cannot replace a file that ELAN or a spreadsheet has open
            if not os.path.isfile(file):
                raise
            self.written.pop(file, None)
            self.locked_files.append(file)

    @cached_property
    def _recorded_files(self) -> dict[str, list[_RecordedFile]]:
        """The existing files of earlier runs, by folded stem."""
        base, files = self.base_directory, defaultdict(list)
        for record in [self.record, *self._get_other_records(base).values()]:
            for name in record.written_digests:
                if os.path.exists(join_name(base, name)):
                    stem, suffix = os.path.splitext(name)
                    file = _RecordedFile(stem, suffix, record.sources.get(name), record is not self.record)
                    files[fold_name(stem)].append(file)
        return files

    @cached_property
    def _max_number(self) -> int:
        """The highest N of any name~N, up to which a name that the user has deleted does not end the search."""
        numbers = (stem.rpartition("~")[2] for stem in self._recorded_files if "~" in stem)
        return max((int(number) for number in numbers if number.isdecimal() and len(number) < 4), default=0)

    @cached_property
    def _run_source(self) -> Source:
        """The source of a file that belongs to no one recording, such as a summary."""
        return list(map(self._identify_input, self.inputs))

    def _identify_input(self, path: str) -> list[str]:
        """Identify an input. A directory is identified by its location alone, which avoids reading a whole corpus."""
        identity = identify_input(path, [path], self.base_directory, self.digests)
        return identity if os.path.isfile(path) else identity[1:]

    def _get_source(self, file: str) -> Source:
        assignment = self._assigned.get(fold_name(os.path.splitext(self.get_relative_name(file))[0]))
        return assignment[1] if assignment else self._run_source

    def _add_to_record(self, file: str, name: str, digest: str, *source: Source) -> None:
        self.record.sources[name] = self._get_source(file)
        super()._add_to_record(file, name, digest, self.record.sources[name])

    def _has_other_source(self, file: str) -> bool:
        previous, current = self.record.sources.get(self.get_relative_name(file)), self._get_source(file)
        is_summary_of_other_recordings = self._has_new_collision and current is self._run_source
        return previous is None or is_summary_of_other_recordings or not is_same_source(previous, current)

    def _list_backup_files(self, file: str) -> tuple[str, list[str]]:
        return file, [file]

    def _is_independent(self, file: str) -> bool:
        return True


def _make_stem(name: str, number: int, suffixes: Collection[str]) -> str:
    *directories, stem = map(escape_windows_name if os.sep == "\\" else str, name.split("/"))
    number_suffix = f"~{number}" * (number > 1)
    max_bytes = MAX_NAME_BYTES - len(number_suffix) - max(map(len, suffixes), default=0)
    return "/".join([*directories, shorten_name(stem, max_bytes) + number_suffix])


def _is_conflict(file: _RecordedFile, source: Source, suffixes: Collection[str]) -> bool:
    if file.is_from_other_writer:  # another command may write other formats for the same recording
        return file.suffix in suffixes or file.source is None or file.source[:1] != source[:1]
    return file.source is None or not is_same_source(file.source, source)


@contextmanager
def guard_shared_directory(
    directory: Path, writer_name: str, inputs: Collection[Path] = ()
) -> Iterator[SharedOutputGuard]:
    """Guard the writes of `files.atomic` into a directory. Nothing is deleted, except by `remove_stale`.

    Args:
        directory: The output directory, which is created.
        writer_name: The name of the record, such as xenophone_align.
        inputs: The files and directories that the run reads.

    Yields:
        The guard, which assigns file names.

    Raises:
        InputError: If directory overlaps an input, or a file in it could not be replaced.
    """
    validate_no_overlap(inputs, [directory], is_shared=True)
    path = os.path.realpath(directory)
    with lock_outputs([path]):
        directory.mkdir(parents=True, exist_ok=True)
        guard = SharedOutputGuard(writer_name, [path], False, DigestCache(), inputs=list(map(os.path.realpath, inputs)))
        with guard.intercept_writes(all_threads=True):
            yield guard
        if guard.written:
            guard.record.written_digests |= {
                guard.get_relative_name(file): [digest] for file, digest in guard.written.items()
            }
            guard.record.save(guard.record_path)
    hint = "Close any program that has it open, or check its permissions, then repeat the command."
    raise_problems([f"{file} could not be replaced. {hint}" for file in guard.locked_files])
