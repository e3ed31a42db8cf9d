"""Content-based decision whether a step must run, and the record of a run that lets the next be skipped.

A step runs again if an option changed, or the content of anything that it read, or if an output is missing or a binary
one damaged. It also runs again after a directory has moved, a file was added to the shared conf/, or xenophone or a
package that it needs has changed. --nj, --cluster, hidden files and what later steps add inside a directory do not
count. The records are in a hidden .xenophone/ directory at the output. Copy it with the results, or a step treats them
as your files.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from xenophone.files.errors import InputError
from xenophone.files.locks import lock_outputs
from xenophone.files.overlap import validate_no_overlap
from xenophone.files.paths import is_at_or_under, make_relative_path
from xenophone.files.resources import ROOT
from xenophone.rebuild.contents import (
    ADDED,
    AUDIO,
    FEATURES,
    NESTED,
    ORIGINAL,
    categorise_input_files,
    join_name,
    resolve_real_paths,
)
from xenophone.rebuild.dependencies import FileAccessTracker, list_conf_files, list_library_files, list_library_versions
from xenophone.rebuild.digests import DigestCache, compute_text_digest, get_change_time_ns
from xenophone.rebuild.outputs import OutputGuard, resolve_output
from xenophone.rebuild.record import append_to_journal, has_build_record
from xenophone.rebuild.sources import identify_input


class StepBuild:
    """One call of a step: its options, and the paths of its inputs and outputs.

    Attributes:
        declared_paths: The inputs and the outputs, as they were passed.
        inputs: The absolute input paths, with symbolic links resolved.
        call: The constructor's arguments, which the call log stores under the parameters' names.
        outputs: The guard of the outputs, with the record of the last run.
        key: The digest of the options, the paths, the conf/ file names and the library versions.
    """

    def __init__(
        self,
        step: str,
        options: str,
        inputs: Sequence[Path | str],
        outputs: Sequence[Path | str],
        in_place: bool = False,
        stat_cache: dict[Any, Any] | None = None,
    ) -> None:
        """Load the record of the step's last run.

        Args:
            step: The step's name.
            options: The values of its options, as text.
            inputs: The input files and directories.
            outputs: The output files and directories. The record is stored at the first.
            in_place: Whether the outputs are also inputs, to which the step adds files.
            stat_cache: Shared by the checks of several steps with no run between them, so that each file is examined
                once.
        """
        self.declared_paths, self.stat_cache = (list(map(Path, inputs)), list(map(Path, outputs))), stat_cache
        self.inputs = [os.path.realpath(path) for path in inputs]
        output_paths = [resolve_output(path) for path in self.declared_paths[1]]
        self.call = {
            "step": step,
            "options": options,
            "inputs": self.inputs,
            "outputs": output_paths,
            "in_place": in_place,
        }
        self.digests = DigestCache(stat_cache)
        self.outputs = OutputGuard(step, output_paths, in_place, self.digests)
        self.digests.known_digests.update(self.outputs.record.cached_digests)
        # Paths matter because outputs such as wav.scp contain them, and conf/ names because a new file may apply.
        self.key = compute_text_digest(
            repr((options, self.inputs, output_paths, list_conf_files(), list_library_versions()))
        )

    def is_up_to_date(self) -> bool:
        """Return whether the options, inputs and dependencies match the record, and the outputs are intact."""
        record = self.outputs.record
        if record.key != self.key or record.dependency_digest != self._compute_dependency_digest(record.dependencies):
            return False
        for path in self.inputs:
            files_by_category, recorded_digests = self._categorise_files(path), record.inputs[compute_text_digest(path)]
            if any(
                self.digests.get_combined_digest(files_by_category[category]) != digest
                for category, digest in recorded_digests.items()
            ):
                return False
        if not self.outputs.check_outputs_intact():
            return False
        if self.digests.used_digests.keys() - record.cached_digests.keys():
            record.cached_digests = self.digests.used_digests
            with suppress(OSError):  # only an optimisation, and the directory may be read-only
                record.save(self.outputs.record_path)
        return True

    @contextmanager
    def acquire_outputs(self) -> Iterator[None]:
        """Lock the outputs for the duration of a with block, waiting for any other writer, and reload the record.

        Raises:
            InputError: If an output overlaps an input.
        """
        inputs, outputs = self.declared_paths
        if not self.outputs.in_place:
            validate_no_overlap(inputs, outputs, [path for path in outputs if has_build_record(path)])
        with lock_outputs(self.outputs.paths):
            self.outputs.record = self.outputs.record.load(self.outputs.record_path)
            yield

    @contextmanager
    def record_run(self, is_remote: bool, make_backups: bool) -> Iterator[None]:
        """Guard the outputs while a with block runs, then record the run.

        Args:
            is_remote: Whether workers run elsewhere. Their reads are not tracked, so every file in conf/ counts as
                read.
            make_backups: Whether to copy an output that was made from other inputs before replacing it.

        Raises:
            InputError: If an output contains a file that an input refers to, or a file of unknown origin.
        """
        start_ns = time.time_ns()
        input_files = {path: self._categorise_files(path) for path in self.inputs}
        if not self.outputs.in_place:
            self._validate_referenced_files(input_files)
        initial_digests = {
            path: self._compute_category_digests(input_files[path], (ORIGINAL, AUDIO)) for path in self.inputs
        }
        signatures = self.outputs.compute_signatures()
        self.outputs.make_backups = make_backups and not self.outputs.in_place
        directory = os.path.dirname(self.outputs.paths[0])
        self.outputs.source = [
            identify_input(path, input_files[path][ORIGINAL], directory, self.digests, input_files[path][AUDIO])
            for path in self.inputs
        ]
        if self.outputs.record.key:
            append_to_journal(self.outputs.record_path)
        with self.outputs.intercept_writes(all_threads=True), FileAccessTracker() as tracker:
            yield
        first_output = Path(self.outputs.paths[0])
        if not (first_output.is_dir() or first_output.is_file()):
            return
        read_files = tracker.list_read_files()
        record = self.outputs.finish_run(signatures, tracker.list_written_files())
        read_files = set(filter(os.path.exists, read_files - self.outputs.list_recorded_files())).union(
            list_conf_files() if is_remote else ()
        )
        read_files = self._record_inputs(read_files, initial_digests)
        # The installation's path would name the user's home directory in a distributed model.
        record.dependencies = sorted(
            make_relative_path(f, ROOT) if is_at_or_under(f, str(ROOT)) else f for f in read_files
        )
        record.dependency_digest = self._compute_dependency_digest(record.dependencies)
        if not any(
            start_ns < get_change_time_ns(os.stat(file)) < time.time_ns()
            for file in [*read_files, *list_library_files()]
        ):
            record.key = self.key
        record.cached_digests = self.digests.used_digests
        record.save(self.outputs.record_path)
        self.outputs.write_secondary_records()

    def _compute_dependency_digest(self, files: list[str]) -> str:
        """Return the digest of the library's code and of files, which are absolute or relative to ROOT."""
        paths = [join_name(str(ROOT), file) for file in files]
        return self.digests.get_combined_digest(list_library_files()) + self.digests.get_combined_digest(paths)

    def _validate_referenced_files(self, input_files: dict[str, dict[str, list[str]]]) -> None:
        """Raise InputError if an input's symbolic links, wav.scp or feats.scp refer to a file in an output."""
        prefixes = tuple(os.path.normcase(path + os.sep) for path in self.outputs.paths)
        for input_path, files_by_category in input_files.items():
            for file in resolve_real_paths(
                files_by_category[ORIGINAL] + files_by_category[AUDIO] + files_by_category[FEATURES]
            ):
                if os.path.normcase(file + os.sep).startswith(prefixes):
                    raise InputError(
                        f"the output contains {file}, which {input_path} needs. Choose another output path."
                    )

    def _record_inputs(self, read_files: set[str], initial_digests: dict[str, dict[str, str]]) -> set[str]:
        """Record the digests of the inputs, and return those of read_files that no input covers.

        Files that other steps added to an input are recorded only if this step read one of them.
        """
        input_files = {path: self._categorise_files(path) for path in self.inputs}
        other_files = read_files.difference(
            *(
                files_by_category[category]
                for files_by_category in input_files.values()
                for category in (ORIGINAL, AUDIO)
            )
        )
        recorded_files: set[str] = set()
        for path, files_by_category in input_files.items():
            categories = [ORIGINAL, AUDIO] if path in self.outputs.paths else []  # the step may have changed them
            if not other_files.isdisjoint(files_by_category[ADDED] + files_by_category[FEATURES]):
                categories += [ADDED, FEATURES]
            if not other_files.isdisjoint(files_by_category[NESTED]) or not files_by_category[ORIGINAL]:
                categories += [NESTED]
            self.outputs.record.inputs[compute_text_digest(path)] = initial_digests[
                path
            ] | self._compute_category_digests(files_by_category, categories)
            recorded_files.update(*(files_by_category[category] for category in categories))
        return other_files - recorded_files

    def _categorise_files(self, path: str) -> dict[str, list[str]]:
        excluded_paths = {*self.outputs.paths, *self.outputs.list_recorded_files()}
        if self.stat_cache is None or any(is_at_or_under(output, path) for output in self.outputs.paths):
            return categorise_input_files(path, excluded_paths, self.digests.known_digests)
        if ("categories", path) not in self.stat_cache:
            self.stat_cache["categories", path] = categorise_input_files(path, (), self.digests.known_digests)
        return self.stat_cache["categories", path]

    def _compute_category_digests(
        self, files_by_category: dict[str, list[str]], categories: Sequence[str]
    ) -> dict[str, str]:
        return {category: self.digests.get_combined_digest(files_by_category[category]) for category in categories}
