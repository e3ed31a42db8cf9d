"""Reads Kaldi, CMU/Sphinx, SpeechDat and Montreal Forced Aligner lexicons.

--lexicon-format or the file's name gives the format. It is never inferred from a line, since 2, 6 and 9 are SAMPA
phones.

    kaldi      any other name    öffnen 9 f n @ n
    kaldip     lexiconp*         öffnen 0.5 9 f n @ n
    cmu        *.dic, *cmudict*  live(2) L AY1 V # comment
    speechdat  *.tbl             word, perhaps a frequency, and a column for each variant, separated by tabs
    mfa        *.dict            word; none, one or four numbers, of which the last two are unused; phones

Where tabs, commas or semicolons separate the columns, a word may contain spaces. Under a heading row such as word,
pronunciation, other columns are ignored. A line that starts with # and a space is a comment. The closest spelling wins,
so Weg and weg can differ; otherwise case, Unicode composition and the shape of an apostrophe do not count.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.language.lexicon.entries import Lexicon, Pronunciation, deduplicate_pronunciations, index_by_word_key
from xenophone.phonetics.chart import attach_tones
from xenophone.phonetics.phone_sets import (
    AmbiguousSymbolError,
    PhoneSet,
    UnknownSymbolError,
    detect_phone_set,
    list_phone_sets,
    load_phone_set,
)
from xenophone.phonetics.symbols import SILENCE, UNKNOWN_WORD, strip_tone
from xenophone.phonetics.user_tables import (
    has_extra_columns,
    has_gloss_column,
    has_swapped_lexicon,
    pause_garbage_collection,
    read_table_rows,
)

RESERVED_WORDS = ("<eps>", "<s>", "</s>", "#0")
# Limit: pronunciations of a word.
MAX_WORD_VARIANTS = 500

Cells = list[str]

_VARIANT_NUMBER_PATTERN = re.compile(r"(?<=.)\(\d+\)$")
_VARIANT_SEPARATOR_PATTERN = re.compile(r" \| |, ")
_EXTRA_COLUMNS_PROBLEM = "has more than its phones. Head the columns word and phones, or remove the others."
_FIELD_SYNTAX_PATTERN = re.compile(r"^\\\w|\w{3}\|\w")  # a Toolbox marker, or | as the delimiter
_HEADING_PATTERNS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "word": r"(head)?words?|spellings?|orthograph\w+|ort|graphemes?|entry|lemma|lexeme|form|wort|mot|palabra",
        "phones": r"(ipa )?(pron(unc\w+|onc\w+|s?)|phon(es?|em\w+|etic\w*)|transcri\w+|aussprache|ipa|"
        r"lautschrift|phon[ée]tique|fon[ée]tica|"
        r"(x-?)?sampa|arpabet)( \(.*\))?",
        "probability": r"prob(ability)?",
        "silence": r"silence_after",
    }.items()
}
_MFA_NUMBER_PATTERN = re.compile(r"1|\d*\.\d+([eE][-+]?\d+)?|\d+[eE][-+]\d+")


class _RawEntry(NamedTuple):
    """One pronunciation as the file has it, before validation and conversion to IPA."""

    word: str
    symbols: list[str]
    probability: str = "1"
    silence_after: str = ""
    column_count: int = 1  # the number of columns that the symbols came from


class LexiconFile(NamedTuple):
    """The content of a lexicon file, in IPA and indexed by word key."""

    lexicon: Lexicon
    line_numbers: dict[str, int]  # the first line of each word
    phone_set: str  # the name of the phone set that the file was read with


def _split_word_and_fields(cells: Cells) -> tuple[str, list[str]]:
    """Return a row's word, with underscores for spaces, and the whitespace-separated fields after it."""
    return "_".join(cells[0].split()), " ".join(cells[1:]).split()


def _parse_kaldi_row(cells: Cells) -> Iterator[_RawEntry]:
    word, symbols = _split_word_and_fields(cells)
    if len(columns := [cell for cell in cells[1:] if cell]) > 1 and len(symbols) > len(columns):
        yield _RawEntry(word, symbols, column_count=len(columns))
    else:
        yield from (_RawEntry(word, variant.split()) for variant in _VARIANT_SEPARATOR_PATTERN.split(" ".join(symbols)))


def _parse_kaldip_row(cells: Cells) -> Iterator[_RawEntry]:
    word, fields = _split_word_and_fields(cells)
    yield _RawEntry(word, fields[1:], fields[0] if fields else "1")


