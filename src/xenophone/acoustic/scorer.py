"""The scorer interface between any acoustic model and the search, and the kernels that score diagonal Gaussians."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, override

import numpy as np

from xenophone.arrays import Bools, Floats, Ints
from xenophone.components import Component
from xenophone.kernels import compile_kernel
from xenophone.simd import (
    LANE_COUNT,
    add_vectors,
    broadcast_element,
    broadcast_scalar,
    compute_exp,
    compute_log,
    compute_maximum,
    load_vector,
    multiply_add,
    store_vector,
    subtract_vectors,
)

GAUSSIAN_BATCH_SIZE = 4  # Gaussians scored together, to fill the multiply-add pipeline
PATH_BLOCK_FRAMES = 128  # scored at once by compute_path_scores


class ScoringArrays(NamedTuple):
    """Frames and diagonal Gaussians, from which the search computes the scores of active states only.

    Attributes:
        frames: Features, shape (frame_count, feature_dim). Without Gaussians, the log-likelihoods, shape
            (frame_count, state_count).
        offsets: Boundaries of each state's Gaussians, shape (state_count + 1,).
        terms: Scale and shift, shape (gaussian_count + GAUSSIAN_BATCH_SIZE, feature_dim, 2). The exponent is the sum
            of -(scale * x + shift)².
        constants: Log weight plus log normaliser, shape (gaussian_count + GAUSSIAN_BATCH_SIZE,); empty without
            Gaussians.
    """

    frames: Floats
    offsets: Ints
    terms: Floats
    constants: Floats


class Scorer(Component, ABC):
    """Computes state scores from features.

    A subclass is a frozen dataclass, and must implement only `state_count` and `prepare_scoring`.

    Attributes:
        describes_phones: Whether `extend_phone_set` can add phones that were not seen in training.
    """

    describes_phones: ClassVar[bool] = False

    @property
    def scale(self) -> float:
        """The acoustic scale: the factor that turns scores into calibrated log probabilities."""
        return 1.0

    @property
    def boundary_weight(self) -> float:
        """The aligner's weight for the scores near a phone boundary, relative to the spectral change."""
        return 0.2

    @property
    @abstractmethod
    def state_count(self) -> int:
        """The number of tied states."""

    @abstractmethod
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        """Prepare frames for the search.

        Args:
            frames: Features, shape (frame_count, feature_dim).

        Returns:
            The frames with the Gaussians, or all scores as `wrap_score_table` gives them.
        """

    def has_shape(self, state_count: int, feature_dim: int) -> bool:
        """Check the arrays against the size of a model.

        Args:
            state_count: Expected number of tied states.
            feature_dim: Expected number of values in a frame.

        Returns:
            Whether the arrays are consistent with both.
        """
        return self.state_count == state_count

    def extend_phone_set(self, phones: Sequence[str]) -> Scorer:
        """Append states for phones that were not seen in training.

        Args:
            phones: IPA phones. Each gets as many states as the existing phones have.

        Returns:
            The extended scorer.

        Raises:
            NotImplementedError: Unless describes_phones is true.
        """
        raise NotImplementedError

    def append_sum_state(self, weights: Floats) -> Scorer:
        """Append a state whose likelihood is a weighted sum of those of the other states.

        Args:
            weights: Weight of each state, shape (state_count,).

        Returns:
            The scorer with one more state.
        """
        return _SumStateScorer(self, weights)

    def smooth_states(self, speech_mask: Bools, occupancy: Floats) -> Scorer:
        """Smooth the states for a first pass over an unseen speaker.

        Args:
            speech_mask: Whether each state belongs to a speech phone, shape (state_count,).
            occupancy: Training frames of each state, shape (state_count,).

        Returns:
            The smoothed scorer; by default, this one.
        """
        return self

    def to_export_form(self) -> Any:
        """Return the component that an exported model stores for this scorer."""
        return self


