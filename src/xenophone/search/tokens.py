"""Kernels of the token-passing beam search.

Whether a token survives pruning or wins a recombination is unpredictable for the branch predictor, so the loops use
selects and counters instead of branches. Indices are unsigned, which avoids numba's negative-index check.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned

from xenophone.acoustic.scorer import ScoringArrays, gather_block, score_block
from xenophone.arrays import Bools, Floats, Ints
from xenophone.kernels import compile_kernel, select_value
from xenophone.search.building import ExpansionContext
from xenophone.search.graph import UNFINALISED, Graph, finalise_node
from xenophone.search.links import NO_LINK
from xenophone.search.phone_graph import EPSILON
from xenophone.simd import LANE_COUNT

# A token's `row` is its tied state + 1, so that a junction's is 0.
TOKEN = np.dtype([("node", "u4"), ("row", "u4"), ("link", "u4"), ("cost", "f4")])
MOVE = np.dtype([("arc", "u4"), ("stop", "u4"), ("link", "u4"), ("cost", "f4")])  # an arc to traverse
HISTOGRAM_BIN_COUNT = 64  # cost bins across the beam, for max_active pruning
TOKEN_COUNT, LINK_COUNT, FRAME_COUNT = range(3)  # indices into SearchBuffers.counters
BEST_COST, COST_OFFSET, COST_CUTOFF = range(3)  # indices into SearchBuffers.costs


class Pruning(NamedTuple):
    """Search parameters. A path's cost is its graph cost plus `acoustic_scale` times its negative log-likelihood."""

    beam: float  # maximum cost of a token relative to the best
    acoustic_scale: float  # weight of the acoustic and transition log-likelihoods
    max_active: int = 1 << 30  # approximate maximum token count
    lattice_beam: float = 0.0  # competing paths within this cost of the winner are retained for N-best lists
    trace_states: bool = False  # record every HMM state, not only the labels


class SearchBuffers(NamedTuple):
    """Mutable state of one search."""

    tokens: np.ndarray  # active tokens
    next_tokens: np.ndarray  # tokens of the next frame; element 0 is a sentinel with infinite cost
    junction_tokens: np.ndarray  # tokens on non-emitting nodes, to propagate within the frame
    moves: np.ndarray  # arcs to traverse
    fork_moves: np.ndarray  # the remaining arcs of nodes that have several
    slots: Ints  # (node_count,) index of each node's token in next_tokens; all 0 between frames
    links: np.ndarray  # backpointers
    counters: Ints  # (3,) token, link and frame counts
    costs: Floats  # (3,) best token cost, offset subtracted from token costs so far, and current cutoff
    histogram: Ints  # (HISTOGRAM_BIN_COUNT + 1,) token counts by cost
    transition_costs: Floats  # (row_count, 2) self-loop and exit costs
    label_costs: Floats  # indexed by label + 1


class ScoreCache(NamedTuple):
    """Log-likelihoods of one SIMD block of frames, computed for each state on first use."""

    block: Floats  # (dimension, SIMD width) frames
    scratch: Floats  # per-Gaussian scratch space for scoring one state
    table: Floats  # (row_count, SIMD width) log-likelihoods
    computed_mask: Bools  # (row_count,) rows of table that are valid for this block


@compile_kernel
def _list_moves(graph: Graph, buffers: SearchBuffers, source_tokens: np.ndarray, cutoff: np.float32) -> int:
    """List the arcs that source_tokens can take within cutoff. Return their count, or -1 if the buffer is full."""
    moves, fork_moves, nodes, arcs = buffers.moves, buffers.fork_moves, graph.nodes, graph.arcs
    move_count = fork_count = 0
    for token in source_tokens:
        node, cost = nodes[token.node], token.cost + buffers.transition_costs[token.row, 1]
        move = moves[unsigned(move_count)]
        fork = fork_moves[unsigned(fork_count)]
        next_cost = cost + arcs[node.first].cost
        move.arc, move.link, move.cost = node.first, token.link, next_cost
        fork.arc, fork.stop, fork.link, fork.cost = node.first + 1, node.stop, token.link, cost
        move_count += (next_cost <= cutoff) & (node.stop > node.first)
        fork_count += (next_cost <= cutoff) & (node.stop > node.first + 1)
    for fork in fork_moves[:fork_count]:
        if move_count + fork.stop - fork.arc >= len(moves):
            return -1
        for index in range(fork.arc, fork.stop):
            next_cost = fork.cost + arcs[unsigned(index)].cost
            if next_cost > cutoff:  # arcs are sorted by cost
                break
            move = moves[unsigned(move_count)]
            move.arc, move.link, move.cost = index, fork.link, next_cost
            move_count += 1
    return move_count


