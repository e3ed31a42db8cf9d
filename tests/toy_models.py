"""Small random models, and slow reference implementations of the kernels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import norm

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import Scorer, wrap_score_table
from xenophone.acoustic.tree import (
    BEGINS_WORD,
    CENTRE,
    ENDS_WORD,
    LEAF,
    LEFT,
    MAX_STATES_PER_PHONE,
    POSITION,
    POSITION_COUNT,
    RIGHT,
    Tree,
)
from xenophone.arrays import compute_offsets
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.phonetics.symbols import NON_SPEECH

PHONES = (*NON_SPEECH, "a", "n", "s")


@dataclass(frozen=True)
class TableScorer(Scorer):
    """A scorer whose frames are the log-likelihoods themselves."""

    state_count: int = 0
    scale = 0.1

    def prepare_scoring(self, frames):
        return wrap_score_table(frames)


def create_random_mixtures(rng, sizes, dimensions, spread=2.0):
    shape = sum(sizes), dimensions
    weights, variances = rng.uniform(0.2, 1, shape[0]), rng.uniform(0.3, 2, shape)
    return Mixtures(compute_offsets(sizes), weights, rng.normal(0, spread, shape), variances).normalise_weights()


def draw_frames(rng, mixtures, frame_count):
    """Return the index of each frame's Gaussian, and the frames."""
    gaussian_indices = rng.choice(
        len(mixtures.weights), frame_count, p=mixtures.weights / mixtures.weights.sum(dtype=float)
    )
    return gaussian_indices, rng.normal(
        mixtures.means[gaussian_indices], np.sqrt(mixtures.variances[gaussian_indices])
    ).astype(np.float32)


def compute_gaussian_scores(mixtures, frames):
    """Return log weight plus log density, shape (frame_count, gaussian_count)."""
    densities = norm.logpdf(frames[:, None].astype(float), mixtures.means, np.sqrt(mixtures.variances))
    return densities.sum(axis=2) + np.log(mixtures.weights)


def compute_state_scores(mixtures, frames):
    scores = compute_gaussian_scores(mixtures, frames)
    return np.stack(
        [logsumexp(scores[:, mixtures.state_indices == s], axis=1) for s in range(mixtures.state_count)], axis=1
    )


def create_random_tree(rng, cross_word):
    """Silence and noise are context-independent, and so is a speech phone with probability 0.2."""
    nodes, states = [], iter(range(1000))

    def add_subtree(depth):
        if depth and rng.random() < 0.8:
            key = rng.choice([LEFT, LEFT, RIGHT, RIGHT, CENTRE, POSITION])
            nodes.append(
                [
                    key,
                    rng.integers(2) if key == POSITION else rng.integers(2, 8),
                    add_subtree(depth - 1),
                    add_subtree(depth - 1),
                ]
            )
        else:
            nodes.append([LEAF, 0, next(states), 0])
        return len(nodes) - 1

    depths = [0 if phone in NON_SPEECH or rng.random() < 0.2 else 3 for phone in PHONES]
    roots = [[add_subtree(depth) for _ in range(MAX_STATES_PER_PHONE)] for depth in depths]
    return Tree(np.array(roots), np.array(nodes), rng.random((8, len(PHONES))) < 0.5, cross_word)


def create_random_model(rng, cross_word):
    tree = create_random_tree(rng, cross_word)
    state_count = int((tree.nodes[:, 0] == LEAF).sum())
    self_loop_probabilities = rng.uniform(0.2, 0.8, state_count)
    return AcousticModel(
        Mfcc(8000),
        PHONES,
        tree,
        TableScorer(state_count),
        self_loop_probabilities,
        np.ones(state_count),
        pause_probability=0.3,
    )


def find_reference_state(tree, left, unit, right, depth):
    phone, position = divmod(unit, POSITION_COUNT)
    context = {LEFT: left, CENTRE: phone, RIGHT: right, POSITION: position}
    if not tree.cross_word and position & BEGINS_WORD:
        context[LEFT] = 0
    if not tree.cross_word and position & ENDS_WORD:
        context[RIGHT] = 0
    key, question, yes, no = tree.nodes[tree.roots[phone, depth]]
    while key != LEAF:
        key, question, yes, no = tree.nodes[yes if tree.members[question, context[key]] else no]
    return yes


def find_reference_states(tree, units):
    """Return the sequence of tied states of units, between silences."""
    phones = [0, *(unit // POSITION_COUNT for unit in units), 0]
    return [
        find_reference_state(tree, phones[i], unit, phones[i + 2], d)
        for i, unit in enumerate(units)
        for d in range(MAX_STATES_PER_PHONE)
    ]
