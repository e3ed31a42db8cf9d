from itertools import combinations

import numpy as np
import pytest
from toy_models import create_random_mixtures

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.training.gmm.sizing import merge_by_bic, merge_to_count


def test_bic_merges_similar_and_low_occupancy_gaussians():
    means = np.array([[-0.1], [0.1], [6.0]] * 2)
    mixtures = Mixtures(np.array([0, 3, 6]), np.array([0.25, 0.25, 0.5] * 2), means, np.ones((6, 1)))
    merged = merge_by_bic(mixtures, np.array([1000.0, 3.0]), penalty_weight=1.0)
    assert merged.sizes.tolist() == [2, 1]
    assert merged.means.ravel() == pytest.approx([0, 6, 3], abs=1e-5)
    assert merged.variances.ravel() == pytest.approx([1.01, 1, 10.005], abs=1e-4)
    assert merge_by_bic(mixtures, np.array([1000.0, 3.0]), penalty_weight=1e4).sizes.tolist() == [1, 1]


def merge_naively(mixtures, state_weights, max_count):
    """Return rows of state, mean and variance after repeatedly merging the pair with the lowest loss."""
    weights = state_weights[mixtures.state_indices] * mixtures.weights
    rows = list(zip(mixtures.state_indices, weights, mixtures.means[:, 0], mixtures.variances[:, 0], strict=True))

    def merge_pair(a, b):
        weight = a[1] + b[1]
        mean = (a[1] * a[2] + b[1] * b[2]) / weight
        return a[0], weight, mean, sum(row[1] * (row[3] + (row[2] - mean) ** 2) for row in (a, b)) / weight

    def compute_likelihood(row):
        return row[1] * (np.log(row[1]) - np.log(row[3]) / 2)

    while len(rows) > max_count:
        pairs = [(a, b) for a, b in combinations(rows, 2) if a[0] == b[0]]
        pair = min(pairs, key=lambda pair: sum(map(compute_likelihood, pair)) - compute_likelihood(merge_pair(*pair)))
        rows = [row for row in rows if row not in pair] + [merge_pair(*pair)]
    return sorted((state, mean, variance) for state, _, mean, variance in rows)


@pytest.mark.parametrize("max_count", [4, 9, 15, 20, 30])
def test_merge_to_count_matches_naive_greedy_merging(max_count):
    rng = np.random.default_rng(max_count)
    mixtures, state_weights = create_random_mixtures(rng, [1, 5, 6, 8], 1), rng.uniform(10, 100, 4)
    merged = merge_to_count(mixtures, state_weights, max_count)
    actual = sorted(zip(merged.state_indices, merged.means[:, 0], merged.variances[:, 0], strict=True))
    assert np.array(actual) == pytest.approx(np.array(merge_naively(mixtures, state_weights, max_count)), abs=1e-4)
