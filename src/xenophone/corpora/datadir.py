"""Kaldi data directories. Data that Kaldi has no file for goes in utt2lang, utt2kind and reco2format.

wav.scp      a recording's id and its absolute path, or a file:// URI for a path that a line cannot represent
text         an utterance's id and its words; an id that would repeat another ends in ~2
utt2spk      an utterance's speaker
segments     an utterance's recording, start and end, if it is not a whole one
utt2lang     an utterance's language
utt2kind     an utterance's SpeechDat corpus code
reco2format  a recording's channel and, if it has no header, its coding
skipped.txt  each file that was skipped, and why
synthetic    labels generated speech, and is copied to every directory derived from this one
"""

import logging
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from xenophone.corpora.recordings import KaldiTable, format_audio_format, format_scp_entry, read_recordings
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.atomic import remove_output, write_lines
from xenophone.files.audio import MIN_AUDIO_SECONDS, AudioError, AudioSource, read_rate_and_duration
from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.text import read_lines

SKIPPED_FILE = "skipped.txt"  # lists what preparation skipped, and why
# Limit: characters of a transcript, before those allowed for its duration.
MAX_BASE_CHARACTERS = 10_000
# Limit: additional characters of a transcript for each second of its recording.
MAX_CHARACTERS_PER_SECOND = 100  # fast speech has about 25

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Utterance:
    """A recording or a segment of one, with its speaker and transcript."""

    id: str  # unique within a data directory, and without whitespace
    speaker: str  # the speaker's id, as in utt2spk
    audio: AudioSource  # the file, and the range and channel to read
    words: tuple[str, ...] | None = None  # the transcript, or None if the utterance is untranscribed
    language: str = ""  # as in utt2lang; empty if unknown
    corpus_code: str = ""  # the SpeechDat corpus code, as in utt2kind
    gender: str = ""  # "m" or "f"; empty if unknown
    recording: str = ""  # the key in wav.scp, if the utterance is a segment
    file_and_channel: tuple[str, str] | None = None  # as in reco2file_and_channel
    transcript_path: str = field(default="", compare=False)  # the file of its words, if it has a separate one

    @property
    def ctm_names(self) -> tuple[str, str]:
        """The file name and the channel name that identify the utterance's recording in a CTM file."""
        return self.file_and_channel or (self.recording or self.id, format_channel_name(self.audio.channel))


class DataDirScan(NamedTuple):
    """The usable utterances of a data directory, and a message for each other line."""

    utterances: list[Utterance]  # sorted by id
    malformed: list[str]  # lines and files that cannot be parsed
    unpaired: list[str]  # ids that are missing from another table
    unusable: list[str]  # lines that are well formed, but skipped


def describe_excess_length(character_count: int, duration_seconds: float) -> str:
    """Compare the length of a transcript with the limit for its recording's duration.

    Args:
        character_count: The length of the transcript.
        duration_seconds: The duration of the recording.

    Returns:
        An error message if the transcript is too long, or else "".
    """
    if character_count <= (max_count := MAX_BASE_CHARACTERS + MAX_CHARACTERS_PER_SECOND * duration_seconds):
        return ""
    return (
        f"the transcript is too long: {duration_seconds:.1f} s allow {max_count:.0f} characters. "
        "Check that it is the right one."
    )


def check_transcript_length(character_count: int, audio: AudioSource) -> str:
    """Check that a transcript is not too long for its audio.

    Args:
        character_count: The length of the transcript.
        audio: The recording. Its header is read only if character_count exceeds MAX_BASE_CHARACTERS.

    Returns:
        An error message if the transcript is too long or that header is unreadable, or else "".
    """
    try:
        return (
            describe_excess_length(character_count, read_rate_and_duration(audio)[1])
            if character_count > MAX_BASE_CHARACTERS
            else ""
        )
    except AudioError as error:
        return f"the transcript is long, and its recording unreadable: {error}"


