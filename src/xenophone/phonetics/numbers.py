"""Verbalises numbers, prices and times by the rules of the Unicode CLDR."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from typing import TYPE_CHECKING

from xenophone.phonetics.symbols import normalise_word
from xenophone.phonetics.tables import load_spelling_conventions

if TYPE_CHECKING:
    from babel import Locale
    from unicode_rbnf import RbnfEngine

# Limit: digits of a number that is read as a whole.
MAX_NUMBER_DIGITS = 12  # longer numbers are read digit by digit

_MIN_CONFLICT_DISTANCE = 0.3  # edit distance per phone at which two readings count as different words
_PHONE_CLASSES = {"vowel": "V", "nasal": "N", "stop": "T", "fricative": "S"}
# CLDR's pt is Brazilian, whereas xenophone's and eSpeak's is European.
_CLDR_NAMES = {"pt": "pt_PT", "pt-br": "pt", "cmn": "zh", "nb": "no", "hyw": ""}
_CURRENCIES = dict(
    zip("$€£₹₽₺₴₩₪₫₦", ["USD", "EUR", "GBP", "INR", "RUB", "TRY", "UAH", "KRW", "ILS", "VND", "NGN"], strict=True)
)
_CURRENCY_SIGN = f"[{''.join(_CURRENCIES)}]"
_TIME = r"(?<![\d:.,])([01]?\d|2[0-4]):([0-5]\d)(?![\d:]|[.,]\d)"


def _list_cldr_locales(language: str) -> list[str]:
    """Return the CLDR locales to try: the dialect's, then the language's unless that is in another script."""
    tag = language.lower().replace("_", "-")
    base, _, region = tag.partition("-")
    if region:
        from xenophone.phonetics.languages import get_secondary_script

        if (script := get_secondary_script(tag)) and base != "cmn":
            return [f"{base}_{script}"]
    return [_CLDR_NAMES.get(tag, f"{base}_{region.upper()}" if region else base), _CLDR_NAMES.get(base, base)]


@cache
def load_number_rules(language: str) -> tuple[RbnfEngine, dict[str, str]] | None:
    """Load the CLDR's number rules for a language.

    Args:
        language: Language tag.

    Returns:
        The rule engine and the rule set names for cardinal, ordinal and year; None if the language has no rules.
    """
    from unicode_rbnf import RbnfEngine

    supported = RbnfEngine.get_supported_languages()
    if not (name := next((name for name in _list_cldr_locales(language) if name in supported), "")):
        return None
    engine = RbnfEngine.for_language(name)
    cardinal = load_spelling_conventions(language).get_value("numbers") or engine.format_number(1).text_ruleset
    ordinals = [f"spellout-ordinal{ending}" for ending in ("-verbose" * ("verbose" in cardinal), "", "-masculine")]
    ordinal = next((name for name in ordinals if name in engine.rulesets), cardinal)
    return engine, {"cardinal": cardinal, "ordinal": ordinal, "year": "spellout-numbering-year"}


@cache
def _load_locale(language: str) -> Locale | None:
    from babel import Locale, localedata

    return next((Locale.parse(name) for name in _list_cldr_locales(language) if name and localedata.exists(name)), None)


def _verbalise_number(digits: str, language: str, form: str = "cardinal") -> str:
    """Return the number in words, or in digits where the CLDR has no rules or eSpeak reads it differently."""
    if len(digits) > MAX_NUMBER_DIGITS or (len(digits) > 1 and int(digits[0]) == 0 and form != "ordinal"):
        return " ".join(_verbalise_number(digit, language) for digit in digits)
    if not load_number_rules(language) or (form == "cardinal" and has_conflicting_readings(digits, language)):
        return digits
    return format_number(digits, language, form)


def format_number(digits: str, language: str, form: str = "cardinal") -> str:
    """Return the CLDR's words for a number.

    Args:
        digits: A non-negative integer.
        language: Language tag.
        form: cardinal, ordinal or year.

    Returns:
        The normalised words; empty if the language has no rules or `digits` is longer than MAX_NUMBER_DIGITS.
    """
    if len(digits) > MAX_NUMBER_DIGITS or not (rules := load_number_rules(language)):
        return ""
    return normalise_word(rules[0].format_number(int(digits), ruleset_names=[rules[1][form]]).text, language)


@lru_cache(maxsize=100_000)
def has_conflicting_readings(digits: str, language: str) -> bool:
    """Return whether eSpeak and the CLDR use different words for a number.

    Up to ten, a difference is only one of gender and is ignored, unless the language's table lists it.

    Args:
        digits: A non-negative integer.
        language: Language tag.
    """
    if (conventions := load_spelling_conventions(language)).expansions:  # a language with a table lists its conflicts
        return bool(re.search(conventions.get_value("disputed-numbers", "(?!)"), digits))
    if int(digits) <= 10:
        return False
    from rapidfuzz.distance.Levenshtein import distance, normalized_distance

    from xenophone.phonetics.g2p import has_voice

    if not has_voice(language, digits) or not (espeak_classes := _get_phone_classes(digits, language)):
        return False
    cldr_classes = _get_phone_classes(format_number(digits, language).replace("-", " "), language)
    # One differing consonant is a casual form of the same word, and a word in Arabic script often omits its vowels.
    consonant_distance = distance(espeak_classes.replace("V", ""), cldr_classes.replace("V", ""))
    omits_syllable = espeak_classes.count("V") < cldr_classes.count("V")
    is_distant = normalized_distance(espeak_classes, cldr_classes) >= _MIN_CONFLICT_DISTANCE
    return is_distant and consonant_distance >= (1 if omits_syllable else 2)


def _get_phone_classes(text: str, language: str) -> str:
    """Return a letter for each run of vowels, nasals, stops or fricatives in `text`. Other phones vary too much."""
    from xenophone.phonetics.chart import get_phone_features
    from xenophone.phonetics.g2p import predict_pronunciations

    phones = (phone for word in text.split() for phone in next(iter(predict_pronunciations(word, language)), ()))
    classes = (
        _PHONE_CLASSES.get(segment.manner)
        for phone in phones
        for segment in get_phone_features(phone)[:1]
        if segment.letter not in "ʁʔh"
    )
    return "".join(name for name, _ in groupby(classes) if name)


@cache
def _get_decimal_separator(language: str) -> tuple[str, str]:
    """Return the decimal separator and the word for it."""
    from unicode_rbnf.engine import RbnfError

    if table_entry := load_spelling_conventions(language).entries.get("decimal"):
        return table_entry[0], " ".join(table_entry[1:])
    locale, rules, readings = _load_locale(language), load_number_rules(language), list[str]()
    with suppress(RbnfError):
        readings += rules[0].format_number("7.8").text_by_ruleset.values() if rules else []
    pattern = f"{_verbalise_number('7', language)}(.+){_verbalise_number('8', language)}"
    names = (match[1] for text in readings if (match := re.fullmatch(pattern, normalise_word(text, language))))
    return "," if locale and locale.number_symbols["latn"]["decimal"] == "," else ".", next(names, "")


def _verbalise_currency(sign: str, amount: str, language: str) -> str:
    from babel.numbers import get_currency_name

    if expansion := load_spelling_conventions(language).expansions.get(sign):
        return " ".join(expansion)
    if not (locale := _load_locale(language)):
        return ""
    name = get_currency_name(_CURRENCIES[sign], int(amount[-6:]), locale)
    return "" if name == _CURRENCIES[sign] else normalise_word(name, language)


def join_number_tokens(text: str, language: str) -> str:
    """Rewrite the numbers that depend on an adjacent token, so that each token can be verbalised alone.

    These are 10 000 with a non-breaking space, 5 €, 14:30 Uhr and the ordinal of 3. Mai.

    Args:
        text: A lower-case transcript.
        language: Language tag.

    Returns:
        The rewritten transcript.
    """
    conventions = load_spelling_conventions(language)
    text = re.sub(r"(?<=\d)[\u00a0\u202f\u2009](?=\d{3}(?!\d))", "", text)
    text = re.sub(rf"(?<=\d)\s(?={_CURRENCY_SIGN}(?!\s?\d))", "", text)
    text = re.sub(rf"(?<!\d)({_CURRENCY_SIGN})\s(?=\d)", r"\1", text)
    if hour_word := "|".join(conventions.entries.get("time", [])[1:-1]):
        text = re.sub(rf"({_TIME})\s?(?:{hour_word}|h)\b", r"\1", text)
    if nouns := "|".join(conventions.entries.get("ordinal-before", [])):
        ending = conventions.get_value("ordinal-ending")
        pattern = rf"(?<![\d.,])(\d{{1,2}})\.\s*(?=(?:{nouns})\b)"
        text = re.sub(pattern, lambda match: f"{_verbalise_number(match[1], language, 'ordinal')}{ending} ", text)
    return text


def _verbalise_time(hour: str, minute: str, language: str) -> str:
    conventions = load_spelling_conventions(language)
    pattern = conventions.get_value("time", "H M")
    if int(minute) == 0:
        pattern = conventions.get_value("time-full", pattern.removesuffix("M"))
    elif int(minute) < 10:
        pattern = conventions.get_value("time-early", pattern)
    field_words = {"H": _verbalise_number(str(int(hour)), language), "M": _verbalise_number(str(int(minute)), language)}
    return " ".join(["", *(field_words.get(word, word) for word in pattern.split()), ""])


def verbalise_numbers(token: str, language: str) -> str:
    """Replace the numbers, prices and times in a token with words.

    Args:
        token: A lower-case token.
        language: Language tag.

    Returns:
        Space-separated words. A number stays in digits where the CLDR has no rules or eSpeak reads it differently.
    """
    conventions = load_spelling_conventions(language)
    decimal_separator, decimal_word = _get_decimal_separator(language)
    group_separator = re.escape("," if decimal_separator == "." else ".")
    ordinal_pattern = "|".join(conventions.entries.get("ordinal", ["(?!)"]))
    grouped_pattern = (
        rf"[1-9]\d{{0,2}}(?:{group_separator}\d\d(?={group_separator}\d))*"  # India groups by twos
        rf"(?:{group_separator}\d{{3}})+(?!\d)"
    )
    # Before exactly two digits of a price, either separator is the decimal one.
    price_pattern = (
        rf"(?={_CURRENCY_SIGN}\d|[\d.,]{{1,30}}{_CURRENCY_SIGN})"
        rf"({_CURRENCY_SIGN})?({grouped_pattern}|\d+)(?:[.,](\d\d|-+))?(?![.,]?\d)({_CURRENCY_SIGN})?"
    )
    number_pattern = (
        rf"({_CURRENCY_SIGN})?({grouped_pattern}|\d+)"
        rf"(?:({ordinal_pattern})(?![^\W\d])|{re.escape(decimal_separator)}(\d+))?({_CURRENCY_SIGN})?"
    )

    def verbalise_price(match: re.Match[str]) -> str:
        leading_sign, integer_digits, cents, trailing_sign = match.groups("")
        if not (leading_sign or trailing_sign):
            return match[0]
        integer_digits, cents = re.sub(group_separator, "", integer_digits), cents.strip("-").lstrip("0")
        currency_name = _verbalise_currency(leading_sign or trailing_sign, integer_digits, language)
        return (
            f" {_verbalise_number(integer_digits, language)} {currency_name} "
            f"{cents and _verbalise_number(cents, language)} "
        )

    def verbalise_match(match: re.Match[str]) -> str:
        leading_sign, integer_digits, suffix, fraction, trailing_sign = match.groups("")
        is_year = (
            len(integer_digits) == 4
            and "1100" <= integer_digits <= "1999"
            and not fraction
            and "years" in conventions.entries
        )
        words = [
            _verbalise_number(
                re.sub(group_separator, "", integer_digits),
                language,
                "ordinal" if suffix else "year" if is_year else "cardinal",
            )
        ]
        if fraction:
            words += [decimal_word, *(_verbalise_number(digit, language) for digit in fraction)]
        sign = leading_sign or trailing_sign
        return f" {' '.join(words)} {sign and _verbalise_currency(sign, '2', language)} "

    token = re.sub(r"^[-−](?=\d)", conventions.get_value("minus") + " ", token)
    token = re.sub(_TIME, lambda match: _verbalise_time(match[1], match[2], language), token)
    return re.sub(number_pattern, verbalise_match, re.sub(price_pattern, verbalise_price, token))
