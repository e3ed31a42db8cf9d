"""Parses plain transcripts that are timed labels: TIMIT's, HTK's, ESPS's or Audacity's."""

import re
from pathlib import Path

from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.audio import AudioError, AudioSource, read_rate_and_duration
from xenophone.files.errors import InputError, format_located_message

_NUMBER = r"\d+(?:[.,]\d+)?"
_TIMED_LINE = re.compile(rf"({_NUMBER})[ \t]+({_NUMBER})(?:[ \t]+(.*))?")
_ESPS_LINE = re.compile(rf"({_NUMBER})\s+-?\d+(?:\s+(.*))?")  # an end, a colour and a label, after a line with #
_SCORED_LABEL = re.compile(r"(\S+)\s+-?\d+\.\d+(?:\s+(\S+))?.*")  # HTK's label, score, and word on its first phone
_SECONDS_PAIR = re.compile(r"\d+[.,]\d+[ \t]+\d+[.,]\d+(?!\S)")
_CLOCK_PAIR = re.compile(r"\d:\d\d[.,]\d{2,3}\s.*\d:\d\d[.,]\d{2,3}")  # as in subtitles and ELAN's text export
_PAUSE_LABELS = {"sil", "sp", "pau", "h#", "<sil>", "<s>", "</s>", "!enter", "!exit", "sent-start", "sent-end", "_"}
_HTK_TICKS_PER_SECOND = 10**7


def parse_timed_labels(text: str, audio: AudioSource, path: Path) -> Tier | None:
    """Parse a plain transcript as timed labels.

    Args:
        text: The transcript.
        audio: Its recording, whose duration determines the unit of integer times.
        path: The transcript's file, for error messages.

    Returns:
        A tier without pause labels, or None for ordinary text, which may start with numbers that do not fit audio.

    Raises:
        InputError: If text has times, but they are in an unsupported layout or do not fit audio.
    """
    lines = [line.strip() for line in text.split("\n") if line.strip() and not line.startswith("\\\t")]
    if (
        "#" in lines
        and all(esps_matches := [_ESPS_LINE.fullmatch(line) for line in lines[lines.index("#") + 1 :]])
        and esps_matches
    ):
        times = ["0", *(match[1] for match in esps_matches if match)]
        lines = [
            f"{start} {match[1]} {match[2] or ''}".strip()
            for start, match in zip(times, esps_matches, strict=False)
            if match
        ]
    rows = [match.groups("") for line in lines if (match := _TIMED_LINE.fullmatch(line))]
    if len(rows) < len(lines):
        _validate_untimed(text, path)
    if not rows or len(rows) < len(lines) or all(re.fullmatch(r"[\d\s.,]*", label) for *_, label in rows):
        return None
    spans = [(float(start.replace(",", ".")), float(end.replace(",", "."))) for start, end, _ in rows]
    if any(start > end for start, end in spans) or not (
        ticks_per_second := _infer_ticks_per_second(rows, spans, audio, path)
    ):
        return None
    labels = [label for *_, label in rows]
    if all(scored_matches := [_SCORED_LABEL.fullmatch(label) for label in labels]):
        group_index = 2 if any(match[2] for match in scored_matches if match) else 1
        labels = [match[group_index] or "+" for match in scored_matches if match]
    intervals: list[Interval] = []
    for (start, end), label in zip(spans, labels, strict=True):
        if label == "+" and intervals:
            intervals[-1] = intervals[-1]._replace(end=end / ticks_per_second)
        elif label and label.lower() not in _PAUSE_LABELS:
            intervals.append(Interval(start / ticks_per_second, end / ticks_per_second, label))
    return Tier("text" if any(" " in interval.text for interval in intervals) else "words", intervals)


def _validate_untimed(text: str, path: Path) -> None:
    """Raise InputError if text has start and end times, which would otherwise be read as words."""
    lines = [(line_number, line.strip()) for line_number, line in enumerate(text.split("\n"), 1) if line.strip()]
    clock_numbers = [line_number for line_number, line in lines if _CLOCK_PAIR.search(line[:200])]
    if clock_numbers and 4 * len(clock_numbers) >= len(lines):
        hint = "Use the .eaf, .srt or .vtt file itself, or write each line as START END TEXT in seconds."
        raise InputError(
            format_located_message(path, clock_numbers[0], f"its times are in a layout that cannot be read. {hint}")
        )
    if 2 * sum(bool(_SECONDS_PAIR.match(line)) for _, line in lines) >= len(lines):
        line_number = next(
            line_number
            for line_number, line in lines
            if not _TIMED_LINE.fullmatch(line) and not line.startswith("\\\t")
        )
        raise InputError(
            format_located_message(
                path, line_number, "other lines start with two times, but this one does not. Correct or remove it."
            )
        )


def _infer_ticks_per_second(
    rows: list[tuple[str, ...]], spans: list[tuple[float, float]], audio: AudioSource, path: Path
) -> int:
    """Return the number of time units per second, or 0 if the numbers are not times."""
    last_end = max(end for _, end in spans)
    if not all(f"{start}{end}".isdecimal() for start, end, _ in rows):
        return 1
    if last_end < 1000:
        return 0
    try:
        rate, seconds = read_rate_and_duration(audio)
    except AudioError:
        return _HTK_TICKS_PER_SECOND  # arbitrary: the recording is reported when it is used
    # A single line could be a sentence that starts with two numbers, so it must fit more closely.
    min_coverage = 0.15 if len(rows) > 1 or not spans[0][0] else 0.7
    candidates = [ticks for ticks in (1000, rate, _HTK_TICKS_PER_SECOND) if last_end / ticks <= seconds + 0.5]
    matches = [ticks for ticks in candidates if (last_end - spans[0][0]) / ticks >= min_coverage * seconds]
    if not matches and (len(rows) > 2 or not spans[0][0]):
        message = (
            f"its lines start with times, but {last_end:.0f} is not the end of {seconds:.1f} s of audio in samples"
        )
        raise InputError(
            format_located_message(path, None, f"{message}, milliseconds or HTK's units. Correct or remove the times.")
        )
    return matches[0] if matches else 0