def read_transcripts(path: Path, encoding: str = "utf-8") -> dict[str, tuple[str, ...]]:
    """Read a Kaldi `text` file, or any other table whose lines are an id and its words.

    Args:
        path: The file.
        encoding: Its character set.

    Returns:
        The words of each id, in the order of the lines.

    Raises:
        InputError: If the file is unreadable or an id is repeated.
    """
    problems: list[str] = []
    table = _read_table(path, encoding, problems)
    raise_problems(problems)
    return {key: tuple(value.split()) for key, (_, value) in table.items()}


def write_transcripts(path: Path, transcripts: Mapping[str, Sequence[str]]) -> None:
    """Write a Kaldi `text` file, sorted by id.

    Args:
        path: The output file.
        transcripts: The words of each utterance id.
    """
    write_lines(path, (" ".join((key, *transcripts[key])) for key in sorted(transcripts)))


def strip_speed_prefix(name: str) -> str:
    """Remove the prefix, such as "sp0.9-", that steps/perturb_speed.py gives a copy.

    Args:
        name: A speaker id or an utterance id.

    Returns:
        The id of the original.
    """
    return re.sub(r"^sp[\d.]+-", "", name)


def read_data_dir(data_directory: Path, encoding: str = "utf-8") -> list[Utterance]:
    """Read the utterances of a Kaldi data directory. Unusable lines are skipped with a warning.

    Args:
        data_directory: A directory with at least a wav.scp.
        encoding: The character set of its tables.

    Returns:
        The utterances, sorted by id.

    Raises:
        InputError: If any line is malformed or unpaired, or no utterance is usable. The message lists the lines.
    """
    utterances, malformed, unpaired, unusable = scan_data_dir(data_directory, encoding)
    raise_problems(malformed + unpaired + ([] if utterances else unusable))
    if unusable:
        logger.warning(
            "Left out %d lines. utils/validate_data_dir.py lists them. The first is %s", len(unusable), unusable[0]
        )
    return utterances


def scan_data_dir(
    data_directory: Path, encoding: str = "utf-8", allow_commands: bool = False, prefix: str = ""
) -> DataDirScan:
    """Read a data directory's tables, and collect every problem instead of raising.

    Args:
        data_directory: The data directory.
        encoding: Character set of the tables.
        allow_commands: Whether shell commands in wav.scp may be run later.
        prefix: Start of every table's file name, such as "train_" for train_wav.scp and train_text.

    Returns:
        The usable utterances, and a message for each line that is malformed, unpaired or unusable.
    """

    def get_path(name: str) -> Path:
        return data_directory / f"{prefix}{name}"

    if not get_path("wav.scp").is_file():
        description = "is not a data directory: it has no wav.scp" if data_directory.exists() else "does not exist"
        return DataDirScan(
            [], [f"{data_directory} {description}. Check the path, or make it with local/prepare_corpus.py."], [], []
        )
    malformed: list[str] = []
    unpaired: list[str] = []
    unusable: list[str] = []

    def read_table(name: str, field_count: int | None = None) -> KaldiTable:
        path = get_path(name)
        return _read_table(path, encoding, malformed, field_count) if path.exists() else {}

    channel_table = read_table("reco2file_and_channel", 2)
    recordings = read_recordings(
        data_directory, read_table("wav.scp"), read_table("reco2format"), channel_table, malformed, allow_commands
    )
    index_name = "segments" if get_path("segments").exists() else "wav.scp"
    if index_name == "segments":
        entries = _read_segments(get_path(index_name), read_table(index_name), recordings, malformed)
        for key in sorted(recordings.keys() - {recording for _, _, recording in entries.values()}):
            unusable.append(
                format_located_message(
                    get_path("wav.scp"), recordings[key][0], f"{quote_text(key)} has no line in segments."
                )
            )
    else:
        entries = {key: (line_number, audio, "") for key, (line_number, audio) in recordings.items()}
    text, speakers, genders = read_table("text"), read_table("utt2spk", 1), read_table("spk2gender", 1)
    languages, corpus_codes = read_table("utt2lang", 1), read_table("utt2kind", 1)
    keys = set(entries)
    for name, rows in ("text", text), ("utt2spk", speakers):
        if entries and not rows and get_path(name).exists():
            if not any(problem.startswith(str(get_path(name))) for problem in malformed):  # else it was unreadable
                malformed.append(
                    format_located_message(get_path(name), None, "the file is empty. Restore its lines, or delete it.")
                )
            keys.clear()
        elif get_path(name).exists() and rows.keys() != entries.keys():
            for key in sorted(rows.keys() - entries.keys()):
                message = f"{quote_text(key)} has no audio in {index_name}. Add it there, or remove this line."
                unpaired.append(format_located_message(get_path(name), rows[key][0], message))
            for key in sorted(entries.keys() - rows.keys()):
                message = f"{quote_text(key)} has no line in {name}. Add one, or remove this line."
                unpaired.append(format_located_message(get_path(index_name), entries[key][0], message))
            keys &= rows.keys()
    utterances, missing_entry = [], (0, "")
    for key in sorted(keys):
        line_number, audio, recording = entries[key]
        if audio.start == audio.end:
            unusable.append(
                format_located_message(get_path(index_name), line_number, f"{quote_text(key)} ends where it starts.")
            )
            continue
        if text and not malformed and (reason := check_transcript_length(len(text[key][1]), audio)):
            unusable.append(format_located_message(get_path("text"), text[key][0], reason))
            continue
        speaker = speakers[key][1] if speakers else recording or key
        words = tuple(text[key][1].split()) if text else None
        language, corpus_code = languages.get(key, missing_entry)[1], corpus_codes.get(key, missing_entry)[1]
        gender = genders.get(speaker, missing_entry)[1].lower()
        channel_fields = channel_table.get(recording or key, missing_entry)[1].split()
        file_and_channel = (channel_fields[0], channel_fields[-1]) if channel_fields else None
        utterances.append(
            Utterance(key, speaker, audio, words, language, corpus_code, gender, recording, file_and_channel)
        )
    if not entries and not malformed:
        malformed.append(f"{data_directory} is empty: {index_name} lists no utterances. Prepare the corpus again.")
    return DataDirScan(utterances, malformed, unpaired, unusable)


