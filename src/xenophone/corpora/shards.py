"""Shards of speech, the unit of work of every pass. They depend on the data alone, never on the number of jobs."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.arrays import Bools, Floats, Ints, compute_offsets
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.feature_extraction import UtteranceFeatures, iter_utterance_features
from xenophone.corpora.feature_store import FEATURE_ARCHIVE_FILE, read_feature_index, read_frames
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.features.cepstral.projection import project_features
from xenophone.features.frontend import FrontEnd
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError

TARGET_SHARD_COUNT = 24  # unless the shards' size would be outside the following limits
MIN_SHARD_FRAMES = 6_000  # lower limit of the target size
MAX_SHARD_FRAMES = 120_000  # upper limit of the target size
MAX_SPEAKER_GROUP_FRAMES = 40_000  # frames of one speaker that use one transform
SHORT_SPEAKER_GROUP_FRAMES = 1000  # fewer frames than this support only a small transform
MAX_CACHED_FEATURE_BYTES = int(os.environ.get("XENOPHONE_FEATURE_MB", 1024)) << 20

_frame_cache: dict[tuple[str, bytes], Floats] = {}


class StoredFrames(NamedTuple):
    """The location of utterances' frames in a feature archive."""

    archive_path: Path  # a feats.ark file
    digest: str  # identifies the archive's contents
    byte_offsets: Ints  # (utterance_count,)


@dataclass(frozen=True)
class Shard:
    """The utterances of one task, in speaker groups: runs by one speaker that use one transform.

    A shard is small enough to send to a worker, which reads the frames from shared storage.
    """

    ids: tuple[str, ...]  # the utterance ids
    frame_offsets: Ints  # (utterance_count + 1,) each utterance's first frame, then the frame count
    speaker_group_offsets: Ints  # (group_count + 1,) each group's first utterance, then the utterance count
    speakers: tuple[str, ...]  # the speaker of each group
    means: Floats  # (utterance_count, width) subtracted from each utterance's frames
    source: StoredFrames | Floats  # the frames' location, or the frames, shape (frame_count, width)
    is_narrowband: bool = field(default=False, kw_only=True)  # whether the audio has telephone bandwidth

    @property
    def frame_count(self) -> int:
        """The total number of frames."""
        return int(self.frame_offsets[-1])

    @property
    def has_short_speaker_groups(self) -> bool:
        """Whether the groups have under SHORT_SPEAKER_GROUP_FRAMES. Short and long groups are never in one shard."""
        return bool(self.frame_offsets[self.speaker_group_offsets[1]] < SHORT_SPEAKER_GROUP_FRAMES)

    def list_utterance_slices(self) -> list[slice]:
        """Return the range of frames of each utterance."""
        return [slice(*pair) for pair in pairwise(self.frame_offsets.tolist())]

    def list_slices_by_speaker_group(self) -> list[list[slice]]:
        """Return, for each speaker group, the range of frames of each of its utterances."""
        slices = self.list_utterance_slices()
        return [slices[start:stop] for start, stop in pairwise(self.speaker_group_offsets.tolist())]

    def list_speaker_group_slices(self) -> list[slice]:
        """Return the range of frames of each speaker group."""
        return [slice(*pair) for pair in pairwise(self.frame_offsets[self.speaker_group_offsets].tolist())]

    def load_normalised_frames(self) -> Floats:
        """Return the front end's frames minus the means, shape (frame_count, width)."""
        frames = _load_cached_frames(self.source) if isinstance(self.source, StoredFrames) else self.source
        return frames - np.repeat(self.means, np.diff(self.frame_offsets), axis=0)

    def compute_features(self, projection: Floats, transforms: Floats | None = None) -> Floats:
        """Compute the features that a model scores.

        Args:
            projection: The model's projection of spliced frames. If it is empty, the normalised frames are returned.
            transforms: An affine transform for each speaker group, shape (group_count, dimension, dimension + 1).

        Returns:
            The features, shape (frame_count, dimension).
        """
        return project_features(
            self.load_normalised_frames(), self.frame_offsets, projection, self.speaker_group_offsets, transforms
        )


def _load_cached_frames(stored: StoredFrames) -> Floats:
    """Read frames, and cache them up to MAX_CACHED_FEATURE_BYTES. The rest are read again in every pass."""
    key = stored.digest, stored.byte_offsets.tobytes()
    if (frames := _frame_cache.get(key)) is None:
        frames = read_frames(stored.archive_path, stored.byte_offsets)
        if sum(cached.nbytes for cached in list(_frame_cache.values())) + frames.nbytes <= MAX_CACHED_FEATURE_BYTES:
            _frame_cache[key] = frames
    return frames


