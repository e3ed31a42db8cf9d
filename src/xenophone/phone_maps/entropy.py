"""The entropy distance between phone models (Stemmer, Nöth and Niemann, 2001, equations 3 and 4).

d(e, g) is the log-likelihood that transcribed speech loses, per phone of the whole transcription, when the model of
phone e is replaced throughout by that of g. Contexts stay as they were, and polyphones count as their plain phones.
"""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.acoustic.tree import BEGINS_WORD, ENDS_WORD, MAX_STATES_PER_PHONE, POSITION_COUNT, Tree
from xenophone.arrays import Floats, Ints, concatenate_ranges
from xenophone.corpora.shards import Speech
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import map_shards
from xenophone.phone_maps.ipa import Replacement, build_ipa_map, compute_replacement_distances, count_source_phones
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.distance import PHONE_SPLIT_COST, compute_phone_distance, find_nearest_phones
from xenophone.phonetics.symbols import GARBAGE, NON_SPEECH
from xenophone.search.forced_alignment import align_speakers
from xenophone.search.substitution import PhoneChain, Replacements
from xenophone.search.vocabulary import Vocabulary, compile_vocabulary
from xenophone.training.corpus import TrainingCorpus, TrainingShard

logger = logging.getLogger(__name__)

BAND_RADIUS_PHONES = 3  # phones by which an alignment in the sum may lead or trail the best one
# Limit: seconds of an utterance that counts in the entropy distance.
MAX_UTTERANCE_SECONDS = 120.0  # an utterance's scores are held in memory
ITERATION_COUNT = 2  # of build_entropy_map; each starts from the previous one's map
CHART_WEIGHT = 300.0  # log-likelihood that a candidate must gain for each unit of distance on the IPA chart


@dataclass(frozen=True)
class EntropyDistances:
    """The entropy distance from each phone to each candidate replacement."""

    phones: Sequence[str]  # the replaced phones
    candidates: Sequence[Replacement]  # their replacements
    values: Floats  # shape (phone_count, candidate_count); 0 for a phone that is missing from the speech
    counts: Ints  # occurrences of each phone, shape (phone_count,)
    total_phone_count: int  # phones in the whole transcription

    def rank_candidates(self, phone: str) -> list[tuple[Replacement, float]]:
        """Return the (candidate, distance) pairs of `phone`, nearest first. Distance on the IPA chart breaks ties."""
        row = dict(zip(self.candidates, self.values[self.phones.index(phone)].tolist(), strict=True))
        return sorted(row.items(), key=lambda item: (item[1], compute_chart_distance(phone, item[0])))


def compute_chart_distance(phone: str, replacement: Replacement) -> float:
    """Return the distance on the IPA chart from `phone` to the nearest phone of `replacement`, plus any split cost."""
    return (
        compute_phone_distance(phone, replacement[0])
        if len(replacement) == 1
        else PHONE_SPLIT_COST + min(compute_phone_distance(phone, p) for p in replacement)
    )


def list_candidates(inventory: Sequence[str], lang: Lang, pair_count: int = 12) -> list[Replacement]:
    """List the candidate replacements: single phones and frequent phone pairs.

    Args:
        inventory: The available phones.
        lang: The lang in whose lexicon pairs are counted.
        pair_count: Maximum number of vowel pairs (ɛ ɐ), and of consonant pairs (t ʁ).

    Returns:
        The single phones, then the vowel pairs, then the consonant pairs.
    """
    inventory_set = set(inventory)
    pair_counts = Counter(pair for variants in lang.lexicon.values() for v in variants for pair in pairwise(v.phones))
    common_pairs = [(a, b) for (a, b), _ in pair_counts.most_common() if a != b and {a, b} <= inventory_set]
    pair_groups = (
        [pair for pair in common_pairs if all(is_vowel(p) == are_vowels for p in pair)] for are_vowels in (True, False)
    )
    return [*((phone,) for phone in inventory), *(pair for group in pair_groups for pair in group[:pair_count])]


def compute_candidate_states(tree: Tree, contexts: Ints, candidates: Ints) -> Ints:
    """Look up the tied states of every candidate in every context.

    Args:
        tree: The model's decision tree.
        contexts: Rows of left phone, unit and right phone, shape (context_count, 3).
        candidates: Phone indices, shape (candidate_count, length).

    Returns:
        State indices, shape (context_count, MAX_STATES_PER_PHONE * length, candidate_count).
    """
    left, unit, right = contexts.T[:, :, None]
    rows = np.empty((len(contexts), *candidates.shape, 3), np.int64)
    rows[:, :, 0, 0], rows[:, :, 1:, 0] = left, candidates[:, :-1]
    rows[:, :, -1, 2], rows[:, :, :-1, 2] = right, candidates[:, 1:]
    rows[..., 1] = POSITION_COUNT * candidates
    rows[:, :, 0, 1] += unit & BEGINS_WORD
    rows[:, :, -1, 1] += unit & ENDS_WORD
    states = tree.find_tied_states(rows.reshape(-1, 3))
    return states.reshape(len(contexts), len(candidates), MAX_STATES_PER_PHONE * candidates.shape[1]).transpose(0, 2, 1)