def write_data_dir(data_directory: Path, utterances: Iterable[Utterance]) -> None:
    """Write a data directory's tables in code-point order, and remove the tables that utterances do not need.

    Args:
        data_directory: The output directory.
        utterances: The utterances, in any order.

    Raises:
        InputError: If utterances is empty, an id is repeated, or an id or a speaker is empty or contains whitespace.
    """
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    if not ordered:
        raise InputError(f"{data_directory} would be empty: there are no utterances to write.")
    _validate_ids(ordered)
    by_speaker: dict[str, list[str]] = {}
    for utterance in ordered:
        by_speaker.setdefault(utterance.speaker, []).append(utterance.id)
    genders = {u.speaker: u.gender for u in ordered if u.gender in ("m", "f")}
    recordings, segments = _build_recordings_and_segments(ordered)
    channel_table = {key: " ".join(u.file_and_channel or (key, "A")) for key, u in recordings.items()}
    tables = {
        "segments": segments,
        "reco2format": {key: line for key, u in recordings.items() if (line := format_audio_format(u.audio))},
        "reco2file_and_channel": channel_table if any(u.file_and_channel for u in ordered) else {},
        "text": {u.id: " ".join(u.words) for u in ordered if u.words is not None},
        "utt2spk": {u.id: u.speaker for u in ordered},
        "spk2utt": {speaker: " ".join(ids) for speaker, ids in by_speaker.items()},
        "spk2gender": genders if len(genders) == len(by_speaker) else {},  # Kaldi requires all or none
        "utt2lang": {u.id: u.language for u in ordered} if all(u.language for u in ordered) else {},
        "utt2kind": {u.id: u.corpus_code for u in ordered if u.corpus_code},
        "wav.scp": {key: format_scp_entry(u.audio) for key, u in recordings.items()},
    }
    for name, rows in tables.items():
        if rows:
            write_lines(data_directory / name, (f"{key} {rows[key]}".rstrip(" ") for key in sorted(rows)))
        else:
            remove_output(data_directory / name)


