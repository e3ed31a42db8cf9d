"""Subsets, splits and unions of utterances. The results depend on ids and the seed, never on input order."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise, zip_longest

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import build_utterance_id, sanitise_speaker_name
from xenophone.corpora.settings import SelectionSettings
from xenophone.files.audio import AudioError, read_rate_and_duration
from xenophone.files.errors import InputError, quote_text

logger = logging.getLogger(__name__)


def select_utterances(utterances: Sequence[Utterance], selection: SelectionSettings) -> list[Utterance]:
    """Select a subset of utterances. A smaller limit on speakers or minutes gives a subset of a larger one.

    Args:
        utterances: The utterances to select from.
        selection: The speakers, corpus codes and limits.

    Returns:
        The selected utterances.

    Raises:
        InputError: If selection names an unknown speaker, matches no corpus code, or leaves no utterances.
    """
    speakers = {u.speaker for u in utterances}
    selected_speakers = _parse_speaker_list(selection.speakers, speakers) if selection.speakers else speakers
    selected_speakers = selected_speakers - _parse_speaker_list(selection.exclude_speakers, speakers)
    selected = [u for u in utterances if u.speaker in selected_speakers]
    if selection.kinds:
        corpus_codes = _match_corpus_codes(selection.kinds, {u.corpus_code for u in utterances})
        selected = [u for u in selected if u.corpus_code in corpus_codes]
    if selection.max_speakers:
        selected_speakers = set(
            sorted({u.speaker for u in selected}, key=_build_shuffle_key(selection.seed))[: selection.max_speakers]
        )
        selected = [u for u in selected if u.speaker in selected_speakers]
    if selection.minutes:
        selected = _limit_duration(selected, selection.minutes, selection.seed)
    if not selected:
        raise InputError("The selection leaves no utterances. Loosen --speakers, --kinds or --minutes.")
    return selected


def split_by_speaker(utterances: Sequence[Utterance], test_percent: float) -> tuple[list[Utterance], list[Utterance]]:
    """Split utterances into a training set and a test set with disjoint speakers.

    The utterances of a single speaker are split individually, with a warning.

    Args:
        utterances: At least two utterances.
        test_percent: The target size of the test set, in % of the utterances. It is met as nearly as whole speakers
            allow.

    Returns:
        The training utterances and the test utterances.

    Raises:
        InputError: If there are fewer than two utterances, or test_percent is not between 0 and 100.
    """
    if len(utterances) < 2 or not 0 < test_percent < 100:
        raise InputError("A split needs two utterances or more, and a --test-percent between 0 and 100.")
    group_ids = [u.speaker for u in utterances]
    if len(set(group_ids)) == 1:
        logger.warning("One speaker only: split by utterance, so test results hold for this speaker alone.")
        group_ids = [u.id for u in utterances]
    group_sizes = Counter(group_ids)
    order = sorted(group_sizes, key=_build_shuffle_key(0))
    remaining_count, held_out = len(utterances) * test_percent / 100, set()
    for group_id in order[:-1]:
        if group_sizes[group_id] < 2 * remaining_count:
            held_out.add(group_id)
            remaining_count -= group_sizes[group_id]
    held_out = held_out or {min(order, key=lambda group_id: group_sizes[group_id])}
    train = [u for u, group_id in zip(utterances, group_ids, strict=True) if group_id not in held_out]
    return train, [u for u, group_id in zip(utterances, group_ids, strict=True) if group_id in held_out]


def combine_utterances(utterance_sets: Sequence[Sequence[Utterance]], same_speakers: bool = True) -> list[Utterance]:
    """Form the union of sets of utterances. A speaker is renamed if one of their utterance ids conflicts.

    Args:
        utterance_sets: The sets. A single one is returned unchanged.
        same_speakers: Whether equal speaker ids in different sets are the same person. If False, later ones are
            renamed.

    Returns:
        The distinct utterances. Those of several sets have ids that sort by speaker.

    Raises:
        InputError: If an utterance id still conflicts after renaming.
    """
    if len(utterance_sets) == 1:
        return list(utterance_sets[0])
    union: dict[str, Utterance] = {}
    for set_number, utterances in enumerate(utterance_sets, 1):
        used_speakers = {utterance.speaker for utterance in union.values()}
        new_utterances = [utterance for utterance in utterances if union.get(utterance.id) != utterance]
        conflicting_speakers = {
            utterance.speaker
            for utterance in new_utterances
            if utterance.id in union or (not same_speakers and utterance.speaker in used_speakers)
        }
        if conflicting_speakers:
            logger.info(
                "Set %d repeats names, so %d speakers get the suffix _%d.",
                set_number,
                len(conflicting_speakers),
                set_number,
            )
        for utterance in new_utterances:
            speaker = utterance.speaker
            while utterance.speaker in conflicting_speakers and (
                speaker == utterance.speaker or speaker in used_speakers
            ):
                speaker = sanitise_speaker_name(f"{speaker}_{set_number}")
            utterance = utterance if speaker == utterance.speaker else _add_speaker_prefix(utterance, speaker)
            if union.setdefault(utterance.id, utterance) is not utterance:
                raise InputError(f"The id {quote_text(utterance.id)} is in two of the sets. Rename one.")
    return assign_kaldi_ids(list(union.values()))


def is_in_kaldi_order(utterances: Sequence[Utterance]) -> bool:
    """Check Kaldi's requirement on the order of ids.

    Args:
        utterances: The utterances, in any order.

    Returns:
        Whether sorting by id also sorts by speaker.
    """
    return all(a[1] <= b[1] for a, b in pairwise(sorted((u.id, u.speaker) for u in utterances)))


def assign_kaldi_ids(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Prefix utterance ids with their speakers, unless they already sort by speaker.

    Args:
        utterances: The utterances.

    Returns:
        The utterances in the same order, with ids that Kaldi accepts.
    """
    return (
        list(utterances) if is_in_kaldi_order(utterances) else [_add_speaker_prefix(u, u.speaker) for u in utterances]
    )


