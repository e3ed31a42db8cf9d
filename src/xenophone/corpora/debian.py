"""Fetches Debian's speech packages and unpacks them, without installing anything."""

import logging
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from xenophone.files.errors import InputError

logger = logging.getLogger(__name__)


def unpack_packages(packages: Sequence[str], cache_directory: Path) -> Path:
    """Download and unpack Debian packages, unless cache_directory already has them.

    Args:
        packages: The packages' names. The last one names the result.
        cache_directory: The parent of the result.

    Returns:
        The root of a tree with the packages' files. It is created atomically.

    Raises:
        InputError: If apt-get or dpkg is missing or fails.
    """
    tree = cache_directory.absolute() / packages[-1]
    if tree.is_dir():
        return tree
    hint = f"Or unpack {' and '.join(packages)} into one directory yourself, and name it with --corpora."
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise InputError(f"Fetching this corpus needs apt-get and dpkg: run it on Debian or Ubuntu. {hint}")
    logger.info("Fetching %s into %s.", ", ".join(packages), tree)
    cache_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=cache_directory, prefix=".partial.") as temporary_name:
        staging_directory = Path(temporary_name).absolute()
        try:
            subprocess.run(["apt-get", "download", *packages], cwd=staging_directory, check=True, capture_output=True)
            for archive in sorted(staging_directory.glob("*.deb")):
                subprocess.run(["dpkg", "-x", archive, staging_directory / "tree"], check=True, capture_output=True)
        except subprocess.CalledProcessError as error:
            stderr_text = error.stderr.decode(errors="replace").strip()
            raise InputError(f"{error.cmd[0]} failed: {stderr_text}\nRun apt-get update. {hint}") from None
        if not tree.is_dir():
            (staging_directory / "tree").rename(tree)
    return tree
