"""State tying: a decision tree over the aligned contexts, with a single Gaussian at each leaf."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, sum_by_group
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.tree import (
    BEGINS_WORD,
    BOUNDARY_PHONE,
    CENTRE,
    ENDS_WORD,
    MAX_STATES_PER_PHONE,
    POSITION_COUNT,
    Tree,
)
from xenophone.arrays import Floats, Ints
from xenophone.files.errors import InputError
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import GARBAGE, NON_SPEECH
from xenophone.search.alignment import UNALIGNED, Alignment
from xenophone.training.corpus import TrainingShard, count_effective_frames
from xenophone.training.gmm.trees.growing import grow_tree
from xenophone.training.gmm.trees.questions import Questions, assign_root_groups, build_questions
from xenophone.training.gmm.updates import compute_variance_floor, estimate_self_loops
from xenophone.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

FALLBACK_FRAMES = 30.0  # prior weight of global statistics, in non-speech states and in every variance


class ContextMoments(NamedTuple):
    """Statistics with one row for each HMM state of each observed context."""

    keys: Ints  # (row_count, 4) left phone, phone, right phone and word position
    depths: Ints  # (row_count,) index of the HMM state within the phone: 0, 1 or 2
    sums: Floats  # (row_count, 1 + 2 * dimension) count, sum and sum of squares of the frames
    visits: Floats  # (row_count,) entries into the state


def _get_context_shape(phone_count: int) -> tuple[int, ...]:
    return phone_count, phone_count, phone_count, POSITION_COUNT


def _encode_contexts(alignment: Alignment, phone_count: int, context_type: str) -> Ints:
    """Return an integer code for each aligned phone in its context. Non-speech phones have no context."""
    left, unit, right = alignment.compute_contexts().T
    phone, position = np.divmod(unit, POSITION_COUNT)
    context_free_mask = (phone < len(NON_SPEECH)) | (context_type == "none")
    boundary_flags = position * (context_type == "word-internal")
    left = np.where(context_free_mask | (boundary_flags & BEGINS_WORD > 0), BOUNDARY_PHONE, left)
    right = np.where(context_free_mask | (boundary_flags & ENDS_WORD > 0), BOUNDARY_PHONE, right)
    return np.ravel_multi_index((left, phone, right, position * ~context_free_mask), _get_context_shape(phone_count))


def _accumulate_shard_moments(
    projection: Floats, phone_count: int, context_type: str, training_shard: TrainingShard
) -> tuple[Ints, Floats, Ints]:
    alignment = training_shard.alignment
    codes, rows = np.unique(_encode_contexts(alignment, phone_count, context_type), return_inverse=True)
    states = np.where(
        alignment.units[:, None] == UNALIGNED,
        -1,
        MAX_STATES_PER_PHONE * rows[:, None] + np.arange(MAX_STATES_PER_PHONE),
    )
    sums = sum_by_group(
        Posteriors.from_path(alignment.expand_to_frames(states)),
        training_shard.compute_features(projection),
        MAX_STATES_PER_PHONE * len(codes),
    )
    return (
        codes,
        sums.reshape(len(codes), MAX_STATES_PER_PHONE, -1),
        np.bincount(rows[alignment.units != UNALIGNED], minlength=len(codes)),
    )


def accumulate_context_moments(
    model: AcousticModel, training_shards: Sequence[TrainingShard], context_type: str
) -> ContextMoments:
    """Accumulate moments for each HMM state of each phone context.

    Args:
        model: Acoustic model.
        training_shards: Aligned shards.
        context_type: "none", "word-internal" or "cross-word".

    Returns:
        The statistics of the contexts that occur.
    """
    phone_count = len(model.phones)
    codes = np.unique(
        np.concatenate([np.unique(_encode_contexts(p.alignment, phone_count, context_type)) for p in training_shards])
    )
    sums, visits = np.zeros((len(codes), MAX_STATES_PER_PHONE, 1 + 2 * len(model.projection))), np.zeros(len(codes))
    for shard_codes, moments, counts in map_shards(
        partial(_accumulate_shard_moments, model.projection, phone_count, context_type), training_shards, "contexts"
    ):
        rows = np.searchsorted(codes, shard_codes)
        sums[rows] += moments
        visits[rows] += counts
    keys = np.stack(np.unravel_index(codes, _get_context_shape(phone_count)), axis=1)
    used_mask = np.repeat(visits > 0, MAX_STATES_PER_PHONE)
    columns: tuple[np.ndarray, ...] = (
        keys.repeat(MAX_STATES_PER_PHONE, axis=0),
        np.tile(np.arange(MAX_STATES_PER_PHONE), len(codes)),
        sums.reshape(len(used_mask), -1),
        visits.repeat(MAX_STATES_PER_PHONE),
    )
    return ContextMoments(*(column if used_mask.all() else column[used_mask] for column in columns))


def _find_substitute_phones(phones: Sequence[str], moments: ContextMoments) -> Ints:
    """Return each phone's index or, for a speech phone without data, the index of the nearest phone with data."""
    seen_phones = [phones[phone] for phone in np.unique(moments.keys[:, CENTRE]) if phone >= len(NON_SPEECH)]
    if not seen_phones:
        raise InputError(
            "No speech could be aligned. Check that the transcripts, lexicon and recordings belong together."
        )
    substitutes = {
        p: find_nearest_phones(p, seen_phones, 1)[0][0] for p in phones[len(NON_SPEECH) :] if p not in seen_phones
    }
    if substitutes:
        logger.warning(
            "Phones with no training data use their nearest: %s.",
            ", ".join(f"{a} as {b}" for a, b in substitutes.items()),
        )
    return np.array([phones.index(substitutes.get(phone, phone)) for phone in phones])


