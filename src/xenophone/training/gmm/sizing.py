"""Merging of Gaussians, to a target count or by the Bayesian information criterion (BIC)."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.model_directory import Model
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.corpora.shards import Speech
from xenophone.files.errors import InputError
from xenophone.training.corpus import TrainingCorpus
from xenophone.training.gmm.passes import PassOptions, run_pass
from xenophone.training.gmm.reestimation import update_model
from xenophone.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

REESTIMATION_PASSES = 3  # after merging


def _compute_cost(sums: Floats) -> Floats:
    """Return the negative log-likelihood of each Gaussian's frames, weight included, up to merge-invariant terms."""
    counts, dimension = sums[..., 0], sums.shape[-1] // 2
    means, squares = sums[..., 1 : 1 + dimension] / counts[..., None], sums[..., 1 + dimension :] / counts[..., None]
    return counts * (0.5 * np.log(squares - means**2).sum(axis=-1) - np.log(counts))


class _Merge(NamedTuple):
    max_loss: float  # maximum loss of this merge and of the state's earlier merges
    target_index: int  # Gaussian that receives the frames, within the state
    source_index: int  # Gaussian that is removed, within the state


def _plan_merges(sums: Floats) -> list[_Merge]:
    """Return the greedy merges that reduce one state's Gaussians to one, lowest loss first."""
    sums, costs, keep_mask, merges, max_loss = sums.copy(), _compute_cost(sums), np.ones(len(sums), bool), [], -np.inf
    losses = np.array([_compute_cost(row + sums) for row in sums]) - costs[:, None] - costs
    np.fill_diagonal(losses, np.inf)
    for _ in range(len(sums) - 1):
        target_index, source_index = divmod(int(losses.argmin()), len(sums))
        merges.append(_Merge(max_loss := max(max_loss, losses[target_index, source_index]), target_index, source_index))
        sums[target_index] += sums[source_index]
        costs[target_index], keep_mask[source_index] = _compute_cost(sums[target_index]), False
        losses[target_index] = losses[:, target_index] = np.where(
            keep_mask, _compute_cost(sums[target_index] + sums) - costs[target_index] - costs, np.inf
        )
        losses[source_index] = losses[:, source_index] = losses[target_index, target_index] = np.inf
    return merges


def _merge_gaussians(
    mixtures: Mixtures, frame_counts: Floats, select_merges: Callable[[Ints, Floats], Ints]
) -> Mixtures:
    """Apply the merges whose indices select_merges returns, in order, given every merge's state and max_loss."""
    means = mixtures.means.astype(np.float64)
    sums = np.hstack([np.ones((len(means), 1)), means, mixtures.variances + means**2])
    sums *= (frame_counts[mixtures.state_indices] * mixtures.weights)[:, None]
    merges = [merge for state_sums in np.split(sums, mixtures.offsets[1:-1]) for merge in _plan_merges(state_sums)]
    states, keep_mask = np.repeat(np.arange(mixtures.state_count), mixtures.sizes - 1), np.ones(len(sums), bool)
    for index in select_merges(states, np.array([merge.max_loss for merge in merges])):
        (_, target_index, source_index), offset = merges[index], mixtures.offsets[states[index]]
        sums[offset + target_index] += sums[offset + source_index]
        keep_mask[offset + source_index] = False
    moments = Moments(sums[keep_mask])
    return Mixtures(
        compute_offsets(np.bincount(mixtures.state_indices[keep_mask])), moments.counts, *moments.estimate_gaussians()
    ).normalise_weights()


def merge_by_bic(mixtures: Mixtures, occupancy: Floats, penalty_weight: float) -> Mixtures:
    """Merge Gaussians while the log-likelihood loss is below the BIC penalty.

    A Gaussian's penalty is penalty_weight times half its parameter count times the log of its state's frame count.

    Args:
        mixtures: Gaussian mixtures of all states.
        occupancy: Frame count of each state, shape (state_count,).
        penalty_weight: Factor on the BIC penalty; a larger value merges more.

    Returns:
        The merged mixtures.
    """
    frame_counts = np.maximum(occupancy, 2).astype(np.float64)
    penalties = penalty_weight * (0.5 + mixtures.means.shape[1]) * np.log(frame_counts)
    return _merge_gaussians(mixtures, frame_counts, lambda states, losses: np.flatnonzero(losses < penalties[states]))


def merge_to_count(mixtures: Mixtures, state_weights: Floats, max_count: int) -> Mixtures:
    """Reduce the total Gaussian count by the merges with the lowest loss.

    Args:
        mixtures: Gaussian mixtures of all states.
        state_weights: Weight of each state's loss, such as its frame count, shape (state_count,).
        max_count: Maximum total Gaussian count. Each state keeps at least one.

    Returns:
        The merged mixtures.
    """
    merge_count = max(0, len(mixtures.weights) - max_count)
    frame_counts = np.maximum(state_weights, 1).astype(np.float64)
    return _merge_gaussians(mixtures, frame_counts, lambda _, losses: np.argsort(losses, kind="stable")[:merge_count])


def resize_by_bic(model: Model, speech: Speech, penalty_weight: float = 1.0) -> Model:
    """Merge a model's Gaussians by BIC, then re-estimate it.

    Args:
        model: Model with Gaussian mixtures.
        speech: The model's training data.
        penalty_weight: Factor on the BIC penalty; a larger value merges more.

    Returns:
        The smaller model.

    Raises:
        InputError: If model is speaker-adapted.
    """
    acoustic, corpus = model.acoustic, TrainingCorpus.from_speech(speech, model.lang)
    if acoustic.unadapted is not None:
        raise InputError("Sizing by BIC needs a model without speaker adaptation. Use a tri or lda system.")
    original_count, training_shards = len(get_mixtures(acoustic).weights), corpus.training_shards
    acoustic = replace(acoustic, scorer=merge_by_bic(get_mixtures(acoustic), acoustic.occupancy, penalty_weight))
    vocabulary = corpus.compile_vocabulary(acoustic)
    for pass_index in range(REESTIMATION_PASSES):
        training_shards, statistics = run_pass(
            acoustic, vocabulary, training_shards, PassOptions(realign=pass_index == 0), "re-estimating"
        )
        acoustic = update_model(acoustic, statistics, TrainingSettings())
    logger.info("BIC keeps %d of %d Gaussians.", len(get_mixtures(acoustic).weights), original_count)
    return replace(model, acoustic=acoustic)
