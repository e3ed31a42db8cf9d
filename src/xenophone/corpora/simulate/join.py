"""Joins each speaker's isolated words into strings."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.seeding import create_named_rng
from xenophone.corpora.simulate.derive import DerivedUtterance, derive_data_dir
from xenophone.corpora.simulate.settings import JoiningSettings
from xenophone.features.snr import FRAME_SECONDS, compute_frame_powers
from xenophone.files.audio import AudioError, read_audio, read_rate_and_duration
from xenophone.files.errors import InputError, format_located_message

_FADE_SECONDS = 0.005

logger = logging.getLogger(__name__)


def _find_speech_span(samples: Floats, sample_rate: int) -> tuple[int, int]:
    """Return the sample range of all frames above the noise floor, weak fricatives included, padded by a frame."""
    powers = compute_frame_powers(samples, sample_rate)
    threshold = min(max(4 * np.quantile(powers, 0.1), powers.max() * 1e-5), powers.max() * 1e-2)
    speech_frames, frame_samples = np.flatnonzero(powers >= threshold), round(FRAME_SECONDS * sample_rate)
    return (speech_frames[0] - 1) * frame_samples, (speech_frames[-1] + 2) * frame_samples


def _concatenate_utterances(
    utterances: Sequence[Utterance], string_id: str, joining: JoiningSettings
) -> tuple[Floats, int]:
    """Concatenate recordings with their original pauses, since digital silence would reveal the word boundaries."""
    rng = create_named_rng("gaps", joining.seed, string_id)
    sample_rate = min(read_rate_and_duration(utterance.audio)[0] for utterance in utterances)
    segments = []
    for index, utterance in enumerate(utterances):
        samples = read_audio(utterance.audio, sample_rate)[0].copy()
        if joining.trim:
            start, end = _find_speech_span(samples, sample_rate)
            leading_samples, trailing_samples = (rng.uniform(0, joining.max_gap / 2, 2) * sample_rate).astype(int)
            samples = samples[
                max(0, start - leading_samples) if index else 0 : end + trailing_samples
                if index < len(utterances) - 1
                else None
            ]
        if fade_samples := min(len(samples) // 2, round(_FADE_SECONDS * sample_rate)):
            samples[:fade_samples] *= np.linspace(0, 1, fade_samples)
            samples[-fade_samples:] *= np.linspace(1, 0, fade_samples)
        segments.append(samples)
    return np.concatenate(segments), sample_rate


def _draw_string_lengths(remaining_count: int, joining: JoiningSettings, rng: np.random.Generator) -> list[int]:
    """Draw string lengths that sum to `remaining_count`. Only an unavoidable remainder is below the minimum."""
    min_words, max_words = joining.min_words, joining.max_words
    lengths = []
    while remaining_count:
        allowed_lengths = range(min_words, min(max_words, remaining_count) + 1)
        feasible_lengths = [
            size
            for size in allowed_lengths
            if -(-(remaining_count - size) // max_words) * min_words <= remaining_count - size
        ]
        lengths.append(int(rng.choice(feasible_lengths or allowed_lengths or [remaining_count])))
        remaining_count -= lengths[-1]
    return lengths


def _is_usable(utterance: Utterance) -> bool:
    try:
        read_rate_and_duration(utterance.audio)
    except AudioError as error:
        logger.warning("Left out %s: %s", utterance.id, error)
        return False
    return True


def join_words(input_directory: Path, output_directory: Path, joining: JoiningSettings) -> None:
    """Write a data directory of word strings, each concatenated from one speaker's recordings.

    Args:
        input_directory: A data directory of isolated words. Utterances with unreadable audio are skipped with a
            warning.
        output_directory: The data directory to write.
        joining: The string lengths, the pauses and the seed.

    Raises:
        InputError: If the minimum length exceeds the maximum, an utterance has no transcript, or `output_directory`
            contains other data.
    """
    if joining.min_words > joining.max_words:
        raise InputError("--min-words is above --max-words. Lower it, or raise the other.")
    groups: dict[tuple[str, str], list[Utterance]] = defaultdict(list)
    for utterance in read_data_dir(input_directory):
        if utterance.words is None:
            raise InputError(
                format_located_message(
                    input_directory, None, f"{utterance.id} has no transcript. Add it to the text file."
                )
            )
        if _is_usable(utterance):
            groups[utterance.speaker, "" if joining.mix_languages else utterance.language].append(utterance)
    items = []
    counts: Counter[str] = Counter()
    for (speaker, language), group in sorted(groups.items()):
        rng = create_named_rng("strings", joining.seed, speaker, language)
        order = np.concatenate([rng.permutation(len(group)) for _ in range(joining.copies)])
        for indices in np.split(order, np.cumsum(_draw_string_lengths(len(order), joining, rng))[:-1]):
            members = [group[index] for index in indices]
            counts[speaker] += 1
            string_id = "-".join(filter(None, (speaker, language, f"string{counts[speaker]:05d}")))
            words = tuple(word for member in members for word in member.words or ())
            string_language = members[0].language if len({member.language for member in members}) == 1 else ""
            string = replace(members[0], id=string_id, words=words, language=string_language)
            items.append(
                DerivedUtterance(
                    string, partial(_concatenate_utterances, members, string_id, joining), keep_on_failure=False
                )
            )
    derive_data_dir(input_directory, output_directory, items)
