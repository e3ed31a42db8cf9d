"""Generates a database in the layout of SpeechDat(II) for the fixed telephone network.

    BLOCKnn/SESnnmm/  A-law signals, and SAM labels in the language's legacy character set
    INDEX/            the lists of training and test sessions, and CONTENTS.LST
    TABLE/            SPEAKER.TBL, and LEXICON.TBL in the language's SAMPA, or else X-SAMPA
    PROMPT/           every possible prompt of the items A, Q, I, O and W

A is an application word, Q yes or no, I a digit, B the ten digits, C four to ten digits, O a city, S a sentence and W a
phonetically rich word. A session has up to 35 of each. The language's file in conf/prompts has the rows yes, no,
application (which may repeat) and digits. The layout has not been compared with a real database.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

from xenophone.corpora.generate.prompts import Prompt, read_prompt_table
from xenophone.corpora.generate.recording import RecordingSimulator
from xenophone.corpora.generate.sessions import PromptSheetGenerator
from xenophone.corpora.generate.settings import GenerationSettings, SpeechDatSettings
from xenophone.corpora.generate.speakers import SyntheticSpeaker, generate_speaker
from xenophone.corpora.readers.speechdat import get_default_encoding
from xenophone.corpora.synthetic import is_synthetic, set_synthetic_marker
from xenophone.features.channel import TELEPHONE_RATE, encode_alaw
from xenophone.files.atomic import use_staging_directory
from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.espeak import resolve_espeak_language
from xenophone.phonetics.g2p import predict_pronunciations
from xenophone.phonetics.phone_sets import list_phone_sets, load_phone_set
from xenophone.phonetics.symbols import get_language_tag, is_non_speech_token, strip_language_tag
from xenophone.phonetics.tables import get_base_language

MAX_SESSIONS = 10_000
_REQUIRED_ROWS = ("yes", "no", "application")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SpeechDatSession:
    """One telephone call: its session number, its speaker and its prompts by corpus code."""

    number: int
    speaker: SyntheticSpeaker
    sheet: dict[str, Prompt]

    @property
    def session_id(self) -> str:
        return f"{self.number:04d}"


@dataclass(frozen=True)
class _SpeechDatTree:
    """Names and writes the files of one database."""

    root: Path
    language_code: str  # the language's two capitals
    charset: str

    @property
    def name(self) -> str:
        return f"FIXED1{self.language_code}"

    def write_lines(self, path: str, lines: Iterable[str]) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes("".join(f"{line}\r\n" for line in lines).encode(self.charset))

    def write_table(self, path: str, header: str, rows: Iterable[Sequence[object]]) -> None:
        self.write_lines(path, ("\t".join(map(str, row)) for row in [header.split(), *rows]))

    def get_session_directory(self, session: _SpeechDatSession) -> str:
        return f"BLOCK{session.session_id[:2]}/SES{session.session_id}"

    def get_identity_fields(self, session: _SpeechDatSession, item: str) -> dict[str, object]:
        """Return the fields of a recording that both its label and the index contain, in the index's order."""
        return {
            "VOL": f"{self.name}_01",
            "DIR": f"/{self.name}/{self.get_session_directory(session)}".replace("/", "\\"),
            "SRC": f"A1{session.session_id}{item}.{self.language_code}A",
            "CCD": item,
            "SCD": f"{session.number:06d}",
            "SEX": session.speaker.gender.upper(),
            "AGE": session.speaker.age,
            "ACC": "SYNTHETIC",
        }


def _extract_words(prompt: Prompt) -> list[str]:
    return [word for token in prompt if not is_non_speech_token(token) and (word := token.strip("*~"))]


def _write_session(simulator: RecordingSimulator, tree: _SpeechDatTree, session: _SpeechDatSession) -> float:
    """Write a session's signals and labels, and return its duration in seconds."""
    prompts = {f"{session.speaker.id}-{item}": prompt for item, prompt in session.sheet.items()}
    recordings = simulator.synthesise_prompts(session.speaker, prompts)
    for (item, prompt), samples in zip(session.sheet.items(), recordings, strict=True):
        end = len(samples) - 1
        label = {
            "LHD": "SAM, 5.10",
            "DBN": "Synthetic_SpeechDat_Fixed_Network",
            "SES": session.session_id,
            **tree.get_identity_fields(session, item),
            **{"BEG": 0, "END": end, "SAM": TELEPHONE_RATE, "NCH": 1, "SNB": 1, "SSB": 8, "QNT": "A-LAW"},
            "LBD": "",
            "LBR": f"0,{end},,,,{' '.join(_extract_words(prompt))}",
            "LBO": f"0,{end // 2},{end},{' '.join(prompt)}",
            "ELF": "",
        }
        signal_path = f"{tree.get_session_directory(session)}/{label['SRC']}"
        tree.write_lines(signal_path[:-1] + "O", (f"{key}: {value}".rstrip() for key, value in label.items()))
        (tree.root / signal_path).write_bytes(encode_alaw(samples))
    return sum(map(len, recordings)) / TELEPHONE_RATE


