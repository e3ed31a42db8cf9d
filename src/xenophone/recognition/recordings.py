"""Transcribe any number of recordings, of any length, in bounded memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from xenophone.corpora.shards import build_feature_shards
from xenophone.files.audio import AudioError
from xenophone.recognition.chunks import (
    AnalysedSegment,
    Recording,
    RecordingChunk,
    Samples,
    analyse_chunk,
    join_segments,
    map_tasks,
    plan_tasks,
)
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.result import Result
from xenophone.segmentation.segment import Segment
from xenophone.segmentation.vad import STREAM_VAD

__all__ = ["Recording", "Samples", "Transcript", "decode_chunk", "generate_segments", "transcribe_recordings"]

PADDING_SECONDS = 0.2  # around a segment's words, so that playing the segment gives them whole
MAX_JOINED_SEGMENTS = 4  # in one list entry or grammar sentence
MAX_JOINED_SECONDS = 30.0  # duration of one list entry or grammar sentence
CONFIDENCE_TOLERANCE = 0.2  # a smaller difference between a joined result and separate ones is not significant


class Transcript(NamedTuple):
    """All that was recognised in one recording."""

    result: Result  # of the whole recording
    seconds: float  # the recording's duration
    problem: str  # why the recording, or a chunk of it, could not be read
    segments: tuple[Segment, ...]  # those with words, by start time


class _DecodedSegment(NamedTuple):
    segment: Segment  # the decoded time range, without text
    result: Result  # timed from the start of the recording
    problem: str


def transcribe_recordings(
    decoder: Decoder, recordings: Sequence[Recording], same_speaker: bool = False, progress: str = ""
) -> Iterator[Transcript]:
    """Transcribe recordings in parallel.

    Args:
        decoder: The decoder.
        recordings: Files or samples.
        same_speaker: Adapt on all recordings together; otherwise no recording affects another.
        progress: The label of a progress bar on the terminal; empty for none.

    Yields:
        Each recording's transcript in order, as soon as it is complete.
    """
    tasks = plan_tasks(recordings)

    def analyse_task(task: Sequence[RecordingChunk]) -> list[AnalysedSegment]:
        return [segment for chunk in task for segment in analyse_chunk(decoder.model.frontend, chunk)]

    if same_speaker:
        analysed = list(chain.from_iterable(map_tasks(analyse_task, tasks, progress)))
        batches = iter([_decode_segments(decoder, analysed, same_speaker=True)])
    else:
        batches = map_tasks(lambda task: _decode_segments(decoder, analyse_task(task)), tasks, progress)
    for _, group in groupby(chain.from_iterable(batches), lambda decoded: decoded.segment.recording):
        decoded = sorted(group, key=lambda entry: entry.result.start)
        yield Transcript(
            Result.joined([entry.result for entry in decoded]),
            max(entry.segment.end for entry in decoded),
            next((entry.problem for entry in decoded if entry.problem), ""),
            _build_text_segments(decoded),
        )


def generate_segments(
    decoder: Decoder,
    recording: Recording,
    progress: Callable[[float], object] | None = None,
    cancel: threading.Event | None = None,
) -> Iterator[Segment]:
    """Transcribe a recording lazily, decoding only a few chunks ahead of the caller.

    Args:
        decoder: The decoder.
        recording: A file or samples.
        progress: Called in the caller's thread with the fraction (0 to 1) that has been decoded.
        cancel: Any thread may set it to stop the work. Closing the generator stops the work too.

    Yields:
        The segments that have words, by start time.

    Raises:
        AudioError: If the recording cannot be read.
        CancelledError: If cancel is set.
    """
    is_closed = False

    def check_cancelled() -> None:
        if is_closed or (cancel and cancel.is_set()):
            raise CancelledError("The transcription was cancelled.")

    def decode_task(task: Sequence[RecordingChunk]) -> list[_DecodedSegment]:
        analysed = analyse_chunk(decoder.model.frontend, task[0], check_cancelled)
        check_cancelled()
        return _decode_segments(decoder, analysed)

    check_cancelled()
    report_progress, tasks = progress or (lambda _: None), plan_tasks([recording])
    report_progress(0.0)
    batches = map_tasks(decode_task, tasks)
    try:
        for index, batch in enumerate(batches):
            if batch[0].problem:
                raise AudioError(batch[0].problem)
            report_progress((index + 1) / len(tasks))
            for segment in _build_text_segments(sorted(batch, key=lambda entry: entry.result.start)):
                check_cancelled()
                yield segment
    finally:
        is_closed = True


def decode_chunk(decoder: Decoder, chunk: RecordingChunk) -> list[Result]:
    """Decode one chunk of a recording.

    Args:
        decoder: The decoder.
        chunk: The audio, with its start time and channel layout.

    Returns:
        The result of each segment of each speaker, by start time. Audio that is too short gives a rejected one.
    """
    decoded = _decode_segments(decoder, analyse_chunk(decoder.model.frontend, chunk))
    return sorted((entry.result for entry in decoded), key=lambda result: result.start)


def _build_text_segments(decoded: Sequence[_DecodedSegment]) -> tuple[Segment, ...]:
    """Return the segments that have words, each trimmed to its words."""
    return tuple(
        replace(
            segment,
            start=max(segment.start, result.start - PADDING_SECONDS),
            end=min(segment.end, result.end + PADDING_SECONDS),
            text=result.text,
            confidence=result.confidence,
            words=result.timed,
            tags=result.tags,
            language=result.language,
        )
        for segment, result, _ in decoded
        if result.words
    )


def _decode_segments(
    decoder: Decoder, analysed: Sequence[AnalysedSegment], same_speaker: bool = False
) -> list[_DecodedSegment]:
    """Decode segments, which are sorted by recording, then by chunk, channel and time."""
    frontend = decoder.model.frontend
    is_cut = [
        _are_adjacent(analysed[max(0, position - 1) : position + 1]) or _are_adjacent(analysed[position : position + 2])
        for position in range(len(analysed))
    ]
    may_join = decoder.threshold is not None and any(is_cut)  # every list and grammar has a threshold
    if may_join and not decoder.settings.ctm:
        decoder = replace(decoder, settings=replace(decoder.settings, ctm=True))
    results = _decode_each_segment(decoder, analysed, same_speaker)
    if decoder.threshold == 0:  # forces words even on silence, but a pause that was cut out is no utterance
        for index, (_, analysis) in enumerate(analysed):
            if is_cut[index] and STREAM_VAD.is_stationary(frontend.compute_levels(analysis.frames)):
                results[index] = results[index].refused()
    decoded = [_DecodedSegment(s, result, a.error_message) for (s, a), result in zip(analysed, results, strict=True)]
    return _rejoin_utterances(decoder, analysed, decoded, same_speaker) if may_join else decoded


def _decode_each_segment(decoder: Decoder, analysed: Sequence[AnalysedSegment], same_speaker: bool) -> list[Result]:
    """Decode each segment as one utterance, and time the results from the start of their recording."""
    speakers = [f"{'' if same_speaker else segment.recording}{segment.speaker}" for segment, _ in analysed]
    shards = build_feature_shards([analysis for _, analysis in analysed], speakers, decoder.model.frontend)
    indices = (int(key) for shard in shards for key in shard.ids)
    results = dict(zip(indices, chain.from_iterable(map_tasks(decoder.decode_shard, shards)), strict=True))
    return [
        replace(
            results.get(index, Result(rejected=True)).later(segment.start),
            speaker=segment.speaker,
            channel=segment.channel,
        )
        for index, (segment, _) in enumerate(analysed)
    ]


def _are_adjacent(analysed: Sequence[AnalysedSegment]) -> bool:
    """Return whether these are two or more consecutive segments of one channel."""
    segments = [segment for segment, analysis in analysed if not analysis.error_message]
    return len(segments) == len(analysed) > 1 and all(
        (a.recording, a.channel, a.end) == (b.recording, b.channel, b.start) for a, b in pairwise(segments)
    )


def _rejoin_utterances(
    decoder: Decoder, analysed: Sequence[AnalysedSegment], decoded: Sequence[_DecodedSegment], same_speaker: bool
) -> list[_DecodedSegment]:
    """Replace consecutive segments by their union where a pause fell inside one list entry or grammar sentence."""
    frontend = decoder.model.frontend
    is_nonstationary = [
        not STREAM_VAD.is_stationary(frontend.compute_levels(analysis.frames)) for _, analysis in analysed
    ]
    is_low_confidence = [
        is_active and _get_score(entry.result) < 1 - CONFIDENCE_TOLERANCE
        for entry, is_active in zip(decoded, is_nonstationary, strict=True)
    ]
    runs = [
        slice(start, start + length)
        for length in range(MAX_JOINED_SEGMENTS, 1, -1)
        for start in range(len(analysed) - length + 1)
        if is_nonstationary[start]
        and is_nonstationary[start + length - 1]
        and _are_adjacent(members := analysed[start : start + length])
        and members[-1].segment.end - members[0].segment.start <= MAX_JOINED_SECONDS
        # Each union costs a search, so confident segments are only tried in pairs.
        and (any(is_low_confidence[start : start + length]) or (length == 2 and decoder.network.is_finite))
    ]
    if not runs:
        return list(decoded)
    unions = [join_segments(frontend, analysed[run]) for run in runs]
    # candidates[index] holds the start, score and result of each utterance that may end with that segment.
    candidates = [[(index, _get_score(entry.result), entry)] for index, entry in enumerate(decoded)]
    for run, union, result in zip(runs, unions, _decode_each_segment(decoder, unions, same_speaker), strict=True):
        if _is_one_utterance(result, decoded[run], decoder.network.is_finite):
            score = (_get_score(result) + CONFIDENCE_TOLERANCE) * sum(is_nonstationary[run])
            candidates[run.stop - 1].append((run.start, score, _DecodedSegment(union.segment, result, "")))
    best: list[tuple[float, list[_DecodedSegment]]] = [(0.0, [])]  # the best sequence for each prefix
    for utterances in candidates:
        start, score, last = max(utterances, key=lambda utterance: best[utterance[0]][0] + utterance[1])
        best.append((best[start][0] + score, [*best[start][1], last]))
    return best[-1][1]


def _get_score(result: Result) -> float:
    return result.confidence if result.words else 0.0


def _is_one_utterance(union: Result, separate: Sequence[_DecodedSegment], is_finite: bool) -> bool:
    """Return whether the result for the union of segments explains them better than their separate results.

    A graph with repetition accepts any union of accepted segments, so there the union must be clearly better.
    """
    midpoints = [(word.start + word.end) / 2 for word in union.timed]
    speech_segments = [separate[0], *(entry for entry in separate[1:-1] if entry.result.words), separate[-1]]
    if not all(any(entry.segment.start <= time < entry.segment.end for time in midpoints) for entry in speech_segments):
        return False
    confidences = [_get_score(entry.result) for entry in speech_segments]
    mean_confidence = sum(confidences) / len(confidences)
    if is_finite:
        return union.confidence > max(CONFIDENCE_TOLERANCE, mean_confidence - CONFIDENCE_TOLERANCE)
    return union.confidence > max(min(confidences) + CONFIDENCE_TOLERANCE, mean_confidence)
