"""The training loop: a plan of passes, each followed by a parameter update and optional mixture growth."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.gmm.transforms import estimate_mllt
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import SearchWeights
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingShard
from xenophone.training.gmm.checkpoint import Checkpoint, TrainingState
from xenophone.training.gmm.growth import allocate_gaussians, cluster_states, split_gaussians
from xenophone.training.gmm.passes import PassOptions, Statistics, run_pass
from xenophone.training.gmm.updates import estimate_self_loops, prune_gaussians, update_mixtures
from xenophone.training.settings import TrainingSettings

logger = logging.getLogger(__name__)

MIN_SUBSET_FRAMES = 150_000  # minimum size of the data subset of an early pass
SUBSET_FRAMES_PER_GAUSSIAN = 300  # the subset grows with the model at this rate
CHECKPOINT_INTERVAL_SECONDS = 2.0  # faster iterations are cheaper to repeat than to save


@dataclass(frozen=True)
class Iteration:
    """One entry of a training plan."""

    options: PassOptions  # operations of the pass
    gaussian_count: int  # total to grow to after the update; 0 keeps the size
    includes_held_out: bool = False  # use all shards, including the held-out ones


def plan_iterations(
    settings: TrainingSettings, state_count: int, gaussian_count: int, system_type: str
) -> list[Iteration]:
    """Plan the iterations. Mixtures grow for the first two thirds, and the last two iterations use all data.

    Args:
        settings: Training settings.
        state_count: Number of tied states.
        gaussian_count: Target total Gaussian count.
        system_type: "mono", "tri", "lda" or "sat".

    Returns:
        One entry per iteration.
    """
    iteration_count = settings.iterations
    growth_count = max(1, 2 * iteration_count // 3)
    warmup_count = growth_count // 3 if system_type == "mono" else 0  # single Gaussians locate the phones first
    plan = []
    for index in range(iteration_count):
        uses_all_data = index >= iteration_count - 2
        growth_fraction = max(0, index + 1 - warmup_count) / (growth_count - warmup_count)
        size = (
            round(state_count * (gaussian_count / state_count) ** min(1.0, growth_fraction**0.7))
            if index < growth_count
            else 0
        )
        updates_transforms = index < growth_count and index % 3 == 0
        options = PassOptions(
            realign=(system_type == "mono" and index < growth_count)
            or index == iteration_count - 2
            or (not uses_all_data and index % 4 == 3),
            adapt=system_type == "sat" and (updates_transforms or index == iteration_count - 2),
            soft=index >= iteration_count - settings.forward_backward,
            mllt=system_type in ("lda", "sat") and index < growth_count and index % 2 == 0,
        )
        plan.append(Iteration(options, size if settings.growth == "split" else 0, uses_all_data))
    return plan


def _select_shards(state: TrainingState, iteration: Iteration) -> list[int]:
    """Return the shard indices for an iteration: an evenly spaced subset while the model is small."""
    if iteration.includes_held_out:
        return list(range(len(state.training_shards)))
    usable_indices = [
        index for index, training_shard in enumerate(state.training_shards) if not training_shard.is_held_out
    ]
    if any(state.training_shards[index].transforms is not None for index in usable_indices):
        return usable_indices  # all transforms must stay consistent with the model
    frame_count = sum(state.training_shards[index].shard.frame_count for index in usable_indices)
    gaussian_count = max(iteration.gaussian_count, len(get_mixtures(state.model).weights))
    return usable_indices[:: max(1, frame_count // max(MIN_SUBSET_FRAMES, SUBSET_FRAMES_PER_GAUSSIAN * gaussian_count))]


def update_model(
    model: AcousticModel, statistics: Statistics, settings: TrainingSettings, occupancy_scale: float = 1.0
) -> AcousticModel:
    """Re-estimate the mixtures, self-loop probabilities and occupancies.

    Args:
        model: Acoustic model.
        statistics: Summed statistics from `run_pass`.
        settings: Training settings.
        occupancy_scale: Ratio of the corpus's frame count to that of the pass.

    Returns:
        The updated model.
    """
    moments = Moments(statistics["moments"])
    frame_counts = get_mixtures(model).sum_by_state(moments.counts)
    mixtures = prune_gaussians(update_mixtures(get_mixtures(model), moments, settings.variance_floor), moments.counts)
    return replace(
        model,
        scorer=mixtures,
        self_loop_probabilities=estimate_self_loops(frame_counts, statistics["visits"]),
        occupancy=frame_counts * occupancy_scale,
    )


def _apply_mllt(
    model: AcousticModel, training_shards: Sequence[TrainingShard], statistics: Statistics
) -> tuple[AcousticModel, list[TrainingShard]]:
    """Estimate MLLT and apply it to the projection, the means and the speakers' transforms."""
    rotation = estimate_mllt(statistics["scatters"], float(statistics["scattered"]))
    inverse = np.eye(len(rotation) + 1)
    inverse[:-1, :-1] = np.linalg.inv(rotation)
    mixtures = replace(get_mixtures(model), means=get_mixtures(model).means @ rotation.T)
    rotated_shards = [
        p if p.transforms is None else replace(p, transforms=(rotation @ p.transforms @ inverse).astype(np.float32))
        for p in training_shards
    ]
    return replace(model, projection=rotation @ model.projection, scorer=mixtures), rotated_shards


