"""The guard of all writers, which decides which files may be replaced or deleted and which belong to the user.

An output may not be an input, contain one, or be inside a corpus. Your edits are preserved, even under --force. Those
to model.json, lang.json and lexicon.tsv are merged into the new file. Any other edited file is left unchanged; if it
goes out of date, the step warns and puts the new version in .xenophone/new/. A file of unknown origin is never
replaced: the step fails, or only warns where the files are independent. Outside a recipe, an output that was made from
other inputs is first copied to NAME~1. A rebuild deletes the unedited files that the step no longer writes, except
those of a cluster's workers. Systems made with earlier settings remain on disk, and are listed in log/superseded.txt
and omitted from reports.
"""

import logging
import os
import shutil
import threading
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from xenophone.files import atomic
from xenophone.files.errors import InputError
from xenophone.files.paths import is_at_or_under, make_relative_path, shorten_name
from xenophone.rebuild.backups import back_up_output
from xenophone.rebuild.contents import join_name, list_visible_files
from xenophone.rebuild.digests import DigestCache, compute_file_digest, compute_stat_signature
from xenophone.rebuild.merging import MERGED_FILES, get_merge_base_path, merge_edits
from xenophone.rebuild.record import RECORD_DIRECTORY_NAME, WHOLE_OUTPUT, BuildRecord, append_to_journal, load_records
from xenophone.rebuild.sources import Source, is_same_source

logger = logging.getLogger(__name__)

BINARY_SUFFIXES = (".npz", ".npy", ".ark")  # users do not edit these, so a change is damage


class FileState(Enum):
    """The state of an output file, relative to the build records."""

    MISSING = auto()
    GENERATED = auto()  # unchanged since this writer wrote it
    AMENDED = auto()  # unchanged since an in-place step wrote it
    FROM_OTHER_WRITER = auto()  # unchanged since another writer wrote it
    REPLACEABLE = auto()  # damaged, empty, or written by a worker
    EDITED = auto()  # recorded, and changed by the user
    FOREIGN = auto()  # in no record


def resolve_output(output: Path) -> str:
    """Resolve an output's path. A link to a directory is followed; a link to a file is itself replaced.

    Args:
        output: A file or directory, which need not exist.

    Returns:
        The absolute path.
    """
    return os.path.realpath(output) if output.is_dir() else atomic.resolve_parent(output)