def _add_speaker_prefix(utterance: Utterance, speaker: str) -> Utterance:
    speaker = sanitise_speaker_name(speaker)
    return replace(utterance, id=build_utterance_id(speaker, utterance.id), speaker=speaker)


def _build_shuffle_key(seed: int) -> Callable[[str], bytes]:
    """Return a sort key that puts names in a pseudo-random order determined by seed."""
    return lambda name: hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest()


def _parse_speaker_list(names: str, speakers: set[str]) -> set[str]:
    requested = {name if name in speakers else sanitise_speaker_name(name) for name in names.replace(",", " ").split()}
    if unknown := sorted(requested - speakers):
        known = ", ".join(sorted(speakers)[:20]) + (", ..." if len(speakers) > 20 else "")
        raise InputError(f"No speaker {', '.join(map(quote_text, unknown))} here. The speakers are {known}.")
    return requested


def _match_corpus_codes(code_list: str, available_codes: set[str]) -> set[str]:
    """Return the available codes that code_list matches: `Q` is a prefix, and `A1-6` a range."""
    matched = set()
    for code in code_list.upper().replace(",", " ").split():
        if code_range := re.fullmatch(r"(\w)(\w)-\1?(\w)", code):
            matched |= {
                candidate
                for candidate in available_codes
                if code_range[1] + code_range[2] <= candidate <= code_range[1] + code_range[3]
            }
        else:
            matched |= {candidate for candidate in available_codes if candidate.startswith(code)}
    if not matched:
        known = " ".join(sorted(available_codes)).strip() or "none (only SpeechDat has them)"
        raise InputError(f"No utterance has the corpus code {code_list}. The codes here are: {known}.")
    return matched


def _limit_duration(utterances: Sequence[Utterance], minutes: float, seed: int) -> list[Utterance]:
    """Select utterances round-robin by speaker up to minutes. Only the selected ones' headers are read."""
    shuffle_key = _build_shuffle_key(seed)
    queues: dict[str, list[Utterance]] = {}
    for utterance in sorted(utterances, key=lambda utterance: shuffle_key(utterance.id)):
        queues.setdefault(utterance.speaker, []).append(utterance)
    rounds = zip_longest(*(queues[speaker] for speaker in sorted(queues, key=shuffle_key)))
    selected, seconds = [], 0.0
    for utterance in (utterance for batch in rounds for utterance in batch if utterance):
        if seconds >= 60 * minutes:
            break
        selected.append(utterance)
        try:
            seconds += read_rate_and_duration(utterance.audio)[1]
        except AudioError as error:
            logger.warning("%s", error)
    if seconds < 60 * minutes:
        logger.warning("Asked for %g minutes, but there are only %.1f.", minutes, seconds / 60)
    return sorted(selected, key=lambda utterance: utterance.id)
