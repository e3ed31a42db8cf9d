"""SAMPA, X-SAMPA and ARPAbet to IPA and back, by the tables in conf/phones.

    auto         ARPAbet or IPA where that is unambiguous, the language's SAMPA for a SpeechDat table, else an error
    arpabet      in either case, with or without stress; AH0 is ə and ER0 is ɚ; implies --language en-us
    ipa, xsampa  with any diacritics and tones
    sampa        that of --language, if conf/phones has it
    a path       your table: a symbol and its IPA on each line; "include xsampa" supplies all other symbols

Between spaces, SAMPA symbols that do not form one phone, such as KK, NJ or sh, are an error until a table defines them.
Phones without spaces are split by longest match, so German ts is always the affricate. The Arabic, Italian, Portuguese,
Slovak and Slovenian tables have not been checked against a real lexicon.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_lines
from xenophone.phonetics.chart import attach_tones, get_phone_features, is_ipa, is_vowel, load_ipa_chart, split_phone
from xenophone.phonetics.symbols import (
    GARBAGE,
    NOISE,
    NON_SPEECH,
    SILENCE,
    get_language_tag,
    normalise_phone,
    set_language_tag,
    strip_language_tag,
    strip_tone,
)
from xenophone.phonetics.tables import get_base_language
from xenophone.phonetics.user_tables import read_table_rows

_TIE = "\u0361"
_NON_SPEECH_NAMES = {
    **dict.fromkeys(["sil", "<p:>"], SILENCE),
    **dict.fromkeys(["spn", "oov"], GARBAGE),
    **dict.fromkeys(["nsn", "lau", "laughter", "noise"], NOISE),
}
_SPHINX_FILLER = re.compile(r"\+\w+\+")


class UnknownSymbolError(ValueError):
    """A symbol is missing from the phone set. The exception's argument is the symbol."""


class AmbiguousSymbolError(UnknownSymbolError):
    """A space-delimited symbol does not form one phone. The arguments are the symbol and its characters' IPA."""


