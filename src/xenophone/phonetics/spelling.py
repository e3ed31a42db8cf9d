"""Text normalisation: converts a raw transcript to words, by the tables in conf/spelling.

A token that is not in the lexicon as typed is converted to lower case, stripped of punctuation and split at hyphens.
Numbers, symbols and abbreviations are verbalised, but not inflected. A number stays in digits where the CLDR has no
rules, and where eSpeak reads it differently; then both readings are pronunciations. In a language that eSpeak does not
support, an apostrophe is a letter and a digit after a letter is a tone. [spk] and <noise> are non-speech tokens, <unk>
is any speech, and six@fr is a word of that language.

Pauses such as (.), (2) and (1.5), time stamps, and the notation of Jefferson, GAT and CHAT are removed. ((laughs)) and
[door slams] are non-speech tokens, and xxx is <unk>. Scripts without spaces are split into words at U+200B, then by the
lexicon, then by ICU's dictionaries of Thai, Lao, Khmer, Burmese, Chinese and Japanese.

    say TOKEN WORDS…       an abbreviation or symbol, and how it is read
    decimal SIGN WORD      the decimal separator and its name; the other of . and , groups thousands
    minus WORD             the name of a leading minus sign
    elision PREFIX…        shortened words that are split from the next one
    ordinal SUFFIX…        endings that make a number ordinal
    ordinal-before WORD…   words before which 3. is ordinal; ordinal-ending is added to the numeral
    tone-digits            a digit after a Latin letter is a tone, as in ma3
    glottal-stop           an apostrophe or ʻokina is the letter for ʔ
    time H WORD M          how 14:30 is read; time-full is for 14:00 and time-early for 14:05
    numbers NAME           the CLDR rule set for numbers, if not the default one
    disputed-numbers REGEX numbers that eSpeak and the CLDR read differently
    years                  1100 to 1999 are read in hundreds
"""

import re
import unicodedata
from collections.abc import Container
from functools import cache, lru_cache

from xenophone.files.errors import InputError
from xenophone.phonetics.notation import rewrite_notation
from xenophone.phonetics.numbers import join_number_tokens, verbalise_numbers
from xenophone.phonetics.symbols import (
    UNKNOWN_WORD,
    get_language_tag,
    get_text_phone_set,
    is_non_speech_token,
    normalise_word,
    set_language_tag,
    strip_language_tag,
)
from xenophone.phonetics.tables import (
    PALOCHKA_LANGUAGES,
    get_base_language,
    load_spelling_conventions,
    restore_substituted_letters,
)
from xenophone.phonetics.word_boundaries import is_unspaced, segment_words

_BRACKETED = re.compile(r"(\[[^\s\[\]]+\]|<[^\s<>]+>)")
_JOINERS = "\u200c\u200d"  # part of the spelling inside a Persian or Indic word
_WORD_INTERNAL_PUNCTUATION = '·:"' + _JOINERS  # punctuation elsewhere, but part of col·legi, EU:n and צה"ל
_ARMENIAN_STRESS = str.maketrans("", "", "՛՜՞")  # sentence punctuation, written on a vowel of one word
_QUOTATION = re.compile(r"(?<!\w)‘([^‘’]*)’(?!\w)")
# Where that punctuation separates words: " is word-internal only in Hebrew, and the others only between letters.
_WORD_BREAK = re.compile(r'(?<![א-ת])"|"(?![א-ת])|(?<=\d)[·:](?=\d)|(?<![a-zà-ɏɐ-ͯ])[·:]|[·:](?![^\W\d])')
_TONE_NUMBERED = re.compile(r"[a-zà-\u036fε\u1d00-\u1eff\ua722-\ua7ff][':]?\d")
# A transcriber's colons lengthen a phone. One colon before a further syllable separates two words.
_LENGTHENING = re.compile(r"(?<=[^\W\d])(?::{2,}(?=[^\W\d])|:(?=[^\W\d]{1,2}\b|[^\W\daeiouyà-ÿ]+\b))")
_DIGIT = re.compile(r"\d")
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]+)*")