def _run_iteration(
    state: TrainingState, iteration: Iteration, vocabulary: Vocabulary, settings: TrainingSettings
) -> TrainingState:
    iteration_number = state.iteration_count + 1
    training_shards = list(state.training_shards)
    shard_indices = _select_shards(state, iteration)
    updated_shards, statistics = run_pass(
        state.model,
        vocabulary,
        [training_shards[i] for i in shard_indices],
        iteration.options,
        f"iteration {iteration_number}",
    )
    for index, training_shard in zip(shard_indices, updated_shards, strict=True):
        training_shards[index] = training_shard
    frame_count = statistics["moments"][:, 0].sum()
    occupancy_scale = sum(p.shard.frame_count for p in training_shards) / sum(
        p.shard.frame_count for p in updated_shards
    )
    model = update_model(state.model, statistics, settings, occupancy_scale)
    if iteration.options.mllt:
        model, training_shards = _apply_mllt(model, training_shards, statistics)
    if iteration.gaussian_count > len(get_mixtures(model).weights):
        target_sizes = allocate_gaussians(
            model.occupancy, get_mixtures(model).sizes, iteration.gaussian_count, settings
        )
        model = replace(model, scorer=split_gaussians(get_mixtures(model), target_sizes, iteration_number))
    logger.debug(
        "Iteration %d: %d Gaussians, log-likelihood %.3f over %d frames.",
        iteration_number,
        len(get_mixtures(state.model).weights),
        statistics["likelihood"] / max(float(frame_count), 1),
        frame_count,
    )
    return replace(state, model=model, training_shards=training_shards, iteration_count=iteration_number)


def initialise_by_kmeans(state: TrainingState, gaussian_count: int, settings: TrainingSettings) -> TrainingState:
    """Replace the mixtures with ones initialised by k-means.

    Args:
        state: Current training state.
        gaussian_count: Target total Gaussian count.
        settings: Training settings.

    Returns:
        The state with the new mixtures.
    """
    target_sizes = allocate_gaussians(state.model.occupancy, 1, gaussian_count, settings)
    return replace(
        state,
        model=replace(state.model, scorer=cluster_states(state.model, state.training_shards, target_sizes)),
    )


def reestimate_model(
    checkpoint: Checkpoint,
    plan: Sequence[Iteration],
    vocabulary: Vocabulary,
    settings: TrainingSettings,
    gaussian_count: int,
    tune: Callable[[TrainingState], SearchWeights],
) -> TrainingState:
    """Run the remaining iterations of a plan, saving checkpoints.

    Args:
        checkpoint: Provides the state to start or resume from.
        plan: Iterations from `plan_iterations`.
        vocabulary: Pronunciation variants of the words, as the model's units.
        settings: Training settings.
        gaussian_count: Target total Gaussian count.
        tune: Returns search weights. It is called just before the first iteration that includes the held-out shards.

    Returns:
        The state after the last iteration.
    """
    state, last_save_time = checkpoint.resume(), time.monotonic()
    if state.iteration_count:
        logger.info("Continuing after iteration %d of %d.", state.iteration_count, len(plan))
    first_full_index = next(index for index, iteration in enumerate(plan) if iteration.includes_held_out)
    for index in range(state.iteration_count, len(plan)):
        if settings.growth == "kmeans" and index == len(plan) // 3:
            state = initialise_by_kmeans(state, gaussian_count, settings)
        if index == first_full_index:
            state = replace(state, weights=tune(state))
        state = _run_iteration(state, plan[index], vocabulary, settings)
        if time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS:
            checkpoint.save(state)
            last_save_time = time.monotonic()
    return state
