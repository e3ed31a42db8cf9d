"""A table of letters: spellings and their phones, from which pronunciations are derived.

    ng ŋ           a spelling and its IPA; the longest matching spelling applies
    h  -           a silent spelling; an empty cell means the same
    a  a, ɑ        alternatives, like one spelling on two lines; a word gets at most four variants
    c  s / _ e|i   only in this context: V is a vowel, C a consonant, # a word boundary, and | means or
    :  ː           a diacritic or a tone alone attaches to the phone or vowel before it
    '  ʔ           a digit, a punctuation mark or a capital that the table defines survives text normalisation

An unlisted Latin letter gets its default value, and an unlisted accent on a vowel becomes a tone. Under a heading row
such as letter, IPA, example, the columns may have any order. A tone attaches to its syllable's vowel, and precedes the
syllable if the word begins with one. Phones may be in the set that --phone-set names, and those of Elpis's
letter_to_sound.txt are read as IPA or X-SAMPA.
"""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple

from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_lines, read_rows
from xenophone.phonetics.chart import add_tone, attach_tones, is_ipa, is_vowel, load_ipa_chart
from xenophone.phonetics.phone_sets import PhoneSet, UnknownSymbolError, load_phone_set
from xenophone.phonetics.symbols import (
    TONE_ACCENTS,
    Phones,
    fold_character_variants,
    get_contour,
    normalise_characters,
    normalise_phone,
    normalise_word,
    strip_tone,
)
from xenophone.phonetics.user_tables import HASH_LETTER_ROW, has_swapped_letters, read_table_rows

logger = logging.getLogger(__name__)

MAX_VARIANTS = 4  # pronunciations per word
# Limit: lines of a table of letters.
MAX_RULES = 20_000

_SILENT_SYMBOLS = ("", "-", "–", "—", "∅", "0", "Ø")
_PHONES_HEADING = re.compile(
    r"ipa|sounds?|phon(e|eme|etic)s?|pronunciations?|values?|laute?|sons?|sonidos?", re.IGNORECASE
)
_SPELLING_HEADING = re.compile("letter|spelling|graph|ortho|buchstabe|lettre|letra", re.IGNORECASE)
_SPELLINGS = re.compile(r'(?:(?:<[^\s<>]+>|[^\s\x00-\x1f<>*`"]+|[<>*`"])(?: +|$))+')
_AFFRICATE = re.compile("([tdʈɖ](?=[szʂʐɬɮ])|p(?=f)|k(?=p)|[gɡ](?=b))")
_CLUSTER = re.compile(r".[\u0300-\u036f]*", re.DOTALL)
_FORMAT_HINT = "Write a spelling, a tab and its IPA, then any context, as in: c  s  / _ e|i"


class LetterRule(NamedTuple):
    """One spelling with its phones in a context.

    A context is a space-separated sequence of items: a spelling, V, C or # (word boundary), with | between
    alternatives.

    Attributes:
        spelling: The letters that the rule matches.
        phones: Their phones; empty for a silent spelling.
        left_context: What must precede the spelling.
        right_context: What must follow the spelling.
    """

    spelling: str
    phones: Phones
    left_context: str = ""
    right_context: str = ""


