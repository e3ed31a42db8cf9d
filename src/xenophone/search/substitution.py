"""The likelihood of a linear chain of phone HMMs, and its change when a phone's model is replaced throughout.

Likelihoods are sums over all alignments. Each state of a chain is exited exactly once, so its transitions reduce to a
constant plus a per-frame term, and one kernel computes both the forward and the backward pass.
"""

# An intrinsic's first argument is implied.
# mypy: disable-error-code="call-arg, var-annotated"

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.tree import MAX_STATES_PER_PHONE
from xenophone.arrays import Bools, Floats, Ints, compute_offsets, concatenate_ranges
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
    store_vector,
    subtract_vectors,
)

LOG_ZERO = np.float32(-1e30)  # finite substitute for log(0)
INFEASIBLE_LOSS = 500.0  # loss per occurrence of a replacement with more states than the frames allow


class Replacements(NamedTuple):
    """Candidate replacements for all occurrences of one phone."""

    phone_indices: Ints  # (occurrence_count,) indices in the chain, ascending
    states: Ints  # (occurrence_count, states per candidate, candidate_count) score columns


@compile_kernel
def _run_forward_pass(
    scores: Floats,
    start_rows: Ints,
    stop_rows: Ints,
    columns: Ints,
    replaced_mask: Bools,
    log_mass: Floats,
    lane_scores: Floats,
) -> None:
    """Propagate log_mass, shape (1 + state_count, lane_count), through the frames in place.

    Rows start_rows[t] to stop_rows[t] - 1 are active in frame t.
    """
    lane_count = len(lane_scores)
    for frame in range(len(scores)):
        for row in range(stop_rows[frame] - 1, start_rows[frame] - 1, -1):
            for lane in range(columns.shape[1] if replaced_mask[row] else 0):
                lane_scores[lane] = scores[frame, columns[row, lane]]
            for offset in range(0, lane_count, LANE_COUNT):
                score = (
                    load_vector(lane_scores, offset)
                    if replaced_mask[row]
                    else broadcast_element(scores, frame * scores.shape[1] + columns[row, 0])
                )
                self_loop_mass = load_vector(log_mass, (row + 1) * lane_count + offset)
                entry_mass = load_vector(log_mass, row * lane_count + offset)
                best = compute_maximum(self_loop_mass, entry_mass)
                gap = add_vectors(subtract_vectors(self_loop_mass, best), subtract_vectors(entry_mass, best))
                store_vector(
                    log_mass,
                    (row + 1) * lane_count + offset,
                    add_vectors(
                        add_vectors(score, compute_log(add_vectors(broadcast_scalar(1.0), compute_exp(gap)))), best
                    ),
                )
        for lane in range(lane_count):
            log_mass[start_rows[frame], lane] = LOG_ZERO


