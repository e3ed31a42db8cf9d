"""The record of a pretrained model's training data. It accompanies the model and its results, for use in reports."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from xenophone.corpora.datadir import Utterance
from xenophone.files.text import read_lines

TRAINING_RECORD_FILE = "trained_on.tsv"  # in a model directory or a decode directory
_HEADER_LINE = "# set\tlanguage, or none for a pretrained encoder\tchecksums of the speakers' names\n"


class TrainingSet(NamedTuple):
    """The training data of one data set in one language.

    Attributes:
        name: Name of the data set, or of the pretrained encoder.
        language: Language code; empty for a pretrained encoder, whose training data is unknown.
        speakers: Speaker checksums; see `compute_speaker_checksum`.
    """

    name: str
    language: str
    speakers: frozenset[str]


def compute_speaker_checksum(speaker: str) -> str:
    """Compute the checksum that replaces a speaker's name, so that a distributed model holds no names.

    Args:
        speaker: Speaker ID.

    Returns:
        The CRC-32, as eight hexadecimal digits.
    """
    return f"{zlib.crc32(speaker.encode(errors='replace')):08x}"


def build_training_record(encoder_name: str, data_sets: Sequence[tuple[str, Sequence[Utterance]]]) -> dict[str, bytes]:
    """Build the training record of a neural model.

    Args:
        encoder_name: Hub name or directory of the pretrained encoder.
        data_sets: Name and utterances of each training set.

    Returns:
        The content of TRAINING_RECORD_FILE under that name, for `Model.files`.
    """
    lines = [_HEADER_LINE, f"{Path(encoder_name).name}\t\t\n"]
    for name, utterances in data_sets:
        for language in sorted({u.language for u in utterances}):
            checksums = sorted({compute_speaker_checksum(u.speaker) for u in utterances if u.language == language})
            lines.append(f"{name}\t{language or 'und'}\t{' '.join(checksums)}\n")
    return {TRAINING_RECORD_FILE: "".join(lines).encode()}


def select_training_record(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Select the training record, which remains valid in another language.

    Args:
        files: A model's additional files, by name.

    Returns:
        The entry for TRAINING_RECORD_FILE, if there is one.
    """
    return {name: content for name, content in files.items() if name == TRAINING_RECORD_FILE}


def read_training_sets(directory: Path) -> list[TrainingSet]:
    """Read a training record.

    Args:
        directory: A model directory or a decode directory.

    Returns:
        One entry for each line of the record; empty if directory has none.
    """
    lines = read_lines(directory / TRAINING_RECORD_FILE) if (directory / TRAINING_RECORD_FILE).is_file() else []
    rows = ([*line.split("\t"), "", ""] for _, line in lines if not line.startswith("# "))
    return [TrainingSet(name, language, frozenset(checksums.split())) for name, language, checksums, *_ in rows]
