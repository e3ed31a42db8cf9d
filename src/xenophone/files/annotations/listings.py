"""Timed words and utterances in CTM and JSON files."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import multimode

from xenophone.files.annotations.tiers import Annotations, Interval, Tier
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_lines, read_text

_CONFIDENCE = re.compile(r"[-+]?(\d*[.,]\d+|\d+(?=[eE]))([eE][-+]?\d+)?|NA|<NA>|NaN|-?inf")
_VARIANT_NUMBER = re.compile(r"(?<=\w)\(\d+\)$")  # as in Sphinx's the(2)


def format_channel_name(channel: int | None) -> str:
    """Format a channel index as a CTM channel name.

    Args:
        channel: The index from 0, or None for mono or mixed audio.

    Returns:
        "A" for channel 0, "B" for channel 1 and so on, or "1" for None.
    """
    return "1" if channel is None else chr(ord("A") + channel)


def parse_channel_name(name: str) -> int | None:
    """Parse a CTM channel name.

    Args:
        name: A letter or a number. "A", "1" and "0" are all channel 0.

    Returns:
        The index from 0, or None if name is neither one ASCII letter nor a number.
    """
    if name.isdecimal():
        return max(0, int(name[:3]) - 1)
    return ord(name.upper()) - ord("A") if len(name) == 1 and name.isascii() and name.isalpha() else None


def read_ctm(path: Path, encoding: str) -> Annotations:
    """Read the words of one recording from a CTM file.

    Channels are named A and B, 1 and 2, or 0 and 1. The confidence and any further columns are ignored.

    Args:
        path: The CTM file.
        encoding: Its character encoding.

    Returns:
        A tier of words for each channel.

    Raises:
        InputError: If a line is malformed, or the file contains several recordings.
    """
    rows = [(line_number, line.partition(";;")[0].split()) for line_number, line in read_lines(path, encoding)]
    rows = [(line_number, fields) for line_number, fields in rows if fields]
    trailing_count = max(0, min(multimode(len(fields) for _, fields in rows), default=0) - 5)
    words_by_channel: dict[str, list[Interval]] = defaultdict(list)
    for line_number, fields in rows:
        try:
            start, duration = (float(field.replace(",", ".")) for field in fields[2:4])
            if len(fields) < 5 or not 0 <= start <= start + duration < math.inf:
                raise ValueError
        except ValueError:
            raise InputError(
                format_located_message(path, line_number, "expected file, channel, start, duration and word.")
            ) from None
        word = _VARIANT_NUMBER.sub("", _parse_ctm_word(fields[4:], trailing_count))
        if word != "<eps>":  # Kaldi's label for a pause
            words_by_channel[fields[1].upper()].append(Interval(start, start + duration, word))
    if (recording_count := len({fields[0] for _, fields in rows})) > 1:
        raise InputError(
            format_located_message(path, None, f"it contains {recording_count} recordings. Use one file for each.")
        )
    if len(words_by_channel) == 1 and words_by_channel.keys() <= {"0", "1", "A"}:  # mono, or a mix of all channels
        return Annotations([Tier("words", sorted(words)) for words in words_by_channel.values()])
    tiers = []
    for name, words in words_by_channel.items():
        channel = int(name[:3]) if "0" in words_by_channel and name.isdecimal() else parse_channel_name(name)
        tiers.append(Tier(f"{name} - words", sorted(words), channel=channel))
    return Annotations(tiers)


def _parse_ctm_word(fields: Sequence[str], trailing_count: int) -> str:
    """Return the word at the start of fields, where a correction may have split it into several.

    Args:
        fields: The fields of a line after the duration.
        trailing_count: The number of columns that follow the word in most lines of the file.
    """
    confidence_indices = (index for index, field in enumerate(fields) if index and _CONFIDENCE.fullmatch(field))
    return " ".join(fields[: next(confidence_indices, max(1, len(fields) - trailing_count))])


def read_json(path: Path, encoding: str) -> Annotations:
    """Read a JSON transcript from xenophone, with `utterances`, or from Whisper, with `segments`.

    Args:
        path: The JSON file.
        encoding: Its character encoding.

    Returns:
        A tier for each speaker and channel, and the path under `audio`. Any other JSON has no tiers.

    Raises:
        InputError: If the JSON is invalid, or a segment has no text or invalid times.
    """
    intervals_by_speaker = defaultdict(list)
    try:
        content = json.loads(read_text(path, encoding))
        segments = content.get("utterances") or content.get("segments") if isinstance(content, dict) else None
        for segment in segments or ():
            text = segment["text"] if "text" in segment else " ".join(word["word"] for word in segment["words"])
            start, end, channel = float(segment["start"]), float(segment["end"]), segment.get("channel")
            if not 0 <= start <= end < math.inf or not isinstance(channel, int | None):
                raise TypeError
            if text.strip():
                intervals_by_speaker[str(segment.get("speaker") or ""), channel].append(Interval(start, end, text))
    except json.JSONDecodeError as error:
        raise InputError(
            format_located_message(path, error.lineno, f"not valid JSON: {error.msg}. Correct the line.")
        ) from None
    except KeyError, TypeError, ValueError, AttributeError, RecursionError:
        raise InputError(
            format_located_message(path, None, "each utterance needs a start, a later end and a text.")
        ) from None
    media = (path.parent / audio,) if segments and isinstance(audio := content.get("audio"), str) else ()
    tiers = [
        Tier("transcription", sorted(intervals), speaker, channel=channel_index)
        for (speaker, channel_index), intervals in intervals_by_speaker.items()
    ]
    return Annotations(tiers, media)
