from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from xenophone.alignment import boundaries
from xenophone.search.alignment import Alignment


@pytest.mark.parametrize("seed", range(3))
def test_log_posteriors_match_brute_force_enumeration(seed):
    rng = np.random.default_rng(seed)
    shifts, gaps = np.arange(-8, 8 + 1), rng.choice([1, 2, 7, 40], 2)
    scores, starts = rng.normal(size=(3, len(shifts))), np.cumsum([0, *gaps])
    expected = np.zeros_like(scores)
    for choice in product(range(len(shifts)), repeat=3):
        if (np.diff(starts + shifts[list(choice)]) > 0).all():
            expected[range(3), choice] += np.exp(scores[range(3), choice].sum())
    actual = boundaries.compute_log_posteriors(scores, gaps)
    assert np.exp(actual) == pytest.approx(expected)


def test_ctc_boundaries_lie_between_spikes_and_near_spikes_at_pauses():
    """Silence, two phones, a blank that is too short for a pause, a phone, a pause, a phone, silence."""
    durations = [(10, 0), (1, 3), (1, 1), (1, 0), (2, 20), (5, 0), (1, 6), (4, 0)]
    path = Alignment([0, 8], [3, 13, 18, 3, 23, 3, 15, 3], durations, [-1] * 8)
    tree, frontend = SimpleNamespace(blank=True, min_phone_frames=1), SimpleNamespace(rate=50, shift=1)
    actual = boundaries.refine_boundaries(SimpleNamespace(tree=tree, frontend=frontend), path, None, None)
    assert actual.tolist() == [0, 8.5, 12.5, 16, 16, 20.5, 42.5, 46.5, 55]


def test_median_shift_lies_between_equally_weighted_shifts():
    max_shift = 8
    weights = np.full((2, 2 * max_shift + 1), -1e6)
    weights[0, max_shift] = weights[1, max_shift + 2] = weights[1, max_shift + 3] = 0
    assert boundaries.compute_median_shifts(weights) == pytest.approx([0, 2.5], abs=1e-6)
