import logging
from functools import cache

import numpy as np
import pytest

from xenophone.phone_maps.confusions import (
    GAP_COST,
    ConfusionMatrix,
    align_sequences,
    build_confusion_map,
    count_aligned_pairs,
)
from xenophone.phone_maps.phone_map import PhoneMap


@pytest.mark.parametrize("seed", range(20))
def test_align_sequences_finds_minimum_cost(seed):
    rng = np.random.default_rng(seed)
    costs = 2 * rng.random(rng.integers(1, 8, 2))

    @cache
    def compute_min_cost(rows, columns):
        if not rows or not columns:
            return GAP_COST * (rows + columns)
        paired = compute_min_cost(rows - 1, columns - 1) + costs[rows - 1, columns - 1]
        return min(
            paired, compute_min_cost(rows - 1, columns) + GAP_COST, compute_min_cost(rows, columns - 1) + GAP_COST
        )

    pairs = align_sequences(costs)
    total = sum(costs[pair] for pair in pairs) + GAP_COST * (sum(costs.shape) - 2 * len(pairs))
    assert total == pytest.approx(compute_min_cost(*costs.shape))


def test_counts_recover_true_map_despite_misleading_symbols():
    phones, true_map, rng = list("aioptks"), np.array([1, 2, 0, 4, 3, 5, 6]), np.random.default_rng(0)
    sequence_pairs = []
    for reference in rng.integers(0, len(phones), (60, 12)):
        hypothesis = np.where(rng.random(12) < 0.2, rng.integers(0, len(phones), 12), true_map[reference])
        sequence_pairs.append((reference.tolist(), hypothesis[rng.random(12) > 0.1].tolist()))
    assert count_aligned_pairs(phones, phones, sequence_pairs).counts.argmax(axis=1).tolist() == true_map.tolist()


def test_tied_and_unseen_phones_use_fallback_map(caplog):
    caplog.set_level(logging.INFO)
    confusions = ConfusionMatrix(["a", "e", "x"], ["i", "o"], np.array([[2, 6], [3, 3], [0, 0]]))
    fallback = PhoneMap.from_weights({phone: {("ə",): 1} for phone in "aex"}, dict.fromkeys("aex", "by the expert"))
    phone_map = build_confusion_map(confusions, fallback)
    assert [phone_map.get_best_replacement(phone) for phone in "aex"] == [("o",), ("ə",), ("ə",)]
    assert "e (tie between i and o), x (no confusions)" in caplog.text
    assert build_confusion_map(confusions, fallback, weighted=True).replacements["a"] == [
        (("o",), 0.75),
        (("i",), 0.25),
    ]
