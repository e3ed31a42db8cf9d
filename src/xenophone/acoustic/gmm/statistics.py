"""Gaussian posteriors of frames, and the sufficient statistics for re-estimation."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.scorer import ScoringArrays, allocate_block_buffers, score_block
from xenophone.arrays import Floats, Ints
from xenophone.kernels import compile_kernel
from xenophone.simd import LANE_COUNT

MIN_RELATIVE_POSTERIOR = 0.02  # relative to the best Gaussian's; smaller ones are negligible and cost time


class Posteriors(NamedTuple):
    """A sparse matrix of shape (frame_count, group_count), in coordinate format. A group is a state or a Gaussian.

    Attributes:
        frame_indices: Row of each entry, shape (entry_count,).
        group_indices: Column of each entry, shape (entry_count,).
        weights: Value of each entry, shape (entry_count,).
    """

    frame_indices: Ints
    group_indices: Ints
    weights: Floats

    @classmethod
    def from_path(cls, states: Ints, weights: Floats | None = None) -> Self:
        """Create posteriors from an alignment.

        Args:
            states: State of each frame, or -1 to omit the frame, shape (frame_count,).
            weights: Weight of each frame, shape (frame_count,); by default 1.

        Returns:
            One entry for each frame that has a state and a positive weight.
        """
        weights = np.ones(len(states), np.float32) if weights is None else weights
        frame_indices = np.flatnonzero((states >= 0) & (weights > 0))
        return cls(frame_indices, states[frame_indices].astype(np.int64), weights[frame_indices].astype(np.float32))

    def select_entries(self, selection: np.ndarray) -> Self:
        """Select or reorder entries.

        Args:
            selection: Entry indices, or a mask of shape (entry_count,).

        Returns:
            The selected entries.
        """
        return type(self)(self.frame_indices[selection], self.group_indices[selection], self.weights[selection])


@compile_kernel
def _fill_gaussian_posteriors(
    scoring: ScoringArrays,
    states: Posteriors,
    block: Floats,
    relative_likelihoods: Floats,
    scores: Floats,
    output: Posteriors,
) -> tuple[int, float]:
    """Fill output, and return its entry count, or -1 if it is too small, and the total log-likelihood.

    The entries of states must be sorted by state, so that each block of frames is scored on a single mixture.
    """
    start, entry_count, log_likelihood = 0, 0, 0.0
    while start < len(states.frame_indices):
        state, lane_count = states.group_indices[start], 0
        while (
            lane_count < LANE_COUNT
            and start + lane_count < len(states.frame_indices)
            and states.group_indices[start + lane_count] == state
        ):
            frame = states.frame_indices[start + lane_count]
            for dimension in range(len(block)):
                block[dimension, lane_count] = scoring.frames[frame, dimension]
            lane_count += 1
        score_block(scoring, block, state, relative_likelihoods, scores, np.int64(0))
        first_gaussian, gaussian_count = scoring.offsets[state], scoring.offsets[state + 1] - scoring.offsets[state]
        if entry_count + lane_count * gaussian_count >= len(output.frame_indices):
            return -1, 0.0
        for lane in range(lane_count):
            first_entry, total = entry_count, 0.0
            for member in range(gaussian_count):
                output.group_indices[entry_count], output.weights[entry_count] = (
                    first_gaussian + member,
                    relative_likelihoods[member, lane],
                )
                entry_count += relative_likelihoods[member, lane] > MIN_RELATIVE_POSTERIOR
            for entry in range(first_entry, entry_count):
                total += output.weights[entry]
            for entry in range(first_entry, entry_count):
                output.frame_indices[entry] = states.frame_indices[start + lane]
                output.weights[entry] *= states.weights[start + lane] / total
            log_likelihood += states.weights[start + lane] * scores[0, lane]
        start += lane_count
    return entry_count, log_likelihood


def compute_gaussian_posteriors(mixtures: Mixtures, frames: Floats, states: Posteriors) -> tuple[Posteriors, float]:
    """Distribute each frame's state posteriors among the Gaussians of those states.

    Args:
        mixtures: The model's mixtures.
        frames: Features, shape (frame_count, feature_dim).
        states: State posteriors of frames.

    Returns:
        The Gaussian posteriors, pruned at MIN_RELATIVE_POSTERIOR, and the total weighted log-likelihood.
    """
    scoring = mixtures.prepare_scoring(frames)
    sort_keys = states.group_indices.astype(np.min_scalar_type(mixtures.state_count))  # 16 bits get a radix sort
    sorted_states = states.select_entries(np.argsort(sort_keys, kind="stable"))
    capacity = 6 * len(sorted_states.frame_indices) + LANE_COUNT * int(mixtures.sizes.max())
    while True:
        output = Posteriors(np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.empty(capacity, np.float32))
        entry_count, log_likelihood = _fill_gaussian_posteriors(
            scoring, sorted_states, *allocate_block_buffers(scoring), np.empty((1, LANE_COUNT), np.float32), output
        )
        if entry_count >= 0:
            return Posteriors(*(column[:entry_count] for column in output)), log_likelihood
        capacity *= 2


@compile_kernel
def _add_rows(
    sum_indices: Ints, value_indices: Ints, weights: Floats, values: Floats, with_squares: bool, sums: Floats
) -> None:
    """For each entry, add its weight and its weighted row of values, optionally squared too, to a row of sums."""
    feature_dim = values.shape[1]
    for entry in range(len(sum_indices)):
        weight, source, total = weights[entry], values[value_indices[entry]], sums[sum_indices[entry]]
        total[0] += weight
        first_order, second_order = total[1 : 1 + feature_dim], total[1 + feature_dim :]
        for dimension in range(feature_dim):
            first_order[dimension] += weight * source[dimension]
        if with_squares:
            for dimension in range(feature_dim):
                second_order[dimension] += weight * source[dimension] * source[dimension]


def sum_by_group(posteriors: Posteriors, frames: Floats, group_count: int, with_squares: bool = True) -> Floats:
    """Accumulate the sufficient statistics of each group.

    Args:
        posteriors: State or Gaussian posteriors of frames.
        frames: Features, shape (frame_count, feature_dim).
        group_count: Number of states or Gaussians.
        with_squares: Whether to accumulate second-order statistics.

    Returns:
        A row for each group: its total weight, the weighted sum of its frames and, if with_squares, of their squares.
    """
    sums = np.zeros((group_count, 1 + (1 + with_squares) * frames.shape[1]), np.float32)
    _add_rows(posteriors.group_indices, posteriors.frame_indices, posteriors.weights, frames, with_squares, sums)
    return sums


def sum_by_frame(posteriors: Posteriors, values: Floats, frame_count: int) -> Floats:
    """Accumulate for each frame the posterior-weighted rows of its groups.

    Args:
        posteriors: State or Gaussian posteriors.
        values: A row for each group, shape (group_count, value_dim).
        frame_count: Number of frames.

    Returns:
        Each frame's total weight followed by its weighted sum, shape (frame_count, 1 + value_dim).
    """
    transposed = Posteriors(posteriors.group_indices, posteriors.frame_indices, posteriors.weights)
    return sum_by_group(transposed, values, frame_count, with_squares=False)


@dataclass(frozen=True)
class Moments:
    """A view of the statistics that `sum_by_group` returns.

    Attributes:
        sums: Shape (group_count, 1 + 2 * feature_dim).
    """

    sums: Floats

    @property
    def counts(self) -> Floats:
        """The total weight of each group, shape (group_count,)."""
        return self.sums[:, 0]

    @property
    def first(self) -> Floats:
        """The weighted sums of frames, shape (group_count, feature_dim)."""
        return self.sums[:, 1 : 1 + self.sums.shape[1] // 2]

    @property
    def second(self) -> Floats:
        """The weighted sums of squared frames, shape (group_count, feature_dim)."""
        return self.sums[:, 1 + self.sums.shape[1] // 2 :]

    def estimate_gaussians(self) -> tuple[Floats, Floats]:
        """Return the means and variances, each with shape (group_count, feature_dim), and zero for an empty group."""
        counts = np.maximum(self.counts, 1e-10)[:, None]
        means = self.first / counts
        return means, np.maximum(self.second / counts - means**2, 0)

    def pool_groups(self) -> Moments:
        """Return the statistics of all groups as one group, in float64."""
        return Moments(self.sums.sum(axis=0, keepdims=True, dtype=np.float64))
