"""Where an encoder's weights are looked for: the user's directory, the cache of the hub's client, then the hub."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from xenophone.acoustic.neural.encoders.download import DownloadError
from xenophone.acoustic.neural.encoders.hub import DEFAULT_REVISION, HubRepository
from xenophone.acoustic.neural.encoders.repository import (
    CONFIG_FILE,
    INDEX_FILE,
    WEIGHTS_FILE,
    LocalRepository,
    Repository,
)
from xenophone.files.errors import InputError

DIRECTORY_VARIABLE = "XENOPHONE_ENCODER"

logger = logging.getLogger(__name__)


def read_first_repository[Result](
    name: str, revision: str, cache_directory: Path, read: Callable[[Repository], Result], is_new_encoder: bool = False
) -> Result:
    """Apply read to each copy of a model until one succeeds.

    Args:
        name: Model name on the hub, or absolute path of a directory.
        revision: Commit, branch or tag on the hub; empty for the default branch.
        cache_directory: The locked encoder cache.
        read: Raises InputError if the copy is unsuitable.
        is_new_encoder: True if there is no checksum yet, so that only the copy that name denotes is suitable.

    Returns:
        The result of read.

    Raises:
        InputError: With the problem of each copy, and how to supply the weights without a network.
    """
    problems = []
    with ExitStack() as stack:
        for open_repository in _list_sources(name, revision, cache_directory, stack, is_new_encoder):
            try:
                return read(open_repository())
            except InputError as error:
                problems.append(str(error))
                needs_hint = not is_new_encoder
            except DownloadError as error:
                problems.append(f"The encoder {name} is not on this machine, and fetching it failed: {error}")
                needs_hint = True
    raise InputError("\n".join([*problems, *([_format_hint(name, revision)] if needs_hint else [])]))


def _list_sources(
    name: str, revision: str, cache_directory: Path, stack: ExitStack, is_new_encoder: bool
) -> Iterator[Callable[[], Repository]]:
    is_directory = Path(name).is_absolute()
    if (override := os.environ.get(DIRECTORY_VARIABLE)) and not (is_directory and is_new_encoder):
        logger.info("Reading the encoder %s from %s=%s.", name, DIRECTORY_VARIABLE, override)
        yield partial(LocalRepository, Path(override).expanduser(), revision)
    if is_directory:
        yield partial(LocalRepository, Path(name))
    elif not override:
        revisions = [revision or DEFAULT_REVISION, *([] if is_new_encoder else [DEFAULT_REVISION])]
        for snapshot in dict.fromkeys(filter(None, (_find_snapshot(name, each) for each in revisions))):
            yield partial(LocalRepository, snapshot, snapshot.name)
        yield partial(HubRepository, name, revision, cache_directory, stack, keep_downloads=is_new_encoder)


def _find_snapshot(name: str, revision: str) -> Path | None:
    """Find the directory, named after its commit, in which the hub's client has cached the weights."""
    from huggingface_hub import try_to_load_from_cache

    for file_name in WEIGHTS_FILE, INDEX_FILE:
        with suppress(ValueError):  # an invalid name, which HubRepository reports
            if isinstance(path := try_to_load_from_cache(name, file_name, revision=revision), str):
                return Path(path).parent
    return None


def _format_hint(name: str, revision: str) -> str:
    base = name if Path(name).is_absolute() else f"https://huggingface.co/{name}/resolve/{revision or DEFAULT_REVISION}"
    return (
        f"To use another copy, put {base}/{WEIGHTS_FILE} (or its shards and their index) and {CONFIG_FILE} in a "
        f"directory, and set the environment variable {DIRECTORY_VARIABLE} to that directory."
    )
