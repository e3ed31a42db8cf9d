"""Greedy decision tree growing: each split is the one with the largest log-likelihood gain."""

import heapq
from collections.abc import Sequence

import numpy as np

from xenophone.acoustic.tree import LEAF, POSITION
from xenophone.arrays import Bools, Floats, Ints
from xenophone.kernels import compile_kernel
from xenophone.training.gmm.trees.questions import Questions

MIN_LEAF_FRAMES = 60.0  # minimum frame count on each side of a split
_PRIOR_FRAMES = 10.0  # weight of the parent's variance, so that a few similar frames do not gain unduly


@compile_kernel
def _compute_log_likelihood(sums: Floats, prior_variances: Floats) -> float:
    """Return the log-likelihood of frames under their own Gaussian, up to a constant, relative to prior_variances."""
    dimension_count, count, product = len(prior_variances), sums[0], 1.0
    for dimension in range(dimension_count):
        scatter = sums[1 + dimension_count + dimension] - sums[1 + dimension] * sums[1 + dimension] / count
        product *= (max(scatter, 0.0) / prior_variances[dimension] + _PRIOR_FRAMES) / (count + _PRIOR_FRAMES)
    return -0.5 * count * np.log(product)


@compile_kernel
def _find_best_split(
    keys: Ints,
    sums: Floats,
    rows: Ints,
    members: Bools,
    position_question_count: int,
    variance_floor: Floats,
    value_sums: Floats,
    seen_values: Ints,
    scratch: Floats,
) -> tuple[float, int, int]:
    """Return the gain, key and question of the best split of rows."""
    width, dimension_count = sums.shape[1], len(variance_floor)
    total_sums, yes_sums, no_sums, prior_variances = scratch[0], scratch[1], scratch[2], scratch[3, :dimension_count]
    best = (0.0, LEAF, 0)
    for key in range(keys.shape[1]):
        value_count = 0
        for row in rows:
            value = keys[row, key]
            if value_sums[value, 0] == 0:
                seen_values[value_count], value_count = value, value_count + 1
            for column in range(width):
                value_sums[value, column] += sums[row, column]
        for column in range(width):
            total_sums[column] = 0
            for value in seen_values[:value_count]:
                total_sums[column] += value_sums[value, column]
        for dimension in range(dimension_count):
            mean = total_sums[1 + dimension] / total_sums[0]
            prior_variances[dimension] = max(
                total_sums[1 + dimension_count + dimension] / total_sums[0] - mean * mean, variance_floor[dimension]
            )
        unsplit_likelihood = _compute_log_likelihood(total_sums, prior_variances)
        for question in (
            range(0, position_question_count) if key == POSITION else range(position_question_count, len(members))
        ):
            count = 0.0
            for value in seen_values[:value_count]:
                count += value_sums[value, 0] * members[question, value]
            if min(count, total_sums[0] - count) < MIN_LEAF_FRAMES:
                continue
            for column in range(width):
                yes_sums[column] = 0
            for value in seen_values[:value_count]:
                if members[question, value]:
                    for column in range(width):
                        yes_sums[column] += value_sums[value, column]
            for column in range(width):
                no_sums[column] = total_sums[column] - yes_sums[column]
            gain = (
                _compute_log_likelihood(yes_sums, prior_variances)
                + _compute_log_likelihood(no_sums, prior_variances)
                - unsplit_likelihood
            )
            if gain > best[0] + 1e-3:  # ties go to the first question, and broad classes come first
                best = (gain, key, question)
        for value in seen_values[:value_count]:
            for column in range(width):
                value_sums[value, column] = 0
    return best


def grow_tree(
    keys: Ints,
    sums: Floats,
    roots: Sequence[Ints],
    frozen_root_count: int,
    questions: Questions,
    variance_floor: Floats,
    max_leaves: int,
    min_gain: float = 0.0,
) -> tuple[Ints, list[Ints]]:
    """Grow a decision tree from each root.

    Args:
        keys: Left phone, phone, right phone and word position, shape (row_count, 4).
        sums: Count, sum and sum of squares of each row's frames, shape (row_count, 1 + 2 * dimension).
        roots: Row indices under each root.
        frozen_root_count: Number of leading roots that are never split.
        questions: Candidate questions.
        variance_floor: Shape (dimension,).
        max_leaves: Maximum leaf count over all trees. Each root has at least one leaf.
        min_gain: Log-likelihood gain that a split must exceed.

    Returns:
        The nodes, shape (node_count, 4), starting with the roots, and the row indices under each leaf.
    """
    keys, sums = np.ascontiguousarray(keys, np.int64), np.ascontiguousarray(sums, np.float64)
    members, position_question_count = questions
    value_count, width = members.shape[1], sums.shape[1]
    scratch = np.zeros((value_count, width)), np.zeros(value_count, np.int64), np.zeros((4, width))
    nodes: list[list[int]] = []
    node_rows: list[Ints] = []
    split_heap: list[tuple[float, int, int, int]] = []

    def add_leaf(rows: Ints, can_split: bool) -> int:
        if can_split and len(rows) > 1:
            gain, key, question = _find_best_split(
                keys, sums, rows, members, position_question_count, variance_floor.astype(np.float64), *scratch
            )
            if gain > min_gain:
                heapq.heappush(split_heap, (-gain, len(nodes), key, question))
        nodes.append([LEAF, 0, 0, 0])
        node_rows.append(rows)
        return len(nodes) - 1

    for index, rows in enumerate(roots):
        add_leaf(rows, index >= frozen_root_count and max_leaves > len(roots))
    for _ in range(max_leaves - len(roots)):
        if not split_heap:
            break
        _, node, key, question = heapq.heappop(split_heap)
        rows = node_rows[node]
        answers = members[question, keys[rows, key]]
        nodes[node] = [key, question, add_leaf(rows[answers], True), add_leaf(rows[~answers], True)]
    leaf_nodes = [node for node in range(len(nodes)) if nodes[node][0] == LEAF]
    for state, node in enumerate(leaf_nodes):
        nodes[node] = [LEAF, 0, state, 0]
    return np.array(nodes, np.int32), [node_rows[node] for node in leaf_nodes]
