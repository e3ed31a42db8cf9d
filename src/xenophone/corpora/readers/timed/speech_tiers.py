"""Detects which of a user's tiers hold speech, from their names, their labels and how they relate to each other.

Selection proposes tiers. Validation then rejects the proposal unless it satisfies three invariants: the selected
tiers alternate, they cover the other transcripts in time, and no inferred tier displaces a likelier one.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from xenophone.corpora.readers.timed.tier_content import (
    MAJORITY_FRACTION,
    TierContent,
    classify_content,
    contains_words,
    has_short_labels,
    have_same_times,
    have_similar_spelling,
    is_backchannel,
    is_excerpt,
    list_words,
    measure_coverage,
    measure_overlap,
    measure_shared_duration,
)
from xenophone.corpora.readers.timed.tier_names import DECLARED_ROLES, TierRole, get_role, get_speaker, is_anonymous
from xenophone.files.annotations.tiers import Tier
from xenophone.files.errors import quote_text


class AmbiguousTiersError(Exception):
    """The tiers that hold speech cannot be determined. The message gives the reason."""


def detect_speech_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Detect the tiers that hold speech.

    Args:
        tiers: The user's tiers of one file.

    Returns:
        The speech tiers in file order. The list is empty if the file is not yet transcribed.

    Raises:
        AmbiguousTiersError: If a tier may or may not hold speech, or none of the non-empty tiers does.
    """
    candidates = _list_candidates(tiers)
    selected = _select_tiers(candidates, tiers)
    if not selected and any(tier.intervals for tier in tiers):
        empty_roles = {get_role(tier) for tier in tiers if not tier.intervals}
        has_only_notes = all(get_role(tier) is TierRole.OTHER for tier in tiers if tier.intervals)
        if not (TierRole.SPEECH in empty_roles or TierRole.UNKNOWN in empty_roles) or not has_only_notes:
            raise AmbiguousTiersError("no tier has the name or the labels of a transcript")
    if selected and all(get_role(tier) not in DECLARED_ROLES for tier in selected):
        # A longer text elsewhere in the recording, such as a translation, shows that the selection is not its source.
        word_count = len(list_words(selected))
        longer_tiers = [tier for tier in tiers if len(list_words([tier])) > word_count]
        candidates += [
            t for t in longer_tiers if not has_short_labels(t) and classify_content(t, tiers) is TierContent.TEXT
        ]
    _validate_coverage(selected, candidates)
    for tier in selected:
        if get_role(tier) not in DECLARED_ROLES:
            _validate_inferred_tier(tier, tiers)
    return [tier for tier in tiers if any(tier is other for other in selected)]


def _select_tiers(candidates: Sequence[Tier], tiers: Sequence[Tier]) -> list[Tier]:
    """Reduce candidates to one tier per speaker."""
    word_tiers = [tier for tier in candidates if get_role(tier) is TierRole.WORDS]
    candidates = [tier for tier in candidates if get_role(tier) is not TierRole.WORDS]
    timed_word_tiers = [tier for tier in word_tiers if not tier.parent]
    if timed_word_tiers and not _is_incomplete(timed_word_tiers, candidates):
        # A speaker whose words have no times keeps the tier of utterances.
        return timed_word_tiers + [
            tier
            for tier in _remove_dependents(candidates, tiers)
            if get_role(tier) is TierRole.SPEECH and not any(measure_overlap(words, tier) for words in timed_word_tiers)
        ]
    # Dependent words substitute for a speaker's missing transcript, as under FLEx's tier of segment numbers.
    candidates = [tier for tier in candidates if not _is_word_annotation(tier, word_tiers, tiers)]
    candidates += [tier for tier in word_tiers if tier.parent and not _has_transcript(tier, candidates, tiers)]
    candidates = _remove_dependents(candidates, tiers)
    candidates = [tier for tier in candidates if not any(_is_derived(tier, other, tiers) for other in candidates)]
    _validate_speakers(candidates, tiers)
    return candidates


def _list_candidates(tiers: Sequence[Tier]) -> list[Tier]:
    """Exclude the tiers whose name or labels rule out speech."""
    eligible = [tier for tier in tiers if tier.intervals and get_role(tier) is not TierRole.OTHER]
    contents = [(tier, classify_content(tier, tiers)) for tier in eligible]
    text_tiers = [
        tier for tier, content in contents if content is TierContent.TEXT and get_role(tier) is not TierRole.UNITS
    ]
    code_tiers = [
        tier for tier, content in contents if content is TierContent.CODES and get_role(tier) is not TierRole.UNITS
    ]
    # A speaker may say little but "7" or "a", so a tier that is declared as speech yields only to a likelier one.
    declared_tiers = [
        tier
        for tier in code_tiers
        if (get_role(tier) in DECLARED_ROLES or _is_additional_participant(tier, text_tiers))
        and not any(_shares_speaker(tier, other, tiers) for other in text_tiers)
    ]
    if text_tiers or declared_tiers:
        return text_tiers + declared_tiers
    return [tier for tier, content in contents if content is TierContent.TEXT and not _has_phone_labels(tier)]


