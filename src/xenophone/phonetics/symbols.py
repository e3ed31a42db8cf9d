"""The written form of phones and words.

A phone is an NFC IPA string without stress. An affricate, diphthong or long phone is one string with no
tie bar (tʃ, aɪ, aː), and so is a vowel with its tone (á, a˥˩).
A phone or a word may carry a language tag (a@de, six@fr).
"""

import re
import string
import unicodedata
from functools import lru_cache

SILENCE = "sil"
GARBAGE = "spn"
NOISE = "nsn"
NON_SPEECH = (SILENCE, GARBAGE, NOISE)
UNKNOWN_WORD = "<unk>"
SUBWORD_SYMBOL = "┄"  # a box-drawing character: no spelling has it, and normalising removes it
TONE_ACCENTS = "\u0300\u0301\u0302\u0304\u030b\u030c\u030f\u1dc4\u1dc5\u1dc6\u1dc7\u1dc8\u1dc9"
TONE_CHARACTERS = TONE_ACCENTS + "˥˦˧˨˩ꜜꜛ⁰¹²³⁴⁵⁶⁷⁸⁹ᴬᴮꟲᴰᴱꟳᴳᴴᴵᴶᴷᴸᴹ"
# The BCP 47 variants that declare a text to be a phonetic transcription, and their phone sets.
PHONETIC_VARIANTS = {"fonipa": "ipa", "fonxsamp": "xsampa"}

Phones = tuple[str, ...]

_TAGGED = re.compile(r"(.+)@([A-Za-z][A-Za-z0-9_-]*)")
_NON_SPEECH_TOKEN = re.compile(r"\[[^\s\[\]]+\]|<[^\s<>]+>|\+\+\S+\+\+|!sil", re.IGNORECASE)
# Punctuation that is typed in several ways, then characters that are invisible or only elongate a letter.
_CHARACTER_ALIASES = str.maketrans(
    {
        **dict.fromkeys("’‘ʼ´`′׳", "'"),
        **{"״": '"', "ŀ": "l·", "Ŀ": "L·", "‧": "·"},
        **dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff\u0640"),
    }
)
# Characters that keyboards and fonts substitute for each other, and that a spelling rarely distinguishes.
_CHARACTER_VARIANTS = str.maketrans(
    {
        **dict(zip("ʻꞌ⁰¹²³⁴⁵⁶⁷⁸⁹ǝεşţς\u0643\u064a\u0649", "''0123456789əɛșțσ\u06a9\u06cc\u06cc", strict=True)),
        **{character: unicodedata.normalize("NFKC", character) for character in "ﬀﬁﬂﬃﬄĳ\u0e33\u0eb3"},
        **dict.fromkeys("\u200c\u200d"),
    }
)
_DOTLESS_I = re.compile(r"(tr|az|crh|gag|kaa|tt|kk)(-|$)", re.IGNORECASE)  # languages whose I is the capital of ı
_TONE_REMOVAL = str.maketrans(dict.fromkeys(TONE_CHARACTERS))
# No Unicode normal form unifies these with the canonical IPA letters.
_IPA_ALIASES = str.maketrans(
    {
        **{"g": "ɡ", ":": "ː", "ʦ": "ts", "ʣ": "dz", "ʧ": "tʃ", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"},
        **{"ε": "ɛ", "ǝ": "ə", "\u030a": "\u0325", "\u030d": "\u0329"},
        **dict.fromkeys("ˈˌ.‿\u0361\u035c\u200d"),
    }
)


def set_language_tag(symbol: str, tag: str) -> str:
    """Return `symbol` with `tag`, which replaces any other. An empty tag or a non-speech phone changes nothing."""
    return symbol if symbol in NON_SPEECH or not tag else f"{strip_language_tag(symbol)}@{tag}"


def add_default_tag(word: str, tag: str) -> str:
    """Return `word` with `tag` unless it has a tag. Non-speech tokens and <unk> are never tagged."""
    return (
        word
        if is_non_speech_token(word) or word == UNKNOWN_WORD or get_language_tag(word)
        else set_language_tag(word, tag)
    )


def strip_language_tag(symbol: str) -> str:
    """Return the phone or word `symbol` without its language tag."""
    match = "@" in symbol and _TAGGED.fullmatch(symbol)
    return match[1] if match else symbol


def get_language_tag(symbol: str) -> str:
    """Return the language tag of the phone or word `symbol`, or "" if it has none."""
    match = "@" in symbol and _TAGGED.fullmatch(symbol)
    return match[2] if match else ""


def get_text_phone_set(language: str) -> str:
    """Return the phone set in which the tag `language` declares text to be written: ipa for de-fonipa, else empty."""
    subtags = language.lower().split("-")
    return next((PHONETIC_VARIANTS[subtag] for subtag in subtags if subtag in PHONETIC_VARIANTS), "")


def normalise_characters(word: str, preserved_characters: str = "") -> str:
    """Convert text to NFC, remove invisible characters, and write every apostrophe as '.

    Args:
        word: A word or a text.
        preserved_characters: Characters that stay unchanged.

    Returns:
        The normalised text, in its original case.
    """
    if word.isascii() and "`" not in preserved_characters:
        return word.replace("`", "'")
    table = (
        {code: letter for code, letter in _CHARACTER_ALIASES.items() if chr(code) not in preserved_characters}
        if preserved_characters
        else _CHARACTER_ALIASES
    )
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", word).translate(table))


def normalise_word(word: str, language: str = "", preserved_characters: str = "") -> str:
    """Return the form of a word for lookup and scoring: normalised characters, in the language's lower case.

    Args:
        word: A word or a text.
        language: Language tag. X-SAMPA keeps its case, and IPA its ejective diacritic.
        preserved_characters: Capitals and apostrophes that are distinct letters, and stay unchanged.

    Returns:
        The normalised word.
    """
    if "fon" in language and (phone_set := get_text_phone_set(language)):
        preserved_characters += "ʼ’" if phone_set == "ipa" else string.ascii_uppercase + "`"
    if preserved_characters and (
        distinct := "".join(
            letter for letter in preserved_characters if letter.isupper() or ord(letter) in _CHARACTER_ALIASES
        )
    ):
        substrings = re.split(f"([{distinct}])", _NON_SPEECH_TOKEN.sub(lambda match: match[0].lower(), word))
        key = "".join(
            substring if index % 2 else _fold_case(substring, language) for index, substring in enumerate(substrings)
        )
        return unicodedata.normalize("NFC", key)
    return _fold_case(word, language)


def fold_character_variants(word: str) -> str:
    """Return a form of `word` that is equal for variants such as ʻ and ', ³ and 3, or with and without U+200C."""
    return word if word.isascii() else word.translate(_CHARACTER_VARIANTS).removesuffix("\u0f0b")


def _fold_case(word: str, language: str) -> str:
    word = normalise_characters(word)
    if language and "I" in word and _DOTLESS_I.match(language.replace("_", "-")):
        word = _NON_SPEECH_TOKEN.sub(lambda match: match[0].lower(), word).replace("I", "ı")
    # Lower-casing İ would leave a stray combining dot.
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.replace("İ", "i").lower())