def compute_utterance_losses(
    model: AcousticModel,
    frames: Floats,
    contexts: Ints,
    frame_counts: Ints,
    target_indices: Ints,
    candidate_groups: Sequence[Ints],
) -> dict[int, Floats]:
    """Compute the log-likelihood that one utterance loses when each candidate replaces each target phone.

    Args:
        model: The acoustic model.
        frames: The utterance's features, shape (frame_count, dimension).
        contexts: Left phone, unit and right phone of each aligned phone, shape (phone_count, 3).
        frame_counts: Frames of each phone on the best path, shape (phone_count,).
        target_indices: The target index of each phone, or -1 for none, shape (phone_count,).
        candidate_groups: For each candidate length, phone indices of shape (group_size, length).

    Returns:
        For each target that occurs, the loss of every candidate, shape (candidate_count,).
    """
    occurrence_indices = np.flatnonzero(target_indices >= 0)
    reference_states = model.tree.find_tied_states(contexts)
    candidate_states = [
        compute_candidate_states(model.tree, contexts[occurrence_indices], group) for group in candidate_groups
    ]
    state_mask = np.zeros(model.scorer.state_count, bool)
    for states in (reference_states, *candidate_states):
        state_mask[states] = True
    state_columns = np.cumsum(state_mask) - 1
    frame_phone_indices = np.repeat(np.arange(len(frame_counts)), frame_counts)
    scores = compute_log_likelihoods(model.scorer, frames, np.flatnonzero(state_mask))
    band = (
        np.maximum(frame_phone_indices - BAND_RADIUS_PHONES, 0),
        np.minimum(frame_phone_indices + BAND_RADIUS_PHONES + 1, len(frame_counts)),
    )
    target_masks = {
        target: target_indices[occurrence_indices] == target
        for target in np.unique(target_indices[occurrence_indices]).tolist()
    }
    replacements = [
        Replacements(occurrence_indices[mask], state_columns[states[mask]])
        for mask in target_masks.values()
        for states in candidate_states
    ]
    losses = iter(
        PhoneChain(
            scores, model.self_loop_probabilities[state_mask], state_columns[reference_states], *band
        ).compute_losses(replacements)
    )
    return {target: np.concatenate([next(losses) for _ in candidate_groups]) for target in target_masks}


def _compute_shard_losses(
    model: AcousticModel,
    vocabulary: Vocabulary,
    unit_targets: Ints,
    candidate_groups: Sequence[Ints],
    target_count: int,
    training_shard: TrainingShard,
) -> tuple[Floats, Ints, int]:
    """Sum the losses, the target occurrences and the number of speech phones over one shard.

    `unit_targets` has the target index, or -1, of each of the vocabulary's units.
    """
    shard = training_shard.shard
    # The best path fixes the variants and pauses, which the equation takes as given.
    alignment, _, frames = align_speakers(model, vocabulary, training_shard.transcripts, shard)
    (start_indices, stop_indices), target_indices = alignment.find_word_boundaries(), np.full(len(alignment.units), -1)
    unit_indices = concatenate_ranges(
        vocabulary.unit_offsets[alignment.variants[start_indices]], stop_indices - start_indices
    )
    target_indices[concatenate_ranges(start_indices, stop_indices - start_indices)] = unit_targets[unit_indices]
    contexts, frame_counts = alignment.compute_contexts(), alignment.durations.sum(axis=1)
    total_losses = np.zeros((target_count, sum(map(len, candidate_groups))))
    counts = np.zeros(target_count, np.int64)
    phone_count = 0
    for span, bounds, is_aligned in zip(
        shard.list_utterance_slices(), pairwise(alignment.phone_offsets), alignment.aligned_mask, strict=True
    ):
        rows = slice(*bounds)
        if is_aligned and span.stop - span.start <= model.frontend.to_frame_count(MAX_UTTERANCE_SECONDS):
            phone_count += int(np.sum(contexts[rows, 1] >= POSITION_COUNT * len(NON_SPEECH)))
            counts += np.bincount(target_indices[rows] + 1, minlength=target_count + 1)[1:]
            utterance_losses = compute_utterance_losses(
                model, frames[span], contexts[rows], frame_counts[rows], target_indices[rows], candidate_groups
            )
            for target, losses in utterance_losses.items():
                total_losses[target] += losses
    return total_losses, counts, phone_count


