"""Draws random sentences from a word graph."""

import random
from itertools import accumulate

import numpy as np

from xenophone.files.errors import InputError
from xenophone.language.wordgraph import WordGraph, is_tag

_MAX_SENTENCE_WORDS = 60
_MAX_ATTEMPTS = 1000  # random walks per sentence


def sample_sentences(graph: WordGraph, count: int, seed: int | str = 0) -> list[tuple[str, ...]]:
    """Sample sentences by random walks that follow a graph's weights.

    Args:
        graph: The word graph.
        count: The number of sentences.
        seed: The seed of the random number generator.

    Returns:
        The words of each sentence, without grammar tags. Each has 1 to 60 words.

    Raises:
        InputError: If 1000 walks in a row give no sentence of that length.
    """
    rng = random.Random(seed)
    arc_offsets = np.searchsorted(graph.source, np.arange(len(graph.final) + 1)).tolist()
    cumulative_weights: dict[int, list[float]] = {}

    def sample_path() -> tuple[str, ...]:
        state, words = 0, list[str]()
        for _ in range(100 * _MAX_SENTENCE_WORDS):
            start, end = arc_offsets[state], arc_offsets[state + 1]
            if state not in cumulative_weights:
                costs = np.append(graph.cost[start:end], graph.final[state]).astype(np.float64)
                cumulative_weights[state] = list(accumulate(np.exp(-costs).tolist()))
            if not cumulative_weights[state][-1] or len(words) > _MAX_SENTENCE_WORDS:
                break
            (arc,) = rng.choices(range(start, end + 1), cum_weights=cumulative_weights[state])
            if arc == end:
                return tuple(words)
            if graph.word[arc] >= 0 and not is_tag(word := graph.words[graph.word[arc]]):
                words += word.split()
            state = int(graph.target[arc])
        return ()

    def sample_sentence() -> tuple[str, ...]:
        for _ in range(_MAX_ATTEMPTS):
            if words := sample_path():
                return words
        raise InputError(f"The grammar gives no sentences of 1 to {_MAX_SENTENCE_WORDS} words. Check its public rules.")

    return [sample_sentence() for _ in range(count)]