@lru_cache(4096)
def strip_tone(phone: str) -> str:
    """Return `phone` without its tone: `a` for á and a˥˩."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", phone).translate(_TONE_REMOVAL))


@lru_cache(4096)
def get_tone(phone: str) -> str:
    """Return the tone characters of `phone`; empty if it has none."""
    return "".join(character for character in unicodedata.normalize("NFD", phone) if character in TONE_CHARACTERS)


def get_contour(vowels: str) -> str:
    """Return the tone accents of a long vowel's letters. An unaccented first letter is mid, so aá differs from áa."""
    tone = get_tone(vowels)
    return "\u0304" + tone if tone and not get_tone(unicodedata.normalize("NFD", vowels)[:2]) else tone


def is_non_speech_token(word: str) -> bool:
    """Return whether `word` is a non-speech token, such as [spk], <noise> or ++breath++. <unk> is not one."""
    return word[:1] in "[<+!" and bool(_NON_SPEECH_TOKEN.fullmatch(word)) and word.lower() != UNKNOWN_WORD


def normalise_phone(symbol: str) -> str:
    """Return an IPA `symbol` in canonical form: NFC, ɡ for g, ː for a colon, and no stress mark or tie bar."""
    if symbol in NON_SPEECH:
        return symbol
    untagged_symbol = unicodedata.normalize("NFD", strip_language_tag(symbol)).translate(_IPA_ALIASES)
    return set_language_tag(unicodedata.normalize("NFC", untagged_symbol), get_language_tag(symbol))


def is_subword(word: str) -> bool:
    """Return whether `word` is a subword unit: ng┄1+ is followed by another, and a┄1 ends the word."""
    return SUBWORD_SYMBOL in word
