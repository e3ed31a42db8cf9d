"""Viterbi beam search. Alignment, phone loops, grammars and n-grams differ only in the graph."""

from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import ScoringArrays, allocate_block_buffers
from xenophone.arrays import Floats, grow_array
from xenophone.search.building import ExpansionContext, OnDemandGraph
from xenophone.search.graph import END, Graph
from xenophone.search.links import LINK, NO_LINK, collect_garbage, trace_best_path
from xenophone.search.tokens import (
    COST_OFFSET,
    HISTOGRAM_BIN_COUNT,
    LINK_COUNT,
    MOVE,
    TOKEN,
    TOKEN_COUNT,
    Pruning,
    ScoreCache,
    SearchBuffers,
    decode_frames,
    pass_tokens,
)
from xenophone.simd import LANE_COUNT

CHUNK_FRAMES = 2048  # frames passed to the scorer at a time
_TOKEN_BUFFER_DTYPES = {
    "tokens": TOKEN,
    "next_tokens": TOKEN,
    "junction_tokens": TOKEN,
    "moves": MOVE,
    "fork_moves": MOVE,
}


class SearchResult(NamedTuple):
    """The end point of the best path."""

    link: int  # index of the path's last link
    cost: float  # graph cost plus scaled acoustic cost
    is_complete: bool  # whether the path reaches the graph's final node


