"""Joins monolingual models into one model of the same size, whose decisions are close to those of each.

Two models trained separately on few speakers make errors on different unseen speakers. Merging their Gaussians
preserves their decisions, which training a new multilingual model does not.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.acoustic.tree import KEY, LEAF, MAX_STATES_PER_PHONE, NO, QUESTION, YES, Tree
from xenophone.arrays import Ints, compute_offsets
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.foreign.classes import join_class_files
from xenophone.language.lexicon.entries import replace_phones
from xenophone.language.lexicon.lang import Lang, merge_langs
from xenophone.language.wordgraph import WordGraph, build_union_graph, is_tag
from xenophone.phonetics.symbols import NON_SPEECH, add_default_tag, normalise_word
from xenophone.training.alignments import find_nearest_phone_indices
from xenophone.training.gmm.sizing import merge_to_count

logger = logging.getLogger(__name__)

SHARED_STATE_COUNT = MAX_STATES_PER_PHONE * len(NON_SPEECH)  # the non-speech states, which all languages share


def join_model_directories(model_directories: Sequence[Path], output_directory: Path, gaussian_count: int = 0) -> None:
    """Join saved monolingual models, and save the result.

    Args:
        model_directories: Mono, tri or lda systems with the same features, one for each language.
        output_directory: The new model directory.
        gaussian_count: The total number of Gaussians, as for `join_models`.

    Raises:
        InputError: If the models are incompatible, or `gaussian_count` is less than the number of states.
    """
    models = [Model.load(directory) for directory in model_directories]
    for directory, model in zip(model_directories, models, strict=True):
        if problem := _describe_incompatibility(model, models[0].acoustic, model_directories[0]):
            raise InputError(format_located_message(directory, None, problem))
    join_models(models, gaussian_count).save(output_directory)


def _describe_incompatibility(model: Model, first_acoustic: AcousticModel, first_directory: Path) -> str:
    """Return why `model` cannot be joined with the first model, or "" if it can."""
    acoustic = model.acoustic
    if len(model.lang.languages) > 1:
        return "the model has several languages. Join the monolingual models that it was made from."
    if acoustic.unadapted is not None or acoustic.unit_mapper or not isinstance(acoustic.scorer, Mixtures):
        return "only a mono, tri or lda system can be joined. Train one with steps/train_tri.py."
    if acoustic.frontend != first_acoustic.frontend:
        return (
            f"its front end or rate is not that of {first_directory}. Run steps/make_mfcc.py on both corpora together."
        )
    if not np.array_equal(acoustic.projection, first_acoustic.projection):
        return f"its features are not those of {first_directory}. Train it with --features-of {first_directory}."
    if acoustic.tree.cross_word != first_acoustic.tree.cross_word:
        return f"its contexts are not those of {first_directory}. Train both with the same --cross-word."
    return ""


def join_models(models: Sequence[Model], gaussian_count: int = 0) -> Model:
    """Join monolingual models into a multilingual one, with a language tag on each phone and word.

    Args:
        models: Gaussian mixture models with the same features, one for each language.
        gaussian_count: The total number of Gaussians. 0 takes that of the largest model, but at least one per state.

    Returns:
        A model that recognises the word graph of any of `models`.

    Raises:
        InputError: If two models have the same language, or `gaussian_count` is less than the number of states.
    """
    tags = [next(iter(model.lang.languages), normalise_word(model.lang.language)) for model in models]
    langs, graphs, acoustic_models = zip(*map(_add_language_tag, models, tags, strict=False), strict=True)
    lang, acoustic = merge_langs(langs, tags=tags), _concatenate_models(acoustic_models)
    state_count = len(acoustic.self_loop_probabilities)
    target_count = gaussian_count or max(
        state_count, *(len(get_mixtures(member).weights) for member in acoustic_models)
    )
    if target_count < state_count:
        raise InputError(
            f"{target_count} Gaussians are too few for {state_count} states. Ask for --gaussians {state_count} or more."
        )
    # Weighted by occupancy and not its square root, silence would keep its Gaussians at the cost of rare phones.
    all_mixtures = get_mixtures(acoustic)
    mixtures = merge_to_count(all_mixtures, np.sqrt(acoustic.occupancy), target_count)
    logger.info(
        "Joined %d states. %d of %d Gaussians remain.", state_count, mixtures.offsets[-1], all_mixtures.offsets[-1]
    )
    weights = SearchWeights(*np.mean([astuple(model.weights) for model in models], axis=0).tolist())
    reject = max((model.reject for model in models if model.reject is not None), default=None)
    files = join_class_files(models, tags)
    return Model(replace(acoustic, scorer=mixtures), lang, build_union_graph(graphs), weights, reject, files=files)


def _add_language_tag(model: Model, tag: str) -> tuple[Lang, WordGraph, AcousticModel]:
    """Return the model's lang, word graph and acoustic model, with `tag` on every untagged speech phone and word."""
    add_tag = partial(add_default_tag, tag=tag)
    lexicon = {
        word: replace_phones(variants, lambda phone: [add_tag(phone)]) for word, variants in model.lang.lexicon.items()
    }
    words = (word if is_tag(word) else add_tag(word) for word in model.words.words)
    return (
        replace(model.lang, lexicon=lexicon),
        replace(model.words, words=tuple(words)),
        replace(model.acoustic, phones=tuple(map(add_tag, model.acoustic.phones))),
    )


