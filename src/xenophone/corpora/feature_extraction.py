"""Extracts a front end's features from recordings of any length, or from samples in memory."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance
from xenophone.features.cepstral.bandwidth import TELEPHONE_HZ, is_narrowband_audio
from xenophone.features.frontend import FrontEnd
from xenophone.files.audio import AudioError, AudioSource, read_audio, read_rate_and_duration, resample_audio
from xenophone.files.channels import limit_peak, to_mono
from xenophone.files.errors import InputError, format_located_message
from xenophone.parallel.pool import map_shards

logger = logging.getLogger(__name__)

MIN_FRAME_COUNT = 3  # shorter audio is an AudioError
CHUNK_SECONDS = 120.0  # long recordings are read in chunks: an hour of stereo at 48 kHz would take 1.4 GB as samples
CHUNK_MARGIN_SECONDS = 1.0  # context that is read on each side of a chunk, and discarded
MAX_SMALL_FILE_BYTES = 1 << 20  # a file of up to this size is too short to need chunks
_MAX_RECORDINGS_PER_TASK = 32
_MAX_LISTED_ERROR_COUNT = 10


@dataclass(frozen=True)
class UtteranceFeatures:
    """The features of one utterance, or the reason why there are none."""

    frames: Floats  # (frame_count, width), before mean normalisation; empty after an error
    frame_sums: Floats  # (width + 1,) the statistics of the speaker's mean: a sum of frames, then their count
    sample_rate: int = 0  # of the recording before resampling, in Hz
    duration_seconds: float = 0.0  # of the audio
    error_message: str = ""  # empty on success
    is_narrowband: bool = False  # whether bands that the front end expects are missing from the audio

    @classmethod
    def from_error(cls, frontend: FrontEnd, error_message: str) -> UtteranceFeatures:
        """Create the features of an unusable recording.

        Args:
            frontend: Gives the width of a frame.
            error_message: The reason why the recording is unusable.

        Returns:
            Features with no frames.
        """
        return cls(np.empty((0, frontend.width), np.float32), np.zeros(frontend.width + 1), error_message=error_message)


def extract_sample_features(samples: Floats, sample_rate: int, frontend: FrontEnd) -> UtteranceFeatures:
    """Compute the features of samples in memory.

    Args:
        samples: Shape (sample_count,) or (sample_count, channel_count). Channels are converted to mono.
        sample_rate: The rate of samples, in Hz.
        frontend: The front end. Its narrowband variant, if it has one, is used for telephone audio.

    Returns:
        The features.

    Raises:
        AudioError: If samples gives fewer than MIN_FRAME_COUNT frames.
    """
    samples = limit_peak(to_mono(samples, sample_rate)) if samples.ndim == 2 else samples
    resampled, narrowband_frontend = resample_audio(samples, sample_rate, frontend.rate), frontend.to_narrowband()
    is_narrowband = narrowband_frontend is not None and (
        sample_rate < 2 * TELEPHONE_HZ or is_narrowband_audio(resampled, frontend.rate)
    )
    frames = (narrowband_frontend if narrowband_frontend and is_narrowband else frontend).compute_features(resampled)
    if len(frames) < MIN_FRAME_COUNT:
        raise AudioError(f"too short: {len(samples) / sample_rate:.3f} s.")
    return UtteranceFeatures(
        frames,
        frontend.compute_mean_statistics(frames),
        sample_rate,
        len(samples) / sample_rate,
        is_narrowband=is_narrowband,
    )


def measure_large_file_seconds(source: AudioSource) -> float:
    """Measure the duration of an audio source that is a large regular file.

    Args:
        source: A recording or a segment of one.

    Returns:
        The duration in seconds. It is 0 for a small file, and for a pipe or a command, which can be read only once.

    Raises:
        AudioError: If the file's header is unreadable.
    """
    is_large = (
        os.path.isfile(source.location)  # noqa: PTH113
        and os.path.getsize(source.location) > MAX_SMALL_FILE_BYTES  # noqa: PTH202
    )
    return read_rate_and_duration(source)[1] if is_large else 0.0


def format_audio_error(source: AudioSource, error: AudioError) -> str:
    """Format an audio error so that it names its recording.

    Args:
        source: The recording.
        error: The error from reading source.

    Returns:
        The error's message, prefixed by source.location unless it already contains that prefix.
    """
    return (
        str(error)
        if format_located_message(source.location, None, "") in str(error)
        else format_located_message(source.location, None, str(error))
    )


def extract_source_features(frontend: FrontEnd, source: AudioSource) -> UtteranceFeatures:
    """Read an audio source and compute its features, in chunks if it is long.

    Args:
        frontend: The front end.
        source: A recording or a segment of one.

    Returns:
        The features. If the audio is unusable, they have an error_message and no frames.
    """
    try:
        if (seconds := measure_large_file_seconds(source)) < 2 * CHUNK_SECONDS:
            return extract_sample_features(*read_audio(source), frontend)
        chunks = list(_iter_chunk_features(source, seconds, frontend))
        frames = np.concatenate([chunk.frames for chunk in chunks])
        return replace(
            chunks[0], frames=frames, frame_sums=frontend.compute_mean_statistics(frames), duration_seconds=seconds
        )
    except AudioError as error:
        return UtteranceFeatures.from_error(frontend, format_audio_error(source, error))


def _iter_chunk_features(source: AudioSource, seconds: float, frontend: FrontEnd) -> Iterator[UtteranceFeatures]:
    chunk_frames, margin_frames = frontend.to_frame_count(CHUNK_SECONDS), frontend.to_frame_count(CHUNK_MARGIN_SECONDS)
    frame_seconds, chunk_count = frontend.shift / frontend.rate, round(seconds / CHUNK_SECONDS)

    def extract_chunk(index: int) -> UtteranceFeatures:
        start, stop, is_last = (
            max(0, index * chunk_frames - margin_frames),
            (index + 1) * chunk_frames,
            index == chunk_count - 1,
        )
        end = source.end if is_last else source.start + (stop + margin_frames) * frame_seconds
        padded = extract_sample_features(
            *read_audio(replace(source, start=source.start + start * frame_seconds, end=end)), frontend
        )
        return replace(padded, frames=padded.frames[index * chunk_frames - start : None if is_last else stop - start])

    return map_shards(extract_chunk, range(chunk_count), local_only=True)


def _extract_batch_features(frontend: FrontEnd, sources: Sequence[AudioSource]) -> list[UtteranceFeatures]:
    return [extract_source_features(frontend, source) for source in sources]


def iter_utterance_features(utterances: Sequence[Utterance], frontend: FrontEnd) -> Iterator[UtteranceFeatures]:
    """Compute the features of utterances in parallel, and log a warning that lists the unusable ones.

    Args:
        utterances: The utterances to read.
        frontend: The front end.

    Yields:
        The features of each utterance in order. Those of an unusable one have an error_message.

    Raises:
        InputError: At the end, if every utterance was unusable.
    """
    batch_size = min(_MAX_RECORDINGS_PER_TASK, 1 + len(utterances) // _MAX_RECORDINGS_PER_TASK)
    batches = [
        [u.audio for u in utterances[start : start + batch_size]] for start in range(0, len(utterances), batch_size)
    ]
    problems = []
    for batch_features in map_shards(partial(_extract_batch_features, frontend), batches, "features"):
        problems += [features.error_message for features in batch_features if features.error_message]
        yield from batch_features
    if problems:
        listing = "\n".join([*problems[:_MAX_LISTED_ERROR_COUNT], *["…"] * (len(problems) > _MAX_LISTED_ERROR_COUNT)])
        if len(problems) == len(utterances):
            raise InputError(f"No recording could be used:\n{listing}")
        logger.warning("Skipped %d of %d recordings:\n%s", len(problems), len(utterances), listing)
