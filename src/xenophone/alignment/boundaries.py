"""Refine phone boundaries to their posterior medians over all nearby paths through the same state sequence."""

from itertools import pairwise

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.kernels import compile_kernel
from xenophone.search.alignment import Alignment

MAX_SHIFT_SECONDS = 0.08  # distance that a boundary may move
CHANGE_WEIGHT = 2.0  # of the spectral change at a boundary
SIMILARITY_WEIGHT = 2.0  # of each frame's similarity to the centre of its phone
SPIKE_EXTENSION_SECONDS = 0.03  # by which a phone next to a pause extends beyond its CTC spike
MIN_SPIKE_PAUSE_SECONDS = 0.2  # gap between CTC spikes that counts as a pause
_STATE_BATCH_SIZE = 48  # states scored together
_LOG_ZERO = -1e6  # score of an excluded shift


def refine_boundaries(model: AcousticModel, alignment: Alignment, frames: Floats, cepstra: Floats) -> Floats:
    """Estimate the phone boundaries with sub-frame resolution.

    Args:
        model: The model that produced alignment.
        alignment: The Viterbi alignment.
        frames: The model's features, shape (frame_count, dimension).
        cepstra: The spectral columns of the front end's frames, shape (frame_count, column_count).

    Returns:
        The start of each phone and the end of the last, in frames, shape (phone_count + 1,).
    """
    if model.tree.blank:
        return _compute_ctc_boundaries(model, alignment)
    depth, max_shift = model.tree.depth, model.frontend.to_frame_count(MAX_SHIFT_SECONDS)
    scale = model.scorer.boundary_weight * model.scorer.scale
    shifts = np.arange(-max_shift, max_shift + 1)
    states = np.maximum(alignment.compute_tied_states(model.tree).ravel(), 0)
    starts = compute_offsets(alignment.durations.ravel())
    candidate_frames = (starts[:, None] + shifts).clip(0, len(frames))
    entry_scores, exit_scores = _compute_cumulative_scores(model, states, candidate_frames, frames)
    log_self_loops = np.log(model.self_loop_probabilities[states])[:, None]
    entry_scores, exit_scores = (
        scale * entry_scores + log_self_loops * shifts,
        scale * exit_scores + log_self_loops * shifts,
    )
    scores = np.where(candidate_frames == starts[:, None] + shifts, 0.0, _LOG_ZERO)
    scores[:-1] -= entry_scores
    scores[1:] += exit_scores
    scores[::depth] += _compute_spectral_scores(cepstra, starts[::depth], candidate_frames[::depth])
    fixed_indices = np.append(alignment.phone_offsets * depth, np.flatnonzero(np.diff(starts) == 0))
    scores[fixed_indices] = np.where(shifts == 0, 0.0, _LOG_ZERO)
    return starts[::depth] + compute_median_shifts(
        compute_log_posteriors(scores, np.maximum(np.diff(starts), 1))[::depth]
    )


def _compute_ctc_boundaries(model: AcousticModel, alignment: Alignment) -> Floats:
    """Put each boundary between two spikes, since CTC gives no further information about a phone's extent."""
    edges, boundaries = alignment.phone_frame_offsets, alignment.phone_frame_offsets.astype(np.float64)
    ends = edges[:-1] + alignment.durations[:, : model.tree.min_phone_frames].sum(axis=1)
    extension_frames, min_pause_frames = (
        seconds * model.frontend.rate / model.frontend.shift
        for seconds in (SPIKE_EXTENSION_SECONDS, MIN_SPIKE_PAUSE_SECONDS)
    )
    for start, stop in pairwise(alignment.phone_offsets):
        speech_indices = start + np.flatnonzero(alignment.units[start:stop] >= POSITION_COUNT)
        if not len(speech_indices):
            continue
        gaps = edges[speech_indices[1:]] - ends[speech_indices[:-1]]
        extensions = np.where((np.diff(speech_indices) > 1) & (gaps >= min_pause_frames), extension_frames, gaps / 2)
        boundaries[speech_indices + 1] = np.minimum(
            ends[speech_indices] + np.append(extensions, extension_frames), edges[stop]
        )
        boundaries[speech_indices] = np.maximum(
            edges[speech_indices] - np.append(extension_frames, extensions), edges[start]
        )
        boundaries[[start, stop]] = edges[[start, stop]]
    return boundaries


def compute_log_posteriors(scores: Floats, gaps: Ints) -> Floats:
    """Compute the posterior of each boundary's shifts, under the constraint that the boundaries stay in order.

    Args:
        scores: The log score of each shift of each boundary, shape (boundary_count, shift_count).
        gaps: The frames between consecutive boundaries, shape (boundary_count - 1,).

    Returns:
        Unnormalised log posteriors, shape (boundary_count, shift_count).
    """
    return (
        scores + _compute_forward_sums(scores, gaps) + _compute_forward_sums(scores[::-1, ::-1], gaps[::-1])[::-1, ::-1]
    )


