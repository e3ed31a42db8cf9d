"""A naive reference implementation of path search in a word graph."""

import math
from graphlib import TopologicalSorter

from xenophone.language.wordgraph import is_tag


def list_arcs(graph):
    words = [graph.words[word] if word >= 0 else "" for word in graph.word]
    return list(zip(graph.source.tolist(), graph.target.tolist(), words, graph.cost.tolist(), strict=True))


def find_best_path(graph, sentence):
    """Return the cost and the labels, with tags, of the lowest-cost path that accepts the sentence."""
    words, arcs = sentence.split(), list_arcs(graph)
    best, pending = {(0, 0): (0.0, [])}, [(0, 0)]
    while pending:
        state, index = pending.pop()
        cost, labels = best[state, index]
        for source, target, word, arc_cost in arcs:
            is_word = bool(word) and not is_tag(word)
            if source == state and (not is_word or words[index : index + 1] == [word]):
                next_key = target, index + is_word
                if cost + arc_cost < best.get(next_key, (math.inf,))[0] - 1e-9:
                    best[next_key] = cost + arc_cost, labels + [word] * bool(word)
                    pending.append(next_key)
    final_paths = [
        (c + float(graph.final[s]), labels) for (s, position), (c, labels) in best.items() if position == len(words)
    ]
    return min(final_paths, default=(math.inf, []))


def compute_probability(graph, sentence):
    return math.exp(-find_best_path(graph, sentence)[0])


def assert_graph_invariants(graph):
    assert graph.source.tolist() == sorted(graph.source.tolist())
    sorter = TopologicalSorter()
    for source, target, word, _ in list_arcs(graph):
        if not word or is_tag(word):
            sorter.add(target, source)
    sorter.prepare()  # raises on a cycle
