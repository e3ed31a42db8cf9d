"""Backup of an output before one from another source replaces it."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from xenophone.files.paths import MAX_NAME_BYTES, shorten_name


def back_up_output(output: Path, files: Sequence[Path]) -> Path:
    """Copy an output to the first free name beside it, such as model~1 or lm~1.arpa.gz.

    Args:
        output: A file or a directory.
        files: The output itself if it is a file, or else the files in it to copy.

    Returns:
        The copy. An identical earlier copy is reused.
    """
    suffix = "" if output.is_dir() else "".join(output.suffixes[-2 if output.suffix == ".gz" else -1 :])
    for number in itertools.count(1):
        backup_suffix = f"~{number}{suffix}"
        stem = shorten_name(output.name.removesuffix(suffix), MAX_NAME_BYTES - len(os.fsencode(backup_suffix)))
        backup = output.with_name(stem + backup_suffix)
        copies = {file: backup / file.relative_to(output) for file in files}
        if not os.path.lexists(backup):
            break
        if all(copy.is_file() and filecmp.cmp(file, copy, shallow=False) for file, copy in copies.items()):
            return backup
    for file, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return backup