def _is_incomplete(word_tiers: Sequence[Tier], candidates: Sequence[Tier]) -> bool:
    """Return whether word_tiers omit the speakers or some words of a transcript among candidates."""
    has_speakers = any(map(get_speaker, word_tiers))
    return any(
        (get_role(tier) is TierRole.SPEECH or contains_words([tier], word_tiers))
        and any(measure_overlap(word_tier, tier) for word_tier in word_tiers)
        and (
            (tier.speaker and not has_speakers)
            or len(list_words(word_tiers)) < MAJORITY_FRACTION * len(list_words([tier]))
        )
        for tier in candidates
    )


def _has_phone_labels(tier: Tier) -> bool:
    return has_short_labels(tier, 1)


def _is_additional_participant(tier: Tier, speech_tiers: Sequence[Tier]) -> bool:
    """Return whether an ELAN tier is declared like one of speech_tiers, but for a different participant."""
    return (
        bool(tier.speaker)
        and all(get_speaker(tier) != get_speaker(other) for other in speech_tiers)
        and any(other.speaker and other.linguistic_type == tier.linguistic_type for other in speech_tiers)
    )


def _iter_ancestor_names(tier: Tier, tiers: Sequence[Tier]) -> Iterator[str]:
    parents = {other.name: other.parent for other in tiers}
    name = tier.parent
    while name:
        yield name
        name = parents.pop(name, "")


def _get_root_name(tier: Tier, tiers: Sequence[Tier]) -> str:
    return [tier.name, *_iter_ancestor_names(tier, tiers)][-1]


def _shares_speaker(first: Tier, second: Tier, tiers: Sequence[Tier]) -> bool:
    if _get_root_name(first, tiers) == _get_root_name(second, tiers):
        return True
    speaker = get_speaker(first)
    return speaker == get_speaker(second) or (not speaker and measure_overlap(first, second) >= MAJORITY_FRACTION)


def _is_word_annotation(tier: Tier, word_tiers: Sequence[Tier], tiers: Sequence[Tier]) -> bool:
    """Return whether tier describes the words of a word tier, or translates an utterance that has only words."""
    ancestor_names = set(_iter_ancestor_names(tier, tiers))
    may_translate = bool(tier.parent) and get_role(tier) is not TierRole.SPEECH
    return any(
        words.name in ancestor_names
        or (may_translate and words.parent == tier.parent and not contains_words([tier], [words]))
        for words in word_tiers
    )


def _has_transcript(word_tier: Tier, candidates: Sequence[Tier], tiers: Sequence[Tier]) -> bool:
    root_name, ancestor_names = _get_root_name(word_tier, tiers), set(_iter_ancestor_names(word_tier, tiers))
    return any(_get_root_name(candidate, tiers) == root_name for candidate in candidates) or any(
        tier.name in ancestor_names and tier.intervals and classify_content(tier, tiers) is TierContent.TEXT
        for tier in tiers
    )


def _remove_dependents(candidates: Sequence[Tier], tiers: Sequence[Tier]) -> list[Tier]:
    """Keep the topmost candidates of each ELAN hierarchy, among those named as speech if it has any."""
    named_roots = {_get_root_name(tier, tiers) for tier in candidates if get_role(tier) in DECLARED_ROLES}
    preferred = [t for t in candidates if get_role(t) in DECLARED_ROLES or _get_root_name(t, tiers) not in named_roots]
    for parent, child in permutations(candidates, 2):
        # The child's name may mislead: "tr" and "text" also stand for a translation.
        is_overruled = child.parent == parent.name and get_role(parent) not in DECLARED_ROLES
        is_sentence_pair = is_overruled and get_role(child) is TierRole.SPEECH and not has_short_labels(parent)
        if is_sentence_pair and not contains_words([parent], [child]):
            raise _create_conflict_error(parent, child)
    names = {tier.name for tier in preferred}
    return [tier for tier in preferred if names.isdisjoint(_iter_ancestor_names(tier, tiers))]


