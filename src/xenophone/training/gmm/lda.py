"""Linear discriminant analysis (LDA) of spliced frames, with tied states as the classes."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np

from xenophone.acoustic.gmm.statistics import Posteriors, sum_by_group
from xenophone.acoustic.model import AcousticModel
from xenophone.arrays import Floats
from xenophone.features.cepstral.projection import compute_context_indices, splice_frames
from xenophone.parallel.pool import map_shards
from xenophone.training.corpus import TrainingShard
from xenophone.training.gmm.passes import Statistics, sum_statistics

logger = logging.getLogger(__name__)

MIN_FRAMES_PER_INPUT = 100  # per input dimension; with fewer, delta features generalise better


def _accumulate_lda_statistics(model: AcousticModel, training_shard: TrainingShard) -> Statistics:
    states = model.subsample_pauses(training_shard.alignment.compute_frame_states(model.tree))
    frame_mask = states >= 0
    windows = splice_frames(
        training_shard.shard.load_normalised_frames(),
        compute_context_indices(training_shard.shard.frame_offsets)[frame_mask],
    )
    class_sums = sum_by_group(
        Posteriors.from_path(states[frame_mask]), windows, len(model.self_loop_probabilities), with_squares=False
    )
    return {"classes": class_sums, "scatter": windows.T @ windows}


def estimate_lda(model: AcousticModel, training_shards: Sequence[TrainingShard], output_dimension: int) -> Floats:
    """Estimate an LDA projection.

    Args:
        model: Acoustic model whose tied states are the classes.
        training_shards: Aligned shards.
        output_dimension: Number of features to keep.

    Returns:
        The projection, shape (output_dimension, spliced dimension), or the model's projection, with a warning, if there
        are too few frames or states.
    """
    statistics = sum_statistics(map_shards(partial(_accumulate_lda_statistics, model), training_shards, "LDA"))
    class_sums = statistics["classes"][statistics["classes"][:, 0] > 0]
    counts, sums, scatter = class_sums[:, :1], class_sums[:, 1:], statistics["scatter"]
    frame_count, input_dimension = counts.sum(), len(scatter)
    if frame_count < MIN_FRAMES_PER_INPUT * input_dimension or len(class_sums) <= output_dimension:
        logger.warning(
            "%d frames in %d states are too few for LDA, so the features are unchanged.",
            frame_count,
            len(class_sums),
        )
        return model.projection
    between, mean = (sums / counts).T @ sums / frame_count, sums.sum(axis=0) / frame_count
    within = scatter / frame_count - between
    whitening = np.linalg.inv(
        np.linalg.cholesky(within + 1e-4 * (np.trace(within) / input_dimension + 1) * np.eye(input_dimension))
    )
    directions = np.linalg.eigh(whitening @ (between - np.outer(mean, mean)) @ whitening.T)[1]
    return (directions[:, ::-1][:, :output_dimension].T @ whitening).astype(np.float32)
