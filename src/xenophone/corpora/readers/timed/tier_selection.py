"""Selects the tiers that hold speech, by their names (conf/corpora/tiers.toml), linguistic types, parents and labels.

The speaker is ELAN's participant, the name after an @, or the tier's name. --tier takes names, patterns or numbers.
A file from transcribe is read even if no pattern matches it. Without --tier:

    tx@A, transcription, text     are the speech, and so is FLEx's A_phrase-txt-de
    other names, such as Ann      are the speech if there is none of those
    ft@A, gloss, notes, phones    are never read, nor are ELAN tiers that depend on the speech
    numbers, noises, markers      are recognised by their labels, and not read
    tiers that compete in time    are rejected unless their names or participants decide; so is an omitted speaker
    Speaker                       names who speaks in each interval of the transcript
    a user's words or ORT tier    are read alone if they are complete, and cut into utterances at pauses
    the words that align added    replace that speaker's user tier once you have changed one of them, also with --tier

align identifies its tiers by a checksum: a header property in ELAN, and shifts of under a microsecond in a TextGrid.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path

from xenophone.corpora.readers.timed.speech_tiers import AmbiguousTiersError, detect_speech_tiers
from xenophone.corpora.readers.timed.tier_content import (
    TierContent,
    classify_content,
    find_interval,
    has_short_labels,
    have_same_times,
    measure_overlap,
)
from xenophone.corpora.readers.timed.tier_names import (
    WORD_PATTERN,
    TierRole,
    get_role,
    get_speaker,
    get_speaker_key,
    is_listed,
    load_vocabulary,
)
from xenophone.files.annotations.tiers import Tier, TierOrigin
from xenophone.files.errors import InputError, format_located_message, quote_text

_PRAAT_DEFAULT_NAME = "Mary"
_PRAAT_SILENCE_LABELS = ("silent", "sounding")  # written by To TextGrid (silences)
_DRAFT_NAME = re.compile(r"transcription(@.+)?")  # as reporting/transcripts.py names its tiers


def select_tiers(tiers: Sequence[Tier], patterns: str, path: Path) -> list[Tier]:
    """Select the tiers that hold speech.

    Args:
        tiers: All tiers of the file.
        patterns: Comma-separated names, glob patterns or 1-based indices. If empty, the tiers are detected.
        path: The file, for error messages.

    Returns:
        Non-empty tiers without pause labels, each with its speaker.

    Raises:
        InputError: If the selection is ambiguous, patterns matches nothing, or a selected tier is damaged.
    """
    cleaned_tiers = [_remove_pauses(_remove_shared_participant(tier, tiers)) for tier in tiers]
    aligned_tiers = [t for t in cleaned_tiers if t.intervals and t.origin is not TierOrigin.USER and _is_word_tier(t)]
    label_tier = _find_speaker_label_tier(cleaned_tiers)
    try:
        if patterns or (tiers and all(map(_is_draft, tiers))):
            selected = _match_patterns(cleaned_tiers, patterns)
        else:
            selected = detect_speech_tiers(
                [t for t in cleaned_tiers if t.origin is TierOrigin.USER and t is not label_tier]
            )
    except AmbiguousTiersError as error:
        if not aligned_tiers:
            raise _create_selection_error(str(error), tiers, path) from None
        selected = []  # the aligned tiers were made from the tiers that the user selected then
    for tier in selected:
        if tier.error:
            message = f"a damaged ELAN file: in tier {quote_text(tier.name)}, {tier.error}. Save it again from ELAN."
            raise InputError(format_located_message(path, None, message))
    if len(selected) > 1 or (selected and selected[0].name != _PRAAT_DEFAULT_NAME):
        selected = [replace(tier, speaker=get_speaker(tier)) for tier in selected]
    if label_tier and len(selected) == 1 and selected[0].name != label_tier.name:
        selected = _split_by_speaker(selected[0], label_tier)
    return _apply_corrections(selected, [replace(t, speaker=get_speaker(t)) for t in aligned_tiers], bool(patterns))


def validate_distinct_speakers(selected: Sequence[Tier], tiers: Sequence[Tier], path: Path) -> None:
    """Check that no two selected tiers of one channel coincide in time, as a tier and its translation do.

    Args:
        selected: The speech tiers, with their channels.
        tiers: All tiers of the file, for error messages.
        path: The file, for error messages.

    Raises:
        InputError: If two selected tiers coincide.
    """
    for first, second in combinations(selected, 2):
        has_word_speakers = _is_word_tier(first) and (
            first.origin is not TierOrigin.USER or all((first.speaker, second.speaker))
        )
        if first.channel == second.channel and not has_word_speakers and have_same_times(first, second):
            problem = f"{quote_text(first.name)} and {quote_text(second.name)} have the same times"
            raise _create_selection_error(problem, tiers, path)


def list_speaker_keys(tiers: Sequence[Tier]) -> list[str]:
    """List the speakers of a file.

    Args:
        tiers: All tiers of the file.

    Returns:
        The distinct speaker keys in the order of their tiers, those of notes and translations last.
    """
    ordered = sorted(tiers, key=lambda tier: get_role(tier) is TierRole.OTHER)
    return list(dict.fromkeys(get_speaker_key(get_speaker(tier)) for tier in ordered))


def _is_word_tier(tier: Tier) -> bool:
    return get_role(tier) is TierRole.WORDS


def _is_draft(tier: Tier) -> bool:
    return bool(_DRAFT_NAME.fullmatch(tier.name)) and not tier.parent


def _remove_shared_participant(tier: Tier, tiers: Sequence[Tier]) -> Tier:
    """Clear a participant that numbered tiers such as H1_text and H2_text share, as a template's placeholder is."""
    template = re.sub(r"\d+", "0", tier.name)
    siblings = (other for other in tiers if other is not tier and other.speaker == tier.speaker and not other.parent)
    is_shared = tier.speaker and any(re.sub(r"\d+", "0", other.name) == template for other in siblings)
    return replace(tier, speaker="") if is_shared and tier.origin is TierOrigin.USER else tier


