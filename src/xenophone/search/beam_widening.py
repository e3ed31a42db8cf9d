"""Beam widening for word graphs in which the search cannot recover from pruning the correct path.

In an n-gram or a word loop a pruning error costs one word, since all paths soon pass through the same state, the hub.
In a list of phrases, or with one language per utterance, the first word determines all that can follow.
"""

from typing import NamedTuple

import numpy as np

from xenophone.language.wordgraph import WordGraph

WIDENING_FACTOR = 3  # multiplies beam and max_active
MAX_HUB_DISTANCE_ARCS = 8  # limit of the backward search from the hub
MIN_RECOVERABLE_FRACTION = 0.95  # with this fraction of the states near the hub, nothing is widened
MIN_SINGLE_LANGUAGE_FRACTION = 0.25  # with this fraction near the hub, only the beam is widened


class BeamWidening(NamedTuple):
    """Factors for the pruning settings."""

    beam: int = 1  # multiplies the beam
    max_active: int = 1  # multiplies the token limit


def compute_beam_widening(word_graph: WordGraph) -> BeamWidening:
    """Choose the widening from the fraction of states that reach the hub within a few arcs.

    The hub is the state with the largest product of in-degree and out-degree. A union of a few languages needs a larger
    beam but no more tokens.

    Args:
        word_graph: Word graph to decode with.

    Returns:
        The factors for beam and max_active.
    """
    out_degrees, in_degrees = (
        np.bincount(ends, minlength=len(word_graph.final)) for ends in (word_graph.source, word_graph.target)
    )
    near_hub_mask = np.arange(len(word_graph.final)) == (out_degrees * in_degrees).argmax()
    state_count = np.count_nonzero(out_degrees)
    for _ in range(MAX_HUB_DISTANCE_ARCS):
        if np.count_nonzero(near_hub_mask) >= MIN_RECOVERABLE_FRACTION * state_count:
            return BeamWidening()
        near_hub_mask[word_graph.source[near_hub_mask[word_graph.target]]] = True
    return BeamWidening(
        WIDENING_FACTOR,
        1 if np.count_nonzero(near_hub_mask) >= MIN_SINGLE_LANGUAGE_FRACTION * state_count else WIDENING_FACTOR,
    )
