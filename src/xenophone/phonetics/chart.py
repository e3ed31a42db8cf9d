"""The IPA chart: splits a phone into segments and gives the phonological features of each."""

import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_rows
from xenophone.phonetics.symbols import (
    NON_SPEECH,
    TONE_CHARACTERS,
    Phones,
    normalise_phone,
    strip_language_tag,
    strip_tone,
)

# Unicode's blocks of diacritics and modifier letters. Those that the chart does not list get the feature "other".
_DIACRITIC_BLOCKS = ((0x2B0, 0x35B), (0x1AB0, 0x1ACE), (0x1D2C, 0x1D6A), (0x1D9B, 0x1DFF), (0xA700, 0xA721))
_CLOSE_VOWELS = frozenset("iɪyɨɯuʊ")


class PhoneFeatures(NamedTuple):
    """The phonological features of one segment: an IPA letter with its diacritics.

    Attributes:
        letter: The base letter.
        manner: Manner of articulation, or "vowel".
        features: Binary features, such as voiced and long.
        place: A consonant's place of articulation.
        articulator: A consonant's active articulator.
        position: A consonant's place as a number that rises from the lips to the glottis.
        height: A vowel's height, from 0 (close) to 3 (open).
        backness: A vowel's backness, from 0 (front) to 2 (back).
        rounding: A vowel's rounding, from 0 (spread) to 1 (rounded).
    """

    letter: str
    manner: str
    features: frozenset[str]
    place: str = ""
    articulator: str = ""
    position: float = 0.0
    height: float = 0.0
    backness: float = 0.0
    rounding: float = 0.0


class IpaChart(NamedTuple):
    """The contents of conf/ipa/chart.txt.

    Attributes:
        letters: The features of each IPA letter.
        diacritics: The name of the feature that each diacritic or tone character adds.
        places: The articulator and position of each place of articulation.
    """

    letters: dict[str, PhoneFeatures]
    diacritics: dict[str, str]
    places: dict[str, tuple[str, float]]


@cache
def load_ipa_chart() -> IpaChart:
    """Load the IPA chart from conf/ipa/chart.txt."""
    all_diacritics = {chr(code) for first, last in _DIACRITIC_BLOCKS for code in range(first, last + 1)} - set("ˈˌ")
    chart = IpaChart({}, dict.fromkeys(sorted(all_diacritics), "other") | dict.fromkeys(TONE_CHARACTERS, "tone"), {})
    for _, (row_type, name, *values) in read_rows(CONF_DIRECTORY / "ipa" / "chart.txt"):
        if row_type == "place":
            chart.places[name] = (values[1], float(values[0]))
        elif row_type == "consonants":
            for letter, place in (value.split(":") for value in values[1:]):
                voicing = frozenset(values[:1]) - {"voiceless"}
                chart.letters[letter] = PhoneFeatures(letter, name, voicing, place, *chart.places[place])
        elif row_type == "vowel":
            chart.letters[name] = PhoneFeatures(name, "vowel", frozenset({"voiced"}), "", "", 0, *map(float, values))
        elif row_type == "feature":
            for letter in values:
                segment = chart.letters[letter]
                chart.letters[letter] = segment._replace(features=segment.features | {name})
        else:
            chart.diacritics.update({value[-1]: name for value in values})
    return chart


def _decompose_diacritics(text: str) -> str:
    """Return `text` in NFD, except for ç, which is a base letter in IPA."""
    return unicodedata.normalize("NFD", text).replace("c\u0327", "ç")


@cache
def split_phone(phone: str) -> tuple[str, ...]:
    """Split a diphthong or affricate into its segments.

    Args:
        phone: An IPA or non-speech phone. Its language tag is dropped.

    Returns:
        The segments, each with its diacritics. Any other phone has one segment.
    """
    if phone in NON_SPEECH:
        return (phone,)
    diacritics = load_ipa_chart().diacritics
    segments: list[str] = []
    for character in _decompose_diacritics(normalise_phone(strip_language_tag(phone))):
        if segments and (character in diacritics or segments[-1] in diacritics):
            segments[-1] += character
        else:
            segments.append(character)
    return tuple(unicodedata.normalize("NFC", segment) for segment in segments)


