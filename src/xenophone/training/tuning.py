"""Tuning of the language-model weight and the word penalty on held-out speakers.

A tenth of the speech, at most 400 s, is decoded with six pairs of weights, and the last two passes then train on all
data. The user's n-gram may contain the held-out sentences, so it is compared with an n-gram estimated from the other
sentences, and the one with the higher perplexity is used. With a grammar, a list or fewer than 150 held-out words, the
defaults are used.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.acoustic.scorer import PrecomputedScorer, compute_log_likelihoods
from xenophone.arrays import Floats
from xenophone.corpora.shards import Shard
from xenophone.parallel.pool import map_shards
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.settings import Decoding
from xenophone.scoring.error_rates import score_transcripts

logger = logging.getLogger(__name__)

WEIGHT_STEP = 1.5  # factor on lm_weight per grid step
PENALTY_STEP = 1.5  # increment of word_penalty per grid step
TRIAL_POINTS = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (-0.7, 0.7)])  # grid steps from the default weights
MAX_GRID_STEPS = 1.2  # maximum distance of the result from the defaults, on each axis
MIN_GAIN_STANDARD_ERRORS = 0.5  # error reduction required for one grid step from the defaults
TUNING_DECODING = Decoding(beam=11.0, max_active=700, adapt_passes=1)


def _compute_weights(point: Floats) -> SearchWeights:
    defaults = SearchWeights()
    return SearchWeights(
        round(float(defaults.lm_weight * WEIGHT_STEP ** point[0]), 1),
        round(float(defaults.word_penalty + PENALTY_STEP * point[1]), 2),
    )


def _count_errors(decoder: Decoder, references: Mapping[str, Sequence[str]], shard: Shard) -> Floats:
    """Return the shard's word error count at each of TRIAL_POINTS."""
    model, frames = decoder.prepare_final_pass(shard)
    precomputed_model, errors = replace(model, scorer=PrecomputedScorer(model.scorer)), np.zeros(len(TRIAL_POINTS))
    trials = [
        replace(decoder, network=replace(decoder.network, weights=_compute_weights(point))) for point in TRIAL_POINTS
    ]
    for utterance_id, span in zip(shard.ids, shard.list_utterance_slices(), strict=True):
        scores = compute_log_likelihoods(model.scorer, frames[span])
        for trial_index, trial in enumerate(trials):
            hypotheses = trial.decode_utterance(
                trial.build_search(precomputed_model, shard.has_short_speaker_groups), scores
            )
            words = decoder.result_builder.build_result(hypotheses.labels[0]).words
            errors[trial_index] += score_transcripts(
                {utterance_id: references[utterance_id]}, {utterance_id: words}
            ).errors
    return errors


def _compute_quadratic_terms(points: Floats) -> Floats:
    x, y = points.T
    return np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], axis=1)


def find_best_point(errors: Floats) -> Floats:
    """Minimise a quadratic fitted to the trials' error counts, which are too noisy to compare directly.

    Args:
        errors: Word error count at each of TRIAL_POINTS, shape (trial_count,).

    Returns:
        Grid coordinates of the weight and the penalty, shape (2,), regularised towards the defaults at (0, 0).
    """
    coefficients = np.linalg.lstsq(_compute_quadratic_terms(TRIAL_POINTS), errors, rcond=None)[0]
    axis = np.linspace(-MAX_GRID_STEPS, MAX_GRID_STEPS, 25)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    objective = _compute_quadratic_terms(points) @ coefficients + MIN_GAIN_STANDARD_ERRORS * np.sqrt(errors[0] + 4) * (
        points**2
    ).sum(axis=1)
    return points[objective.argmin()]


def tune_weights(
    model: Model, shards: Sequence[Shard], references: Mapping[str, Sequence[str]], adapt: bool
) -> SearchWeights:
    """Choose the language-model weight and the word penalty that minimise word errors.

    Args:
        model: Model with the word graph to tune for.
        shards: Held-out speech.
        references: Words of each utterance, by id.
        adapt: Whether to decode with speaker adaptation.

    Returns:
        The tuned weights.
    """
    decoder = Decoder.build(model, settings=replace(TUNING_DECODING, adapt=str(adapt).lower()))
    errors = sum(map_shards(partial(_count_errors, decoder, references), shards, "tuning"), np.zeros(len(TRIAL_POINTS)))
    weights = _compute_weights(find_best_point(errors))
    word_count = sum(map(len, references.values()))
    logger.info(
        "On %d held-out words (about %.1f %% errors): lm_weight %g, word_penalty %g.",
        word_count,
        100 * errors.min() / word_count,
        weights.lm_weight,
        weights.word_penalty,
    )
    logger.debug("Errors of the trials: %s", errors)
    return weights