def read_letter_table(
    path: Path, encoding: str = "utf-8", language: str = "", phone_set: str = "auto"
) -> tuple[LetterRule, ...]:
    """Read a table of spellings and their phones.

    Args:
        path: The table.
        encoding: Its character set.
        language: Language tag, for case folding and SAMPA.
        phone_set: The alphabet of the phones, if they are not all IPA.

    Returns:
        The rules, without duplicates.

    Raises:
        InputError: With every invalid line, or if the columns are swapped.
    """
    rows = [
        (line_number, cells)
        for line_number, cells in read_table_rows(path, encoding, "a table of letters", MAX_RULES)
        if not cells[0].startswith("#") or HASH_LETTER_ROW.fullmatch(" ".join(cells))
    ]
    heading_index = next((i for i, (_, cells) in enumerate(rows[:5]) if any(map(_PHONES_HEADING.fullmatch, cells))), -1)
    heading = rows[heading_index][1] if heading_index >= 0 else ["letter", "ipa"]
    phones_column = next(index for index, cell in enumerate(heading) if _PHONES_HEADING.fullmatch(cell))
    spelling_columns = (index for index, cell in enumerate(heading) if _SPELLING_HEADING.match(cell))
    spelling_column = next(spelling_columns, int(phones_column == 0))
    if heading_index < 0 and has_swapped_letters([cells for _, cells in rows]):
        message = "The columns are swapped: the first has the IPA. Swap them, or add the heading row: IPA, letter."
        raise InputError(format_located_message(path, None, message))
    lines, problems = list[tuple[int, list[str]]](), []
    for line_number, cells in rows[heading_index + 1 :]:
        context_cells = [
            cell for index, cell in enumerate(cells) if index not in (spelling_column, phones_column) and "_" in cell
        ]
        padded_cells = [*cells, *[""] * (len(heading) + 1)]
        if any(cell and "_" not in cell and cell[0] != "#" for cell in cells[len(heading) :]):
            problems.append(
                format_located_message(
                    path, line_number, "Too many columns. Head them letter, IPA and so on, or remove some."
                )
            )
        elif not _SPELLINGS.fullmatch(padded_cells[spelling_column]):
            problems.append(
                format_located_message(
                    path, line_number, f"{quote_text(padded_cells[spelling_column])} is not a spelling. {_FORMAT_HINT}"
                )
            )
        else:
            lines.append((line_number, [padded_cells[spelling_column], padded_cells[phones_column], *context_cells]))
    rules, unknown_symbols = _parse_lines(lines, load_phone_set("ipa"))
    if unknown_symbols and phone_set != "auto":
        rules, unknown_symbols = _parse_lines(lines, load_phone_set(phone_set, language))
    elif unknown_symbols and re.search(r"letter.?(to|2).?sound|elpis", path.stem, re.IGNORECASE):
        rules, unknown_symbols = _parse_elpis_lines(path, lines, language)
    problems += [
        format_located_message(path, line_number, f"{quote_text(symbol)} is not IPA. {_FORMAT_HINT}")
        for line_number, symbol in unknown_symbols
    ]
    if unknown_symbols and phone_set == "auto" and all(symbol.isascii() for _, symbol in unknown_symbols):
        problems.append("If the phones are in X-SAMPA or another alphabet, name it in phone_set (--phone-set).")
    if not any(rule.phones for rule in rules):
        problems.append(format_located_message(path, None, f"No line gives a phone. {_FORMAT_HINT}"))
    raise_problems(problems)
    return _fold_redundant_capitals(_unify_apostrophes(rules), language)


def _parse_lines(
    lines: Iterable[tuple[int, list[str]]], phone_set: PhoneSet
) -> tuple[list[LetterRule], list[tuple[int, str]]]:
    """Return the rules, and the line number and text of each symbol that is missing from `phone_set`."""
    rules, unknown_symbols = list[LetterRule](), []
    for line_number, cells in lines:
        try:
            rules += _parse_letter_rules(cells, phone_set)
        except UnknownSymbolError as error:
            unknown_symbols.append((line_number, error.args[0]))
    return rules, unknown_symbols


