"""SpeechDat(II), (E) and Car: headerless signals, each beside a SAM label.

conf/corpora/speechdat.toml gives each language's character set; a converted copy needs --encoding utf-8. [spk], [fil]
and [int] are read and never scored, and [sta] is removed. Items with *word, ** or ~word are dropped, and so are those
with [int] outside the test. Corpus codes go into utt2kind. The test follows INDEX/*TST*.SES, and a test speaker's other
sessions never train. A label may have 1 MB.

It follows published descriptions, and is untested on a real database. The most uncertain details are Car's file names,
byte order and channel order, most character sets, and the rules for dropping items.
"""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.formats import SPEECHDAT_ITEM_PATTERN
from xenophone.corpora.readers.common import ReaderContext
from xenophone.files.audio import AudioSource, RawFormat
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import decode_text, read_bytes, read_lines, read_text, validate_file_size
from xenophone.phonetics.symbols import UNKNOWN_WORD

_SIGNAL_ENDINGS = {
    "O": ("A", "Z", "A.GZ"),
    "C": ("V", "V.GZ"),
    "G": ("A", "Z", "A.GZ"),
}  # by the label's last letter
_SESSION_LIST = re.compile(r"\w*(TRN|TST)\w*\.SES")
_NON_SPEECH_TOKEN = re.compile(r"\[\w+\]")
_UTF8_LETTERS = re.compile(rb"([\0-\x7f]*+[\xc2-\xd1][\x80-\xbf])++[\0-\x7f]*")
_DEFECT_DESCRIPTIONS = {"**": "unintelligible (**)", "*": "mispronounced (*)", "~": "truncated (~)"}


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read one SpeechDat database.

    Args:
        path: The database's directory.
        context: The settings, and the record of skipped, malformed and unsuitable entries.

    Yields:
        An utterance for each transcribed label, of the requested split if the database has session lists.

    Raises:
        InputError: If path contains several databases.
    """
    labels, session_lists = _find_files(path, context)
    sessions: dict[str, list[Utterance]] = {}
    for label, signal, (_, session, code, language, _) in labels:
        try:
            fields = _read_label(label, context.settings.encoding, language)
            audio = _build_audio_source(signal, fields, context)
        except ValueError:
            context.reject_entry(label, None, "SAM, NCH and SNB must be positive whole numbers. Correct the label.")
            continue
        except InputError as error:
            context.malformed.append(str(error))
            continue
        text = fields.get(f"LB{audio.channel}") or fields.get("LBO") or fields.get("LB0")
        if not text:
            context.skip_entry(label, None, "no transcription (LBO)")
            continue
        words = _parse_words(text)
        speaker = fields.get("SCD", session)
        utterance = context.create_utterance(
            speaker, label.stem.upper(), audio, " ".join(words), fields.get("SEX", ""), code
        )
        if defect := _find_defect(text, words, context):
            context.unsuitable_reasons[utterance.id] = defect
        sessions.setdefault(session, []).append(utterance)
    yield from _select_split(sessions, session_lists, context)


@cache
def _load_conventions() -> dict[str, Any]:
    return tomllib.loads(read_text(CONF_DIRECTORY / "corpora" / "speechdat.toml"))


def _find_files(
    root: Path, context: ReaderContext
) -> tuple[list[tuple[Path, str, tuple[str, ...]]], dict[str, list[Path]]]:
    """Return each label with its signal and name fields, and the session lists. Case is ignored."""
    labels, session_lists = [], {"TRN": list[Path](), "TST": list[Path]()}
    for directory, names in context.walk_directory(root):
        names_by_upper_case = {name.upper(): name for name in names}
        items = {
            name: match.groups()
            for name in names_by_upper_case
            if (match := re.fullmatch(SPEECHDAT_ITEM_PATTERN, name))
        }
        unlabelled = {name for name, name_fields in items.items() if name_fields[-1] not in _SIGNAL_ENDINGS}
        for name, name_fields in items.items():
            if endings := _SIGNAL_ENDINGS.get(name_fields[-1]):
                signals = [name[:-1] + ending for ending in endings]
                unlabelled.difference_update(signals)
                signal = next(
                    (names_by_upper_case[signal] for signal in signals if signal in names_by_upper_case), signals[0]
                )
                labels.append((Path(directory, names_by_upper_case[name]), str(Path(directory, signal)), name_fields))
        for name in sorted(unlabelled):
            context.skip_entry(Path(directory, names_by_upper_case[name]), None, "a signal without a label")
        for name in names_by_upper_case.keys() - items.keys():
            if match := _SESSION_LIST.fullmatch(name):
                session_lists[match[1]].append(Path(directory, names_by_upper_case[name]))
    if any(name_fields[-1] == "C" for _, _, name_fields in labels):
        labels = [label for label in labels if (label[2][-1] == "C") == (context.settings.channel >= 0)]
    if len(databases := {f"{name_fields[0]} {name_fields[3]}" for _, _, name_fields in labels}) > 1:
        raise InputError(f"{root} holds several databases ({', '.join(sorted(databases))}). Name each apart.")
    return labels, session_lists


def get_default_encoding(language: str) -> str:
    """Look up the character set of a SpeechDat database.

    Args:
        language: The two upper-case letters of its language.

    Returns:
        The character set in conf/corpora/speechdat.toml, or else "utf-8".
    """
    return next((name for name, codes in _load_conventions()["encodings"].items() if language in codes), "utf-8")


def read_database_text(path: Path, language: str, encoding: str = "") -> str:
    """Read a text file of a SpeechDat database.

    Args:
        path: The file.
        language: The two upper-case letters of the database's language.
        encoding: The character set; by default, that of language.

    Returns:
        The text.

    Raises:
        InputError: If the file cannot be decoded, or encoding is empty and the file appears to be converted to UTF-8.
    """
    data, default_encoding = read_bytes(path), get_default_encoding(language)
    # Any bytes are valid ISO 8859, so a converted copy would be garbled without an error.
    if not encoding and default_encoding != "utf-8" and _UTF8_LETTERS.fullmatch(data):
        raise InputError(
            format_located_message(
                path, None, f"this may be UTF-8, where {default_encoding} is the default. Give --encoding to say which."
            )
        )
    return decode_text(data, path, encoding or default_encoding)


def _read_label(path: Path, encoding: str, language: str) -> dict[str, str]:
    """Return the fields of a SAM label that have a value. A transcription field is reduced to its text."""
    validate_file_size(path, 1)
    entries: list[list[str]] = []
    for line in read_database_text(path, language, encoding).split("\n"):
        key, _, value = line.partition(":")
        if key.strip() == "EXT" and entries:
            entries[-1][1] += f" {value.strip()}"
        elif key.strip():
            entries.append([key.strip(), value.strip()])
    fields: dict[str, str] = {}
    for key, value in entries:
        if key in ("LBO", "LB0", "LB1", "LB2", "LB3") and value not in ("", "-"):
            *numbers, text = value.split(",", 3)
            if len(numbers) < 3:
                message = f"{key} needs three numbers and the text, with commas between; found {quote_text(value)}."
                raise InputError(format_located_message(path, None, message))
            value = f"{fields.get(key, '')} {text}".strip()
        if value not in ("", "-"):
            fields[key] = value
    return fields


def _build_audio_source(signal: str, fields: dict[str, str], context: ReaderContext) -> AudioSource:
    name = signal.upper()
    is_car_signal = name.removesuffix(".GZ").endswith("V")
    defaults = {"SAM": "16000", "NCH": "4", "SNB": "2"} if is_car_signal else {"SAM": "8000", "NCH": "1", "SNB": "1"}
    sample_rate, channel_count, sample_bytes = (
        int(re.split(r"[\s,]", fields.get(key, defaults[key]))[0]) for key in defaults
    )
    if min(sample_rate, channel_count, sample_bytes) < 1:
        raise ValueError
    if channel_count > 1 and not 0 <= context.settings.channel < channel_count:
        raise InputError(f"{signal} has channels 0 to {channel_count - 1}. Correct --channel.")
    is_mu_law = re.match("M?U", fields.get("QNT", "").upper())
    coding = "PCM_16" if sample_bytes == 2 else "ULAW" if is_mu_law else "ALAW"
    big_endian = sample_bytes == 2 and fields.get("SBF", "").lower() in ("10", "hilo")
    raw = RawFormat(coding, sample_rate, channel_count, big_endian, context.settings.reverse_bits, name.endswith("Z"))
    return AudioSource(signal, channel=context.settings.channel if channel_count > 1 else None, raw=raw)


def _parse_words(text: str) -> list[str]:
    words = []
    # Of two spellings around #, whether of the line or of a word, the first counts.
    for word in _NON_SPEECH_TOKEN.sub(lambda token: f" {token[0].lower()} ", text.partition(" # ")[0]).split():
        if word == "**" or "~" in word:
            words.append(UNKNOWN_WORD)
        elif word not in _load_conventions()["ignored"]:
            words.append((word.partition("#")[0] or word).replace("*", ""))
    return words


def _find_defect(text: str, words: list[str], context: ReaderContext) -> str:
    """Return the reason why an item is unsuitable, or "" if there is none."""
    if context.settings.keep_unsuitable:
        return ""
    defects = [defect for symbol, defect in _DEFECT_DESCRIPTIONS.items() if symbol in text]
    if context.settings.part != "test":
        defects += [f"disturbed ({token})" for token in _load_conventions()["not_for_training"] if token in words]
    return defects[0] if defects else ""


def _select_split(
    sessions: dict[str, list[Utterance]], session_lists: dict[str, list[Path]], context: ReaderContext
) -> list[Utterance]:
    all_utterances = [u for utterances in sessions.values() for u in utterances]
    if context.settings.part not in ("train", "test") or not (session_lists["TST"] or session_lists["TRN"]):
        return all_utterances
    context.has_predefined_split = True
    train_sessions, test_sessions = (_read_session_numbers(session_lists[name]) for name in ("TRN", "TST"))
    test_sessions = test_sessions if session_lists["TST"] else sessions.keys() - train_sessions
    test_utterances = [u for session in sorted(test_sessions) for u in sessions.get(session, ())]
    if context.settings.part == "test":
        return test_utterances
    # In Car a speaker records two sessions: the second must not train for the first.
    test_speakers = {u.speaker for u in test_utterances}
    return [
        u
        for session in sorted(train_sessions or sessions)
        for u in sessions.get(session, ())
        if u.speaker not in test_speakers
    ]


def _read_session_numbers(session_lists: list[Path]) -> set[str]:
    lines = (line for path in session_lists for _, line in read_lines(path, "iso-8859-1"))
    return {numbers[-1][-4:].zfill(4) for line in lines if (numbers := re.findall(r"\d+", line))}
