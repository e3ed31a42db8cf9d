"""The search graph: a phone graph with each context-dependent phone expanded into tied HMM states.

Common prefixes and suffixes of state sequences are shared, so the graph is close to minimal. `finalise_node` builds it
one node at a time, and a node's arcs never depend on the order in which nodes are finalised.
"""

from typing import Any, NamedTuple

import numpy as np

from xenophone.acoustic.tree import (
    BOUNDARY_PHONE,
    ENDS_WORD,
    MAX_STATES_PER_PHONE,
    POSITION_COUNT,
    TreeArrays,
    find_tied_state,
)
from xenophone.arrays import Bools, Ints
from xenophone.kernels import compile_inline_kernel, compile_kernel
from xenophone.search.phone_graph import EPSILON, PhoneGraph

# A node's arcs are arcs[first:stop]. `state` is its tied state, or JUNCTION for a non-emitting node. `unit_state` is
# unit * MAX_STATES_PER_PHONE + the index of the HMM state within the phone.
NODE = np.dtype([("first", "u4"), ("stop", "u4"), ("state", "i4"), ("unit_state", "i4")])
ARC = np.dtype([("target", "u4"), ("state", "i4"), ("label", "i4"), ("cost", "f4")])
JUNCTION = -1
END = 0  # the only final node
# Flags in `stop`. A junction without arcs yet stores its phone-graph node in `first`, its left phone in the bits of
# `stop` below the flags, and its unit in `unit_state`.
UNFINALISED = 1 << 31  # the node's arcs may still change
_NO_ARCS = 1 << 30  # the junction has not been expanded
_VALUE_MASK = _NO_ARCS - 1

_STATE_BITS = 20  # bits per tied state in a branch's packed `states`
HASH_ENTRY = np.dtype([("key", "u8"), ("node", "i4")])  # 64-bit hash of a node's content, and its index
# A pending arc of a junction, with the tied states on the way to its target.
BRANCH = np.dtype([("states", "i8"), ("target", "i4"), ("label", "i4"), ("cost", "f4")], align=True)
NODE_COUNT, ARC_COUNT = range(2)  # indices into Workspace.counters


class Graph(NamedTuple):
    """Nodes and arcs of a search graph, with its start nodes."""

    nodes: np.ndarray  # (node_count,) of NODE
    arcs: np.ndarray  # ARC records, sorted by cost per node; one extra makes reading a node without arcs safe
    starts: Ints  # (start_count,) node indices


class Workspace(NamedTuple):
    """Buffers of a search graph under construction."""

    nodes: np.ndarray  # (node_capacity,) of NODE
    arcs: np.ndarray  # (arc_capacity,) of ARC; the last one is scratch space for sorting
    node_table: np.ndarray  # open-addressing hash table of HASH_ENTRY
    # By node, the HASH_ENTRY of its first emitting predecessor. Most nodes have no other, which avoids a cache miss in
    # node_table.
    predecessor_cache: np.ndarray
    counters: Ints  # (2,) nodes and arcs in use
    branches: np.ndarray  # BRANCH scratch space for expanding one junction
    context_free_mask: Bools  # (phone_count,) phones whose tied states do not depend on context


@compile_kernel
def mix_hash(seed: np.uint64, value: int) -> np.uint64:
    """Combine a 64-bit hash with an integer.

    Args:
        seed: Hash so far.
        value: Integer to mix in.

    Returns:
        The new 64-bit hash.
    """
    mixed = (seed ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xD6E8FEB86659FD93)
    return mixed ^ (mixed >> np.uint64(29))


@compile_inline_kernel
def _find_entry(table: np.ndarray, key: np.uint64) -> Any:
    """Return the table's entry for key, or the empty entry to store it in."""
    slot = np.int64(key >> np.uint64(1)) % len(table)
    while table[slot].node and table[slot].key != key:
        slot = slot + 1 if slot + 1 < len(table) else 0
    return table[slot]


@compile_kernel
def rehash_table(old_table: np.ndarray, new_table: np.ndarray) -> None:
    """Copy the entries of a hash table into a larger one.

    Args:
        old_table: Source table of HASH_ENTRY.
        new_table: Empty table of HASH_ENTRY, filled in place.
    """
    for old_entry in old_table:
        if old_entry.node:
            entry = _find_entry(new_table, old_entry.key)
            entry.key, entry.node = old_entry.key, old_entry.node


