"""Reads one transcript of one recording, in any format, as speaker turns."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from xenophone.corpora.datadir import check_transcript_length
from xenophone.corpora.formats import PLAIN_SUFFIXES
from xenophone.corpora.readers.common import ReaderContext
from xenophone.corpora.readers.timed.labels import parse_timed_labels
from xenophone.corpora.readers.timed.speaker_prefixes import remove_speaker_prefixes, split_speaker_prefixes
from xenophone.corpora.readers.timed.tier_names import DECLARED_ROLES, TierRole, get_role, get_speaker
from xenophone.corpora.readers.timed.tier_selection import select_tiers, validate_distinct_speakers
from xenophone.files.annotations.formats import TIERED_SUFFIXES, read_annotations
from xenophone.files.annotations.tiers import ROUNDING_TOLERANCE_SECONDS, Interval, Tier, TierOrigin
from xenophone.files.audio import AudioError, AudioSource, read_rate_and_duration
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text
from xenophone.phonetics.notation import has_conversation_notation, remove_overlap_brackets

_MAX_PLAIN_BYTES_PER_CHARACTER = 4
_MAX_MARKUP_BYTES_PER_CHARACTER = 400
_MAX_UNSEGMENTED_SECONDS = 40.0  # up to this duration, one speaker's words or only line apply to the whole recording
_MIN_PAUSE_SECONDS = 0.5  # a pause that separates two utterances
_LONG_TURN_SECONDS = 15.0  # beyond this duration, a much shorter pause ends an utterance
_MAX_MARGIN_SECONDS = 0.2  # added before and after a run of words
_MAX_WORD_SECONDS = 0.7  # the median duration of words in running speech is below this
_SUBTITLE_SUFFIXES = (".srt", ".vtt")
# Subtitles have no overlap notation: square brackets, and parentheses around capitals, describe a sound.
_SOUND_CAPTION = re.compile(r"\[([^\W\d][^\[\]()]* [^\[\]()]*)\]|\(([A-ZÀ-Þ][A-ZÀ-Þ ,'-]{3,})\)")


class SpeakerTurn(NamedTuple):
    """One speaker's utterance in a transcript."""

    speaker: str  # empty if the transcript names none
    audio: AudioSource  # the whole recording, or a segment of it
    text: str  # the raw transcript


class TranscriptTooLongError(InputError):
    """A transcript is too long for the duration of its recording."""


def read_turns(path: Path, audio: AudioSource, context: ReaderContext) -> list[SpeakerTurn]:
    """Read a transcript.

    Args:
        path: The transcript, in the format that its suffix names.
        audio: Its recording.
        context: The settings, and the record of the tiers that were read.

    Returns:
        The turns, tier by tier. The list is empty if the transcript has no words.

    Raises:
        TranscriptTooLongError: If the file is too large for the duration of audio.
        InputError: If the file is malformed, or its speech tiers are ambiguous.
    """
    suffix, byte_count = path.suffix.lower(), path.stat().st_size if path.exists() else 0
    if reason := check_transcript_length(
        byte_count // (_MAX_PLAIN_BYTES_PER_CHARACTER if suffix in PLAIN_SUFFIXES else _MAX_MARKUP_BYTES_PER_CHARACTER),
        audio,
    ):
        raise TranscriptTooLongError(format_located_message(path, None, reason))
    if suffix in TIERED_SUFFIXES:
        return _apply_speaker_prefixes(_remove_overlap_brackets(_read_tiered_turns(path, audio, context)), path)
    if suffix not in PLAIN_SUFFIXES:
        tiers = read_annotations(path, context.encoding).tiers
    elif not (labels := parse_timed_labels(text := read_text(path, context.encoding), audio, path)):
        speaker, text = remove_speaker_prefixes(text, path)
        return [SpeakerTurn(speaker, audio, text)] if text.strip() else []
    elif len(labels.intervals) == 1 and _is_short_recording(audio):
        return [SpeakerTurn("", audio, labels.intervals[0].text)]
    else:
        tiers = [labels]
    speech_tiers = _assign_channels([replace(t, speaker=get_speaker(t)) for t in tiers if t.intervals], audio)
    turns = [
        turn
        for tier in speech_tiers
        for turn in _build_turns(tier, speech_tiers, audio, get_role(tier) is TierRole.WORDS)
    ]
    if suffix in _SUBTITLE_SUFFIXES:
        turns = [turn._replace(text=_SOUND_CAPTION.sub(r"((\1\2))", turn.text)) for turn in turns]
    return _apply_speaker_prefixes(turns, path)


def _remove_overlap_brackets(turns: list[SpeakerTurn]) -> list[SpeakerTurn]:
    """Read bracketed phrases as speech if two such turns overlap, or any turn has notation of conversation analysis."""
    spans = sorted((turn.audio.start, turn.audio.end or 0) for turn in turns if "[" in turn.text)
    if not spans:
        return turns
    has_overlap = any(start < end for (_, end), (start, _) in pairwise(spans))
    if has_overlap or any(has_conversation_notation(turn.text) for turn in turns):
        return [turn._replace(text=remove_overlap_brackets(turn.text)) for turn in turns]
    return turns


def _apply_speaker_prefixes(turns: list[SpeakerTurn], path: Path) -> list[SpeakerTurn]:
    """Remove `Name:` prefixes from the turns. They name the speaker of a turn that has none."""
    results = split_speaker_prefixes([turn.text for turn in turns], path, path.suffix.lower() in _SUBTITLE_SUFFIXES)
    return [
        SpeakerTurn(turn.speaker or speaker, turn.audio, text)
        for turn, (speaker, text) in zip(turns, results, strict=True)
        if text
    ]


