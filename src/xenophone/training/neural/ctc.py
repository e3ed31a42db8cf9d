"""Connectionist temporal classification (CTC): a transcript's probability, summed over all alignments."""

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.kernels import compile_kernel

_POSTERIOR_FLOOR = 1e-12  # gives a phone that is absent from the audio a high but finite cost


def compute_ctc_occupancies(posteriors: Floats, labels: Ints) -> tuple[float, Floats]:
    """Compute the CTC loss and the posterior of each symbol at each frame, given the labels.

    Args:
        posteriors: Network outputs, shape (frame_count, symbol_count). Symbol 0 is the blank.
        labels: Symbol indices of the transcript, shape (label_count,).

    Returns:
        The loss, and occupancies with the shape of posteriors. If the frames are too few for the labels, the loss is
        infinite and posteriors is returned unchanged.
    """
    symbols = np.zeros(2 * len(labels) + 1, np.int64)
    symbols[1::2] = labels
    scores = np.log(np.maximum(posteriors, _POSTERIOR_FLOOR))[:, symbols].astype(np.float32)
    forward, backward = (np.full(scores.shape, -np.inf, np.float32) for _ in range(2))
    _run_forward_pass(scores, symbols, forward)
    _run_forward_pass(scores[::-1, ::-1].copy(order="C"), symbols[::-1].copy(), backward)
    loss = -float(np.logaddexp.reduce(forward[-1, -2:]))
    if not np.isfinite(loss):
        return loss, posteriors
    forward += backward[::-1, ::-1] - scores
    occupancies = np.exp(forward - forward.max(axis=1, keepdims=True))
    occupancies /= occupancies.sum(axis=1, keepdims=True)
    return loss, occupancies @ np.eye(posteriors.shape[1], dtype=posteriors.dtype)[symbols]


@compile_kernel
def _run_forward_pass(scores: Floats, symbols: Ints, log_alpha: Floats) -> None:
    for state in range(min(2, len(symbols))):
        log_alpha[0, state] = scores[0, state]
    for frame in range(1, len(scores)):
        for state in range(min(2 * frame + 2, len(symbols))):
            total = log_alpha[frame - 1, state]
            if state > 0:
                total = np.logaddexp(total, log_alpha[frame - 1, state - 1])
            if state > 1 and symbols[state] != symbols[state - 2]:
                total = np.logaddexp(total, log_alpha[frame - 1, state - 2])
            log_alpha[frame, state] = total + scores[frame, state]