def _remove_pauses(tier: Tier) -> Tier:
    if tier.origin is not TierOrigin.USER:
        return tier
    pause_labels = load_vocabulary()["pause_labels"].union(_PRAAT_SILENCE_LABELS if tier.name == "silences" else ())
    return replace(tier, intervals=[i for i in tier.intervals if i.text.strip().lower() not in pause_labels])


def _match_patterns(tiers: Sequence[Tier], patterns: str) -> list[Tier]:
    names, patterns = (
        [unicodedata.normalize("NFC", tier.name) for tier in tiers],
        unicodedata.normalize("NFC", patterns),
    )
    pattern_list = [patterns] if patterns in names else [pattern.strip() for pattern in patterns.split(",")]
    drafts = list(filter(_is_draft, tiers))
    # An index refers to the layout of the user's files, which a draft does not share.
    indices = () if len(drafts) == len(tiers) else [pattern for pattern in pattern_list if pattern not in names]
    matches = [
        tier
        for index, (tier, name) in enumerate(zip(tiers, names, strict=True), 1)
        if str(index) in indices or any(name == pattern or fnmatchcase(name, pattern) for pattern in pattern_list)
    ]
    if not matches and not drafts:
        raise AmbiguousTiersError(f"no tier is called {quote_text(patterns)}")
    return [tier for tier in matches or drafts if tier.intervals]


def _find_speaker_label_tier(tiers: Sequence[Tier]) -> Tier | None:
    """Return the tier called "Speaker" or similar whose short labels accompany the intervals of another tier."""
    for tier in tiers:
        words = WORD_PATTERN.findall(tier.name.lower())
        is_named = bool(words) and is_listed(words[0], "speaker_labels") and set(words[1:]) <= {"id", "name", "label"}
        if not is_named or any(map(str.isdigit, tier.name)) or not tier.intervals or not has_short_labels(tier, 3):
            continue
        others = [other for other in tiers if other is not tier and other.intervals]
        transcripts = [
            t for t in others if get_role(t) not in (TierRole.OTHER, TierRole.UNITS) and t.origin is TierOrigin.USER
        ]
        if any(measure_overlap(t, tier) > 0.5 and classify_content(t, tiers) is TierContent.TEXT for t in transcripts):
            return tier
    return None


def _split_by_speaker(tier: Tier, label_tier: Tier) -> list[Tier]:
    intervals_by_speaker = defaultdict(list)
    for interval in tier.joined_intervals or tier.intervals:
        label = find_interval(label_tier.intervals, (interval.start + interval.end) / 2)
        intervals_by_speaker[label.text.strip() if label else tier.speaker].append(interval)
    return [
        replace(tier, intervals=intervals, joined_intervals=(), speaker=speaker)
        for speaker, intervals in intervals_by_speaker.items()
    ]


def _apply_corrections(selected: list[Tier], aligned_tiers: list[Tier], is_explicit: bool) -> list[Tier]:
    """Replace a speaker's tier by the aligner's words, which otherwise repeat it, where someone has corrected them."""
    if not selected:
        return aligned_tiers
    if any(tier.origin is not TierOrigin.USER or get_role(tier) is TierRole.OTHER for tier in selected):
        return selected
    corrected_keys = {get_speaker_key(tier.speaker) for tier in aligned_tiers if tier.origin is TierOrigin.CORRECTED}
    selected_keys = {get_speaker_key(tier.speaker) for tier in selected}
    aligned_keys = {get_speaker_key(tier.speaker) for tier in aligned_tiers}
    if corrected_keys == aligned_keys == {""} and len(selected) == 1:  # a sole speaker's aligned tiers have no name
        return [replace(tier, speaker=selected[0].speaker) for tier in aligned_tiers]
    if not corrected_keys <= selected_keys and not is_explicit:
        return aligned_tiers
    replaced_keys = corrected_keys & selected_keys
    return [tier for tier in selected if get_speaker_key(tier.speaker) not in replaced_keys] + [
        tier for tier in aligned_tiers if get_speaker_key(tier.speaker) in replaced_keys
    ]


def _create_selection_error(problem: str, tiers: Sequence[Tier], path: Path) -> InputError:
    listing = ", ".join(f"{index} {quote_text(tier.name)}" for index, tier in enumerate(tiers, 1))
    hint = "Choose with --tier, by names, numbers or a pattern, as in --tier 'A,B' or --tier 'tx@*'"
    return InputError(format_located_message(path, None, f"{problem}. {hint}. The tiers are {listing}."))