def _read_tiered_turns(path: Path, audio: AudioSource, context: ReaderContext) -> list[SpeakerTurn]:
    tiers, patterns = read_annotations(path, context.encoding, Path(audio.location)).tiers, context.settings.tier
    selected = select_tiers(tiers, patterns, path)
    selected_names = {tier.name for tier in selected}
    context.read_tier_names.update(selected_names)
    context.unread_tier_names.update(t.name for t in tiers if t.intervals and t.name not in selected_names)
    context.has_inferred_tiers |= not patterns and any(get_role(tier) not in DECLARED_ROLES for tier in selected)
    # The speakers whom --tier leaves out are still in the recording.
    roles, speakers = set(map(get_role, selected)), set(map(get_speaker, selected))
    unselected = [t for t in tiers if patterns and t.intervals and not t.error and t.name not in selected_names]
    others = [tier for tier in unselected if get_role(tier) in roles and get_speaker(tier) not in speakers]
    is_split = len(selected_names) < len(selected)  # one tier holds all the speakers
    all_tiers = _assign_channels(selected if is_split else selected + others, audio)
    if not patterns:
        validate_distinct_speakers(all_tiers, tiers, path)
    turns = []
    for tier in all_tiers[: len(selected)]:
        if tier.joined_intervals:
            turns += _build_turns(replace(tier, intervals=list(tier.joined_intervals)), all_tiers, audio, False)
        else:
            turns += _build_turns(tier, all_tiers, audio, _has_word_intervals(tier, bool(patterns)))
    return turns


def _has_word_intervals(tier: Tier, is_explicit: bool) -> bool:
    """Return whether the intervals are words to be joined into utterances, and not utterances themselves."""
    gaps = [after.start - before.end for before, after in pairwise(tier.intervals)]
    if (role := get_role(tier)) is TierRole.WORDS:
        # A word list is the exception: what lies between its words is not transcribed.
        return tier.origin is not TierOrigin.USER or min(gaps, default=0) < _MIN_PAUSE_SECONDS
    if any(" " in interval.text.strip() for interval in tier.intervals):
        return False
    is_running_speech = (
        min(gaps, default=1) < ROUNDING_TOLERANCE_SECONDS
        and median(i.end - i.start for i in tier.intervals) < _MAX_WORD_SECONDS
    )
    return is_running_speech or (is_explicit and role is not TierRole.SPEECH)


def _assign_channels(tiers: list[Tier], audio: AudioSource) -> list[Tier]:
    if len(tiers) < 2 or any(tier.channel is not None for tier in tiers):
        return tiers
    from xenophone.corpora.readers.timed.tier_channels import detect_tier_channels

    return [
        replace(tier, channel=channel) for tier, channel in zip(tiers, detect_tier_channels(tiers, audio), strict=True)
    ]


def _build_turns(
    tier: Tier, all_tiers: Sequence[Tier], audio: AudioSource, has_word_intervals: bool
) -> list[SpeakerTurn]:
    channel_audio, intervals = replace(audio, channel=tier.channel), tier.intervals
    if has_word_intervals and len(all_tiers) == 1 and _is_short_recording(audio):
        return [SpeakerTurn(tier.speaker, channel_audio, " ".join(interval.text for interval in intervals))]
    if has_word_intervals:
        other_tiers = [other for other in all_tiers if other is not tier and other.channel in (None, tier.channel)]
        intervals = list(
            _iter_phrases(intervals, [interval for other_tier in other_tiers for interval in other_tier.intervals])
        )
    return [
        SpeakerTurn(tier.speaker, replace(channel_audio, start=start, end=end), text) for start, end, text in intervals
    ]


def _is_short_recording(audio: AudioSource) -> bool:
    with suppress(AudioError):
        return read_rate_and_duration(audio)[1] <= _MAX_UNSEGMENTED_SECONDS
    return True


def _iter_phrases(words: Sequence[Interval], other_words: Sequence[Interval]) -> Iterator[Interval]:
    """Yield the runs of words between pauses, with margins that end halfway to any speaker's adjacent word."""
    starts, ends = sorted(i.start for i in [*words, *other_words]), sorted(i.end for i in [*words, *other_words])
    runs: list[list[Interval]] = []
    for word in words:
        if runs:
            run_start, run_end = runs[-1][0].start, runs[-1][-1].end
            is_interrupted = starts[min(bisect_left(starts, run_end - 1e-3), len(starts) - 1)] < word.start - 1e-3
            min_pause = 0.05 if is_interrupted or word.end - run_start > _LONG_TURN_SECONDS else _MIN_PAUSE_SECONDS
        if not runs or word.start - run_end >= min_pause:
            runs.append([])
        runs[-1].append(word)
    for run in runs:
        start, end = run[0].start, max(word.end for word in run)
        before, after = bisect_left(ends, start + 1e-3), bisect_left(starts, end - 1e-3)
        start_margin = min(_MAX_MARGIN_SECONDS, (start - ends[before - 1]) / 2 if before else start)
        end_margin = min(_MAX_MARGIN_SECONDS, (starts[after] - end) / 2 if after < len(starts) else _MAX_MARGIN_SECONDS)
        yield Interval(
            round(start - max(start_margin, 0), 5), round(end + max(end_margin, 0), 5), " ".join(w.text for w in run)
        )
