"""Parameter updates from accumulated statistics."""

from dataclasses import replace

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.arrays import Floats

MIN_GAUSSIAN_FRAMES = 6.0  # with fewer frames a Gaussian is not updated, and is pruned if its state has others
VARIANCE_PRIOR_FRAMES = 20.0  # weight of the state's average variance in each variance estimate


def compute_variance_floor(moments: Moments, floor_fraction: float) -> Floats:
    """Compute the variance floor from the global variance.

    Args:
        moments: Moments that together cover all frames.
        floor_fraction: Floor as a fraction of the global variance.

    Returns:
        The floor, shape (dimension,), which is positive even in a constant dimension.
    """
    return np.maximum(floor_fraction * moments.pool_groups().estimate_gaussians()[1][0], 1e-4)


def estimate_self_loops(frame_counts: Floats, visit_counts: Floats) -> Floats:
    """Estimate smoothed self-loop probabilities.

    Args:
        frame_counts: Frames spent in each state.
        visit_counts: Entries into each state, with the shape of frame_counts.

    Returns:
        Probabilities from 0.05 to 0.97, with the shape of frame_counts.
    """
    return np.clip(1 - (visit_counts + 2) / (frame_counts + 6), 0.05, 0.97)


def update_mixtures(mixtures: Mixtures, moments: Moments, floor_fraction: float) -> Mixtures:
    """Re-estimate mixtures by maximum likelihood, smoothing each variance towards its state's average.

    Args:
        mixtures: Gaussian mixtures of all states.
        moments: Moments of each Gaussian.
        floor_fraction: Variance floor, as a fraction of the global variance.

    Returns:
        The updated mixtures.
    """
    counts = moments.counts[:, None]
    means, variances = moments.estimate_gaussians()
    scatter = counts * variances
    state_variances = (
        mixtures.sum_by_state(scatter)
        + VARIANCE_PRIOR_FRAMES * mixtures.sum_by_state(mixtures.weights[:, None] * mixtures.variances)
    ) / (mixtures.sum_by_state(counts) + VARIANCE_PRIOR_FRAMES)
    variances = (scatter + VARIANCE_PRIOR_FRAMES * state_variances[mixtures.state_indices]) / (
        counts + VARIANCE_PRIOR_FRAMES
    )
    update_mask = counts >= MIN_GAUSSIAN_FRAMES
    return replace(
        mixtures,
        weights=moments.counts + mixtures.weights,
        means=np.where(update_mask, means, mixtures.means),
        variances=np.maximum(
            np.where(update_mask, variances, mixtures.variances), compute_variance_floor(moments, floor_fraction)
        ),
    ).normalise_weights()


def prune_gaussians(mixtures: Mixtures, frame_counts: Floats) -> Mixtures:
    """Remove Gaussians with fewer than MIN_GAUSSIAN_FRAMES frames.

    A state that averages fewer than that per Gaussian keeps all its Gaussians.

    Args:
        mixtures: Gaussian mixtures of all states.
        frame_counts: Frames of each Gaussian in this pass, shape (gaussian_count,).

    Returns:
        The pruned mixtures.
    """
    low_count_states = mixtures.sum_by_state(frame_counts) < MIN_GAUSSIAN_FRAMES * mixtures.sizes
    keep_mask = (frame_counts >= MIN_GAUSSIAN_FRAMES) | low_count_states[mixtures.state_indices]
    return mixtures if keep_mask.all() else mixtures.prune_gaussians(keep_mask)