@dataclass(frozen=True)
class Speech:
    """Utterances with their frames, on disk or in memory."""

    frontend: FrontEnd  # the front end that computed the frames
    utterances: Sequence[Utterance]  # including any that were unreadable
    frame_counts: Ints  # (utterance_count,) 0 for an unreadable utterance
    means: Floats  # (utterance_count, width) subtracted from each utterance's frames
    source: StoredFrames | list[Floats]  # the frames' location, or each utterance's frames
    narrowband_mask: Bools  # (utterance_count,) whether the audio has telephone bandwidth

    def build_shards(self, utterance_indices: Sequence[int] | None = None) -> list[Shard]:
        """Divide utterances into shards by speaker. Those without frames are omitted.

        Args:
            utterance_indices: The utterances to include; by default, all.

        Returns:
            The shards. The speaker groups of each are all narrowband or all wideband, and all short or all long.
        """
        usable_indices = [
            index
            for index in (range(len(self.frame_counts)) if utterance_indices is None else utterance_indices)
            if self.frame_counts[index]
        ]
        target_size = int(
            np.clip(self.frame_counts[usable_indices].sum() // TARGET_SHARD_COUNT, MIN_SHARD_FRAMES, MAX_SHARD_FRAMES)
        )
        shards: list[list[list[int]]] = []
        groups = [(group, int(self.frame_counts[group].sum())) for group in self._iter_speaker_groups(usable_indices)]
        for group_type in product((False, True), repeat=2):
            current_size = target_size
            for group, frame_count in groups:
                if (self.narrowband_mask[group[0]], frame_count < SHORT_SPEAKER_GROUP_FRAMES) == group_type:
                    if current_size >= target_size:
                        shards.append([])
                        current_size = 0
                    shards[-1].append(group)
                    current_size += frame_count
        return [self._build_shard(groups) for groups in shards]

    def _iter_speaker_groups(self, utterance_indices: Sequence[int]) -> Iterator[list[int]]:
        def get_group_key(index: int) -> tuple[str, bool]:
            return self.utterances[index].speaker, bool(self.narrowband_mask[index])

        for _, group in groupby(sorted(utterance_indices, key=get_group_key), get_group_key):
            indices = np.array(list(group))
            group_count = min(len(indices), -(-self.frame_counts[indices].sum() // MAX_SPEAKER_GROUP_FRAMES))
            # Assigned round-robin, since neighbouring utterances often contain the same words.
            yield from (indices[start::group_count].tolist() for start in range(group_count))

    def _build_shard(self, speaker_groups: list[list[int]]) -> Shard:
        indices = [index for group in speaker_groups for index in group]
        if isinstance(self.source, StoredFrames):
            source: StoredFrames | Floats = self.source._replace(byte_offsets=self.source.byte_offsets[indices])
        else:
            source = np.concatenate([self.source[index] for index in indices])
        return Shard(
            ids=tuple(self.utterances[index].id for index in indices),
            frame_offsets=compute_offsets(self.frame_counts[indices]),
            speaker_group_offsets=compute_offsets([len(group) for group in speaker_groups]),
            speakers=tuple(self.utterances[group[0]].speaker for group in speaker_groups),
            means=self.means[indices],
            source=source,
            is_narrowband=bool(self.narrowband_mask[indices[0]]),
        )


def _compute_means(utterances: Sequence[Utterance], frame_sums: Floats, frontend: FrontEnd) -> Floats:
    speaker_indices = np.unique([utterance.speaker for utterance in utterances], return_inverse=True)[1]
    return frontend.compute_means(frame_sums, speaker_indices)


def build_speech(
    utterances: Sequence[Utterance], utterance_features: Sequence[UtteranceFeatures], frontend: FrontEnd
) -> Speech:
    """Combine utterances with features in memory, and compute the means to subtract.

    Args:
        utterances: The utterances.
        utterance_features: The features of each utterance.
        frontend: The front end that computed them.

    Returns:
        The speech.
    """
    frame_counts = np.array([len(features.frames) for features in utterance_features])
    narrowband_mask = np.array([features.is_narrowband for features in utterance_features])
    means = _compute_means(utterances, np.array([features.frame_sums for features in utterance_features]), frontend)
    return Speech(
        frontend, utterances, frame_counts, means, [features.frames for features in utterance_features], narrowband_mask
    )


def extract_speech_features(utterances: Sequence[Utterance], frontend: FrontEnd) -> Speech:
    """Compute the features of utterances from their audio, without storing them.

    Args:
        utterances: The utterances.
        frontend: The front end.

    Returns:
        The speech, with its frames in memory.

    Raises:
        InputError: If no recording is usable.
    """
    return build_speech(utterances, list(iter_utterance_features(utterances, frontend)), frontend)


def build_feature_shards(
    utterance_features: Sequence[UtteranceFeatures], speakers: Sequence[str], frontend: FrontEnd
) -> list[Shard]:
    """Divide features in memory into shards.

    Args:
        utterance_features: The features of each utterance. Those with an error are omitted.
        speakers: The speaker of each utterance.
        frontend: The front end that computed the features.

    Returns:
        The shards, whose ids are indices into utterance_features, as strings.
    """
    utterances = [Utterance(str(index), speaker, AudioSource("")) for index, speaker in enumerate(speakers)]
    return build_speech(utterances, utterance_features, frontend).build_shards() if utterance_features else []


def load_speech(data_directory: Path, frontend: FrontEnd | None = None) -> Speech:
    """Load a data directory's stored features, or recompute them in memory if they are stale or incompatible.

    Args:
        data_directory: The directory.
        frontend: The front end that a model requires; by default, that of the stored features.

    Returns:
        The speech.

    Raises:
        InputError: If the directory is malformed, or frontend is None and it has no features of its utterances.
    """
    utterances = read_data_dir(data_directory)
    if (index := read_feature_index(data_directory, utterances)) is not None:
        frontend = frontend or index.frontend
        is_compatible = isinstance(frontend, Mfcc) and frontend == replace(index.frontend, normalise=frontend.normalise)
        if is_compatible and index.narrowband_mask is not None and index.is_up_to_date(utterances):
            stored = StoredFrames((data_directory / FEATURE_ARCHIVE_FILE).absolute(), index.digest, index.byte_offsets)
            means = _compute_means(utterances, index.frame_sums, frontend)
            return Speech(frontend, utterances, index.frame_counts, means, stored, index.narrowband_mask)
    if frontend is None:
        raise InputError(f"{data_directory} has no features of its present utterances. Run steps/make_mfcc.py on it.")
    return extract_speech_features(utterances, frontend)
