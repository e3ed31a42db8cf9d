"""Grapheme-to-phoneme conversion (G2P): eSpeak, corrected by the tables in conf/g2p, and otherwise the fallbacks.

A table's rules see eSpeak's phones without stress, and apply in order. en-us is tried before en.

    A B -> C D / LEFT _ RIGHT     rewrites phones; the context is optional, and as in a table of letters
    loan A -> B                   replaces a phone in words that eSpeak reads by another language's rules
    word WORD PHONES              replaces eSpeak's pronunciation; repeat the line for variants
    tone NAME LETTERS             the tone letters for one of eSpeak's tones; an unlisted tone is dropped
    written-tone PATTERN LETTERS  a regular expression for a syllable up to a tone sign that Epitran drops
    accents-are-tones             accents on vowels are tones, which the source would ignore
    letter TYPED MEANT            a letter that is typed for another in a word that is not Latin
    unusable                      eSpeak's voice misreads the language, so the next source is used
    misreads PATTERN              eSpeak misreads the words that match, so they get the default values of the letters
    phones PHONES                 the inventory; any other phone is replaced with the nearest of these

Then tones are attached to their vowels, long consonants are doubled, and symbols such as əl are split. Arabic without
vowel diacritics often gets too few vowels, Slovenian has no vowel length, and Russian loses the palatalisation of л
before a consonant. Thai, Lao and Burmese have a tone only where a tone sign is written.
"""

import re
import string
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_rows
from xenophone.phonetics.chart import (
    add_tone,
    attach_tones,
    get_phone_features,
    is_ipa,
    is_vowel,
    load_ipa_chart,
    split_phone,
)
from xenophone.phonetics.distance import project_phone
from xenophone.phonetics.espeak import (
    find_voice,
    list_espeak_languages,
    list_named_phonemes,
    resolve_espeak_language,
    transcribe_to_ipa,
)
from xenophone.phonetics.languages import (
    get_language_name,
    get_script_and_region,
    get_secondary_script,
    has_script,
    is_latin,
    resolve_language_tag,
)
from xenophone.phonetics.symbols import (
    TONE_ACCENTS,
    Phones,
    fold_character_variants,
    get_contour,
    get_text_phone_set,
    normalise_phone,
    normalise_word,
    strip_tone,
)
from xenophone.phonetics.tables import (
    PALOCHKA_LANGUAGES,
    find_language_table,
    get_base_language,
    load_spelling_conventions,
)

# Limit: characters of a word that G2P converts.
MAX_WORD_LENGTH = 100  # eSpeak silently truncates longer words

_LANGUAGE_SWITCH = re.compile(r"\(([\w-]+)\)")
_COMMON_CONSONANTS = "p b t d k ɡ f v s z ʃ h m n l j"
_MAX_PHONES_PER_LETTER = 5  # with more, eSpeak is reading the letter's name
_SILENT_PUNCTUATION = str.maketrans("", "", '":')
# Unicode's normal forms decompose these Indic letters, and some voices accept them only precomposed.
_COMPOSED_NUKTA_LETTERS = {unicodedata.normalize("NFD", chr(code)): chr(code) for code in range(0x900, 0xB80)}
_CYRILLIC_HOMOGLYPHS = str.maketrans("aeopcxyijəæh", "аеорсхуіјәӕһ")
_TWO_SCRIPT_VOICES = ("sr", "bs", "uz")  # these read both Latin and Cyrillic
_GLOTTAL_STOP_LETTER = re.compile("['ʻꞌʔ]")


class PhoneRewriteRule(NamedTuple):
    """A context-dependent rewrite rule for phone sequences.

    Attributes:
        pattern: The alternatives at each position of the left context, the target and the right context.
        left_length: Number of positions in the left context.
        target_length: Number of positions that are replaced.
        replacement: The phones that replace the target.
    """

    pattern: list[frozenset[str]]
    left_length: int
    target_length: int
    replacement: list[str]

    def apply(self, phones: list[str]) -> list[str]:
        """Rewrite every match, from left to right, in place.

        Args:
            phones: A phone sequence that starts and ends with the word boundary symbol #.

        Returns:
            `phones`.
        """
        start = 0
        while start + len(self.pattern) <= len(phones):
            if all(map(is_phone_match, phones[start : start + len(self.pattern)], self.pattern, strict=False)):
                target_start = start + self.left_length
                phones[target_start : target_start + self.target_length] = self.replacement
                start += len(self.replacement)
            else:
                start += 1
        return phones


