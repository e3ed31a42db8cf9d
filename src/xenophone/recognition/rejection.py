"""Utterance confidence: a result's words are scored against a free phone loop, which can match any speech.

Audio without formants, such as wind noise, gets a confidence of 0, and so does a grammar's unfinished sentence. A
neural model's loss is weighted by error type (see frame_evidence).
"""

import math
from collections.abc import Sequence

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import DEFAULT_REJECTION_THRESHOLD, Model, is_acyclic
from xenophone.acoustic.scorer import compute_path_scores
from xenophone.arrays import Floats, Ints
from xenophone.files.errors import InputError
from xenophone.search.alignment import Alignment
from xenophone.search.viterbi import BeamSearch

MIN_CONFIDENCE = 1e-6  # only noise and unfinished sentences get 0
ZERO_LOSS_LOG_ODDS = 4.0  # of words that score as well as the phone loop
PHONE_COUNT_OFFSET = 12  # added to the phone count: a breath or a click costs a short command as much as a long one

# For the weighted loss of frame_evidence. Tuned on Heidelberg speakers 00-05, FSDD and Common Voice br, dv and lv.
BASE_ALLOWANCE = 0.85  # allowed loss per utterance, in units of tolerance
ALLOWANCE_PER_PHONE = 0.33  # allowed loss per phone, in units of tolerance
ALLOWANCE_GROWTH = 0.2  # per phone and log phone count: other speech rarely resembles a long phrase
LIST_SIZE_PENALTY = 0.03  # per squared log word count: a long list has a near match for most other words
MAX_PENALISED_WORD_COUNT = 100  # LIST_SIZE_PENALTY stops growing at this list size


def get_rejection_threshold(model: Model) -> float | None:
    """Return the minimum confidence of an accepted result.

    Args:
        model: Its `reject` takes precedence over the default for its word graph.

    Returns:
        A confidence from 0 to 1, or None to reject only noise. By default only lists and finite grammars have a
        threshold, since in dictation a sentence with errors is more useful than none.

    Raises:
        InputError: If model.reject is outside 0 to 1.
    """
    if model.reject is None:
        return DEFAULT_REJECTION_THRESHOLD if model.words.words and is_acyclic(model.words) else None
    if not 0 <= model.reject <= 1:
        raise InputError(f"The rejection threshold is {model.reject}. Give a confidence from 0 to 1.")
    return model.reject


def compute_frame_losses(
    model: AcousticModel, loop_search: BeamSearch, frames: Floats, spans: Sequence[slice], states: Ints
) -> Floats:
    """Compute the log probability that each frame of a path loses against the best path of a phone loop.

    Args:
        model: Scores the frames.
        loop_search: A search over the phone loop. State tracing is switched on in its pruning settings.
        frames: Shape (frame_count, dimension).
        spans: The frames of each utterance.
        states: The path's state in each frame, or -1 where alignment failed, shape (frame_count,).

    Returns:
        The losses, shape (frame_count,); 0 where either path is missing.
    """
    loop_search.pruning = loop_search.pruning._replace(trace_states=True)
    paths, lengths = [], np.array([span.stop - span.start for span in spans])
    for span in spans:
        paths.append(
            loop_search.trace_path(search_result)
            if (search_result := loop_search.decode_utterance(frames[span])).is_complete
            else None
        )
    loop_states = Alignment.from_paths(paths, lengths, None, model.tree.depth).compute_frame_states(model.tree)
    mismatch_indices = np.flatnonzero((loop_states != states) & (loop_states >= 0) & (states >= 0))
    path_scores, loop_scores = (
        compute_path_scores(model.scorer, frames[mismatch_indices], path[mismatch_indices])
        for path in (states, loop_states)
    )
    losses = np.zeros(len(frames))
    losses[mismatch_indices] = model.scorer.scale * (loop_scores - path_scores)
    return losses


def compute_confidence(loss: float, phone_count: int, tolerance: float) -> float:
    """Convert the unweighted loss of an utterance to a confidence.

    Args:
        loss: The sum of compute_frame_losses over the utterance.
        phone_count: The number of phones in the recognised words.
        tolerance: The loss per phone at which the confidence is 0.5.

    Returns:
        A score from MIN_CONFIDENCE to 1.
    """
    return _convert_log_odds(ZERO_LOSS_LOG_ODDS * (1 - loss / (phone_count + PHONE_COUNT_OFFSET) / tolerance))


def compute_weighted_confidence(weighted_loss: float, phone_count: int, list_size: int, tolerance: float) -> float:
    """Convert the weighted loss of an utterance to a confidence.

    Args:
        weighted_loss: The sum of FrameEvidence.weighted_loss over the utterance.
        phone_count: The number of phones in the recognised words, at least 1.
        list_size: The number of words in a list or a finite grammar, and 1 for other graphs.
        tolerance: The model's factor on the allowed loss.

    Returns:
        A score from MIN_CONFIDENCE to 1, which is 0.5 where weighted_loss equals the allowed loss.
    """
    allowed_loss = tolerance * (
        BASE_ALLOWANCE
        + phone_count * (ALLOWANCE_PER_PHONE + ALLOWANCE_GROWTH * math.log(phone_count))
        - LIST_SIZE_PENALTY * math.log(min(list_size, MAX_PENALISED_WORD_COUNT)) ** 2
    )
    return _convert_log_odds(ZERO_LOSS_LOG_ODDS * (1 - weighted_loss / allowed_loss))


def _convert_log_odds(log_odds: float) -> float:
    return max(MIN_CONFIDENCE, 0.5 + 0.5 * math.tanh(log_odds / 2))
