"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998)."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.files.errors import InputError
from xenophone.language.ngram import LOG10_ZERO, SENTENCE_END, SENTENCE_START, NGram, join_levels, select_modelled_words
from xenophone.phonetics.symbols import UNKNOWN_WORD, normalise_word

_START_ID, _END_ID = 0, 1
_SMALL_TEXT_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


@dataclass
class _OrderCounts:
    """The n-grams of one order, as arrays of shape (ngrams,). `history` and `suffix` index the previous order."""

    history: Ints
    word: Ints
    suffix: Ints
    count: Ints


def _index_words(sentences: list[Sequence[str]], vocabulary: Iterable[str], fold_case: bool) -> tuple[list[str], Ints]:
    """Return the vocabulary, each word in its most frequent spelling, and the text as one array of word indices."""
    words_by_frequency = [word for word, _ in Counter(chain.from_iterable(sentences)).most_common()]
    keys = {
        word: normalise_word(word) if fold_case else word
        for word in select_modelled_words([*words_by_frequency, *vocabulary])
    }
    spellings = {key: word for word, key in reversed(keys.items())}
    ordered_keys = [SENTENCE_START, SENTENCE_END, UNKNOWN_WORD, *sorted(spellings.keys() - {UNKNOWN_WORD})]
    key_indices = {key: index for index, key in enumerate(ordered_keys)}
    word_indices = {word: key_indices[key] for word, key in keys.items()}
    rows = ([word_indices[word] for word in sentence if word in word_indices] for sentence in sentences)
    tokens = np.fromiter(chain.from_iterable((_START_ID, *row, _END_ID) for row in rows if row), np.int64)
    return ordered_keys[:3] + [spellings[key] for key in ordered_keys[3:]], tokens


def _count_ngrams(tokens: Ints, vocabulary_size: int, order: int) -> list[_OrderCounts]:
    """Count occurrences at the top order and after <s>, and distinct preceding words everywhere else."""
    zeros = np.zeros(vocabulary_size, np.int64)
    levels = [_OrderCounts(zeros, np.arange(vocabulary_size), zeros, np.bincount(tokens, minlength=vocabulary_size))]
    # ngram_indices[t] is the n-gram that ends at t.
    end_positions, ngram_indices = np.arange(len(tokens)), tokens.copy()
    while len(levels) < order and len(end_positions := end_positions[tokens[end_positions] != _END_ID] + 1):
        keys, inverse_indices, count = np.unique(
            ngram_indices[end_positions - 1] * vocabulary_size + tokens[end_positions],
            return_inverse=True,
            return_counts=True,
        )
        suffix = np.empty(len(keys), np.int64)
        suffix[inverse_indices] = ngram_indices[end_positions]
        ngram_indices[end_positions] = inverse_indices
        continuation_counts = np.bincount(suffix, minlength=len(levels[-1].count))
        levels[-1].count = np.where(continuation_counts > 0, continuation_counts, levels[-1].count)
        levels.append(_OrderCounts(keys // vocabulary_size, keys % vocabulary_size, suffix, count))
    levels[0].count[_START_ID] = 0
    return levels


def _compute_discounts(counts: Ints) -> Floats:
    """Return the discounts for counts of 0, 1, 2, and 3 or more, shape (4,)."""
    count_of_counts = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]
    if count_of_counts.all():
        count = np.arange(1, 4)
        discounts = (
            count
            - (count + 1)
            * count_of_counts[0]
            / (count_of_counts[0] + 2 * count_of_counts[1])
            * count_of_counts[1:]
            / count_of_counts[:3]
        )
        if (discounts > 0).all():
            return np.append(0.0, discounts)
    return np.array(_SMALL_TEXT_DISCOUNTS)


def estimate_ngram(
    sentences: Iterable[str | Sequence[str]], order: int, vocabulary: Iterable[str] = (), fold_case: bool = True
) -> NGram:
    """Estimate an n-gram model with interpolated modified Kneser-Ney smoothing.

    Args:
        sentences: The text. Each sentence is a string or a sequence of words.
        order: The n-gram order, 1 or more.
        vocabulary: Further words. Those missing from the text get the probability of an unseen word, as <unk> does.
        fold_case: Whether spellings that differ in case count as one word, in its most frequent spelling.

    Returns:
        The model.

    Raises:
        InputError: If `order` is below 1, or `sentences` contains no words.
    """
    if order < 1:
        raise InputError(f"An n-gram's order must be 1 or more, not {order}.")
    words, tokens = _index_words([s.split() if isinstance(s, str) else s for s in sentences], vocabulary, fold_case)
    if not len(tokens):
        raise InputError("There are no words to estimate a language model from. Check the transcripts.")
    levels: list[tuple[Ints, Floats, Floats]] = []
    lower_probabilities: Floats = np.array([1 / (len(words) - 1)])
    history_offset = 0
    for level in _count_ngrams(tokens, len(words), order):
        discount = _compute_discounts(level.count)[np.minimum(level.count, 3)]
        total = np.bincount(level.history, level.count, len(lower_probabilities))
        discounted_mass = np.bincount(level.history, discount, len(lower_probabilities))
        backoff = np.divide(discounted_mass, total, out=np.ones(len(lower_probabilities)), where=total > 0)
        if levels:
            levels[-1][2][:] = np.log10(backoff)
        keys = (history_offset + level.history) * len(words) + level.word
        history_offset += len(lower_probabilities)
        lower_probabilities = (level.count - discount) / total[level.history] + backoff[
            level.history
        ] * lower_probabilities[level.suffix]
        levels.append((keys, np.log10(lower_probabilities), np.zeros(len(keys))))
    levels[0][1][_START_ID] = LOG10_ZERO
    return join_levels(words, levels)