def is_phone_match(phone: str, alternatives: frozenset[str]) -> bool:
    """Return whether `alternatives` contains `phone`, or its class: V for a vowel, C for a consonant."""
    return phone in alternatives or (phone != "#" and ("V" if is_vowel(phone) else "C") in alternatives)


@dataclass
class _G2pCorrections:
    """The contents of a table in conf/g2p, whose rows the module docstring describes."""

    rules: list[PhoneRewriteRule] = field(default_factory=list)
    loan_rules: list[PhoneRewriteRule] = field(default_factory=list)
    words: dict[str, list[Phones]] = field(default_factory=dict)
    phones: frozenset[str] = frozenset()
    tones: dict[str, str] = field(default_factory=dict)
    written_tones: dict[str, str] = field(default_factory=dict)
    letters: dict[int, str] = field(default_factory=dict)
    misread_pattern: str = "(?!)"
    unusable: bool = False
    accents_are_tones: bool = False


@cache
def _load_corrections(language: str) -> _G2pCorrections:
    corrections = _G2pCorrections()
    if table_path := find_language_table("g2p", language):
        for line_number, (keyword, *values) in read_rows(table_path):
            if keyword == "phones":
                corrections.phones |= set(map(normalise_phone, values))
            elif keyword == "tone":
                corrections.tones[values[0]] = "".join(values[1:])
            elif keyword == "written-tone":
                corrections.written_tones[values[0]] = values[1]
            elif keyword == "misreads":
                corrections.misread_pattern = values[0]
            elif keyword == "letter":
                corrections.letters[ord(values[0])] = "".join(values[1:])
            elif keyword in ("unusable", "accents-are-tones"):
                setattr(corrections, keyword.replace("-", "_"), True)
            elif keyword == "word":
                corrections.words.setdefault(values[0], []).append(tuple(map(normalise_phone, values[1:])))
            elif "->" not in values:
                raise InputError(
                    format_located_message(table_path, line_number, "Write a rule as A -> B, or A -> B / LEFT _ RIGHT.")
                )
            elif keyword == "loan":
                corrections.loan_rules.append(parse_rewrite_rule(values))
            else:
                corrections.rules.append(parse_rewrite_rule([keyword, *values]))
    return corrections


def get_g2p_inventory(language: str) -> frozenset[str]:
    """Return the phones that the table of `language` in conf/g2p lists; empty if it has no table."""
    return _load_corrections(resolve_language_tag(language)).phones


def parse_rewrite_rule(fields: list[str]) -> PhoneRewriteRule:
    """Parse a rule of the form `A B -> C D / LEFT _ RIGHT`, whose context is optional.

    Args:
        fields: The rule, split at whitespace.

    Returns:
        The parsed rule.
    """
    target, _, rest = " ".join(fields).partition("->")
    replacement, _, context = rest.partition("/")
    left, _, right = context.partition("_")
    pattern = [frozenset(item.split("|")) for item in f"{left} {target} {right}".split()]
    return PhoneRewriteRule(pattern, len(left.split()), len(target.split()), replacement.split())


def _apply_rules(phones: Sequence[str], rules: list[PhoneRewriteRule]) -> list[str]:
    padded_phones = ["#", *phones, "#"]
    for rule in rules:
        if not rule.pattern[rule.left_length].isdisjoint(padded_phones):
            padded_phones = rule.apply(padded_phones)
    return padded_phones[1:-1]


