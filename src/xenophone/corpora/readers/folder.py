"""Recordings beside transcripts of the same stem, or linked from them, with a directory per speaker.

The speaker is the tier's, or else the first directory level that differs. The splits are train/, dev/ and test/.

    .lab .txt       the words of the whole recording, or timed labels; beside a .lab, a .txt is not read
                    if several lines start with `Name:`, the names are not words
    .TextGrid .eaf  an utterance for each interval of 0.1 s or more; ELAN's media link and time offset are followed
    .srt .vtt       an utterance for each subtitle; WebVTT's <v Name> is the speaker
    .json           the text of each of its utterances (or Whisper's segments), or else its words
    .ctm            the words of each channel

Several transcripts of one recording must agree or cover different time ranges, unless --transcripts selects. Of two
recordings with one stem, the lossless one is read. A TextGrid must be saved as text, and not start before 0 s.
"""

import logging
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.formats import PLAIN_SUFFIXES, TRANSCRIPT_SUFFIXES, is_transcript
from xenophone.corpora.readers.common import ReaderContext, list_subdirectories
from xenophone.corpora.readers.timed.turns import SpeakerTurn, TranscriptTooLongError, read_turns
from xenophone.files.annotations.formats import TIERED_SUFFIXES, read_annotations
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.audio import AUDIO_SUFFIXES, AudioSource
from xenophone.files.directories import split_suffix, walk_directories
from xenophone.files.errors import InputError, format_located_message, quote_text

logger = logging.getLogger(__name__)

_MAX_LOGGED_TIER_COUNT = 20
MIN_INTERVAL_SECONDS = 0.1  # seconds, as in the Montreal Forced Aligner
_METADATA_FILE_PREFIXES = ("readme", "license", "licence", "doubtful.txt")
_TIMIT_REGION = re.compile(r"dr[1-8]", re.IGNORECASE)


