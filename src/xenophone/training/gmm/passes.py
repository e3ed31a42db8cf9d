"""One pass over the training data: statistics are accumulated per shard and summed in shard order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.gmm.speakers import Fmllr
from xenophone.acoustic.gmm.statistics import Posteriors, compute_gaussian_posteriors, sum_by_group
from xenophone.acoustic.gmm.transforms import compute_mllt_scatters
from xenophone.acoustic.model import AcousticModel
from xenophone.arrays import Floats, Ints
from xenophone.parallel.pool import map_shards
from xenophone.search.alignment import Alignment
from xenophone.search.forced_alignment import align_frames
from xenophone.search.forward_backward import ForwardBackward
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingShard

MLLT_SAMPLE_SIZE = 100_000  # approximate number of frames sampled for MLLT statistics

Statistics = dict[str, Floats]


@dataclass(frozen=True)
class PassOptions:
    """The operations of one pass."""

    realign: bool = False  # recompute the alignments first
    adapt: bool = False  # update the speakers' fMLLR transforms before accumulating
    soft: bool = False  # use forward-backward posteriors instead of the best path
    mllt: bool = False  # also accumulate MLLT statistics
    unadapted: bool = False  # accumulate the untransformed frames, under the same posteriors


def realign_shard(
    model: AcousticModel, vocabulary: Vocabulary, training_shard: TrainingShard, frames: Floats
) -> Alignment:
    """Align a shard, using the model's unadapted mixtures if the shard has no speaker transforms.

    Args:
        model: Acoustic model.
        vocabulary: Pronunciation variants of the words, as the model's units.
        training_shard: Shard to align.
        frames: The shard's features after its transforms, if any, shape (frame_count, dimension).

    Returns:
        The new alignment.
    """
    model = model.first_pass if training_shard.transforms is None else model
    return align_frames(
        model, vocabulary, training_shard.transcripts, frames, training_shard.shard.list_utterance_slices()
    )[0]


def _compute_soft_posteriors(
    model: AcousticModel, vocabulary: Vocabulary, training_shard: TrainingShard, frames: Floats, states: Ints
) -> Posteriors:
    """Return forward-backward posteriors, or the best path's for an utterance that is too long."""
    forward_backward = ForwardBackward(training_shard.transcripts.build_graph(vocabulary, model), model)
    utterance_posteriors = []
    for index, span in enumerate(training_shard.shard.list_utterance_slices()):
        result = forward_backward.compute_posteriors(frames[span], index) if states[span.start] >= 0 else None
        posteriors = result.posteriors if result else Posteriors.from_path(states[span])
        utterance_posteriors.append(posteriors._replace(frame_indices=posteriors.frame_indices + span.start))
    return Posteriors(*map(np.concatenate, zip(*utterance_posteriors, strict=True)))


def _accumulate_statistics(
    model: AcousticModel, vocabulary: Vocabulary, options: PassOptions, mllt_stride: int, training_shard: TrainingShard
) -> tuple[tuple[Alignment, Floats | None], Statistics]:
    shard, transforms, mixtures = training_shard.shard, training_shard.transforms, get_mixtures(model)
    frames = training_shard.compute_features(model.projection)
    untransformed = (
        shard.compute_features(model.projection)
        if transforms is not None and (options.adapt or options.unadapted)
        else frames
    )
    alignment = (
        realign_shard(model, vocabulary, training_shard, frames) if options.realign else training_shard.alignment
    )
    phone_states = alignment.compute_tied_states(model.tree)
    states = alignment.expand_to_frames(phone_states)
    if options.adapt:
        transforms = Fmllr(iteration_count=1).estimate_transforms(
            model, untransformed, shard.list_speaker_group_slices(), states, transforms
        )
        frames = shard.compute_features(model.projection, transforms)
    posteriors = (
        _compute_soft_posteriors(model, vocabulary, training_shard, frames, states)
        if options.soft
        else Posteriors.from_path(states)
    )
    component_posteriors, likelihood = compute_gaussian_posteriors(mixtures, frames, posteriors)
    statistics = {
        "moments": sum_by_group(
            component_posteriors, untransformed if options.unadapted else frames, len(mixtures.weights)
        ),
        "visits": np.bincount(phone_states[phone_states >= 0], minlength=mixtures.state_count),
        "likelihood": np.array(likelihood),
    }
    if options.mllt:
        speech_indices = np.flatnonzero(
            model.speech_state_mask[mixtures.state_indices[component_posteriors.group_indices]]
        )
        sample = component_posteriors.select_entries(speech_indices[::mllt_stride])
        statistics |= {
            "scatters": compute_mllt_scatters(mixtures, frames, sample),
            "scattered": np.array(sample.weights.sum()),
        }
    return (alignment, transforms), statistics


def sum_statistics(shard_statistics: Iterable[Statistics]) -> Statistics:
    """Sum statistics key by key, in float64.

    Args:
        shard_statistics: Statistics to sum, consumed one at a time.

    Returns:
        The totals.
    """
    total = Statistics()
    for statistics in shard_statistics:
        for name, values in statistics.items():
            if name in total:
                total[name] += values
            else:
                total[name] = np.array(values, np.float64)
    return total


def collect_and_sum_statistics[Output](results: Iterable[tuple[Output, Statistics]]) -> tuple[list[Output], Statistics]:
    """Collect the shards' outputs while summing their statistics.

    Args:
        results: An output and statistics for each shard, consumed one at a time.

    Returns:
        The outputs in order, and the summed statistics.
    """
    outputs = []

    def iter_statistics() -> Iterator[Statistics]:
        for output, statistics in results:
            outputs.append(output)
            yield statistics

    return outputs, sum_statistics(iter_statistics())


def run_pass(
    model: AcousticModel,
    vocabulary: Vocabulary,
    training_shards: Sequence[TrainingShard],
    options: PassOptions,
    description: str = "pass",
) -> tuple[list[TrainingShard], Statistics]:
    """Run one pass over the shards, in parallel.

    Args:
        model: Acoustic model.
        vocabulary: Pronunciation variants of the words, as the model's units.
        training_shards: Shards, which must be aligned unless options.realign is set.
        options: Operations of the pass.
        description: Label of the progress bar.

    Returns:
        The shards with their new alignments and transforms, and the summed statistics: "moments" by Gaussian, "visits"
        by state, "likelihood" and, for MLLT, "scatters" and their total weight "scattered".
    """
    mllt_stride = 1 + sum(training_shard.shard.frame_count for training_shard in training_shards) // MLLT_SAMPLE_SIZE
    accumulate = partial(_accumulate_statistics, model, vocabulary, options, mllt_stride)
    outputs, total = collect_and_sum_statistics(map_shards(accumulate, training_shards, description))
    return [replace(p, alignment=a, transforms=t) for p, (a, t) in zip(training_shards, outputs, strict=True)], total