@dataclass
class OutputGuard:
    """The guard of the outputs of one run of a writer. The record is stored at the first of `paths`."""

    step: str  # the writer's name
    paths: Sequence[str]  # absolute, from resolve_output
    in_place: bool  # whether the outputs are also inputs
    digests: DigestCache
    source: Source = field(default_factory=list)  # the identities of this run's inputs
    make_backups: bool = True  # whether to copy an output from another source before replacing it
    has_companions: bool = True  # whether map.counts.tsv belongs to the output map.tsv
    written: dict[str, str] = field(default_factory=dict)  # in this run: absolute path -> digest
    edited_files: set[str] = field(default_factory=set)  # files in which this run detected the user's edits
    _created: set[str] = field(default_factory=set)
    _preserved: dict[str, FileState] = field(default_factory=dict)  # files whose new version was diverted
    _backed_up: set[str] = field(default_factory=set)
    _other_records: dict[str, dict[Path, BuildRecord]] = field(default_factory=dict)  # by directory
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def __post_init__(self) -> None:
        """Load the record of the last run."""
        self.record = BuildRecord.load(self.record_path)

    @property
    def role(self) -> str:
        """The type of the first output as records store it: "file", "folder", or "added" for an in-place directory."""
        return "file" if not os.path.isdir(self.paths[0]) else "added" if self.in_place else "folder"

    @property
    def base_directory(self) -> str:
        """The directory that contains the record directory, and that recorded file names are relative to."""
        return os.path.dirname(self.paths[0]) if self.role == "file" else self.paths[0]

    @property
    def record_path(self) -> Path:
        """The path of this writer's record file."""
        record_name = f"{self.step}.{os.path.basename(self.paths[0])}" if self.role == "file" else self.step
        return Path(self.base_directory, RECORD_DIRECTORY_NAME, f"{shorten_name(record_name, 240)}.json")

    def get_relative_name(self, file: str) -> str:
        """Return the name under which a file is recorded.

        Args:
            file: An absolute path.

        Returns:
            The path relative to base_directory, with forward slashes.
        """
        return make_relative_path(file, self.base_directory)

    def list_recorded_files(self) -> set[str]:
        """Return the absolute path of every file that the record attributes to this writer."""
        base = self.base_directory
        return {join_name(base, name) for name in [*self.record.written_digests, *self.record.untracked_files]}

    def check_outputs_intact(self) -> bool:
        """Return whether no output needs to be written again. If so, log and collect the files that the user edited."""
        base = self.base_directory
        if not all(
            map(os.path.exists, [self.paths[0], *(join_name(base, name) for name in self.record.untracked_files)])
        ):
            return False
        states = {name: self._get_state(base, name) for name in self.record.written_digests}
        if not set(states.values()) <= {FileState.GENERATED, FileState.EDITED, FileState.AMENDED}:
            return False
        for file in (join_name(base, name) for name, state in states.items() if state is FileState.EDITED):
            self.edited_files.add(file)
            logger.info("%s was edited by hand and is kept. Delete it to have it rebuilt.", file)
        return True

    @contextmanager
    def intercept_writes(self, all_threads: bool) -> Iterator[None]:
        """Route the writes of `files.atomic` through install_file in a with block. The caller holds the outputs' locks.

        Args:
            all_threads: Whether to intercept the writes of the whole process, or only those of the calling thread.

        Raises:
            InputError: If a file of unknown origin conflicts with a new file that the other outputs depend on.
        """
        start_ns = time.time_ns()
        self._other_records.clear()
        try:
            with atomic.register_guard(self, all_threads):
                yield
        finally:
            self._reject_mixed_output()
        for directory in {self.paths[0], *map(os.path.dirname, self.list_recorded_files())}:
            if self._find_output_directory(directory):
                atomic.remove_partial_files(Path(directory), start_ns)  # left by a killed run
        self._remove_orphaned_versions()

    def covers_file(self, file: str) -> bool:
        """Return whether a file is an output, a companion of one, or a file inside one that is not hidden.

        Args:
            file: An absolute path.
        """
        if directory := self._find_output_directory(file):
            return f"{os.sep}." not in file[len(directory) :]
        return any(
            is_at_or_under(file, path) or (self.has_companions and file.startswith(os.path.splitext(path)[0]))
            for path in self.paths
            if not os.path.isdir(path)
        )

    def install_file(self, partial_path: Path, file: str) -> None:
        """Rename a new file to its destination, unless that would lose the user's work or another source's result.

        Args:
            partial_path: The complete temporary file.
            file: The absolute destination.
        """
        digest = compute_file_digest(partial_path)
        with self._lock:
            name = self.get_relative_name(file)
            state, has_changed = (
                self._get_state(self.base_directory, name),
                self.digests.get_file_digest(file) != digest,
            )
            if has_changed and state is FileState.FOREIGN:
                self._divert_new_version(partial_path, file, state)
                return
            if has_changed:
                self._back_up_if_needed(file, state)
            self._add_to_record(file, name, digest)
            generated_content = partial_path.read_bytes() if os.path.basename(file) in MERGED_FILES else None
            if has_changed and state is FileState.EDITED:
                self.edited_files.add(file)
                if generated_content is None or not self._merge_user_edits(partial_path, file):
                    self._divert_new_version(partial_path, file, state)
                    return
            if state is FileState.MISSING:
                self._created.add(file)
            partial_path.replace(file)
            self._get_new_version_path(file).unlink(missing_ok=True)
            if generated_content is not None:
                atomic.write_bytes(get_merge_base_path(Path(file)), generated_content)

    def remove_generated(self, file: str) -> None:
        """Delete a file if a writer generated it and the user has not edited it.

        Args:
            file: An absolute path.
        """
        with self._lock:
            state = self._get_state(self.base_directory, self.get_relative_name(file))
            if state in (FileState.EDITED, FileState.FOREIGN):
                logger.warning("%s is out of date, but it was written or edited by hand and is kept.", file)
            elif state is not FileState.MISSING:
                self._back_up_if_needed(file, state)
                os.unlink(file)
                self._get_new_version_path(file).unlink(missing_ok=True)

    def remove_stale(self, name: str) -> None:
        """Delete a file only if it is unchanged since an earlier run of this writer, and then its empty parents.

        Args:
            name: The path relative to base_directory.
        """
        if self._get_state(self.base_directory, name) is FileState.GENERATED:
            self.remove_generated(join_name(self.base_directory, name))
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    Path(self.base_directory, parent).rmdir()

    def compute_signatures(self) -> dict[str, str]:
        """Return the stat signature of each output file by path, without other steps' nested outputs."""
        files = [file for path in self.paths for file, is_nested in list_visible_files(path) if not is_nested]
        return {file: compute_stat_signature(file) for file in [*files, *filter(os.path.isfile, self.paths)]}

    def finish_run(self, initial_signatures: dict[str, str], opened_files: set[str]) -> BuildRecord:
        """Delete the files that an earlier run wrote and this one did not, and create the new record.

        Args:
            initial_signatures: The result of compute_signatures at the start of the run.
            opened_files: Files that this process opened for writing, which count as generated even without a rename.

        Returns:
            The unsaved record, without its key, inputs and dependencies.
        """
        changed_files = [
            file for file, signature in self.compute_signatures().items() if initial_signatures.get(file) != signature
        ]
        self.written |= {
            file: self.digests.get_file_digest(file)
            for file in opened_files.intersection(changed_files) - self.edited_files
        }
        written_digests = {
            self.get_relative_name(file): [digest] for file, digest in self.written.items() if os.path.exists(file)
        }
        untracked_names = set(map(self.get_relative_name, changed_files)) - written_digests.keys()
        for name in self.record.written_digests.keys() - written_digests.keys() - untracked_names:
            if self.covers_file(join_name(self.base_directory, name)):
                self.remove_stale(name)
        for file in self.written:
            self.digests.get_file_digest(file)  # to store it in cached_digests
        self.record = BuildRecord(
            role=self.role,
            written_digests=written_digests,
            untracked_files=sorted(untracked_names),
            sources={WHOLE_OUTPUT: self.source},
        )
        return self.record

    def write_secondary_records(self) -> None:
        """Write a record in each output directory after the first, so that other steps can attribute its files."""
        for directory in filter(os.path.isdir, self.paths[1:]):
            files = (file for file in self.written if is_at_or_under(file, directory))
            written_digests = {make_relative_path(file, directory): [self.written[file]] for file in files}
            role = "added" if self.in_place else "folder"
            BuildRecord(role=role, written_digests=written_digests).save(
                Path(directory, RECORD_DIRECTORY_NAME, f"{self.step}.further.json")
            )

    def _find_output_directory(self, file: str) -> str | None:
        return next((path for path in self.paths if is_at_or_under(file, path) and os.path.isdir(path)), None)

    def _add_to_record(self, file: str, name: str, digest: str, *source: Source) -> None:
        append_to_journal(self.record_path, self.role, name, digest, *source)
        self.record.written_digests.setdefault(name, []).append(digest)
        self.written[file] = digest

    def _merge_user_edits(self, partial_path: Path, file: str) -> bool:
        """Merge the user's edits to file into partial_path. If file cannot be parsed, only return False."""
        base_path = get_merge_base_path(Path(file))
        base = base_path.read_bytes() if base_path.is_file() else b""
        try:
            # Corrections to another source's words may be private, and remain in that source's backup.
            is_backed_up = self._find_output_directory(file) in self._backed_up
            versions = base, Path(file).read_bytes(), partial_path.read_bytes()
            merged = merge_edits(os.path.basename(file), *versions, drop_obsolete=is_backed_up)
        except InputError, ValueError:
            return False
        partial_path.write_bytes(merged)
        logger.info("Your edits to %s are merged into its new version.", file)
        return True

    def _has_other_source(self, file: str) -> bool:
        """Return whether the existing file was made from inputs that this run does not read."""
        return not is_same_source(self.record.sources.get(WHOLE_OUTPUT, []), self.source)

    def _list_backup_files(self, file: str) -> tuple[str, list[str]]:
        """Return the output that file belongs to and cannot be used without, and that output's recorded files."""
        if not (directory := self._find_output_directory(file)):
            return file, [file]
        names = {
            name
            for record in load_records(directory).values()
            for name in [*record.written_digests, *record.untracked_files]
        }
        files = (self.list_recorded_files() | {join_name(directory, name) for name in names}) - self._created
        return directory, [path for path in files if is_at_or_under(path, directory) and os.path.isfile(path)]

    def _back_up_if_needed(self, file: str, state: FileState) -> None:
        if not self.make_backups or state is FileState.MISSING or file in self.written:
            return
        if state is FileState.EDITED and os.path.basename(file) not in MERGED_FILES:
            return  # the file is not replaced
        if not self._backed_up.isdisjoint([file, self._find_output_directory(file)]):
            return
        is_other_archive = state is FileState.REPLACEABLE and self.role == "file" and zipfile.is_zipfile(file)
        if state is FileState.FROM_OTHER_WRITER or is_other_archive or self._has_other_source(file):
            output, files = self._list_backup_files(file)
            self._backed_up.add(output)
            backup = back_up_output(Path(output), list(map(Path, files)))
            logger.warning("%s was made from other inputs. That version is now in %s.", output, backup)

    def _divert_new_version(self, partial_path: Path, file: str, state: FileState) -> None:
        """Preserve file, and move its new version partial_path to .xenophone/new/."""
        self._preserved[file] = state
        new_version = shutil.move(partial_path, self._make_new_version_path(file))
        if state is FileState.EDITED or self._is_independent(file):
            reason = "was edited by hand" if state is FileState.EDITED else "was not written by this step"
            hint = f"Compare it with {new_version}, or delete it to have it rebuilt."
            logger.warning("%s %s and is kept, although it is out of date. %s", file, reason, hint)

    def _remove_orphaned_versions(self) -> None:
        """Delete the diverted versions of files that no longer exist, since they may hold private text."""
        directory = Path(self.base_directory, RECORD_DIRECTORY_NAME, "new")
        current_versions = set(map(self._get_new_version_path, self._preserved))
        for path in filter(Path.is_file, directory.rglob("*")):
            file = os.path.join(self.base_directory, path.relative_to(directory))
            if path not in current_versions and self.covers_file(file) and not os.path.exists(file):
                path.unlink()

    def _get_new_version_path(self, file: str) -> Path:
        name = os.path.splitdrive(self.get_relative_name(file))[1].lstrip("/").replace("../", "")
        return Path(self.base_directory, RECORD_DIRECTORY_NAME, "new", name)

    def _make_new_version_path(self, file: str) -> Path:
        path = self._get_new_version_path(file)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _is_independent(self, file: str) -> bool:
        return file in self.paths[1:]

    def _reject_mixed_output(self) -> None:
        """Divert every new file if one conflicts with a foreign file, since a mixed output would be invalid."""
        preserved = self._preserved.items()
        if foreign_files := [
            path for path, state in preserved if state is FileState.FOREIGN and not self._is_independent(path)
        ]:
            for file in filter(os.path.isfile, self.written.keys() - self._preserved.keys()):
                (shutil.move if file in self._created else shutil.copy)(file, self._make_new_version_path(file))
            count_note = f", like {len(foreign_files) - 1} more" * (len(foreign_files) > 1)
            raise InputError(
                f"{foreign_files[0]} was not written by this step and is kept{count_note}. The new result is in "
                f"{Path(self.base_directory, RECORD_DIRECTORY_NAME, 'new')}. "
                "Choose another output, or move the conflicting files."
            )

    def _get_other_records(self, directory: str) -> dict[Path, BuildRecord]:
        if directory not in self._other_records:
            records = load_records(directory).items()
            self._other_records[directory] = {path: record for path, record in records if path != self.record_path}
        return self._other_records[directory]

    def _get_state(self, base: str, name: str) -> FileState:
        file = join_name(base, name)
        digest = self.digests.get_file_digest(file)
        if digest in self.record.written_digests.get(name, ()):
            return FileState.GENERATED
        if not os.path.exists(file):
            return FileState.MISSING
        is_recorded = name in self.record.written_digests
        for directory, local_name in dict([(base, name), os.path.split(file)]).items():
            for path, other_record in self._get_other_records(directory).items():
                if digest in other_record.written_digests.get(local_name, ()):
                    if path.name.split(".")[0] == self.step:
                        return FileState.REPLACEABLE
                    return FileState.AMENDED if other_record.role == "added" else FileState.FROM_OTHER_WRITER
                is_recorded |= local_name in other_record.written_digests and os.path.basename(file) in MERGED_FILES
        if is_recorded:
            is_damaged = name.endswith(BINARY_SUFFIXES) or (self.role == "file" and _has_zip_signature(file))
            return FileState.REPLACEABLE if is_damaged else FileState.EDITED
        return (
            FileState.REPLACEABLE
            if name in self.record.untracked_files or not os.path.getsize(file)
            else FileState.FOREIGN
        )


def _has_zip_signature(file: str) -> bool:
    """Return whether file is a zip archive or the start of one, as an exported model of any name is."""
    with open(file, "rb") as stream:
        return stream.read(4) == b"PK\x03\x04"