@cache
def _normalise_espeak_symbol(symbol: str) -> Phones:
    """Convert one of eSpeak's symbols to phones, by the language-independent rules."""
    if not strip_tone(symbol):
        return (symbol,)
    letters, diacritics, _ = load_ipa_chart()
    characters = unicodedata.normalize("NFD", normalise_phone(symbol.replace("@", "ə")).lower())
    filtered_symbol = "".join(
        c for c in characters if c in letters or c == "\u0327" or diacritics.get(c, "tone") != "tone"
    )
    filtered_symbol = re.sub("(?<=[ptckqsɕʃ])h", "ʰ", filtered_symbol)
    phone = normalise_phone(re.sub(r"([ːʲ])\1+", r"\1", filtered_symbol))
    if not is_ipa(phone):
        return ("j",) if phone == "ʲ" else ()
    segments, manners = split_phone(phone), [features.manner for features in get_phone_features(phone)]
    if len(segments) == 2 and segments[0] == segments[1] and is_vowel(phone):
        return (segments[0].rstrip("ː") + "ː",)
    if len(segments) > 1 and manners not in (["vowel", "vowel"], ["stop", "fricative"]):
        split_index = 2 if manners[:2] in (["vowel", "vowel"], ["stop", "fricative"]) else 1
        return _normalise_espeak_symbol("".join(segments[:split_index])) + _normalise_espeak_symbol(
            "".join(segments[split_index:])
        )
    if phone.endswith("ː") and not is_vowel(phone) and "syllabic" not in get_phone_features(phone)[-1].features:
        return (segments[0].rstrip("ː"), phone[:-1])
    return (phone,)


def _project_phones(phones: Iterable[str], inventory: frozenset[str]) -> Phones:
    return tuple(projected for phone in phones for projected in project_phone(phone, inventory))


def _parse_espeak_ipa(raw_ipa: str, language: str) -> Phones:
    """Convert eSpeak's raw IPA for one language to corrected phones of that language's inventory."""
    corrections = _load_corrections(language)
    symbols = unicodedata.normalize("NFC", raw_ipa.translate(str.maketrans("_", " ", "ˈˌ"))).split()
    phones = [
        phone for symbol in _apply_rules(symbols, corrections.rules) for phone in _normalise_espeak_symbol(symbol)
    ]
    return _project_phones(attach_tones(phones), corrections.phones)


def _transcribe_with_tones(word: str, language: str) -> str:
    """Return raw IPA with tone letters. eSpeak's IPA has only the first digit of a tone's name."""
    tones, symbols = _load_corrections(language).tones, []
    for name, ipa in list_named_phonemes(word, language):
        tone = re.search(r"(\d+|\+)?$", name)[0]  # type: ignore[index]
        symbols += [ipa[:-1], tones.get(tone, "")] if tone else [ipa]
    return "_".join(symbols)


@cache
def _can_read_word(word: str, language: str) -> bool:
    """Return False where eSpeak would read letter names, or read another script as another language."""
    if any(map(str.isdigit, word)):  # a number, or a syllable with its tone
        return not (_load_corrections(language).tones and "(" in transcribe_to_ipa(word, language))
    if word.isascii():
        return True
    if len(word) > 1 and has_script(word, "Hani"):
        return all(_can_read_word(character, language) for character in word if not character.isascii())
    raw_ipa = transcribe_to_ipa(word, language)
    if " " in raw_ipa:
        return False
    scripts = {get_script_and_region(code)[0] for code in [language, *_LANGUAGE_SWITCH.findall(raw_ipa)]}
    letter_count = len(unicodedata.normalize("NFD", word))
    return (
        is_latin(word)
        or len(scripts) == 1
        and len(re.findall("[^_]+", raw_ipa)) <= _MAX_PHONES_PER_LETTER * letter_count
    )


@cache
def _build_loan_inventory(language: str) -> frozenset[str]:
    """Return the phones that loanwords may use: those of the table, else those of the numbers and letters."""
    if inventory := _load_corrections(language).phones:
        return inventory
    samples = [*map(str, range(101)), "1000", "1000000", *string.ascii_lowercase]
    transcriptions = (transcribe_to_ipa(sample, language) for sample in samples)
    observed_phones = {
        phone for raw_ipa in transcriptions if "(" not in raw_ipa for phone in _parse_espeak_ipa(raw_ipa, language)
    }
    return frozenset(observed_phones | set(_COMMON_CONSONANTS.split())) if observed_phones else frozenset()


