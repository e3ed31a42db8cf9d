"""Training of the four systems: monophones, triphones, LDA with MLLT, and speaker-adapted training."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.gmm.speakers import Fmllr
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.corpora.shards import load_speech
from xenophone.files.errors import InputError, format_located_message
from xenophone.language.arpa import read_arpa
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.lang import Lang
from xenophone.language.ngram import NGram
from xenophone.language.word_source import WordSource
from xenophone.language.wordgraph import WordGraph
from xenophone.parallel.pool import map_shards
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.alignments import read_alignments
from xenophone.training.corpus import TrainingCorpus, TrainingShard, count_effective_frames
from xenophone.training.gmm.checkpoint import Checkpoint, TrainingState
from xenophone.training.gmm.flat_start import compute_equal_alignment, create_initial_model
from xenophone.training.gmm.growth import choose_gaussian_count
from xenophone.training.gmm.lda import estimate_lda
from xenophone.training.gmm.passes import PassOptions, run_pass
from xenophone.training.gmm.reestimation import plan_iterations, reestimate_model
from xenophone.training.gmm.speaker_perturbation import perturb_speakers
from xenophone.training.gmm.trees.tying import tie_states
from xenophone.training.gmm.updates import update_mixtures
from xenophone.training.pronunciations import learn_pronunciations
from xenophone.training.settings import TrainingSettings
from xenophone.training.tuning import tune_weights

logger = logging.getLogger(__name__)


def train_system(
    system_type: str,
    data_directory: Path,
    lang_directory: Path,
    alignment_directories: Sequence[Path],
    output_directory: Path,
    settings: TrainingSettings,
    word_source: WordSource | None = None,
    phone_classes_path: Path | None = None,
    projection_model_directory: Path | None = None,
) -> None:
    """Train a Gaussian mixture system on a data directory and save it.

    Args:
        system_type: "mono", "tri", "lda" or "sat".
        data_directory: Data directory with transcripts.
        lang_directory: Lang directory with the lexicon.
        alignment_directories: Alignments to start from. If empty, training uses a flat start.
        output_directory: Model directory to write.
        settings: Training settings.
        word_source: Source of the model's word graph. Without one, an n-gram is estimated from the transcripts.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.
        projection_model_directory: Model whose feature projection is reused, or None.

    Raises:
        InputError: If an input is unreadable, the alignments do not match the data, or the front end differs from that
            of projection_model_directory.
    """
    corpus = TrainingCorpus.from_speech(load_speech(data_directory), Lang.load(lang_directory), hold_out=settings.tune)
    initial_model = create_initial_model(corpus.speech.frontend, corpus.list_phones())
    if alignment_directories:
        previous_model, training_shards = read_alignments(alignment_directories, corpus, initial_model.phones)
        if system_type == "sat" and previous_model.frontend == initial_model.frontend:
            initial_model = replace(initial_model, projection=previous_model.projection)
    else:
        align_shard = partial(compute_equal_alignment, initial_model.frontend, corpus.compile_vocabulary(initial_model))
        training_shards = list(map_shards(align_shard, corpus.training_shards, "flat start"))
    if projection_model_directory:
        projection_model = Model.load(projection_model_directory).acoustic
        if projection_model.frontend != initial_model.frontend:
            message = (
                f"its front end or rate is not that of {projection_model_directory}. "
                "Run steps/make_mfcc.py as for that model."
            )
            raise InputError(format_located_message(data_directory, None, message))
        initial_model = replace(initial_model, projection=projection_model.projection)
    train_model(
        system_type,
        corpus,
        initial_model,
        training_shards,
        settings,
        word_source or WordSource(),
        phone_classes_path,
        output_directory,
    )


def initialise_training(
    system_type: str,
    corpus: TrainingCorpus,
    initial_model: AcousticModel,
    training_shards: list[TrainingShard],
    settings: TrainingSettings,
    phone_classes_path: Path | None,
) -> TrainingState:
    """Estimate the feature transforms, the tree and single Gaussians.

    Args:
        system_type: "mono", "tri", "lda" or "sat".
        corpus: Training corpus.
        initial_model: Model that defines the phones and features.
        training_shards: Aligned shards.
        settings: Training settings.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The state before the first iteration.
    """
    model = tie_states(initial_model, training_shards, settings, system_type != "mono", phone_classes_path)
    if system_type == "lda":
        model = replace(model, projection=estimate_lda(model, training_shards, settings.dimensions))
    if system_type == "sat":
        # Single Gaussians cannot model the differences between speakers, which forces the transforms to.
        training_shards, _ = run_pass(
            model, corpus.compile_vocabulary(model), training_shards, PassOptions(adapt=True), "speakers"
        )
    if system_type in ("lda", "sat"):
        model = tie_states(model, training_shards, settings, True, phone_classes_path)
    return TrainingState(model, training_shards)


def train_model(
    system_type: str,
    corpus: TrainingCorpus,
    initial_model: AcousticModel,
    training_shards: list[TrainingShard],
    settings: TrainingSettings,
    word_source: WordSource,
    phone_classes_path: Path | None = None,
    output_directory: Path | None = None,
) -> Model:
    """Train a Gaussian mixture system from aligned shards.

    Args:
        system_type: "mono", "tri", "lda" or "sat".
        corpus: Training corpus.
        initial_model: Model that defines the phones and features.
        training_shards: Aligned shards.
        settings: Training settings.
        word_source: Source of the model's word graph. Without one, an n-gram is estimated from the transcripts.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.
        output_directory: Directory for the checkpoints and the model, or None to write nothing.

    Returns:
        The trained model.
    """
    user_ngram = read_arpa(word_source.lm, word_source.encoding) if word_source.lm else None
    word_graph = user_ngram.to_graph() if user_ngram else word_source.read_graph(corpus.lang.language)
    training_shards = [
        perturb_speakers(training_shard, initial_model.frontend, settings.voice_variety)
        for training_shard in training_shards
    ]
    initial_state = initialise_training(
        system_type, corpus, initial_model, training_shards, settings, phone_classes_path
    )
    vocabulary = corpus.compile_vocabulary(initial_state.model)
    state_count = len(initial_state.model.self_loop_probabilities)
    gaussian_count = settings.gaussians or choose_gaussian_count(
        count_effective_frames(training_shards), state_count, system_type
    )
    plan = plan_iterations(settings, state_count, gaussian_count, system_type)
    checkpoint = Checkpoint(
        output_directory, initial_state, (system_type, settings, word_source, vocabulary.pronunciations)
    )
    can_tune = user_ngram or not word_graph  # a grammar need not accept the training sentences
    tune = (
        partial(_tune_on_held_out, corpus, vocabulary, settings, user_ngram, system_type == "sat")
        if can_tune
        else lambda _: SearchWeights()
    )
    state = reestimate_model(checkpoint, plan, vocabulary, settings, gaussian_count, tune)

    sentences = corpus.get_sentences(corpus.training_shards).values()
    word_graph = word_graph or estimate_ngram(sentences, settings.lm_order, corpus.lang.lexicon).to_graph()
    model = _finalise_model(
        corpus, vocabulary, settings, state, state.training_shards, word_graph, system_type == "sat"
    )
    model = model.replace_word_graph(word_graph, is_grammar=True) if word_source.grammar else model
    failed_count = sum(
        np.count_nonzero(~training_shard.alignment.aligned_mask) for training_shard in state.training_shards
    )
    logger.info(
        "Trained %d states with %d Gaussians (%s %d) on %d utterances%s.",
        state_count,
        len(get_mixtures(model.acoustic).weights),
        "requested" if settings.gaussians else "at most",
        gaussian_count,
        len(sentences) - failed_count,
        f"; {failed_count} more could not be aligned" if failed_count else "",
    )
    if output_directory:
        model.save(output_directory)
    checkpoint.remove()
    return model


def _finalise_model(
    corpus: TrainingCorpus,
    vocabulary: Vocabulary,
    settings: TrainingSettings,
    state: TrainingState,
    training_shards: Sequence[TrainingShard],
    word_graph: WordGraph,
    is_speaker_adapted: bool,
) -> Model:
    """Add what recognition needs, estimated on training_shards: pronunciation probabilities and first-pass mixtures."""
    # Later G2P pronunciations must use the model's phones.
    acoustic, lang = state.model, replace(corpus.lang, fixed_phones=True)
    if settings.learn_pronunciations:
        lang, pause_probability = learn_pronunciations(
            lang, vocabulary, [training_shard.alignment for training_shard in training_shards]
        )
        acoustic = replace(acoustic, pause_probability=pause_probability)
    if is_speaker_adapted:
        _, statistics = run_pass(acoustic, vocabulary, training_shards, PassOptions(unadapted=True), "first-pass model")
        acoustic = replace(
            acoustic,
            unadapted=update_mixtures(get_mixtures(acoustic), Moments(statistics["moments"]), settings.variance_floor),
        )
    adapter = Fmllr(typical_mean=np.unique(corpus.speech.means, axis=0).mean(axis=0))
    return Model(replace(acoustic, adapter=adapter), lang, word_graph, state.weights)


def _tune_on_held_out(
    corpus: TrainingCorpus,
    vocabulary: Vocabulary,
    settings: TrainingSettings,
    user_ngram: NGram | None,
    is_speaker_adapted: bool,
    state: TrainingState,
) -> SearchWeights:
    held_out_shards, other_shards = (
        [p for p in state.training_shards if p.is_held_out == flag] for flag in (True, False)
    )
    if not held_out_shards:
        return SearchWeights()
    references = corpus.get_sentences(held_out_shards)
    # The user's n-gram may have been estimated on the held-out text, which would inflate its weight.
    # So compare it with an n-gram that excludes that text, and use the one with the higher perplexity.
    order = user_ngram.order if user_ngram else settings.lm_order
    ngram = estimate_ngram(corpus.get_sentences(other_shards).values(), order, corpus.words)
    if user_ngram and user_ngram.perplexity(references.values()) > ngram.perplexity(references.values()):
        ngram = user_ngram
    model = _finalise_model(corpus, vocabulary, settings, state, other_shards, ngram.to_graph(), is_speaker_adapted)
    return tune_weights(
        model, [training_shard.shard for training_shard in held_out_shards], references, is_speaker_adapted
    )