def compute_entropy_distances(
    model: AcousticModel, corpus: TrainingCorpus, current_map: Mapping[str, str], candidates: Sequence[Replacement]
) -> EntropyDistances:
    """Compute the entropy distance from some of a corpus's phones to every candidate.

    Utterances longer than MAX_UTTERANCE_SECONDS are skipped with a warning.

    Args:
        model: A mixture model.
        corpus: Transcribed speech with its lang.
        current_map: For each phone to measure, the model's phone that currently represents it.
        candidates: Sequences of the model's phones.

    Returns:
        The distances, with the candidates deduplicated and sorted by length.

    Raises:
        InputError: If the model is not a mixture model, or no utterance with these phones aligns.
    """
    if model.tree.min_phone_frames != MAX_STATES_PER_PHONE:
        raise InputError(
            f"The entropy distance needs mixtures, with {MAX_STATES_PER_PHONE} states a phone. Use --method confusion."
        )
    model, phones = replace(model, unit_mapper=None), list(current_map)
    candidates = sorted(dict.fromkeys(candidates), key=len)
    candidate_groups = [
        np.array(
            [
                [model.phone_indices[phone] for phone in replacement]
                for replacement in candidates
                if len(replacement) == size
            ]
        )
        for size in sorted(set(map(len, candidates)))
    ]
    pronunciations = corpus.lang.pronounce(corpus.words)
    entries = {word: pronunciations.get(word) or [Pronunciation((GARBAGE,))] for word in corpus.words}
    lexicon_phones = [phone for variants in entries.values() for variant in variants for phone in variant.phones]
    model_phones = {
        p: p if p in model.phones else find_nearest_phones(p, model.phones, 1)[0][0] for p in set(lexicon_phones)
    } | dict(current_map)
    mapped_entries = {
        w: [v._replace(phones=tuple(model_phones[p] for p in v.phones)) for v in entries[w]] for w in entries
    }
    phone_indices = {phone: index for index, phone in enumerate(phones)}
    unit_targets = np.array([phone_indices.get(phone, -1) for phone in lexicon_phones], np.int64)
    compute_losses = partial(
        _compute_shard_losses,
        model,
        compile_vocabulary(corpus.words, mapped_entries, model),
        unit_targets,
        candidate_groups,
        len(phones),
    )
    total_losses, counts, phone_count = map(
        sum, zip(*map_shards(compute_losses, corpus.training_shards, "distances"), strict=True)
    )
    if skipped_count := np.count_nonzero(
        corpus.speech.frame_counts > model.frontend.to_frame_count(MAX_UTTERANCE_SECONDS)
    ):
        logger.warning(
            "%d utterances of over %d seconds are skipped. Split them into segments.",
            skipped_count,
            MAX_UTTERANCE_SECONDS,
        )
    if not np.any(counts):
        raise InputError("No utterance with these phones could be aligned. Check the transcripts and their language.")
    return EntropyDistances(phones, candidates, np.asarray(total_losses / phone_count), np.asarray(counts), phone_count)


def build_entropy_map(model: Model, lang: Lang, speech: Speech, allow_sequences: bool = True) -> PhoneMap:
    """Map each target phone to the source phone or sequence under which the speech is likeliest.

    The target language has no models, so the first iteration represents its phones by the IPA map, and each later one
    by the previous result.

    Args:
        model: The source model.
        lang: The target language's lang.
        speech: Transcribed speech of the target language.
        allow_sequences: Whether sequences of phones are candidates too.

    Returns:
        The phone map, with one replacement per phone.

    Raises:
        InputError: If the model is not a mixture model, or no utterance aligns.
    """
    counts = {
        phone: occurrences for phone, occurrences in count_source_phones(model).items() if occurrences
    } or count_source_phones(model)  # no polyphones
    inventory = list(counts)
    corpus = TrainingCorpus.from_speech(speech, lang)
    initial_map = build_ipa_map(lang.phones, counts)
    current_map = {phone: initial_map.get_best_replacement(phone)[0] for phone in lang.phones}
    chart_distances = {phone: compute_replacement_distances(phone, inventory, allow_sequences) for phone in current_map}
    single_phones = list_candidates(inventory, model.lang, 0)
    all_candidates = [
        *list_candidates(inventory, model.lang),
        *(candidate for row in chart_distances.values() for candidate in row),
    ]
    for candidates in [single_phones] * (ITERATION_COUNT - 1) + [all_candidates if allow_sequences else single_phones]:
        distances, best, notes = compute_entropy_distances(model.acoustic, corpus, current_map, candidates), {}, {}
        for phone, row, count in zip(distances.phones, distances.values, distances.counts, strict=True):
            chart_costs = np.array(
                [
                    chart_distances[phone].get(candidate, compute_chart_distance(phone, candidate))
                    for candidate in distances.candidates
                ]
            )
            best_index = int(np.argmin(row * distances.total_phone_count + CHART_WEIGHT * chart_costs))
            best[phone] = distances.candidates[best_index]
            notes[phone] = f"entropy {row[best_index]:.3f}, {count} occurrences" if count else "unseen: the nearest"
        current_map = {phone: candidate[0] for phone, candidate in best.items()}
    return PhoneMap.from_weights({phone: {candidate: 1.0} for phone, candidate in best.items()}, notes)
