"""Three-way merge of the user's edits into a newly generated file of a model or a lang directory.

These files depend on each other and on the arrays beside them, so an outdated version of one cannot be preserved.
"""

import json
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from xenophone.files.text import decode_text
from xenophone.rebuild.record import RECORD_DIRECTORY_NAME

MERGED_FILES = ("model.json", "lang.json", "lexicon.tsv")

# These describe the other files, so the new values always apply.
_GENERATED_KEYS = ("format_version", "files", "last_entry_checksum")
_ABSENT = object()


def get_merge_base_path(file: Path) -> Path:
    """Return the path of the stored copy of the last generated version of a file.

    Args:
        file: One of MERGED_FILES, in its directory.
    """
    return file.parent / RECORD_DIRECTORY_NAME / "generated" / file.name


def find_edited_words(lexicon_path: Path) -> set[str]:
    """Find the words whose entries the user has added or changed in a generated lexicon.tsv.

    Args:
        lexicon_path: The file.

    Returns:
        The words, as the file spells them. Without a stored generated version there are none.
    """
    if not (base_path := get_merge_base_path(lexicon_path)).is_file():
        return set()
    if (base := base_path.read_bytes()) == (edited := lexicon_path.read_bytes()):
        return set()
    base_entries, entries = _compare_lexicons(
        *(decode_text(c, lexicon_path.name, compose=False) for c in (base, edited))
    )
    return {word for word, lines in entries.items() if word and lines != base_entries.get(word)}


def is_edited_and_complete(path: Path, content: bytes) -> bool:
    """Return whether a file ends with a whole line, and is not the start of its stored generated version.

    Args:
        path: The file. Without a stored generated version, the result is False.
        content: Its content.
    """
    base_path = get_merge_base_path(path)
    return content.endswith(b"\n") and base_path.is_file() and not base_path.read_bytes().startswith(content)


def merge_edits(name: str, base: bytes, edited: bytes, generated: bytes, drop_obsolete: bool = False) -> bytes:
    """Apply the changes from base to edited onto generated. Where both changed an entry, the user's version is used.

    Args:
        name: One of MERGED_FILES.
        base: The version that was generated before the edit. If empty, every entry of edited counts as a change.
        edited: The user's version.
        generated: The new version.
        drop_obsolete: Whether to omit corrected entries for words of base that generated does not have.

    Returns:
        The merged content, in UTF-8.

    Raises:
        InputError: If edited is not text.
        ValueError: If a JSON file does not contain an object.
    """
    texts = [decode_text(content, name, compose=False) for content in (base, edited, generated)]
    if name.endswith(".json"):
        base_values, edited_values, generated_values = (json.loads(text or "{}") for text in texts)
        if not all(isinstance(values, dict) for values in (base_values, edited_values, generated_values)):
            raise ValueError(f"{name} must contain a JSON object.")
        values = _merge_mappings(base_values if texts[1] else {}, edited_values, generated_values)
        values |= {key: generated_values[key] for key in _GENERATED_KEYS if key in generated_values}
        return (json.dumps(values, indent=2, ensure_ascii=False) + "\n").encode()
    base_entries, edited_entries = _compare_lexicons(*texts[:2])
    entries = _merge_mappings(base_entries, edited_entries, generated_entries := _group_lines_by_word(texts[2]))
    dropped_words = base_entries.keys() - generated_entries.keys() if drop_obsolete else ()
    return "".join(f"{line}\n" for word in entries if word not in dropped_words for line in entries[word]).encode()


def _merge_mappings(base: Mapping[str, Any], edited: Mapping[str, Any], generated: Mapping[str, Any]) -> dict[str, Any]:
    merged = {}
    for key in {**generated, **edited}:
        base_value, edited_value, generated_value = (values.get(key, _ABSENT) for values in (base, edited, generated))
        if edited_value == base_value:
            merged[key] = generated_value
        elif all(isinstance(value, dict) for value in (base_value, edited_value, generated_value)):
            merged[key] = _merge_mappings(base_value, edited_value, generated_value)
        else:
            merged[key] = edited_value
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _compare_lexicons(base: str, edited: str) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Group two lexicons' lines by word. An entry that an editor only reformatted gets the lines of base again."""
    base_entries, edited_entries = _group_lines_by_word(base), _group_lines_by_word(edited)
    for word in base_entries.keys() & edited_entries.keys():
        if set(map(_parse_line, edited_entries[word])) == set(map(_parse_line, base_entries[word])):
            edited_entries[word] = base_entries[word]
    return base_entries, edited_entries


def _parse_line(line: str) -> tuple[str, ...]:
    """Return a line's values, which a spreadsheet's 1 for 1.0 or an editor's removal of trailing tabs preserves."""
    values = []
    for cell in unicodedata.normalize("NFC", line).rstrip().split("\t"):
        values.append(cell)
        with suppress(ValueError):
            values[-1] = f"{float(cell):.6g}"
    return tuple(values)


def _group_lines_by_word(text: str) -> dict[str, list[str]]:
    """Group a lexicon's lines by word. The header's key is empty, to separate it from entries for "word"."""
    entries: dict[str, list[str]] = {}
    for line in filter(str.strip, text.split("\n")):
        entries.setdefault("" if line.startswith("word\tphones") else line.partition("\t")[0], []).append(line)
    return entries
