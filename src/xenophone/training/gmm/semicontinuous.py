"""Training of semi-continuous polyphone models from another system's alignments."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from xenophone.acoustic.gmm.semicontinuous import (
    BLOCK_FRAMES,
    SemiContinuous,
    build_sparse_matrix,
    compute_quadratic_terms,
)
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.acoustic.polyphones import Polyphones
from xenophone.acoustic.tree import BEGINS_WORD, MAX_STATES_PER_PHONE, POSITION_COUNT, Tree
from xenophone.arrays import Floats
from xenophone.corpora.shards import load_speech
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.lang import Lang
from xenophone.language.word_source import WordSource
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import GARBAGE, NOISE, NON_SPEECH, SILENCE
from xenophone.search.alignment import UNALIGNED, Alignment
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.alignments import read_alignments
from xenophone.training.corpus import TrainingCorpus, TrainingShard
from xenophone.training.gmm.flat_start import create_initial_model
from xenophone.training.gmm.growth import allocate_gaussians, cluster_states
from xenophone.training.gmm.passes import Statistics, collect_and_sum_statistics, realign_shard, sum_statistics
from xenophone.training.gmm.trees.tying import tie_states
from xenophone.training.gmm.updates import estimate_self_loops
from xenophone.training.pronunciations import learn_pronunciations
from xenophone.training.settings import CodebookSettings, TrainingSettings

logger = logging.getLogger(__name__)

BACK_OFF_FRAMES = 40.0  # prior weight of the shorter context's mixture weights
COVARIANCE_PRIOR_FRAMES = 30.0  # prior weight of the codebook's average covariance
SUBSET_FRAMES_PER_GAUSSIAN = 400  # size of the data subset of all passes but the last two


def _list_aligned_words(alignment: Alignment, phones: Sequence[str]) -> list[tuple[str, ...]]:
    """Return the phones of each aligned word and pause, in order."""
    units = alignment.units[alignment.units != UNALIGNED]
    words = np.split(units // POSITION_COUNT, np.flatnonzero(units & BEGINS_WORD)[1:]) if len(units) else []
    return [tuple(phones[phone] for phone in word.tolist()) for word in words]


def _initialise_model(
    initial_model: AcousticModel, training_shards: Sequence[TrainingShard], settings: CodebookSettings
) -> tuple[AcousticModel, list[TrainingShard]]:
    """Return a polyphone model with uniform weights, and the shards with their alignments in its units.

    The codebook is clustered within the states of a monophone model.
    """
    monophone_model = tie_states(initial_model, training_shards, TrainingSettings(), triphones=False)
    clusters = cluster_states(
        monophone_model,
        training_shards,
        allocate_gaussians(monophone_model.occupancy, 1, settings.codebook, TrainingSettings()),
    )
    frame_counts = clusters.weights * monophone_model.occupancy[clusters.state_indices]
    codebook_indices = np.argsort(-frame_counts, kind="stable")[: settings.codebook]
    words_by_shard = [
        _list_aligned_words(training_shard.alignment, initial_model.phones) for training_shard in training_shards
    ]
    word_counts = Counter(word for shard_words in words_by_shard for word in shard_words)
    polyphones = Polyphones.from_word_counts(
        initial_model.phones[len(NON_SPEECH) :], word_counts, settings.fewest_examples
    )
    states = np.arange(MAX_STATES_PER_PHONE * len(polyphones.units))
    model = replace(
        initial_model,
        phones=tuple(polyphones.units.values()),
        unit_mapper=polyphones,
        adapter=None,
        tree=Tree.create_flat(states.reshape(-1, MAX_STATES_PER_PHONE)),
        scorer=SemiContinuous(
            clusters.means[codebook_indices],
            clusters.variances[codebook_indices, :, None] * np.eye(len(initial_model.projection)),
            np.full((len(codebook_indices), len(states)), 1 / len(codebook_indices)),
        ),
    )
    get_units, converted_shards = cache(lambda word: model.map_to_units(word)[0][0]), []
    for training_shard, shard_words in zip(training_shards, words_by_shard, strict=True):
        units = training_shard.alignment.units.copy()
        units[units != UNALIGNED] = [unit for word in shard_words for unit in get_units(word)]
        converted_shards.append(replace(training_shard, alignment=replace(training_shard.alignment, units=units)))
    return model, converted_shards


def _accumulate_statistics(
    model: AcousticModel, vocabulary: Vocabulary | None, training_shard: TrainingShard
) -> tuple[Alignment, Statistics]:
    """Return the shard's alignment and statistics. If vocabulary is given, realign first."""
    scorer, frames = model.scorer, training_shard.shard.compute_features(model.projection)
    assert isinstance(scorer, SemiContinuous)
    alignment = realign_shard(model, vocabulary, training_shard, frames) if vocabulary else training_shard.alignment
    phone_states = alignment.compute_tied_states(model.tree)
    states = alignment.expand_to_frames(phone_states)
    frames, states = frames[states >= 0], states[states >= 0, None]
    codebook_size, state_count = scorer.weights.shape
    counts, total = np.zeros((codebook_size, state_count)), Statistics()
    for start in range(0, len(frames), BLOCK_FRAMES):
        terms = compute_quadratic_terms(frames[start : start + BLOCK_FRAMES])
        block_states = states[start : start + BLOCK_FRAMES]
        nearest_indices, densities, peak = scorer.find_top_gaussians(terms)
        posteriors = densities * scorer.weights[nearest_indices, block_states]
        sums = posteriors.sum(axis=1, keepdims=True)
        posteriors /= sums
        np.add.at(
            counts.ravel(),
            (nearest_indices * state_count + block_states).ravel(),
            posteriors.ravel().astype(np.float64),
        )
        moments = build_sparse_matrix(posteriors, nearest_indices, codebook_size).T @ terms
        total = sum_statistics([total, {"moments": moments, "likelihood": np.sum(np.log(sums) + peak)}])
    return alignment, total | {
        "counts": counts,
        "visits": np.bincount(phone_states[phone_states >= 0], minlength=state_count) * 1.0,
    }


