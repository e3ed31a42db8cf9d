"""A CSV or TSV table of path, text and optionally speaker, gender, channel and times.

Commas, semicolons, tabs or bars separate the columns, and a title may precede the header. conf/corpora/columns.toml
lists the headings; without any, the order is path, text, speaker. Times are seconds, 1:02.5, or milliseconds under a
heading such as start_ms. Channels are A and B, left and right, 0 and 1, or 1 and 2. Paths start at the table's
directory or its wavs/, wav/, clips/ or audio/, and may omit the suffix. The speaker is by default the recording's
directory, and the splits are train.csv, dev.csv and test.csv.
"""

import csv
import io
import logging
import math
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.formats import describe_formats
from xenophone.corpora.readers.common import AudioFinder, ReaderContext, split_rows
from xenophone.files.annotations.listings import format_channel_name
from xenophone.files.audio import AUDIO_SUFFIXES, AudioSource
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_text

_DELIMITERS = "\t|;,"
_MAX_HEADER_LINE_COUNT = 20  # a title may precede the header
_MAX_CELL_CHARACTERS = 5_000_000  # more than the longest recording's transcript
_TIME_COLUMNS = ("start", "end", "offset", "duration")
_TIME_UNIT_PATTERN = (
    r"(?:time)?(?:in)?(?:(?P<ms>ms|msecs?|millis(?:econds)?)|s|secs?|seconds|ssmsec|ssms|hhmmss(?:ms)?|mmss)?"
)
_TIMESTAMP = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d*[.,]?\d+(?:e[-+]?\d+)?|\d+\.)", re.IGNORECASE)
_CHANNEL_NAMES = (("a", "b"), ("l", "r"), ("left", "right"), ("0", "1"), ("1", "2"))
_HEADER_HINT = "The first line must name at least the columns path and text, as in path,text,speaker."

NumberedRow = tuple[int, list[str]]