@compile_kernel
def pass_tokens(
    graph: Graph, context: ExpansionContext | None, buffers: SearchBuffers, pruning: Pruning, cutoff: np.float32
) -> tuple[int, bool]:
    """Prune the tokens and propagate the survivors along self-loops and arcs into buffers.next_tokens.

    The caller must clear buffers.slots afterwards.

    Args:
        graph: Search graph.
        context: Data for expanding an on-demand graph, or None for a static graph.
        buffers: Search state, modified in place.
        pruning: Search parameters.
        cutoff: Maximum cost of a surviving token.

    Returns:
        The count of next_tokens, including the sentinel, and whether the buffers were large enough.
    """
    tokens = buffers.tokens
    next_tokens = buffers.next_tokens
    slots = buffers.slots
    links = buffers.links
    junction_tokens = buffers.junction_tokens
    survivor_count, link_count = 0, buffers.counters[LINK_COUNT]
    for token in tokens[: buffers.counters[TOKEN_COUNT]]:
        is_alive = token.cost <= cutoff
        tokens[unsigned(survivor_count)] = token
        survivor_count += is_alive
    buffers.counters[TOKEN_COUNT], next_count = survivor_count, 1
    for token in tokens[:survivor_count]:
        looped_token = next_tokens[unsigned(next_count)]
        looped_token.node, looped_token.row, looped_token.link = token.node, token.row, token.link
        looped_token.cost = token.cost + buffers.transition_costs[token.row, 0]
        slots[token.node], next_count = next_count, next_count + 1
    source_tokens = tokens[:survivor_count]
    while len(source_tokens):
        if context is not None:
            for token in source_tokens:
                node_index = np.int64(token.node)
                if graph.nodes[token.node].stop & UNFINALISED and not finalise_node(
                    context.phone_graph, context.tree, context.workspace, node_index
                ):
                    return next_count, False
        move_count, previous_count, queued_count = _list_moves(graph, buffers, source_tokens, cutoff), next_count, 0
        if move_count < 0 or next_count + move_count >= len(next_tokens) or link_count + 2 * move_count > len(links):
            return next_count, False
        for move in buffers.moves[:move_count]:
            arc = graph.arcs[move.arc]
            cost, slot = move.cost + buffers.label_costs[unsigned(arc.label + 1)], np.int64(slots[arc.target])
            existing_cost = next_tokens[unsigned(slot)].cost
            link = np.int64(move.link)
            other_link = np.int64(next_tokens[unsigned(slot)].link)
            is_better, is_new = cost < existing_cost, slot == 0
            is_traced = pruning.trace_states & (arc.state >= 0)
            if ((arc.label >= 0) | is_traced) & (cost < existing_cost + pruning.lattice_beam):
                new_link = links[unsigned(link_count)]
                new_link.previous = link
                new_link.other = NO_LINK
                new_link.label = arc.label
                new_link.frame = buffers.counters[FRAME_COUNT]
                new_link.unit_state = graph.nodes[arc.target].unit_state if is_traced else EPSILON
                link, link_count = link_count, link_count + 1
            link, other_link = select_value(is_better, link, other_link), select_value(is_better, other_link, link)
            keeps_both = (abs(cost - existing_cost) < pruning.lattice_beam) & (link != other_link)
            if keeps_both:
                new_link = links[unsigned(link_count)]
                new_link.previous, new_link.other, new_link.margin = link, other_link, abs(cost - existing_cost)
                new_link.label = new_link.unit_state = EPSILON
                link, link_count = link_count, link_count + 1
            slot, next_count = select_value(is_new, next_count, slot), next_count + is_new
            next_token, slots[arc.target] = next_tokens[unsigned(slot)], slot
            next_token.node = arc.target
            next_token.row = arc.state + 1
            next_token.link = link
            next_token.cost = min(cost, existing_cost)
            junction_tokens[unsigned(queued_count)].node = slot
            queued_count += (arc.state < 0) & (is_new | ((is_better | keeps_both) & (slot < previous_count)))
        for index in range(queued_count):
            junction_tokens[index] = next_tokens[junction_tokens[index].node]
        source_tokens = junction_tokens[:queued_count]
    buffers.counters[LINK_COUNT] = link_count
    return next_count, True


