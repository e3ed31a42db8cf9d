"""The log-likelihood margin of an alignment's phones over the filler state."""

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import compute_path_scores
from xenophone.arrays import Floats, Ints
from xenophone.search.alignment import Alignment

SPIKE_MARGIN_SCALE = 0.15  # CTC concentrates a phone's evidence in one frame, which represents several


def compute_phone_margins(model: AcousticModel, alignment: Alignment, frames: Floats, filler_penalty: float) -> Floats:
    """Compute the margin of each phone over the filler.

    Args:
        model: Its last state is the filler.
        alignment: The alignment of frames.
        frames: Shape (frame_count, dimension).
        filler_penalty: The log probability per frame that the filler's scores include, which is removed again.

    Returns:
        Log probability per frame, shape (phone_count,).
    """
    states, scorer = np.maximum(alignment.compute_frame_states(model.tree), 0), model.scorer
    margins = compute_path_scores(scorer, frames, states) - compute_path_scores(
        scorer, frames, 0 * states + scorer.state_count - 1
    )
    if model.tree.blank:
        return SPIKE_MARGIN_SCALE * (scorer.scale * margins[alignment.phone_frame_offsets[:-1]] - filler_penalty)
    sums = np.add.reduceat(margins, alignment.phone_frame_offsets[:-1])
    return scorer.scale * sums / alignment.durations.sum(axis=1) - filler_penalty


def compute_word_margins(margins: Floats, start_indices: Ints, stop_indices: Ints) -> Floats:
    """Average the phone margins of each word without duration weights, so that a very short wrong phone counts fully.

    Args:
        margins: From compute_phone_margins, shape (phone_count,).
        start_indices: Each word's first phone, shape (word_count,).
        stop_indices: The phone after each word's last, shape (word_count,).

    Returns:
        Log probability per frame, shape (word_count,).
    """
    sums = np.append(0, margins.cumsum())
    return (sums[stop_indices] - sums[start_indices]) / (stop_indices - start_indices)
