"""Reads a class's members in ordinary spelling, and decides which language each of their words is in.

A line is one member, and all are equally likely. A tag (Die@en Hard) or --override decides a word's language. Otherwise
it gets the pronunciations of each lexicon that has it or, if none has, of every language. So do numbers, signs and the
Roman numerals from II to XIII except V and X. Punctuation is ignored, and of members that normalise to the same words
the first counts.
"""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_lines
from xenophone.language.classes import ClassMember
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import read_word_list
from xenophone.phonetics.spelling import normalise_text
from xenophone.phonetics.symbols import get_language_tag, normalise_word, set_language_tag, strip_language_tag

logger = logging.getLogger(__name__)

# Limit: words of a title or other class member.
MAX_MEMBER_WORDS = 60
# A lone V or X may be a letter.
_ROMAN_NUMERALS = {"II": 2, "III": 3, "IV": 4, "VI": 6, "VII": 7, "VIII": 8, "IX": 9, "XI": 11, "XII": 12, "XIII": 13}
_ROMAN_NUMERAL_PATTERN = re.compile(rf"(?<=\S )(?:{'|'.join(_ROMAN_NUMERALS)})\b")
_BRACKET_PATTERN = re.compile(r"[][<>{}]")  # the film [REC] is not a non-speech token


def get_languages_by_tag(lang: Lang) -> Mapping[str, str]:
    """Return the languages of a lang.

    Args:
        lang: The lang.

    Returns:
        The language of each tag. A lang that is not merged has the one tag "".
    """
    return lang.languages or {"": lang.language}


def find_lexicon_tags(word: str, lang: Lang) -> list[str]:
    """Find the languages whose lexicon has a word.

    Args:
        word: The word's key, without a tag.
        lang: The lang.

    Returns:
        The tags of those languages.
    """
    return [tag for tag in get_languages_by_tag(lang) if set_language_tag(word, tag) in lang.lexicon]


def normalise_member(text: str, lang: Lang) -> list[tuple[str, ...]]:
    """Normalise a class member to words, in each language.

    Args:
        text: The member, as typed.
        lang: The lang that gives the languages.

    Returns:
        The distinct, non-empty readings. A word that differs between languages, such as a number, has a tag.
    """
    text = _ROMAN_NUMERAL_PATTERN.sub(lambda match: str(_ROMAN_NUMERALS[match[0]]), _BRACKET_PATTERN.sub(" ", text))
    forms = {tag: normalise_text(text, language) for tag, language in get_languages_by_tag(lang).items()}
    common_words = set.intersection(*map(set, forms.values()))
    tagged_forms = (
        tuple(w if w in common_words or get_language_tag(w) else set_language_tag(w, tag) for w in forms[tag])
        for tag in forms
    )
    return [form for form in dict.fromkeys(tagged_forms) if form]


def read_overrides(path: Path, lang: Lang, encoding: str = "utf-8") -> dict[str, str]:
    """Read a file of tagged words, such as die@en.

    Args:
        path: The file. A line that starts with # is a comment.
        lang: The lang that gives the valid tags.
        encoding: The character encoding of the file.

    Returns:
        The tag of each word.

    Raises:
        InputError: If a word has no valid tag.
    """
    overrides, problems = {}, []
    for line_number, line in read_lines(path, encoding):
        for word in map(normalise_word, [] if line.startswith("#") else line.split()):
            if get_language_tag(word) not in lang.languages:
                message = f"{quote_text(word)} needs a tag: write word@{' or word@'.join(get_languages_by_tag(lang))}."
                problems.append(format_located_message(path, line_number, message))
            overrides[strip_language_tag(word)] = get_language_tag(word)
    raise_problems(problems)
    return overrides


def _assign_language_tag(word: str, lang: Lang, overrides: Mapping[str, str]) -> str:
    """Tag `word` if an override or exactly one lexicon gives its language. Otherwise return it unchanged."""
    tags = [overrides[word]] if word in overrides else find_lexicon_tags(word, lang)
    return set_language_tag(word, tags[0]) if len(tags) == 1 and not get_language_tag(word) else word


def read_members(path: Path, lang: Lang, overrides: Mapping[str, str], encoding: str = "utf-8") -> list[ClassMember]:
    """Read the members of a class. Members that normalise to the same words count once.

    Args:
        path: A file with one member per line.
        lang: The model's lang.
        overrides: The language tag of some words.
        encoding: The character encoding of the file.

    Returns:
        The members, in file order.

    Raises:
        InputError: If the file is empty, or a member has an unknown tag, no words or more than MAX_MEMBER_WORDS.
    """
    members: dict[tuple[str, ...], ClassMember] = {}
    problems, duplicates = [], []
    for line in read_word_list(path, encoding):
        forms, location = normalise_member(line, lang), f"{getattr(line, 'origin', path)}: {quote_text(line[:80])}"
        if not forms or len(forms[0]) > MAX_MEMBER_WORDS:
            problems.append(
                f"{location} must have 1 to {MAX_MEMBER_WORDS} words. Write it as it is pronounced, on a separate line."
            )
        elif unknown_tags := {get_language_tag(word) for word in forms[0]} - {"", *lang.languages}:
            problems.append(
                f"{location} has the tag @{min(unknown_tags)}, which is none of the model's languages. Remove it."
            )
        elif (key := tuple(map(strip_language_tag, forms[0]))) in members:
            duplicates.append(location)
        else:
            members[key] = ClassMember(
                line, tuple(tuple(_assign_language_tag(w, lang, overrides) for w in form) for form in forms)
            )
    raise_problems(problems)
    if duplicates:
        logger.warning("%d repeated entries count once. The first is %s.", len(duplicates), duplicates[0])
    return list(members.values())


def find_member(words: Sequence[str], forms: Mapping[tuple[str, ...], str]) -> slice | None:
    """Find the longest class member in a sentence.

    Args:
        words: The words of the sentence, without tags.
        forms: The result of `index_members_by_reading`.

    Returns:
        The member's range in `words`, or None if there is none.
    """
    spans = (
        slice(start, start + length) for length in range(len(words), 0, -1) for start in range(len(words) - length + 1)
    )
    return next((span for span in spans if tuple(words[span]) in forms), None)


def index_members_by_reading(members: Iterable[ClassMember]) -> dict[tuple[str, ...], str]:
    """Index class members by their readings.

    Args:
        members: The members.

    Returns:
        The member's text for each reading, without tags.
    """
    return {tuple(map(strip_language_tag, reading)): text for text, readings in members for reading in readings}
