"""Finds and applies Epitran's tables, which hatch_build.py installs as the data package `xenophone_epitran`."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from xenophone.files.errors import InputError
from xenophone.phonetics.tables import get_base_language

_DEFINITION = re.compile(r"(::\w+::)\s*=\s*(.+)")
_RULE = re.compile(r"(\S+)\s*->\s*(\S+)\s*/\s*(\S*)\s*_\s*(\S*)")


@cache
def find_epitran_tables(language: str) -> dict[str, Path]:
    """Find Epitran's character maps for a language.

    Args:
        language: Language tag.

    Returns:
        The path of the map for each ISO 15924 script.

    Raises:
        InputError: If the package with the tables is not installed.
    """
    from babel.core import get_global

    spec = find_spec("xenophone_epitran")
    if not (spec and spec.submodule_search_locations):
        raise InputError("The pronunciation tables (package xenophone_epitran) are missing. Reinstall xenophone.")
    aliases, tables = get_global("language_aliases"), dict[str, Path]()
    paths = Path(next(iter(spec.submodule_search_locations))).glob("map/???-[A-Z]*.csv", case_sensitive=True)
    for path in sorted(paths, key=lambda path: (len(path.stem), path.name)):
        code, script, *_ = path.stem.split("-")
        if get_base_language(language) in (code, get_base_language(aliases.get(code, code))):
            tables.setdefault(script, path)
    return tables


@cache
def load_transliterator(map_path: Path) -> Callable[[str], str]:
    """Load one of Epitran's character maps with its rewrite rules.

    Args:
        map_path: A path from `find_epitran_tables`.

    Returns:
        A function from a lower-case word to IPA. It strips diacritics, rewrites, maps characters and rewrites again.
    """
    root, name = map_path.parent.parent, map_path.stem
    stripped = {row[0] for row in csv.reader(_read_lines(root / "strip" / f"{name}.csv")) if row}
    rows = list(csv.reader(unicodedata.normalize("NFD", line) for line in _read_lines(map_path)))
    ipa_by_spelling = {row[0]: row[1] for row in rows[1:] if len(row) == 2 and row[0]}
    spellings = re.compile("|".join(map(re.escape, sorted(ipa_by_spelling, key=len, reverse=True))))
    steps: list[Callable[[str], str]] = [
        *_compile_rules(root / "pre" / f"{name}.txt"),
        partial(spellings.sub, lambda match: ipa_by_spelling[match[0]]),
        *_compile_rules(root / "post" / f"{name}.txt"),
    ]

    def transliterate(word: str) -> str:
        text = "".join(character for character in unicodedata.normalize("NFD", word) if character not in stripped)
        for step in steps:
            text = step(text)
        return text

    return transliterate


def _read_lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines() if path.is_file() else []


def _compile_rules(path: Path) -> Iterator[Callable[[str], str]]:
    """Yield a substitution for each line `TARGET -> REPLACEMENT / LEFT _ RIGHT`. 0 is empty and # a word boundary."""
    import regex

    macros: dict[str, str] = {}
    for line in (unicodedata.normalize("NFD", line.strip()) for line in _read_lines(path)):
        if line.startswith("%"):
            continue
        if definition := _DEFINITION.match(line):
            macros[definition[1]] = definition[2]
            continue
        while reference := re.search(r"::\w+::", line):
            line = line.replace(reference[0], macros[reference[0]])
        if rule := _RULE.match(line):
            target, replacement = rule[1].replace("0", ""), rule[2].replace("0", "")
            left, right = rule[3].replace("#", "^"), rule[4].replace("#", "$")
            is_metathesis = "?P<sw1>" in target and "?P<sw2>" in target
            pattern = regex.compile(f"(?P<left>{left})(?:{target})(?P<right>{right})")
            yield partial(pattern.sub, partial(_expand_match, None if is_metathesis else replacement))


def _expand_match(replacement: str | None, match: Any) -> str:
    """Return `replacement` in the match's context. None swaps the groups sw1 and sw2."""
    groups = match.groupdict("")
    return str(
        groups["left"] + (groups["sw2"] + groups["sw1"] if replacement is None else replacement) + groups["right"]
    )
