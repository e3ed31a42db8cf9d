"""MAP and MLLR adaptation of Gaussian mixtures, from transcripts or from confident hypotheses."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.mllr import apply_map_update, apply_regression_mllr
from xenophone.acoustic.gmm.speakers import Fmllr
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, compute_gaussian_posteriors, sum_by_group
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.arrays import Floats, Ints, concatenate_ranges
from xenophone.corpora.shards import Shard, Speech
from xenophone.features.cepstral.projection import apply_transforms
from xenophone.language.wordgraph import WordGraph
from xenophone.parallel.pool import map_shards
from xenophone.recognition.decoder import Decoder
from xenophone.search.forced_alignment import align_speakers
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingCorpus, TrainingShard
from xenophone.training.gmm.passes import Statistics, sum_statistics
from xenophone.training.settings import AdaptationSettings

logger = logging.getLogger(__name__)


def accumulate_gaussian_moments(model: AcousticModel, shard: Shard, frames: Floats, states: Ints) -> Statistics:
    """Accumulate per-Gaussian moments for the model's scorer and, if it has them, its unadapted mixtures.

    Args:
        model: Acoustic model.
        shard: Speech, from which the unadapted mixtures' features are computed.
        frames: Features for the scorer, after any speaker transforms, shape (frame_count, dimension).
        states: Tied state of each frame, or -1 to skip it, shape (frame_count,).

    Returns:
        Moments under "scorer" and possibly "unadapted", each of shape (gaussian_count, 1 + 2 * dimension).
    """
    inputs = {"scorer": (get_mixtures(model), frames)}
    if model.unadapted is not None:
        inputs["unadapted"] = (get_mixtures(model.first_pass), shard.compute_features(model.projection))
    path = Posteriors.from_path(states)
    return {
        name: sum_by_group(compute_gaussian_posteriors(mixtures, features, path)[0], features, len(mixtures.weights))
        for name, (mixtures, features) in inputs.items()
    }


def map_mixtures(model: AcousticModel, transform: Callable[[Mixtures, str], Mixtures]) -> AcousticModel:
    """Apply a function to the model's scorer and, if it has them, its unadapted mixtures.

    Args:
        model: Acoustic model.
        transform: Takes mixtures and their statistics key, "scorer" or "unadapted", and returns new mixtures.

    Returns:
        The model with the new mixtures.
    """
    unadapted = model.unadapted and transform(get_mixtures(model.first_pass), "unadapted")
    return replace(model, scorer=transform(get_mixtures(model), "scorer"), unadapted=unadapted)


def copy_states(model: AcousticModel, source_states: Ints) -> AcousticModel:
    """Rebuild the model's states as copies of existing ones. The caller must update the tree.

    Args:
        model: Acoustic model.
        source_states: Existing state that each new state copies, shape (new_state_count,).

    Returns:
        The model with the new mixtures, self-loop probabilities and occupancies.
    """
    copied = map_mixtures(model, lambda mixtures, _: mixtures.select_states(source_states))
    return replace(
        copied,
        self_loop_probabilities=model.self_loop_probabilities[source_states],
        occupancy=model.occupancy[source_states],
    )


def _accumulate_supervised(model: AcousticModel, vocabulary: Vocabulary, training_shard: TrainingShard) -> Statistics:
    alignment, _, frames = align_speakers(model, vocabulary, training_shard.transcripts, training_shard.shard)
    return accumulate_gaussian_moments(model, training_shard.shard, frames, alignment.compute_frame_states(model.tree))


def _accumulate_unsupervised(decoder: Decoder, min_confidence: float, shard: Shard) -> Statistics:
    model, frames = decoder.prepare_final_pass(shard)
    decoded = decoder.run_pass(shard, model, frames, lattice=True)
    alignment = decoder.align_hypotheses(shard.list_utterance_slices(), decoded)
    start_indices, stop_indices = alignment.find_word_boundaries()
    low_confidence_mask = decoder.compute_agreements(decoded, alignment) < min_confidence
    states = alignment.compute_tied_states(model.tree)
    skipped_phones = concatenate_ranges(
        start_indices[low_confidence_mask], (stop_indices - start_indices)[low_confidence_mask]
    )
    states[skipped_phones] = -1
    states = alignment.expand_to_frames(states)
    if model is not decoder.model:  # speakers with little speech were decoded with the unadapted mixtures
        untransformed, group_spans = shard.compute_features(model.projection), shard.list_speaker_group_slices()
        frames = apply_transforms(
            untransformed, group_spans, Fmllr().estimate_transforms(decoder.model, untransformed, group_spans, states)
        )
    return accumulate_gaussian_moments(decoder.model, shard, frames, states)


def _adapt_mixtures(
    model: AcousticModel, settings: AdaptationSettings, statistics: Statistics, mixtures: Mixtures, name: str
) -> Mixtures:
    if "mllr" in settings.method:
        mixtures = apply_regression_mllr(mixtures, Moments(statistics[name]), model.speech_state_mask)
    return (
        apply_map_update(mixtures, Moments(statistics[name]), settings.prior_frames)
        if "map" in settings.method
        else mixtures
    )


def adapt_gaussians(
    model: Model, speech: Speech, settings: AdaptationSettings, word_graph: WordGraph | None = None
) -> Model:
    """Adapt a model's Gaussians to speech.

    Each pass aligns with the latest model but adapts the original one, so that errors do not accumulate.

    Args:
        model: Model with Gaussian mixtures.
        speech: Adaptation data.
        settings: Adaptation settings. `transcripts` selects supervised adaptation.
        word_graph: Word graph for decoding untranscribed speech, or None for the model's.

    Returns:
        The adapted model.

    Raises:
        InputError: If settings.transcripts is set and no readable utterance has a transcript.
    """
    acoustic = model.acoustic
    if settings.transcripts:
        corpus = TrainingCorpus.from_speech(speech, model.lang)
        vocabulary = corpus.compile_vocabulary(acoustic)
    else:
        decoder = Decoder.build(model, word_graph)
    for _ in range(settings.iterations):
        if settings.transcripts:
            statistics = sum_statistics(
                map_shards(partial(_accumulate_supervised, acoustic, vocabulary), corpus.training_shards, "adapting")
            )
        else:
            accumulate = partial(_accumulate_unsupervised, replace(decoder, model=acoustic), settings.confidence)
            statistics = sum_statistics(map_shards(accumulate, speech.build_shards(), "adapting"))
        acoustic = map_mixtures(model.acoustic, partial(_adapt_mixtures, model.acoustic, settings, statistics))
    frame_count = np.sum(statistics["scorer"][:, 0])
    source = "transcripts" if settings.transcripts else "confident hypotheses"
    logger.info(
        "Adapted by %s on %.0f of %d frames, from %s.", settings.method, frame_count, speech.frame_counts.sum(), source
    )
    return replace(model, acoustic=acoustic)
