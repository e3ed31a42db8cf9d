"""The distance between two phones, computed from the IPA chart. The costs are in conf/ipa/distances.txt.

Vowels are compared by height, backness and rounding, and consonants by place, manner and voicing. Length has a low
cost, rhotics are one class, and diphthongs and affricates are compared segment by segment.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_rows
from xenophone.phonetics.chart import PhoneFeatures, get_phone_features, is_vowel, load_ipa_chart, split_phone
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag, strip_language_tag

UNRELATED_DISTANCE = 3.0  # where either phone is not IPA
VOWEL_CONSONANT_DISTANCE = 1.5
VOWEL_GLIDE_DISTANCE = 0.35
PHONE_SPLIT_COST = 0.12  # added when a diphthong or affricate is replaced segment by segment


@cache
def _load_costs() -> dict[str, dict[frozenset[str], float]]:
    costs: dict[str, dict[frozenset[str], float]] = defaultdict(dict)
    for _, (row_type, *fields) in read_rows(CONF_DIRECTORY / "ipa" / "distances.txt"):
        if row_type != "glide":
            costs[row_type][frozenset(fields[:-1])] = float(fields[-1])
    return costs


@cache
def _load_glide_vowels() -> dict[str, PhoneFeatures]:
    rows = (row for _, row in read_rows(CONF_DIRECTORY / "ipa" / "distances.txt") if row[0] == "glide")
    return {glide: load_ipa_chart().letters[vowel] for _, glide, vowel in rows}


def _to_vowel(segment: PhoneFeatures) -> PhoneFeatures:
    """Return the vowel that corresponds to a glide, and any other segment unchanged."""
    return _load_glide_vowels().get(segment.letter, segment)


def _compute_feature_cost(features: Iterable[str]) -> float:
    return sum(_load_costs()["feature"].get(frozenset({feature}), 0.03) for feature in sorted(features))


@cache
def _compute_segment_distance(first: PhoneFeatures, second: PhoneFeatures) -> float:
    """Return the distance between two segments, without length, which is a feature of the whole phone."""
    differing_features = (first.features ^ second.features) - {"long"}
    letters = load_ipa_chart().letters
    diacritic_features = differing_features - (letters[first.letter].features ^ letters[second.letter].features)
    if (pair_cost := _load_costs()["pair"].get(frozenset({first.letter, second.letter}))) is not None:
        return pair_cost + _compute_feature_cost(diacritic_features)
    if first.manner == second.manner == "vowel":
        quality_distance = math.hypot(0.25 * (first.height - second.height), 0.3 * (first.backness - second.backness))
        return (
            quality_distance + 0.3 * abs(first.rounding - second.rounding) + _compute_feature_cost(differing_features)
        )
    if "vowel" in (first.manner, second.manner):
        if _to_vowel(first).manner != _to_vowel(second).manner:
            return VOWEL_CONSONANT_DISTANCE
        glide_cost = 0.05 if "nonsyllabic" in differing_features else VOWEL_GLIDE_DISTANCE
        return glide_cost + _compute_segment_distance(_to_vowel(first), _to_vowel(second))
    place_cost = 0.5 * (1 - math.exp(-abs(first.position - second.position) / 1.2)) + 0.05 * (
        first.articulator != second.articulator
    )
    manner_cost = (
        0
        if first.manner == second.manner
        else _load_costs()["manner"].get(frozenset({first.manner, second.manner}), 0.7)
    )
    if "rhotic" in first.features & second.features:
        # Rhotics differ widely in articulation, but speakers substitute any of them for any other.
        return (
            0.1 * (first.letter != second.letter)
            + 0.15 * (place_cost + manner_cost)
            + _compute_feature_cost(differing_features)
        )
    return place_cost + manner_cost + _compute_feature_cost(differing_features)


def _is_long(segments: tuple[PhoneFeatures, ...]) -> bool:
    return any("long" in segment.features for segment in segments) or (
        len(segments) > 1 and segments[0].manner == "vowel"
    )


@cache
def compute_phone_distance(first_phone: str, second_phone: str) -> float:
    """Compute the symmetric distance between two phones. Language tags are ignored.

    Args:
        first_phone: A phone.
        second_phone: Another phone.

    Returns:
        0 for the same phone, about 0.2 for neighbours on the chart, and 1 or more for different major classes.
    """
    if split_phone(first_phone) == split_phone(second_phone):
        return 0.0
    first, second = get_phone_features(first_phone), get_phone_features(second_phone)
    if not first or not second:
        return UNRELATED_DISTANCE
    are_vowels = is_vowel(first_phone) and is_vowel(second_phone)
    if are_vowels:
        first, second = tuple(map(_to_vowel, first)), tuple(map(_to_vowel, second))
    # A diphthong is identified mostly by its first segment, an affricate by its release.
    onset_weight = 0.65 if are_vowels else 0.35
    distance = onset_weight * _compute_segment_distance(first[0], second[0]) + (
        1 - onset_weight
    ) * _compute_segment_distance(first[-1], second[-1])
    if max(len(first), len(second)) > 2:
        distance += 0.2 * _compute_segment_distance(first[len(first) // 2], second[len(second) // 2])
    is_same_length = _is_long(first) == _is_long(second)
    if len(first) != len(second):
        distance += 0.05 if are_vowels and is_same_length else 0.12
    return round(max(distance + (0 if is_same_length else _compute_feature_cost({"long"})), 0.01), 6)


def find_nearest_phones(phone: str, inventory: Iterable[str], count: int = 3) -> list[tuple[str, float]]:
    """Find the phones of an inventory that are nearest to a phone.

    Args:
        phone: The phone to match. A speech phone matches only speech phones, and a non-speech phone only non-speech.
        inventory: The candidates.
        count: Maximum number of results.

    Returns:
        (phone, distance) pairs, nearest first. A tie goes to the candidate with the language tag of `phone`.
    """
    is_speech = phone not in NON_SPEECH
    candidates = {other for other in inventory if (other not in NON_SPEECH) == is_speech}
    ranked = sorted(
        (compute_phone_distance(phone, other), get_language_tag(other) != get_language_tag(phone), other)
        for other in candidates
    )
    return [(other, distance) for distance, _, other in ranked[:count]]


@cache
def project_phone(phone: str, inventory: frozenset[str]) -> tuple[str, ...]:
    """Replace a phone with phones of an inventory.

    Args:
        phone: The phone to replace. A non-speech phone is unchanged.
        inventory: The available phones. If it is empty, `phone` is unchanged.

    Returns:
        The nearest phone, or one phone per segment where that is nearer (ts as t s).
    """
    if phone in inventory or phone in NON_SPEECH or not (nearest := find_nearest_phones(phone, inventory, 1)):
        return (phone,)
    segment_matches = [
        find_nearest_phones(segment, inventory, 1)[0] for segment in split_phone(strip_language_tag(phone))
    ]
    if (
        len(segment_matches) > 1
        and PHONE_SPLIT_COST + sum(distance for _, distance in segment_matches) / len(segment_matches) < nearest[0][1]
    ):
        return tuple(segment for segment, _ in segment_matches)
    return (nearest[0][0],)
