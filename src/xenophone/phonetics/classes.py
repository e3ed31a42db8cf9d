"""Broad phone classes, which are the questions for phonetic decision trees."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_rows
from xenophone.phonetics.chart import PhoneFeatures, get_phone_features, is_ipa
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag, normalise_phone, strip_language_tag


def build_phone_classes(phones: Iterable[str], table_path: Path | None = None) -> dict[str, frozenset[str]]:
    """Group phones into broad classes.

    A phone's classes do not depend on the other phones, so a class name means the same for any inventory.

    Args:
        phones: The inventory.
        table_path: A table of class names and their phones. None derives the classes from IPA features.

    Returns:
        The members of each non-empty class, by class name.

    Raises:
        InputError: If the table is empty or lists a symbol that is not IPA.
    """
    classes_by_phone = _read_classes(table_path) if table_path else None
    members: dict[str, set[str]] = defaultdict(set)
    for phone in phones:
        untagged_phone = strip_language_tag(phone)
        names = ["non-speech"] if phone in NON_SPEECH else []
        if classes_by_phone is None:
            names += _iter_feature_classes(untagged_phone)
        else:
            for nearest, _ in find_nearest_phones(untagged_phone, classes_by_phone, 1):
                names += classes_by_phone[nearest]
        if tag := get_language_tag(phone):
            names.append(f"language:{tag}")
        for name in [*names, f"phone:{untagged_phone}"]:
            members[name].add(phone)
    return {name: frozenset(members[name]) for name in sorted(members)}


def _read_classes(table_path: Path) -> dict[str, list[str]]:
    """Return the names of the classes that list each phone."""
    classes: dict[str, list[str]] = defaultdict(list)
    problems = []
    for line_number, (name, *phones) in read_rows(table_path):
        for phone in map(normalise_phone, phones):
            classes[strip_language_tag(phone)].append(name)
            if not is_ipa(phone) and phone not in NON_SPEECH:
                message = f"{quote_text(phone)} is not an IPA phone. Write a class name, then its phones in IPA."
                problems.append(format_located_message(table_path, line_number, message))
    if not classes:
        problems.append(
            format_located_message(table_path, None, "The table is empty. Write a class name, then its phones in IPA.")
        )
    raise_problems(problems)
    return classes


def _iter_feature_classes(phone: str) -> Iterator[str]:
    """Yield the class names of the phone's first and last segments, and of its length."""
    if not (segments := get_phone_features(phone)):
        return
    for edge, segment in (("first", segments[0]), ("last", segments[-1])):
        yield f"{edge}:{segment.letter}"
        yield from (f"{edge}:{name}" for name in _find_segment_classes(segment))
    is_long = any("long" in features.features for features in segments)
    if segments[0].manner != "vowel":
        yield from ["affricate"] * (len(segments) > 1) + ["long-consonant"] * is_long
    elif len(segments) > 1:
        yield from ("diphthong", "long-vowel-or-diphthong")
    else:
        yield from ("long-vowel", "long-vowel-or-diphthong") if is_long else ("short-vowel",)


@cache
def _load_class_definitions() -> list[tuple[str, list[str]]]:
    """Return the name and conditions of each class in conf/classes/features.txt."""
    return [(name, conditions) for _, (name, *conditions) in read_rows(CONF_DIRECTORY / "classes" / "features.txt")]


@cache
def _find_segment_classes(segment: PhoneFeatures) -> list[str]:
    features = {segment.manner, segment.place, segment.articulator, *segment.features}
    if segment.manner == "vowel":
        height_index = sum(segment.height > threshold for threshold in (0.8, 1.55, 2.4))
        features.add(("close", "close-mid", "open-mid", "open")[height_index])
        features.add(("front", "central", "back")[(segment.backness > 0.75) + (segment.backness > 1.5)])
        features.add("rounded" if segment.rounding > 0.5 else "")

    def is_satisfied(condition: str) -> bool:
        return features.isdisjoint(condition.lstrip("-").split("|")) == condition.startswith("-")

    return [name for name, conditions in _load_class_definitions() if all(map(is_satisfied, conditions))]
