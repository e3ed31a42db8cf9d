"""The optimised graph and the search, compared with enumerating every path of a small random grammar."""

import math
import pickle
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from scipy.special import logsumexp
from toy_models import PHONES, create_random_model, find_reference_state, find_reference_states

from xenophone.acoustic.tree import MAX_STATES_PER_PHONE, POSITION_COUNT
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.wordgraph import build_word_graph, word_loop
from xenophone.search import building
from xenophone.search.building import build_graph
from xenophone.search.forced_alignment import TOO_SHORT, Transcripts, align_frames
from xenophone.search.forward_backward import ForwardBackward
from xenophone.search.links import find_nbest_sequences
from xenophone.search.phone_graph import INITIAL_PAUSE_PROBABILITY, PAUSE_UNIT
from xenophone.search.tokens import Pruning
from xenophone.search.viterbi import BeamSearch
from xenophone.search.vocabulary import compile_vocabulary

WORDS = ("w0", "w1", "w2", "w3", "{tag}")
TAG, SCALE, PENALTY, NO_BEAM = 4, 0.7, 0.3, 1e4


class SearchCase:
    """A random model, lexicon and score matrix. Words may be homophones or prefixes, or contain the garbage phone."""

    def __init__(self, seed, frames=16):
        self.rng = rng = np.random.default_rng(seed)
        self.model = create_random_model(rng, cross_word=seed % 3 > 0)
        self.entries = {word: [self._draw_pronunciation() for _ in range(rng.integers(1, 3))] for word in WORDS[:TAG]}
        self.entries[WORDS[TAG]] = [Pronunciation(())]
        self.vocabulary = compile_vocabulary(WORDS, self.entries, self.model)
        self.scores = rng.normal(0, 2, (frames, self.model.scorer.state_count)).astype(np.float32)

    def _draw_pronunciation(self):
        phones = self.rng.choice([*PHONES[3:], "spn"], self.rng.choice([1, 1, 2, 2, 3]), p=[0.4, 0.3, 0.2, 0.1])
        return Pronunciation(tuple(phones), self.rng.uniform(0.2, 1), self.rng.choice([None, 0.2, 0.7]))

    def draw_grammar(self):
        rng = self.rng
        arcs = [(rng.integers(4), rng.integers(4), rng.integers(TAG), rng.random()) for _ in range(6)]
        arcs += [(*sorted(rng.choice(4, 2, replace=False)), word, rng.random()) for word in (-1, -1, TAG)]
        arcs.append((0, 3, 0, 1.0))
        final = np.where([rng.random() < 0.3, False, rng.random() < 0.5, True], rng.random(4), np.inf)
        return build_word_graph(WORDS, *zip(*arcs, strict=True), final)

    def iter_paths(self, grammar):
        """Yield the words, units and cost of every path through grammar that fits the frame count."""
        stack = [
            (0, (), (PAUSE_UNIT,), -math.log(INITIAL_PAUSE_PROBABILITY)),
            (0, (), (), -math.log(1 - INITIAL_PAUSE_PROBABILITY)),
        ]
        while stack:
            state, words, units, cost = stack.pop()
            if MAX_STATES_PER_PHONE * len(units) > len(self.scores):
                continue
            if units and grammar.final[state] < np.inf:
                yield words, units, cost + grammar.final[state]
            for arc in np.flatnonzero(grammar.source == state):
                target, word, path_cost = grammar.target[arc], int(grammar.word[arc]), cost + grammar.cost[arc]
                if word in (-1, TAG):
                    stack.append((target, words + (word,) * (word == TAG), units, path_cost))
                    continue
                for phones, probability, pause in self.entries[WORDS[word]]:
                    ((word_units, _),), pause = self.model.map_to_units(phones), pause or self.model.pause_probability
                    for pause_units, pause_probability in ((PAUSE_UNIT,), pause), ((), 1 - pause):
                        stack.append(
                            (
                                target,
                                (*words, word),
                                units + word_units + pause_units,
                                path_cost - math.log(probability * pause_probability),
                            )
                        )

    def enumerate_alignments(self, units):
        """Return the frame states and the log-likelihood of every alignment of units."""
        chain, self_loops = (
            np.array(find_reference_states(self.model.tree, units)),
            self.model.self_loop_probabilities.astype(float),
        )
        states = chain[enumerate_state_indices(len(self.scores), len(chain))]
        emission_scores = (self.scores[np.arange(len(self.scores)), states] + np.log(self_loops[states])).sum(axis=1)
        return states, emission_scores + np.log((1 - self_loops[chain]) / self_loops[chain]).sum()

    def compute_sequence_costs(self, grammar, scale=SCALE, penalty=PENALTY):
        """Return the minimum cost of each word sequence."""
        get_best_likelihood, costs = (
            cache(lambda units: self.enumerate_alignments(units)[1].max()),
            defaultdict(lambda: np.inf),
        )
        for words, units, cost in self.iter_paths(grammar):
            word_count = len(words) - words.count(TAG)
            costs[words] = min(costs[words], cost + penalty * word_count - scale * get_best_likelihood(units))
        return dict(costs)

    def create_search(self, grammar, **pruning):
        graph, vocabulary = build_graph(grammar, self.vocabulary, self.model.tree), self.vocabulary
        pruning = Pruning(**{"beam": NO_BEAM, "acoustic_scale": SCALE} | pruning)
        return BeamSearch(graph, self.model, pruning, PENALTY * (vocabulary.lengths > 0))

    def get_best_words(self, search, result):
        labels = search.trace_path(result)["label"]
        return tuple(self.vocabulary.word_indices[labels[labels >= 0]].tolist())

    def get_nbest(self, search, result, count):
        sequences, costs = find_nbest_sequences(
            search.links, result.link, self.vocabulary.word_indices, count, search.pruning.lattice_beam
        )
        return [tuple(self.vocabulary.word_indices[labels].tolist()) for labels in sequences], result.cost + costs


