"""Tree specialisation: splitting a trained model's leaves further, on the contexts of new speech.

This follows Schultz and Waibel's polyphone decision tree specialisation (2000).
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xenophone.acoustic.gmm.statistics import Moments
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import KEY, LEAF, NO, POSITION_COUNT, QUESTION, YES, Tree
from xenophone.arrays import Bools, Ints
from xenophone.corpora.shards import Speech
from xenophone.files.errors import InputError
from xenophone.training.corpus import TrainingCorpus, TrainingShard
from xenophone.training.gmm.adaptation import adapt_gaussians, copy_states
from xenophone.training.gmm.passes import PassOptions, run_pass
from xenophone.training.gmm.trees.growing import grow_tree
from xenophone.training.gmm.trees.questions import build_questions
from xenophone.training.gmm.trees.tying import accumulate_context_moments
from xenophone.training.gmm.updates import compute_variance_floor
from xenophone.training.settings import AdaptationSettings, TrainingSettings

logger = logging.getLogger(__name__)


def attach_subtrees(tree: Tree, nodes: Ints, members: Bools, state_count: int) -> tuple[Tree, Ints]:
    """Replace each leaf of a tree with a subtree.

    Args:
        tree: Decision tree of the acoustic model.
        nodes: Nodes of the subtrees, shape (node_count, 4). Node i is the root for tied state i.
        members: The subtrees' questions, shape (question_count, phone_count).
        state_count: Number of tied states in tree.

    Returns:
        The extended tree, and the original state of each new state.
    """
    root_indices = np.arange(len(nodes))
    internal_mask = nodes[:, KEY] != LEAF
    for node in np.flatnonzero(internal_mask):  # children come after their parents
        root_indices[nodes[node, [YES, NO]]] = root_indices[node]
    shifted_nodes = nodes.copy()
    shifted_nodes[internal_mask, QUESTION] += len(tree.members)
    shifted_nodes[internal_mask, YES:] += len(tree.nodes)
    all_nodes = np.vstack([tree.nodes, shifted_nodes])
    leaf_nodes = np.flatnonzero(tree.nodes[:, KEY] == LEAF)
    all_nodes[leaf_nodes] = shifted_nodes[:state_count][tree.nodes[leaf_nodes, YES]]
    return replace(tree, nodes=all_nodes, members=np.vstack([tree.members, members])), root_indices[~internal_mask]


def split_states(
    model: AcousticModel,
    training_shards: Sequence[TrainingShard],
    max_new_leaves: int,
    phone_classes_path: Path | None = None,
) -> AcousticModel:
    """Split the model's speech states on new data.

    Args:
        model: Acoustic model.
        training_shards: Aligned shards.
        max_new_leaves: Maximum number of states to add. 0 makes every split that passes the BIC.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The model with more tied states, each a copy of the state that it was split from.

    Raises:
        InputError: If no utterance is aligned.
    """
    moments = accumulate_context_moments(
        model, training_shards, "cross-word" if model.tree.cross_word else "word-internal"
    )
    if not len(moments.keys):
        raise InputError("No speech could be aligned. Check that the transcripts belong to the recordings.")
    left, phone, right, position = moments.keys.T
    phone_states = model.tree.find_tied_states(np.stack([left, POSITION_COUNT * phone + position, right], axis=1))
    row_states = phone_states[np.arange(len(phone_states)), moments.depths]
    state_count = len(model.self_loop_probabilities)
    roots = [np.flatnonzero((row_states == state) & model.speech_state_mask[state]) for state in range(state_count)]
    global_moments, questions = Moments(moments.sums).pool_groups(), build_questions(model.phones, phone_classes_path)
    variance_floor = compute_variance_floor(global_moments, TrainingSettings().variance_floor)
    min_gain = 0.0 if max_new_leaves else 0.5 * len(variance_floor) * np.log(global_moments.counts[0])
    max_leaves = state_count + (max_new_leaves or len(row_states))
    nodes, leaf_rows = grow_tree(moments.keys, moments.sums, roots, 0, questions, variance_floor, max_leaves, min_gain)
    tree, parent_states = attach_subtrees(model.tree, nodes, questions.members, state_count)
    frame_counts = np.array([moments.sums[rows, 0].sum() + 1 for rows in leaf_rows])
    logger.info("The tree grew from %d leaves to %d.", state_count, len(parent_states))
    occupancy = model.occupancy[parent_states] * frame_counts / np.bincount(parent_states, frame_counts)[parent_states]
    return replace(copy_states(model, parent_states), tree=tree, occupancy=occupancy)


def specialise_model(
    model: Model, speech: Speech, settings: AdaptationSettings, phone_classes_path: Path | None = None
) -> Model:
    """Adapt to transcribed speech, split the leaves on it, and MAP-adapt each new leaf.

    Adaptation comes first so that a leaf with few frames still benefits from those of its siblings.

    Args:
        model: Model with Gaussian mixtures.
        speech: Transcribed adaptation data.
        settings: Adaptation settings.
        phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The specialised model.

    Raises:
        InputError: If no utterance has a transcript or can be aligned.
    """
    corpus = TrainingCorpus.from_speech(speech, model.lang)
    acoustic = adapt_gaussians(model, speech, settings).acoustic
    vocabulary = corpus.compile_vocabulary(acoustic)
    training_shards = corpus.training_shards
    is_speaker_adapted = acoustic.unadapted is not None
    for _ in range(1 + is_speaker_adapted):
        training_shards, _ = run_pass(
            acoustic, vocabulary, training_shards, PassOptions(realign=True, adapt=is_speaker_adapted), "aligning"
        )
    split_model = replace(
        model, acoustic=split_states(acoustic, training_shards, settings.new_leaves, phone_classes_path)
    )
    map_settings = replace(settings, method="map", iterations=1, prior_frames=2 * settings.prior_frames)
    return adapt_gaussians(split_model, speech, map_settings)
