"""Corpus presets: conf/corpora/presets.toml gives the path and the reader settings of each."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from xenophone.corpora.settings import ReaderSettings
from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_text

PRESETS_PATH = CONF_DIRECTORY / "corpora" / "presets.toml"
_READER_SETTING_KEYS = ("format", "language", "encoding", "pattern", "words", "tier")


@dataclass(frozen=True)
class CorpusSource:
    """A corpus on disk, and how to read it."""

    path: Path  # a directory or a file
    reader_settings: ReaderSettings  # the user's settings, completed by the preset's
    test_speakers: tuple[str, ...] = ()  # the preset's test split, if it defines one
    is_preset: bool = False  # whether a preset describes the corpus


def read_presets() -> dict[str, dict[str, Any]]:
    """Return the tables of conf/corpora/presets.toml by preset name.

    Raises:
        InputError: If the file is not valid TOML.
    """
    try:
        return tomllib.loads(read_text(PRESETS_PATH))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{PRESETS_PATH}: {error}. Correct the line.") from None


def find_corpus(
    name: str, reader_settings: ReaderSettings, corpora_directory: Path | None, cache_directory: Path
) -> CorpusSource:
    """Resolve the name of a corpus. A preset of Debian packages is downloaded if it is missing.

    Args:
        name: A preset, a path, or a path relative to corpora_directory.
        reader_settings: The user's settings. Those that differ from the defaults override a preset's.
        corpora_directory: The parent of the presets' paths; by default, the current directory.
        cache_directory: Where Debian packages are unpacked.

    Returns:
        The corpus.

    Raises:
        InputError: If the corpus does not exist and cannot be downloaded, or its path matches several presets.
    """
    presets = read_presets()
    preset = presets.get(name)
    if preset and (path := (corpora_directory or Path()) / preset["path"]).exists():
        return _apply_preset(path, reader_settings, preset)
    for path in Path(name), (corpora_directory or Path()) / name:
        if path.exists():
            return _apply_preset(path, reader_settings, _find_preset_by_path(path, reader_settings, presets))
    if not preset:
        searched = f"here or under {corpora_directory}" if corpora_directory else "here"
        raise InputError(f"{name} does not exist {searched}. Give a path, or one of: {', '.join(presets)}.")
    if "packages" not in preset:
        raise InputError(
            f"{name} is not at {(corpora_directory or Path()) / preset['path']}. Set --corpora to the directory that "
            "contains it. docs/reference/corpora.md says where it is published."
        )
    from xenophone.corpora.debian import unpack_packages

    return _apply_preset(unpack_packages(preset["packages"], cache_directory) / preset["path"], reader_settings, preset)


def _find_preset_by_path(
    path: Path, reader_settings: ReaderSettings, presets: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """Return the preset whose path matches, for formats that cannot be detected, or else an empty one."""
    matches = {
        name: preset
        for name, preset in presets.items()
        if path.absolute().match(preset["path"])
        and preset["format"] in ("names", "asterisk", "fillets")
        and reader_settings.format in ("auto", preset["format"])
        and not reader_settings.pattern
    }
    if len(matches) > 1:
        language = reader_settings.language[:2].lower()
        language_matches = [preset for preset in matches.values() if preset["language"][:2] == language]
        if len(language_matches) != 1:
            raise InputError(f"{path} holds {' and '.join(matches)}. Name one, or give its --language.")
        return language_matches[0]
    return next(iter(matches.values()), {})


def _apply_preset(path: Path, reader_settings: ReaderSettings, preset: dict[str, Any]) -> CorpusSource:
    unset = [key for key in _READER_SETTING_KEYS if getattr(reader_settings, key) == getattr(ReaderSettings(), key)]
    reader_settings = replace(reader_settings, **{key: preset[key] for key in unset if key in preset})
    return CorpusSource(path, reader_settings, tuple(preset.get("test_speakers", ())), bool(preset))