logger = logging.getLogger(__name__)


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read a corpus that CSV or TSV tables describe.

    Args:
        path: A table, or a directory with a metadata table, a table for each split, or a single table.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each row with a path and a text.

    Raises:
        InputError: If the table to read is missing or ambiguous, or its columns cannot be identified.
    """
    tables = [path]
    if path.is_dir():
        tables = sorted(path.glob("metadata.[ct]sv"))[:1]
        tables = tables or context.find_split_items(path, lambda split: sorted(path.glob(f"{split}.[ct]sv"))[:1])
        if not tables and len(tables := sorted(path.glob("*.[cCtT][sS][vV]"))) != 1:
            names = ", ".join(table.name for table in tables) or "none"
            raise InputError(f"{path} needs one table, and holds {names}. Give the path of one .csv or .tsv file.")
    for table in tables:
        yield from _read_table(table, context)


def _read_table(table: Path, context: ReaderContext) -> Iterator[Utterance]:
    records, ignored_headings = _read_records(table, context)
    find_audio = AudioFinder(
        table.parent, *(table.parent / name for name in ("wavs", "wav", "clips", "audio")), Path.cwd()
    )
    stem_counts = Counter(
        _strip_audio_suffix(path.rpartition("/")[2]) for path in {record["path"] for _, record in records}
    )
    first_line_numbers: dict[tuple[AudioSource, str], int] = {}
    spellings: dict[str, str] = {}
    get_recording_key = cache(context.create_recording_key)
    for line_number, record in records:
        directory, _, name = record["path"].rpartition("/")
        name = (
            _strip_audio_suffix(name)
            if stem_counts[_strip_audio_suffix(name)] == 1
            else _strip_audio_suffix(record["path"]).lstrip("/")
        )
        try:
            audio = _apply_channel_and_times(find_audio(record["path"]), record)
        except ValueError as error:
            context.reject_entry(table, line_number, str(error))
            continue
        if record.get("speaker") == "":
            context.reject_entry(table, line_number, "the speaker is empty. Fill it in.")
        speaker = record.get("speaker") or directory.rpartition("/")[2].strip(".") or table.parent.name
        speaker = unicodedata.normalize("NFC", speaker)
        # One person under two spellings could be in both the train and the test split.
        first_spelling = spellings.setdefault(unicodedata.normalize("NFKC", speaker).casefold().rstrip("."), speaker)
        if first_spelling != speaker:
            message = (
                f"is {quote_text(speaker)} the speaker {quote_text(first_spelling)}? Spell them alike, or rename one."
            )
            context.reject_entry(table, line_number, message)
        if (
            first_line_number := first_line_numbers.setdefault((audio, speaker if audio.end else ""), line_number)
        ) != line_number:
            hint = (
                f"If {ignored_headings} gives times, head the columns start and end."
                if ignored_headings
                else "Remove one."
            )
            context.reject_entry(
                table, line_number, f"{quote_text(record['path'])} is already on line {first_line_number}. {hint}"
            )
        time_suffix = f"-{round(audio.start * 1000):08d}" if audio.end else ""
        utterance = context.create_utterance(
            speaker, name + time_suffix, audio, record["text"], record.get("gender", "")
        )
        if audio.channel is not None:
            utterance = replace(
                utterance, file_and_channel=(get_recording_key(name), format_channel_name(audio.channel))
            )
        yield utterance
    if ignored_headings:
        logger.warning("%s: the column %s is not understood, and is ignored.", table, ignored_headings)


def _apply_channel_and_times(audio: AudioSource, record: dict[str, str]) -> AudioSource:
    if channel := record.get("channel"):
        audio = replace(audio, channel=int(channel))
    times = {name: _parse_seconds(record[name]) for name in _TIME_COLUMNS if record.get(name)}
    if "offset" in times:
        times.setdefault("end" if "start" in times else "start", times["offset"])
    if times.keys() <= {"duration"}:  # a length alone describes the file
        return audio
    start = times.get("start", math.nan)
    if not 0 <= start < (end := times.get("end", start + times.get("duration", math.nan))) < math.inf:
        raise ValueError("a start and a later end are needed, as seconds or minutes, such as 1.5 and 0:03.25.")
    return replace(audio, start=start, end=end)


def _read_records(table: Path, context: ReaderContext) -> tuple[list[tuple[int, dict[str, str]]], str]:
    """Return the line number and cells by column of each row with a path and a text, and the ignored headings."""
    rows, columns, header = _parse_table(table, read_text(table, context.encoding, compose=False))
    if "channel" in columns and not _convert_channel_column(rows, columns["channel"]):
        del columns["channel"]
    column_count, records = max(len(header), max(columns.values()) + 1), []
    millisecond_columns = [
        name for name in _TIME_COLUMNS if name in columns and _match_heading(header[columns[name]], name) == "ms"
    ]
    for line_number, cells in rows:
        cells += [""] * (column_count - len(cells))
        record = {
            name: cells[index] + "e-3" * bool(cells[index] and name in millisecond_columns)
            for name, index in columns.items()
        }
        if any(cells[column_count:]):
            context.reject_entry(table, line_number, f"more than {column_count} cells. Put the text in double quotes.")
        elif not record["path"] or not record["text"]:
            context.skip_entry(table, line_number, f"the {'text' if record['path'] else 'path'} is empty")
        elif cells != header:
            records.append((line_number, record | {"path": record["path"].replace("\\", "/")}))
    return records, " or ".join(
        quote_text(name) for index, name in enumerate(header) if name and index not in columns.values()
    )


def _convert_channel_column(rows: list[NumberedRow], index: int) -> bool:
    """Rewrite the column as 0-based indices if its channel names are unambiguous, and return whether they are."""
    nonempty_rows = [cells for _, cells in rows if any(cells[index : index + 1])]
    matching_names = [
        names for names in _CHANNEL_NAMES if all(cells[index].lower() in names for cells in nonempty_rows)
    ]
    for cells in nonempty_rows if len(matching_names) == 1 else ():
        cells[index] = str(matching_names[0].index(cells[index].lower()))
    return len(matching_names) == 1


@cache
def _load_headings() -> dict[str, list[str]]:
    return {
        key: names.split()
        for key, names in tomllib.loads(read_text(CONF_DIRECTORY / "corpora" / "columns.toml")).items()
    }


def _match_heading(cell: str, column: str, name: str = "") -> str:
    """Return "" unless cell is a heading of column (name, if given); else "ms" if it names that unit, or "yes"."""
    normalised = re.sub("[^a-z0-9]", "", unicodedata.normalize("NFD", cell[:100].lower()))
    match = re.fullmatch(
        f"(?:{name or '|'.join(_load_headings()[column])})" + _TIME_UNIT_PATTERN * (column in _TIME_COLUMNS), normalised
    )
    return "" if not match else match.lastgroup or "yes"


def _parse_table(table: Path, text: str) -> tuple[list[NumberedRow], dict[str, int], list[str]]:
    """Return the data rows, each column's index, and the header, which is empty if there is none."""
    leading_lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()][:_MAX_HEADER_LINE_COUNT]
    for line_number, line in leading_lines:
        for delimiter in _DELIMITERS:
            cells = line.split(delimiter, 200)
            if all(any(_match_heading(cell, column) for cell in cells) for column in ("path", "text")):
                (_, header), *rows = _parse_rows(table, text, delimiter, line_number)
                columns: dict[str, int] = {}
                for column, names in _load_headings().items():
                    for index in (
                        i for name in names for i, cell in enumerate(header) if _match_heading(cell, column, name)
                    ):
                        columns.setdefault(column, index)
                if columns.keys() >= {"path", "text"}:
                    return rows, columns, header
    delimiter = next((d for d in _DELIMITERS if leading_lines and all(d in line for _, line in leading_lines)), "")
    if not delimiter:
        raise InputError(
            format_located_message(table, None, f"empty, or not a table of paths and texts. {describe_formats()}")
        )
    rows = _parse_rows(table, text, delimiter, 1)
    return rows, _infer_columns(table, rows, delimiter), []


