import numpy as np
import pytest
from numba import njit
from scipy.special import softmax
from toy_models import TableScorer, compute_gaussian_scores, compute_state_scores, create_random_mixtures, draw_frames

from xenophone import simd
from xenophone.acoustic.gmm.statistics import (
    Moments,
    Posteriors,
    compute_gaussian_posteriors,
    sum_by_frame,
    sum_by_group,
)
from xenophone.acoustic.scorer import compute_log_likelihoods


@njit
def apply_exp_and_log(negative, positive):
    for start in range(0, len(negative), simd.LANE_COUNT):
        simd.store_vector(negative, start, simd.compute_exp(simd.load_vector(negative, start)))
        simd.store_vector(positive, start, simd.compute_log(simd.load_vector(positive, start)))


def test_simd_exp_and_log_match_numpy():
    negative = np.append(np.linspace(-59, 0, 4094), [-1e30, -np.inf]).astype(np.float32)
    positive = np.geomspace(1e-20, 1e20, 4096).astype(np.float32)
    powers, logs = negative.copy(), positive.copy()
    apply_exp_and_log(powers, logs)
    np.testing.assert_allclose(powers, np.exp(negative.astype(float)), rtol=5e-6, atol=1e-25)
    np.testing.assert_allclose(logs, np.log(positive.astype(float)), atol=1e-5)


@pytest.mark.parametrize("frame_count, feature_dim", [(1, 1), (15, 3), (16, 39), (17, 40), (100, 13)])
def test_mixture_scores_match_scipy(frame_count, feature_dim):
    rng = np.random.default_rng(frame_count)
    mixtures = create_random_mixtures(rng, [1, 2, 3, 4, 5, 33, 1], feature_dim)
    frames = draw_frames(rng, mixtures, frame_count)[1]
    frames[-1] *= 300  # far from every Gaussian
    expected = compute_state_scores(mixtures, frames)
    np.testing.assert_allclose(compute_log_likelihoods(mixtures, frames), expected, rtol=2e-5, atol=1e-4)
    selected_states = np.array([6, 0, 5])
    np.testing.assert_allclose(
        compute_log_likelihoods(mixtures, frames, selected_states), expected[:, selected_states], rtol=2e-5, atol=1e-4
    )


def test_score_table_is_returned_unchanged():
    table = np.random.default_rng(0).normal(size=(21, 5)).astype(np.float32)
    assert (compute_log_likelihoods(TableScorer(5), table) == table).all()


@pytest.mark.parametrize("spread", [2.0, 0.01], ids=["separated", "overlapping, which overflows the first buffer"])
def test_gaussian_posteriors_and_their_sums_match_dense_computation(spread):
    rng = np.random.default_rng(1)
    mixtures = create_random_mixtures(rng, [1, 3, 40, 22], 3, spread)
    frames = draw_frames(rng, mixtures, 400)[1]
    states, weights = rng.integers(-1, 4, 400), rng.random(400).astype(np.float32)
    actual, log_likelihood = compute_gaussian_posteriors(mixtures, frames, Posteriors.from_path(states, weights))
    dense = np.zeros((400, len(mixtures.weights)))
    np.add.at(dense, (actual.frame_indices, actual.group_indices), actual.weights)

    aligned_mask = states >= 0
    aligned_scores = np.where(
        mixtures.state_indices == states[aligned_mask, None],
        compute_gaussian_scores(mixtures, frames[aligned_mask]),
        -np.inf,
    )
    assert not dense[~aligned_mask].any()
    np.testing.assert_allclose(dense[aligned_mask].sum(axis=1), weights[aligned_mask], rtol=1e-5)
    np.testing.assert_allclose(
        dense[aligned_mask], softmax(aligned_scores, axis=1) * weights[aligned_mask, None], atol=0.05
    )
    assert log_likelihood == pytest.approx(
        weights[aligned_mask] @ compute_state_scores(mixtures, frames)[aligned_mask, states[aligned_mask]], rel=1e-5
    )

    powers = np.hstack([np.ones((400, 1)), frames, frames**2])
    np.testing.assert_allclose(sum_by_group(actual, frames, dense.shape[1]), dense.T @ powers, atol=1e-3)
    np.testing.assert_allclose(sum_by_frame(actual, mixtures.means, 400)[:, 1:], dense @ mixtures.means, atol=1e-4)


def test_moments_give_means_and_variances():
    frames = np.random.default_rng(2).normal(3, 2, (200, 4)).astype(np.float32)
    means, variances = Moments(sum_by_group(Posteriors.from_path(np.zeros(200, int)), frames, 2)).estimate_gaussians()
    np.testing.assert_allclose([means[0], variances[0]], [frames.mean(axis=0), frames.var(axis=0)], rtol=1e-4)
    assert not means[1].any() and not variances[1].any()


def test_collapsed_mixture_preserves_mean_and_variance():
    rng = np.random.default_rng(3)
    mixtures = create_random_mixtures(rng, [5], 3)
    frames, single = draw_frames(rng, mixtures, 100_000)[1], mixtures.collapsed
    np.testing.assert_allclose(single.means[0], frames.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(single.variances[0], frames.var(axis=0), rtol=0.03)