@compile_inline_kernel
def _intern_node(workspace: Workspace, key: np.uint64, entry: Any) -> tuple[int, bool]:
    """Return the node with hash key and whether it is new, given the key's HASH_ENTRY."""
    if entry.node:
        return np.int64(entry.node), False
    entry.key, entry.node = key, workspace.counters[NODE_COUNT]
    workspace.counters[NODE_COUNT] += 1
    return workspace.counters[NODE_COUNT] - 1, True


@compile_inline_kernel
def _intern_junction(workspace: Workspace, phone_node: int, left_phone: int, unit: int) -> int:
    """Return the junction at phone_node with unit still to be emitted after left_phone, creating it if needed."""
    if unit >= 0 and workspace.context_free_mask[unit // POSITION_COUNT]:
        left_phone = BOUNDARY_PHONE
    key = mix_hash(mix_hash(np.uint64(1), phone_node), (left_phone << 32) + unit + 1)
    node, is_new = _intern_node(workspace, key, _find_entry(workspace.node_table, key))
    if is_new:
        junction = workspace.nodes[node]
        junction.first = phone_node
        junction.stop = UNFINALISED + _NO_ARCS + left_phone
        junction.state = JUNCTION
        junction.unit_state = unit
    return node


@compile_kernel
def _sort_records(records: np.ndarray, scratch: np.ndarray, keys: np.ndarray) -> None:
    """Sort records in place by keys, a view of one of their fields. Shell sort needs no allocation."""
    gap = len(records)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for index in range(gap, len(records)):
            scratch[0], key, hole = records[index], keys[index], index
            while hole >= gap and keys[hole - gap] > key:
                records[hole] = records[hole - gap]
                hole -= gap
            records[hole] = scratch[0]


@compile_inline_kernel
def _attach_arcs(workspace: Workspace, node: int, begin: int, end: int, pushed_cost: float) -> None:
    """Make branches[begin:end] the node's arcs, subtracting pushed_cost from each cost."""
    workspace.nodes[node].first = workspace.counters[ARC_COUNT]
    for index in range(begin, end):
        branch, arc = workspace.branches[index], workspace.arcs[workspace.counters[ARC_COUNT]]
        arc.target, arc.label, arc.cost = branch.target, branch.label, branch.cost - pushed_cost
        arc.state = workspace.nodes[branch.target].state
        workspace.counters[ARC_COUNT] += 1
    workspace.nodes[node].stop = workspace.counters[ARC_COUNT] + UNFINALISED


@compile_kernel
def _build_state_nodes(workspace: Workspace, tree: TreeArrays, branch_count: int, unit: int) -> int:
    """Create the branches' HMM state nodes, last state first, and return the count of branches to first states."""
    branches, last_depth = workspace.branches, tree.roots.shape[1] - 1
    _sort_records(branches[:branch_count], branches[-1:], branches["states"])
    for depth in range(last_depth, -1, -1):
        begin = group_count = np.int64(0)
        while begin < branch_count:
            states, end, min_cost = branches[begin].states, begin, np.float64(np.inf)
            while end < branch_count and branches[end].states == states:
                min_cost = min(min_cost, branches[end].cost)
                end += 1
            state, unit_state = states & ((1 << _STATE_BITS) - 1), unit * MAX_STATES_PER_PHONE + depth
            key = mix_hash(np.uint64(2), (state << 32) + unit_state)
            for index in range(begin, end):
                branch = branches[index]
                key = mix_hash(key, (np.int64(branch.target) << 32) + branch.label)
                key = mix_hash(key, np.int64((branch.cost - min_cost) * 2.0**32))
            entry = workspace.predecessor_cache[branches[begin].target]
            node, is_new = _intern_node(
                workspace, key, _find_entry(workspace.node_table, key) if entry.node and entry.key != key else entry
            )
            if is_new:
                workspace.nodes[node].state, workspace.nodes[node].unit_state = state, unit_state
                _attach_arcs(workspace, node, begin, end, min_cost)
            group = branches[group_count]
            group.states = states >> _STATE_BITS
            group.target = node
            group.label = EPSILON
            group.cost = min_cost
            begin, group_count = end, group_count + 1
        branch_count = group_count
    return branch_count


@compile_kernel
def _expand_junction(
    phone_graph: PhoneGraph, tree: TreeArrays, workspace: Workspace, phone_node: int, left_phone: int, unit: int
) -> int:
    """Fill workspace.branches with the branches that leave a junction, and return their count."""
    phone, branch_count = unit // POSITION_COUNT, np.int64(0)
    first, stop = phone_graph.offsets[phone_node], phone_graph.offsets[phone_node + 1]
    at_word_boundary = unit >= 0 and unit & ENDS_WORD != 0 and not tree.cross_word
    next_left_phone = left_phone if unit < 0 else BOUNDARY_PHONE if at_word_boundary else phone
    # Such a unit is expanded without waiting for its right neighbour.
    ignores_right = at_word_boundary or (unit >= 0 and workspace.context_free_mask[phone])
    for arc in range(stop if ignores_right else first, stop + 1):
        branch, right_phone = workspace.branches[branch_count], np.int64(BOUNDARY_PHONE)
        if ignores_right:
            branch.target = _intern_junction(workspace, phone_node, next_left_phone, np.int64(EPSILON))
            branch.label = EPSILON
            branch.cost = 0
        elif arc == stop and phone_graph.final[phone_node] < np.inf:
            branch.target, branch.label, branch.cost = END, EPSILON, phone_graph.final[phone_node]
        elif arc < stop and phone_graph.unit[arc] >= 0:
            right_phone = phone_graph.unit[arc] // POSITION_COUNT
            branch.target = _intern_junction(
                workspace, np.int64(phone_graph.target[arc]), next_left_phone, np.int64(phone_graph.unit[arc])
            )
            branch.label, branch.cost = phone_graph.label[arc], phone_graph.cost[arc]
        else:
            continue
        branch.states = 0
        for depth in range(tree.roots.shape[1] if unit >= 0 else 0):
            branch.states = (branch.states << _STATE_BITS) + find_tied_state(tree, left_phone, unit, right_phone, depth)
        branch_count += 1
    if unit >= 0:
        branch_count = _build_state_nodes(workspace, tree, branch_count, unit)
    for arc in range(stop if ignores_right else first, stop):
        if phone_graph.unit[arc] < 0:
            branch = workspace.branches[branch_count]
            branch.target = _intern_junction(workspace, np.int64(phone_graph.target[arc]), left_phone, unit)
            branch.label, branch.cost = phone_graph.label[arc], phone_graph.cost[arc]
            branch_count += 1
    return branch_count


@compile_inline_kernel
def has_capacity(workspace: Workspace) -> bool:
    """Check that the buffers can hold the expansion of one more junction.

    Args:
        workspace: Graph under construction.

    Returns:
        True if both the node and the arc buffer have enough free capacity.
    """
    margin = (MAX_STATES_PER_PHONE + 2) * len(workspace.branches)
    counters = workspace.counters
    return counters[NODE_COUNT] + margin <= len(workspace.nodes) and counters[ARC_COUNT] + margin <= len(workspace.arcs)


@compile_inline_kernel
def _ensure_arcs(phone_graph: PhoneGraph, tree: TreeArrays, workspace: Workspace, node_index: int) -> bool:
    """Expand the node if it is a junction without arcs. Return False if capacity is exhausted."""
    node = workspace.nodes[node_index]
    if node.stop & _NO_ARCS:
        if not has_capacity(workspace):
            return False
        phone_node = np.int64(node.first)
        left_phone = np.int64(node.stop & _VALUE_MASK)
        unit = np.int64(node.unit_state)
        _attach_arcs(
            workspace,
            node_index,
            np.int64(0),
            _expand_junction(phone_graph, tree, workspace, phone_node, left_phone, unit),
            0.0,
        )
    return True


@compile_inline_kernel
def _bypass_junctions(phone_graph: PhoneGraph, tree: TreeArrays, workspace: Workspace, node_index: int) -> bool:
    """Redirect the node's arcs past junctions with a single arc. Return False if capacity is exhausted."""
    nodes, arcs, node = workspace.nodes, workspace.arcs, workspace.nodes[node_index]
    for arc in arcs[node.first : node.stop & _VALUE_MASK]:
        while arc.state == JUNCTION:
            if not _ensure_arcs(phone_graph, tree, workspace, np.int64(arc.target)):
                return False
            junction = nodes[arc.target]
            next_arc = arcs[junction.first]
            if (junction.stop & _VALUE_MASK) - junction.first != 1 or (arc.label >= 0 and next_arc.label >= 0):
                break
            arc.target, arc.state = next_arc.target, next_arc.state
            arc.label, arc.cost = max(arc.label, next_arc.label), arc.cost + next_arc.cost
    return True


@compile_kernel
def _add_blank_skip_arcs(workspace: Workspace, node_index: int) -> None:
    """Add an arc from the node to each successor of its successors, making the blank state optional."""
    node, arcs, first = workspace.nodes[node_index], workspace.arcs, workspace.counters[ARC_COUNT]
    for arc in arcs[node.first : node.stop & _VALUE_MASK]:
        arcs[workspace.counters[ARC_COUNT]] = arc
        workspace.counters[ARC_COUNT] += 1
        for next_arc in arcs[workspace.nodes[arc.target].first : workspace.nodes[arc.target].stop]:
            arcs[workspace.counters[ARC_COUNT]] = next_arc
            arcs[workspace.counters[ARC_COUNT]].cost += arc.cost
            workspace.counters[ARC_COUNT] += 1
    node.first, node.stop = first, workspace.counters[ARC_COUNT]


@compile_inline_kernel
def _mark_finalised(workspace: Workspace, node_index: int) -> None:
    """Clear the node's flags and sort its arcs by cost."""
    node = workspace.nodes[node_index]
    node.stop &= _VALUE_MASK
    if node.stop > node.first + 1:
        _sort_records(workspace.arcs[node.first : node.stop], workspace.arcs[-1:], workspace.arcs["cost"][node.first :])


@compile_inline_kernel
def finalise_node(phone_graph: PhoneGraph, tree: TreeArrays, workspace: Workspace, node_index: int) -> bool:
    """Give an unfinalised node its final arcs.

    Args:
        phone_graph: Phone graph being expanded.
        tree: Decision tree of the acoustic model.
        workspace: Graph under construction, modified in place.
        node_index: Node to finalise.

    Returns:
        False if capacity is exhausted. The caller then grows the buffers and calls again.
    """
    node = workspace.nodes[node_index]
    if not _ensure_arcs(phone_graph, tree, workspace, node_index):
        return False
    # Other nodes copy the arc of a single-arc junction, so that arc must not change.
    is_bypassed = node.state == JUNCTION and (node.stop & _VALUE_MASK) - node.first == 1
    if not (is_bypassed or _bypass_junctions(phone_graph, tree, workspace, node_index)):
        return False
    if tree.blank and node.state != JUNCTION and node.unit_state % MAX_STATES_PER_PHONE == tree.roots.shape[1] - 2:
        for arc in workspace.arcs[node.first : node.stop & _VALUE_MASK]:
            if workspace.nodes[arc.target].stop & UNFINALISED:
                if not _bypass_junctions(phone_graph, tree, workspace, np.int64(arc.target)):
                    return False
                _mark_finalised(workspace, np.int64(arc.target))
        if not has_capacity(workspace):
            return False
        _add_blank_skip_arcs(workspace, node_index)
    _mark_finalised(workspace, node_index)
    return True


@compile_kernel
def finalise_nodes(phone_graph: PhoneGraph, tree: TreeArrays, workspace: Workspace, node_index: int) -> int:
    """Finalise all nodes from node_index on, including those created meanwhile.

    Args:
        phone_graph: Phone graph being expanded.
        tree: Decision tree of the acoustic model.
        workspace: Graph under construction, modified in place.
        node_index: First node to finalise.

    Returns:
        The index of the node at which capacity was exhausted, or the node count if all are finalised.
    """
    while node_index < workspace.counters[NODE_COUNT]:
        if workspace.nodes[node_index].stop & UNFINALISED and not finalise_node(
            phone_graph, tree, workspace, node_index
        ):
            break
        node_index += 1
    return node_index


@compile_kernel
def create_start_nodes(workspace: Workspace, starts: Ints) -> None:
    """Create the final node and the start junctions in an empty workspace.

    Args:
        workspace: Graph under construction, modified in place.
        starts: Phone-graph nodes, shape (start_count,). Overwritten with the corresponding search-graph nodes.
    """
    workspace.nodes[END].state, workspace.counters[NODE_COUNT] = JUNCTION, 1
    for index in range(len(starts)):
        starts[index] = _intern_junction(workspace, starts[index], np.int64(BOUNDARY_PHONE), np.int64(EPSILON))
