"""Stores a port's options for reading its corpus in the model, so that the next port reads the corpus alike."""

import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from xenophone.acoustic.model_directory import READING_FILE, Model
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.formats import TRANSCRIPT_SUFFIXES, detect_format
from xenophone.corpora.prepare import read_speech
from xenophone.corpora.readers.folder import has_transcripts
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.directories import walk_directories
from xenophone.files.errors import InputError
from xenophone.files.text import read_bytes
from xenophone.language.lexicon.lang import Lang

logger = logging.getLogger(__name__)

# Never allow_commands, which an untrusted model must not grant, nor part or untranscribed, which apply to one run.
STORED_OPTIONS = ("format", "encoding", "tier", "transcripts", "pattern", "channel", "reverse_bits", "keep_unsuitable")


def read_corpus_for_port(
    model: Model, data: Path, reading: ReaderSettings, lang: Lang
) -> tuple[list[Utterance], bytes]:
    """Read a corpus with the given options and, for the others, those of the model's last port.

    Stored options apply only to a corpus of the same layout, and are ignored if it cannot be read with them.

    Args:
        model: The model to port, whose files may include READING_FILE.
        data: The corpus.
        reading: The options given now. Those that differ from their defaults override the stored ones.
        lang: The lang that normalises the transcripts.

    Returns:
        The utterances, and the content of READING_FILE for the new model; empty if every option had its default.

    Raises:
        InputError: If the corpus cannot be read with `reading`.
    """
    reading = replace(reading, language=lang.language)
    given_options = _select_changed_options(reading)
    stored_options = {name: value for name, value in _load_options(model, data).items() if name not in given_options}
    utterances = []
    if stored_options:
        description = ", ".join(f"{name}={value!r}" for name, value in stored_options.items())
        logger.info("Reading %s with %s, as the last port did.", data, description)
        try:
            utterances = read_speech(data, replace(reading, **stored_options), lang.normalise_text)
        except InputError:
            logger.warning("%s cannot be read with the last port's %s, so the default applies.", data, description)
            stored_options = {}
    utterances = utterances or read_speech(data, reading, lang.normalise_text)
    if not (options := stored_options | given_options):
        return utterances, b""
    return utterances, (json.dumps({"layout": _describe_layout(data), "options": options}, indent=2) + "\n").encode()


def _select_changed_options(reading: ReaderSettings) -> dict[str, Any]:
    return {
        name: value for name in STORED_OPTIONS if (value := getattr(reading, name)) != getattr(ReaderSettings, name)
    }


def _load_options(model: Model, data: Path) -> dict[str, Any]:
    """Return the model's stored options that can apply to the corpus `data`."""
    try:
        stored = json.loads(model.files[READING_FILE])
        options = _select_changed_options(ReaderSettings(**stored["options"]))
        if stored["layout"] != _describe_layout(data):
            return {}
    except LookupError, ValueError, TypeError:
        return {}
    if "encoding" in options and _is_utf8(data):  # a single-byte encoding would misread it without an error
        del options["encoding"]
    return options


def _describe_layout(data: Path) -> str:
    try:
        layout = detect_format(data)
    except InputError:
        return "unknown"
    return "recordings" if layout == "folder" and not has_transcripts(data) else layout


def _is_utf8(data: Path) -> bool:
    """Return whether every transcript file and table of the corpus is valid UTF-8."""
    paths = (
        [Path(directory, name) for directory, names in walk_directories(data) for name in names]
        if data.is_dir()
        else [data]
    )
    try:
        for path in paths:
            if path.suffix.lower() in ("", ".csv", ".tsv", ".transcription", *TRANSCRIPT_SUFFIXES):
                read_bytes(path).decode()
    except UnicodeDecodeError:
        return False
    return True
