"""One recording's transcript, in each of the formats that `xenophone transcribe` writes."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.files.annotations.cues import split_into_cues
from xenophone.files.annotations.formats import write_annotations
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.annotations.tiers import ROUNDING_TOLERANCE_SECONDS, Interval, Tier
from xenophone.files.atomic import write_lines, write_text
from xenophone.files.paths import make_relative_path
from xenophone.segmentation.segment import Segment, TimedWord

TRANSCRIPT_FORMAT_SUFFIXES = {name: f".{name}" for name in ("txt", "json", "ctm", "srt", "vtt", "textgrid", "eaf")}
TRANSCRIPT_FORMAT_SUFFIXES["textgrid"] = ".TextGrid"


def write_transcript(path: Path, audio_path: Path, duration_seconds: float, segments: Iterable[Segment]) -> None:
    """Write the segments that have text, in the format that the suffix of path names.

    Args:
        path: The output file, with one of TRANSCRIPT_FORMAT_SUFFIXES.
        audio_path: The recording, which some formats link to.
        duration_seconds: The duration of the recording.
        segments: The segments, in any order.
    """
    ordered = sorted((segment for segment in segments if segment.text.strip()), key=lambda segment: segment.start)
    match path.suffix.lower():
        case ".txt":
            write_lines(path, (segment.text for segment in ordered))
        case ".ctm":
            write_lines(path, _format_ctm_lines("_".join(audio_path.stem.split()) or "_", ordered))
        case ".json":
            header = {"audio": make_relative_path(audio_path, path.parent), "seconds": round(duration_seconds, 3)}
            content = header | {"utterances": list(map(_build_json_fields, ordered))}
            write_text(path, json.dumps(content, ensure_ascii=False, indent=1) + "\n")
        case ".srt" | ".vtt":
            cues = [cue for segment in ordered for cue in _split_into_cue_segments(segment)]
            write_annotations(path, _build_tiers(cues), duration_seconds, audio_path)
        case _:
            write_annotations(path, _build_tiers(ordered), duration_seconds, audio_path)


def _split_into_cue_segments(segment: Segment) -> list[Segment]:
    words = [Interval(word.start, word.end, word.word) for word in segment.words]
    cues = split_into_cues(Interval(segment.start, segment.end, segment.text), words)
    return [replace(segment, start=start, end=end, text=text) for start, end, text in cues]


def _format_ctm_lines(name: str, segments: Sequence[Segment]) -> Iterable[str]:
    words = [(format_channel_name(segment.channel), word) for segment in segments for word in segment.words]
    for channel, word in sorted(words, key=lambda entry: (entry[0], entry[1].start)):
        start, end = round(word.start, 3), round(word.end, 3)
        yield f"{name} {channel} {start:.3f} {end - start:.3f} {word.word} {word.confidence:.3f}"


def _build_json_fields(segment: Segment) -> dict[str, object]:
    def round_numbers(timed: Segment | TimedWord) -> dict[str, float]:
        return {name: round(float(getattr(timed, name)), 3) for name in ("start", "end", "confidence")}

    fields = {"text": segment.text, **round_numbers(segment), "speaker": segment.speaker, "channel": segment.channel}
    present_fields = {name: value for name, value in fields.items() if value not in ("", None)}
    return present_fields | {"words": [{"word": word.word, **round_numbers(word)} for word in segment.words]}


def _build_tiers(segments: Sequence[Segment]) -> list[Tier]:
    """Return a tier for each speaker. There is none for the words, so that a correction is made only once."""
    by_speaker: dict[str, list[Interval]] = defaultdict(list)
    for segment in segments:
        intervals = by_speaker[
            segment.speaker or ("" if segment.channel is None else format_channel_name(segment.channel))
        ]
        if (
            intervals and segment.end < intervals[-1].end + 2 * ROUNDING_TOLERANCE_SECONDS
        ):  # a tier cannot hold nested intervals
            intervals[-1] = intervals[-1]._replace(text=f"{intervals[-1].text} {segment.text}")
        else:
            intervals.append(Interval(segment.start, segment.end, segment.text))
    tiers = [
        Tier("transcription" + f"@{speaker}" * bool(speaker), intervals, speaker)
        for speaker, intervals in sorted(by_speaker.items())
    ]
    return tiers or [Tier("transcription", [])]
