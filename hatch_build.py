"""Adds Epitran's tables to the wheel, as the data package `xenophone_epitran`.

Epitran cannot be a dependency: it requires editdistance, which has no wheel for this Python and needs a C++ compiler.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

REQUIREMENT = "epitran==1.36.0 --hash=sha256:f0f4c2080a8dcb2cf62f140845554c507cb7ce3975a9b2cb21af68d1282e26fe"
TABLE_PATTERNS = ("map/*.csv", "pre/*.txt", "post/*.txt", "strip/*.csv", "licenses/*")


class EpitranTablesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Download the pinned wheel with pip's configured index, and include its tables and licence."""
        self._staging = tempfile.TemporaryDirectory()
        directory = Path(self._staging.name)
        (directory / "requirements.txt").write_text(REQUIREMENT)
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--requirement", "requirements.txt"]
        if subprocess.run([sys.executable, "-m", "pip", "download", *options], cwd=directory).returncode:
            raise RuntimeError(
                f"Cannot download {REQUIREMENT.split()[0]}. To build offline, set PIP_NO_INDEX=1, and set "
                "PIP_FIND_LINKS to the absolute path of a directory that holds its wheel."
            )
        with zipfile.ZipFile(next(directory.glob("*.whl"))) as archive:
            archive.extractall(directory)
        for pattern in TABLE_PATTERNS:
            for path in directory.rglob(pattern):
                build_data["force_include"][str(path)] = f"xenophone_epitran/{path.parent.name}/{path.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._staging.cleanup()
