"""Search graph construction: static for small graphs, and on demand for large ones."""

import ctypes
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.tree import MAX_STATES_PER_PHONE, Tree, TreeArrays
from xenophone.arrays import Ints, grow_array
from xenophone.files.errors import InputError
from xenophone.language.wordgraph import WordGraph
from xenophone.search.graph import (
    ARC,
    ARC_COUNT,
    BRANCH,
    HASH_ENTRY,
    NODE,
    NODE_COUNT,
    Graph,
    Workspace,
    create_start_nodes,
    finalise_nodes,
    has_capacity,
    rehash_table,
)
from xenophone.search.phone_graph import PhoneGraph, build_phone_graph
from xenophone.search.vocabulary import Vocabulary

MAX_NODES = 1 << 28
# A search visits too little of a larger phone graph to justify expanding it all.
MAX_STATIC_PHONE_ARCS = 1_200_000
INITIAL_NODE_CAPACITY = 1_900_000  # of an IncrementalGraph that is expanded on demand
MAX_CACHED_NODES = 1_500_000  # a larger IncrementalGraph is reset between utterances


class ExpansionContext(NamedTuple):
    """The arguments that the kernels need to expand a graph."""

    phone_graph: PhoneGraph  # the graph being expanded
    tree: TreeArrays  # maps phones in context to tied states
    workspace: Workspace  # the nodes and arcs so far


