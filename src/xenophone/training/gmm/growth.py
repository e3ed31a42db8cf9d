"""Mixture growth: allocation of Gaussians to states, and initialisation of the new ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, sum_by_group
from xenophone.acoustic.model import AcousticModel
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.parallel.pool import map_shards
from xenophone.training.corpus import TrainingShard
from xenophone.training.settings import TrainingSettings

MIN_FRAMES_PER_GAUSSIAN = 25.0  # limits a state's Gaussian count
SPLIT_DISTANCE = 0.2  # standard deviations in every dimension
SAMPLES_PER_GAUSSIAN = 60  # frames sampled for k-means
KMEANS_ITERATIONS = 5  # per state


def choose_gaussian_count(frame_count: float, state_count: int, system_type: str) -> int:
    """Choose the default total Gaussian count for an amount of data.

    Args:
        frame_count: Effective number of training frames.
        state_count: Number of tied states.
        system_type: "mono", "tri", "lda" or "sat".

    Returns:
        The count, at most 12 per state for monophones and 24 per state otherwise.
    """
    return int(min(0.3 * frame_count**0.8, (12 if system_type == "mono" else 24) * state_count))


def allocate_gaussians(occupancy: Floats, min_sizes: Ints | int, total_count: int, settings: TrainingSettings) -> Ints:
    """Allocate Gaussians to states in proportion to a power of their occupancy.

    Args:
        occupancy: Frame count of each state, shape (state_count,).
        min_sizes: Minimum Gaussian count, for all states or of shape (state_count,). It overrides the other limits.
        total_count: Maximum total Gaussian count.
        settings: Provides occupancy_power and the per-state limit state_gaussians.

    Returns:
        The Gaussian count of each state, with at least MIN_FRAMES_PER_GAUSSIAN frames for each beyond min_sizes.
    """
    max_sizes = np.clip(occupancy // MIN_FRAMES_PER_GAUSSIAN, 1, settings.state_gaussians or None).clip(min_sizes)
    priorities = (occupancy.astype(np.float64) + 1) ** settings.occupancy_power
    priorities *= 1 + 1e-6 * occupancy / (occupancy.max() + 1) + 1e-10 * np.arange(len(priorities))  # breaks ties
    low, high = 0.0, float((max_sizes / priorities).max()) + 1
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (
            (middle, high)
            if np.clip(np.round(middle * priorities), min_sizes, max_sizes).sum() <= total_count
            else (low, middle)
        )
    return np.clip(np.round(low * priorities), min_sizes, max_sizes).astype(np.int64)


def split_gaussians(mixtures: Mixtures, target_sizes: Ints, seed: int) -> Mixtures:
    """Split each state's highest-weight Gaussians in two, at most doubling its size.

    Args:
        mixtures: Gaussian mixtures of all states.
        target_sizes: Target Gaussian count of each state, shape (state_count,).
        seed: Seed for the directions in which the means are perturbed.

    Returns:
        The enlarged mixtures.
    """
    copy_counts = 1 + (
        mixtures.rank_gaussians(mixtures.weights) < (target_sizes - mixtures.sizes)[mixtures.state_indices]
    )
    parent_indices = np.repeat(np.arange(len(copy_counts)), copy_counts)
    split_mixtures = mixtures.regroup_gaussians(
        parent_indices, mixtures.sum_by_state(copy_counts), (mixtures.weights / copy_counts)[parent_indices]
    )
    pair_starts = compute_offsets(copy_counts)[:-1][copy_counts == 2]
    signs = np.random.default_rng(seed).integers(0, 2, (len(pair_starts), split_mixtures.means.shape[1])) * 2 - 1
    shift = SPLIT_DISTANCE * signs * np.sqrt(split_mixtures.variances[pair_starts])
    split_mixtures.means[pair_starts] += shift
    split_mixtures.means[pair_starts + 1] -= shift
    return split_mixtures


def _sample_frames(
    model: AcousticModel, sampling_probabilities: Floats, training_shard: TrainingShard
) -> tuple[Ints, Floats]:
    states = training_shard.alignment.compute_frame_states(model.tree)
    sample_mask = (states >= 0) & (
        np.random.default_rng(len(states)).random(len(states)) < sampling_probabilities[states]
    )
    return states[sample_mask], training_shard.compute_features(model.projection)[sample_mask]


def cluster_states(model: AcousticModel, training_shards: Sequence[TrainingShard], target_sizes: Ints) -> Mixtures:
    """Initialise mixtures by k-means on a sample of each state's frames, scaled by the state's standard deviations.

    Args:
        model: Acoustic model.
        training_shards: Aligned shards.
        target_sizes: Target Gaussian count of each state, shape (state_count,).

    Returns:
        The new mixtures. A state with too few frames gets a single Gaussian.
    """
    sampling_probabilities = SAMPLES_PER_GAUSSIAN * target_sizes / np.maximum(model.occupancy, 1)
    samples = list(map_shards(partial(_sample_frames, model, sampling_probabilities), training_shards, "k-means"))
    states, frames = (np.concatenate(column) for column in zip(*samples, strict=True))
    order = np.argsort(states, kind="stable")
    frame_offsets = compute_offsets(np.bincount(states, minlength=len(target_sizes)))
    single_gaussians, rng = get_mixtures(model).collapsed, np.random.default_rng(0)
    state_parameters: list[tuple[Floats, Floats, Floats]] = []
    for state, size in enumerate(target_sizes):
        points = frames[order[frame_offsets[state] : frame_offsets[state + 1]]]
        mean = single_gaussians.means[state]
        variance = single_gaussians.variances[state]
        if len(points) < 2 * size or size == 1:
            state_parameters.append((np.ones(1), mean[None], variance[None]))
            continue
        points = (points - mean) / np.sqrt(variance)
        # Shrunk towards the mean, so that no outlier forms a cluster alone.
        centres = 0.3 * points[rng.choice(len(points), size, replace=False)]
        clusters = run_kmeans(points, centres, KMEANS_ITERATIONS)
        moments = Moments(sum_by_group(Posteriors.from_path(clusters), points, clusters.max() + 1))
        means, variances = moments.estimate_gaussians()
        counts = moments.counts[:, None]
        state_parameters.append(
            (
                moments.counts,
                mean + means * np.sqrt(variance),
                variance * (counts * variances + 10) / (counts + 10),
            )
        )
    weights, means, variances = (np.concatenate(column) for column in zip(*state_parameters, strict=True))
    return Mixtures(
        compute_offsets([len(parameters[0]) for parameters in state_parameters]), weights, means, variances
    ).normalise_weights()


def run_kmeans(points: Floats, centres: Floats, iteration_count: int, weights: Floats | None = None) -> Ints:
    """Cluster points by weighted k-means.

    Args:
        points: Shape (point_count, dimension).
        centres: Initial centres, shape (cluster_count, dimension).
        iteration_count: Number of iterations, at least 1.
        weights: Weight of each point, or None for equal weights.

    Returns:
        The cluster index of each point. Empty clusters are dropped, so the indices have no gaps.
    """
    weights = np.ones(len(points), np.float32) if weights is None else weights
    for _ in range(iteration_count):
        nearest = (points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        memberships = (nearest == np.arange(len(centres))[:, None]) * weights
        used_mask = memberships.any(axis=1)
        centres = memberships[used_mask] @ points / memberships[used_mask].sum(axis=1, keepdims=True)
    return np.cumsum(used_mask)[nearest] - 1