def update_codebook(previous: SemiContinuous, moments: Floats) -> tuple[Floats, Floats]:
    """Re-estimate the codebook, with a prior that keeps every covariance invertible.

    Args:
        previous: Current scorer. A Gaussian with less than one frame keeps its mean.
        moments: For each Gaussian, the weighted sum of the upper triangle of the outer product of (1, frame).

    Returns:
        Means, shape (codebook_size, dimension), and covariances, shape (codebook_size, dimension, dimension).
    """
    size = previous.means.shape[1] + 1
    rows, columns = np.triu_indices(size)
    sums = np.empty((len(moments), size, size))
    sums[:, rows, columns] = sums[:, columns, rows] = moments
    counts = sums[:, :1, :1]
    means = sums[:, 0, 1:] / np.maximum(counts[:, 0], 1e-10)
    scatters = sums[:, 1:, 1:] - counts * means[:, :, None] * means[:, None, :]
    average_covariance = scatters.sum(axis=0) / counts.sum()
    covariances = (scatters + COVARIANCE_PRIOR_FRAMES * average_covariance) / (counts + COVARIANCE_PRIOR_FRAMES)
    floor = np.diag(np.maximum(0.01 * np.diag(average_covariance), 1e-3))
    return np.where(counts[:, 0] >= 1, means, previous.means), covariances + floor


def smooth_weights(polyphones: Polyphones, counts: Floats, visits: Floats) -> tuple[Floats, Floats, Floats]:
    """Estimate mixture weights, backing off from each polyphone to its shorter context.

    A unit's counts include those of its longer contexts. An unseen phone gets the weights of the nearest seen one.

    Args:
        polyphones: The units and their contexts.
        counts: Posterior counts, shape (unit_count, 3, codebook_size).
        visits: Entries into each state, shape (unit_count, 3).

    Returns:
        The weights, with the shape of counts, and the pooled frame and visit counts, with the shape of visits.
    """
    unit_indices = {context: index for index, context in enumerate(polyphones.units)}
    back_off_pairs = [
        (index, unit_indices[context[:-1]]) for context, index in unit_indices.items() if len(context) > 1
    ]
    counts, visits = counts.copy(), visits.copy()
    for unit, parent in reversed(back_off_pairs):
        counts[parent] += counts[unit]
        visits[parent] += visits[unit]
    frame_counts = counts.sum(axis=2)

    def smooth_unit(unit: int, prior: Floats) -> Floats:
        return (counts[unit] + BACK_OFF_FRAMES * prior) / (frame_counts[unit, :, None] + BACK_OFF_FRAMES)

    monophone_count = len(unit_indices) - len(back_off_pairs)
    global_counts = counts[:monophone_count].sum(axis=(0, 1)) + 1
    weights = np.array([smooth_unit(unit, global_counts / global_counts.sum()) for unit in range(len(unit_indices))])
    seen_phones = [phone for phone in (SILENCE, *polyphones.phones) if frame_counts[unit_indices[phone,]].any()]
    for phone in (NOISE, *polyphones.phones):
        if phone not in (*seen_phones, GARBAGE) and (nearest := find_nearest_phones(phone, seen_phones, 1)):
            weights[unit_indices[phone,]] = weights[unit_indices[nearest[0][0],]]
    for unit, parent in back_off_pairs:
        weights[unit] = smooth_unit(unit, weights[parent])
    return weights, frame_counts, visits


