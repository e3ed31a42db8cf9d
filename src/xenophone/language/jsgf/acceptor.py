"""Converts the arcs of a compiled grammar to a word graph without dead ends or epsilon cycles."""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from xenophone.language.wordgraph import EPSILON, WordGraph, build_word_graph, is_tag

START_STATE = 0  # no arc enters it
FINAL_STATE = 1  # no arc leaves it


class Arc(NamedTuple):
    """A weighted transition between two states."""

    source: int
    target: int
    word: str  # "" for epsilon
    cost: float  # -ln p


def _build_adjacency_matrix[Node: Hashable](edges: Sequence[tuple[Node, Node]], node_indices: dict[Node, int]) -> Any:
    """Return the sparse adjacency matrix of `edges`. New nodes are added to `node_indices`."""
    from scipy.sparse import csr_matrix

    endpoints = np.fromiter(
        (node_indices.setdefault(node, len(node_indices)) for edge in edges for node in edge), np.int32
    )
    return csr_matrix((np.ones(len(edges)), (endpoints[::2], endpoints[1::2])), (len(node_indices), len(node_indices)))


def find_reachable_nodes[Node: Hashable](edges: Sequence[tuple[Node, Node]], start: Node) -> set[Node]:
    """Find the nodes that are reachable in a directed graph.

    Args:
        edges: The (source, target) pairs.
        start: The node to search from.

    Returns:
        The reachable nodes, including `start`.
    """
    from scipy.sparse.csgraph import breadth_first_order

    node_indices = {start: 0}
    reached_indices = breadth_first_order(_build_adjacency_matrix(edges, node_indices), 0, return_predecessors=False)
    return set(map(list(node_indices).__getitem__, reached_indices.tolist()))


def find_cyclic_components[Node: Hashable](edges: Sequence[tuple[Node, Node]]) -> list[list[Node]]:
    """Find the strongly connected components that contain a cycle.

    Args:
        edges: The (source, target) pairs of a directed graph.

    Returns:
        The nodes of each such component.
    """
    sorter = TopologicalSorter[Node]()
    for edge in edges:
        sorter.add(*edge)
    with suppress(CycleError):
        sorter.prepare()
        return []  # most grammars are acyclic, which avoids the slow import of scipy
    from scipy.sparse.csgraph import connected_components

    node_indices, groups = dict[Node, int](), defaultdict(list)
    labels = connected_components(_build_adjacency_matrix(edges, node_indices), connection="strong")[1].tolist()
    for node in dict.fromkeys(a for a, b in edges if labels[node_indices[a]] == labels[node_indices[b]]):
        groups[labels[node_indices[node]]].append(node)
    return list(groups.values())


def remove_dead_ends(arcs: list[Arc]) -> list[Arc]:
    """Remove the arcs that lie on no path from START_STATE to FINAL_STATE.

    Args:
        arcs: The arcs.

    Returns:
        The remaining arcs, in order.
    """
    accessible_states = find_reachable_nodes([(arc.source, arc.target) for arc in arcs], START_STATE)
    coaccessible_states = find_reachable_nodes([(arc.target, arc.source) for arc in arcs], FINAL_STATE)
    return [arc for arc in arcs if arc.source in accessible_states and arc.target in coaccessible_states]


def remove_epsilon_cycles(arcs: list[Arc], new_states: Iterator[int]) -> Iterator[Arc]:
    """Remove the cycles of epsilon and tag arcs.

    Each state on such a cycle gets a tree of the best paths to the cycle's other states.

    Args:
        arcs: The arcs.
        new_states: An iterator of unused state numbers.

    Yields:
        The arcs of an acceptor with the same best paths.
    """
    epsilon_arcs = [arc for arc in arcs if not arc.word or is_tag(arc.word)]
    cycle_ids = {
        state: cycle[0] for cycle in find_cyclic_components([arc[:2] for arc in epsilon_arcs]) for state in cycle
    }
    cycle_arcs = dict.fromkeys(a for a in epsilon_arcs if cycle_ids.get(a.source, -1) == cycle_ids.get(a.target, -2))
    exit_states = {state: next(new_states) for state in cycle_ids}
    for arc in arcs:
        if arc.source not in exit_states:
            yield arc
        elif arc not in cycle_arcs:
            yield arc._replace(source=exit_states[arc.source])
    outgoing_arcs = defaultdict(list)
    for arc in cycle_arcs:
        outgoing_arcs[arc.source].append(arc)
    for root in exit_states:
        copies: dict[int, int] = {}
        heap = [(0.0, Arc(root, root, "", 0.0))]
        while heap:
            cost, arc = heapq.heappop(heap)
            if arc.target in copies:
                continue
            copies[arc.target] = root if arc.target == root else next(new_states)
            if arc.target != root:
                yield Arc(copies[arc.source], copies[arc.target], arc.word, arc.cost)
            yield Arc(copies[arc.target], exit_states[arc.target], "", 0.0)
            for next_arc in outgoing_arcs[arc.target]:
                heapq.heappush(heap, (cost + next_arc.cost, next_arc))


def to_word_graph(arcs: list[Arc], origins: Mapping[str, str]) -> WordGraph:
    """Convert arcs to a word graph, with consecutive state numbers.

    Args:
        arcs: The arcs between START_STATE and FINAL_STATE.
        origins: The "file:line" of every word on the arcs.

    Returns:
        The graph, in which only FINAL_STATE is final.
    """
    state_indices: dict[int, int] = defaultdict(count(2).__next__, {START_STATE: 0, FINAL_STATE: 1})
    word_indices = {word: index for index, word in enumerate(dict.fromkeys(arc.word for arc in arcs if arc.word))}
    return build_word_graph(
        word_indices,
        [state_indices[arc.source] for arc in arcs],
        [state_indices[arc.target] for arc in arcs],
        [word_indices.get(arc.word, EPSILON) for arc in arcs],
        [arc.cost for arc in arcs],
        [0.0 if index == FINAL_STATE else math.inf for index in range(len(state_indices))],
        {word: origins[word] for word in word_indices},
    )
