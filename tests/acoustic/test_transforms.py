from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from toy_models import create_random_mixtures, draw_frames

from xenophone.acoustic.gmm.mllr import apply_map_update, apply_regression_mllr
from xenophone.acoustic.gmm.statistics import Moments, Posteriors, sum_by_group
from xenophone.acoustic.gmm.transforms import (
    compute_mllt_scatters,
    compute_weighted_scatters,
    estimate_fmllr,
    estimate_mllt,
    optimise_transform,
)
from xenophone.features.cepstral.projection import apply_transforms

FEATURE_DIM = 5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_scatters_match_einsum(rng):
    vectors, weights = rng.normal(size=(1100, 6)).astype(np.float32), rng.random((1100, 3)).astype(np.float32)
    expected = np.einsum("tk,ti,tj->kij", weights, vectors, vectors, dtype=float)
    np.testing.assert_allclose(compute_weighted_scatters(vectors, weights), expected, atol=1e-3)


def test_row_updates_match_the_scipy_optimum(rng):
    roots, linear, start = rng.normal(size=(3, 4, 30)), rng.normal(size=(3, 4)), np.eye(3, 4)
    scatters, linear = roots @ roots.transpose(0, 2, 1), linear + 20 * start

    def compute_loss(flat):
        w = flat.reshape(3, 4)
        return np.einsum("ri,rij,rj", w, scatters, w) / 2 - (w * linear).sum() - 30 * np.linalg.slogdet(w[:, :3])[1]

    expected = minimize(compute_loss, start.ravel()).x.reshape(3, 4)
    np.testing.assert_allclose(optimise_transform(scatters, linear, 30, start, 100), expected, atol=1e-3)


def test_fmllr_inverts_the_distortion_of_each_speaker(rng):
    mixtures = create_random_mixtures(rng, [3] * 10, FEATURE_DIM)
    gaussian_indices, clean = draw_frames(rng, mixtures, 40_000)
    spans = [slice(0, 20_000), slice(20_000, 40_000)]
    expected = np.eye(FEATURE_DIM, FEATURE_DIM + 1) + rng.normal(0, 0.15, (2, FEATURE_DIM, FEATURE_DIM + 1))
    distorted_spans = [
        (clean[span] - w[:, -1]) @ np.linalg.inv(w[:, :-1]).T for span, w in zip(spans, expected, strict=True)
    ]
    distorted = np.concatenate(distorted_spans).astype(np.float32)
    actual = estimate_fmllr(mixtures, np.ones(10), distorted, Posteriors.from_path(gaussian_indices), spans)
    np.testing.assert_allclose(actual, expected, atol=0.03)
    np.testing.assert_allclose(apply_transforms(distorted, spans, actual), clean, atol=0.25)


@pytest.mark.parametrize("count, max_deviation", [(0, 1e-4), (3, 0.3), (100, 1.0)])
def test_fmllr_is_near_the_identity_on_scarce_and_singular_data(rng, count, max_deviation):
    mixtures = create_random_mixtures(rng, [3] * 10, FEATURE_DIM)
    gaussian_indices, frames = draw_frames(rng, mixtures, 100)
    frames[:, 2], gaussian_indices[count:] = 0, -1
    actual = estimate_fmllr(mixtures, np.ones(10), frames, Posteriors.from_path(gaussian_indices), [slice(0, 100)])
    assert np.abs(actual[0] - np.eye(FEATURE_DIM, FEATURE_DIM + 1)).max() < max_deviation


def test_mllt_finds_the_axes_in_which_variances_are_diagonal(rng):
    mixtures = create_random_mixtures(rng, [1] * 30, FEATURE_DIM)
    gaussian_indices, clean = draw_frames(rng, mixtures, 60_000)
    mixing = np.eye(FEATURE_DIM) + rng.normal(0, 0.15, (FEATURE_DIM, FEATURE_DIM))
    distorted, posteriors, total = (
        (clean @ mixing.T).astype(np.float32),
        Posteriors.from_path(gaussian_indices),
        np.eye(FEATURE_DIM),
    )
    for _ in range(15):
        fitted = mixtures.from_single_gaussians(*Moments(sum_by_group(posteriors, distorted, 30)).estimate_gaussians())
        rotation = estimate_mllt(compute_mllt_scatters(fitted, distorted, posteriors), len(distorted))
        distorted, total = (distorted @ rotation.T).astype(np.float32), rotation @ total
    residual_transform = total @ mixing
    np.testing.assert_allclose(
        residual_transform / np.diag(residual_transform)[:, None], np.eye(FEATURE_DIM), atol=0.04
    )


def test_mllr_transforms_gaussians_without_adaptation_data(rng):
    mixtures = create_random_mixtures(rng, [4] * 30, FEATURE_DIM)
    shifted = replace(
        mixtures, means=mixtures.means @ (np.eye(FEATURE_DIM) + rng.normal(0, 0.15, (FEATURE_DIM, FEATURE_DIM))) + 0.7
    )
    gaussian_indices, frames = draw_frames(rng, shifted, 20_000)
    moments = Moments(
        sum_by_group(Posteriors.from_path(np.where(gaussian_indices % 4, gaussian_indices, -1)), frames, 120)
    )
    adapted = apply_regression_mllr(mixtures, moments, np.ones(30, bool))
    assert np.abs(adapted.means - shifted.means)[::4].mean() < 0.1 * np.abs(mixtures.means - shifted.means).mean()


def test_map_interpolates_between_prior_and_data(rng):
    prior = create_random_mixtures(rng, [2], FEATURE_DIM)
    frames = rng.normal(5, 1, (30, FEATURE_DIM)).astype(np.float32)
    adapted = apply_map_update(prior, Moments(sum_by_group(Posteriors.from_path(np.zeros(30, int)), frames, 2)), 10)
    np.testing.assert_allclose(adapted.means[0], 0.75 * frames.mean(axis=0) + 0.25 * prior.means[0], rtol=1e-5)
    np.testing.assert_allclose([adapted.means[1], adapted.variances[1]], [prior.means[1], prior.variances[1]], 1e-4)
    assert adapted.weights[0] > prior.weights[0] and adapted.weights.sum() == pytest.approx(1)
