"""Reading and writing of SubRip (.srt) and WebVTT (.vtt) files. Only WebVTT can name the speaker."""

import html
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pysubs2

from xenophone.files.annotations.cues import wrap_cue_text
from xenophone.files.annotations.tiers import Annotations, Interval, Tier
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text

_NUMBERED_TIMING = re.compile(r"^[ \t]*\d+[ \t]*\n[ \t]*\d[\d:.,]*[ \t]*-->", re.MULTILINE)
# A line of times, even with a mistyped arrow.
_TIMING = re.compile(r"^[ \t]*\d[\d:.,]*[ \t]*--?>|^\n(?:\d+[ \t]*\n)?\d+:\d[\d:.,]*[^\w\n]+\d+:\d\d", re.MULTILINE)
_MAX_TRANSITION_MILLISECONDS = 50  # automatic captions show the scrolled line alone for a moment
_LINE_BREAK = re.compile(r"\\[Nnh]|(?i:<br\s*/?>)")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_RUBY_TEXT = re.compile(r"<r([tp])(?:\.[^<>]*)?>.*?(?:</r\1>|(?=</ruby>)|$)", re.IGNORECASE)  # a reading aid
# SubRip has no escapes. A word joiner, which is invisible, stops players from parsing these characters as markup.
_WORD_JOINER = "\u2060"
_SUBRIP_SYNTAX = re.compile(r"<(?=[^<>]*>)|&(?=[#\w])|--(?=>)")
_MARKUP = re.compile(
    r"</?(?:[ibusvcp]|font|ruby|rb|lang|span|div|em|strong|small|big|sub|sup)(?:[.\s][^<>]*)?>|<[\d:.]+>"
    r"|\{(?:\\|[ycfsp]:)[^{}]*\}|\{/?[ibu]\}",
    re.IGNORECASE,
)


def read_subtitles(path: Path, encoding: str) -> Annotations:
    """Read the text of each cue, without markup.

    Args:
        path: The .srt or .vtt file.
        encoding: Its character encoding.

    Returns:
        A tier for each speaker of a WebVTT voice span, and one for text without a speaker.

    Raises:
        InputError: If a cue's timing line is malformed.
    """
    text, subtitle_format = _NUMBERED_TIMING.sub(r"\n\g<0>", read_text(path, encoding)), path.suffix.lower()[1:]
    text = re.sub(r"\n\s*\n", "\n\n", text).lstrip()
    with warnings.catch_warnings(action="ignore"):  # the check below reports what pysubs2 warns of
        cues = pysubs2.SSAFile.from_string(text, subtitle_format, keep_html_tags=True)
    timing_count = len(_TIMING.findall(text))
    if len(cues) < timing_count or (not cues and text.strip() and not text.startswith("WEBVTT")):
        example = "00:00:01{0}000 --> 00:00:02{0}500".format("." if subtitle_format == "vtt" else ",")
        raise InputError(format_located_message(path, None, f"each subtitle needs a line of times, such as {example}."))
    intervals_by_speaker = defaultdict(list)
    if subtitle_format == "vtt":
        for cue in cues:
            cue.text = cue.text.split(r"\N\N")[0]  # pysubs2 appends notes and cue ids
    _remove_scrolled_lines(cues)
    for cue in cues:
        spans = ["", *_VOICE.split(_LINE_BREAK.sub(" ", cue.text))]
        for speaker, span in zip(spans[::2], spans[1::2], strict=True):
            if words := html.unescape(_MARKUP.sub("", _RUBY_TEXT.sub("", span))).replace(_WORD_JOINER, "").strip():
                intervals_by_speaker[html.unescape(speaker).strip()].append(
                    Interval(cue.start / 1000, cue.end / 1000, words)
                )
    return Annotations(
        [Tier("transcription", sorted(intervals), speaker) for speaker, intervals in intervals_by_speaker.items()]
    )


def _remove_scrolled_lines(cues: Sequence[pysubs2.SSAEvent]) -> None:
    """Remove in place each first line that repeats the previous cue's last, if most cues scroll in this way."""
    lines = [[_MARKUP.sub("", line).strip() for line in cue.text.split(r"\N")] for cue in cues]
    scrolled_indices = [
        index
        for index in range(1, len(cues))
        if cues[index].start <= cues[index - 1].end
        and lines[index][0] == lines[index - 1][-1]
        and (len(lines[index]) > 1 or cues[index].duration <= _MAX_TRANSITION_MILLISECONDS)
    ]
    if 2 * len(scrolled_indices) > len(cues):
        for index in scrolled_indices:
            cues[index].text = cues[index].text.partition(r"\N")[2]


def format_subtitles(tiers: Sequence[Tier], subtitle_format: str) -> str:
    """Format each interval as a cue of one or two lines.

    Args:
        tiers: The tiers, whose intervals are merged in time order.
        subtitle_format: "srt" or "vtt".

    Returns:
        The text of the file.
    """
    cues = pysubs2.SSAFile()
    for (start, end, text), speaker in sorted((i, tier.speaker) for tier in tiers for i in tier.intervals):
        speaker_tag = f"<v {_escape_text(speaker, subtitle_format)}>" if speaker and subtitle_format == "vtt" else ""
        lines = (_escape_text(line, subtitle_format) for line in wrap_cue_text(text))
        cues.append(pysubs2.SSAEvent(round(start * 1000), round(end * 1000), speaker_tag + r"\N".join(lines)))
    return cues.to_string(subtitle_format, keep_ssa_tags=True)


def _escape_text(text: str, subtitle_format: str) -> str:
    text = re.sub(r"\{(?=\S)|\\", rf"\g<0>{_WORD_JOINER}", text)  # many players interpret SSA's {\an8} and \N
    return html.escape(text, False) if subtitle_format == "vtt" else _SUBRIP_SYNTAX.sub(rf"\g<0>{_WORD_JOINER}", text)