@dataclass(frozen=True)
class _SumStateScorer(Scorer):
    """Appends to the states of inner their weighted sum."""

    inner: Scorer
    weights: Floats

    @property
    @override
    def scale(self) -> float:
        return self.inner.scale

    @property
    @override
    def boundary_weight(self) -> float:
        return self.inner.boundary_weight

    @property
    @override
    def state_count(self) -> int:
        return self.inner.state_count + 1

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        scores = compute_log_likelihoods(self.inner, frames)
        max_scores = scores.max(axis=1, keepdims=True)
        return wrap_score_table(
            np.hstack([scores, max_scores + np.log(np.exp(scores - max_scores) @ self.weights[:, None])])
        )


@dataclass(frozen=True)
class PrecomputedScorer(Scorer):
    """Takes the log-likelihoods of another scorer as its frames, so that several searches compute them once.

    Attributes:
        inner: The scorer that computed them.
    """

    inner: Scorer

    @property
    @override
    def scale(self) -> float:
        return self.inner.scale

    @property
    @override
    def state_count(self) -> int:
        return self.inner.state_count

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        return wrap_score_table(frames)


def wrap_score_table(log_likelihoods: Floats) -> ScoringArrays:
    """Wrap the scores of a model that computes all of them itself.

    Args:
        log_likelihoods: Shape (frame_count, state_count).

    Returns:
        Scoring arrays without Gaussians.
    """
    table = np.ascontiguousarray(log_likelihoods, np.float32)
    offsets = np.zeros(table.shape[1] + 1, np.int32)
    return ScoringArrays(table, offsets, np.empty((0, 0, 2), np.float32), np.empty(0, np.float32))


def allocate_block_buffers(scoring: ScoringArrays) -> tuple[Floats, Floats]:
    """Allocate the work arrays of `score_block`.

    Args:
        scoring: Frames and Gaussians to be scored.

    Returns:
        A buffer for one block of frames, shape (feature_dim, LANE_COUNT), and one for the Gaussians of the largest
        mixture, shape (max_gaussian_count + GAUSSIAN_BATCH_SIZE, LANE_COUNT).
    """
    max_gaussian_count = int(np.diff(scoring.offsets).max())
    return np.zeros((scoring.frames.shape[1], LANE_COUNT), np.float32), np.empty(
        (max_gaussian_count + GAUSSIAN_BATCH_SIZE, LANE_COUNT), np.float32
    )


@compile_kernel
def gather_block(frames: Floats, start: int, block: Floats) -> None:
    """Transpose up to LANE_COUNT consecutive frames into a block.

    Args:
        frames: Shape (frame_count, feature_dim).
        start: Index of the first frame.
        block: Output, shape (feature_dim, LANE_COUNT). Lanes beyond the last frame are left unchanged.
    """
    for lane in range(min(LANE_COUNT, len(frames) - start)):
        for dimension in range(frames.shape[1]):
            block[dimension, lane] = frames[start + lane, dimension]


