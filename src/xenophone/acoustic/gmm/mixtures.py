"""Diagonal Gaussian mixtures, one for each tied state."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, override

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import GAUSSIAN_BATCH_SIZE, Scorer, ScoringArrays
from xenophone.arrays import Bools, Floats, Ints, compute_offsets, concatenate_ranges
from xenophone.components import Component, stored_as
from xenophone.files.errors import InputError

ACOUSTIC_SCALE = 0.1  # frames overlap, so their densities overestimate the evidence
SUM_STATE_GAUSSIAN_COUNT = 192  # samples that approximate a weighted sum of states
SMOOTHING_VARIANCE_FACTOR = 2.5  # on the mean variance of the speech states
# Quantisation steps far coarser than a byte allows cost no accuracy, and few distinct codes compress well.
MEAN_STEP = 0.15  # in units of a typical standard deviation
LOG_STEP = 0.15  # of a log variance or a log weight


@dataclass(frozen=True)
class Mixtures(Scorer, type_name="mixtures"):
    """A scorer with a mixture of diagonal Gaussians for each tied state.

    Attributes:
        offsets: Boundaries of each state's Gaussians, shape (state_count + 1,).
        weights: Mixture weights, shape (gaussian_count,).
        means: Shape (gaussian_count, feature_dim).
        variances: Shape (gaussian_count, feature_dim).
    """

    offsets: Ints
    weights: Floats
    means: Floats
    variances: Floats

    def __post_init__(self) -> None:
        """Convert the arrays to their stored precision, so that a resumed run equals an uninterrupted one."""
        object.__setattr__(self, "offsets", np.asarray(self.offsets, np.int32))
        for name in ("weights", "means", "variances"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

    @classmethod
    def from_single_gaussians(cls, means: Floats, variances: Floats) -> Self:
        """Create mixtures with one Gaussian for each state.

        Args:
            means: Shape (state_count, feature_dim).
            variances: Shape (state_count, feature_dim).

        Returns:
            The mixtures.
        """
        return cls(np.arange(len(means) + 1), np.ones(len(means)), means, variances)

    @property
    @override
    def scale(self) -> float:
        return ACOUSTIC_SCALE

    @property
    @override
    def state_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Ints:
        """The number of Gaussians of each state, shape (state_count,)."""
        return np.diff(self.offsets)

    @cached_property
    def state_indices(self) -> Ints:
        """The state of each Gaussian, shape (gaussian_count,)."""
        return np.repeat(np.arange(self.state_count), self.sizes)

    @cached_property
    def precisions(self) -> Floats:
        """The inverse variances, shape (gaussian_count, feature_dim)."""
        return 1 / self.variances

    @cached_property
    def natural_parameters(self) -> Floats:
        """The precisions, then the means times the precisions, shape (gaussian_count, 2 * feature_dim)."""
        return np.hstack([self.precisions, self.means * self.precisions])

    @cached_property
    def _scoring_terms(self) -> tuple[Floats, Floats]:
        """The terms and constants of ScoringArrays."""
        gaussian_count, feature_dim = self.means.shape
        terms = np.zeros((gaussian_count + GAUSSIAN_BATCH_SIZE, feature_dim, 2), np.float32)
        terms[:gaussian_count, :, 0] = scales = np.sqrt(0.5 * self.precisions)
        terms[:gaussian_count, :, 1] = -self.means * scales
        constants = np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances).sum(axis=1)
        return terms, np.pad(constants, (0, GAUSSIAN_BATCH_SIZE))

    @override
    def has_shape(self, state_count: int, feature_dim: int) -> bool:
        has_valid_shapes = self.means.shape == self.variances.shape == (len(self.weights), feature_dim)
        has_valid_offsets = (
            self.state_count == state_count and self.offsets[0] == 0 and self.offsets[-1] == len(self.weights)
        )
        return bool(has_valid_shapes and has_valid_offsets and (self.sizes > 0).all() and (self.variances > 0).all())

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        return ScoringArrays(np.ascontiguousarray(frames, np.float32), self.offsets, *self._scoring_terms)

    def sum_by_state(self, values: np.ndarray) -> np.ndarray:
        """Sum the rows of each state's Gaussians.

        Args:
            values: Shape (gaussian_count, ...).

        Returns:
            The sums, shape (state_count, ...).
        """
        return np.add.reduceat(values, self.offsets[:-1], axis=0)

    def normalise_weights(self) -> Self:
        """Return the mixtures with each state's weights scaled to sum to 1."""
        return replace(self, weights=self.weights / self.sum_by_state(self.weights)[self.state_indices])

    @cached_property
    def collapsed(self) -> Self:
        """One Gaussian for each state, with the mean and variance of its mixture."""
        weights = self.weights[:, None]
        means = self.sum_by_state(weights * self.means)
        return self.from_single_gaussians(
            means, self.sum_by_state(weights * (self.variances + (self.means - means[self.state_indices]) ** 2))
        )

    def regroup_gaussians(self, gaussian_indices: Ints, sizes: Ints, weights: Floats | None = None) -> Self:
        """Build new states from existing Gaussians.

        Args:
            gaussian_indices: Gaussians of the new states in order, shape (sum(sizes),).
            sizes: Number of Gaussians of each new state.
            weights: New weights, shape (sum(sizes),), or None for the existing ones.

        Returns:
            The mixtures, with normalised weights.
        """
        weights = self.weights[gaussian_indices] if weights is None else weights
        return type(self)(
            compute_offsets(sizes), weights, self.means[gaussian_indices], self.variances[gaussian_indices]
        ).normalise_weights()

    def select_states(self, states: Ints) -> Self:
        """Copy the mixtures of some states.

        Args:
            states: State indices, which may repeat.

        Returns:
            Mixtures with one state for each index.
        """
        return self.regroup_gaussians(concatenate_ranges(self.offsets[states], self.sizes[states]), self.sizes[states])

    def rank_gaussians(self, scores: Floats) -> Ints:
        """Rank the Gaussians within each state.

        Args:
            scores: Shape (gaussian_count,).

        Returns:
            The rank of each Gaussian, 0 for the highest score of its state, shape (gaussian_count,).
        """
        ranks = np.empty(len(scores), np.int64)
        ranks[np.lexsort((-scores, self.state_indices))] = np.arange(len(scores)) - self.offsets[self.state_indices]
        return ranks

    def prune_gaussians(self, keep_mask: np.ndarray) -> Self:
        """Remove Gaussians, but never the one with the largest weight in its state.

        Args:
            keep_mask: Whether to retain each Gaussian, shape (gaussian_count,).

        Returns:
            The pruned mixtures, with normalised weights.
        """
        retained_indices = np.flatnonzero(keep_mask | (self.rank_gaussians(self.weights) == 0))
        return self.regroup_gaussians(
            retained_indices, np.bincount(self.state_indices[retained_indices], minlength=self.state_count)
        )

    @override
    def append_sum_state(self, weights: Floats) -> Self:
        """Append a mixture of collapsed states, sampled at even intervals of their cumulative weights."""
        sampled_states = np.searchsorted(
            np.cumsum(weights) / weights.sum(), (np.arange(SUM_STATE_GAUSSIAN_COUNT) + 0.5) / SUM_STATE_GAUSSIAN_COUNT
        )
        states, counts = np.unique(sampled_states, return_counts=True)
        return type(self)(
            np.append(self.offsets, self.offsets[-1] + len(states)),
            np.append(self.weights, weights.sum() * counts / SUM_STATE_GAUSSIAN_COUNT),
            np.vstack([self.means, self.collapsed.means[states]]),
            np.vstack([self.variances, self.collapsed.variances[states]]),
        )

    @override
    def smooth_states(self, speech_mask: Bools, occupancy: Floats) -> Self:
        """Collapse each speech state to one Gaussian, and tie all variances so that the broadest state does not win."""
        variance = SMOOTHING_VARIANCE_FACTOR * np.average(
            self.collapsed.variances[speech_mask], axis=0, weights=occupancy[speech_mask] + 1
        )
        pruned = self.prune_gaussians(~speech_mask[self.state_indices])
        means = np.where(
            speech_mask[pruned.state_indices, None], self.collapsed.means[pruned.state_indices], pruned.means
        )
        return replace(pruned, means=means, variances=np.tile(variance, (len(means), 1)))

    def equalise_variances(self, speech_mask: Bools, fraction: float) -> Self:
        """Interpolate the log variances of speech towards their mean.

        On an unseen speaker, a state would otherwise score highest merely because its variances are large.

        Args:
            speech_mask: Whether each state belongs to a speech phone, shape (state_count,).
            fraction: From 0 (no change) to 1 (equal variances).

        Returns:
            The mixtures with the new variances.
        """
        variances, gaussian_mask = self.variances.copy(), speech_mask[self.state_indices]
        variances[gaussian_mask] *= (
            np.exp(np.log(variances[gaussian_mask]).mean(axis=0)) / variances[gaussian_mask]
        ) ** fraction
        return replace(self, variances=variances)

    @override
    def to_export_form(self) -> QuantisedMixtures:
        values = np.vstack([self.means.T, np.log(self.variances.T), np.log(self.weights)])
        target_steps = np.full(len(values), LOG_STEP)
        target_steps[: len(values) // 2] = MEAN_STEP * np.sqrt(np.quantile(self.variances, 0.25, axis=0))
        min_values, step_sizes = (
            values.min(axis=1),
            np.maximum(target_steps, np.ptp(values, axis=1) / 255).astype(np.float32),
        )
        codes = np.round((values - min_values[:, None]) / step_sizes[:, None]).astype(np.uint8, order="C")
        return QuantisedMixtures(self.offsets, codes, min_values, step_sizes)


@dataclass(frozen=True)
class QuantisedMixtures(Component, type_name="quantised"):
    """Mixtures as an exported model stores them, with one byte for each value.

    Attributes:
        offsets: Boundaries of each state's Gaussians, shape (state_count + 1,).
        codes: Means, log variances and log weight, shape (2 * feature_dim + 1, gaussian_count).
        min_values: Value of code 0 in each row, shape (2 * feature_dim + 1,).
        step_sizes: Quantisation step of each row, shape (2 * feature_dim + 1,).
    """

    offsets: Ints
    codes: Ints
    min_values: Floats = field(metadata=stored_as("lows"))
    step_sizes: Floats = field(metadata=stored_as("steps"))

    @override
    def finish_loading(self) -> Mixtures:
        values, feature_dim = self.codes.T * self.step_sizes + self.min_values, len(self.codes) // 2
        return Mixtures(
            self.offsets, np.exp(values[:, -1]), values[:, :feature_dim], np.exp(values[:, feature_dim:-1])
        ).normalise_weights()


def get_mixtures(model: AcousticModel) -> Mixtures:
    """Get a model's scorer, for methods that are defined only on diagonal Gaussians.

    Args:
        model: Any acoustic model.

    Returns:
        The mixtures.

    Raises:
        InputError: If the scorer has another type.
    """
    if not isinstance(model.scorer, Mixtures):
        raise InputError(
            f"This needs a model of diagonal Gaussian mixtures, but its scorer is {model.scorer.type_name}."
        )
    return model.scorer
