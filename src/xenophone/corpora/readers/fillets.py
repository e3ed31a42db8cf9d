"""The dialogue of the game Fish Fillets NG: sound/LEVEL/LANGUAGE/*.ogg, with its text in Lua scripts.

A speaker is a character: m and v are the main ones, and one actor may play several of the minor Czech ones.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import ReaderContext
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError
from xenophone.files.text import read_text

_LUA_STRING = r'\s*"((?:[^"\\]|\\.)*)"\s*'
_DIALOG = re.compile(
    rf"^dialogId\({_LUA_STRING},{_LUA_STRING},{_LUA_STRING}\)\s*dialogStr\({_LUA_STRING}\)", re.MULTILINE
)
_SPEAKER_BY_FONT = {"font_small": "m", "font_big": "v"}  # a subtitle's font shows who speaks


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read the dialogue of Fish Fillets NG in one language.

    Args:
        path: The game's directory, or the root of its unpacked packages.
        context: The settings, and the record of skipped entries.

    Yields:
        An utterance for each recording with a fixed text.

    Raises:
        InputError: If the settings have no language.
    """
    root = installed_root if (installed_root := path / "usr/share/games/fillets-ng").is_dir() else path
    language = context.settings.language[:2].lower()
    if not language:
        raise InputError(f"{path} holds several languages. Give --language cs or --language nl.")
    dialogs = {}
    for script in sorted(root.glob(f"script/*/*dialogs_{language}.lua")):
        for name, font, _, text in _DIALOG.findall(read_text(script, context.encoding)):
            dialogs[script.parent.name, name] = font, re.sub(r"\\(.)", r"\1", text.replace("\\n", " "))
    for audio_path in sorted(root.glob(f"sound/**/{language}/*.ogg")):
        level = audio_path.relative_to(root).parts[1]
        font, text = dialogs.get((level, audio_path.stem), ("", ""))
        if not text.strip() or "%1" in text:
            context.skip_entry(audio_path, None, "the scripts have no fixed text for it")
            continue
        speaker_codes = [field for field in audio_path.stem.split("-")[:-1] if field in _SPEAKER_BY_FONT.values()]
        speaker = (
            speaker_codes[0] if speaker_codes else _SPEAKER_BY_FONT.get(font) or font.removeprefix("font_") or "other"
        )
        yield context.create_utterance(
            speaker, f"{language}_{level}_{audio_path.stem}", AudioSource(str(audio_path)), text
        )