def _infer_columns(table: Path, rows: list[NumberedRow], delimiter: str) -> dict[str, int]:
    if rows and _match_heading(rows[0][1][0], "path"):
        raise InputError(format_located_message(table, rows[0][0], f"the header has no column of text. {_HEADER_HINT}"))
    if not any(any(cells[2:]) for _, cells in rows):
        return {"path": 0, "text": 1}
    if all(len(cells) == 3 for _, cells in rows):
        if delimiter == "|" and 2 * sum(cells[1] == cells[2] for _, cells in rows) >= len(rows):
            return {"path": 0, "text": 2}  # LJ Speech: the text as written, then normalised
        if delimiter != "|" and not any(" " in cells[2] for _, cells in rows):
            return {"path": 0, "text": 1, "speaker": 2}
    line_number = next(line_number for line_number, cells in rows if any(cells[2:]))
    raise InputError(format_located_message(table, line_number, f"cannot tell which cell is which. {_HEADER_HINT}"))


def _parse_rows(table: Path, text: str, delimiter: str, first_line_number: int) -> list[NumberedRow]:
    lines, rows = io.StringIO(text).readlines()[first_line_number - 1 :], []
    if delimiter in "\t|":
        rows = list(split_rows(text.split("\n")[first_line_number - 1 :], delimiter, first_line_number))
    else:
        csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
        reader, line_number = (
            csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True),
            first_line_number,
        )
        try:
            for cells in reader:
                rows.append((line_number, cells))
                line_number = first_line_number + reader.line_num
        except csv.Error as error:
            message = f"{error}. Put the whole cell in double quotes, and double those inside it."
            raise InputError(format_located_message(table, line_number, message)) from None
    return [(line_number, [cell.strip() for cell in cells]) for line_number, cells in rows if "".join(cells).strip()]


def _strip_audio_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(AUDIO_SUFFIXES) else name


def _parse_seconds(cell: str) -> float:
    if not (match := _TIMESTAMP.fullmatch(cell.removesuffix("s").strip())):
        return math.nan
    hours, minutes, seconds = (float(group.replace(",", ".")) for group in match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
