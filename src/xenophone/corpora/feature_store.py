"""A data directory's cepstra: Kaldi's feats.ark and feats.scp, and an index of how they were computed.

    feats.ark, feats.scp  float matrices of cepstra, before normalisation and deltas
    feats.index.npz       the front end, each utterance's frame count, offset and sums, and each recording's checksum
    feats.skipped         the utterances that could not be read, with the reason

Other programs' features are not read, since a model must be able to compute its input itself. If a directory's features
are missing, stale or of another front end, a step recomputes them from the audio.
"""

import hashlib
import logging
import os
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path

import numpy as np

from xenophone.arrays import Bools, Floats, Ints
from xenophone.components import from_stored_values, stored_as
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.feature_extraction import iter_utterance_features
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.files.archive import open_array_archive, write_arrays
from xenophone.files.atomic import replace_file, write_lines
from xenophone.files.errors import InputError
from xenophone.parallel.pool import map_shards

logger = logging.getLogger(__name__)

FEATURE_ARCHIVE_FILE = "feats.ark"
FEATURE_INDEX_FILE = "feats.index.npz"
SKIPPED_FEATURES_FILE = "feats.skipped"
WIDEBAND_RATE_HZ = 16000
NARROWBAND_RATE_HZ = 8000
_RECORDINGS_PER_TASK = 100  # recordings in a task


@dataclass(frozen=True)
class FeatureIndex:
    """The contents of feats.index.npz. An unreadable utterance has a frame count of 0."""

    frontend: Mfcc  # the front end that computed the features
    frame_counts: Ints = field(metadata=stored_as("frames"))  # (utterance_count,)
    frame_sums: Floats = field(metadata=stored_as("sums"))  # (utterance_count, width + 1)
    byte_offsets: Ints = field(metadata=stored_as("positions"))  # (utterance_count,) in the archive
    digest: str  # identifies the archive's contents
    # (recording_count, 3) size, modification time and checksum; None in files of the first release
    fingerprints: Ints | None = field(default=None, metadata=stored_as("recordings"))
    narrowband_mask: Bools | None = field(default=None, metadata=stored_as("narrow"))  # (utterance_count,)

    def is_up_to_date(self, utterances: Sequence[Utterance]) -> bool:
        """Check that no recording has changed. Only files with a new size or modification time are read.

        Args:
            utterances: The utterances that the index describes.

        Returns:
            Whether every recording that still exists has its stored contents.
        """
        locations = _list_locations(utterances)
        return (
            self.fingerprints is not None
            and len(locations) == len(self.fingerprints)
            and all(
                _get_size_and_mtime(location) in ((size, mtime), (0, 0)) or _compute_checksum(location) == checksum
                for location, (size, mtime, checksum) in zip(locations, self.fingerprints.tolist(), strict=True)
            )
        )


def _get_size_and_mtime(location: str) -> tuple[int, int]:
    """Return a file's size in bytes and modification time in ns, or zeros for a command or a missing file."""
    try:
        status = os.stat(location)  # noqa: PTH116 (pathlib would triple the time)
    except OSError, ValueError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _compute_checksum(location: str) -> int:
    checksum = 0
    if _get_size_and_mtime(location)[0]:  # reading a pipe would consume its data
        with suppress(OSError), open(location, "rb") as file:  # noqa: PTH123
            while block := file.read(1 << 16):
                checksum = zlib.crc32(block, checksum)
    return checksum


def _compute_fingerprints(locations: Sequence[str]) -> list[tuple[int, int, int]]:
    return [(*_get_size_and_mtime(location), _compute_checksum(location)) for location in locations]


def _list_locations(utterances: Sequence[Utterance]) -> list[str]:
    return list(dict.fromkeys(utterance.audio.location for utterance in utterances))


class _NarrowbandAudioError(Exception):
    """A recording's sample rate is too low for wideband features."""

    pass


def make_features(data_directories: Sequence[Path], frontend: Mfcc, reference_directory_count: int = 1) -> None:
    """Compute and store the features of data directories, all at one sample rate.

    Args:
        data_directories: The directories to read and to write to.
        frontend: The front end. If its rate is 0, the rate is 16 kHz, or 8 kHz if a reference recording is below 16
            kHz.
        reference_directory_count: How many of the first data_directories contain the reference recordings.

    Raises:
        InputError: If a directory is malformed or has no usable recording, or frontend is invalid.
    """
    utterances_by_directory = {directory: read_data_dir(directory) for directory in data_directories}
    try:
        for index, (directory, utterances) in enumerate(utterances_by_directory.items()):
            requires_wideband = not frontend.rate and index < reference_directory_count
            _write_features(
                directory, utterances, replace(frontend, rate=frontend.rate or WIDEBAND_RATE_HZ), requires_wideband
            )
    except _NarrowbandAudioError as reason:
        logger.info("Using 8 kHz, because %s.", reason)
        make_features(data_directories, replace(frontend, rate=NARROWBAND_RATE_HZ))


