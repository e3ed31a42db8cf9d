"""The binding to eSpeak NG. Its state is global, so one lock guards every call."""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_long, c_size_t, c_uint, c_void_p
from functools import cache
from pathlib import Path

from xenophone.files.errors import InputError, quote_text
from xenophone.phonetics.native_paths import get_native_path

SAMPLE_RATE = 22050

# Flags and parameter numbers from eSpeak's speak_lib.h.
_SYNCHRONOUS, _DO_NOT_EXIT, _BUFFER_MS = 2, 0x8000, 4000
_UTF8, _PHONEME_INPUT = 0x1, 0x100
_IPA = 0x2
_RATE, _VOLUME, _PITCH, _RANGE = 1, 2, 3, 4

_SynthesisCallback = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, c_void_p)


class _VoiceEntry(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("languages", c_void_p), ("identifier", c_char_p)]


class _EspeakEngine:
    """A loaded and initialised eSpeak library."""

    def __init__(self) -> None:
        import espeakng_loader

        self.library = library = ctypes.CDLL(espeakng_loader.get_library_path())
        library.espeak_ListVoices.restype = POINTER(POINTER(_VoiceEntry))
        library.espeak_TextToPhonemes.restype = c_char_p
        library.espeak_ng_SetRandSeed.argtypes = [c_long]
        library.espeak_Synth.argtypes = [
            c_char_p,
            c_size_t,
            c_uint,
            c_int,
            c_uint,
            c_uint,
            c_void_p,
            c_void_p,
        ]
        data_directory = espeakng_loader.get_data_path()
        if (
            library.espeak_Initialize(_SYNCHRONOUS, _BUFFER_MS, get_native_path(data_directory), _DO_NOT_EXIT)
            != SAMPLE_RATE
        ):
            raise InputError(f"eSpeak cannot read its data in {data_directory}. Reinstall espeakng-loader.")
        self.voice = ""
        self.chunks: list[bytes] = []
        self.callback = _SynthesisCallback(self._receive_samples)
        library.espeak_SetSynthCallback(self.callback)

    def _receive_samples(self, samples: int | None, sample_count: int, _events: int) -> int:
        if samples and sample_count > 0:
            self.chunks.append(ctypes.string_at(samples, 2 * sample_count))
        return 0

    def select_voice(self, voice: str) -> None:
        if voice != self.voice:
            self.voice = ""
            if self.library.espeak_SetVoiceByName(voice.encode()):
                raise InputError(f"eSpeak cannot load the voice {quote_text(voice)}. Choose another language.")
            self.voice = voice

    def unload(self) -> None:
        import _ctypes

        self.library.espeak_Terminate()
        if sys.platform == "win32":
            _ctypes.FreeLibrary(self.library._handle)
        else:
            _ctypes.dlclose(self.library._handle)


_lock = threading.RLock()
_loaded_engines: list[_EspeakEngine] = []


@contextmanager
def _acquire_engine() -> Iterator[_EspeakEngine]:
    """Hold the lock and yield the engine, which is loaded at first use."""
    with _lock:
        if not _loaded_engines:
            _loaded_engines.append(_EspeakEngine())
        yield _loaded_engines[0]


@contextmanager
def reset_engine(seed: int = 0) -> Iterator[None]:
    """Reload eSpeak and hold its lock for the block, so that the same calls give the same samples.

    The synthesiser retains phase and filter state between calls, and only unloading clears it.

    Args:
        seed: Seed of eSpeak's random number generator.
    """
    with _lock:
        if _loaded_engines:
            _loaded_engines.pop().unload()
        with _acquire_engine() as engine:
            engine.library.espeak_ng_SetRandSeed(seed % 2**31)
            yield


@cache
def _load_voice_files() -> dict[str, str]:
    """Return the preferred voice file for each language code."""
    ranked = []
    with _acquire_engine() as engine:
        entries = engine.library.espeak_ListVoices(None)
        index = 0
        while entries[index]:
            entry = entries[index].contents
            address = entry.languages
            while packed := ctypes.string_at(address):  # a priority byte, then the code
                ranked.append((packed[0], packed[1:].decode().lower(), entry.identifier.decode()))
                address += len(packed) + 1
            index += 1
    return {code: file for _, code, file in sorted(ranked, reverse=True)}


def list_espeak_languages() -> list[str]:
    """Return eSpeak's language codes, sorted."""
    return sorted(_load_voice_files())


@cache
def find_voice(tag: str) -> str:
    """Find the eSpeak voice for a language.

    Args:
        tag: Lower-case BCP 47 tag.

    Returns:
        The voice's shortest code: `de` for de-de, `en-us` for en-latn-us. Empty if eSpeak has no voice.
    """
    files, subtags = _load_voice_files(), tag.split("-")
    if subtags[0] in ("zh", "cmn") and {"latn", "pinyin"} & set(subtags):
        return "cmn-latn-pinyin"
    if subtags[0] == "zh":  # a script more than a language: Hong Kong reads it as Cantonese, the rest as Mandarin
        subtags = (
            ["yue"] if {"hk", "mo"} & set(subtags) else [subtag for subtag in subtags if len(subtag) == 3] or ["cmn"]
        )
    if len(subtags) > 2 and len(subtags[1]) == 4 and "-".join(subtags[:2]) not in files:
        del subtags[1]
    prefixes = [name for count in range(len(subtags)) if (name := "-".join(subtags[: count + 1])) in files]
    return next((name for name in prefixes if files[name] == files[prefixes[-1]]), "")


