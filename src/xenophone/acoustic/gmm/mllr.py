"""Adaptation of a model's Gaussians to new speech: by class with MLLR, or individually with MAP."""

from dataclasses import replace

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.gmm.transforms import compute_weighted_scatters
from xenophone.arrays import Bools, Floats, Ints

MIN_SPLIT_FRAMES = 800.0  # a regression class with fewer frames is not split
PARENT_PRIOR_FRAMES = 200.0  # the weight of the parent class's transform


def apply_regression_mllr(mixtures: Mixtures, moments: Moments, speech_mask: Bools) -> Mixtures:
    """Transform the means and scale the variances, in as many regression classes as the data supports.

    Speech and non-speech are the root classes. Each class is split in two along its principal axis, and the parent's
    transform is the prior of each child's.

    Args:
        mixtures: Mixtures to adapt.
        moments: Statistics of the adaptation data, with a row for each Gaussian.
        speech_mask: Whether each state belongs to a speech phone, shape (state_count,).

    Returns:
        The adapted mixtures.
    """
    means, variances = mixtures.means.astype(np.float64), mixtures.variances.astype(np.float64)
    centres = mixtures.collapsed.means / np.sqrt(mixtures.variances.mean(axis=0))
    classes: list[Ints] = [np.flatnonzero(speech_mask), np.flatnonzero(~speech_mask)]
    while classes:
        states = classes.pop()
        gaussian_indices = np.flatnonzero(np.isin(mixtures.state_indices, states))
        class_moments = Moments(moments.sums[gaussian_indices])
        if class_moments.counts.sum() > 0:
            means[gaussian_indices], variances[gaussian_indices] = _transform_class(
                means[gaussian_indices], variances[gaussian_indices], class_moments
            )
        if class_moments.counts.sum() > MIN_SPLIT_FRAMES and len(states) > 1:
            classes += [half for half in _split_class(states, centres[states]) if len(half) < len(states)]
    return replace(mixtures, means=means, variances=variances)


def _split_class(states: Ints, centres: Floats) -> list[Ints]:
    """Split states by the sign of their centres' first principal component."""
    centred = centres - centres.mean(axis=0)
    upper_mask = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    return [states[upper_mask], states[~upper_mask]]


def _transform_class(means: Floats, variances: Floats, moments: Moments) -> tuple[Floats, Floats]:
    """Return adapted means and variances. It solves for the change of the means, which is zero without data."""
    counts, precisions = moments.counts[:, None], 1 / variances
    deviations = np.sqrt(means.var(axis=0) + variances.mean(axis=0))
    inputs = np.pad((means - means.mean(axis=0)) / deviations, ((0, 0), (0, 1)), constant_values=3)
    seen_mask = moments.counts > 0
    scatters = compute_weighted_scatters(inputs[seen_mask], (counts * precisions)[seen_mask].astype(np.float32))
    scatters += PARENT_PRIOR_FRAMES * precisions.mean(axis=0)[:, None, None] * np.eye(inputs.shape[1])
    linear_terms = ((moments.first - counts * means) * precisions).T @ inputs
    means = means + inputs @ np.linalg.solve(scatters, linear_terms[:, :, None])[:, :, 0].T
    squared_errors = ((moments.second - 2 * moments.first * means + counts * means**2) * precisions).sum(axis=0)
    return means, variances * np.clip(
        (squared_errors + PARENT_PRIOR_FRAMES) / (counts.sum() + PARENT_PRIOR_FRAMES), 0.7, 2
    )


def apply_map_update(prior: Mixtures, moments: Moments, prior_frames: float) -> Mixtures:
    """Interpolate each Gaussian between its prior and the adaptation data.

    Args:
        prior: Mixtures to adapt.
        moments: Statistics of the adaptation data, with a row for each Gaussian.
        prior_frames: Weight of the prior means, in frames. Variances and weights have stronger priors.

    Returns:
        The adapted mixtures.
    """
    counts = moments.counts[:, None]
    means = (moments.first + prior_frames * prior.means) / (counts + prior_frames)
    scatter = np.maximum(moments.second - 2 * moments.first * means + counts * means**2, 0)
    variance_prior_frames = 4 * prior_frames
    variances = (scatter + variance_prior_frames * (prior.variances + (prior.means - means) ** 2 / 4)) / (
        counts + variance_prior_frames
    )
    weights = moments.counts + prior_frames * prior.sizes[prior.state_indices] * prior.weights
    return replace(
        prior, weights=weights, means=means, variances=np.maximum(variances, prior.variances / 4)
    ).normalise_weights()