def _parse_cmu_row(cells: Cells) -> Iterator[_RawEntry]:
    if not cells[0].startswith((";;", "##")):
        word, symbols = _split_word_and_fields(cells)
        yield _RawEntry(word, list(takewhile(lambda symbol: symbol[0] != "#", symbols)))


def _parse_speechdat_row(cells: Cells) -> Iterator[_RawEntry]:
    columns = [cell for cell in cells[1:] if cell]
    # A lone digit may be a whole pronunciation (French "eux" is 2), but never one before another column.
    if columns and columns[0].isdigit() and (len(columns) > 1 or columns[0] not in ("2", "6", "9")):
        columns = columns[1:]
    for column in columns or [""]:
        yield _RawEntry(_split_word_and_fields(cells)[0], column.split())


def _parse_mfa_row(cells: Cells) -> Iterator[_RawEntry]:
    word, fields = _split_word_and_fields(cells)
    numbers = list(takewhile(_MFA_NUMBER_PATTERN.fullmatch, fields[:4]))
    yield _RawEntry(word, fields[len(numbers) :], (numbers or ["1"])[0], "".join(numbers[1:2]))


def _parse_row_by_headings(column_indices: dict[str, int], cells: Cells) -> Iterator[_RawEntry]:
    values = {name: cells[index] for name, index in column_indices.items() if index < len(cells)}
    for entry in _parse_kaldi_row([values.get("word", ""), values.get("phones", "")]):
        yield _RawEntry(entry.word, entry.symbols, values.get("probability") or "1", values.get("silence", ""))


_ROW_PARSERS: dict[str, Callable[[Cells], Iterator[_RawEntry]]] = {
    "kaldi": _parse_kaldi_row,
    "kaldip": _parse_kaldip_row,
    "cmu": _parse_cmu_row,
    "speechdat": _parse_speechdat_row,
    "mfa": _parse_mfa_row,
}


def infer_lexicon_format(path: Path) -> str:
    """Infer a lexicon's format from its file name.

    Args:
        path: The lexicon file.

    Returns:
        One of kaldi, kaldip, cmu, speechdat and mfa.
    """
    name = path.name.lower()
    if name.startswith("lexiconp"):
        return "kaldip"
    if "cmudict" in name or name.endswith(".dic"):
        return "cmu"
    return {".tbl": "speechdat", ".dict": "mfa"}.get(path.suffix.lower(), "kaldi")


