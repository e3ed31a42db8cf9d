"""Phone maps from the IPA chart alone, which need no speech of the target language."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.rewrites import Rewrites
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.distance import PHONE_SPLIT_COST, compute_phone_distance, find_nearest_phones, split_phone
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag, strip_language_tag

logger = logging.getLogger(__name__)

MAX_NEAR_DISTANCE = 0.3  # a phone with nothing nearer than this is reported
WEIGHT_DECAY_DISTANCE = 0.12  # an alternative's weight falls by a factor of e over this distance
MIN_RELATIVE_WEIGHT = 0.03  # of an alternative, relative to the highest weight
MAX_ALTERNATIVES = 30  # weighted replacements per phone
MIN_RELIABLE_COUNT = 40  # occurrences in the lexicon; a rarer phone gets a lower weight

Replacement = tuple[str, ...]


def count_lexicon_phones(lang: Lang) -> Counter[str]:
    """Return the number of occurrences of each speech phone in the lexicon of `lang`."""
    phones = (phone for variants in lang.lexicon.values() for variant in variants for phone in variant.phones)
    return Counter(phone for phone in phones if phone not in NON_SPEECH)


def count_source_phones(model: Model) -> dict[str, int]:
    """Count the occurrences of a model's speech phones.

    Args:
        model: The source model.

    Returns:
        Each phone's count in the model's lexicon if the model was trained on that; otherwise MIN_RELIABLE_COUNT.
    """
    acoustic, counts = model.acoustic, count_lexicon_phones(model.lang)
    is_training_lexicon = not (acoustic.scorer.describes_phones or isinstance(acoustic.unit_mapper, Rewrites))
    return {
        phone: counts[phone] if is_training_lexicon else MIN_RELIABLE_COUNT
        for phone in acoustic.phones
        if phone not in NON_SPEECH
    }


def group_by_language(phones: Iterable[str]) -> dict[str, list[str]]:
    """Group `phones` by language tag, with the untagged ones under ""."""
    groups: dict[str, list[str]] = {}
    for phone in phones:
        groups.setdefault(get_language_tag(phone), []).append(phone)
    return groups


def compute_replacement_distances(
    phone: str, inventory: Iterable[str], allow_sequences: bool = True
) -> dict[Replacement, float]:
    """Compute the distance on the IPA chart from a phone to each possible replacement.

    Args:
        phone: The phone to replace.
        inventory: The available phones.
        allow_sequences: Whether to add, for a diphthong or affricate, each language's nearest phone per segment.

    Returns:
        The distance of each replacement.
    """
    distances: dict[Replacement, float] = {}
    segments = split_phone(strip_language_tag(phone)) if allow_sequences else ()
    for phones in group_by_language(inventory).values():
        distances |= {(other,): compute_phone_distance(phone, other) for other in phones}
        if len(segments) > 1:
            replacement, segment_distances = zip(
                *(find_nearest_phones(segment, phones, 1)[0] for segment in segments), strict=True
            )
            distances[replacement] = PHONE_SPLIT_COST + sum(segment_distances) / len(segment_distances)
    return distances


def build_ipa_map(phones: Iterable[str], inventory: Iterable[str], choices: str = "one") -> PhoneMap:
    """Map each phone to the same symbol, else to the nearest on the IPA chart.

    Args:
        phones: The target language's phones.
        inventory: The source phones. If it maps them to counts, frequent phones are preferred.
        choices: `one` (a single phone), `sequences` (or a phone per segment) or `weighted` (all near phones, with
            diphthongs and affricates split).

    Returns:
        The phone map.
    """
    counts = inventory if isinstance(inventory, Mapping) else dict.fromkeys(inventory, MIN_RELIABLE_COUNT)
    weights, notes, phones = {}, {}, list(phones)
    # A pooled diphthong model would also match its first vowel alone. Splitting requires frames for each segment.
    split_phones = [phone for phone in phones if choices == "weighted" and len(split_phone(phone)) > 1]
    for phone in sorted({*phones, *chain(*map(split_phone, split_phones))}.difference(split_phones)):
        distances = compute_replacement_distances(phone, counts, choices != "one")
        min_counts = {
            replacement: min(counts[source_phone] for source_phone in replacement) for replacement in distances
        }
        best = min(distances, key=lambda replacement: (distances[replacement], -min_counts[replacement], replacement))
        weights[phone] = _compute_weights(distances, min_counts) if choices == "weighted" else {best: 1.0}
        distance = distances[best]
        notes[phone] = (
            "same symbol"
            if not distance
            else f"{'nearest' if distance <= MAX_NEAR_DISTANCE else 'far'}, at {distance:.2f}"
        )
    return PhoneMap.from_weights(weights, notes).add_split_phones(split_phones)


def _compute_weights(
    distances: Mapping[Replacement, float], min_counts: Mapping[Replacement, int]
) -> dict[Replacement, float]:
    """Weight replacements by distance and count, and prune those with low weights."""
    weights = {
        candidate: math.exp(-distance / WEIGHT_DECAY_DISTANCE)
        * min(1, (min_counts[candidate] + 1) / MIN_RELIABLE_COUNT)
        for candidate, distance in distances.items()
    }
    ranked = sorted(weights, key=lambda candidate: (-weights[candidate], candidate))[:MAX_ALTERNATIVES]
    return {
        candidate: weights[candidate]
        for candidate in ranked
        if weights[candidate] >= MIN_RELATIVE_WEIGHT * weights[ranked[0]]
    }


def report_distant_phones(phone_map: PhoneMap, inventory: Iterable[str]) -> list[str]:
    """Log a warning about the mapped phones that have no replacement within MAX_NEAR_DISTANCE.

    Args:
        phone_map: The map to check.
        inventory: The model's phones.

    Returns:
        Those phones, sorted.
    """
    inventory = list(inventory)
    distant_phones = [
        phone
        for phone in sorted(phone_map.replacements)
        if min(compute_replacement_distances(phone, inventory).values()) > MAX_NEAR_DISTANCE
    ]
    if distant_phones:
        description = ", ".join(
            f"{phone} (as {' '.join(phone_map.get_best_replacement(phone)) or 'nothing'})" for phone in distant_phones
        )
        logger.warning("The model has no phone near to %s. Words that differ in these may be confused.", description)
    return distant_phones
