"""Parses a lexicon, word list or table of letters as saved by an editor or a spreadsheet."""

import csv
import gc
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean

from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text

# Limit: bytes of a lexicon or word list.
MAX_TABLE_BYTES = 100_000_000
# Limit: lines of a lexicon or word list.
MAX_TABLE_LINES = 3_000_000
# Limit: characters on a line of a lexicon, word list or table of letters.
MAX_LINE_CHARACTERS = 10_000

# A row that gives # a click, a glottal stop or a tone, and is therefore not a comment.
HASH_LETTER_ROW = re.compile(r"#[a-z]{0,2}\s+\S?[ʘǀ-ǃʔ˥-˩]\S{0,2}\s*")

_MIN_SPELLING_SIMILARITY = 0.35  # of a spelling to a pronunciation in plain letters, as a mean from 0 to 1
_IPA_ONLY = re.compile("[ɐ-ʸˈˌːˑ˥-˩ŋθ]")
_NON_LATIN = re.compile("[\u0400-\u1aaf\u2d30-\u2d7f\u3041-\ua4ff\uac00-\ud7a3]")

# For each other file type, a pattern for its beginning or for a line that only it has.
_FILE_TYPE_PATTERNS = {
    "a JSGF grammar": r"\A\s*#JSGF|^[ \t]*(public\s+<[^<>\n]+>\s*=|grammar\s+[\w.]+\s*;)",
    "an ARPA n-gram": r"^[ \t]*\\data\\\s*$",
    "a Praat TextGrid": r'\A\s*File type\s*=\s*"ooText',
    "XML or HTML": r"\A\s*<(\?xml|!DOCTYPE|html|grammar |ANNOTATION_DOCUMENT)",
    "JSON": r'\A\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{|"[^"\n]*"\s*[,\]]))',
    "subtitles": r"\AWEBVTT|^\d\d:\d\d:\d\d[,.]\d+ --> ",
}


def read_validated_lines(
    path: Path, encoding: str, expected_type: str, max_lines: int = MAX_TABLE_LINES
) -> list[tuple[int, str]]:
    """Read a table's lines, after validating its size and file type.

    Args:
        path: The table.
        encoding: Its character set.
        expected_type: What the file should be, for messages, such as "a lexicon".
        max_lines: Maximum number of lines.

    Returns:
        (line number, line) pairs, without blank lines and comments.

    Raises:
        InputError: If the file or a line is too long, or the file is recognisably of another type.
    """
    if path.is_file() and path.stat().st_size > MAX_TABLE_BYTES:
        message = f"The file is larger than {MAX_TABLE_BYTES // 10**6} MB, the maximum for {expected_type}."
        raise InputError(format_located_message(path, None, message))
    text = read_text(path, encoding)
    validate_file_type(text, path, expected_type)
    if text.count("\n") > max_lines:
        raise InputError(
            format_located_message(
                path, None, f"The file has over {max_lines:,} lines, the maximum for {expected_type}."
            )
        )
    lines = [
        (line_number, line)
        for line_number, line in enumerate(text.split("\n"), 1)
        if line.strip() and (line[:2] != "# " or HASH_LETTER_ROW.fullmatch(line))
    ]
    if long_line_number := next((line_number for line_number, line in lines if len(line) > MAX_LINE_CHARACTERS), 0):
        raise InputError(
            format_located_message(
                path, long_line_number, f"A line of {expected_type} has at most {MAX_LINE_CHARACTERS:,} characters."
            )
        )
    return lines


def validate_file_type(text: str, path: Path, expected_type: str) -> None:
    """Check that a text is not recognisably of another file type, such as JSON or a TextGrid.

    Args:
        text: The file's contents.
        path: The file, for the message.
        expected_type: What the file should be, such as "a lexicon" or "a JSGF grammar".

    Raises:
        InputError: If `text` matches a type other than `expected_type`.
    """
    for file_type, pattern in _FILE_TYPE_PATTERNS.items():
        if file_type != expected_type and re.search(pattern, text[:20_000], re.MULTILINE):
            raise InputError(
                format_located_message(path, None, f"This file is {file_type}, and {expected_type} is expected here.")
            )