@pause_garbage_collection()
def read_lexicon(
    path: Path,
    format: str = "auto",
    phone_set: str = "auto",
    language: str = "",
    encoding: str = "utf-8",
    extra_letters: str = "",
) -> LexiconFile:
    """Read a lexicon file and convert it to IPA.

    Args:
        path: The lexicon file.
        format: One of LEXICON_FORMATS. With "auto", the file name decides.
        phone_set: The name of the file's phone set, the path of a table, or "auto" to detect it.
        language: The language, which selects the SAMPA variant and the case rules.
        encoding: The character encoding of the file.
        extra_letters: The capitals, digits and punctuation that count as letters and are not normalised.

    Returns:
        The lexicon, the line number of each word, and the name of the phone set.

    Raises:
        InputError: If the file is unreadable or empty, its phone set cannot be detected, or lines are invalid. One
            error reports all invalid lines.
    """
    format = infer_lexicon_format(path) if format == "auto" else format
    entries = _parse_rows(read_table_rows(path, encoding, "a lexicon"), format, path)
    if not entries:
        raise InputError(
            format_located_message(path, None, "The lexicon is empty. Give a word and its phones on each line.")
        )
    symbols = set(chain.from_iterable(entry.symbols for _, entry in entries))
    if phone_set == "auto":
        phone_set = "sampa" if format == "speechdat" else detect_phone_set(symbols) or ""
    is_spaced = any(len(entry.symbols) > 1 for _, entry in entries)
    if not phone_set:
        raise InputError(format_located_message(path, None, _describe_undetected_phone_set(symbols, is_spaced)))
    table = load_phone_set(phone_set, language)
    if table.name == "sampa-en" and {"e", "E"} <= {symbol.lstrip('"%') for symbol in symbols}:
        table = load_phone_set("sampa-en-us")  # British lexicons write one or the other for the vowel of "bed"
    phones_by_symbol, symbol_errors = _convert_symbols(symbols, table, is_spaced)
    if ambiguous_symbols := _find_ambiguous_symbols(symbol_errors, table, is_spaced):
        line_number = next(
            line_number for line_number, entry in entries if not ambiguous_symbols.keys().isdisjoint(entry.symbols)
        )
        raise InputError(
            format_located_message(path, line_number, _describe_ambiguous_symbols(ambiguous_symbols, table.name))
        )
    has_tones = any(not strip_tone(phone) for converted in phones_by_symbol.values() for phone in converted)

    lexicon: Lexicon = {}
    line_numbers, problems = dict[str, int](), []
    for line_number, (word, fields, probability, silence, column_count) in entries:
        try:
            if symbol_errors and (invalid_symbol := next((field for field in fields if field in symbol_errors), None)):
                raise ValueError(symbol_errors[invalid_symbol])
            word_phones = tuple(chain(*map(phones_by_symbol.__getitem__, fields)))
            if column_count > 1 or (has_tones and word_phones and not strip_tone(word_phones[0])):
                raise ValueError(_EXTRA_COLUMNS_PROBLEM)
            variant = _build_pronunciation(
                attach_tones(word_phones) if has_tones else word_phones, probability, silence
            )
            if word in RESERVED_WORDS:
                if word_phones == (SILENCE,) and format != "cmu":  # the Montreal Forced Aligner's silence entry
                    continue
                raise ValueError("is a reserved symbol. Remove the line.")
            # An unknown word is speech, and is aligned as garbage.
            if word_phones == (SILENCE,) and word.lower() == UNKNOWN_WORD:
                continue
            if not word:
                raise ValueError("is no word. Fill the cell, or remove the line.")
        except ValueError as error:
            problems.append(format_located_message(path, line_number, f"{quote_text(word)} {error}"))
            continue
        word = _VARIANT_NUMBER_PATTERN.sub("", word) if word[-1] == ")" else word
        if word not in lexicon:
            lexicon[word], line_numbers[word] = [variant], line_number
        elif len(lexicon[word]) < MAX_WORD_VARIANTS:
            lexicon[word] = deduplicate_pronunciations([*lexicon[word], variant])
        else:
            message = f"{quote_text(word)} has over {MAX_WORD_VARIANTS} pronunciations. Keep the likeliest."
            raise InputError(format_located_message(path, line_number, message))
    raise_problems(problems)
    lexicon, spellings = index_by_word_key(lexicon, language, extra_letters)
    return LexiconFile(lexicon, {key: line_numbers[word] for key, word in spellings.items()}, table.name)


def _parse_rows(rows: list[tuple[int, Cells]], format: str, path: Path) -> list[tuple[int, _RawEntry]]:
    """Return each entry with its line number, skipping a heading row and any title above it."""
    parse_row = _ROW_PARSERS[format]
    for row_index, (_, cells) in enumerate(rows[:5]):
        column_indices = {
            name: index
            for index, cell in list(enumerate(cells))[::-1]
            for name, pattern in _HEADING_PATTERNS.items()
            if pattern.fullmatch(cell)
        }
        if "phones" in column_indices and (
            "word" in column_indices
            or (column_indices["phones"] and len(cells[column_indices["phones"]]) > 7)
            or ("IPA" in cells and not any(" " in cell for cell in cells))
        ):
            rows = rows[row_index + 1 :]
            if format == "kaldi" or (format != "speechdat" and (len(cells) > 2 or not column_indices["phones"])):
                parse_row = partial(
                    _parse_row_by_headings, {"word": int(not column_indices["phones"])} | column_indices
                )
            break
    else:
        _validate_columns(rows, format, path)
        has_frequency = [len(cells) > 2 and cells[1].isdigit() for _, cells in rows[:2]]
        rows = rows[format == "speechdat" and has_frequency == [False, True] and len(rows[0][1]) > 2 :]
    return [(line_number, entry) for line_number, cells in rows for entry in parse_row(cells)]


def _validate_columns(rows: list[tuple[int, Cells]], format: str, path: Path) -> None:
    """Raise InputError if `rows`, which have no heading, are recognisably not words followed by their phones."""
    cell_rows = [cells for _, cells in rows]
    if has_swapped_lexicon(cell_rows):
        message = "The columns are swapped: the phones come before the word. Swap them, or add the heading row"
        raise InputError(format_located_message(path, None, f"{message} phones, word to a table with two columns."))
    if format == "kaldi" and has_extra_columns(cell_rows):
        message = f"{quote_text(rows[0][1][0])} {_EXTRA_COLUMNS_PROBLEM}"
        raise InputError(format_located_message(path, rows[0][0], message))
    if has_gloss_column(cell_rows):
        message = "The second column seems to have glosses. Put the phones there, or head the columns word and phones."
        raise InputError(format_located_message(path, None, message))
    if 2 * sum(bool(_FIELD_SYNTAX_PATTERN.search(cells[0])) for _, cells in rows[:200]) > len(rows[:200]) > 1:
        message = f"{quote_text(rows[0][1][0])} is not a word. Write a word, a tab and its phones on each line."
        raise InputError(format_located_message(path, rows[0][0], message))