@cache
def get_phone_features(phone: str) -> tuple[PhoneFeatures, ...]:
    """Return the phonological features of each segment of a phone.

    Args:
        phone: Any phone symbol.

    Returns:
        One entry per segment; empty for a non-speech phone and for a symbol that is not IPA.
    """
    if phone in NON_SPEECH:
        return ()
    letters, diacritics, _ = load_ipa_chart()
    features = []
    for segment in map(_decompose_diacritics, split_phone(phone)):
        letter = next((character for character in segment if character in letters), None)
        if letter is None:
            return ()
        features.append(_apply_diacritics(letters[letter], {diacritics[c] for c in segment if c in diacritics}))
    return tuple(features)


def _apply_diacritics(segment: PhoneFeatures, diacritics: set[str]) -> PhoneFeatures:
    """Return `segment` modified by the features named in `diacritics`."""
    features = (segment.features | diacritics) - ({"voiced", "voiceless"} if "voiceless" in diacritics else set())
    segment = segment._replace(features=features)
    if segment.manner == "vowel":
        backness = segment.backness + 0.25 * (("retracted" in diacritics) - ("advanced" in diacritics))
        return segment._replace(
            height=segment.height + 0.3 * (("lowered" in diacritics) - ("raised" in diacritics)),
            backness=(backness + 1) / 2 if "centralised" in diacritics else backness,
        )
    if "raised" in diacritics and segment.manner == "trill":  # Czech ř is perceived as ʒ
        return load_ipa_chart().letters["ʒ"]._replace(letter=segment.letter, features=features | {"sibilant"})
    if "raised" in diacritics and segment.manner == "approximant":
        return segment._replace(manner="fricative")
    if "lowered" in diacritics and segment.manner == "fricative":
        return segment._replace(manner="approximant")
    return segment


def is_ipa(phone: str) -> bool:
    """Return whether every segment of `phone` has a letter on the IPA chart."""
    return bool(get_phone_features(phone))


@cache
def is_vowel(phone: str) -> bool:
    """Return whether `phone` is a vowel or a diphthong."""
    return any(segment.manner == "vowel" for segment in get_phone_features(phone))


def attach_tones(symbols: Iterable[str]) -> Phones:
    """Attach each free-standing tone to its syllable's nucleus.

    A tone follows its syllable, whose nucleus is the last vowel since the previous tone, else the last phone. In a word
    that begins with a tone, each tone precedes its syllable. The nucleus of ai or au is a. Adjacent tones form one
    contour.

    Args:
        symbols: The phones and tone symbols of one word.

    Returns:
        The phones, with their tones attached.
    """
    phones: list[str] = []
    tones: dict[int, str] = {}  # by the number of preceding phones
    for symbol in symbols:
        if strip_tone(symbol):
            phones.append(symbol)
        elif symbol:
            tones[len(phones)] = tones.get(len(phones), "") + symbol
    for start, offset, end in zip([0, *tones], tones if phones else (), [*list(tones)[1:], len(phones)], strict=False):
        is_prefix = 0 in tones and offset < end
        candidates = range(offset, end) if is_prefix else range(offset - 1, start - 1, -1)
        nucleus = next((index for index in candidates if _is_nucleus(phones[index])), candidates[0])
        adjacent = nucleus + candidates.step
        if adjacent in candidates and _is_glide_beside(phones[nucleus], phones[adjacent]):
            nucleus = adjacent
        for tone in tones[offset]:
            phones[nucleus] = add_tone(phones[nucleus], tone)
    return tuple(phones)


def _is_glide_beside(phone: str, adjacent_phone: str) -> bool:
    """Return whether `phone` is a close vowel that forms a diphthong with the more open `adjacent_phone`."""
    return phone in _CLOSE_VOWELS and _is_nucleus(adjacent_phone) and adjacent_phone[0] not in _CLOSE_VOWELS


def _is_nucleus(phone: str) -> bool:
    return any(
        "syllabic" in segment.features or (segment.manner == "vowel" and "\u032f" not in phone)
        for segment in get_phone_features(phone)
    ) or (len(get_phone_features(phone)) > 1 and is_vowel(phone))


def add_tone(phone: str, tone: str) -> str:
    """Return `phone` with `tone` added: an accent before any length diacritic, a tone letter after the phone."""
    letter = strip_language_tag(phone).rstrip("ːˑ" if unicodedata.combining(tone[:1] or " ") else "")
    return unicodedata.normalize("NFC", letter + tone + phone[len(letter) :])