def _concatenate_models(models: Sequence[AcousticModel]) -> AcousticModel:
    """Concatenate the models' speech states and Gaussians, and pool their silence and noise states."""
    speech_phones = [phone for model in models for phone in model.phones[len(NON_SPEECH) :]]
    if duplicates := [phone for phone, count in Counter(speech_phones).items() if count > 1]:
        raise InputError(f"Two models have the phone {quote_text(duplicates[0])}. Join one model for each language.")
    state_maps, count = [], SHARED_STATE_COUNT
    for model in models:
        state_map = count + np.cumsum(model.speech_state_mask) - 1
        state_map[model.non_speech_states] = np.arange(SHARED_STATE_COUNT)
        state_maps.append(state_map)
        count += int(model.speech_state_mask.sum())
    joined_states, occupancies = np.concatenate(state_maps), np.concatenate([model.occupancy for model in models])
    mixture_sets = [get_mixtures(model) for model in models]
    source_states = np.repeat(
        np.arange(len(joined_states)), np.concatenate([mixtures.sizes for mixtures in mixture_sets])
    )
    columns = zip(*((mixtures.weights, mixtures.means, mixtures.variances) for mixtures in mixture_sets), strict=True)
    weights, means, variances = map(np.concatenate, columns)
    order, state_weights = np.argsort(joined_states[source_states], kind="stable"), occupancies + 1
    offsets = compute_offsets(np.bincount(joined_states[source_states]))
    return replace(
        models[0],
        phones=(*NON_SPEECH, *speech_phones),
        tree=_join_trees(models, state_maps, (*NON_SPEECH, *speech_phones)),
        scorer=Mixtures(
            offsets, (state_weights[source_states] * weights)[order], means[order], variances[order]
        ).normalise_weights(),
        self_loop_probabilities=np.bincount(
            joined_states, state_weights * np.concatenate([model.self_loop_probabilities for model in models])
        )
        / np.bincount(joined_states, state_weights),
        occupancy=np.bincount(joined_states, occupancies).astype(np.float32),
        pause_probability=float(np.mean([model.pause_probability for model in models])),
    )


def _join_trees(models: Sequence[AcousticModel], state_maps: Sequence[Ints], phones: Sequence[str]) -> Tree:
    """Concatenate the models' trees. As context, another language's phone counts as the nearest one in each tree."""
    roots, nodes, members = np.zeros((len(phones), MAX_STATES_PER_PHONE), np.int32), list[Ints](), list[np.ndarray]()
    for model, state_map in zip(models, state_maps, strict=True):
        phone_mask = np.array([phone in model.phone_indices for phone in phones])
        tree = model.tree.remap_phones(find_nearest_phone_indices(phones, model.phones))
        shifted_nodes, leaf_mask, node_offset = tree.nodes.copy(), tree.nodes[:, KEY] == LEAF, sum(map(len, nodes))
        shifted_nodes[leaf_mask, YES] = state_map[shifted_nodes[leaf_mask, YES]]
        for column, offset in (QUESTION, sum(map(len, members))), (YES, node_offset), (NO, node_offset):
            shifted_nodes[~leaf_mask, column] += offset
        roots[phone_mask] = tree.roots[phone_mask] + node_offset
        nodes.append(shifted_nodes)
        members.append(tree.members)
    return Tree(roots, np.vstack(nodes), np.vstack(members), models[0].tree.cross_word)