def choose_leaf_count(frame_count: float) -> int:
    """Choose the default number of tied states for an amount of data.

    Args:
        frame_count: Effective number of training frames.

    Returns:
        The maximum leaf count.
    """
    return int(0.7 * np.sqrt(frame_count))


def tie_states(
    model: AcousticModel,
    training_shards: Sequence[TrainingShard],
    settings: TrainingSettings,
    triphones: bool,
    phone_classes_path: Path | None = None,
) -> AcousticModel:
    """Build a tree and single Gaussians from alignments.

    Args:
        model: Model that defines the phones and features.
        training_shards: Aligned shards.
        settings: Training settings.
        triphones: Whether to split on phone contexts. If False, the result is a monophone model.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The model with the new tree, Gaussians, self-loop probabilities and occupancies.

    Raises:
        InputError: If no speech phone is aligned.
    """
    context_type = ("cross-word" if settings.cross_word else "word-internal") if triphones else "none"
    moments = accumulate_context_moments(model, training_shards, context_type)
    substitute_indices = _find_substitute_phones(model.phones, moments)
    seen_indices = np.unique(substitute_indices)
    group_indices = np.zeros(len(model.phones), np.int64)
    group_indices[seen_indices] = assign_root_groups(
        [model.phones[phone] for phone in seen_indices],
        settings.tie if triphones or settings.tie != "class" else "ipa",
    )
    row_roots = MAX_STATES_PER_PHONE * group_indices[moments.keys[:, CENTRE]] + moments.depths
    roots = [np.flatnonzero(row_roots == root) for root in range(MAX_STATES_PER_PHONE * (group_indices.max() + 1))]

    global_moments = Moments(moments.sums).pool_groups()
    variance_floor = compute_variance_floor(global_moments, settings.variance_floor)
    questions = (
        build_questions(model.phones, phone_classes_path)
        if triphones
        else Questions(np.zeros((0, max(len(group_indices), POSITION_COUNT)), bool), 0)
    )
    max_leaves = (settings.leaves or choose_leaf_count(count_effective_frames(training_shards))) if triphones else 0
    # Unless settings.leaves is given, a split must pass the Bayesian information criterion.
    min_gain = 0.0 if settings.leaves else 0.5 * len(variance_floor) * np.log(global_moments.counts[0])
    nodes, leaf_rows = grow_tree(
        moments.keys,
        moments.sums,
        roots,
        MAX_STATES_PER_PHONE * len(NON_SPEECH),
        questions,
        variance_floor,
        max_leaves,
        min_gain,
    )
    if triphones:
        logger.info(
            "The tree has %d leaves (%s %d).",
            len(leaf_rows),
            "requested" if settings.leaves else "at most",
            max_leaves,
        )
    tree = Tree(
        MAX_STATES_PER_PHONE * group_indices[:, None] + np.arange(MAX_STATES_PER_PHONE),
        nodes,
        questions.members,
        context_type == "cross-word",
    )

    sums = np.array([moments.sums[rows].sum(axis=0) for rows in leaf_rows])
    visits = np.array([moments.visits[rows].sum() for rows in leaf_rows])
    means, variances = Moments(_add_fallback_moments(sums)).estimate_gaussians()
    counts = sums[:, :1]
    average_variances = np.average(variances, axis=0, weights=sums[:, 0])
    variances = np.maximum(
        (counts * variances + FALLBACK_FRAMES * average_variances) / (counts + FALLBACK_FRAMES), variance_floor
    )
    garbage_states = slice(
        MAX_STATES_PER_PHONE * NON_SPEECH.index(GARBAGE),
        MAX_STATES_PER_PHONE * NON_SPEECH.index(GARBAGE) + MAX_STATES_PER_PHONE,
    )
    variances[garbage_states] = np.maximum(global_moments.estimate_gaussians()[1], variance_floor)
    return replace(
        model,
        tree=tree.remap_phones(substitute_indices),
        scorer=Mixtures.from_single_gaussians(means, variances),
        self_loop_probabilities=estimate_self_loops(sums[:, 0], visits),
        occupancy=sums[:, 0],
        unadapted=None,
    )


def _add_fallback_moments(sums: Floats) -> Floats:
    """Smooth silence and noise states with pooled silence moments, and the garbage model with pooled speech moments."""
    sums, speech_sums, silence_sums = (
        sums.copy(),
        sums[MAX_STATES_PER_PHONE * len(NON_SPEECH) :].sum(axis=0),
        sums[:MAX_STATES_PER_PHONE].sum(axis=0),
    )
    for phone_index, phone in enumerate(NON_SPEECH):
        fallback = speech_sums if phone == GARBAGE or not silence_sums[0] else silence_sums
        sums[MAX_STATES_PER_PHONE * phone_index : MAX_STATES_PER_PHONE * (phone_index + 1)] += (
            FALLBACK_FRAMES * fallback / fallback[0]
        )
    return sums
