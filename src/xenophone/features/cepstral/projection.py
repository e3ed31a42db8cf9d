"""Project cepstra to model features. Deltas and LDA are both a matrix over spliced frames."""

from itertools import pairwise

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.kernels import compile_kernel
from xenophone.simd import LANE_COUNT, broadcast_element, load_vector, multiply_add, store_vector

CONTEXT_FRAMES = 4  # spliced on each side of a frame
BLOCK_ROWS = 6  # rows multiplied together: as many accumulators as fit in the registers


def build_delta_projection(cepstrum_count: int) -> Floats:
    """Build the projection to static, delta and delta-delta features.

    Args:
        cepstrum_count: The number of coefficients per frame.

    Returns:
        Shape (3 * cepstrum_count, (2 * CONTEXT_FRAMES + 1) * cepstrum_count).
    """
    slope = np.arange(-2, 3) / 10
    taps = np.array([np.pad([1.0], CONTEXT_FRAMES), np.pad(slope, CONTEXT_FRAMES - 2), np.convolve(slope, slope)])
    return np.kron(taps, np.eye(cepstrum_count)).astype(np.float32)


def compute_context_indices(frame_offsets: Ints) -> Ints:
    """Compute the indices of the frames around each frame, repeating the edges of its utterance.

    Args:
        frame_offsets: The utterance boundaries, shape (utterance_count + 1,).

    Returns:
        Shape (frame_count, 2 * CONTEXT_FRAMES + 1).
    """
    window = np.arange(-CONTEXT_FRAMES, CONTEXT_FRAMES + 1)
    indices = np.arange(frame_offsets[-1])[:, None] + window
    edges = (frame_offsets[:, None] + window[:-1]).ravel().clip(0, frame_offsets[-1] - 1)
    utterance_indices = np.searchsorted(frame_offsets, edges, side="right") - 1
    indices[edges] = (edges[:, None] + window).clip(
        frame_offsets[utterance_indices, None], frame_offsets[utterance_indices + 1, None] - 1
    )
    return indices


def splice_frames(cepstra: Floats, context_indices: Ints) -> Floats:
    """Concatenate each frame with its context.

    Args:
        cepstra: Shape (frame_count, cepstrum_count).
        context_indices: Rows of compute_context_indices, shape (row_count, window_length).

    Returns:
        Shape (row_count, window_length * cepstrum_count).
    """
    return cepstra.take(context_indices, axis=0).reshape(
        len(context_indices), context_indices.shape[1] * cepstra.shape[1]
    )


@compile_kernel
def _multiply_windows(values: Floats, weights: Floats, row_count: int, out: Floats) -> None:
    """Multiply windows of successive rows of values by weights, without copying. The last row of weights is the bias.

    It reads and writes past the last row, and past each row's end into the next, which is written later.
    """
    stride, window_size, width, padded_width = values.shape[1], len(weights) - 1, out.shape[1], weights.shape[1]
    for row in range(0, row_count, BLOCK_ROWS):
        for column in range(padded_width - LANE_COUNT, -1, -LANE_COUNT):
            sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = load_vector(weights, window_size * padded_width + column)
            for index in range(window_size):
                weight, offset = load_vector(weights, index * padded_width + column), row * stride + index
                sum0 = multiply_add(broadcast_element(values, offset), weight, sum0)
                sum1 = multiply_add(broadcast_element(values, offset + stride), weight, sum1)
                sum2 = multiply_add(broadcast_element(values, offset + 2 * stride), weight, sum2)
                sum3 = multiply_add(broadcast_element(values, offset + 3 * stride), weight, sum3)
                sum4 = multiply_add(broadcast_element(values, offset + 4 * stride), weight, sum4)
                sum5 = multiply_add(broadcast_element(values, offset + 5 * stride), weight, sum5)
            offset = row * width + column
            store_vector(out, offset, sum0)
            store_vector(out, offset + width, sum1)
            store_vector(out, offset + 2 * width, sum2)
            store_vector(out, offset + 3 * width, sum3)
            store_vector(out, offset + 4 * width, sum4)
            store_vector(out, offset + 5 * width, sum5)


@compile_kernel
def _project_utterances(
    cepstra: Floats, frame_offsets: Ints, weights: Floats, padded_frames: Floats, out: Floats
) -> None:
    """Project each utterance. padded_frames is scratch space for one, with its first and last frames repeated."""
    for utterance in range(len(frame_offsets) - 1):
        start, stop = frame_offsets[utterance], frame_offsets[utterance + 1]
        for row in range(stop - start + 2 * CONTEXT_FRAMES if stop > start else 0):
            source = min(max(start + row - CONTEXT_FRAMES, start), stop - 1)
            for column in range(cepstra.shape[1]):
                padded_frames[row, column] = cepstra[source, column]
        _multiply_windows(padded_frames, weights, stop - start, out[start:])


def project_features(
    cepstra: Floats,
    frame_offsets: Ints,
    projection: Floats,
    speaker_group_offsets: Ints | None = None,
    transforms: Floats | None = None,
) -> Floats:
    """Splice and project frames, and optionally apply speaker transforms at no further cost.

    Args:
        cepstra: Shape (frame_count, cepstrum_count).
        frame_offsets: The utterance boundaries, shape (utterance_count + 1,).
        projection: Shape (dimension, (2 * CONTEXT_FRAMES + 1) * cepstrum_count). If it is empty, cepstra is returned.
        speaker_group_offsets: The first utterance of each group and the utterance count, shape (group_count + 1,).
        transforms: One affine transform per group, shape (group_count, dimension, dimension + 1).

    Returns:
        Shape (frame_count, dimension).
    """
    if not projection.size:
        return cepstra
    dimension, frame_offsets = len(projection), np.ascontiguousarray(frame_offsets, np.int64)
    if speaker_group_offsets is None or transforms is None:
        speaker_group_offsets, transforms = (
            np.array([0, len(frame_offsets) - 1]),
            np.eye(dimension, dimension + 1, dtype=np.float32)[None],
        )
    weights = np.zeros((projection.shape[1] + 1, dimension + -dimension % LANE_COUNT), np.float32)
    padded_frames = np.zeros(
        (np.diff(frame_offsets).max() + 2 * CONTEXT_FRAMES + BLOCK_ROWS, cepstra.shape[1]), np.float32
    )
    cepstra, out = (
        np.ascontiguousarray(cepstra, np.float32),
        np.empty((len(cepstra) + BLOCK_ROWS + LANE_COUNT, dimension), np.float32),
    )
    for (start, stop), transform in zip(pairwise(speaker_group_offsets), transforms, strict=True):
        weights[:-1, :dimension], weights[-1, :dimension] = (transform[:, :-1] @ projection).T, transform[:, -1]
        _project_utterances(cepstra, frame_offsets[start : stop + 1], weights, padded_frames, out)
    return out[: len(cepstra)]


def apply_transforms(frames: Floats, spans: list[slice], transforms: Floats | None) -> Floats:
    """Apply an affine transform to each span of frames.

    Args:
        frames: Shape (frame_count, dimension).
        spans: Slices that together cover all the frames.
        transforms: Shape (len(spans), dimension, dimension + 1), or None to return frames unchanged.

    Returns:
        The transformed frames, of the same shape.
    """
    if transforms is None:
        return frames
    adapted = np.empty_like(frames)
    for span, transform in zip(spans, transforms, strict=True):
        np.matmul(frames[span], transform[:, :-1].T, out=adapted[span])
        adapted[span] += transform[:, -1]
    return adapted
