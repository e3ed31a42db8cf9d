"""Implicit dependencies of a result: the installation, and the files that the step opens.

The imports of a grammar, or a table in conf/, therefore need no declaration.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from xenophone.files.paths import is_at_or_under
from xenophone.files.resources import CONF_DIRECTORY, WORLD_MODEL_DIRECTORY
from xenophone.rebuild.contents import list_visible_files, resolve_real_paths
from xenophone.rebuild.record import RECORD_DIRECTORY_NAME

PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
SYSTEM_DIRECTORIES = (
    "/proc",
    "/sys",
    *(os.path.join(os.path.realpath(top), "lib") for top in (sys.prefix, sys.base_prefix)),
)


@cache
def list_library_files() -> list[str]:
    """Return the paths of the package's source files and templates."""
    excluded_paths = [os.path.join(PACKAGE_DIRECTORY, "share"), str(WORLD_MODEL_DIRECTORY)]
    return [
        file for file, _ in list_visible_files(PACKAGE_DIRECTORY, excluded_paths) if file.endswith((".py", ".jinja"))
    ]


@cache
def list_library_versions() -> list[str]:
    """Return the sorted .dist-info names of xenophone and its dependencies, which include their versions.

    Reading the directory names avoids importlib.metadata, which would take 50 ms.
    """
    dist_infos = [info for directory in sys.path if directory for info in Path(directory).glob("*.dist-info")]
    package_metadata = "".join(
        (info / "METADATA").read_text("utf-8") for info in dist_infos if info.match("xenophone-*")
    )
    requirements = re.findall(r"(?m)^Requires-Dist: ([\w.-]+)(?!.*extra ==)", package_metadata)
    names = {re.sub(r"[-.]", "_", name.lower()) for name in ["xenophone", *requirements]}
    return sorted({info.name for info in dist_infos if info.name.partition("-")[0].lower() in names})


@cache
def list_conf_files() -> list[str]:
    """Return the paths of the files in conf/, except the cluster files."""
    return [file for file, _ in list_visible_files(str(CONF_DIRECTORY), [str(CONF_DIRECTORY / "clusters")])]


class FileAccessTracker:
    """A context manager that tracks opened files through Python's audit events."""

    def __enter__(self) -> FileAccessTracker:
        """Start tracking."""
        self.is_active = True
        self._read_names: set[Any] = set()
        self._written_names: set[Any] = set()
        sys.addaudithook(self._handle_audit_event)
        return self

    def __exit__(self, *_: object) -> None:
        """Stop tracking."""
        self.is_active = False  # a hook cannot be removed

    def _handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self.is_active:
            (self._written_names if arguments[2] & os.O_WRONLY else self._read_names).add(arguments[0])

    def list_written_files(self) -> set[str]:
        """Return the absolute paths of the existing files that were opened write-only."""
        return _resolve_existing_files(self._written_names)

    def list_read_files(self) -> set[str]:
        """Return the absolute paths of the user's files and the conf/ files that were read, and of the script."""
        return {file for file in _resolve_existing_files(self._read_names) if _is_data_file(file)} | set(
            _iter_script_files()
        )


def _resolve_existing_files(names: Iterable[Any]) -> set[str]:
    """Return the files among names that still exist, with paths in the form of list_visible_files."""
    files = (os.fsdecode(name) for name in names if not isinstance(name, int))
    return set(filter(os.path.isfile, resolve_real_paths(files, follow_file_links=False)))


@cache
def _get_cache_directory() -> str:
    """Return the user's cache directory, whose files derive from the inputs and may be written while a step runs."""
    import platformdirs

    return os.path.realpath(platformdirs.user_cache_dir("xenophone"))


def _is_data_file(path: str) -> bool:
    if is_at_or_under(path, str(CONF_DIRECTORY)):
        return True
    return not (
        any(is_at_or_under(path, directory) for directory in (*SYSTEM_DIRECTORIES, _get_cache_directory()))
        or path.endswith((".py", ".pyc", ".nbi", ".nbc"))
        or any(
            f"/{name}/" in path.replace(os.sep, "/")
            for name in ("site-packages", "huggingface/hub", RECORD_DIRECTORY_NAME)
        )
        or os.path.basename(path).startswith(".")
    )


def _iter_script_files() -> Iterator[str]:
    """Yield the running script, and the modules that it imported from its directory."""
    script = os.path.realpath(sys.argv[0])
    files = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    if script.endswith(".py") and not is_at_or_under(script, os.path.join(PACKAGE_DIRECTORY, "commands")):
        yield script
        yield from (file for file in files if file and os.path.dirname(file) == os.path.dirname(script))
