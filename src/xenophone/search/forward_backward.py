"""State posteriors and the total likelihood of one transcript, summed over all its alignments."""

from typing import NamedTuple

import numpy as np

from xenophone.acoustic.gmm.statistics import Posteriors
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.arrays import Floats, Ints
from xenophone.kernels import compile_kernel
from xenophone.search.graph import END, Graph

BEAM = 250.0  # log-likelihood beam of the first attempt; the second has no pruning
MIN_POSTERIOR = 1e-3  # smaller posteriors are dropped
MAX_CELLS = 1 << 25  # limit on frame count times node count


class ForwardBackwardResult(NamedTuple):
    """Total log-likelihood and state posteriors of one utterance."""

    log_likelihood: float  # summed over all alignments
    posteriors: Posteriors  # sparse (frame_count, state_count) matrix


@compile_kernel
def _sum_logs(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b))."""
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low > high - 20 else high


@compile_kernel
def _compute_postorder(graph: Graph, start: int, node_numbers: Ints, order: Ints, stack: Ints) -> int:
    """Number the nodes reachable from start in postorder, from 1, and return their count."""
    stack[0], depth, count = start, 1, 0
    while depth:
        node = stack[depth - 1]
        for index in range(graph.nodes[node].first, graph.nodes[node].stop):
            if not node_numbers[graph.arcs[index].target]:
                stack[depth], depth = np.int64(graph.arcs[index].target), depth + 1
                break
        else:
            order[count], count, depth = node, count + 1, depth - 1
            node_numbers[node] = count
    return count


@compile_kernel
def _run_forward_backward(
    graph: Graph,
    order: Ints,
    node_numbers: Ints,
    log_transitions: Floats,
    scores: Floats,
    beam: float,
    alpha: Floats,
    beta: Floats,
) -> float:
    """Return the total log-likelihood, and overwrite alpha with log posteriors.

    Row t of alpha refers to frame t or, for a junction, to the instant before frame t.
    """
    frame_count, node_count = len(scores), len(order)
    alpha[0, node_count - 1] = 0
    for frame in range(frame_count + 1):
        best = -np.inf
        for row in range(node_count - 1, -1, -1):
            node, log_mass = graph.nodes[order[row]], alpha[frame, row]
            if node.state >= 0 and frame < frame_count:
                alpha[frame, row] = log_mass + scores[frame, row]
                best = max(best, alpha[frame, row])
            elif node.state < 0 and log_mass > -np.inf:
                for arc in graph.arcs[node.first : node.stop]:
                    target_row = node_numbers[arc.target] - 1
                    alpha[frame, target_row] = _sum_logs(alpha[frame, target_row], log_mass - arc.cost)
        for row in range(node_count if frame < frame_count else 0):
            node, log_mass = graph.nodes[order[row]], alpha[frame, row]
            if node.state >= 0 and log_mass <= best - beam:
                alpha[frame, row] = -np.inf
            elif node.state >= 0:
                alpha[frame + 1, row] = _sum_logs(alpha[frame + 1, row], log_mass + log_transitions[0, node.state])
                for arc in graph.arcs[node.first : node.stop]:
                    target_row = node_numbers[arc.target] - 1
                    alpha[frame + 1, target_row] = _sum_logs(
                        alpha[frame + 1, target_row], log_mass + log_transitions[1, node.state] - arc.cost
                    )
    total = alpha[frame_count, node_numbers[END] - 1]
    for frame in range(frame_count, -1, -1):
        current_beta, next_beta = beta[frame % 2], beta[1 - frame % 2]
        for row in range(node_count):
            node, is_emitting = graph.nodes[order[row]], graph.nodes[order[row]].state >= 0
            log_mass = 0.0 if frame == frame_count and order[row] == END else -np.inf
            if alpha[frame, row] > -np.inf and not (is_emitting and frame == frame_count):
                for arc in graph.arcs[node.first : node.stop]:
                    log_mass = _sum_logs(
                        log_mass, (next_beta if is_emitting else current_beta)[node_numbers[arc.target] - 1] - arc.cost
                    )
                if is_emitting:
                    log_mass = _sum_logs(
                        log_mass + log_transitions[1, node.state], next_beta[row] + log_transitions[0, node.state]
                    )
            alpha[frame, row] += log_mass - total
            current_beta[row] = log_mass + scores[frame, row] if is_emitting and frame < frame_count else log_mass
    return total


class ForwardBackward:
    """The forward-backward algorithm on an acyclic graph of transcripts. Not thread-safe."""

    def __init__(self, graph: Graph, model: AcousticModel) -> None:
        """Allocate the buffers for a graph.

        Args:
            graph: Acyclic search graph, with one start node per transcript.
            model: Acoustic model.
        """
        self.graph, self.scorer = graph, model.scorer
        self.transitions = np.log(
            np.array([model.self_loop_probabilities, 1 - model.self_loop_probabilities], np.float64)
        )
        self._node_numbers, self._order, self._stack = np.zeros((3, len(graph.nodes)), np.int64)

    def compute_posteriors(
        self, frames: Floats, start_index: int = 0, beam: float = BEAM
    ) -> ForwardBackwardResult | None:
        """Compute the state posteriors of one utterance.

        Args:
            frames: Features, shape (frame_count, dimension).
            start_index: Index into the graph's start nodes.
            beam: Log-likelihood beam. If no path survives it, the pass is repeated without pruning.

        Returns:
            The result, or None if the frames are too few for the transcript or the trellis exceeds MAX_CELLS.
        """
        node_count = _compute_postorder(
            self.graph, self.graph.starts[start_index], self._node_numbers, self._order, self._stack
        )
        order = self._order[:node_count]
        try:
            return (
                self._compute_ordered_posteriors(order, frames, beam) if len(order) * len(frames) <= MAX_CELLS else None
            )
        finally:
            self._node_numbers[order] = 0

    def _compute_ordered_posteriors(self, order: Ints, frames: Floats, beam: float) -> ForwardBackwardResult | None:
        states = self.graph.nodes["state"][order].astype(np.int64)
        unique_states, columns = np.unique(np.maximum(states, 0), return_inverse=True)
        scores = compute_log_likelihoods(self.scorer, frames, unique_states).take(columns, axis=1)
        for current_beam in (beam, np.inf):
            alpha, beta = np.full((len(frames) + 1, len(order)), -np.inf), np.full((2, len(order)), -np.inf)
            total = _run_forward_backward(
                self.graph, order, self._node_numbers, self.transitions, scores, current_beam, alpha, beta
            )
            if total > -np.inf:
                frame_indices, rows = np.nonzero((alpha[:-1] > np.log(MIN_POSTERIOR)) & (states >= 0))
                weights = np.exp(alpha[frame_indices, rows]).astype(np.float32)
                return ForwardBackwardResult(total, Posteriors(frame_indices.copy(), states[rows], weights))
        return None