def _update_model(model: AcousticModel, statistics: Statistics) -> AcousticModel:
    previous, polyphones = model.scorer, model.unit_mapper
    assert isinstance(previous, SemiContinuous)
    assert isinstance(polyphones, Polyphones)
    counts = statistics["counts"].T.reshape(-1, MAX_STATES_PER_PHONE, len(previous.means))
    weights, frame_counts, visits = smooth_weights(
        polyphones, counts, statistics["visits"].reshape(-1, MAX_STATES_PER_PHONE)
    )
    scorer = SemiContinuous(
        *update_codebook(previous, statistics["moments"]), weights.reshape(-1, len(previous.means)).T
    )
    return replace(
        model,
        scorer=scorer,
        self_loop_probabilities=estimate_self_loops(frame_counts, visits).ravel(),
        occupancy=frame_counts.ravel(),
    )


def train_semicontinuous(
    data_directory: Path,
    lang_directory: Path,
    alignment_directories: Sequence[Path],
    output_directory: Path,
    settings: CodebookSettings,
    word_source: WordSource,
) -> None:
    """Train a semi-continuous polyphone model and save it.

    Args:
        data_directory: Data directory with transcripts.
        lang_directory: Lang directory with the lexicon.
        alignment_directories: Alignments of the data by another system.
        output_directory: Model directory to write.
        settings: Training settings.
        word_source: Source of the model's word graph. If it is empty, an n-gram is estimated from the transcripts.

    Raises:
        InputError: If an input is unreadable, or the alignments do not match the data.
    """
    corpus = TrainingCorpus.from_speech(load_speech(data_directory), Lang.load(lang_directory))
    word_graph = word_source.read_graph(corpus.lang.language)
    initial_model = create_initial_model(corpus.speech.frontend, corpus.list_phones())
    # Cepstra and deltas.
    initial_model = replace(initial_model, projection=initial_model.projection[: 2 * initial_model.frontend.width])
    model, training_shards = _initialise_model(
        initial_model, read_alignments(alignment_directories, corpus, initial_model.phones)[1], settings
    )
    vocabulary = corpus.compile_vocabulary(model)
    aligned_shards = [
        training_shard for training_shard in training_shards if training_shard.alignment.aligned_mask.any()
    ]
    subset = aligned_shards[:: max(1, corpus.frame_count // (SUBSET_FRAMES_PER_GAUSSIAN * settings.codebook))]
    for remaining_count in reversed(range(settings.iterations)):
        accumulate = partial(_accumulate_statistics, model, None if remaining_count else vocabulary)
        iteration_number = settings.iterations - remaining_count
        alignments, statistics = collect_and_sum_statistics(
            map_shards(accumulate, training_shards if remaining_count < 2 else subset, f"iteration {iteration_number}")
        )
        model = _update_model(model, statistics)
        logger.debug(
            "Iteration %d: log-likelihood %.3f.",
            iteration_number,
            statistics["likelihood"] / statistics["counts"].sum(),
        )
    lang, pause_probability = learn_pronunciations(replace(corpus.lang, fixed_phones=True), vocabulary, alignments)
    sentences = corpus.get_sentences(training_shards).values()
    word_graph = word_graph or estimate_ngram(sentences, TrainingSettings().lm_order, corpus.lang.lexicon).to_graph()
    trained = Model(
        replace(model, pause_probability=pause_probability), lang, word_graph, SearchWeights(settings.lm_weight)
    )
    (trained.replace_word_graph(word_graph, is_grammar=True) if word_source.grammar else trained).save(output_directory)
    logger.info(
        "Trained %d phones and %d polyphones over %d Gaussians (requested %d).",
        len(initial_model.phones),
        len(model.phones) - len(initial_model.phones),
        len(statistics["counts"]),
        settings.codebook,
    )
