"""Aligns the letters of words with their phones, by expectation maximisation."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from xenophone.phonetics.symbols import Phones

Graphone = tuple[str, Phones]  # letters and their phones

EM_ITERATIONS = 5
_SPAN_PRIOR = (0.1, 1.0, 0.05)  # the prior weight of a letter having zero, one or two phones


def align_letters(examples: Iterable[Graphone]) -> tuple[list[list[int]], list[Graphone]]:
    """Align each letter with zero, one or two phones.

    Args:
        examples: The (letters, phones) of each word. Words with no phones or over two per letter are skipped.

    Returns:
        The graphone indices of each word, with the words in any order, and the graphones.
    """
    letter_ids, phone_ids = dict[str, int](), dict[str, int]()
    rows_by_shape = defaultdict(list)
    for letters, phones in examples:
        if 0 < len(phones) <= 2 * len(letters):
            row = [letter_ids.setdefault(letter, len(letter_ids)) for letter in letters]
            rows_by_shape[len(row), len(phones)].append(
                row + [phone_ids.setdefault(p, len(phone_ids) + 1) for p in phones]
            )
    if not rows_by_shape:
        return [], []
    base = len(phone_ids) + 1
    keys = []  # for each shape and span length: (letters, start positions, words)
    for (letter_count, _), rows in rows_by_shape.items():
        letter_rows, phone_rows = np.split(np.array(rows).T, [letter_count])
        spans = [
            np.zeros((len(phone_rows) + 1, len(rows)), int),
            phone_rows * base,
            phone_rows[:-1] * base + phone_rows[1:],
        ]
        keys.append([letter_rows[:, None] * base**2 + span[None] for span in spans])
    unique_keys = np.unique(np.concatenate([np.unique(key) for spans in keys for key in spans]))
    groups = [[np.searchsorted(unique_keys, key).astype(np.int32) for key in spans] for spans in keys]
    prior = np.array(_SPAN_PRIOR)[(unique_keys // base % base > 0).astype(int) + (unique_keys % base > 0)]
    weights = prior
    for _ in range(EM_ITERATIONS):
        counts = sum((_compute_expected_counts(group, weights) for group in groups), np.full(len(unique_keys), 1e-9))
        weights = counts / np.bincount(unique_keys // base**2, counts)[unique_keys // base**2] * prior**0.3
    sentences = [row for group in groups for row in _find_best_paths(group, weights).T.tolist()]
    spellings, phone_names = list(letter_ids), ["", *phone_ids]
    return sentences, [
        (spellings[key // base**2], tuple(phone_names[p] for p in (key // base % base, key % base) if p))
        for key in unique_keys.tolist()
    ]


def _compute_expected_counts(graphone_indices: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the expected count of each graphone in words of one shape, by the forward-backward algorithm."""
    scores = [weights[indices] for indices in graphone_indices]
    letter_count, position_count, word_count = graphone_indices[0].shape
    forward, backward = np.zeros((2, letter_count + 1, position_count, word_count))
    forward[0, 0] = backward[-1, -1] = 1
    for letter in range(letter_count):
        for span, score in enumerate(scores):
            forward[letter + 1, span:] += forward[letter, : position_count - span] * score[letter]
            backward[-letter - 2, : position_count - span] += backward[-letter - 1, span:] * score[-letter - 1]
    backward /= np.maximum(forward[-1, -1], 1e-300)
    posteriors = (
        forward[:-1, : position_count - span] * score * backward[1:, span:] for span, score in enumerate(scores)
    )
    return np.sum(
        [np.bincount(p.ravel(), s.ravel(), len(weights)) for p, s in zip(graphone_indices, posteriors, strict=True)],
        axis=0,
    )


def _find_best_paths(graphone_indices: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the graphone indices of the Viterbi alignment of words of one shape, shape (letters, words)."""
    letter_count, position_count, word_count = graphone_indices[0].shape
    best_scores, best_spans = np.full((position_count, word_count), -np.inf), []
    best_scores[0] = 0
    padded = np.zeros((3, letter_count, position_count, word_count), np.int32)  # indexed by a span's end position
    for letter in range(letter_count):
        span_scores = np.full((3, position_count, word_count), -np.inf)
        for span, indices in enumerate(graphone_indices):
            padded[span, letter, span:] = indices[letter]
            # The small offset breaks ties, so that a double letter is always aligned the same way.
            span_scores[span, span:] = (
                best_scores[: position_count - span] + np.log(weights[indices[letter]]) + 1e-6 * span * letter
            )
        best_scores = span_scores.max(axis=0)
        best_spans.append(span_scores.argmax(axis=0))
    path, positions, word_indices = (
        np.zeros((letter_count, word_count), int),
        np.full(word_count, position_count - 1),
        np.arange(word_count),
    )
    for letter in reversed(range(letter_count)):
        selected_spans = best_spans[letter][positions, word_indices]
        path[letter] = padded[selected_spans, letter, positions, word_indices]
        positions -= selected_spans
    return path
