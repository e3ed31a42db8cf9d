"""Maximum-likelihood linear transforms of features: fMLLR for a speaker, MLLT for a model."""

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Posteriors, sum_by_frame
from xenophone.arrays import Floats
from xenophone.kernels import compile_kernel

BLOCK_ROWS = 512  # vectors whose pairwise products are computed at once
SWEEP_COUNT = 10  # updates of each row of an fMLLR transform
PRIOR_FRAMES = 130.0  # weight of the prior, which favours the identity transform
BIAS_PRIOR_FRAMES = 25.0  # weight of the prior on the bias column
# This many frames of a speaker halve the prior's weight, so that enough speech can move an outlying speaker far.
PRIOR_HALVING_FRAMES = 600.0


def compute_weighted_scatters(vectors: Floats, weights: Floats) -> Floats:
    """Compute, for each column w of weights, the sum of w v vᵀ over the rows v of vectors.

    Args:
        vectors: Shape (row_count, size).
        weights: Shape (row_count, column_count).

    Returns:
        The scatter matrices, shape (column_count, size, size).
    """
    size = vectors.shape[1]
    rows, columns = np.triu_indices(size)
    packed, products = np.zeros((len(rows), weights.shape[1])), np.empty((len(rows), BLOCK_ROWS), np.float32)
    for start in range(0, len(vectors), BLOCK_ROWS):
        block = np.ascontiguousarray(vectors[start : start + BLOCK_ROWS].T, np.float32)
        _compute_pair_products(block, products)
        packed += products[:, : block.shape[1]] @ weights[start : start + BLOCK_ROWS]
    scatters = np.empty((weights.shape[1], size, size))
    scatters[:, rows, columns] = scatters[:, columns, rows] = packed.T
    return scatters


@compile_kernel
def _compute_pair_products(block: Floats, products: Floats) -> None:
    """Fill products with the elementwise product of each pair of rows of block, in the order of `triu_indices`."""
    pair = 0
    for row in range(len(block)):
        for column in range(row, len(block)):
            for frame in range(block.shape[1]):
                products[pair, frame] = block[row, frame] * block[column, frame]
            pair += 1


@compile_kernel
def _update_rows(
    inverses: Floats,
    targets: Floats,
    count: float,
    sweep_count: int,
    transform: Floats,
    cofactors: Floats,
    work_buffer: Floats,
) -> None:
    """Apply Gales' row-by-row update in place. cofactors tracks the transposed inverse of the square submatrix."""
    size, width = transform.shape
    direction, pivot = work_buffer[0], work_buffer[1]
    for step in range(sweep_count * size):
        row, square, cross = step % size, 0.0, 0.0
        for column in range(width):
            total = 0.0
            for other in range(size):
                total += inverses[row, column, other] * cofactors[row, other]
            direction[column] = total
        for column in range(size):
            square += direction[column] * cofactors[row, column]
            cross += targets[row, column] * cofactors[row, column]
        step_size = (np.sqrt(cross * cross + 4 * square * count) - cross) / (2 * square)
        for column in range(width):
            transform[row, column] = step_size * direction[column] + targets[row, column]
        for column in range(size):
            cofactors[row, column] /= step_size * square + cross
            pivot[column] = cofactors[row, column]
        for other in range(size):
            overlap = 0.0
            for column in range(size if other != row else 0):
                overlap += transform[row, column] * cofactors[other, column]
            for column in range(size):
                cofactors[other, column] -= overlap * pivot[column]


def optimise_transform(
    scatters: Floats, linear_terms: Floats, frame_count: float, initial_transform: Floats, sweep_count: int
) -> Floats:
    """Maximise frame_count * log det W plus the sum over the rows w of W of (w · linear - w scatter wᵀ / 2).

    Args:
        scatters: Quadratic statistics of each row, shape (size, width, width). width is size + 1 with a bias column.
        linear_terms: Linear statistics of each row, shape (size, width).
        frame_count: Weight of the log determinant.
        initial_transform: Starting point, shape (size, width).
        sweep_count: Number of updates of each row.

    Returns:
        The transform W, shape (size, width), or initial_transform if the result is not finite.
    """
    inverses, transform = np.linalg.inv(scatters), initial_transform.astype(np.float64)
    cofactors = np.ascontiguousarray(np.linalg.inv(transform[:, : len(initial_transform)]).T)
    targets = np.einsum("rij,rj->ri", inverses, linear_terms)
    _update_rows(
        inverses,
        targets,
        float(frame_count),
        sweep_count,
        transform,
        cofactors,
        np.empty((2, initial_transform.shape[1])),
    )
    return transform if np.isfinite(transform).all() else initial_transform