@compile_kernel
def _compute_cutoff(buffers: SearchBuffers, pruning: Pruning) -> np.float32:
    """Return the beam's cost cutoff, tightened if a sample of the tokens shows that max_active is exceeded."""
    best_cost = buffers.costs[BEST_COST]
    histogram = buffers.histogram
    cumulative_count = 0
    token_count = buffers.counters[TOKEN_COUNT]
    if token_count > pruning.max_active:
        stride = 1 + token_count // 400
        for index in range(HISTOGRAM_BIN_COUNT + 1):
            histogram[index] = 0
        for index in range(0, token_count, stride):
            extra_cost = buffers.tokens[index].cost - best_cost
            histogram[int(min(HISTOGRAM_BIN_COUNT, extra_cost * (HISTOGRAM_BIN_COUNT / pruning.beam)))] += stride
        for index in range(HISTOGRAM_BIN_COUNT):
            cumulative_count += histogram[index]
            if cumulative_count > pruning.max_active:
                return np.float32(best_cost + (index + 1) * pruning.beam / HISTOGRAM_BIN_COUNT)
    return np.float32(best_cost + pruning.beam)


@compile_kernel
def decode_frames(
    graph: Graph,
    context: ExpansionContext | None,
    buffers: SearchBuffers,
    pruning: Pruning,
    scoring: ScoringArrays,
    score_cache: ScoreCache,
    start_frame: int,
) -> int:
    """Advance the search over the frames of scoring.

    Args:
        graph: Search graph.
        context: Data for expanding an on-demand graph, or None for a static graph.
        buffers: Search state, modified in place.
        pruning: Search parameters.
        scoring: Frames, with the parameters that score them.
        score_cache: Buffers for the log-likelihoods.
        start_frame: Index of the first frame to decode.

    Returns:
        The frame count, or the index of the frame at which a buffer was full.
    """
    scale = np.float32(pruning.acoustic_scale)
    tokens = buffers.tokens
    computed_mask = score_cache.computed_mask
    table = score_cache.table
    for frame in range(start_frame, len(scoring.frames)):
        if buffers.costs[COST_CUTOFF] == np.inf:  # a retried frame has already lost the tokens that set its cutoff
            buffers.costs[COST_CUTOFF] = _compute_cutoff(buffers, pruning)
        next_count, has_completed = pass_tokens(
            graph, context, buffers, pruning, np.float32(buffers.costs[COST_CUTOFF])
        )
        for token in buffers.next_tokens[1:next_count]:
            buffers.slots[token.node] = 0
        if not has_completed:
            return frame
        lane = unsigned((frame - start_frame) % LANE_COUNT)
        if lane == 0:
            gather_block(scoring.frames, frame, score_cache.block)
            for row in range(len(computed_mask)):
                computed_mask[row] = row == 0
        # Costs are relative to the previous frame's best, so float32 suffices for any utterance length.
        token_count, best_cost, cost_shift = 0, np.float32(np.inf), np.float32(buffers.costs[BEST_COST])
        for token in buffers.next_tokens[1:next_count]:
            if not computed_mask[token.row]:
                score_block(
                    scoring, score_cache.block, np.int64(token.row) - 1, score_cache.scratch, table, np.int64(token.row)
                )
                computed_mask[token.row] = True
            cost, scored_token = token.cost - cost_shift - scale * table[token.row, lane], tokens[unsigned(token_count)]
            scored_token.node = token.node
            scored_token.row = token.row
            scored_token.link = token.link
            scored_token.cost = cost
            best_cost, token_count = min(best_cost, cost), token_count + (token.row > 0)
        buffers.costs[COST_OFFSET], buffers.costs[COST_CUTOFF] = buffers.costs[COST_OFFSET] + cost_shift, np.inf
        buffers.costs[BEST_COST], buffers.counters[TOKEN_COUNT] = best_cost if token_count else 0, token_count
        buffers.counters[FRAME_COUNT] += 1
    return len(scoring.frames)