def is_letter(character: str) -> bool:
    """Return whether `character` can occur in a word: a letter, a combining mark, a digit or a tone letter."""
    category = unicodedata.category(character)
    return category[0] in "LMN" or category == "Sk" and "\u02b0" <= character < "\uff00"


def is_word(text: str) -> bool:
    """Return whether `text` has only letters, combining marks and joiners: `str.isalpha` for every script."""
    return text.isalpha() or bool(text) and all(unicodedata.category(c)[0] in "LM" or c in _JOINERS for c in text)


class _PunctuationToSpace(dict[int, int]):
    """A table for `str.translate`. It preserves combining marks, which a regular expression's word class omits."""

    def __missing__(self, code_point: int) -> int:
        is_preserved = is_letter(chr(code_point)) or chr(code_point) in "'" + _WORD_INTERNAL_PUNCTUATION
        return self.setdefault(code_point, code_point if is_preserved else ord(" "))


_PUNCTUATION_TO_SPACE = _PunctuationToSpace()


def normalise_text(text: str, language: str, letters: str = "", lexicon: Container[str] = ()) -> list[str]:
    """Convert a raw transcript to lower-case words, with numbers verbalised.

    Args:
        text: The raw transcript.
        language: Language code, tag or name.
        letters: The capitals, digits and punctuation marks that this spelling uses as letters.
        lexicon: Words that are never notation, and that segment scripts without spaces.

    Returns:
        The words. Non-speech tokens, <unk> and language tags are preserved.

    Raises:
        InputError: If `language` is an ambiguous name.
    """
    language = _resolve_language(language)
    if phone_set := get_text_phone_set(language):
        return _split_transcription(text, language, phone_set)
    text = rewrite_notation(text.replace("\u200b", " "), letters, lambda token: token.lower() in lexicon)
    if "‘" in text and not {"‘", "’", "'"} & set(letters):
        text = _QUOTATION.sub(r"\1", text)
    text = normalise_word(text, language, letters)
    if "[" in text or "<" in text:
        text = _BRACKETED.sub(r" \1 ", text)
    if _DIGIT.search(text):
        text = join_number_tokens(text, language)
    words = [word for token in text.split() for word in _normalise_token(token, language, letters)]
    if not is_unspaced(text):
        return words
    return [
        set_language_tag(segment, get_language_tag(word))
        for word in words
        for segment in (
            [word] if is_non_speech_token(word) else segment_words(strip_language_tag(word), language, lexicon)
        )
    ]


@cache
def _resolve_language(language: str) -> str:
    """Return the tag for a name or code. A language that no standard lists keeps its label."""
    if len(language) <= 2 and not language[:1].isupper():
        return language
    from xenophone.phonetics.languages import AmbiguousLanguageError, resolve_language_tag

    try:
        return resolve_language_tag(language)
    except AmbiguousLanguageError:
        raise
    except InputError:
        return language


def _split_transcription(text: str, language: str, phone_set: str) -> list[str]:
    """Return the words of a text in IPA or X-SAMPA, in which only sentence punctuation is not a symbol."""
    punctuation = ",.;/[]()“”«»…" + ('?!"|‖' if phone_set == "ipa" else "")
    text = rewrite_notation(text.replace("\u200b", " "), "@=<_&+*")
    words = []
    for token in normalise_word(text, language).split():
        # Square brackets also enclose phonetic transcriptions, so only a plain ASCII label is non-speech.
        if re.fullmatch(r"\[[a-z_]{3,}\]|<[a-z_]+>", token):
            words += [] if token == "<s>" else [token]
        elif token != "</s>" and (word := token.strip(punctuation)).strip("-–—"):
            words.append(word)
    return words


@cache
def get_apostrophe_letters(language: str) -> str:
    """Return "'" if an apostrophe is a letter of `language`, as in most without an eSpeak voice; otherwise ""."""
    return "'" * ("glottal-stop" in load_spelling_conventions(language).entries or _is_unsupported_language(language))


