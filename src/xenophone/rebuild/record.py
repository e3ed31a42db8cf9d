"""The record of a step's last run, stored in a hidden directory at its output."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xenophone.files.atomic import write_text
from xenophone.rebuild.sources import Source

RECORD_DIRECTORY_NAME = ".xenophone"
WHOLE_OUTPUT = "."  # the key in BuildRecord.sources that stands for all files

# The JSON key of each BuildRecord field whose name differs from it. Existing work directories contain these keys.
_STORED_KEYS = {
    "dependencies": "read",
    "dependency_digest": "read_digest",
    "written_digests": "written",
    "untracked_files": "appeared",
    "cached_digests": "memo",
}
_FIELD_NAMES = {key: name for name, key in _STORED_KEYS.items()}


@dataclass
class BuildRecord:
    """The record of one run, stored as one line of JSON.

    A run in progress appends a journal line for each file, before it renames the file. File names are relative to the
    parent of the record directory, so the user's edits are still detected after a move.
    """

    key: str = ""  # digest of the options and paths; empty while a run is unfinished
    role: str = ""  # "folder", "file", or "added" if the output is also an input
    inputs: dict[str, dict[str, str]] = field(default_factory=dict)  # digest of the path -> category -> digest
    dependencies: list[str] = field(default_factory=list)  # the script and other read files that no argument names
    dependency_digest: str = ""  # of the dependencies and the library's code
    written_digests: dict[str, list[str]] = field(default_factory=dict)  # name -> each generated version
    untracked_files: list[str] = field(default_factory=list)  # perhaps written by a worker, so never deleted
    cached_digests: dict[str, str] = field(default_factory=dict)  # stat signature -> content digest
    sources: dict[str, Source] = field(default_factory=dict)  # by file name, or under WHOLE_OUTPUT

    @classmethod
    def load(cls, path: Path) -> BuildRecord:
        """Load a record and replay its journal.

        Args:
            path: The record file.

        Returns:
            The record, which is empty if path is missing or invalid. Its key is empty if a run did not finish.
        """
        record = cls()
        with suppress(FileNotFoundError, NotADirectoryError):
            first_line, *journal = path.read_bytes().split(b"\n")
            with suppress(ValueError, TypeError):
                record = cls(**{_FIELD_NAMES.get(key, key): value for key, value in {**json.loads(first_line)}.items()})
            for line in journal:
                record.key = ""
                with suppress(ValueError, TypeError):  # a killed process can leave an incomplete line
                    record.role, name, digest, *source = json.loads(line)
                    record.sources |= {name: source[0]} if source else {}
                    record.written_digests.setdefault(name, []).append(digest)
        return record

    def save(self, path: Path) -> None:
        """Write the record atomically, which discards the journal.

        Args:
            path: The record file.
        """
        write_text(path, json.dumps({_STORED_KEYS.get(name, name): value for name, value in vars(self).items()}))


def append_to_journal(path: Path, *entry: object) -> None:
    """Append a journal line to a record file, which marks the run as unfinished.

    Args:
        path: The record file. It is created if necessary.
        *entry: The role, file name, digest and optional source of a written file, or nothing.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="ascii") as journal:
        journal.write("\n" + json.dumps(entry))


def load_records(directory: str) -> dict[Path, BuildRecord]:
    """Load the records of the steps that wrote to a directory.

    Args:
        directory: The parent of the record directory.

    Returns:
        Each record, by the path of its file.
    """
    record_directory = Path(directory, RECORD_DIRECTORY_NAME)
    names = os.listdir(record_directory) if record_directory.is_dir() else []
    return {
        record_directory / name: BuildRecord.load(record_directory / name)
        for name in names
        if name.endswith(".json") and name[0] != "."
    }


def has_build_record(output: Path) -> bool:
    """Return whether a step has written an output.

    Args:
        output: A file or directory.
    """
    if output.is_dir():
        return bool(load_records(str(output)))
    return any(output.name in record.written_digests for record in load_records(str(output.parent)).values())
