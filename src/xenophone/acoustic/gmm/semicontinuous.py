"""Semi-continuous states: each is a set of weights over one shared codebook of full-covariance Gaussians."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np

from xenophone.acoustic.gmm.mixtures import ACOUSTIC_SCALE
from xenophone.acoustic.scorer import Scorer, ScoringArrays, wrap_score_table
from xenophone.arrays import Floats, Ints
from xenophone.components import stored_as

BLOCK_FRAMES = 2048  # scored at once, so that their quadratic terms fit in the processor's cache


def compute_quadratic_terms(frames: Floats) -> Floats:
    """Compute the upper triangle of [1, x][1, x]ᵀ for each frame x, in which a full-covariance exponent is linear.

    Args:
        frames: Features, shape (frame_count, feature_dim).

    Returns:
        The terms, shape (frame_count, (feature_dim + 1) * (feature_dim + 2) / 2).
    """
    padded = np.vstack([np.ones(len(frames), np.float32), frames.T], dtype=np.float32)
    terms, start = np.empty((len(padded) * (len(padded) + 1) // 2, len(frames)), np.float32), 0
    for index, row in enumerate(padded):
        np.multiply(row, padded[index:], out=terms[start : start + len(padded) - index])
        start += len(padded) - index
    return terms.T


def build_sparse_matrix(values: Floats, column_indices: Ints, column_count: int) -> Any:
    """Build a CSR matrix with the same number of entries in every row.

    Args:
        values: Shape (row_count, entry_count).
        column_indices: Column of each value, shape (row_count, entry_count).
        column_count: Number of columns.

    Returns:
        A scipy csr_array, shape (row_count, column_count).
    """
    from scipy.sparse import csr_array

    row_offsets = np.arange(len(values) + 1) * values.shape[1]
    return csr_array((values.ravel(), column_indices.ravel(), row_offsets), shape=(len(values), column_count))


@dataclass(frozen=True)
class SemiContinuous(Scorer, type_name="semicontinuous"):
    """A scorer whose states share one codebook of full-covariance Gaussians.

    Attributes:
        means: Shape (codebook_size, feature_dim).
        covariances: Shape (codebook_size, feature_dim, feature_dim).
        weights: Positive mixture weights, shape (codebook_size, state_count). Each column sums to 1.
        top_gaussian_count: Number of best Gaussians that contribute to a frame's scores.
    """

    means: Floats
    covariances: Floats
    weights: Floats
    top_gaussian_count: int = field(default=8, metadata=stored_as("best"))

    def __post_init__(self) -> None:
        """Convert the arrays to contiguous float32."""
        for name in ("means", "covariances", "weights"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

    @property
    @override
    def scale(self) -> float:
        return ACOUSTIC_SCALE

    @property
    @override
    def state_count(self) -> int:
        return int(self.weights.shape[1])

    @override
    def has_shape(self, state_count: int, feature_dim: int) -> bool:
        codebook_size = len(self.means)
        shapes = self.means.shape, self.covariances.shape, self.weights.shape
        return shapes == (
            (codebook_size, feature_dim),
            (codebook_size, feature_dim, feature_dim),
            (codebook_size, state_count),
        )

    @cached_property
    def _coefficients(self) -> Floats:
        """The matrix that maps quadratic terms to log densities, shape (term_count, codebook_size)."""
        covariances, size = self.covariances.astype(np.float64), self.means.shape[1] + 1
        quadratic_forms = np.empty((len(self.means), size, size))
        quadratic_forms[:, 1:, 1:] = precisions = np.linalg.inv(covariances)
        quadratic_forms[:, 0, 1:] = -np.einsum("kij,kj->ki", precisions, self.means)
        quadratic_forms[:, 0, 0] = np.linalg.slogdet(2 * np.pi * covariances)[1] - (
            quadratic_forms[:, 0, 1:] * self.means
        ).sum(axis=1)
        rows, columns = np.triu_indices(size)
        return np.ascontiguousarray(
            (quadratic_forms[:, rows, columns] * np.where(rows == columns, -0.5, -1)).T, np.float32
        )

    def find_top_gaussians(self, terms: Floats) -> tuple[Ints, Floats, Floats]:
        """Find the best Gaussians of each frame.

        Args:
            terms: Result of `compute_quadratic_terms`.

        Returns:
            The codebook indices, best first, and their densities relative to the best, both with shape
            (frame_count, min(top_gaussian_count, codebook_size)); and the best log density, shape (frame_count, 1).
        """
        scores, frame_indices = terms @ self._coefficients, np.arange(len(terms))
        top_indices = np.empty((len(terms), min(self.top_gaussian_count, len(self.means))), np.int64)
        top_scores = np.empty(top_indices.shape, np.float32)
        for rank in range(top_indices.shape[1]):  # faster than argpartition
            top_indices[:, rank] = best_indices = scores.argmax(axis=1)
            top_scores[:, rank] = scores[frame_indices, best_indices]
            scores[frame_indices, best_indices] = -np.inf
        return top_indices, np.exp(np.maximum(top_scores - top_scores[:, :1], -40)), top_scores[:, :1]

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        tables = []
        for start in range(0, max(len(frames), 1), BLOCK_FRAMES):
            top_indices, densities, max_scores = self.find_top_gaussians(
                compute_quadratic_terms(frames[start : start + BLOCK_FRAMES])
            )
            table = build_sparse_matrix(densities, top_indices, len(self.means)) @ self.weights
            tables.append(np.add(np.log(table, out=table), max_scores, out=table))
        return wrap_score_table(tables[0] if len(tables) == 1 else np.concatenate(tables))
