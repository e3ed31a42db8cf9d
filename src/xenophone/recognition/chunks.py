"""Read recordings of any length in bounded memory, and convert them to segments with their features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xenophone.arrays import Floats
from xenophone.corpora.feature_extraction import (
    MIN_FRAME_COUNT,
    UtteranceFeatures,
    extract_sample_features,
    format_audio_error,
    measure_large_file_seconds,
)
from xenophone.features.frontend import FrontEnd
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.audio import AudioError, AudioSource, read_channels, read_header
from xenophone.files.channels import limit_peak, to_mono
from xenophone.parallel.execution import limit_blas_threads
from xenophone.parallel.pool import get_job_count, map_shards
from xenophone.segmentation.pauses import find_lowest_energy_time, segment_long_audio, segment_short_audio
from xenophone.segmentation.segment import Segment
from xenophone.segmentation.speaker_channels import (
    ChannelLayout,
    SpeakerChannel,
    find_channel_layout,
    separate_speakers,
)

MAX_SHORT_SECONDS = 30.0  # a recording up to this long is analysed whole, and its frames are cut afterwards
CHUNK_SECONDS = 90.0  # target duration of a long recording's chunks
MAX_CUT_SHIFT_SECONDS = 4.0  # distance that a chunk boundary may move to reach a pause
MAX_BATCH_SIZE = 24  # short recordings per task
MAX_EXCERPT_COUNT = 40  # excerpts from which a long recording's channel layout is estimated
EXCERPT_SECONDS = 5.0  # duration of each excerpt


class Samples(NamedTuple):
    """A recording in memory."""

    values: Floats  # (sample_count,) or (sample_count, channel_count)
    rate: int  # sample rate in Hz


Recording = AudioSource | Samples


class RecordingChunk(NamedTuple):
    """A whole recording, or a time range of a long one that begins and ends in a pause."""

    recording: int  # index among the recordings of one call
    audio: Recording  # the chunk's time range of the recording
    start: float = 0.0  # seconds into the recording
    is_whole: bool = True  # the chunk is the entire recording
    layout: ChannelLayout | None = None  # of the recording, unless is_whole


class AnalysedSegment(NamedTuple):
    """A segment with its features, or with the reason why its chunk could not be read."""

    segment: Segment  # timed from the start of the recording
    analysis: UtteranceFeatures  # the features, or an error message


def map_tasks[Task, Output](
    function: Callable[[Task], Output], tasks: Sequence[Task], progress: str = ""
) -> Iterator[Output]:
    """Map a function over tasks on threads. A single task is not run as a shard, so that it can use all cores.

    Args:
        function: Called once for each task.
        tasks: The arguments of function.
        progress: The label of a progress bar on the terminal; empty for none.

    Returns:
        The outputs, in the order of tasks.
    """
    if len(tasks) != 1:
        return map_shards(function, tasks, progress, local_only=True)
    with limit_blas_threads():
        return iter([function(tasks[0])])


def plan_tasks(recordings: Sequence[Recording]) -> list[list[RecordingChunk]]:
    """Split long recordings into chunks, and batch short ones, since setting up a search takes time.

    Args:
        recordings: Files or samples.

    Returns:
        The tasks in recording order. Each is one chunk of a long recording, or up to MAX_BATCH_SIZE whole recordings.
    """
    batch_size = min(MAX_BATCH_SIZE, 1 + len(recordings) // (8 * get_job_count()))
    tasks: list[list[RecordingChunk]] = []
    for index, audio in enumerate(recordings):
        source = audio if isinstance(audio, Samples) else replace(audio, allow_truncated=True)
        for chunk in _split_recording(index, source):
            if chunk.is_whole and tasks and tasks[-1][-1].is_whole and len(tasks[-1]) < batch_size:
                tasks[-1].append(chunk)
            else:
                tasks.append([chunk])
    return tasks


def analyse_chunk(
    frontend: FrontEnd, chunk: RecordingChunk, check_cancelled: Callable[[], None] = lambda: None
) -> list[AnalysedSegment]:
    """Read a chunk, separate its speakers' channels, cut them at pauses and compute their features.

    Args:
        frontend: Computes the features.
        chunk: From plan_tasks.
        check_cancelled: Called before each segment; it may raise to stop the work.

    Returns:
        The segments by channel, then by time. If the chunk cannot be read, one with an `error_message`.
    """
    try:
        frames, rate = _read_frames(chunk.audio)
        is_short = chunk.is_whole and len(frames) <= MAX_SHORT_SECONDS * rate
        layout = find_channel_layout(frames, rate) if chunk.is_whole else chunk.layout
        if layout:
            signals = list(separate_speakers(frames, rate, layout))
        else:
            selected_channel = None if isinstance(chunk.audio, Samples) else chunk.audio.channel
            signals = [SpeakerChannel(selected_channel, limit_peak(np.ascontiguousarray(to_mono(frames, rate))))]

        def analyse_range(samples: Floats) -> UtteranceFeatures:
            check_cancelled()
            return extract_sample_features(samples, rate, frontend)

        analysed = []
        for channel, samples, is_active, is_muted in signals:
            segments = (segment_short_audio if is_short else segment_long_audio)(samples, rate, is_muted)
            if is_active is not None and not is_short:  # always retain the last segment: it ends the chunk
                segments = [s for s in segments[:-1] if is_active[_get_sample_range(s, rate)].any()] + segments[-1:]
            if is_short:
                analyses = _slice_analysis(frontend, analyse_range(samples), segments)
            else:
                analyses = list(map_tasks(analyse_range, [samples[_get_sample_range(s, rate)] for s in segments]))
            speaker = format_channel_name(channel) if layout else ""
            for segment, analysis in zip(segments, analyses, strict=True):
                start, end = chunk.start + segment.start, chunk.start + segment.end
                labelled = Segment(start, end, speaker=speaker, channel=channel, recording=chunk.recording)
                analysed.append(AnalysedSegment(labelled, analysis))
    except AudioError as error:
        problem = str(error) if isinstance(chunk.audio, Samples) else format_audio_error(chunk.audio, error)
        segment = Segment(chunk.start, chunk.start, recording=chunk.recording)
        return [AnalysedSegment(segment, UtteranceFeatures.from_error(frontend, problem))]
    return analysed


def join_segments(frontend: FrontEnd, adjacent: Sequence[AnalysedSegment]) -> AnalysedSegment:
    """Join adjacent segments of one channel, without computing their features again.

    Args:
        frontend: The front end that computed the features.
        adjacent: One or more contiguous segments, in time order.

    Returns:
        One segment that spans all of adjacent, with their concatenated frames.
    """
    segment = replace(adjacent[0].segment, end=adjacent[-1].segment.end)
    frames = np.concatenate([analysis.frames for _, analysis in adjacent])
    return AnalysedSegment(segment, _replace_frames(frontend, adjacent[0].analysis, frames, segment))


def _slice_analysis(
    frontend: FrontEnd, recording_features: UtteranceFeatures, segments: Sequence[Segment]
) -> list[UtteranceFeatures]:
    if len(segments) == 1:
        return [recording_features]
    starts = [
        min(round(s.start * frontend.rate / frontend.shift), len(recording_features.frames) - MIN_FRAME_COUNT)
        for s in segments
    ]
    slices = np.split(recording_features.frames, starts[1:])
    return [
        _replace_frames(frontend, recording_features, frames, s) for frames, s in zip(slices, segments, strict=True)
    ]


def _replace_frames(
    frontend: FrontEnd, analysis: UtteranceFeatures, frames: Floats, segment: Segment
) -> UtteranceFeatures:
    return replace(
        analysis,
        frames=frames,
        frame_sums=frontend.compute_mean_statistics(frames),
        duration_seconds=segment.end - segment.start,
    )


def _get_sample_range(segment: Segment, rate: int) -> slice:
    return slice(round(segment.start * rate), round(segment.end * rate))


def _split_recording(index: int, audio: Recording) -> list[RecordingChunk]:
    def find_cut(nominal_time: float) -> float:
        start = nominal_time - MAX_CUT_SHIFT_SECONDS
        frames, rate = _read_frames(_select_time_range(audio, start, start + 2 * MAX_CUT_SHIFT_SECONDS))
        return start + find_lowest_energy_time(to_mono(frames, rate), rate)

    try:
        seconds = len(audio.values) / audio.rate if isinstance(audio, Samples) else measure_large_file_seconds(audio)
        if (chunk_count := round(seconds / CHUNK_SECONDS)) < 2:
            return [RecordingChunk(index, audio)]
        cuts = list(
            map_shards(
                find_cut,
                [chunk_index * seconds / chunk_count for chunk_index in range(1, chunk_count)],
                local_only=True,
            )
        )
        layout = find_recording_layout(audio)
    except AudioError:  # reading it whole reports the cause
        return [RecordingChunk(index, audio)]
    ranges = pairwise([0.0, *cuts, None])
    return [
        RecordingChunk(
            index, _select_time_range(audio, start_seconds or 0.0, end_seconds), start_seconds or 0.0, False, layout
        )
        for start_seconds, end_seconds in ranges
    ]


def find_recording_layout(audio: Recording) -> ChannelLayout | None:
    """Group the channels of a recording by speaker, reading only excerpts of a long one.

    Args:
        audio: A regular file or samples.

    Returns:
        The layout, or None if the channels should be decoded as one, or audio selects a channel.

    Raises:
        AudioError: If the file cannot be read.
    """
    if isinstance(audio, Samples):
        seconds, channel_count = len(audio.values) / audio.rate, audio.values[:1].size
    elif audio.channel is None:
        _, seconds, channel_count = read_header(audio)
    else:
        return None
    if channel_count < 2:
        return None
    if seconds <= CHUNK_SECONDS:
        return find_channel_layout(*_read_frames(audio))
    starts = np.linspace(0, seconds - EXCERPT_SECONDS, min(MAX_EXCERPT_COUNT, int(seconds / EXCERPT_SECONDS)))
    ranges = [_select_time_range(audio, start, start + EXCERPT_SECONDS) for start in starts.tolist()]
    excerpts, rates = zip(*map_shards(_read_frames, ranges, local_only=True), strict=True)
    return find_channel_layout(np.concatenate(excerpts), rates[0])


def _select_time_range(audio: Recording, start: float, end: float | None) -> Recording:
    if isinstance(audio, Samples):
        return audio._replace(values=audio.values[round(start * audio.rate) : end and round(end * audio.rate)])
    return replace(audio, start=audio.start + start, end=audio.end if end is None else audio.start + end)


def _read_frames(audio: Recording) -> tuple[Floats, int]:
    """Return the selected channel or all channels, shape (frame_count, channel_count), and their rate in Hz."""
    if isinstance(audio, Samples):
        return audio.values if audio.values.ndim == 2 else audio.values[:, None], audio.rate
    frames, rate = read_channels(replace(audio, channel=None))
    if audio.channel is None:
        return frames, rate
    if not 0 <= audio.channel < frames.shape[1]:
        raise AudioError(f"has no channel {audio.channel}; its {frames.shape[1]} count from 0.")
    return frames[:, audio.channel, None], rate