def read_table_rows(
    path: Path, encoding: str, expected_type: str, max_lines: int = MAX_TABLE_LINES
) -> list[tuple[int, list[str]]]:
    """Read a table and split its lines into cells.

    The delimiter is a tab, semicolon or comma if most lines have it; otherwise the first space.

    Args:
        path: The table.
        encoding: Its character set.
        expected_type: What the file should be, for messages, such as "a lexicon".
        max_lines: Maximum number of lines.

    Returns:
        (line number, cells) pairs, without blank lines and comments.

    Raises:
        InputError: If the file or a line is too long, or the file is recognisably of another type.
    """
    lines = read_validated_lines(path, encoding, expected_type, max_lines)
    sample = [line.strip() for _, line in lines[:200] if line[0] != "#" and not line.startswith(";;; ")]

    def compute_match_fraction(pattern: str) -> float:
        return sum(bool(re.search(pattern, line)) for line in sample) / max(len(sample), 1)

    delimiter_patterns = {"\t": "\t", ";": "^[^;]+;", ",": r'^("[^"]*"|[^\s,]+),'}
    delimiter = next(
        (delimiter for delimiter, pattern in delimiter_patterns.items() if compute_match_fraction(pattern) > 0.5), ""
    )
    if (
        not delimiter and compute_match_fraction(r"^[^,]+,[^,\s][^,]*$") == 1 and len(sample) > 1
    ):  # the first cells contain spaces
        delimiter = ","
    # In SAMPA a lone " marks stress, so quotes count only as a spreadsheet writes them: around a whole cell.
    quoted_row_pattern = re.compile(
        rf'(?:"(?:[^"]|"")*"|[^"{delimiter}]*)(?:{delimiter}(?:"(?:[^"]|"")*"|[^"{delimiter}]*))*'
    )
    rows = []
    for line_number, line in lines:
        if not delimiter or delimiter not in line:
            cells = line.split("\t") if "\t" in line.strip() else line.split(None, 1)
        elif '"' in line and quoted_row_pattern.fullmatch(line):
            cells = next(csv.reader([line], delimiter=delimiter))
        else:
            cells = line.split(delimiter)
        if joined_cells := "\t".join(cell.strip() for cell in cells).strip():
            rows.append((line_number, joined_cells.split("\t")))
    return rows[1:] if rows and rows[0][1][0].startswith("sep=") else rows


def has_swapped_lexicon(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether most `rows` of a lexicon without a heading have the phones first and the word last."""
    pairs = [cells for cells in rows[:: len(rows) // 500 + 1] if len(cells) == 2]
    if sum(_has_spaced_phones_first(*pair) or bool(re.fullmatch("/.+/", pair[0])) for pair in pairs) > len(pairs) / 2:
        return True
    # Unspaced phones are recognised by their alphabet. A spelling may have IPA letters, but then its IPA has them too.
    first_ipa, rest_ipa = (sum(bool(_IPA_ONLY.search(pair[side])) for pair in pairs) for side in (0, 1))
    is_unspaced = all(" " not in rest and not re.search(r"[@{}\\?:\d]|.[A-Z]", rest) for _, rest in pairs)
    is_other_script = sum(bool(_NON_LATIN.search(rest)) and not _NON_LATIN.search(first) for first, rest in pairs)
    return (is_unspaced and first_ipa > len(pairs) / 3 and not rest_ipa) or is_other_script > len(pairs) / 2


def has_extra_columns(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the `rows` of a lexicon have several cells after the word, not all as short as a phone."""
    sample = [[cell for cell in cells[1:] if cell] for cells in rows[:: len(rows) // 500 + 1]]
    return 2 * sum(len(cells) > 1 and max(map(_count_letters, cells)) > 2 for cells in sample) > len(sample)


def has_gloss_column(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the `rows` of a lexicon pair Latin words with plain ASCII words that do not resemble them."""
    from rapidfuzz.distance.Levenshtein import normalized_similarity

    sample = rows[:: len(rows) // 500 + 1]
    similarities = [
        normalized_similarity(
            unicodedata.normalize("NFD", cells[0].lower()).encode("ascii", "ignore"), cells[1].encode()
        )
        for cells in sample
        if len(cells) == 2 and re.fullmatch("[a-z ]*[a-z]{3}[a-z ]*", cells[1]) and re.match("[A-Za-z]", cells[0])
    ]
    return len(similarities) >= max(3, 0.7 * len(sample)) and fmean(similarities) < _MIN_SPELLING_SIMILARITY


def _has_spaced_phones_first(first: str, rest: str) -> bool:
    *phones, word = f"{first} {rest}".split()
    if len(phones) < 2 or _count_letters("".join(phones)) >= 2 * len(phones) or _NON_LATIN.search(first):
        return False
    if " " in first:
        return " " not in rest
    # Only spaces separate the fields. A word of one letter may also precede its phones, of which the last may be long.
    return word.isalpha() and len(word) >= max(3, len(phones) / 2) and not _IPA_ONLY.search(word)


def has_swapped_letters(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether a table of letters without a heading has the IPA first, as in `ʃ sh` and `aː aa`."""
    pairs = [
        (cells[0], cells[1].partition("/")[0].strip()) for cells in rows if len(cells) > 1 and cells[0] != cells[1]
    ]
    reversed_count = sum(
        bool(_IPA_ONLY.search(first) and re.fullmatch(r"[a-z]h|n[gyj]|([a-z])\1|['’]|sch|[čšžñ]", second))
        or bool(re.search("[ːʰʷʲ]|tʃ|dʒ", first) and not _IPA_ONLY.search(second))
        or bool(_NON_LATIN.search(second) and not _NON_LATIN.search(first))
        for first, second in pairs
    )
    return reversed_count > sum(bool(_IPA_ONLY.search(second)) for _, second in pairs)


def _count_letters(text: str) -> int:
    return sum(unicodedata.category(character) in ("Ll", "Lu", "Lo") for character in text)


@contextmanager
def pause_garbage_collection() -> Iterator[None]:
    """Disable cyclic garbage collection in the block: scanning a million new tuples takes as long as creating them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
