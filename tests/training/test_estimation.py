"""Trees, mixture growth, updates and tuning, on synthetic data with known results."""

from itertools import product

import numpy as np
import pytest
from toy_models import compute_state_scores, create_random_mixtures, draw_frames

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, compute_gaussian_posteriors, sum_by_group
from xenophone.acoustic.tree import LEFT, POSITION, RIGHT
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.training import tuning
from xenophone.training.gmm import growth
from xenophone.training.gmm.trees.growing import MIN_LEAF_FRAMES, grow_tree
from xenophone.training.gmm.trees.questions import assign_root_groups, build_questions
from xenophone.training.gmm.updates import prune_gaussians, update_mixtures
from xenophone.training.settings import TrainingSettings

PHONES = (*NON_SPEECH, "a", "i", "u", "m", "n", "s", "t")
KEYS = np.array(list(product(range(len(PHONES)), [3], range(len(PHONES)), range(4))))


def grow_test_tree(frames, max_leaves, min_gain=0.0):
    """Grow a tree from frames of shape (context_count, frame_count, dimension)."""
    sums = np.hstack([np.full((len(KEYS), 1), frames.shape[1]), frames.sum(axis=1), (frames**2).sum(axis=1)])
    floor = np.full(frames.shape[2], 1e-3)
    return grow_tree(KEYS, sums, [np.arange(len(KEYS))], 0, build_questions(PHONES), floor, max_leaves, min_gain)


def test_tree_splits_only_on_relevant_contexts():
    vowel, nasal = np.isin(KEYS[:, LEFT], [3, 4, 5]), np.isin(KEYS[:, RIGHT], [6, 7])
    group_indices = np.where(vowel, nasal, 2 + (KEYS[:, POSITION] == 0))
    means = np.array([[0, 0], [0, 2], [9, 0], [9, 3]])[group_indices]
    _, leaves = grow_test_tree(np.random.default_rng(0).normal(means[:, None], 1, (len(KEYS), 20, 2)), 50, min_gain=20)
    assert sorted(rows.tolist() for rows in leaves) == sorted(
        np.flatnonzero(group_indices == k).tolist() for k in range(4)
    )


@pytest.mark.parametrize("seed", range(4))
def test_first_split_maximises_likelihood(seed):
    rng, (members, position_count) = np.random.default_rng(seed), build_questions(PHONES)
    effects = rng.normal(size=(4, len(PHONES), 3))
    frames = rng.normal(effects[np.arange(4), KEYS].sum(axis=1)[:, None], 1, (len(KEYS), 30, 3))

    def compute_likelihood(*sides):
        return sum(-0.5 * 30 * len(frames[s]) * np.log(frames[s].var(axis=(0, 1))).sum() for s in sides)

    answers = [row[KEYS[:, key]] for row in members[position_count:] for key in (LEFT, RIGHT)]
    answers += [row[KEYS[:, POSITION]] for row in members[:position_count]]
    best = max(compute_likelihood(yes, ~yes) for yes in answers if 0 < yes.sum() < len(yes))
    assert compute_likelihood(*grow_test_tree(frames, 2)[1]) == pytest.approx(best)


def test_leaves_partition_rows_and_have_min_frames():
    _, leaves = grow_test_tree(np.random.default_rng(0).normal(size=(len(KEYS), 2, 2)), 2000)
    assert sorted(np.concatenate(leaves)) == list(range(len(KEYS)))
    assert len(leaves) > 3 and 2 * min(map(len, leaves)) >= MIN_LEAF_FRAMES


def test_root_groups_follow_tie_setting():
    phones = (*NON_SPEECH, "a@de", "a@fr", "i@de", "t@de")
    expected = {"none": [3, 4, 5, 6], "ipa": [3, 3, 4, 5], "class": [3, 3, 3, 4]}
    assert {tie: assign_root_groups(phones, tie).tolist()[3:] for tie in expected} == expected


def test_gaussian_allocation_follows_occupancy():
    occupancy = np.array([0, 30, 100, 5000, 50_000.0])
    sizes = growth.allocate_gaussians(occupancy, 1, 40, TrainingSettings())
    assert sizes.sum() == 40 and sizes[:2].tolist() == [1, 1] and sizes[3] < sizes[4]
    assert (
        growth.allocate_gaussians(np.array([100.0]), 1, 64, TrainingSettings()) <= 100 / growth.MIN_FRAMES_PER_GAUSSIAN
    )
    assert growth.allocate_gaussians(occupancy, 1, 1000, TrainingSettings(state_gaussians=3)).max() == 3


def test_splitting_preserves_state_means():
    before = create_random_mixtures(np.random.default_rng(0), [1, 3, 4], 5)
    after = growth.split_gaussians(before, np.array([8, 3, 6]), 0)
    assert after.sizes.tolist() == [2, 3, 6] and len(np.unique(after.means, axis=0)) == 11
    np.testing.assert_allclose(after.collapsed.means, before.collapsed.means, atol=1e-5)


def test_kmeans_finds_separated_clusters():
    rng, centres = np.random.default_rng(0), np.array([[-1.0, 0.5], [1.0, -0.5]])
    points = rng.normal(centres[np.arange(600) % 2], 0.1).astype(np.float32)
    for seed in range(5):
        clusters = growth.run_kmeans(points, np.random.default_rng(seed).choice(points, 2, replace=False), 10)
        means = np.array([points[clusters == cluster].mean(axis=0) for cluster in range(2)])
        np.testing.assert_allclose(means[means[:, 0].argsort()], centres, atol=0.03)


def run_em_step(mixtures, frames):
    gaussians, _ = compute_gaussian_posteriors(mixtures, frames, Posteriors.from_path(np.zeros(len(frames), int)))
    moments = Moments(sum_by_group(gaussians, frames, len(mixtures.weights)))
    return prune_gaussians(update_mixtures(mixtures, moments, 0.01), moments.counts)


def test_em_converges_to_true_mixture_likelihood():
    rng = np.random.default_rng(0)
    truth = create_random_mixtures(rng, [2], 4, spread=3)
    frames = draw_frames(rng, truth, 5000)[1]
    mixtures, history = growth.split_gaussians(truth.collapsed, np.array([2]), 0), []
    for _ in range(40):
        mixtures = run_em_step(mixtures, frames)
        history.append(compute_state_scores(mixtures, frames).mean())
    assert (np.diff(history) > -1e-4).all()
    assert history[-1] == pytest.approx(compute_state_scores(truth, frames).mean(), abs=0.01)


def test_variance_of_constant_dimension_is_floored():
    frames = np.random.default_rng(0).normal(size=(100, 3)).astype(np.float32)
    frames[:, 1] = 7
    mixtures = Mixtures.from_single_gaussians(np.zeros((1, 3)), np.ones((1, 3)))
    for seed in range(30):
        sizes = growth.allocate_gaussians(np.array([100.0]), 1, 64, TrainingSettings())
        mixtures = run_em_step(growth.split_gaussians(mixtures, sizes, seed), frames)
    assert mixtures.variances.min() >= 1e-5 and np.isfinite(compute_state_scores(mixtures, frames)).all()


def test_tuning_leaves_defaults_only_for_significant_gain():
    optimum = np.array([0.6, -0.4])
    squared_distances = ((tuning.TRIAL_POINTS - optimum) ** 2).sum(axis=1)
    np.testing.assert_allclose(tuning.find_best_point(500 + 400 * squared_distances), optimum, atol=0.11)
    np.testing.assert_allclose(tuning.find_best_point(500 + squared_distances), 0, atol=0.11)