@cache
def enumerate_state_indices(frame_count, state_count):
    boundaries = np.array(list(combinations(range(1, frame_count), state_count - 1)))
    return (boundaries[:, None, :] <= np.arange(frame_count)[:, None]).sum(axis=2)


def build_linear_graph(words):
    count = len(words)
    return build_word_graph(WORDS, range(count), range(1, count + 1), words, [0] * count, [np.inf] * count + [0])


@pytest.mark.parametrize("seed", range(3))
def test_tree_lookup_matches_naive_traversal(seed):
    case = SearchCase(seed)
    tree, contexts = case.model.tree, case.rng.integers(0, np.array([1, POSITION_COUNT, 1]) * len(PHONES), (300, 3))
    assert tree.find_tied_states(contexts).tolist() == [
        [find_reference_state(tree, *c, d) for d in range(MAX_STATES_PER_PHONE)] for c in contexts
    ]

    sources = np.array([0, 1, 2, 5, 3, 3, 4, 5])
    left, phone, right = case.rng.integers(0, len(sources), (3, 300))
    position = case.rng.integers(0, POSITION_COUNT, 300)
    ported = tree.remap_phones(sources).find_tied_states(np.c_[left, phone * POSITION_COUNT + position, right])
    assert (
        ported
        == tree.find_tied_states(np.c_[sources[left], sources[phone] * POSITION_COUNT + position, sources[right]])
    ).all()


@pytest.mark.parametrize("seed", range(60))
def test_best_path_matches_enumeration(seed):
    case = SearchCase(seed, frames=13)
    grammar = case.draw_grammar()
    costs, search = case.compute_sequence_costs(grammar), case.create_search(grammar, trace_states=seed % 2 == 0)
    result = search.decode_utterance(case.scores)
    assert result.is_complete and result.cost == pytest.approx(min(costs.values()), abs=2e-3)
    assert costs[case.get_best_words(search, result)] == pytest.approx(result.cost, abs=2e-3)


def test_nbest_list_matches_enumeration():
    """Of paths with the same words only the best keeps its competitors, so entries can be missing but not spurious."""
    exact_count = expected_count = 0
    for seed in range(30):
        case = SearchCase(seed, frames=13)
        grammar = case.draw_grammar()
        expected_costs, search = case.compute_sequence_costs(grammar), case.create_search(grammar, lattice_beam=8.0)
        sequences, costs = case.get_nbest(search, search.decode_utterance(case.scores), 20)
        assert len(set(sequences)) == len(sequences) and (np.diff(costs) >= -1e-4).all()
        assert costs[0] == pytest.approx(min(expected_costs.values()), abs=2e-3)
        assert all(cost > expected_costs[words] - 2e-3 for words, cost in zip(sequences, costs, strict=True))
        actual_costs = dict(zip(sequences, costs, strict=True))
        for words in sorted(expected_costs, key=expected_costs.get)[:5]:
            expected_count += expected_costs[words] < costs[0] + 8
            exact_count += abs(actual_costs.get(words, np.inf) - expected_costs[words]) < 2e-3
    assert expected_count > 100 and exact_count > 0.9 * expected_count


@pytest.mark.parametrize(
    "pruning", [{}, {"trace_states": True}, {"lattice_beam": 3.0}, {"max_active": 20, "beam": 9.0}]
)
def test_result_is_independent_of_buffer_and_chunk_sizes(pruning):
    case = SearchCase(1, frames=2500)
    large_search, small_search = (case.create_search(word_loop(WORDS[:TAG]), **pruning) for _ in range(2))
    large_search._buffers = large_search._buffers._replace(links=np.zeros(1 << 20, large_search.links.dtype))
    names = ("tokens", "next_tokens", "junction_tokens", "moves", "fork_moves", "links")
    small_search._buffers = small_search._buffers._replace(
        **{name: getattr(small_search._buffers, name)[:4].copy() for name in names}
    )
    expected = large_search.decode_utterance(case.scores)
    small_search.start()
    for chunk in np.array_split(case.scores, 301):
        small_search.advance(chunk)
        small_search.finish()
    result = small_search.finish()
    assert result.cost == pytest.approx(expected.cost, abs=1e-2)
    for column in "label", "unit_state", "frame":
        assert (small_search.trace_path(result)[column] == large_search.trace_path(expected)[column]).all()
    assert len(small_search.trace_path(result)) > 100 and len(small_search.links) <= 1 << 17
    if "lattice_beam" in pruning:
        assert case.get_nbest(small_search, result, 5)[0] == case.get_nbest(large_search, expected, 5)[0]