def find_letter_substitutes(token: str, language: str) -> str:
    """Return the digits and punctuation marks that stand for letters in `token`, such as ! for a click."""
    restored = restore_substituted_letters(token, language)
    if restored == token or not _is_unsupported_language(language):
        return ""
    return "".join(character for character in token if token.count(character) > restored.count(character))


def _is_unsupported_language(language: str) -> bool:
    """Return whether `language` has neither spelling conventions nor an eSpeak voice."""
    from xenophone.phonetics.espeak import find_voice

    return not load_spelling_conventions(language).entries and not find_voice(get_base_language(language))


@lru_cache(maxsize=200_000)
def _normalise_token(token: str, language: str, letters: str = "") -> tuple[str, ...]:
    """Convert one lower-case, whitespace-delimited token to words."""
    if token in ("<s>", "</s>"):
        return ()
    if token == UNKNOWN_WORD or is_non_speech_token(token):
        return (token,)
    stripped_token = token.strip("\"'„“”«»‹›()¿¡,;:!?…")
    if "@" not in letters and _LANGUAGE_TAG.fullmatch(tag := get_language_tag(stripped_token.rstrip("."))):
        return tuple(
            set_language_tag(word, tag)
            for word in _normalise_token(strip_language_tag(stripped_token.rstrip(".")), tag)
        )
    conventions = load_spelling_conventions(language)
    if (
        expansion := conventions.expansions.get(stripped_token)
        or conventions.expansions.get(stripped_token.rstrip("."))
    ) and stripped_token not in letters:
        return tuple(expansion)
    if is_word(token) and token.strip(_JOINERS) == token:
        return (token,)
    # Orthographies that eSpeak does not support often write a glottal stop as an apostrophe, and tones as digits.
    is_unsupported = _is_unsupported_language(language)
    letters += get_apostrophe_letters(language) + "1" * (get_base_language(language) in PALOCHKA_LANGUAGES)
    if substitutes := find_letter_substitutes(token, language):
        token = token if "!" in letters else token.rstrip("!.,")
        letters += substitutes
    digits = set(_DIGIT.findall(token))
    has_tone_digits = (is_unsupported or "tone-digits" in conventions.entries) and _TONE_NUMBERED.search(token)
    if digits and not has_tone_digits and not (digits & set(letters) and any(map(str.isalpha, token))):
        token = verbalise_numbers(token, language)
    for symbol, words in conventions.expansions.items():
        if len(symbol) == 1 and not symbol.isalpha() and symbol not in letters:
            token = token.replace(symbol, f" {' '.join(words)} ")
    if conventions.expansions and ":" not in letters:
        token = _LENGTHENING.sub("", token).replace(":", " ")
    elif ":" not in letters:
        token = re.sub("::+", ":" * is_unsupported, token)
    spaced_token = "".join(
        c if c in letters else c.translate(_PUNCTUATION_TO_SPACE) for c in token.translate(_ARMENIAN_STRESS)
    )
    spaced_token = _WORD_BREAK.sub(
        lambda punctuation: punctuation[0] if punctuation[0] in letters else " ", spaced_token
    )
    edge_punctuation = "".join(
        punctuation for punctuation in "'" + _WORD_INTERNAL_PUNCTUATION if punctuation not in letters
    )
    split_words = (
        word
        for field in spaced_token.split()
        for word in _split_elisions(field, conventions.entries.get("elision", []), edge_punctuation)
    )
    return tuple(word for word in split_words if any(map(is_letter, word)))


def _split_elisions(word: str, elisions: list[str], edge_punctuation: str) -> list[str]:
    """Split off elided prefixes and strip quotation marks: l'homme is two words, aujourd'hui and don't are one."""
    words = []
    word = word.lstrip(edge_punctuation)
    while prefix := next((elision for elision in elisions if word.startswith(elision)), ""):
        words.append(prefix)
        word = word.removeprefix(prefix).lstrip(edge_punctuation)
    return [*words, word.rstrip(edge_punctuation)]