def _predict_phones(word: str, language: str) -> Phones:
    """Predict a word's phones with eSpeak. Spans that it reads in another language are adapted as loanwords."""
    tonal_ipa = _load_corrections(language).tones and _transcribe_with_tones(word, language)
    initial_ipa, *switches = _LANGUAGE_SWITCH.split(tonal_ipa or transcribe_to_ipa(word, language))
    phones = _parse_espeak_ipa(initial_ipa, language)
    for switched_language, raw_ipa in zip(switches[::2], switches[1::2], strict=True):
        if switched_language.partition("-")[0] == language.partition("-")[0]:
            phones += _parse_espeak_ipa(raw_ipa, language)
        else:
            loan_phones = _apply_rules(
                _parse_espeak_ipa(raw_ipa, resolve_espeak_language(switched_language)),
                _load_corrections(language).loan_rules,
            )
            phones += _project_phones(loan_phones, _build_loan_inventory(language))
    return phones


def _predict_letter_phones(letter: str, language: str) -> Phones:
    """Predict a one-letter word before a dummy word, since eSpeak reads an isolated letter as its name."""
    phrase_phones, suffix_phones = _predict_phones(f"{letter} 8", language), _predict_phones("8", language)
    if len(phrase_phones) > len(suffix_phones) > 0 and phrase_phones[-len(suffix_phones) :] == suffix_phones:
        return phrase_phones[: -len(suffix_phones)]
    return _predict_phones(letter, language)


def _predict_with_espeak(word: str, language: str) -> list[Phones]:
    word = word.translate(_SILENT_PUNCTUATION)
    if not _can_read_word(word, language):
        word = re.sub(".[\u093c\u09bc\u0a3c\u0b3c]", lambda pair: _COMPOSED_NUKTA_LETTERS.get(pair[0], pair[0]), word)
        if not _can_read_word(word, language):
            return []
    is_single_letter = len(word) == 1 and word.isalpha() and not _load_corrections(language).tones
    phones = _predict_letter_phones(word, language) if is_single_letter else _predict_phones(word, language)
    return [phones] if phones else []


def _predict_with_epitran_tones(word: str, language: str) -> list[Phones]:
    """Predict with Epitran, and restore each tone that it drops to the first vowel of the tone's syllable."""
    from xenophone.phonetics.fallbacks import predict_with_epitran

    tones = _load_corrections(language).written_tones
    if not (pronunciations := predict_with_epitran(word, language)) or not tones:
        return pronunciations
    phones = list(pronunciations[0])
    vowel_indices = [index for index, phone in enumerate(phones) if is_vowel(phone)]
    for match in re.finditer("|".join(f"({syllable})" for syllable in tones), word if vowel_indices else ""):
        preceding_vowel_count = sum(
            is_vowel(phone)
            for prefix_phones in predict_with_epitran(word[: match.start()], language)
            for phone in prefix_phones
        )
        index = vowel_indices[min(preceding_vowel_count, len(vowel_indices) - 1)]
        phones[index] = strip_tone(phones[index]) + list(tones.values())[(match.lastindex or 1) - 1]
    return [tuple(phones)]


def has_voice(language: str, word: str = "") -> bool:
    """Return whether a usable eSpeak voice can read a word.

    Args:
        language: Language tag.
        word: The word. If it is empty, the script that the tag declares is tested.
    """
    if not find_voice(language) or _load_corrections(language).unusable:
        return False
    script = get_secondary_script(language)
    if not script or language in list_espeak_languages() or get_base_language(language) in _TWO_SCRIPT_VOICES:
        return True
    return bool(word) and not has_script(word, script)


def _predict_with_first_backend(word: str, language: str) -> list[Phones]:
    """Return the result of the first backend that applies: eSpeak, Epitran, then the default letter rules."""
    if has_voice(language, word):
        if pronunciations := _predict_with_espeak(word, language):
            return pronunciations
        if not (is_latin(word) or has_script(word, get_script_and_region(language)[0])):
            return []
    from xenophone.phonetics.fallbacks import predict_with_default_letters

    pronunciations = _predict_with_epitran_tones(word, language) or predict_with_default_letters(word, language)
    return list(dict.fromkeys(_project_phones(phones, _load_corrections(language).phones) for phones in pronunciations))