def _parse_elpis_lines(
    path: Path, lines: list[tuple[int, list[str]]], language: str
) -> tuple[list[LetterRule], list[tuple[int, str]]]:
    """Parse Elpis's labels as X-SAMPA, except that a consonant labelled by its capital has its default phones."""
    from xenophone.phonetics.languages import get_script_and_region

    default_rules = load_default_letter_rules(get_script_and_region(language or "und")[1])
    default_phones = {
        rule.spelling: rule.phones
        for rule in default_rules
        if rule.phones and not (rule.left_context or rule.right_context)
    }
    rules, unknown_symbols, readings = list[LetterRule](), list[tuple[int, str]](), []
    for line_number, cells in lines:
        spelling, label = cells[:2]
        if (
            spelling != label == spelling.upper()
            and spelling in default_phones
            and not is_vowel(default_phones[spelling][0])
        ):
            parsed = [LetterRule(spelling, default_phones[spelling])]
        else:
            parsed, errors = _parse_lines([(line_number, cells)], load_phone_set("xsampa"))
            unknown_symbols += errors
        rules += parsed
        if parsed and label != label.lower():
            readings.append(f"{label} as {' '.join(parsed[0].phones)}")
    if not unknown_symbols:
        logger.warning("%s: reading %s. Write IPA where that is wrong.", path.name, ", ".join(dict.fromkeys(readings)))
    return rules, unknown_symbols


def _unify_apostrophes(rules: list[LetterRule]) -> list[LetterRule]:
    """Write every apostrophe as ', except those to which the table gives different phones."""
    phones_by_spelling: dict[str, dict[str, set[Phones]]] = defaultdict(lambda: defaultdict(set))
    for rule in rules:
        phones_by_spelling[normalise_characters(rule.spelling)][rule.spelling].add(rule.phones)
    contrasts = (forms for forms in phones_by_spelling.values() if len(set(map(frozenset, forms.values()))) > 1)
    preserved_characters = "".join(chain.from_iterable(contrasts))
    unified = (rule._replace(spelling=normalise_characters(rule.spelling, preserved_characters)) for rule in rules)
    return [rule for rule in unified if rule.spelling]


def _parse_letter_rules(cells: list[str], phone_set: PhoneSet) -> Iterator[LetterRule]:
    """Yield a rule for each spelling and pronunciation of a line, which may list several: `A a` and `a, ɑ`."""
    spellings, alternatives, context = cells[0], "\t".join(cells[1:]).partition("\t# ")[0].partition(" # ")[0], "_"
    if re.search(
        "_" if phone_set.name == "ipa" else r"(?<![^\s/])_|/.*_", alternatives
    ):  # X-SAMPA has _ in its symbols
        before, _, right = alternatives.partition("_")
        alternatives, left = re.split(r"[/\t](?=[^/\t]*$)", before if re.search("[/\t]", before) else f"{before}/")
        context = f"{left}_{right}"
    left, _, right = (" ".join(side.split()) for side in normalise_characters(context).partition("_"))
    for spelling, alternative in product(
        spellings.split(), re.split("[,~] | [~|] ", alternatives.strip().partition("\t")[0])
    ):
        alternative = alternative.strip().strip("/[]")
        if alternative.strip() in _SILENT_SYMBOLS:
            phones: Phones = ()
        elif phone_set.name != "ipa" and alternative.isascii():
            phones = tuple(phone for field in alternative.split() for phone in _parse_symbol(field, phone_set))
        else:
            phones = load_phone_set("ipa").parse_pronunciation(
                _AFFRICATE.sub("\\1\u0361", alternative), allow_diacritics=True
            )
        yield LetterRule(spelling.strip("<>⟨⟩").removesuffix(",") or spelling, phones, left, right)


def _parse_symbol(symbol: str, phone_set: PhoneSet) -> Phones:
    return ("ː",) if symbol == ":" else phone_set.parse_field(symbol, is_spaced=True)


def _fold_redundant_capitals(rules: list[LetterRule], language: str) -> tuple[LetterRule, ...]:
    """Convert each spelling to lower case, unless the table gives its lower-case form other phones."""
    phones_by_spelling = defaultdict(set)
    for rule in rules:
        phones_by_spelling[rule.spelling].add(rule.phones)

    def fold_spelling(spelling: str) -> str:
        key = normalise_word(spelling, language, "".join(letter for letter in spelling if not letter.isupper()))
        return (
            spelling
            if key in phones_by_spelling and not phones_by_spelling[spelling] <= phones_by_spelling[key]
            else key
        )

    return tuple(dict.fromkeys(rule._replace(spelling=fold_spelling(rule.spelling)) for rule in rules))