@dataclass
class _RecordingFiles:
    """A recording and its transcripts."""

    directory: str  # for a recording outside the corpus, directory and stem are those of its transcript
    stem: str
    location: str
    transcripts: list[Path] = field(default_factory=list)


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read recordings and the transcripts beside them.

    Args:
        path: A directory, a recording or a transcript.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each recording, or for each interval of a timed transcript.

    Raises:
        InputError: If the corpus has splits, but not the requested one.
    """
    split_directories = (
        [] if path.is_file() else context.find_split_items(path, lambda split: list_subdirectories(path, split))
    )
    for root in split_directories if context.has_predefined_split else [path]:
        recordings = _pair_recordings(
            _list_same_stem_files(root) if root.is_file() else dict(context.walk_directory(root)), context
        )
        # Levels common to all recordings, such as wav/, name no speaker.
        common_root = Path(os.path.commonpath({recording.directory for recording in recordings} or [str(root)]))
        for recording in recordings:
            levels = Path(recording.directory).parts[len(common_root.parts) :]
            speaker_levels = levels[1:] if common_root / "/".join(levels[:1]) in split_directories else levels
            speaker_levels = (
                speaker_levels[1:]
                if len(speaker_levels) == 2 and _TIMIT_REGION.fullmatch(speaker_levels[0])
                else speaker_levels
            )
            speaker, name = (
                (speaker_levels or Path(recording.directory).parts[-1:])[0],
                "-".join((*levels, recording.stem)),
            )
            try:
                yield from _iter_utterances(recording, speaker, name, context)
            except TranscriptTooLongError as error:
                context.record_skip(str(error), "too much text for the recording")
            except InputError as error:
                context.malformed.append(str(error))
    if context.unread_tier_names or context.has_inferred_tiers:
        read_names, unread_names = map(_format_tier_names, (context.read_tier_names, context.unread_tier_names))
        logger.info("Tiers read as speech: %s. Not read: %s. --tier chooses others.", read_names, unread_names)


def _format_tier_names(names: set[str]) -> str:
    omitted_count = len(names) - _MAX_LOGGED_TIER_COUNT
    listing = ", ".join(map(quote_text, sorted(names)[:_MAX_LOGGED_TIER_COUNT])) or "none"
    return f"{listing} and {omitted_count} more" if omitted_count > 0 else listing


def has_transcripts(path: Path) -> bool:
    """Check for transcripts, ignoring metadata files such as a readme.

    Args:
        path: A directory, or a file whose siblings of the same stem are checked.

    Returns:
        Whether there is at least one transcript.
    """
    listings = _list_same_stem_files(path).items() if path.is_file() else walk_directories(path)
    return any(
        is_transcript(directory, name) and not name.lower().startswith(_METADATA_FILE_PREFIXES)
        for directory, names in listings
        for name in names
    )


def _list_same_stem_files(path: Path) -> dict[str, list[str]]:
    """Return a recording with the transcripts of its stem, or a transcript with the recordings, by directory."""
    paired_suffixes = TRANSCRIPT_SUFFIXES if path.suffix.lower() in AUDIO_SUFFIXES else AUDIO_SUFFIXES
    siblings = (file for file in path.parent.iterdir() if _to_nfc(file.stem) == _to_nfc(path.stem))
    return {
        str(path.parent): [path.name, *sorted(file.name for file in siblings if file.suffix.lower() in paired_suffixes)]
    }


def _pair_recordings(names_by_directory: dict[str, list[str]], context: ReaderContext) -> list[_RecordingFiles]:
    recordings, unpaired_transcripts = list[_RecordingFiles](), list[Path]()
    for directory, names in names_by_directory.items():
        local_recordings = {
            stem: _RecordingFiles(directory, stem, path)
            for stem, path in context.find_recordings(directory, names).items()
        }
        recordings += local_recordings.values()
        by_stem = {_to_nfc(stem): recording for stem, recording in local_recordings.items()} | local_recordings
        for name in () if context.settings.untranscribed else names:
            stem, suffix = split_suffix(name)
            if suffix in TRANSCRIPT_SUFFIXES and is_transcript(directory, name):
                if recording := by_stem.get(stem) or by_stem.get(_to_nfc(stem)):
                    recording.transcripts.append(Path(directory, name))
                elif not name.lower().startswith(_METADATA_FILE_PREFIXES):
                    unpaired_transcripts.append(Path(directory, name))
    return _add_linked_transcripts(recordings, unpaired_transcripts, context) if unpaired_transcripts else recordings


def _add_linked_transcripts(
    recordings: list[_RecordingFiles], transcripts: list[Path], context: ReaderContext
) -> list[_RecordingFiles]:
    """Add each transcript to the recording that it, or a transcript of the same stem, links to."""
    links: dict[Path, list[Path]] = defaultdict(list)
    for path in (path for path in transcripts if path.suffix.lower() in (".eaf", ".json")):
        try:
            links[path.with_suffix("")] += read_annotations(path, context.encoding).media
        except InputError as error:
            context.malformed.append(str(error))
    by_file = {os.path.realpath(recording.location): recording for recording in recordings}
    for path in transcripts:
        media_paths = links[path.with_suffix("")]
        if not (media := next(filter(os.path.isfile, media_paths), None)):
            detail = f", and its link to {quote_text(media_paths[0].name)} leads nowhere" if media_paths else ""
            context.skip_entry(path, None, "no recording has this name", detail)
            continue
        if (real_path := os.path.realpath(media)) not in by_file:
            recordings.append(by_file.setdefault(real_path, _RecordingFiles(str(path.parent), path.stem, real_path)))
        by_file[real_path].transcripts.append(path)
    return recordings


def _iter_utterances(
    recording: _RecordingFiles, speaker: str, name: str, context: ReaderContext
) -> Iterator[Utterance]:
    audio, suffixes = AudioSource(recording.location), re.findall(r"\w+", context.settings.transcripts.lower())
    transcripts = [path for path in recording.transcripts if not suffixes or path.suffix.lower()[1:] in suffixes]
    if context.settings.untranscribed:
        yield context.create_utterance(speaker, name, audio, None)
    elif not transcripts:
        context.skip_entry(audio.location, None, "no .lab, .txt, .TextGrid, .eaf or other transcript has this name")
    key = ""
    for path, turns in _read_consistent_transcripts(transcripts, audio, context).items():
        if not turns:
            context.skip_entry(audio.location, None, "its transcript has no words", f" ({path.name})")
        for turn_speaker, segment, text in turns:
            if segment.end is None:
                yield replace(
                    context.create_utterance(turn_speaker or speaker, name, segment, text), transcript_path=str(path)
                )
                continue
            if segment.end - segment.start < MIN_INTERVAL_SECONDS - 1e-6:
                detail = f": {quote_text(text[:40])} at {segment.start:g} s of {quote_text(Path(audio.location).name)}"
                context.skip_entry(path, None, f"an interval is shorter than {MIN_INTERVAL_SECONDS} s", detail)
                continue
            utterance = context.create_utterance(
                turn_speaker or speaker, f"{name}-{round(segment.start * 1000):08d}", segment, text
            )
            key = key or context.create_recording_key(name)
            utterance = replace(utterance, recording=key, transcript_path=str(path))
            if segment.channel is not None:
                channel_label = format_channel_name(segment.channel)
                utterance = replace(
                    utterance, recording=f"{key}-{channel_label}", file_and_channel=(key, channel_label)
                )
            yield utterance


def _read_consistent_transcripts(
    transcripts: Sequence[Path], audio: AudioSource, context: ReaderContext
) -> dict[Path, list[SpeakerTurn]]:
    """Read transcripts that agree or cover different time ranges. Any could be the corrected one, so others raise."""
    ordered = sorted(transcripts, key=lambda path: TRANSCRIPT_SUFFIXES.index(path.suffix.lower()))
    plain = [path for path in ordered if path.suffix.lower() in PLAIN_SUFFIXES]
    tiered = [path for path in ordered if context.settings.tier and path.suffix.lower() in TIERED_SUFFIXES]
    accepted: dict[Path, list[SpeakerTurn]] = {}
    for path in tiered or plain[:1] + ordered[len(plain) :]:  # a .lab is the normalised form of its .txt
        try:
            turns = read_turns(path, audio, context)
        except InputError as error:
            if not accepted or path.suffix.lower() == ".eaf":
                raise
            context.record_skip(str(error), "a second transcript that cannot be read")
            continue
        overlapping_path = next(
            (other for other, other_turns in accepted.items() if _have_overlap(turns, other_turns)), None
        )
        if (
            overlapping_path
            and turns
            and accepted[overlapping_path]
            and _list_sorted_words(turns) != _list_sorted_words(accepted[overlapping_path])
        ):
            hint = f"Keep one, or say which to read, as in --transcripts {path.suffix[1:].lower()}."
            raise InputError(
                format_located_message(path, None, f"its words differ from those of {overlapping_path.name}. {hint}")
            )
        if not overlapping_path or len(turns) > len(accepted[overlapping_path]):
            accepted = {other: other_turns for other, other_turns in accepted.items() if other != overlapping_path} | {
                path: turns
            }
    return accepted


def _have_overlap(first: Sequence[SpeakerTurn], second: Sequence[SpeakerTurn]) -> bool:
    def is_start_before_end(turns: Sequence[SpeakerTurn], other_turns: Sequence[SpeakerTurn]) -> bool:
        return min(turn.audio.start for turn in turns) < max(turn.audio.end or float("inf") for turn in other_turns)

    return not (first and second) or (is_start_before_end(first, second) and is_start_before_end(second, first))


def _list_sorted_words(turns: Sequence[SpeakerTurn]) -> list[str]:
    """Return the normalised words, sorted because overlapping speakers leave their order undefined."""
    words = (word for turn in turns for word in _to_nfc(turn.text).casefold().split())
    return sorted(filter(None, ("".join(c for c in word if unicodedata.category(c)[0] in "LMN") for word in words)))


def _to_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