class BeamSearch:
    """Decodes one utterance at a time: call `start`, `advance` for each chunk, then `finish`. Not thread-safe."""

    def __init__(
        self,
        graph: Graph | OnDemandGraph,
        model: AcousticModel,
        pruning: Pruning,
        label_costs: Floats,
    ) -> None:
        """Allocate the search buffers.

        Args:
            graph: Static or on-demand search graph.
            model: Acoustic model.
            pruning: Search parameters.
            label_costs: Cost added for each label on a path, shape (variant_count,).
        """
        self.scorer, self.pruning, self._label_costs = model.scorer, pruning, label_costs
        self._source = graph.acquire_graph(self) if isinstance(graph, OnDemandGraph) else graph
        self._score_cache: ScoreCache | None = None
        transition_costs = -pruning.acoustic_scale * np.log(
            np.stack([model.self_loop_probabilities, 1 - model.self_loop_probabilities], axis=1)
        )
        self._buffers = SearchBuffers(
            **{name: np.zeros(1 << 12, dtype) for name, dtype in _TOKEN_BUFFER_DTYPES.items()},
            slots=np.zeros(len(self._graph_and_context[0].nodes), np.uint32),
            links=np.zeros(1 << 16, LINK),
            counters=np.zeros(3, np.int64),
            costs=np.zeros(3),
            histogram=np.zeros(HISTOGRAM_BIN_COUNT + 1, np.int64),
            transition_costs=np.vstack([(np.inf, 0), transition_costs]).astype(np.float32),
            label_costs=np.append(0, label_costs).astype(np.float32),
        )
        self._buffers.next_tokens[0]["cost"] = np.inf

    @property
    def _graph_and_context(self) -> tuple[Graph, ExpansionContext | None]:
        return (self._source, None) if isinstance(self._source, Graph) else (self._source.graph, self._source.context)

    @property
    def links(self) -> np.ndarray:
        """The link buffer, for N-best traceback."""
        return self._buffers.links

    def set_extra_label_costs(self, extra_costs: Floats) -> None:
        """Set costs that are added to the constructor's label_costs from now on, replacing earlier extra costs.

        Args:
            extra_costs: Shape (variant_count,).
        """
        self._buffers.label_costs[1:] = self._label_costs + extra_costs

    def start(self, start_index: int = 0) -> None:
        """Reset the search for a new utterance.

        Args:
            start_index: Index into the graph's start nodes.
        """
        if not isinstance(self._source, Graph):
            self._source.reset_if_large()
        self._buffers.tokens[0] = (self._source.starts[start_index], 0, NO_LINK, 0)
        self._buffers.counters[:] = (1, NO_LINK + 1, 0)
        self._buffers.costs[:] = (0, 0, np.inf)

    def advance(self, frames: Floats) -> None:
        """Decode the next frames of the utterance.

        Args:
            frames: Features, shape (frame_count, dimension).
        """
        for begin in range(0, len(frames), CHUNK_FRAMES):
            scoring, decoded_count = self.scorer.prepare_scoring(frames[begin : begin + CHUNK_FRAMES]), 0
            score_cache = self._score_cache or self._create_score_cache(scoring)
            frame_count = len(scoring.frames)
            while (
                decoded_count := decode_frames(
                    *self._graph_and_context, self._buffers, self.pruning, scoring, score_cache, decoded_count
                )
            ) < frame_count:
                self._grow_buffers()

    def get_partial_result(self) -> SearchResult:
        """Return the best path so far, whichever node it ends at."""
        tokens = self._buffers.tokens[: self._buffers.counters[TOKEN_COUNT]]
        return (
            self._build_result(tokens[tokens["cost"].argmin()], False)
            if len(tokens)
            else SearchResult(NO_LINK, np.inf, False)
        )

    def finish(self) -> SearchResult:
        """Return the best complete path, or else the best partial path. Decoding can continue afterwards."""
        while True:
            buffers = self._buffers
            next_count, has_completed = pass_tokens(*self._graph_and_context, buffers, self.pruning, np.float32(1e30))
            slot = buffers.slots[END]
            buffers.slots[buffers.next_tokens["node"][:next_count]] = 0
            if has_completed:
                return self._build_result(buffers.next_tokens[slot], True) if slot else self.get_partial_result()
            self._grow_buffers()

    def decode_utterance(self, frames: Floats, start_index: int = 0) -> SearchResult:
        """Decode a whole utterance.

        Args:
            frames: Features, shape (frame_count, dimension).
            start_index: Index into the graph's start nodes.

        Returns:
            The best complete path, or the best partial path if there is none.
        """
        self.start(start_index)
        self.advance(frames)
        return self.finish()

    def trace_path(self, result: SearchResult) -> np.ndarray:
        """Trace back a path of the current utterance.

        Args:
            result: End point of the path.

        Returns:
            The path's links in time order, with the fields `label`, `unit_state` and `frame`.
        """
        return trace_best_path(self.links, result.link)

    def _build_result(self, token: np.void, is_complete: bool) -> SearchResult:
        return SearchResult(int(token["link"]), float(token["cost"]) + self._buffers.costs[COST_OFFSET], is_complete)

    def _create_score_cache(self, scoring: ScoringArrays) -> ScoreCache:
        row_count = self.scorer.state_count + 1
        self._score_cache = ScoreCache(
            *allocate_block_buffers(scoring),
            np.full((row_count, LANE_COUNT), -np.inf, np.float32),
            np.zeros(row_count, bool),
        )
        return self._score_cache

    def _grow_buffers(self) -> None:
        """Grow the graph if it is full; otherwise garbage-collect the links or double the full buffers."""
        buffers = self._buffers
        if not isinstance(self._source, Graph) and self._source.is_full:
            self._source.grow_buffers()
            self._buffers = buffers._replace(slots=np.zeros(len(self._source.graph.nodes), np.uint32))
            return
        tokens, link_count = buffers.tokens[: buffers.counters[TOKEN_COUNT]], buffers.counters[LINK_COUNT]
        if link_count > len(buffers.links) // 2:
            beam = self.pruning.lattice_beam
            buffers.counters[LINK_COUNT], tokens["link"] = collect_garbage(
                buffers.links[:link_count], tokens["link"], beam
            )
            full_buffers = ["links"] * int(buffers.counters[LINK_COUNT] > len(buffers.links) // 4)
        else:  # a single frame overflowed
            full_buffers = [*_TOKEN_BUFFER_DTYPES] + ["links"] * (len(buffers.links) < 16 * len(buffers.tokens))
        self._buffers = buffers._replace(
            **{name: grow_array(old := getattr(buffers, name), 2 * len(old)) for name in full_buffers}
        )