def _is_derived(tier: Tier, source: Tier, tiers: Sequence[Tier]) -> bool:
    """Return whether tier is a translation, a tokenization or a description of source."""
    if tier is source:
        return False
    role, source_role = get_role(tier), get_role(source)
    if role is TierRole.LANGUAGES and source_role is not TierRole.LANGUAGES and have_same_times(tier, source):
        names = [other.name for other in tiers]
        return source_role in DECLARED_ROLES or names.index(source.name) < names.index(tier.name)
    is_annotation = get_speaker(tier) == get_speaker(source) != "" or (tier.parent and not tier.speaker)
    if is_annotation and role not in DECLARED_ROLES and source_role in DECLARED_ROLES:
        return True
    may_share_speaker = (source.speaker and not tier.speaker) or get_speaker(source) in get_speaker(tier)
    if may_share_speaker and is_excerpt(tier, source):
        return True
    # An anonymous tier that overlaps a participant's does not belong to an additional speaker.
    is_unattributed = (
        source.speaker and is_anonymous(tier) and (source_role in DECLARED_ROLES or role not in DECLARED_ROLES)
    )
    if is_unattributed and max(measure_overlap(tier, source), measure_overlap(source, tier)) >= MAJORITY_FRACTION:
        return True
    is_tokenized = has_short_labels(tier, 1) and not has_short_labels(source, 1)
    is_finer = len(tier.intervals) > len(source.intervals)
    return (
        is_tokenized
        and is_finer
        and measure_overlap(tier, source) >= MAJORITY_FRACTION
        and contains_words([source], [tier])
    )


def _validate_coverage(selected: Sequence[Tier], candidates: Sequence[Tier]) -> None:
    """Raise AmbiguousTiersError if most of a candidate lies where no selected tier has speech."""
    intervals = sorted(interval for tier in selected for interval in tier.intervals)
    for tier in candidates:
        if not tier.parent and measure_coverage(tier, intervals) < 0.5:
            raise _create_ambiguity_error(tier)


def _validate_inferred_tier(inferred_tier: Tier, tiers: Sequence[Tier]) -> None:
    """Raise AmbiguousTiersError if inferred_tier could be the translation of a tier excluded by its name."""
    ancestor_names = set(_iter_ancestor_names(inferred_tier, tiers))
    for tier in tiers:
        if not tier.intervals:
            # The transcript has yet to be typed.
            if (
                tier.name in ancestor_names
                and get_role(inferred_tier) is TierRole.LANGUAGES
                and get_role(tier) is TierRole.SPEECH
            ):
                raise _create_ambiguity_error(inferred_tier)
        elif (
            tier is not inferred_tier
            and (get_role(tier) is TierRole.UNITS or tier.name in ancestor_names)
            and classify_content(tier, tiers) is TierContent.TEXT
            and have_same_times(inferred_tier, tier)
            and not have_similar_spelling(inferred_tier, tier)
        ):
            raise _create_conflict_error(tier, inferred_tier)


def _validate_speakers(candidates: Sequence[Tier], tiers: Sequence[Tier]) -> None:
    """Raise AmbiguousTiersError unless each candidate is evidently a different speaker's speech."""
    named_tiers = [tier for tier in candidates if get_role(tier) in DECLARED_ROLES]
    has_units = any(tier.intervals and get_role(tier) is TierRole.UNITS for tier in tiers)
    for tier in candidates if len(candidates) > 1 else ():
        others = [other for other in candidates if other is not tier]
        is_declared = get_role(tier) in DECLARED_ROLES
        if _is_additional_participant(tier, others) or (is_declared and (tier.speaker or "@" in tier.name)):
            continue
        may_annotate = named_tiers or get_role(tier) is TierRole.LANGUAGES or (has_units and has_short_labels(tier, 1))
        if (may_annotate and not is_declared) or any(_is_nested(tier, other) for other in others):
            raise _create_ambiguity_error(tier)
    for first, second in combinations(candidates, 2):
        if first.name != second.name and get_speaker(first) == get_speaker(second):
            is_alternating = not measure_overlap(first, second) and not measure_overlap(second, first)
            if not (is_alternating and get_role(first) is get_role(second) is TierRole.SPEECH):
                raise _create_conflict_error(first, second)


def _is_nested(tier: Tier, other: Tier) -> bool:
    """Return whether tier lies mostly within other. Speakers take turns, so only a listener's responses do that."""
    utterances = [interval for interval in tier.intervals if not is_backchannel(interval.text)]
    # Equal times are checked later, when the channel of each tier is known.
    if tier.name == other.name or have_same_times(tier, other):
        return False
    return measure_shared_duration(utterances, other.intervals) >= MAJORITY_FRACTION


def _create_ambiguity_error(tier: Tier) -> AmbiguousTiersError:
    return AmbiguousTiersError(f"it is unclear whether {quote_text(tier.name)} holds speech")


def _create_conflict_error(first: Tier, second: Tier) -> AmbiguousTiersError:
    return AmbiguousTiersError(f"{quote_text(first.name)} and {quote_text(second.name)} could both be the speech")
