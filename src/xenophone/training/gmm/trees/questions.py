"""Decision tree questions, and the grouping of phones into shared roots."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.tree import BEGINS_WORD, ENDS_WORD, POSITION_COUNT
from xenophone.arrays import Bools, Ints
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.classes import build_phone_classes
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag, strip_language_tag

POSITION_QUESTIONS = (
    {BEGINS_WORD, BEGINS_WORD + ENDS_WORD},
    {ENDS_WORD, BEGINS_WORD + ENDS_WORD},
    {0},
    {BEGINS_WORD + ENDS_WORD},
)


class Questions(NamedTuple):
    """The candidate questions of a tree, as sets of phones or of word positions."""

    members: Bools  # (question_count, phone_count) values for which the answer is yes
    position_question_count: int  # number of leading rows that ask about the position in the word


def build_questions(phones: Sequence[str], phone_classes_path: Path | None = None) -> Questions:
    """Build questions about broad classes, single phones, languages and the position in the word.

    Args:
        phones: Phone set, starting with the non-speech phones.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The questions, without duplicates.
    """
    phone_sets = [frozenset(NON_SPEECH), *build_phone_classes(phones[len(NON_SPEECH) :], phone_classes_path).values()]
    for key in (strip_language_tag, get_language_tag):
        phone_sets += [
            frozenset(p for p in phones if key(p) == value) for value in sorted(set(map(key, phones))) if value
        ]
    unique_sets = list(dict.fromkeys(phone_sets))
    members = np.zeros((len(POSITION_QUESTIONS) + len(unique_sets), max(len(phones), POSITION_COUNT)), bool)
    for row, positions in enumerate(POSITION_QUESTIONS):
        members[row, list(positions)] = True
    members[len(POSITION_QUESTIONS) :, : len(phones)] = [
        [phone in phone_set for phone in phones] for phone_set in unique_sets
    ]
    return Questions(members, len(POSITION_QUESTIONS))


def assign_root_groups(phones: Sequence[str], tie: str) -> Ints:
    """Group the phones that share their tree roots. Each non-speech phone forms a separate group.

    Args:
        phones: Phone set.
        tie: "none" for no sharing, "ipa" to ignore language tags, or "class" to group vowels and consonants.

    Returns:
        The group index of each phone, numbered in order of first appearance.
    """

    def get_group_key(phone: str) -> str:
        if phone in NON_SPEECH or tie == "none":
            return phone
        return strip_language_tag(phone) if tie == "ipa" else str(is_vowel(phone))

    group_indices: dict[str, int] = {}
    return np.array([group_indices.setdefault(get_group_key(phone), len(group_indices)) for phone in phones])