def _predict_with_tone_accents(word: str, language: str) -> list[Phones]:
    """Predict the word without its accents, then attach them to its vowels in order, as tones."""
    vowel_pattern, variants = f"([aeiou])[{TONE_ACCENTS}]*", []
    for phones in _predict_with_first_backend(
        re.sub(".", lambda c: strip_tone(c[0]) if strip_tone(c[0]) in "aeiou" else c[0], word), language
    ):
        written_vowels = [
            match[0]
            for match in re.finditer(rf"{vowel_pattern}(\1[{TONE_ACCENTS}]*)?", unicodedata.normalize("NFD", word))
        ]
        tones = map(get_contour, written_vowels[::-1])  # from the end, as a first vowel may have become a glide
        variants.append(tuple(add_tone(p, next(tones, "")) if is_vowel(p) else p for p in phones[::-1])[::-1])
    return variants


def predict_pronunciations(word: str, language: str) -> list[Phones]:
    """Predict a word's pronunciations with G2P.

    Args:
        word: The word, in any case.
        language: Language code, tag or name.

    Returns:
        The pronunciations, the default one first; none if the word cannot be read in `language`.

    Raises:
        InputError: If `language` is unknown or ambiguous.
    """
    language = resolve_language_tag(language)
    corrections, word = _load_corrections(language), normalise_word(word, language)
    if phone_set := get_text_phone_set(language):
        return _parse_transcription(word, phone_set)
    if table_pronunciations := corrections.words.get(word):
        return table_pronunciations
    if not 0 < len(word) <= MAX_WORD_LENGTH:
        return []
    if not is_latin(word):
        word = word.translate(corrections.letters)
        if get_base_language(language) in PALOCHKA_LANGUAGES:
            word = re.sub("[1ilі]", "ӏ", word)
        if has_script(word, "Cyrl") and has_script(word, "Latn"):  # Latin homoglyphs typed for Cyrillic letters
            word = unicodedata.normalize(
                "NFC", unicodedata.normalize("NFD", word.replace("ç", "ҫ")).translate(_CYRILLIC_HOMOGLYPHS)
            )
    if re.search(corrections.misread_pattern, folded_word := fold_character_variants(word)):
        from xenophone.phonetics.fallbacks import predict_with_default_letters

        return predict_with_default_letters(folded_word, language)
    predict = _predict_with_tone_accents if corrections.accents_are_tones else _predict_with_first_backend
    if "glottal-stop" in load_spelling_conventions(language).entries and _GLOTTAL_STOP_LETTER.search(word):
        chunks = [predict(chunk, language) if chunk else [()] for chunk in _GLOTTAL_STOP_LETTER.split(word)]
        return [tuple(phone for variants in chunks for phone in ("ʔ", *variants[0]))[1:]] if all(chunks) else []
    return predict(word, language)


def _parse_transcription(word: str, phone_set: str) -> list[Phones]:
    from xenophone.phonetics.phone_sets import UnknownSymbolError, load_phone_set

    try:
        return [phones] if (phones := load_phone_set(phone_set).parse_pronunciation(word)) else []
    except UnknownSymbolError:
        return []


def describe_g2p_source(language: str) -> str:
    """Return a phrase, for a message, that names the G2P backend of `language`."""
    language = resolve_language_tag(language)
    name = f"{get_language_name(language)} ({language})"
    if phone_set := get_text_phone_set(language):
        return f"the text itself, read as {phone_set}"
    if has_voice(language):
        return f"eSpeak's rules for {name}"
    from xenophone.phonetics.epitran_tables import find_epitran_tables

    scripts, declared_script = find_epitran_tables(language), get_secondary_script(language)
    if declared_script in scripts if declared_script else scripts:
        return f"Epitran's table for {name}"
    return f"the default values of the letters, as there are no rules for {name}; --letters can improve on them"
