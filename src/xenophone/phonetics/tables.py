"""Finds the table in conf/ that belongs to a language."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_rows

# Their Cyrillic alphabets have the palochka, which typists replace with 1, I or l.
PALOCHKA_LANGUAGES = ("abq", "ady", "av", "ce", "dar", "inh", "kbd", "lbe", "lez", "tab")
# Khoisan languages, whose click letters typists replace with punctuation.
_CLICK_LANGUAGES = ("naq", "hgm", "kqz", "nhr", "xuu", "gwj", "gnk", "ktz", "knw", "vaj", "huc", "nmn", "ngh", "xam")
_CLICK_SUBSTITUTES = {"||": "ǁ", "//": "ǁ", "|": "ǀ", "/": "ǀ", "!": "ǃ", "≠": "ǂ", "‡": "ǂ", "#": "ǂ", "=": "ǂ"}
_CLICK_SUBSTITUTE = re.compile(rf"(?:{'|'.join(map(re.escape, _CLICK_SUBSTITUTES))})(?='?[^\W\d_])")
# Salish languages that write the glottal stop as 7.
_GLOTTAL_SEVEN_LANGUAGES = ("squ", "lil", "shs", "sec")


def get_base_language(code: str) -> str:
    """Return the lower-case primary subtag of `code`: `de` for de, DE, de_DE and de-at."""
    return code.strip().lower().replace("_", "-").partition("-")[0]


def restore_substituted_letters(word: str, language: str) -> str:
    """Replace the punctuation that is typed for a click letter, and the 7 that is typed for ʔ.

    Args:
        word: A lower-case word of a language without an eSpeak voice.
        language: Language tag. In any language, 7 is ʔ in a word that has no other digit and does not end with it.

    Returns:
        The word with IPA letters.
    """
    base = get_base_language(language)
    if base in _CLICK_LANGUAGES:
        word = _CLICK_SUBSTITUTE.sub(lambda match: _CLICK_SUBSTITUTES[match[0]], word)
    if re.fullmatch(r"(?:\D|7(?!\d))*", word) and re.search(
        r"[^\W\d]" if base in _GLOTTAL_SEVEN_LANGUAGES else r"7[a-zà-ʯ][^7]*$", word
    ):
        word = word.replace("7", "ʔ")
    return word


def find_language_table(directory_name: str, language: str) -> Path | None:
    """Find a language's table in conf/.

    Args:
        directory_name: The subdirectory of conf/, such as g2p.
        language: Language tag.

    Returns:
        The path of the dialect's table (en-us), else the base language's (en), else None.
    """
    tables = {path.stem: path for path in (CONF_DIRECTORY / directory_name).glob("*.txt")}
    return tables.get(language.lower().replace("_", "-")) or tables.get(get_base_language(language))


@dataclass
class SpellingConventions:
    """A table in conf/spelling.

    Attributes:
        expansions: The words for each abbreviation or symbol, from the `say` rows.
        entries: The values of all other rows, by keyword.
    """

    expansions: dict[str, list[str]] = field(default_factory=dict)
    entries: dict[str, list[str]] = field(default_factory=dict)

    def get_value(self, name: str, default: str = "") -> str:
        """Return the space-separated values of the keyword `name`, or `default` if no row has it."""
        return " ".join(self.entries.get(name, [default]))


@cache
def load_spelling_conventions(language: str) -> SpellingConventions:
    """Load the table of `language` in conf/spelling. The result is empty if there is none."""
    conventions = SpellingConventions()
    if table_path := find_language_table("spelling", language):
        for _, (keyword, *values) in read_rows(table_path):
            if keyword == "say":
                conventions.expansions[values[0]] = values[1:]
            else:
                conventions.entries.setdefault(keyword, []).extend(values)
    return conventions
