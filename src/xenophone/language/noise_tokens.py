"""Lets a grammar's sentences begin and end with a noise or a hesitation."""

import numpy as np

from xenophone.language.wordgraph import WordGraph, build_word_graph

NOISE_TOKEN = "[spk]"
NOISE_COST = 2.0  # -ln p of each noise token


def add_noise_loops(graph: WordGraph) -> WordGraph:
    """Allow NOISE_TOKEN at the start of a sentence and wherever a sentence can end.

    Args:
        graph: The word graph.

    Returns:
        A graph with a self-loop for NOISE_TOKEN on the start state and on every final state.
    """
    loop_states = np.union1d([0], np.flatnonzero(np.isfinite(graph.final)))
    cost = graph.cost.copy()
    if not (graph.target == 0).any():
        # Remove the cost that all first arcs share. A path on the noise loop has not incurred it yet,
        # and would cause the beam to prune every sentence.
        cost[graph.source == 0] -= cost[graph.source == 0].min()
    return build_word_graph(
        [*graph.words, NOISE_TOKEN],
        np.append(graph.source, loop_states),
        np.append(graph.target, loop_states),
        np.append(graph.word, np.full(len(loop_states), len(graph.words))),
        np.append(cost, np.full(len(loop_states), NOISE_COST)),
        graph.final,
        graph.origins,
    )
