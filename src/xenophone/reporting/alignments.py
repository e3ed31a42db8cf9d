"""Writes an aligned recording as tiers for Praat or ELAN, as CTM or as JSON."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from xenophone.alignment.corpus import AlignedRecording
from xenophone.alignment.result import Aligned
from xenophone.corpora.readers.timed.tier_names import get_speaker_key
from xenophone.corpora.readers.timed.tier_selection import list_speaker_keys
from xenophone.files.annotations.formats import TIERED_SUFFIXES, read_annotations, write_alignment
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.annotations.tiers import ROUNDING_TOLERANCE_SECONDS, Interval, Tier
from xenophone.files.atomic import write_lines, write_text

WORD_COLUMNS = ("recording", "speaker", "word", "start", "end", "score", "status")


def write_aligned_recording(path: Path, recording: AlignedRecording, encoding: str = "utf-8") -> None:
    """Write the words and phones of an aligned recording.

    Args:
        path: The output file, in the format that its suffix names.
        recording: The alignments of its utterances.
        encoding: The character set of the recording's transcript, whose user tiers are copied to a tiered output.
    """
    match path.suffix:
        case ".ctm":
            write_lines(path, _format_ctm_lines(recording))
        case ".json":
            write_text(path, _format_json(recording))
        case _:
            audio_path = Path(recording.utterances[0][0].audio.location)
            base_path = Path(recording.transcript) if recording.transcript else None
            is_tiered = base_path and base_path.suffix.lower() in TIERED_SUFFIXES
            user_tiers = read_annotations(base_path, encoding).tiers if base_path and is_tiered else []
            tiers = list(_iter_tiers(recording, list_speaker_keys(user_tiers)))
            write_alignment(path, tiers, recording.seconds, audio_path, base_path, encoding)


def _iter_tiers(recording: AlignedRecording, speaker_keys: Sequence[str]) -> Iterator[Tier]:
    """Yield a word tier and a phone tier for each speaker, and further pairs where segments overlap.

    Speakers are in the order of speaker_keys, and any others follow in the order in which they first speak.
    """
    speaker_order = [*speaker_keys, *(get_speaker_key(utterance.speaker) for utterance, _ in recording.utterances)]
    tier_segments: dict[tuple[str, int], list[Aligned]] = {}
    for utterance, aligned in recording.utterances:
        layer = 0
        while (segments := tier_segments.setdefault((utterance.speaker, layer), [])) and segments[
            -1
        ].end > aligned.start + ROUNDING_TOLERANCE_SECONDS:
            layer += 1
        segments.append(aligned)
    for (speaker, layer), segments in sorted(
        tier_segments.items(), key=lambda item: (speaker_order.index(get_speaker_key(item[0][0])), item[0])
    ):
        prefix = "" if len(tier_segments) == 1 else f"{speaker} ({layer + 1}) - " if layer else f"{speaker} - "
        words = [Interval(word.start, word.end, word.word) for aligned in segments for word in aligned.words]
        phones = [Interval(phone.start, phone.end, phone.phone) for aligned in segments for phone in aligned.phones]
        yield Tier(f"{prefix}words", words, prefix and speaker)
        yield Tier(f"{prefix}phones", phones, prefix and speaker)


def _format_ctm_lines(recording: AlignedRecording) -> Iterator[str]:
    name = "_".join(recording.name.replace("/", "-").split())
    words = [
        (*(utterance.file_and_channel or (name, format_channel_name(utterance.audio.channel))), word.start, word)
        for utterance, aligned in recording.utterances
        for word in aligned.words
    ]
    for file, channel, start, word in sorted(words):
        yield f"{file} {channel} {start:.3f} {round(word.end, 3) - round(start, 3):.3f} {word.word} {word.score:.3f}"


def _format_json(recording: AlignedRecording) -> str:
    utterances = [
        {
            "id": utterance.id,
            "speaker": utterance.speaker,
            "start": aligned.start,
            "end": aligned.end,
            "score": round(aligned.score, 3),
            "doubts": aligned.doubts,
            "words": [word._asdict() | {"phones": [p._asdict() for p in word.phones]} for word in aligned.entries],
        }
        for utterance, aligned in recording.utterances
    ]
    content = {
        "audio": recording.utterances[0][0].audio.location,
        "seconds": recording.seconds,
        "utterances": utterances,
    }
    return json.dumps(content, ensure_ascii=False, indent=1) + "\n"


def iter_word_rows(recording: AlignedRecording) -> Iterable[Sequence[str]]:
    """Format the words of an aligned recording as table rows.

    Args:
        recording: The alignments of its utterances.

    Yields:
        The cells of WORD_COLUMNS for each word, with times in seconds.
    """
    for utterance, aligned in recording.utterances:
        for word in aligned.entries:
            numbers = f"{word.start:.4f}", f"{word.end:.4f}", f"{word.score:.3f}"
            yield recording.name, utterance.speaker, word.word, *numbers, word.status
