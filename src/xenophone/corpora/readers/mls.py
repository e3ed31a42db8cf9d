"""Multilingual LibriSpeech: a language's directory, or that of one of its splits."""

import re
from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import AudioFinder, ReaderContext
from xenophone.files.errors import quote_text
from xenophone.files.text import read_lines


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read one language of Multilingual LibriSpeech.

    Args:
        path: The language's directory, a split's directory, or a transcripts.txt file.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each transcribed line of the requested split.

    Raises:
        InputError: If the corpus has splits, but not the requested one.
    """
    tables = context.find_split_items(path, lambda split: list(path.glob(f"{split}/transcripts.txt")))
    for table in tables or [path if path.is_file() else path / "transcripts.txt"]:
        genders = read_genders(table.parent.parent / "metainfo.txt", context)
        find_audio = AudioFinder(table.parent / "audio")
        for line_number, line in read_lines(table, context.encoding):
            name, *text = line.split(maxsplit=1)
            if not re.fullmatch(r"[^\W_]+_[^\W_]+_\d+", name):
                context.reject_entry(
                    table, line_number, f"expected an id like SPEAKER_BOOK_000000, found {quote_text(name)}."
                )
                continue
            if "\t" in "".join(text).strip():
                context.reject_entry(
                    table, line_number, "expected an id and its words, but there is a third column. Remove it."
                )
                continue
            if not text:
                context.skip_entry(table, line_number, "it has no transcription", f" ({name})")
                continue
            speaker, book, _ = name.split("_")
            audio = find_audio(f"{speaker}/{book}/{name}.flac")
            yield context.create_utterance(speaker, name, audio, "".join(text), genders.get(speaker, ""))


def read_genders(path: Path, context: ReaderContext) -> dict[str, str]:
    """Read a speaker table whose lines start with `ID | GENDER`.

    Args:
        path: The table, which may be missing.
        context: Gives the character set.

    Returns:
        The unparsed gender of each speaker id.
    """
    rows = (line.split("|") for _, line in read_lines(path, context.encoding)) if path.exists() else ()
    return {row[0].strip(): row[1] for row in rows if len(row) > 1}