def create_identity_transforms(transform_count: int, feature_dim: int) -> Floats:
    """Create affine transforms that change nothing.

    Args:
        transform_count: Number of transforms.
        feature_dim: Number of values in a frame.

    Returns:
        The transforms, shape (transform_count, feature_dim, feature_dim + 1).
    """
    return np.tile(np.eye(feature_dim, feature_dim + 1, dtype=np.float32), (transform_count, 1, 1))


def estimate_fmllr(
    mixtures: Mixtures,
    occupancy: Floats,
    frames: Floats,
    gaussian_posteriors: Posteriors,
    spans: list[slice],
    initial_transforms: Floats | None = None,
    prior_frames: float = PRIOR_FRAMES,
) -> Floats:
    """Estimate an fMLLR transform for each span of frames. With little data it remains near the identity.

    Args:
        mixtures: The target mixtures.
        occupancy: Training frames of each state, shape (state_count,).
        frames: Untransformed features, shape (frame_count, feature_dim).
        gaussian_posteriors: Gaussian posteriors of frames.
        spans: Frame range of each speaker group.
        initial_transforms: Starting points, or None for the identity.
        prior_frames: Weight of the prior, in frames.

    Returns:
        The transforms, shape (len(spans), feature_dim, feature_dim + 1), with the bias in the last column.
    """
    feature_dim = frames.shape[1]
    transforms = (
        create_identity_transforms(len(spans), feature_dim) if initial_transforms is None else initial_transforms.copy()
    )
    sums = sum_by_frame(gaussian_posteriors, mixtures.natural_parameters, len(frames))
    prior_scatters = _compute_prior_scatters(mixtures, occupancy, prior_frames)
    identity = np.eye(feature_dim, feature_dim + 1)
    prior_linear = np.einsum("rij,rj->ri", prior_scatters, identity) - prior_frames * identity
    for index, span in enumerate(spans):
        aligned_mask = sums[span, 0] > 0
        weights, extended_frames = (
            sums[span][aligned_mask],
            np.pad(frames[span][aligned_mask], ((0, 0), (0, 1)), constant_values=1),
        )
        count = weights[:, 0].sum()
        prior_weight = PRIOR_HALVING_FRAMES / (PRIOR_HALVING_FRAMES + count)
        scatters = (
            compute_weighted_scatters(extended_frames, weights[:, 1 : 1 + feature_dim]) + prior_weight * prior_scatters
        )
        linear_terms = weights[:, 1 + feature_dim :].T @ extended_frames + prior_weight * prior_linear
        transforms[index] = optimise_transform(
            scatters, linear_terms, float(count + prior_weight * prior_frames), transforms[index], SWEEP_COUNT
        )
    return transforms


def _compute_prior_scatters(mixtures: Mixtures, occupancy: Floats, frame_count: float) -> Floats:
    """Return the expected scatters of frame_count frames drawn from mixtures, with uncorrelated dimensions."""
    weights = (occupancy[mixtures.state_indices] + 1) * mixtures.weights
    weights /= weights.sum()
    second_moments = weights @ (mixtures.variances + mixtures.means**2)
    diagonal = np.diag(np.append(frame_count * second_moments, BIAS_PRIOR_FRAMES))
    return (weights @ mixtures.precisions)[:, None, None] * diagonal


def compute_mllt_scatters(mixtures: Mixtures, frames: Floats, gaussian_posteriors: Posteriors) -> Floats:
    """Accumulate the statistics for MLLT: the scatter of frames around their Gaussians' means.

    Args:
        mixtures: The model's mixtures.
        frames: Features, shape (frame_count, feature_dim).
        gaussian_posteriors: Gaussian posteriors of frames.

    Returns:
        A precision-weighted scatter matrix for each dimension, shape (feature_dim, feature_dim, feature_dim).
    """
    residuals = frames[gaussian_posteriors.frame_indices] - mixtures.means[gaussian_posteriors.group_indices]
    return compute_weighted_scatters(
        residuals, mixtures.precisions[gaussian_posteriors.group_indices] * gaussian_posteriors.weights[:, None]
    )


def estimate_mllt(scatters: Floats, frame_count: float) -> Floats:
    """Estimate the linear transform under which diagonal covariances fit best.

    Args:
        scatters: Result of `compute_mllt_scatters`, or a sum of such results.
        frame_count: Total weight of the frames in scatters.

    Returns:
        The transform, shape (feature_dim, feature_dim).
    """
    identity = np.eye(len(scatters))
    scales = np.einsum("rii->ri", scatters)[:, :, None] / frame_count + 1e-6
    smoothed_scatters = scatters + PRIOR_FRAMES * scales * identity
    return optimise_transform(smoothed_scatters, np.zeros_like(identity), frame_count + PRIOR_FRAMES, identity, 40)