@cache
def load_default_letter_rules(convention: str) -> tuple[LetterRule, ...]:
    """Load the default rules for Latin letters.

    Args:
        convention: A country code, or the name of a table in conf/letters.

    Returns:
        The rules of the matching table, if any, then those of latin.txt for all other spellings.
    """
    tables = {path.stem: path for path in (CONF_DIRECTORY / "letters").glob("*.txt")}
    overrides: tuple[LetterRule, ...] = ()
    for name, path in tables.items():
        if convention in [name, *(word for _, line in read_lines(path) if "# in " in line for word in line.split())]:
            overrides = _read_builtin_table(path)
    replaced = {rule.spelling for rule in overrides}
    return overrides + tuple(rule for rule in _read_builtin_table(tables["latin"]) if rule.spelling not in replaced)


def _read_builtin_table(path: Path) -> tuple[LetterRule, ...]:
    ipa = load_phone_set("ipa")
    return tuple(
        rule
        for _, (spelling, *rest) in read_rows(path)
        for rule in _parse_letter_rules([spelling, " ".join(rest)], ipa)
    )


class LetterConverter:
    """Converts words to phones by letter rules: the longest spelling first, then the longest context."""

    def __init__(self, rules: Sequence[LetterRule], fallback_rules: Sequence[LetterRule] = ()) -> None:
        """Index the rules by their first character.

        Args:
            rules: The table's rules.
            fallback_rules: Rules for the spellings that are missing from `rules`.
        """
        self._rules_by_initial: dict[str, dict[tuple[str, str, str], list[Phones]]] = defaultdict(dict)
        # A mark that the table defines keeps its value after any letter: with ' as ʔ, k' is not an ejective.
        marks = {rule.spelling for rule in rules if not rule.spelling.isalpha()}
        fallback_rules = [rule for rule in fallback_rules if marks.isdisjoint(rule.spelling[1:])]
        for table in (rules, fallback_rules):
            ranked = sorted(
                table, key=lambda rule: (-len(rule.spelling), -len(f"{rule.left_context} {rule.right_context}".split()))
            )
            existing_keys = {key for indexed_rules in self._rules_by_initial.values() for key in indexed_rules}
            for spelling, phones, left, right in ranked:
                if (spelling, left, right) not in existing_keys:
                    self._rules_by_initial[spelling[0]].setdefault((spelling, left, right), []).append(phones)
        self._table_characters = {character for rule in rules for character in rule.spelling}
        self._table_variants = {fold_character_variants(c): c for c in sorted(self._table_characters) if fallback_rules}
        self._clusters = {
            cluster for rule in chain(rules, fallback_rules) for cluster in _CLUSTER.findall(rule.spelling)
        }
        first_phones = {rule.spelling: rule.phones[0] for rule in [*rules, *fallback_rules][::-1] if rule.phones}
        self._vowels = {spelling for spelling, phone in first_phones.items() if is_vowel(phone)}
        self._classes = {"V": self._vowels, "C": set(first_phones) - self._vowels}
        self.has_warned = False  # about letters missing from the table
        self._context_patterns: dict[tuple[str, bool], re.Pattern[str]] = {}

    def find_missing_letters(self, word: str) -> set[str]:
        """Return the letters and digits of `word` that occur in no rule, fallback rules aside."""
        return {character for character in self._extract_tones(word)[0] if character.isalnum()} - self._table_characters

    def convert_word(self, word: str) -> list[Phones]:
        """Convert a word to phones.

        Args:
            word: The normalised word.

        Returns:
            At most MAX_VARIANTS pronunciations; none if a letter has no rule and is not IPA.
        """
        text, tones = self._extract_tones(word)
        alternatives, start = [], 0
        while start < len(text):
            for (spelling, left, right), phone_sequences in self._rules_by_initial.get(text[start], {}).items():
                end = start + len(spelling)
                if (
                    text.startswith(spelling, start)
                    and (not left or self._compile_context(left, True).search(text, 0, start))
                    and (not right or self._compile_context(right, False).match(text, end))
                ):
                    accents = get_contour("".join("a" + tones[index] for index in range(start, end) if index in tones))
                    alternatives.append([_add_accents(phones, accents) for phones in phone_sequences])
                    start = end
                    break
            else:
                character = text[start]
                if is_ipa(character) or character in load_ipa_chart().diacritics:
                    alternatives.append([(normalise_phone(character),)])
                elif character.isalnum() or unicodedata.category(character)[0] == "M":
                    return []
                start += 1
        variants = (
            _attach_diacritics(chain(*combination)) for combination in islice(product(*alternatives), MAX_VARIANTS)
        )
        return [phones for phones in dict.fromkeys(variants) if phones]

    def _extract_tones(self, word: str) -> tuple[str, dict[int, str]]:
        """Return `word` without the accents that no rule spells, and those of them that may be tones, by offset."""
        text, tones = "", {}
        word = "".join(
            c if c in self._table_characters else self._table_variants.get(fold_character_variants(c), c) for c in word
        )
        for cluster in _CLUSTER.findall(word):
            if (
                cluster not in self._clusters
                and set(decomposed := unicodedata.normalize("NFD", cluster)) <= self._clusters
            ):
                cluster = decomposed  # the table defines the accent alone
            elif cluster not in self._clusters and not set(cluster) <= self._clusters:
                characters = unicodedata.normalize("NFD", cluster)
                cluster = unicodedata.normalize("NFC", "".join(c for c in characters if c not in TONE_ACCENTS))
                if characters[0] in self._vowels or characters[0] in "mnŋ":
                    tones[len(text)] = "".join(c for c in characters if c in TONE_ACCENTS)
                if cluster[:1] not in self._clusters:
                    cluster = characters[0] + "".join(c for c in characters[1:] if c == "\u0303" or c in self._clusters)
            elif cluster in self._vowels:
                tones[len(text)] = ""
            text += cluster
        return text, tones

    def _compile_context(self, items: str, is_left: bool) -> re.Pattern[str]:
        def build_pattern(alternative: str) -> str:
            if alternative == "#":
                return "^" if is_left else "$"
            return "|".join(map(re.escape, self._classes.get(alternative, [alternative]))) or "(?!)"

        if (items, is_left) not in self._context_patterns:
            groups = "".join(f"(?:{'|'.join(map(build_pattern, item.split('|')))})" for item in items.split())
            self._context_patterns[items, is_left] = re.compile(groups + "$" * is_left)
        return self._context_patterns[items, is_left]


def _add_accents(phones: Phones, accents: str) -> Phones:
    """Add tone accents to the last vowel of one spelling's phones, else to its last phone."""
    if not (phones and accents):
        return phones
    index = max(range(len(phones)), key=lambda index: (is_vowel(phones[index]), index))
    return (*phones[:index], add_tone(phones[index], accents), *phones[index + 1 :])


def _attach_diacritics(symbols: Iterable[str]) -> Phones:
    """Attach each tone to its vowel, and each free-standing diacritic, such as length, to the preceding phone."""
    phones: list[str] = []
    last_index = -1  # of the last symbol that is not a tone
    for symbol in symbols:
        if not strip_tone(symbol):
            phones.append(symbol)
        elif is_ipa(symbol):
            last_index = len(phones)
            phones.append(symbol)
        elif last_index >= 0:
            phones[last_index] = normalise_phone(phones[last_index] + symbol)
    return attach_tones(phones)