def _write_lexicon(
    tree: _SpeechDatTree, language: str, sessions: Sequence[_SpeechDatSession], listed_prompts: Iterable[Prompt]
) -> None:
    counts = Counter(
        word for session in sessions for prompt in session.sheet.values() for word in _extract_words(prompt)
    )
    words = sorted({*counts, *(word for prompt in listed_prompts for word in prompt)})
    sampa = load_phone_set(
        "sampa" if f"sampa-{get_base_language(language)}" in list_phone_sets() else "xsampa", language
    )
    variants = {
        word: predict_pronunciations(strip_language_tag(word), get_language_tag(word) or language) for word in words
    }
    rows = ([word, counts[word], *map(sampa.format_phones, variants[word])] for word in words if variants[word])
    tree.write_table("TABLE/LEXICON.TBL", "Orthography Frequency Pronunciation", rows)


def _write_index(
    tree: _SpeechDatTree, train_sessions: Sequence[_SpeechDatSession], test_sessions: Sequence[_SpeechDatSession]
) -> None:
    for split_code, sessions in ("TRN", train_sessions), ("TST", test_sessions):
        tree.write_lines(f"INDEX/A1{split_code}{tree.language_code}.SES", (session.session_id for session in sessions))
    sessions = [*train_sessions, *test_sessions]
    contents = (
        [*tree.get_identity_fields(c, item).values(), " ".join(prompt)]
        for c in sessions
        for item, prompt in c.sheet.items()
    )
    tree.write_table("INDEX/CONTENTS.LST", "VOL DIR SRC CCD SCD SEX AGE ACC LBO", contents)
    speakers = ([*tree.get_identity_fields(session, "").values()][4:] for session in sessions)
    tree.write_table("TABLE/SPEAKER.TBL", "SCD SEX AGE ACC", speakers)


def _can_encode_word(charset: str, word: str) -> bool:
    return word.encode(charset, "ignore").decode(charset) == word


def generate_speechdat(
    output_directory: Path,
    generation: GenerationSettings,
    database: SpeechDatSettings,
    sentences: Sequence[Prompt] = (),
) -> None:
    """Write a synthetic database in the layout of SpeechDat(II).

    Args:
        output_directory: The directory under which the tree is written.
        generation: The training speakers and the acoustic conditions.
        database: The number of test speakers and the items of a session.
        sentences: The prompts of the S items. If it is empty, sentences are random.

    Raises:
        InputError: If the language has no prompt table, there are over MAX_SESSIONS speakers, a word is outside the
            character set, or `output_directory` contains real speech.
    """
    language = resolve_espeak_language(generation.language)
    generation, prompt_table = replace(generation, language=language), read_prompt_table(language)
    if missing_rows := [row for row in _REQUIRED_ROWS if not prompt_table.get(row)]:
        raise InputError(f"A SpeechDat tree needs conf/prompts/{language}.txt with the rows {' '.join(missing_rows)}.")
    if generation.speakers + database.test_speakers > MAX_SESSIONS:
        raise InputError(f"Session numbers have four digits. Ask for at most {MAX_SESSIONS} speakers in all.")
    code = get_base_language(language)[:2].upper()
    tree = _SpeechDatTree(output_directory, code, get_default_encoding(code))
    if any(output_directory.glob("FIXED*")) and not is_synthetic(output_directory):
        raise InputError(
            format_located_message(
                output_directory, None, "contains a database of real speech. Choose another output directory."
            )
        )
    can_encode = partial(_can_encode_word, tree.charset)
    unencodable_words = sorted({word for prompt in sentences for word in prompt if not can_encode(word)})
    raise_problems(
        [f"{quote_text(word)} cannot be written in {tree.charset}. Respell it." for word in unencodable_words]
    )
    sheets = PromptSheetGenerator(generation, database, prompt_table, can_encode, sentences)
    train_sessions, test_sessions = (
        [
            _SpeechDatSession(first_number + index, generate_speaker(generation, split, index), sheet)
            for index, sheet in enumerate(islice(sheets.iter_sheets(split), count))
        ]
        for split, first_number, count in (
            ("train", 0, generation.speakers),
            ("test", generation.speakers, database.test_speakers),
        )
    )
    simulator = RecordingSimulator.from_prompts(
        generation, list(train_sessions[0].sheet.values()), TELEPHONE_RATE, is_telephone=True
    )
    set_synthetic_marker(output_directory)
    with use_staging_directory(output_directory / tree.name) as staging_directory:
        tree = replace(tree, root=staging_directory)
        _write_lexicon(
            tree,
            language,
            train_sessions + test_sessions,
            (p for prompts in sheets.prompt_lists.values() for p in prompts),
        )
        _write_index(tree, train_sessions, test_sessions)
        for letter, prompts in sheets.prompt_lists.items():
            tree.write_lines(f"PROMPT/{letter}.TXT", sorted(" ".join(prompt) for prompt in prompts))
        seconds = sum(
            map_shards(partial(_write_session, simulator, tree), train_sessions + test_sessions, "Generating")
        )
        set_synthetic_marker(staging_directory)
    tree = replace(tree, root=output_directory)
    tree.write_lines("DISK.ID", [f"{tree.name}_01"])
    tree.write_lines("README.TXT", ["Synthetic speech from eSpeak NG, in the layout of SpeechDat(II)."])
    logger.info(
        "Wrote %d synthetic sessions, %.1f minutes, to %s.",
        len(train_sessions + test_sessions),
        seconds / 60,
        output_directory,
    )
