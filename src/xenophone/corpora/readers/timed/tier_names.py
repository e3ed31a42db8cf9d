"""Derives a tier's role and speaker from its name and linguistic type, using conf/corpora/tiers.toml."""

import re
import tomllib
import unicodedata
from enum import Enum, auto
from functools import cache, lru_cache

from xenophone.files.annotations.tiers import Tier, TierOrigin
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import read_text

WORD_PATTERN = re.compile(r"[^\W\d_]+")
_ALIGNER_NAME = re.compile(
    r"(?:(.+?)(?: \(\d+\))? - )?(words?|phones?|ORT|ORT-MAU)(?: \(aligned(?: \d+)?\))?", re.IGNORECASE
)
_FLEX_NAME = re.compile(
    r"(?:(?P<speaker>.+?)[_-])?(?P<level>interlinear-text|paragraph|phrase|word|morph|Transcription|Translation)"
    r"(?:-(?P<item>txt|gls|lit|segnum|note|punct|pos|msa|cf|hn|type|title|source|comment)(?:-(?P<script>.+))?)"
)
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_ROLE_SAMPLE_SIZE = 20  # labels
_UNSPECIFIED_PARTICIPANTS = ("", "***", "unknown", "unspecified")


class TierRole(Enum):
    """What a tier contains. Where a name suggests several roles, the earliest member applies."""

    OTHER = auto()  # translations, glosses, notes, noises and markers
    UNITS = auto()  # phones or syllables
    WORDS = auto()
    SPEECH = auto()
    LANGUAGES = auto()  # named after a language: the speech or its translation
    UNKNOWN = auto()  # the name says nothing, as a speaker's does


DECLARED_ROLES = (TierRole.SPEECH, TierRole.WORDS)  # reading a tier of any other role is an inference


@cache
def load_vocabulary() -> dict[str, frozenset[str]]:
    """Return the word lists of conf/corpora/tiers.toml by key."""
    table = tomllib.loads(read_text(CONF_DIRECTORY / "corpora" / "tiers.toml"))
    return {key: frozenset(words.split()) for key, words in table.items()}


def is_listed(word: str, key: str) -> bool:
    """Look up a word in conf/corpora/tiers.toml, ignoring case and a final s.

    Args:
        word: The word.
        key: The name of a word list.

    Returns:
        Whether that list exists and contains word.
    """
    return not load_vocabulary().get(key, frozenset()).isdisjoint((word.lower(), word.lower().removesuffix("s")))


def get_role(tier: Tier) -> TierRole:
    """Determine the role of a tier.

    Args:
        tier: The tier.

    Returns:
        The role that its name, or else its ELAN linguistic type, indicates and its labels allow.
    """
    role = _parse_role(tier.name, "" if tier.linguistic_type == tier.name else tier.linguistic_type, bool(tier.parent))
    if role is TierRole.WORDS and tier.origin is TierOrigin.USER:
        sample = tier.intervals[:_ROLE_SAMPLE_SIZE]
        if 2 * sum(len(interval.text.split()) > 2 for interval in sample) > len(sample):
            return TierRole.SPEECH  # "words" is also a name for a tier of utterances
    return role


def get_speaker(tier: Tier) -> str:
    """Determine the speaker of a tier.

    Args:
        tier: The tier.

    Returns:
        Its participant, or else the speaker in its name, or else "".
    """
    if tier.speaker.lower() not in _UNSPECIFIED_PARTICIPANTS:
        return tier.speaker
    if match := _ALIGNER_NAME.fullmatch(tier.name):
        return match[1] or ""
    if "@" in tier.name:
        return tier.name.partition("@")[2]
    if match := _FLEX_NAME.fullmatch(tier.name):
        return (match["speaker"] or "").strip("*")
    if _parse_role(tier.name, "", False) is TierRole.UNKNOWN:
        return "" if is_listed(tier.name, "generic") else tier.name
    name = _CAMEL_CASE_BOUNDARY.sub("\0", tier.name)
    name = WORD_PATTERN.sub(lambda word: "" if is_tier_term(word[0]) else word[0], name)
    return name.replace("\0", "").strip(" -_.:()/|")


def is_tier_term(word: str) -> bool:
    """Check a word against the terms for tiers.

    Args:
        word: A word of a tier's name or label.

    Returns:
        Whether it describes a tier or its intervals, as "utterance" and "segment" do.
    """
    return _get_word_role(word, False) is not TierRole.UNKNOWN or is_listed(word, "generic")


def is_anonymous(tier: Tier) -> bool:
    """Check whether a tier belongs to no speaker.

    Args:
        tier: The tier.

    Returns:
        Whether it has no participant, and a name that is not a speaker's, such as "Tier 2".
    """
    is_generic = not tier.speaker and any(is_listed(word, "generic") for word in _split_name(tier.name))
    return is_generic or not get_speaker(tier)


def get_speaker_key(speaker: str) -> str:
    """Reduce a speaker's name to a key that also matches the speaker id made from it.

    Args:
        speaker: A speaker's name or id.

    Returns:
        Its letters and digits, in NFC.
    """
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", speaker)))


@lru_cache(maxsize=4096)
def _parse_role(name: str, linguistic_type: str, has_parent: bool) -> TierRole:
    name = unicodedata.normalize("NFC", name)
    if match := _ALIGNER_NAME.fullmatch(name):
        return TierRole.UNITS if match[2].lower().startswith("phone") else TierRole.WORDS
    if match := _FLEX_NAME.fullmatch(name):
        if match["item"] != "txt" or match["level"] not in ("phrase", "word", "Transcription"):
            return TierRole.OTHER
        if "fonipa" in (match["script"] or ""):
            return TierRole.UNITS
        return TierRole.WORDS if match["level"] == "word" else TierRole.SPEECH
    label, at_sign, _ = name.partition("@")
    word_roles = [_get_word_role(word, bool(at_sign)) for word in _split_name(label)]
    # A language counts only as the last word: Ana de Souza is a person.
    roles = {*word_roles[-1:], *(role for role in word_roles if role is not TierRole.LANGUAGES)} - {TierRole.UNKNOWN}
    if roles <= {TierRole.LANGUAGES}:
        type_roles = {_get_word_role(word, True) for word in _split_name(linguistic_type.removeprefix("default-lt"))}
        # Users give a type such as "text" to translations too.
        roles |= type_roles - {TierRole.SPEECH} if roles or has_parent else type_roles
    return next(role for role in TierRole if role in roles or role is TierRole.UNKNOWN)


def _split_name(name: str) -> list[str]:
    return WORD_PATTERN.findall(_CAMEL_CASE_BOUNDARY.sub(" ", name))


def _get_word_role(word: str, is_code: bool) -> TierRole:
    vocabulary = load_vocabulary()
    if any(substring in word.lower() for substring in vocabulary["other_substrings"]):
        return TierRole.OTHER
    for role in TierRole:
        key = role.name.lower()
        if is_listed(word, key) or (word.lower() if is_code else word) in vocabulary.get(f"{key}_codes", ()):
            return role
    return TierRole.UNKNOWN