@cache
def resolve_espeak_language(code: str) -> str:
    """Resolve a language that must have an eSpeak voice. `resolve_language_tag` accepts any language.

    Args:
        code: Language code, tag or locale, such as de, en-US or de_DE.UTF-8.

    Returns:
        The voice's code.

    Raises:
        InputError: If eSpeak has no voice for `code`.
    """
    is_name = code.isalpha() and code.istitle()  # Ga is a language, and ga is Irish
    if not is_name and (voice := find_voice(code.strip().lower().split(".")[0].replace("_", "-"))):
        return voice
    supported_codes = " ".join(name for name in list_espeak_languages() if "-" not in name)
    raise InputError(
        f"Unknown language {quote_text(code)}. Give an eSpeak code such as de, fr or en-us. Known: {supported_codes}."
    )


def _encode_text(text: str) -> bytes:
    """Return `text` in UTF-8, without NUL, which ends eSpeak's input, and 0x01, which starts a command."""
    return text.replace("\0", " ").replace("\1", " ").encode(errors="ignore")


def _convert_to_phonemes(text: str, language: str, mode: int) -> str:
    voice = _load_voice_files()[resolve_espeak_language(language)]
    buffer = ctypes.create_string_buffer(_encode_text(text))
    cursor = c_void_p(ctypes.addressof(buffer))
    clauses = []
    with _acquire_engine() as engine:
        engine.select_voice(voice)
        while cursor.value:
            clauses.append(engine.library.espeak_TextToPhonemes(byref(cursor), _UTF8, mode) or b"")
    return " ".join(b" ".join(clauses).decode(errors="ignore").split())


def transcribe_to_ipa(text: str, language: str) -> str:
    """Transcribe text with eSpeak.

    Args:
        text: The text to transcribe.
        language: A language that has an eSpeak voice.

    Returns:
        Raw IPA: `_` between phonemes, spaces between words, with stress and language switches such as `(en)`.
    """
    return _convert_to_phonemes(text, language, ord("_") << 8 | _IPA)


def list_named_phonemes(word: str, language: str) -> list[tuple[str, str]]:
    """List the phonemes of a word under eSpeak's names.

    Args:
        word: The word to transcribe.
        language: A language that has an eSpeak voice.

    Returns:
        Each phoneme's name, as `synthesise_speech` reads it inside `[[ ]]`, and its IPA, both with stress. Empty if
        eSpeak switches to another language, in which the names denote other phonemes.
    """
    names, symbols = (
        _convert_to_phonemes(word, language, ord("·") << 8 | mode).replace(" ", "·") for mode in (0, _IPA)
    )
    if "(" in symbols or names.count("·") != symbols.count("·"):
        return []
    return [pair for pair in zip(names.split("·"), symbols.split("·"), strict=True) if pair[0]]


@cache
def get_phoneme_table_name(language: str) -> str:
    """Return the NAME with which `[[_^_NAME]]` switches eSpeak to the phonemes of `language`."""
    import espeakng_loader

    voice_path = Path(espeakng_loader.get_data_path(), "lang", _load_voice_files()[resolve_espeak_language(language)])
    rows = [line.split() for line in voice_path.read_text("latin-1").splitlines()]
    first_values = {row[0]: row[1] for row in reversed(rows) if len(row) > 1}
    return first_values.get("phonemes", first_values["language"].split("-")[0])


def synthesise_speech(
    text: str,
    language: str,
    variant: str = "",
    words_per_minute: int = 175,
    pitch: int = 50,
    pitch_range: int = 50,
) -> bytes:
    """Synthesise speech with eSpeak.

    Args:
        text: Text, which may contain phoneme names inside `[[ ]]`.
        language: A language that has an eSpeak voice.
        variant: Name of a voice variant, such as f2. Empty selects the base voice.
        words_per_minute: Speaking rate.
        pitch: Base pitch, from 0 to 99.
        pitch_range: Pitch range, from 0 to 99.

    Returns:
        Mono 16-bit samples at SAMPLE_RATE.
    """
    voice = _load_voice_files()[resolve_espeak_language(language)] + (f"+{variant}" if variant else "")
    encoded = _encode_text(text)
    with _acquire_engine() as engine:
        engine.select_voice(voice)
        for parameter, value in (
            (_RATE, words_per_minute),
            (_VOLUME, 60),
            (_PITCH, pitch),
            (_RANGE, pitch_range),
        ):
            engine.library.espeak_SetParameter(parameter, value, 0)
        engine.chunks.clear()
        engine.library.espeak_Synth(encoded, len(encoded) + 1, 0, 1, 0, _UTF8 | _PHONEME_INPUT, None, None)
        return b"".join(engine.chunks)
