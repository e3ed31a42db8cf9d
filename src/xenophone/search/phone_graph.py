"""Expansion of a word graph into phones: a prefix tree per state, shared word suffixes and optional silence."""

from typing import NamedTuple

import numpy as np

from xenophone.acoustic.tree import BEGINS_WORD, BOUNDARY_PHONE, ENDS_WORD, POSITION_COUNT
from xenophone.arrays import Floats, Ints, compute_offsets, concatenate_ranges
from xenophone.language.wordgraph import WordGraph
from xenophone.search.vocabulary import Vocabulary

EPSILON = -1  # no unit, or no label
PAUSE_UNIT = BOUNDARY_PHONE * POSITION_COUNT + BEGINS_WORD + ENDS_WORD
INITIAL_PAUSE_PROBABILITY = 0.8  # the probability of silence before the first word


class PhoneGraph(NamedTuple):
    """A weighted graph whose arcs carry a unit and a label, in CSR form."""

    offsets: Ints  # (node_count + 1,) CSR offsets of each node's arcs
    target: Ints  # (arc_count,) destination node
    unit: Ints  # (arc_count,) unit, or EPSILON
    label: Ints  # (arc_count,) variant index, or EPSILON
    cost: Floats  # (arc_count,) negative log probability
    final: Floats  # (node_count,) final cost; infinite for a non-final node


class _PhoneGraphBuilder:
    """Collects arcs as columns of source, target, unit, label and cost."""

    def __init__(self, node_count: int) -> None:
        self.node_count = node_count
        self.columns: tuple[list[np.ndarray], ...] = ([], [], [], [], [])

    def add_nodes(self, count: int) -> Ints:
        self.node_count += count
        return np.arange(self.node_count - count, self.node_count)

    def add_arcs(self, source: Ints, *other_columns: np.ndarray | float) -> None:
        dtypes = (np.int32, np.int32, np.int32, np.int32, np.float32)
        for column, values, dtype in zip(self.columns, (source, *other_columns), dtypes, strict=True):
            column.append(np.full(len(source), values, dtype))

    def add_pauses(self, source: Ints, target: Ints, probability: Floats | float) -> None:
        probability = np.clip(probability, 1e-3, 1 - 1e-3)
        self.add_arcs(source, target, PAUSE_UNIT, EPSILON, -np.log(probability))
        self.add_arcs(source, target, EPSILON, EPSILON, -np.log1p(-probability))

    def build_graph(self, final_costs: Floats) -> PhoneGraph:
        source = np.concatenate(self.columns[0])
        order = np.argsort(source, kind="stable")
        final_costs = np.pad(
            final_costs.astype(np.float32), (0, self.node_count - len(final_costs)), constant_values=np.inf
        )
        offsets = compute_offsets(np.bincount(source, minlength=self.node_count)).astype(np.int32)
        target, unit, label, cost = (np.concatenate(column)[order] for column in self.columns[1:])
        return PhoneGraph(offsets, target, unit, label, cost, final_costs)


def build_phone_graph(word_graph: WordGraph, vocabulary: Vocabulary, start_states: Ints) -> tuple[PhoneGraph, Ints]:
    """Expand each word of a word graph into the units of its pronunciation variants.

    Args:
        word_graph: Word graph to expand.
        vocabulary: Pronunciation variants of the words, as the model's units.
        start_states: Word-graph states to start from, shape (start_count,).

    Returns:
        The phone graph, and its entry node for each start state.
    """
    builder = _PhoneGraphBuilder(len(word_graph.final))
    entry_nodes = builder.add_nodes(len(start_states))
    builder.add_pauses(entry_nodes, start_states, INITIAL_PAUSE_PROBABILITY)
    epsilon_mask = word_graph.word < 0
    builder.add_arcs(
        word_graph.source[epsilon_mask],
        word_graph.target[epsilon_mask],
        EPSILON,
        EPSILON,
        word_graph.cost[epsilon_mask],
    )

    word_arcs = np.flatnonzero(~epsilon_mask)
    variant_counts = np.diff(vocabulary.variant_offsets)[word_graph.word[word_arcs]]
    variants = concatenate_ranges(vocabulary.variant_offsets[word_graph.word[word_arcs]], variant_counts)
    arc_indices = np.repeat(word_arcs, variant_counts)
    order = np.argsort(
        word_graph.source[arc_indices].astype(np.int64) * len(vocabulary.ranks) + vocabulary.ranks[variants],
        kind="stable",
    )
    variants, arc_indices = variants[order], arc_indices[order]
    source = word_graph.source[arc_indices]
    target = word_graph.target[arc_indices]
    cost = word_graph.cost[arc_indices] + vocabulary.costs[variants]

    has_units = vocabulary.lengths[variants] > 0
    builder.add_arcs(source[~has_units], target[~has_units], EPSILON, variants[~has_units], cost[~has_units])
    suffix_nodes = _add_suffix_chains(builder, vocabulary, variants[has_units], target[has_units])
    _add_prefix_trees(builder, vocabulary, variants[has_units], source[has_units], cost[has_units], suffix_nodes)
    return builder.build_graph(word_graph.final), entry_nodes


def _add_suffix_chains(builder: _PhoneGraphBuilder, vocabulary: Vocabulary, variants: Ints, targets: Ints) -> Ints:
    """Add a chain for each distinct (variant, target) pair. Return each pair's node after its first unit."""
    keys, chain_indices = np.unique(targets.astype(np.int64) * len(vocabulary.ranks) + variants, return_inverse=True)
    targets, variants = np.divmod(keys, max(1, len(vocabulary.ranks)))
    lengths = vocabulary.lengths[variants]
    first_nodes = builder.node_count + compute_offsets(lengths)[:-1]
    builder.node_count += int(lengths.sum())
    inner_nodes = concatenate_ranges(first_nodes, lengths - 1)
    builder.add_arcs(
        inner_nodes,
        inner_nodes + 1,
        vocabulary.units[concatenate_ranges(vocabulary.unit_offsets[variants] + 1, lengths - 1)],
        EPSILON,
        0,
    )
    builder.add_pauses(first_nodes + lengths - 1, targets, vocabulary.pause_probabilities[variants])
    return first_nodes[chain_indices]


def _add_prefix_trees(
    builder: _PhoneGraphBuilder, vocabulary: Vocabulary, variants: Ints, nodes: Ints, costs: Floats, suffix_nodes: Ints
) -> None:
    """Add the prefix trees level by level, pushing each branch's minimum cost forward for earlier pruning."""
    lengths, depth = vocabulary.lengths, 0
    while len(variants):
        units = vocabulary.units[vocabulary.unit_offsets[variants] + depth]
        is_last = lengths[variants] == depth + 1
        starts_branch = np.concatenate([[True], (nodes[1:] != nodes[:-1]) | (units[1:] != units[:-1]) | is_last[:-1]])
        head_indices, branch_indices = np.flatnonzero(starts_branch), np.cumsum(starts_branch) - 1
        is_shared = np.bincount(branch_indices) > 1
        min_costs = np.minimum.reduceat(costs, head_indices)
        children = suffix_nodes[head_indices] + depth
        children[is_shared] = builder.add_nodes(int(is_shared.sum()))
        builder.add_arcs(
            nodes[head_indices],
            children,
            units[head_indices],
            np.where(is_shared, EPSILON, variants[head_indices]),
            min_costs,
        )
        continues = is_shared[branch_indices]
        nodes, costs = children[branch_indices[continues]], (costs - min_costs[branch_indices])[continues]
        variants, suffix_nodes, depth = variants[continues], suffix_nodes[continues], depth + 1
