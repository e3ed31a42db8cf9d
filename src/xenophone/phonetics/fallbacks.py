"""G2P for languages that eSpeak does not support: Epitran's tables, and otherwise default letter-to-phone rules.

The default rules are in conf/letters. latin.txt has vowels as in Italian and consonants as in English. Another table
overrides some of them in the countries that its "# in" lines name, and romanised.txt does so for uroman's output. A
letter that no table lists has its IPA value.
"""

import re
from functools import cache
from typing import Any

from xenophone.phonetics.epitran_tables import find_epitran_tables, load_transliterator
from xenophone.phonetics.languages import get_script_and_region, has_script, is_latin
from xenophone.phonetics.letters import LetterConverter, load_default_letter_rules
from xenophone.phonetics.phone_sets import UnknownSymbolError, load_phone_set
from xenophone.phonetics.symbols import Phones
from xenophone.phonetics.tables import get_base_language, restore_substituted_letters

_SUPERSCRIPT_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SCRIPTS_WITH_TABLES = ("Nkoo", "Olck")  # uroman spells out N'Ko's tone marks, and reads Ol Chiki's vowels as l
# uroman reads these only as capitals: Cherokee, and the variant forms of Greek letters.
_CAPITALS = str.maketrans(
    {c: c.upper() for c in [*map(chr, [*range(0xAB70, 0xABC0), *range(0x13F8, 0x13FE)]), *"ϑϕϖϰϵ"]}
)


def predict_with_epitran(word: str, language: str) -> list[Phones]:
    """Predict a word's pronunciation with Epitran's table for its language and script.

    Args:
        word: A lower-case word.
        language: Language tag.

    Returns:
        One pronunciation, or none if no table applies or its output is not IPA.
    """
    map_path = next((path for script, path in find_epitran_tables(language).items() if has_script(word, script)), None)
    try:
        ipa = re.sub(r"[\s\-#]", "", load_transliterator(map_path)(word)) if map_path else ""
        phones = load_phone_set("ipa").parse_pronunciation(ipa)
    except UnknownSymbolError:
        return []
    return [phones] if phones else []


@cache
def _load_uroman() -> Any:
    from uroman import Uroman

    class WithoutChinese(Uroman):
        """Skips the Chinese data, which halves the load time. Romanising Chinese would assume Mandarin."""

        def load_chinese_pinyin_file(self, *_: object, **__: object) -> None: ...

        def load_unicode_data_props(self, filename: str, load_log: bool = True) -> None:
            if not filename.endswith("CJK.txt"):
                super().load_unicode_data_props(filename, load_log)

    return WithoutChinese()


@cache
def _load_default_converter(convention: str) -> LetterConverter:
    return LetterConverter(load_default_letter_rules(convention))


def predict_with_default_letters(word: str, language: str) -> list[Phones]:
    """Predict a word's pronunciations with the default letter rules of the language's country.

    Args:
        word: A lower-case word. Digits after a letter are tones. A script other than Latin is romanised first.
        language: Language tag.

    Returns:
        The pronunciations; none if the word starts with a digit, has a Chinese character, or has a letter without a
        rule.
    """
    word = restore_substituted_letters(word, language)
    if re.match(r"\W*\d", word) or has_script(word, "Hani"):
        return []
    word = word.translate(_SUPERSCRIPT_DIGITS)
    # Alphabets borrow IPA's Greek letters, and typists take Greek ε and γ for ɛ and ɣ.
    if (is_latin(word) or has_script(word, "Latn")) and (
        pronunciations := _load_default_converter(get_script_and_region(language)[1]).convert_word(word)
    ):
        return pronunciations
    if script := next((script for script in _SCRIPTS_WITH_TABLES if has_script(word, script)), ""):
        return _load_default_converter(script.lower()).convert_word(word)
    import iso639

    base = get_base_language(language)
    code = iso639.Lang(base).pt3 if iso639.is_language(base) else None
    # The palochka marks an ejective after a voiceless obstruent, and a pharyngeal elsewhere.
    word = re.sub("(?<=[кптцчшщфсл])ӏ", "ʼ", word).replace("ӏ", "ʕ").translate(_CAPITALS)
    chunks = (c if c in "ʼʕ" else _load_uroman().romanize_string(c, lcode=code) for c in re.split("([ʼʕ])", word))
    return _load_default_converter("romanised").convert_word("".join(chunks).lower())