class PhoneSet:
    """A phonetic alphabet, with conversion to and from IPA."""

    def __init__(self, name: str, table: dict[str, str]) -> None:
        """Index the symbols.

        Args:
            name: The name of a built-in set, or the path of a user's table.
            table: Each symbol's IPA, or "" for a symbol to skip. Earlier symbols are preferred for output.
        """
        self.name = name
        self._ipa_by_symbol = table
        self._symbol_by_phone = {normalise_phone(ipa): symbol for symbol, ipa in reversed(table.items()) if ipa}
        longest_first = sorted(table, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), "."]))

    def parse_pronunciation(self, text: str, allow_diacritics: bool = False) -> tuple[str, ...]:
        """Convert a pronunciation to IPA phones.

        Args:
            text: The pronunciation in this alphabet, with or without spaces.
            allow_diacritics: Whether `text` may consist of diacritics alone.

        Returns:
            The phones, with tones attached.

        Raises:
            UnknownSymbolError: If a symbol is missing from the set.
        """
        if allow_diacritics and all(c in load_ipa_chart().diacritics for c in normalise_phone(text.lstrip("◌"))):
            return tuple(normalise_phone(text.lstrip("◌")).split())
        fields = text.split()
        return attach_tones(phone for field in fields for phone in self.parse_field(field, len(fields) > 1))

    def parse_field(self, field: str, is_spaced: bool) -> tuple[str, ...]:
        """Convert a string without spaces to IPA phones.

        Args:
            field: Symbols of this alphabet.
            is_spaced: Whether the lexicon separates phones with spaces. Then `field` is one phone where possible.

        Returns:
            The phones.

        Raises:
            UnknownSymbolError: If a symbol is missing from the set.
            AmbiguousSymbolError: If `is_spaced` and `field` resembles an undefined digraph, such as sh.
        """
        if field.lower() in _NON_SPEECH_NAMES and (is_spaced or field.isupper()):
            return (_NON_SPEECH_NAMES[field.lower()],)
        if _SPHINX_FILLER.fullmatch(field):
            return (NOISE,)
        if self.name == "ipa" and (tag := get_language_tag(field)):
            return tuple(
                set_language_tag(phone, tag) for phone in self.parse_field(strip_language_tag(field), is_spaced)
            )
        phones = self._split_field(field)
        if is_spaced and len(phones) > 1 and self.name != "ipa" and _is_digraph(field, phones):
            raise AmbiguousSymbolError(field, "".join(phones))
        if is_spaced and len(phones) > 1 and self.name != "arpabet" and strip_tone(phones[-1]):
            vowel_flags = [is_vowel(phone_symbol) for phone_symbol in phones]
            if all(vowel_flags) or (len(phones) == 2 and vowel_flags != [False, True]):
                return (normalise_phone("".join(phones)),)
        return tuple(phones)

    def _split_field(self, field: str) -> list[str]:
        """Split `field` by longest match, and join diacritics and tied letters to the preceding phone."""
        diacritics = load_ipa_chart().diacritics
        text = field.upper() if self.name == "arpabet" else unicodedata.normalize("NFD", field)
        ipa_symbols: list[str] = []
        for symbol in self._pattern.findall(text):
            if (ipa := self._ipa_by_symbol.get(symbol)) is None:
                raise UnknownSymbolError(field if self.name == "arpabet" else symbol)
            if (
                ipa
                and not strip_tone(ipa)
                and ipa_symbols
                and not is_vowel(ipa_symbols[-1])
                and not unicodedata.combining(ipa[0])
            ):
                # Tone letters follow the syllable, and belong to its vowel.
                ipa_symbols.append(ipa_symbols.pop() + ipa if not strip_tone(ipa_symbols[-1]) else ipa)
            elif (
                ipa_symbols
                and ipa
                and (ipa in diacritics or ipa == _TIE or ipa_symbols[-1][-1] == _TIE or ipa_symbols[-1] in diacritics)
            ):
                ipa_symbols[-1] += ipa
            elif ipa:
                ipa_symbols.append(ipa)
        phones = [normalise_phone(ipa_symbol) for ipa_symbol in ipa_symbols]
        if not all(is_ipa(phone) or not strip_tone(phone) for phone in phones) or (
            self.name == "arpabet" and len(phones) != 1
        ):
            raise UnknownSymbolError(field)
        return phones

    def format_phone(self, phone: str) -> str:
        """Convert an IPA phone to this alphabet.

        Args:
            phone: The phone. Its language tag is dropped.

        Returns:
            Its symbol, or those of its segments.

        Raises:
            UnknownSymbolError: If the set cannot represent `phone`.
        """
        phone = strip_language_tag(phone)
        if phone in NON_SPEECH or self.name == "ipa":
            return phone
        if phone in self._symbol_by_phone:
            return self._symbol_by_phone[phone]
        if len(segments := split_phone(phone)) > 1:
            return (" " if self.name == "arpabet" else "").join(map(self.format_phone, segments))
        characters = unicodedata.normalize("NFD", phone)
        if len(characters) > 1 and characters[-1] in self._symbol_by_phone:
            return self.format_phone(normalise_phone(characters[:-1])) + self._symbol_by_phone[characters[-1]]
        raise UnknownSymbolError(phone)

    def format_phones(self, phones: Iterable[str]) -> str:
        """Convert IPA phones to this alphabet.

        Args:
            phones: The phones. One that the set cannot represent is replaced with the nearest that it can.

        Returns:
            The space-separated symbols.
        """
        return " ".join(map(self._format_nearest_phone, phones))

    def _format_nearest_phone(self, phone: str) -> str:
        try:
            return self.format_phone(phone)
        except UnknownSymbolError:
            from xenophone.phonetics.distance import project_phone

            return self.format_phones(
                project_phone(strip_language_tag(phone), frozenset(filter(is_ipa, self._symbol_by_phone)))
            )


def _is_digraph(symbol: str, phones: list[str]) -> bool:
    """Return whether an ASCII symbol is likelier a lexicon-specific name than the sequence `phones`."""
    if not re.fullmatch("[A-Za-z]{2}", symbol):
        return False
    first, second = (get_phone_features(phone)[0] for phone in phones)
    if symbol[0] == symbol[1]:  # a geminate in lower case
        return symbol.isupper()
    if "vowel" in (first.manner, second.manner):
        return False
    if symbol.isupper() or symbol[1] == "h" or symbol == "ng":
        return True
    return first.manner not in ("stop", "nasal") and second.manner != "approximant" and symbol[1] not in "jw"


def list_phone_sets() -> list[str]:
    """Return the names of the built-in phone sets, sorted."""
    return sorted(path.stem for path in (CONF_DIRECTORY / "phones").glob("*.txt"))


def load_phone_set(name: str, language: str = "") -> PhoneSet:
    """Load a phone set.

    Args:
        name: A table in conf/phones, `sampa` for the SAMPA of `language`, or the path of a user's table.
        language: Language tag that selects the SAMPA variant.

    Returns:
        The phone set.

    Raises:
        InputError: If `name` is neither a built-in set nor a valid table.
    """
    if phone_set := _load_builtin_set(name, language):
        return phone_set
    if Path(name).is_file():
        return PhoneSet(name, _read_user_table(Path(name)))
    key = f"sampa-{get_base_language(language)}" if name.lower() == "sampa" else name
    builtin_names = ", ".join(list_phone_sets())
    raise InputError(
        f"Unknown phone set {quote_text(key)}. Set phone_set to one of {builtin_names}, or to a table's path."
    )