def _compute_cumulative_scores(
    model: AcousticModel, states: Ints, candidate_frames: Ints, frames: Floats
) -> tuple[Floats, Floats]:
    """Return each state's cumulative log-likelihood at each candidate start frame, and at each candidate end frame."""
    entry_scores, exit_scores = np.empty((2, len(states), candidate_frames.shape[1]))
    for begin in range(0, len(states), _STATE_BATCH_SIZE):
        batch, batch_frames = (
            slice(begin, begin + _STATE_BATCH_SIZE),
            candidate_frames[begin : begin + _STATE_BATCH_SIZE + 1],
        )
        first_frame, stop_frame = batch_frames[0, 0], batch_frames[-1, -1]
        unique_states, columns = np.unique(states[batch], return_inverse=True)
        sums = np.zeros((stop_frame - first_frame + 1, len(unique_states)))
        np.cumsum(
            compute_log_likelihoods(model.scorer, frames[first_frame:stop_frame], unique_states),
            axis=0,
            dtype=float,
            out=sums[1:],
        )
        entry_scores[batch], exit_scores[batch] = (
            sums[ends - first_frame, columns[:, None]] for ends in (batch_frames[:-1], batch_frames[1:])
        )
    return entry_scores, exit_scores


def _compute_spectral_scores(cepstra: Floats, starts: Ints, candidate_frames: Ints) -> Floats:
    """Score each candidate by its spectral change, and by the similarity of each frame to its phone's central third."""
    padded = np.pad(cepstra, ((2, 2), (0, 0)), mode="edge")
    change = np.linalg.norm(padded[3:] + padded[2:-1] - padded[1:-2] - padded[:-3], axis=1)
    scores = CHANGE_WEIGHT * change[candidate_frames] / max(change.mean(), 1e-6)
    sums, thirds = np.pad(cepstra.cumsum(axis=0, dtype=float), ((1, 0), (0, 0))), np.diff(starts) // 3
    centre_starts, centre_stops = starts[:-1] + thirds, starts[1:] - thirds
    centre_means = ((sums[centre_stops] - sums[centre_starts]) / (centre_stops - centre_starts)[:, None]).astype(
        np.float32
    )
    candidate_cepstra = cepstra[np.minimum(candidate_frames[1:-1, :-1], len(cepstra) - 1)]
    left, right = (
        np.linalg.norm(candidate_cepstra - means[:, None], axis=2) for means in (centre_means[:-1], centre_means[1:])
    )
    scores[1:-1, 1:] += SIMILARITY_WEIGHT * np.cumsum((right - left) / (right + left + 1e-6), axis=1)
    return scores


def _compute_forward_sums(scores: Floats, gaps: Ints) -> Floats:
    """Return, for each boundary and shift, the log sum over the earlier boundaries' shifts that preserve the order."""
    sums = np.zeros(scores.shape)
    _accumulate_forward_sums(
        np.ascontiguousarray(scores, float), np.ascontiguousarray(gaps, np.int64), sums, np.empty(scores.shape[1])
    )
    return sums


@compile_kernel
def _accumulate_forward_sums(scores: Floats, gaps: Ints, sums: Floats, prefix_sums: Floats) -> None:
    shift_count = len(prefix_sums)
    for index in range(len(gaps)):
        prefix_sums[0] = sums[index, 0] + scores[index, 0]
        for shift in range(1, shift_count):
            prefix_sums[shift] = np.logaddexp(prefix_sums[shift - 1], sums[index, shift] + scores[index, shift])
        for shift in range(shift_count):
            sums[index + 1, shift] = prefix_sums[min(shift + gaps[index] - 1, shift_count - 1)]


def compute_median_shifts(log_weights: Floats) -> Floats:
    """Compute the median shift of each boundary, with each shift's weight spread uniformly over one frame.

    Args:
        log_weights: Shape (boundary_count, shift_count). The central column is a shift of 0.

    Returns:
        Fractional shifts in frames, shape (boundary_count,).
    """
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    cumulative = np.cumsum(weights, axis=1)
    median_indices, rows = np.argmax(cumulative >= cumulative[:, -1:] / 2, axis=1), np.arange(len(weights))
    return (
        median_indices
        - weights.shape[1] // 2
        + 0.5
        - (cumulative[rows, median_indices] - cumulative[:, -1] / 2) / weights[rows, median_indices]
    )