def _write_features(
    data_directory: Path, utterances: Sequence[Utterance], frontend: Mfcc, requires_wideband: bool
) -> None:
    import kaldiio  # its licence is restrictive, so using a model must never load it

    frontend.validate("the front end")
    paths = _list_locations(utterances)
    batches = [paths[start : start + _RECORDINGS_PER_TASK] for start in range(0, len(paths), _RECORDINGS_PER_TASK)]
    fingerprints = list(chain.from_iterable(map_shards(_compute_fingerprints, batches, local_only=True)))
    frame_counts, frame_sums, narrowband_mask, byte_offsets, skipped, digest = [], [], [], [], [], hashlib.sha256()
    with replace_file(data_directory / FEATURE_ARCHIVE_FILE) as path, path.open("wb") as archive:
        for utterance, features in zip(utterances, iter_utterance_features(utterances, frontend), strict=True):
            if requires_wideband and 0 < features.sample_rate < WIDEBAND_RATE_HZ:
                raise _NarrowbandAudioError(f"{utterance.audio.location} has {features.sample_rate} Hz")
            frame_counts.append(len(features.frames))
            narrowband_mask.append(features.is_narrowband)
            frame_sums.append(features.frame_sums)
            byte_offsets.append(archive.tell() + len(utterance.id.encode()) + 1)
            if features.error_message:
                skipped.append(f"{utterance.id} {features.error_message}")
            else:
                kaldiio.save_ark(archive, {utterance.id: features.frames})
        digest.update(np.array(frame_sums).tobytes())
    location, ids = (data_directory / FEATURE_ARCHIVE_FILE).absolute(), [utterance.id for utterance in utterances]
    write_lines(
        data_directory / "feats.scp",
        (
            f"{key} {location}:{offset}"
            for key, offset, frame_count in zip(ids, byte_offsets, frame_counts, strict=True)
            if frame_count
        ),
    )
    write_lines(data_directory / SKIPPED_FEATURES_FILE, skipped)
    header = {"frontend": asdict(frontend), "audio": _compute_audio_digest(utterances), "digest": digest.hexdigest()}
    columns = {
        "frames": frame_counts,
        "sums": frame_sums,
        "narrow": narrowband_mask,
        "positions": byte_offsets,
        "recordings": fingerprints,
    }
    write_arrays(
        data_directory / FEATURE_INDEX_FILE, header, {name: np.array(values) for name, values in columns.items()}
    )
    minutes = sum(frame_counts) * frontend.frame_shift_ms / 60000
    logger.info(
        "%s: %d utterances, %.1f minutes at %d Hz.", data_directory, len(ids) - len(skipped), minutes, frontend.rate
    )


def _compute_audio_digest(utterances: Sequence[Utterance]) -> str:
    """Hash each id's file name and time range. Directories are excluded, so that a corpus can be moved."""
    lines = (
        f"{u.id} {os.path.basename(u.audio.location)} {u.audio.start} {u.audio.end}"  # noqa: PTH119
        + "".join(f" {value}" for value in (u.audio.channel, u.audio.rate) if value is not None)
        for u in utterances
    )
    return hashlib.sha256(os.fsencode("\n".join(lines))).hexdigest()


def read_feature_index(data_directory: Path, utterances: Sequence[Utterance]) -> FeatureIndex | None:
    """Read the index of a data directory's stored features.

    Args:
        data_directory: The directory.
        utterances: Its current utterances.

    Returns:
        The index, or None unless the directory has features of exactly these utterances.
    """
    if not ((data_directory / FEATURE_INDEX_FILE).is_file() and (data_directory / FEATURE_ARCHIVE_FILE).is_file()):
        return None
    with open_array_archive(data_directory / FEATURE_INDEX_FILE) as (header, arrays):
        if header["audio"] != _compute_audio_digest(utterances):
            return None
        values = {"frontend": Mfcc(**header["frontend"]), "digest": header["digest"], **arrays}
        return from_stored_values(FeatureIndex, values)


def read_frames(archive_path: Path, byte_offsets: Ints) -> Floats:
    """Read and concatenate matrices of a Kaldi archive.

    Only kaldiio's matrix reader is used, because its general reader unpickles data.

    Args:
        archive_path: A feats.ark file.
        byte_offsets: The start of each matrix, shape (utterance_count,).

    Returns:
        The frames, shape (frame_count, width).

    Raises:
        InputError: If the archive is damaged.
    """
    import kaldiio

    matrices = []
    try:
        with archive_path.open("rb") as file:
            for offset in byte_offsets:
                file.seek(offset)
                matrices.append(kaldiio.matio.read_matrix_or_vector(file))
    except ValueError, AssertionError, struct.error:
        raise InputError(f"{archive_path} is damaged. Run steps/make_mfcc.py on its directory again.") from None
    return np.concatenate(matrices)
