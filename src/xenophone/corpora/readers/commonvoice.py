"""Mozilla Common Voice, scripted or spontaneous: a language's directory, or one of its .tsv files.

The speaker is client_id, cut to 16 digits. The splits are train.tsv and so on, or the split column.
"""

from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import AudioFinder, ReaderContext, split_rows
from xenophone.files.directories import split_suffix
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text

_REQUIRED_COLUMNS = {"client_id", "path", "sentence"}
_SPONTANEOUS_COLUMN_NAMES = {"audio_file": "path", "transcription": "sentence"}
_SPEAKER_DIGIT_COUNT = 16  # of a 128-digit hash


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read a Common Voice release.

    Args:
        path: A language's directory, or one of its .tsv files.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each transcribed row of the requested split.

    Raises:
        InputError: If a required column or the requested split is missing.
    """
    tables = sorted(path.glob("ss-corpus-*.tsv")) if path.is_dir() else [path]
    if not tables:
        tables = context.find_split_items(path, lambda split: list(path.glob(f"{split}.tsv")))
        if not context.has_predefined_split and (not tables or (path / "validated.tsv").exists()):
            tables = [path / "validated.tsv"]
    for table in tables:
        find_audio, rows = (
            AudioFinder(table.parent / "clips", table.parent / "audios", table.parent),
            _read_rows(table, context),
        )
        if any(row.get("split") for _, row in rows) and not context.has_predefined_split:  # spontaneous speech's splits
            selected_rows = context.find_split_items(
                table,
                lambda split: [row_entry for row_entry in rows if row_entry[1].get("split") == split],  # noqa: B023
            )
            rows = selected_rows if context.has_predefined_split else rows
        for line_number, row in rows:
            client, name = row["client_id"], split_suffix(row["path"])[0]
            speaker = client[:_SPEAKER_DIGIT_COUNT] if len(client) >= 64 else client
            if row["sentence"]:
                yield context.create_utterance(
                    speaker, name, find_audio(row["path"]), row["sentence"], row.get("gender", "")
                )
            else:
                context.skip_entry(table, line_number, "it has no transcription", f" ({row['path']})")


def _read_rows(table: Path, context: ReaderContext) -> list[tuple[int, dict[str, str]]]:
    all_rows = split_rows(read_text(table, context.encoding).split("\n"), "\t")
    cells_by_line = ((line_number, cells) for line_number, cells in all_rows if "".join(cells).strip())
    header_line_number, cells = next(cells_by_line, (1, []))
    header = [cell.strip().lower() for cell in cells]
    header = [_SPONTANEOUS_COLUMN_NAMES.get(name, name) for name in header] if "audio_file" in header else header
    if not set(header) >= _REQUIRED_COLUMNS:
        message = "expected tab-separated columns named client_id, path and sentence. For others use --format table."
        raise InputError(format_located_message(table, header_line_number, message))
    rows = []
    for line_number, cells in cells_by_line:
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
        if not row.keys() >= _REQUIRED_COLUMNS or not row["path"] or any(cells[len(header) :]):
            context.reject_entry(table, line_number, f"expected {len(header)} tab-separated cells. Correct the line.")
        else:
            rows.append(
                (line_number, {name: row[name] for name in (*_REQUIRED_COLUMNS, "gender", "split") if name in row})
            )
    return rows
