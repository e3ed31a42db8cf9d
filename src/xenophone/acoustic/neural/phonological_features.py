"""Weighted phonological features of any IPA phone. A phone's output vector is the weighted sum of its features'."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from xenophone.arrays import Floats
from xenophone.phonetics.chart import PhoneFeatures, get_phone_features, load_ipa_chart, split_phone
from xenophone.phonetics.symbols import get_tone, strip_language_tag, strip_tone

BLANK = "<blank>"  # between phones, and in pauses

# Accents and raised digits as Chao's tone letters.
_TONE_LETTERS = "˩˨˧˦˥"
_TONE_LETTER_TABLE = str.maketrans(
    dict(zip("¹²³⁴⁵\u030f\u0300\u0304\u0301\u030b", 2 * _TONE_LETTERS, strict=True)) | {"\u030c": "˩˥", "\u0302": "˥˩"}
)


@cache
def describe_phone(phone: str) -> dict[str, float]:
    """Describe a phone by features from general (vowel) to specific (its symbol), so that an unseen phone shares most.

    Args:
        phone: An IPA phone, whose language tag is ignored, or BLANK.

    Returns:
        The weight of each feature, by the name that model files store. The result is cached: do not modify it.
    """
    if phone == BLANK:
        return {BLANK: 1.0}
    tone, phone = get_tone(phone), strip_tone(strip_language_tag(phone))
    features = {"speech": 1.0, f"phone:{phone}": 1.0} | _describe_tone(tone)
    phone_segments = [matches[0] for symbols in split_phone(phone) if (matches := get_phone_features(symbols))]
    averaged_features: Counter[str] = Counter()
    for segment in phone_segments:
        averaged_features.update(
            {name: weight / len(phone_segments) for name, weight in _describe_segment(segment).items()}
        )
    features |= averaged_features
    if len(phone_segments) > 1:
        features["diphthong" if any(segment.manner == "vowel" for segment in phone_segments) else "cluster"] = 1.0
        for end, segment in ("first", phone_segments[0]), ("last", phone_segments[-1]):
            features |= {f"{end}:{name}": weight / 2 for name, weight in _describe_segment(segment).items()}
    diacritics = load_ipa_chart().diacritics
    return features | {f"mark:{symbol}": 1.0 for symbol in unicodedata.normalize("NFD", phone) if symbol in diacritics}


def build_feature_matrix(phones: Sequence[str], feature_names: Sequence[str]) -> Floats:
    """Build the matrix of phonological feature weights of some phones.

    Args:
        phones: IPA phones, or BLANK.
        feature_names: The features that have a column. Others are ignored.

    Returns:
        The weights, shape (len(phones), len(feature_names)).
    """
    columns = {name: column for column, name in enumerate(feature_names)}
    weights = np.zeros((len(phones), len(feature_names)), np.float32)
    for row, phone in enumerate(phones):
        for name, weight in describe_phone(phone).items():
            if name in columns:
                weights[row, columns[name]] = weight
    return weights


def _describe_segment(segment: PhoneFeatures) -> dict[str, float]:
    major_class = "vowel" if segment.manner == "vowel" else "consonant"
    features = dict.fromkeys([major_class, segment.manner, f"letter:{segment.letter}", *sorted(segment.features)], 1.0)
    if major_class == "vowel":
        features |= _interpolate_feature("height", segment.height) | _interpolate_feature("backness", segment.backness)
        return features | {"rounded": segment.rounding, "spread": 1 - segment.rounding}
    family = "obstruent" if segment.manner in ("stop", "fricative") else "sonorant"
    voicing = "voiced" if "voiced" in segment.features else "voiceless"
    names = [
        family,
        segment.place,
        segment.articulator,
        f"{voicing} {segment.manner}",
        f"{segment.articulator} {segment.manner}",
    ]
    return features | dict.fromkeys(names, 1.0) | _interpolate_feature("position", segment.position)


def _describe_tone(tone: str) -> dict[str, float]:
    pitches = [
        _TONE_LETTERS.index(symbol) / 2 for symbol in tone.translate(_TONE_LETTER_TABLE) if symbol in _TONE_LETTERS
    ]
    contour = (
        _interpolate_feature("pitch at first", pitches[0]) | _interpolate_feature("pitch at last", pitches[-1])
        if pitches
        else {}
    )
    return {name: weight / 2 for name, weight in contour.items()} | ({f"tone:{tone}": 1.0} if tone else {})


def _interpolate_feature(scale: str, value: float) -> dict[str, float]:
    """Split a weight of 1 between the two integers nearest to value, so that neighbours on the chart share features."""
    lower_step, fraction = divmod(value, 1)
    return {f"{scale}:{int(lower_step)}": 1 - fraction} | (
        {f"{scale}:{int(lower_step) + 1}": fraction} if fraction else {}
    )