@compile_kernel
def score_block(
    scoring: ScoringArrays, block: Floats, state: int, relative_likelihoods: Floats, scores: Floats, row: int
) -> None:
    """Compute one state's log-likelihoods on a block of frames.

    Args:
        scoring: The Gaussians. If there are none, block already holds the scores.
        block: Frames from `gather_block`, shape (feature_dim, LANE_COUNT).
        state: Index of the tied state.
        relative_likelihoods: Output: a row for each Gaussian, with its weighted likelihoods relative to the best one's.
        scores: Output, shape (row_count, LANE_COUNT).
        row: Row of scores that receives the log-likelihoods.
    """
    terms, constants = scoring.terms, scoring.constants
    if len(constants) == 0:
        store_vector(scores, row * LANE_COUNT, load_vector(block, state * LANE_COUNT))
        return
    first_gaussian, gaussian_count = scoring.offsets[state], scoring.offsets[state + 1] - scoring.offsets[state]
    stride = 2 * len(block)
    for member in range(0, gaussian_count, GAUSSIAN_BATCH_SIZE):
        gaussian = first_gaussian + member
        sum0 = sum1 = sum2 = sum3 = broadcast_scalar(0.0)
        for dimension in range(len(block)):
            x, index = load_vector(block, dimension * LANE_COUNT), gaussian * stride + 2 * dimension
            z0 = multiply_add(x, broadcast_element(terms, index), broadcast_element(terms, index + 1))
            z1 = multiply_add(x, broadcast_element(terms, index + stride), broadcast_element(terms, index + stride + 1))
            z2 = multiply_add(
                x, broadcast_element(terms, index + 2 * stride), broadcast_element(terms, index + 2 * stride + 1)
            )
            z3 = multiply_add(
                x, broadcast_element(terms, index + 3 * stride), broadcast_element(terms, index + 3 * stride + 1)
            )
            sum0, sum1 = multiply_add(z0, z0, sum0), multiply_add(z1, z1, sum1)
            sum2, sum3 = multiply_add(z2, z2, sum2), multiply_add(z3, z3, sum3)
        store_vector(
            relative_likelihoods, member * LANE_COUNT, subtract_vectors(broadcast_element(constants, gaussian), sum0)
        )
        store_vector(
            relative_likelihoods,
            (member + 1) * LANE_COUNT,
            subtract_vectors(broadcast_element(constants, gaussian + 1), sum1),
        )
        store_vector(
            relative_likelihoods,
            (member + 2) * LANE_COUNT,
            subtract_vectors(broadcast_element(constants, gaussian + 2), sum2),
        )
        store_vector(
            relative_likelihoods,
            (member + 3) * LANE_COUNT,
            subtract_vectors(broadcast_element(constants, gaussian + 3), sum3),
        )
    max_score, total = load_vector(relative_likelihoods, 0), broadcast_scalar(0.0)
    for member in range(1, gaussian_count):
        max_score = compute_maximum(max_score, load_vector(relative_likelihoods, member * LANE_COUNT))
    for member in range(gaussian_count):
        likelihood = compute_exp(subtract_vectors(load_vector(relative_likelihoods, member * LANE_COUNT), max_score))
        store_vector(relative_likelihoods, member * LANE_COUNT, likelihood)
        total = add_vectors(total, likelihood)
    store_vector(scores, row * LANE_COUNT, add_vectors(max_score, compute_log(total)))


@compile_kernel
def _score_states(
    scoring: ScoringArrays, states: Ints, block: Floats, relative_likelihoods: Floats, scores: Floats
) -> None:
    """Fill scores, shape (block_count, len(states), LANE_COUNT), with the log-likelihoods of states."""
    for index in range(len(scores)):
        gather_block(scoring.frames, index * LANE_COUNT, block)
        for row in range(len(states)):
            score_block(scoring, block, np.int64(states[row]), relative_likelihoods, scores[index], row)


def compute_log_likelihoods(scorer: Scorer, frames: Floats, states: Ints | None = None) -> Floats:
    """Score frames in several states.

    Args:
        scorer: Any scorer.
        frames: Features, shape (frame_count, feature_dim).
        states: Indices of the tied states to score, or None for all.

    Returns:
        The log-likelihoods, with a row for each frame and a column for each selected state.
    """
    selected_states = np.arange(scorer.state_count) if states is None else states.astype(np.int64)
    scoring = scorer.prepare_scoring(frames)
    if not len(scoring.constants):
        return scoring.frames if states is None else scoring.frames[:, selected_states]
    scores = np.empty((-(-len(frames) // LANE_COUNT), len(selected_states), LANE_COUNT), np.float32)
    _score_states(scoring, selected_states, *allocate_block_buffers(scoring), scores)
    return scores.transpose(0, 2, 1).reshape(-1, len(selected_states))[: len(frames)]


def compute_path_scores(scorer: Scorer, frames: Floats, states: Ints) -> Floats:
    """Score each frame in its aligned state.

    Args:
        scorer: Any scorer.
        frames: Features, shape (frame_count, feature_dim).
        states: Tied state of each frame, shape (frame_count,).

    Returns:
        The log-likelihoods, shape (frame_count,).
    """
    scores = np.empty(len(frames))
    for start in range(0, len(frames), PATH_BLOCK_FRAMES):
        block = slice(start, start + PATH_BLOCK_FRAMES)
        unique_states, column_indices = np.unique(states[block], return_inverse=True)
        scores[block] = compute_log_likelihoods(scorer, frames[block], unique_states)[
            np.arange(len(column_indices)), column_indices
        ]
    return scores