class IncrementalGraph:
    """A search graph that gains nodes as they are finalised. Not thread-safe."""

    def __init__(self, phone_graph: PhoneGraph, entry_nodes: Ints, tree: Tree, node_capacity: int) -> None:
        """Allocate the buffers and create the start nodes.

        Args:
            phone_graph: Phone graph being expanded.
            entry_nodes: Start nodes of phone_graph, shape (start_count,).
            tree: Decision tree of the acoustic model.
            node_capacity: Initial capacity, in addition to that for the start nodes and one junction's expansion.
        """
        branches = np.zeros(int(np.diff(phone_graph.offsets).max()) + 2, BRANCH)
        node_capacity += len(entry_nodes) + (MAX_STATES_PER_PHONE + 2) * len(branches)
        workspace = Workspace(
            np.zeros(node_capacity, NODE),
            np.zeros(3 * node_capacity // 2, ARC),
            _create_hash_table(node_capacity),
            np.zeros(node_capacity, HASH_ENTRY),
            np.zeros(2, np.int64),
            branches,
            tree.context_free_mask,
        )
        self.context = ExpansionContext(phone_graph, tree.arrays, workspace)
        self._entry_nodes = entry_nodes
        self.starts = entry_nodes.copy()
        create_start_nodes(self.context.workspace, self.starts)

    def reset_if_large(self) -> None:
        """Discard the expanded nodes if they exceed MAX_CACHED_NODES. No search may be in progress."""
        if (workspace := self.context.workspace).counters[NODE_COUNT] > MAX_CACHED_NODES:
            workspace.node_table["node"], workspace.predecessor_cache["node"], workspace.counters[:], self.starts = (
                0,
                0,
                0,
                self._entry_nodes.copy(),
            )
            create_start_nodes(workspace, self.starts)

    @property
    def graph(self) -> Graph:
        """A view of the buffers, valid until `grow_buffers`."""
        return Graph(self.context.workspace.nodes, self.context.workspace.arcs, self.starts)

    @property
    def is_full(self) -> bool:
        """Whether the buffers are too full to expand another junction."""
        return not has_capacity(self.context.workspace)

    def grow_buffers(self) -> None:
        """Increase the node and arc capacity by half.

        Raises:
            InputError: If the node capacity would exceed MAX_NODES.
        """
        old = self.context.workspace
        if (node_capacity := 3 * len(old.nodes) // 2) > MAX_NODES:
            raise InputError(f"The search graph needs more than {MAX_NODES:,} nodes. Prune the language model.")
        rehash_table(old.node_table, node_table := _create_hash_table(node_capacity))
        nodes = grow_array(old.nodes, node_capacity)
        arcs = grow_array(old.arcs[: old.counters[ARC_COUNT]], 3 * node_capacity // 2)
        workspace = old._replace(
            nodes=nodes,
            arcs=arcs,
            node_table=node_table,
            predecessor_cache=grow_array(old.predecessor_cache, node_capacity),
        )
        self.context = self.context._replace(workspace=workspace)


@dataclass(frozen=True)
class OnDemandGraph:
    """A graph too large to expand statically. Searches reuse partial expansions from a pool."""

    phone_graph: PhoneGraph  # the graph to expand
    entry_nodes: Ints  # (start_count,) start nodes of phone_graph
    tree: Tree  # maps phones in context to tied states
    idle_graphs: list[IncrementalGraph] = field(default_factory=list)  # the pool, which is not pickled

    def __reduce__(self) -> tuple[type, tuple[PhoneGraph, Ints, Tree]]:
        """Pickle without the pool of expanded graphs."""
        return OnDemandGraph, (self.phone_graph, self.entry_nodes, self.tree)

    def acquire_graph(self, holder: object) -> IncrementalGraph:
        """Take an incremental graph from the pool, or create one if the pool is empty.

        Args:
            holder: Object whose garbage collection returns the graph to the pool.

        Returns:
            A graph for the exclusive use of holder.
        """
        try:
            incremental_graph = self.idle_graphs.pop()
        except IndexError:
            incremental_graph = IncrementalGraph(self.phone_graph, self.entry_nodes, self.tree, INITIAL_NODE_CAPACITY)
        weakref.finalize(holder, self.idle_graphs.append, incremental_graph)
        return incremental_graph


def _create_hash_table(node_capacity: int) -> np.ndarray:
    return np.zeros(node_capacity + node_capacity // 4, HASH_ENTRY)


def _build_static_graph(phone_graph: PhoneGraph, entry_nodes: Ints, tree: Tree) -> Graph:
    incremental_graph = IncrementalGraph(
        phone_graph, entry_nodes, tree, (6 if tree.cross_word else 5) * len(phone_graph.unit)
    )
    finalised_count = 0
    while (
        finalised_count := finalise_nodes(*incremental_graph.context, finalised_count)
    ) < incremental_graph.context.workspace.counters[NODE_COUNT]:
        incremental_graph.grow_buffers()
    workspace = incremental_graph.context.workspace
    return Graph(
        workspace.nodes[: workspace.counters[NODE_COUNT]],
        workspace.arcs[: workspace.counters[ARC_COUNT] + 1],
        incremental_graph.starts,
    )


def build_graph(word_graph: WordGraph, vocabulary: Vocabulary, tree: Tree, start_states: Ints | None = None) -> Graph:
    """Expand a word graph into a static search graph.

    Args:
        word_graph: Word graph to expand.
        vocabulary: Pronunciation variants of the words, as the model's units.
        tree: Decision tree of the acoustic model.
        start_states: Word-graph states to start from, so that one graph can hold many transcripts. Default: state 0.

    Returns:
        The graph, with one start node per start state.

    Raises:
        InputError: If the graph needs more than MAX_NODES nodes.
    """
    return _build_static_graph(
        *build_phone_graph(word_graph, vocabulary, np.zeros(1, np.int64) if start_states is None else start_states),
        tree,
    )


def build_search_graph(word_graph: WordGraph, vocabulary: Vocabulary, tree: Tree) -> Graph | OnDemandGraph:
    """Build the graph for decoding, expanding it on demand if it is large.

    Args:
        word_graph: Word graph to expand.
        vocabulary: Pronunciation variants of the words, as the model's units.
        tree: Decision tree of the acoustic model.

    Returns:
        A static graph if the phone graph has at most MAX_STATIC_PHONE_ARCS arcs, otherwise an on-demand graph.
    """
    phone_graph, entry_nodes = build_phone_graph(word_graph, vocabulary, np.zeros(1, np.int64))
    if len(phone_graph.unit) <= MAX_STATIC_PHONE_ARCS:
        return _build_static_graph(phone_graph, entry_nodes, tree)
    with suppress(OSError):  # glibc would retain the freed arrays, where other threads cannot reuse them
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    return OnDemandGraph(phone_graph, entry_nodes, tree)