@pytest.mark.parametrize("seed", range(12))
def test_forward_backward_sums_over_every_alignment(seed):
    case, sentences = SearchCase(seed, frames=15), [[1], [0, TAG, 2], []]
    forward_backward = ForwardBackward(
        Transcripts.from_sentences(sentences).build_graph(case.vocabulary, case.model), case.model
    )
    for index, words in enumerate(sentences):
        actual = forward_backward.compute_posteriors(case.scores, index)
        alignments = [
            (*case.enumerate_alignments(units), cost) for _, units, cost in case.iter_paths(build_linear_graph(words))
        ]
        if not alignments:
            assert actual is None
            continue
        states, log_likelihoods = (
            np.vstack([t[0] for t in alignments]),
            np.concatenate([t[1] - t[2] for t in alignments]),
        )
        expected, dense = np.zeros((2, *case.scores.shape))
        np.add.at(expected, (np.arange(15), states), np.exp(log_likelihoods - logsumexp(log_likelihoods))[:, None])
        np.add.at(dense, (actual.posteriors.frame_indices, actual.posteriors.group_indices), actual.posteriors.weights)
        assert actual.log_likelihood == pytest.approx(logsumexp(log_likelihoods), abs=2e-3)
        np.testing.assert_allclose(dense, expected, atol=6e-3)


@pytest.mark.parametrize("seed", range(12))
def test_forced_alignment_matches_enumeration(seed):
    case, sentences = SearchCase(seed, frames=18), [[0, 1], [0] * 10, [TAG, 2], []]
    case.scores *= 10
    spans = [slice(18 * index, 18 * index + 18) for index in range(4)]
    arguments = case.model, case.vocabulary, Transcripts.from_sentences(sentences), np.tile(case.scores, (4, 1)), spans
    alignment, attempts = align_frames(*arguments, NO_BEAM)
    assert [attempt.failure for attempt in attempts] == ["", TOO_SHORT, "", ""]
    actual_states = alignment.compute_frame_states(case.model.tree).reshape(4, 18)
    assert (actual_states[1] == -1).all()
    assert case.vocabulary.word_indices[alignment.variants[alignment.find_word_boundaries()[0]]].tolist() == [0, 1, 2]
    for index in 0, 2, 3:
        candidates = []
        for _, units, cost in case.iter_paths(build_linear_graph(sentences[index])):
            states, log_likelihoods = case.enumerate_alignments(units)
            candidates.append(
                (cost - case.model.scorer.scale * log_likelihoods.max(), states[log_likelihoods.argmax()].tolist())
            )
        assert (attempts[index].cost, actual_states[index].tolist()) == (
            pytest.approx(min(candidates)[0], abs=2e-3),
            min(candidates)[1],
        )


@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_on_demand_graph_matches_static_graph_regardless_of_earlier_searches(seed, blank, monkeypatch):
    case = SearchCase(seed, frames=300)
    model = replace(case.model, tree=replace(case.model.tree, blank=blank))
    grammar = case.draw_grammar()
    pruning = Pruning(6.0, SCALE, max_active=15, lattice_beam=3.0, trace_states=True)

    def decode_chunks(graph):
        search = BeamSearch(graph, model, pruning, np.zeros(len(case.vocabulary.word_indices)))
        results = map(search.decode_utterance, np.array_split(case.scores, 6))
        return [
            (result.cost, search.trace_path(result)[["label", "unit_state", "frame"]].tolist()) for result in results
        ]

    expected = decode_chunks(build_graph(grammar, case.vocabulary, model.tree))
    for name, value in {
        "MAX_STATIC_PHONE_ARCS": 0,
        "INITIAL_NODE_CAPACITY": 0,
        "MAX_CACHED_NODES": 60 if seed % 2 else 10**6,
    }.items():
        monkeypatch.setattr(building, name, value)
    on_demand = building.build_search_graph(grammar, case.vocabulary, model.tree)
    assert decode_chunks(on_demand) == expected and len(on_demand.idle_graphs) == 1
    assert decode_chunks(on_demand) == expected and len(on_demand.idle_graphs) == 1
    assert (
        decode_chunks(copy := pickle.loads(pickle.dumps(on_demand))) == expected
        and copy.idle_graphs[0] is not on_demand.idle_graphs[0]
    )