@cache
def _load_builtin_set(name: str, language: str = "") -> PhoneSet | None:
    key = name.lower().replace("_", "-").replace("x-sampa", "xsampa")
    if key == "sampa":
        key = (
            f"sampa-{language}" if f"sampa-{language}" in list_phone_sets() else f"sampa-{get_base_language(language)}"
        )
    if key not in list_phone_sets():
        return None
    path = CONF_DIRECTORY / "phones" / f"{key}.txt"
    table = _parse_table(
        path, [(line_number, line.split()) for line_number, line in read_lines(path) if line[:2] != "# "]
    )
    if key == "ipa":
        table |= {unicodedata.normalize("NFD", c): c for c in [*load_ipa_chart().letters, *load_ipa_chart().diacritics]}
    return PhoneSet(key, table)


def _read_user_table(path: Path) -> dict[str, str]:
    rows = read_table_rows(path, "utf-8", "a phone table")
    for index, (_, cells) in enumerate(rows[:5]):
        if len(cells) > 1 and "ipa" in (headings := [cell.lower() for cell in cells]) and headings[0] != "include":
            ipa_column = headings.index("ipa")
            columns = (int(ipa_column == 0), ipa_column)
            rows = [(line_number, [row[c] for c in columns if c < len(row)]) for line_number, row in rows[index + 1 :]]
            break
    if not rows:
        raise InputError(
            format_located_message(path, None, "The phone table is empty. Write a symbol and its IPA on each line.")
        )
    return _parse_table(
        path, [(line_number, " ".join(cells).partition(" # ")[0].split()) for line_number, cells in rows]
    )


def _parse_table(path: Path, rows: list[tuple[int, list[str]]]) -> dict[str, str]:
    """Return each symbol's IPA. The table's definitions override those of the set that it includes."""
    defined, included, problems = dict[str, str](), dict[str, str](), []
    for line_number, fields in rows:
        symbol, *values = (unicodedata.normalize("NFD", field.replace("◌", "")) for field in fields)
        ipa = unicodedata.normalize("NFC", "".join(values))
        if len(ipa) > 2 and ipa[0] + ipa[-1] in ("//", "[]"):
            ipa = ipa[1:-1]
        if symbol.lower() == "include":
            if base_set := _load_builtin_set(ipa):
                included |= base_set._ipa_by_symbol
            else:
                problems.append(
                    format_located_message(path, line_number, f"Include one of {', '.join(list_phone_sets())}.")
                )
        elif not ipa and symbol.isascii() and symbol.isalpha():
            problems.append(
                format_located_message(path, line_number, f"The symbol {quote_text(symbol)} has no IPA. Add it.")
            )
        elif len(values) > 1 or not (ipa == _TIE or set(ipa) <= load_ipa_chart().diacritics.keys() or is_ipa(ipa)):
            problems.append(
                format_located_message(path, line_number, "Write a symbol, then one IPA phone or diacritic.")
            )
        elif defined.setdefault(symbol, ipa) != ipa:
            problems.append(
                format_located_message(
                    path, line_number, f"{quote_text(symbol)} is defined twice. Remove one definition."
                )
            )
    raise_problems(problems)
    return defined | {symbol: ipa for symbol, ipa in included.items() if symbol not in defined}


def detect_phone_set(fields: Collection[str]) -> str | None:
    """Detect the alphabet of a lexicon.

    Args:
        fields: The whitespace-delimited fields of its pronunciations.

    Returns:
        `arpabet` or `ipa` where the symbols are unambiguous; otherwise None, as SAMPA variants are indistinguishable.
    """
    fields = [field for field in fields if field.lower() not in _NON_SPEECH_NAMES]
    vowel_count = sum(bool(re.fullmatch(r"[AEIOU][AEHOWYR][012]?", field.upper())) for field in fields)
    if vowel_count and all(field.isascii() for field in fields):
        parsed_count = sum(_can_parse_field(load_phone_set("arpabet"), field) for field in fields)
        # A typo should be reported as one. ARPAbet has no vowel of one letter, and other alphabets all do.
        is_upper_case = all(field == field.upper() for field in fields)
        if parsed_count >= 0.75 * len(fields) and (
            is_upper_case or not any(_is_unlike_arpabet(field) for field in fields)
        ):
            return "arpabet"
    untagged_fields = [strip_language_tag(field) for field in fields]
    sampa_count = sum(bool(re.search(r"[A-Z@{}?\\]|^\W*[0-9]", field)) for field in untagged_fields)
    non_ascii_count = sum(not field.isascii() for field in untagged_fields)
    is_lower_ascii = all(re.fullmatch("[a-z]+", field) for field in untagged_fields)
    return "ipa" if non_ascii_count > sampa_count or is_lower_ascii else None


def _is_unlike_arpabet(field: str) -> bool:
    return field not in (field.lower(), field.upper()) or field in ("a", "e", "i", "o", "u")


def _can_parse_field(phone_set: PhoneSet, field: str) -> bool:
    try:
        return bool(phone_set.parse_field(field, True))
    except UnknownSymbolError:
        return False