def _read_table(path: Path, encoding: str, problems: list[str], field_count: int | None = None) -> KaldiTable:
    has_paths = path.name.endswith("wav.scp")  # a file name must keep its decomposed accents
    table: KaldiTable = {}
    try:
        for line_number, line in read_lines(path, encoding, compose=not has_paths):
            key, *tail = line.split(maxsplit=1)
            key, value = unicodedata.normalize("NFC", key), tail[0] if tail else ""
            if key in table:
                message = f"{quote_text(key)} is already on line {table[key][0]}. Remove or rename one."
                problems.append(format_located_message(path, line_number, message))
                continue
            if (field_count and len(value.split()) != field_count) or (has_paths and not value):
                values = "two values" if field_count == 2 else "one value"
                message = f"expected an id and {values}, found {quote_text(line)}. Correct the line."
                problems.append(format_located_message(path, line_number, message))
            table[key] = line_number, value
    except InputError as error:
        problems.append(str(error))
    return table


def _read_segments(
    path: Path, segments: KaldiTable, recordings: dict[str, tuple[int, AudioSource]], problems: list[str]
) -> dict[str, tuple[int, AudioSource, str]]:
    entries = {}
    for key, (line_number, value) in segments.items():
        try:
            recording, start_text, end_text, *extra = value.split()
            start, end = float(start_text), None if float(end_text) == -1 else float(end_text)
            recording_audio = recordings[recording][1]
            channel = int(" ".join(extra)) if extra else recording_audio.channel
            if not (0 <= start < math.inf and (end is None or start <= end < math.inf)):
                raise ValueError
            entries[key] = line_number, replace(recording_audio, start=start, end=end, channel=channel), recording
        except KeyError:
            problems.append(
                format_located_message(
                    path, line_number, f"recording {quote_text(recording)} is not in wav.scp. Add it."
                )
            )
        except ValueError:
            message = f"expected a recording, a start and a later end in seconds, found {quote_text(value)}."
            problems.append(format_located_message(path, line_number, message))
    return entries


def _validate_ids(sorted_utterances: Sequence[Utterance]) -> None:
    problems, previous_id = [], None
    for utterance in sorted_utterances:
        if utterance.id == previous_id:
            problems.append(
                f"{utterance.audio.location}: the id {quote_text(utterance.id)} is used twice. Rename one recording."
            )
        if f"{utterance.id} {utterance.speaker}".split() != [utterance.id, utterance.speaker]:
            problems.append(f"The id {quote_text(utterance.id)} or its speaker is empty or holds a space. Rename it.")
        previous_id = utterance.id
    raise_problems(problems)


def _build_recordings_and_segments(ordered: Sequence[Utterance]) -> tuple[dict[str, Utterance], dict[str, str]]:
    """Return one utterance of each recording by recording key, and the `segments` value of each utterance id."""
    if not any(utterance.audio.start or utterance.audio.end is not None for utterance in ordered):
        return {utterance.id: utterance for utterance in ordered}, {}
    keys: dict[tuple[AudioSource, object], str] = {}
    recordings: dict[str, Utterance] = {}
    segments = {}
    for utterance in ordered:
        identity = replace(utterance.audio, start=0, end=None), utterance.file_and_channel
        if identity not in keys:
            key = utterance.recording or utterance.id
            while key in recordings:
                key = f"{key}-{len(recordings)}"
            keys[identity], recordings[key] = key, utterance
        segments[utterance.id] = (
            f"{keys[identity]} {round(utterance.audio.start, 6)} {round(_get_end_seconds(utterance.audio), 6)}"
        )
    return recordings, segments


def _get_end_seconds(audio: AudioSource) -> float:
    """Return an explicit end, as Kaldi's validator requires. An unreadable recording gets one too, to be scored."""
    try:
        return audio.start + read_rate_and_duration(audio)[1] if audio.end is None else audio.end
    except AudioError:
        return audio.start + MIN_AUDIO_SECONDS / 2
