"""Pools the Gaussians of several states into one state of a bounded size."""

from collections.abc import Sequence

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, sum_by_group
from xenophone.arrays import Floats, Ints, compute_offsets, concatenate_ranges
from xenophone.training.gmm.growth import run_kmeans

MIN_RELATIVE_STATE_WEIGHT = 0.01  # states below this fraction of the largest weight are not pooled
KMEANS_ITERATION_COUNT = 2  # for clustering the Gaussians of each new state


def _cluster_gaussians(means: Floats, variances: Floats, weights: Floats, max_cluster_count: int) -> Ints:
    """Return each Gaussian's cluster index, without gaps, by weighted k-means from evenly spaced initial centres."""
    if len(weights) <= max_cluster_count:
        return np.arange(len(weights))
    points = means / np.sqrt(weights @ variances)
    centres = points[
        np.unique(np.searchsorted(np.cumsum(weights), (np.arange(max_cluster_count) + 0.5) / max_cluster_count))
    ]
    return run_kmeans(points, centres, KMEANS_ITERATION_COUNT, weights)


def pool_states(mixture_sets: Sequence[Mixtures], state_weights: Floats, max_sizes: Ints) -> list[Mixtures]:
    """Build new states as weighted mixtures of the old ones, merging Gaussians to bound their number.

    A merged Gaussian has the overall mean and variance of its members.

    Args:
        mixture_sets: The same Gaussians in different feature spaces. The first set decides which are merged.
        state_weights: The weight of each old state in each new one, shape (new_state_count, old_state_count).
        max_sizes: The maximum number of Gaussians in each new state, shape (new_state_count,).

    Returns:
        The new states, once for each of `mixture_sets`.
    """
    reference, blocks, offsets = mixture_sets[0], [], [0]
    for row, max_size in zip(state_weights, max_sizes, strict=True):
        states = np.flatnonzero(row >= MIN_RELATIVE_STATE_WEIGHT * row.max())
        members = concatenate_ranges(reference.offsets[states], reference.sizes[states])
        weights = (row[reference.state_indices[members]] * reference.weights[members]).astype(np.float32)
        weights /= weights.sum()
        clusters = _cluster_gaussians(reference.means[members], reference.variances[members], weights, max_size)
        blocks.append((members, offsets[-1] + clusters, weights))
        offsets.append(offsets[-1] + clusters.max() + 1)
    assignments = Posteriors(*(np.concatenate(column) for column in zip(*blocks, strict=True)))
    pooled_sets = []
    for mixtures in mixture_sets:
        values = np.hstack([mixtures.means, mixtures.variances + mixtures.means**2])
        moments = Moments(sum_by_group(assignments, values, offsets[-1], with_squares=False))
        means, variances = moments.estimate_gaussians()
        variances = np.maximum(variances, mixtures.variances.min(axis=0))
        pooled_sets.append(
            Mixtures(compute_offsets(np.diff(offsets)), moments.counts, means, variances).normalise_weights()
        )
    return pooled_sets
