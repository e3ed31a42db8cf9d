"""Compare a path with the best state of each frame, for a CTC model whose states are IPA phones.

The unweighted loss penalises an accent's neighbouring vowel or a breath as much as a different word. The weighted loss
does not.
"""

from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.arrays import Floats, Ints
from xenophone.phonetics.distance import compute_phone_distance

INSERTION_WEIGHT = 0.2  # of a frame whose best state is a phone, where the path has a blank


class FrameEvidence(NamedTuple):
    """Losses in log probability, each of shape (frame_count,)."""

    substitution: Floats  # the path has another phone than the best one; scaled by their phone_distance, at most by 1
    deletion: Floats  # the path has a phone where the blank is best
    insertion: Floats  # the path has the blank where a phone is best

    @property
    def weighted_loss(self) -> Floats:
        """The sum of the three losses with insertions scaled by INSERTION_WEIGHT, shape (frame_count,)."""
        return self.substitution + self.deletion + INSERTION_WEIGHT * self.insertion


def has_phone_posteriors(model: AcousticModel) -> bool:
    """Check whether compute_frame_evidence can be used with a model.

    Args:
        model: The acoustic model.

    Returns:
        True if model has a blank and one state for each phone.
    """
    return model.tree.blank and model.scorer.describes_phones


def compute_frame_evidence(model: AcousticModel, frames: Floats, states: Ints) -> FrameEvidence:
    """Compute the losses of a path against the best state of each frame.

    Args:
        model: A model for which has_phone_posteriors is true.
        frames: Its features, shape (frame_count, dimension).
        states: The path's state in each frame, or -1 where alignment failed, shape (frame_count,).

    Returns:
        The loss of each frame, by error type.
    """
    scores, rows, states = compute_log_likelihoods(model.scorer, frames), np.arange(len(frames)), np.maximum(states, 0)
    best_states = scores.argmax(axis=1)
    losses = scores[rows, best_states] - scores[rows, states]
    is_phone, best_is_phone = model.speech_state_mask[states], model.speech_state_mask[best_states]
    distances = np.zeros(len(frames))
    for row in np.flatnonzero(is_phone & best_is_phone & (states != best_states)):
        distances[row] = min(1.0, compute_phone_distance(model.phones[states[row]], model.phones[best_states[row]]))
    return FrameEvidence(losses * distances, losses * (is_phone & ~best_is_phone), losses * (~is_phone & best_is_phone))
