"""Soft sharing: a foreign phone's model starts as a copy of its nearest native phone's, and is then adapted.

All copies of one HMM state first get a shared mean shift, which also covers unseen contexts. Each Gaussian then gets a
MAP update. The prior weights of both are selected by cross-validation over the speakers.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.mllr import apply_map_update
from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import KEY, LEAF, NO, YES
from xenophone.arrays import Floats, Ints
from xenophone.corpora.shards import Speech
from xenophone.files.errors import InputError
from xenophone.foreign.merging import list_foreign_phones
from xenophone.foreign.rules import ForeignRuleSet
from xenophone.foreign.words import add_foreign_lexicon, get_host_tag, validate_host_language
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import map_shards
from xenophone.phone_maps.ipa import build_ipa_map
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag
from xenophone.search.forced_alignment import align_speakers
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingCorpus, TrainingShard
from xenophone.training.gmm.adaptation import accumulate_gaussian_moments, copy_states
from xenophone.training.gmm.passes import Statistics, sum_statistics

logger = logging.getLogger(__name__)

FOLD_COUNT = 3  # cross-validation folds
PASS_COUNT = 3  # alignment and update passes
PHONE_PRIOR_FRAMES = (100.0, 1000.0, 10_000.0)  # candidate prior weights of an HMM state's shared mean shift
GAUSSIAN_PRIOR_FRAMES = (8.0, 30.0, 120.0, 500.0)  # candidate prior weights of each Gaussian's MAP update


def add_phone_copies(model: AcousticModel, neighbours: Mapping[str, str]) -> tuple[AcousticModel, Ints]:
    """Add phones whose trees and states are copies of existing phones'.

    Args:
        model: The acoustic model.
        neighbours: The existing phone to copy for each new phone.

    Returns:
        The extended model, and for each tied state the index of its copied tree root, or -1 if it is not a copy, shape
        (states,).
    """
    old_phone_count = len(model.phones)
    tree = model.tree.remap_phones(
        np.array([*range(old_phone_count), *(model.phone_indices[p] for p in neighbours.values())])
    )
    nodes, source_states = tree.nodes.tolist(), list(range(len(model.self_loop_probabilities)))
    root_indices = [-1] * len(source_states)

    def copy_subtree(node: int, root: int) -> int:
        new_node, row = len(nodes), list(nodes[node])
        nodes.append(row)
        if row[KEY] == LEAF:
            source_states.append(row[YES])
            root_indices.append(root)
            row[YES] = len(source_states) - 1
        else:
            row[YES], row[NO] = copy_subtree(row[YES], root), copy_subtree(row[NO], root)
        return new_node

    roots = [copy_subtree(node, root) for root, node in enumerate(tree.roots[old_phone_count:].ravel().tolist())]
    tree = replace(
        tree, roots=np.append(tree.roots[:old_phone_count], roots).reshape(-1, tree.depth), nodes=np.array(nodes)
    )
    extended_model = replace(
        copy_states(model, np.array(source_states)), phones=(*model.phones, *neighbours), tree=tree
    )
    return extended_model, np.array(root_indices)


def adapt_copied_gaussians(
    mixtures: Mixtures, root_indices: Ints, sums: Floats, priors: tuple[float, float]
) -> Mixtures:
    """Shift the means under each copied tree root together, then apply a MAP update to each Gaussian.

    Args:
        mixtures: The mixtures before adaptation.
        root_indices: The copied root of each state, or -1, shape (states,).
        sums: The moments of each Gaussian, shape (gaussians, moments). They are zero for states that are not copies.
        priors: The prior weights of the shared shift and of the MAP update, in frames.

    Returns:
        The adapted mixtures.
    """
    moments, gaussian_roots = Moments(sums), root_indices[mixtures.state_indices] + 1
    counts, precisions = moments.counts[:, None], mixtures.precisions
    precision_sums, residual_sums, mean_precisions = np.zeros((3, gaussian_roots.max() + 1, precisions.shape[1]))
    np.add.at(precision_sums, gaussian_roots, counts * precisions)
    np.add.at(residual_sums, gaussian_roots, (moments.first - counts * mixtures.means) * precisions)
    np.add.at(mean_precisions, gaussian_roots, precisions / np.bincount(gaussian_roots)[gaussian_roots, None])
    shift = residual_sums[gaussian_roots] / (precision_sums + priors[0] * mean_precisions)[gaussian_roots]
    return apply_map_update(replace(mixtures, means=mixtures.means + shift), moments, priors[1])


def _compute_expected_log_likelihood(mixtures: Mixtures, moments: Moments) -> float:
    counts, means = moments.counts[:, None], mixtures.means
    squares = (moments.second - 2 * means * moments.first + counts * means**2) * mixtures.precisions
    return float(
        moments.counts @ np.log(mixtures.weights) - 0.5 * np.sum(squares + counts * np.log(mixtures.variances))
    )


def _select_priors(mixtures: Mixtures, root_indices: Ints, fold_sums: Floats) -> tuple[float, float]:
    """Return the pair of prior weights with the highest cross-validated log-likelihood."""

    def score_held_out(priors: tuple[float, float]) -> float:
        adapted_mixtures = (
            adapt_copied_gaussians(mixtures, root_indices, fold_sums.sum(axis=0) - fold, priors) for fold in fold_sums
        )
        return sum(map(_compute_expected_log_likelihood, adapted_mixtures, map(Moments, fold_sums), strict=False))

    return max(product(PHONE_PRIOR_FRAMES, GAUSSIAN_PRIOR_FRAMES), key=score_held_out)


def _accumulate_fold_moments(
    model: AcousticModel,
    vocabulary: Vocabulary,
    root_indices: Ints,
    fold_by_utterance: Mapping[str, int],
    training_shard: TrainingShard,
) -> Statistics:
    """Return the copied states' moments, shape (FOLD_COUNT, gaussians, moments), for each of the model's mixtures."""
    shard = training_shard.shard
    alignment, _, frames = align_speakers(model, vocabulary, training_shard.transcripts, shard)
    states = alignment.compute_frame_states(model.tree)
    frame_folds = np.where(
        root_indices[states] >= 0,
        np.repeat([fold_by_utterance[i] for i in shard.ids], np.diff(shard.frame_offsets)),
        -1,
    )
    fold_moments = [
        accumulate_gaussian_moments(model, shard, frames, np.where(frame_folds == fold, states, -1))
        for fold in range(FOLD_COUNT)
    ]
    return {name: np.stack([moments[name] for moments in fold_moments]) for name in fold_moments[0]}


def apply_soft_sharing(model: Model, lang: Lang, speech: Speech) -> Model:
    """Add the words and the foreign phones of a merged lang to a model. Its existing phones are unchanged.

    Args:
        model: A mixture model of the host language.
        lang: A merged lang with tagged phones, with the model's language first.
        speech: Transcribed speech whose foreign words are tagged.

    Returns:
        The model with the adapted foreign phones.

    Raises:
        InputError: If the model is not a mixture model of the host language or has every foreign phone already, or
            `speech` contains no foreign phones.
    """
    validate_host_language(model, lang)
    get_mixtures(model.acoustic)
    new_phones = [phone for phone in list_foreign_phones(lang) if phone not in model.acoustic.phones]
    if not new_phones:
        raise InputError("The model has every foreign phone already. Start from a model of the host language.")
    nearest_map = build_ipa_map(new_phones, model.acoustic.phones[len(NON_SPEECH) :])
    initial_model, root_indices = add_phone_copies(
        model.acoustic, {phone: nearest_map.get_best_replacement(phone)[0] for phone in new_phones}
    )
    # A model trained with merged phones has host phones in its foreign entries and folds, so drop those.
    lexicon = {
        w: entry
        for w, entry in model.lang.lexicon.items()
        if get_language_tag(w) in ("", get_host_tag(lang)) or w not in lang.lexicon
    }
    host_lang = replace(
        model.lang, lexicon=lexicon, folds={p: f for p, f in model.lang.folds.items() if p not in new_phones}
    )
    model = add_foreign_lexicon(replace(model, acoustic=initial_model, lang=host_lang), lang, ForeignRuleSet())
    corpus, acoustic = TrainingCorpus.from_speech(speech, model.lang), initial_model
    vocabulary, speakers = corpus.compile_vocabulary(initial_model), sorted({u.speaker for u in speech.utterances})
    ranks = {speaker: rank for rank, speaker in enumerate(speakers)} if len(speakers) > 1 else {}
    fold_by_utterance = {u.id: ranks.get(u.speaker, index) % FOLD_COUNT for index, u in enumerate(speech.utterances)}
    priors = None
    for _ in range(PASS_COUNT):
        accumulate_moments = partial(_accumulate_fold_moments, acoustic, vocabulary, root_indices, fold_by_utterance)
        total = sum_statistics(map_shards(accumulate_moments, corpus.training_shards, "sharing"))
        # Select the priors in the first pass only: later passes align with a model adapted on every fold.
        priors = priors or _select_priors(get_mixtures(initial_model), root_indices, total["scorer"])
        adapted = {
            name: adapt_copied_gaussians(getattr(initial_model, name), root_indices, sums.sum(axis=0), priors)
            for name, sums in total.items()
        }
        acoustic = replace(initial_model, scorer=adapted["scorer"], unadapted=adapted.get("unadapted"))
    if not (frame_count := total["scorer"][:, :, 0].sum()):
        raise InputError("The speech holds no foreign phones. Tag its words with utils/combine_data.py --tag true.")
    logger.info("Adapted %d phones on %.0f frames, with priors of %s frames.", len(new_phones), frame_count, priors)
    return replace(model, acoustic=acoustic)
