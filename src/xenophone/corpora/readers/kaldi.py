"""A Kaldi data directory, or a parent of ones named train, dev and test, perhaps under data/. Ids are not changed.

The tables' names may start with that of their directory, as in train/train_wav.scp. Lines may have any order. A
relative path is tried from the directory, its three parents, then the current directory, and then without its first
component. A sox, flac, sph2pipe, ffmpeg or cat command that only converts a file is read without running it. Any other
needs --allow-commands true, which runs it once and stores its audio in command_audio/. Entries such as wav.ark:123 are
not read. A reco2file_and_channel gives each side of a call a separate channel.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from xenophone.corpora.datadir import Utterance, scan_data_dir
from xenophone.corpora.readers.common import ReaderContext


def _get_table_prefix(directory: Path) -> str:
    prefix = f"{directory.resolve().name}_"
    return prefix if (directory / f"{prefix}wav.scp").exists() and not (directory / "wav.scp").exists() else ""


def _is_data_dir(directory: Path) -> bool:
    return (directory / f"{_get_table_prefix(directory)}wav.scp").exists()


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read one or more Kaldi data directories.

    Args:
        path: A data directory, a file in one, or the parent of the splits' directories.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        The usable utterances of the requested split.

    Raises:
        InputError: If the corpus has splits, but not the requested one.
    """
    directory = path.parent if path.is_file() else path
    split_directories = []
    if not _is_data_dir(directory):
        root = (
            directory / "data"
            if _is_data_dir(directory / "data/train") and not _is_data_dir(directory / "train")
            else directory
        )
        split_directories = context.find_split_items(
            directory, lambda split: list(filter(_is_data_dir, root.glob(split)))
        )
    for data_directory in split_directories or [directory]:
        scan = scan_data_dir(
            data_directory, context.encoding, context.settings.allow_commands, _get_table_prefix(data_directory)
        )
        context.malformed += scan.malformed
        for line in scan.unpaired:
            context.record_skip(line, "an id that is missing from another table")
        for line in scan.unusable:
            context.record_skip(line, "no segment, an empty one, or too much text")
        # Two splits may use one id for different recordings or utterances.
        keys = {
            key: context.create_unique_name("recording", key)
            for key in sorted({utterance.recording for utterance in scan.utterances})
            if key
        }
        for utterance in scan.utterances:
            yield replace(
                utterance,
                id=context.create_unique_name("utterance", utterance.id),
                recording=keys.get(utterance.recording, ""),
            )