class PhoneChain:
    """An utterance as a fixed sequence of phones, with a band of permitted phones for each frame."""

    def __init__(
        self, scores: Floats, self_loop_probabilities: Floats, states: Ints, first_phones: Ints, stop_phones: Ints
    ) -> None:
        """Fold the self-loop probabilities into the scores.

        Args:
            scores: Log-likelihoods, shape (frame_count, column_count).
            self_loop_probabilities: Shape (column_count,).
            states: Score column of each state of each phone, shape (phone_count, 3).
            first_phones: First phone that each frame may belong to, shape (frame_count,).
            stop_phones: One past the last phone that each frame may belong to, shape (frame_count,).
        """
        self.states, self.first_phones, self.stop_phones = states.astype(np.int64), first_phones, stop_phones
        self.log_exit_odds = np.log((1 - self_loop_probabilities) / self_loop_probabilities, dtype=np.float64)
        self.scores = np.ascontiguousarray(scores + np.log(self_loop_probabilities), np.float32)
        self.scores -= self.scores[:, self.states.ravel()].max(axis=1, keepdims=True)  # preserves float32 precision

    def _compute_log_masses(self, frame_indices: Sequence[int], backwards: bool) -> dict[int, Floats]:
        """Map each frame index to the log mass by state of the frames before it or, if backwards, from it on."""
        columns = self.states.ravel()
        start_rows = MAX_STATES_PER_PHONE * self.first_phones
        stop_rows = MAX_STATES_PER_PHONE * self.stop_phones
        scores = self.scores
        if backwards:
            columns, start_rows, stop_rows = (
                columns[::-1],
                len(columns) - stop_rows[::-1],
                len(columns) - start_rows[::-1],
            )
            scores = scores[::-1].copy()
        log_mass, log_masses, start_frame = np.full((len(columns) + 1, LANE_COUNT), LOG_ZERO), {}, 0
        log_mass[0] = 0
        kernel_arguments = (
            columns.reshape(-1, 1).copy(),
            np.zeros(len(columns), bool),
            log_mass,
            np.zeros(LANE_COUNT, np.float32),
        )
        for frame_index in sorted(set(frame_indices), reverse=backwards):
            stop_frame = len(scores) - frame_index if backwards else frame_index
            _run_forward_pass(
                scores[start_frame:stop_frame],
                start_rows[start_frame:stop_frame],
                stop_rows[start_frame:stop_frame],
                *kernel_arguments,
            )
            log_mass[: start_rows[stop_frame - 1] if stop_frame else 0] = LOG_ZERO
            log_masses[frame_index], start_frame = log_mass[:: -1 if backwards else 1, 0].copy(), stop_frame
        return log_masses

    def compute_losses(self, replacements: Sequence[Replacements]) -> list[Floats]:
        """Compute the log-likelihood loss of each candidate replacement.

        Only the frames from a phone's first occurrence to its last are recomputed.

        Args:
            replacements: Occurrences and candidates of each phone to replace.

        Returns:
            For each entry of replacements, the losses, shape (candidate_count,).
        """
        frame_count, losses = len(self.scores), []
        begins = [
            int(np.searchsorted(self.stop_phones, phone_indices[0], side="right")) for phone_indices, _ in replacements
        ]
        ends = [
            int(np.searchsorted(self.first_phones, phone_indices[-1], side="right"))
            for phone_indices, _ in replacements
        ]
        forward = self._compute_log_masses([*begins, frame_count], False)
        backward = self._compute_log_masses(ends, True)
        for (phone_indices, states), begin, end in zip(replacements, begins, ends, strict=True):
            state_counts = np.full(len(self.states), MAX_STATES_PER_PHONE)
            state_counts[phone_indices] = states.shape[1]
            state_offsets, candidate_count = compute_offsets(state_counts), states.shape[2]
            replaced_mask = np.zeros(state_offsets[-1], bool)
            replaced_mask[concatenate_ranges(state_offsets[phone_indices], state_counts[phone_indices])] = True
            columns = np.empty((state_offsets[-1], candidate_count), np.int64)
            columns[replaced_mask] = states.reshape(-1, candidate_count)
            columns[~replaced_mask, 0] = self.states[~replaced_mask[state_offsets[:-1]]].ravel()

            log_mass = np.full((state_offsets[-1] + 1, -(-candidate_count // LANE_COUNT) * LANE_COUNT), LOG_ZERO)
            prefix_rows = state_offsets[phone_indices[0]] + 1
            log_mass[:prefix_rows] = forward[begin][:prefix_rows, None]
            start_rows = state_offsets[self.first_phones[begin:end]]
            stop_rows = state_offsets[self.stop_phones[begin:end]]
            _run_forward_pass(
                self.scores[begin:end],
                start_rows,
                stop_rows,
                columns,
                replaced_mask,
                log_mass,
                np.zeros_like(log_mass[0]),
            )
            log_mass[: start_rows[-1]] = LOG_ZERO
            # From the last replaced state on, a path takes its self-loop or enters the next state.
            tail = backward[end][MAX_STATES_PER_PHONE * (phone_indices[-1] + 1) :]
            continuation = np.logaddexp(tail, np.append(LOG_ZERO, tail[:-1]), dtype=np.float64)
            active_rows = np.flatnonzero(continuation > LOG_ZERO / 2)
            totals = np.logaddexp.reduce(
                continuation[active_rows, None] + log_mass[active_rows - len(tail), :candidate_count], axis=0
            )
            transition_changes = (
                self.log_exit_odds[states].sum(axis=(0, 1)) - self.log_exit_odds[self.states[phone_indices]].sum()
            )
            losses.append(
                np.where(
                    totals > LOG_ZERO / 2,
                    forward[frame_count][-1] - totals - transition_changes,
                    INFEASIBLE_LOSS * len(phone_indices),
                )
            )
        return losses
