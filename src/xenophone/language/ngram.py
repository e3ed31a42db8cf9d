"""Back-off n-grams of any order, as a trie in flat arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from xenophone.arrays import Bools, Floats, Ints
from xenophone.language.wordgraph import EPSILON, WordGraph, build_word_graph, is_tag
from xenophone.phonetics.symbols import UNKNOWN_WORD, is_non_speech_token, normalise_word

SENTENCE_START = "<s>"
SENTENCE_END = "</s>"
LOG10_ZERO = -99.0  # how ARPA files write log10(0)
ROOT_NODE = 0
NO_HISTORY_STATE = 1  # the root's state in `to_graph`


def select_modelled_words(sentence: str | Iterable[str]) -> list[str]:
    """Select the words that a language model predicts.

    Args:
        sentence: A string or its tokens.

    Returns:
        The tokens other than <s>, </s>, non-speech tokens and grammar tags.
    """
    words = sentence.split() if isinstance(sentence, str) else sentence
    return [
        w for w in words if not (w.lower() in (SENTENCE_START, SENTENCE_END) or is_non_speech_token(w) or is_tag(w))
    ]


def find_keys(keys: Ints, query_keys: Ints) -> tuple[Ints, Bools]:
    """Look up keys by binary search.

    Args:
        keys: The sorted keys, shape (nodes,).
        query_keys: The keys to look up, shape (queries,).

    Returns:
        The index in `keys` of each query, and a mask of the queries that are present, both of shape (queries,). The
        index of an absent query is in range but meaningless.
    """
    indices = np.minimum(np.searchsorted(keys, query_keys), len(keys) - 1)
    return indices, keys[indices] == query_keys


@dataclass(frozen=True, eq=False)
class NGram:
    """A back-off n-gram model, stored as a trie.

    Node 0 is the empty history, node 1 + w the unigram of word w, and longer n-grams follow by order. A node's key is
    `parent * len(words) + word`. Keys ascend, so one binary search finds any child.
    """

    words: tuple[str, ...]  # the vocabulary
    keys: Ints  # (nodes,) int64; -1 for the root
    log10: Floats  # (nodes,) probability of the node's last word after its parent
    backoff: Floats  # (nodes,) log10; 0 at the top order
    bounds: tuple[int, ...]  # nodes bounds[n - 1] to bounds[n] are the n-grams

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self.bounds) - 1

    @property
    def levels(self) -> list[slice]:
        """The nodes of each order, unigrams first."""
        return [slice(start, stop) for start, stop in pairwise(self.bounds)]

    @cached_property
    def _word_indices(self) -> dict[str, int]:
        """The index of each exact spelling and each word key. A shared key maps to its most probable spelling."""
        rarest_first = np.argsort(self.log10[self.levels[0]], kind="stable").tolist()
        by_key = {normalise_word(self.words[word]): word for word in rarest_first}
        return by_key | {spelling: word for word, spelling in enumerate(self.words)}

    def word_index(self, word: str) -> int:
        """Look up a word, ignoring case unless its exact spelling is in the vocabulary.

        Args:
            word: The word.

        Returns:
            Its index in `words`, or -1 if it is out of vocabulary.
        """
        return (
            self._word_indices[word] if word in self._word_indices else self._word_indices.get(normalise_word(word), -1)
        )

    @cached_property
    def _suffix_nodes(self) -> Ints:
        """For each node, the longest proper suffix that is a node too."""
        suffix_nodes = np.zeros(len(self.keys), np.int64)
        for level in self.levels[1:]:
            parents, words = np.divmod(self.keys[level], len(self.words))
            suffix_nodes[level] = self._follow_words(suffix_nodes[parents], words, suffix_nodes)[0]
        return suffix_nodes

    def _follow_words(self, histories: Ints, words: Ints, suffix_nodes: Ints) -> tuple[Ints, Floats]:
        """Implement `follow` with the given `suffix_nodes`, which may be complete for the lower orders only."""
        nodes = histories.astype(np.int64)
        log10 = np.zeros(len(nodes))
        pending_indices = np.arange(len(nodes))
        while len(pending_indices):
            children, found_mask = find_keys(
                self.keys, nodes[pending_indices] * len(self.words) + words[pending_indices]
            )
            log10[pending_indices] += np.where(found_mask, self.log10[children], self.backoff[nodes[pending_indices]])
            nodes[pending_indices] = np.where(found_mask, children, suffix_nodes[nodes[pending_indices]])
            pending_indices = pending_indices[~found_mask]
        return nodes, log10

    def follow(self, histories: Ints, words: Ints) -> tuple[Ints, Floats]:
        """Advance each history by one word, backing off where necessary.

        Args:
            histories: History nodes, shape (n,).
            words: Word indices, shape (n,).

        Returns:
            The nodes reached and the words' log10 probabilities, both of shape (n,).
        """
        return self._follow_words(histories, words, self._suffix_nodes)

    def back_off(self, nodes: Ints) -> tuple[Ints, Floats]:
        """Shorten each history to its longest proper suffix in the model.

        Args:
            nodes: History nodes, shape (n,).

        Returns:
            The suffix nodes and the log10 back-off weights, both of shape (n,).
        """
        return self._suffix_nodes[nodes], self.backoff[nodes]

    def _score_sentences(self, sentences: Iterable[str | Sequence[str]]) -> tuple[Floats, Bools]:
        """Return the log10 probability of every word and sentence end, and a mask of those in the vocabulary."""
        start_index, end_index, unknown_index = map(self.word_index, (SENTENCE_START, SENTENCE_END, UNKNOWN_WORD))
        rows = [
            [start_index, *map(self.word_index, select_modelled_words(sentence)), end_index] for sentence in sentences
        ]
        tokens = np.array([token for row in rows for token in row], np.int64)
        position = np.array([index for row in rows for index in range(len(row))], np.int64)
        tokens[tokens < 0] = unknown_index
        nodes: Ints = np.zeros(len(tokens), np.int64)
        log10: Floats = np.zeros(len(tokens))
        # Each pass lengthens every token's history by one word.
        for _ in range(self.order):
            histories = np.where(position > 0, np.roll(nodes, 1), ROOT_NODE)
            nodes, log10 = self.follow(histories, np.maximum(tokens, 0))
            nodes[tokens < 0], log10[tokens < 0] = ROOT_NODE, -np.inf
        return log10[position > 0], (tokens != unknown_index)[position > 0]

    def log10_probability(self, sentence: str | Sequence[str]) -> float:
        """Compute the log10 probability of a sentence, including its end.

        Args:
            sentence: A string or a sequence of words. An unknown word counts as <unk>.

        Returns:
            The log10 probability, which is -inf if a word is unknown and the model has no <unk>.
        """
        return float(self._score_sentences([sentence])[0].sum())

    def perplexity(self, sentences: Iterable[str | Sequence[str]]) -> float:
        """Compute the perplexity per word and sentence end, excluding out-of-vocabulary words.

        Args:
            sentences: The text. Each sentence is a string or a sequence of words.

        Returns:
            The perplexity, or NaN if there is nothing to score.
        """
        log10, known_mask = self._score_sentences(sentences)
        return float(10 ** -log10[known_mask].mean()) if known_mask.any() else math.nan

    def to_graph(self) -> WordGraph:
        """Convert the model to a word graph.

        Returns:
            A graph with a state for each history that some word continues, and an epsilon arc from it to its back-off
            history.
        """
        parents, last_words = np.divmod(self.keys, len(self.words))
        start_index, end_index = self.word_index(SENTENCE_START), self.word_index(SENTENCE_END)
        word_mask = np.array(
            [w.lower() not in (SENTENCE_START, SENTENCE_END, UNKNOWN_WORD) and not is_tag(w) for w in self.words]
        )

        can_occur = np.ones(len(self.keys), bool)
        for level in self.levels:
            can_occur[level] = can_occur[parents[level]] & word_mask[last_words[level]]
            can_occur[1 + start_index] = True
        has_arc = can_occur & word_mask[last_words] & (self.log10 > LOG10_ZERO)
        has_end = can_occur[parents] & (last_words == end_index)
        has_arc[ROOT_NODE] = has_end[ROOT_NODE] = False
        has_state = np.zeros(len(self.keys), bool)
        has_state[parents[has_arc | has_end]] = True
        has_state[[ROOT_NODE, 1 + start_index]] = True

        histories = np.flatnonzero(has_state)
        histories = np.concatenate([[1 + start_index], histories[histories != 1 + start_index]])
        node_states = np.zeros(len(self.keys), np.int32)
        node_states[histories] = np.arange(len(histories))

        arc_nodes, backoff_sources = np.flatnonzero(has_arc), histories[histories != ROOT_NODE]
        backoff_targets, backoff_weights = self.back_off(backoff_sources)
        sources = np.concatenate([parents[arc_nodes], backoff_sources])
        targets = np.concatenate([arc_nodes, backoff_targets])
        log10 = np.concatenate([self.log10[arc_nodes], backoff_weights])
        words = np.concatenate(
            [(np.cumsum(word_mask) - 1)[last_words[arc_nodes]], np.full(len(backoff_sources), EPSILON)]
        )
        # An arc into a history with no state is redirected to its back-off history, with that weight added.
        while len(stateless_indices := np.flatnonzero(~has_state[targets])):
            targets[stateless_indices], backoff_weights = self.back_off(targets[stateless_indices])
            log10[stateless_indices] += backoff_weights

        keep_mask = log10 > LOG10_ZERO
        final_log10 = self.follow(histories, np.full(len(histories), end_index))[1]
        return build_word_graph(
            (word for word, is_word in zip(self.words, word_mask, strict=True) if is_word),
            node_states[sources[keep_mask]],
            node_states[targets[keep_mask]],
            words[keep_mask],
            log10[keep_mask] * -math.log(10),
            np.where(final_log10 > LOG10_ZERO, final_log10 * -math.log(10), np.inf),
        )


def join_levels(words: Iterable[str], levels: Sequence[tuple[Ints, Floats, Floats]]) -> NGram:
    """Build a model from the arrays of each order.

    Args:
        words: The vocabulary.
        levels: For each order, unigrams first: the sorted keys, log10 probabilities and log10 back-off weights.

    Returns:
        The model. The back-off weights of the top order are set to 0.
    """
    keys, log10, backoff = zip(*levels, strict=True)
    return NGram(
        tuple(words),
        np.concatenate([[-1], *keys], dtype=np.int64),
        np.concatenate([[0.0], *log10], dtype=np.float32),
        np.concatenate([[0.0], *backoff[:-1], np.zeros(len(keys[-1]))], dtype=np.float32),
        tuple(np.cumsum([1, *map(len, keys)]).tolist()),
    )