def _find_ambiguous_symbols(symbols: Iterable[str], phone_set: PhoneSet, is_spaced: bool) -> dict[str, str]:
    """Return the symbols that `phone_set` would misread as sequences, each with that reading."""
    readings = {}
    for symbol in sorted(symbols):
        try:
            phone_set.parse_field(symbol, is_spaced)
        except AmbiguousSymbolError as error:
            readings[symbol] = error.args[1]
        except UnknownSymbolError:
            continue
    return readings


def _describe_ambiguous_symbols(readings: dict[str, str], set_name: str) -> str:
    symbol, reading = next(iter(readings.items()))
    include = f' after the line "include {set_name}"' if set_name in list_phone_sets() else ""
    return (
        f"The phone set {set_name} does not define {' '.join(readings)}: {symbol} would be read as {reading}. "
        f"Write each of these symbols and its IPA on a line of a table{include}, and give the table's path in the "
        "phone_set setting (--phone-set)."
    )


def _describe_undetected_phone_set(symbols: set[str], is_spaced: bool) -> str:
    if any("." in symbol and _MFA_NUMBER_PATTERN.fullmatch(symbol) for symbol in symbols):
        return "There are probabilities among the phones. Set lexicon_format to kaldip or mfa."
    if ambiguous_symbols := _find_ambiguous_symbols(symbols, load_phone_set("xsampa"), is_spaced):
        return f"The phones are neither ARPAbet nor IPA. {_describe_ambiguous_symbols(ambiguous_symbols, 'xsampa')}"
    return (
        "The phones are neither plainly ARPAbet nor IPA. Name them in the phone_set setting, such as "
        "--phone-set sampa (the language's), xsampa, arpabet, ipa, or the path of a table of symbols and their IPA."
    )


def _convert_symbols(
    symbols: set[str], phone_set: PhoneSet, is_spaced: bool
) -> tuple[dict[str, tuple[str, ...]], dict[str, str]]:
    """Return the IPA phones of each valid symbol, and an error message for each other symbol."""
    phones, symbol_errors = {}, {}
    for symbol in symbols:
        # In SAMPA, 0.5 or 1.0 could be misread as phones with a syllable break.
        if re.fullmatch(r"[01]?\.\d+", symbol) and is_spaced and symbol not in (".2", ".6", ".9"):
            symbol_errors[symbol] = f"has the number {symbol} among its phones. Set lexicon_format to kaldip or mfa."
            continue
        try:
            phones[symbol] = phone_set.parse_field(symbol, is_spaced)
        except UnknownSymbolError as error:
            symbol_errors[symbol] = (
                f"uses the phone {quote_text(symbol)}, and the phone set {phone_set.name} has no "
                f"{quote_text(error.args[0])}. Correct the entry, or change the phone_set setting."
                + ("" if phone_set.name in list_phone_sets() else ' A table may add a set, as in "include xsampa".')
            )
    return phones, symbol_errors


def _build_pronunciation(phones: tuple[str, ...], probability: str, silence_after: str) -> Pronunciation:
    """Validate and build a pronunciation. The message of a ValueError continues a sentence after the word."""
    if not phones:
        raise ValueError("has no phones. Add its pronunciation, or remove the line.")
    if probability == "1" and not silence_after:
        return Pronunciation(phones)
    if not 0 < _parse_float(probability) <= 1:
        raise ValueError(f"has the probability {quote_text(probability)}. Give a number above 0 and at most 1.")
    if silence_after and not 0 <= _parse_float(silence_after) <= 1:
        raise ValueError(f"has the silence probability {quote_text(silence_after)}. Give a number from 0 to 1.")
    silence = min(max(_parse_float(silence_after), 0.01), 0.99) if silence_after else None
    return Pronunciation(phones, _parse_float(probability), silence)


def _parse_float(text: str) -> float:
    """Return `text` as a float, or NaN if it is not a number."""
    try:
        return float(text)
    except ValueError:
        return math.nan
