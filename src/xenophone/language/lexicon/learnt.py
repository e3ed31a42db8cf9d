"""Learns G2P from a lexicon: an n-gram over graphones, which are pairs of a letter and up to two phones.

Where the language has rules too and the lexicon has under 20,000 words, both are evaluated on 150 held-out words and
the better is used. With a lexicon that is large enough to show all its phones, G2P uses only those.
"""

import hashlib
import math
import random
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np

from xenophone.files.archive import open_array_archive, write_arrays
from xenophone.files.errors import InputError
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.entries import Lexicon
from xenophone.language.lexicon.letter_pairs import Graphone, align_letters
from xenophone.language.ngram import SENTENCE_END, SENTENCE_START, NGram
from xenophone.phonetics.symbols import NON_SPEECH, Phones, normalise_word, strip_language_tag

G2P_NGRAM_ORDER = 6
G2P_BEAM_SIZE = 12  # hypotheses per letter
MIN_TRAINING_WORDS = 20
MAX_TRAINING_EXAMPLES = 150_000  # a larger lexicon is subsampled
MAX_WORD_LETTERS = 40  # of a training word
MIN_WORDS_TO_SKIP_EVALUATION = 20_000  # the held-out evaluation would double the training time
_MAX_HELD_OUT_WORDS = 150
_MIN_EXAMPLES_TO_CACHE = 2000
_CACHE_VERSION = 1


def _to_reversed_letters(word: str) -> str:
    """Return a word's letters in NFD and in reverse, since reading from the end resolves more ambiguities.

    Accents and Hangul jamo therefore count as letters.
    """
    return unicodedata.normalize("NFD", normalise_word(strip_language_tag(word)))[::-1]


def _select_examples(lexicon: Lexicon) -> tuple[Graphone, ...]:
    """Return up to two (word, phones) examples per word, subsampled to at most MAX_TRAINING_EXAMPLES."""
    pairs = (
        (word, variant.phones)
        for word in sorted(lexicon)
        for variant in lexicon[word][:2]
        if len(word) <= MAX_WORD_LETTERS and variant.phones and set(variant.phones).isdisjoint(NON_SPEECH)
    )
    examples = list(pairs)
    return tuple(examples[:: len(examples) // MAX_TRAINING_EXAMPLES + 1])


class LearntG2P:
    """A joint-sequence G2P model, which reads words from the end."""

    def __init__(self, ngram: NGram, pairs: Sequence[tuple[str, Sequence[str]]]) -> None:
        """Index the graphones by letter.

        Args:
            ngram: The n-gram over graphones.
            pairs: The letter and the phones of each of `ngram.words`.
        """
        self.ngram, self.pairs = ngram, pairs
        pair_indices = defaultdict(list)
        for index, (letter, _) in enumerate(pairs):
            pair_indices[letter].append(index)
        self._pair_indices_by_letter = {letter: np.array(indices) for letter, indices in pair_indices.items()}

    def predict_pronunciations(self, word: str) -> list[Phones]:
        """Predict a word's pronunciation by beam search.

        Args:
            word: The word.

        Returns:
            A list with the most probable pronunciation. It is empty if the word has an unseen letter, is too long, or
            gets no phones.
        """
        letters = [
            letter
            for letter in _to_reversed_letters(word)
            if letter in self._pair_indices_by_letter or letter.isalnum()
        ]
        if not 0 < len(letters) <= 3 * MAX_WORD_LETTERS or not set(letters) <= self._pair_indices_by_letter.keys():
            return []
        nodes, scores = np.array([1 + self.ngram.word_index(SENTENCE_START)]), np.zeros(1)
        paths = np.zeros((1, 0), int)
        for candidates in [
            *map(self._pair_indices_by_letter.__getitem__, letters),
            np.array([self.ngram.word_index(SENTENCE_END)]),
        ]:
            path_indices, candidate_indices = np.divmod(np.arange(len(nodes) * len(candidates)), len(candidates))
            next_nodes, log10 = self.ngram.follow(nodes[path_indices], candidates[candidate_indices])
            next_scores = scores[path_indices] + log10
            best_indices = np.argsort(-next_scores, kind="stable")[:G2P_BEAM_SIZE]
            nodes, scores = next_nodes[best_indices], next_scores[best_indices]
            paths = np.column_stack([paths[path_indices[best_indices]], candidates[candidate_indices[best_indices]]])
        pronunciations = (
            tuple(phone for pair in path for phone in self.pairs[pair][1])[::-1] for path in paths.tolist()
        )
        return [phones for phones in pronunciations if phones][:1]


def _estimate_g2p(examples: Sequence[Graphone]) -> LearntG2P | None:
    sentences, pairs = align_letters((_to_reversed_letters(word), phones[::-1]) for word, phones in examples)
    if not sentences:
        return None
    ngram = estimate_ngram([list(map(str, row)) for row in sentences], G2P_NGRAM_ORDER)
    return LearntG2P(ngram, [pairs[int(word)] if word.isdigit() else ("", ()) for word in ngram.words])


@lru_cache(maxsize=4)
def _load_or_estimate_g2p(examples: tuple[Graphone, ...]) -> LearntG2P | None:
    if len(examples) < _MIN_EXAMPLES_TO_CACHE:
        return _estimate_g2p(examples)
    from platformdirs import user_cache_path

    digest = hashlib.sha256(repr((_CACHE_VERSION, examples)).encode()).hexdigest()[:32]
    path = user_cache_path("xenophone") / "letters" / f"{digest}.npz"
    with suppress(InputError), open_array_archive(path) as (header, arrays):
        return LearntG2P(NGram(tuple(header["words"]), bounds=tuple(header["bounds"]), **arrays), header["pairs"])
    if g2p := _estimate_g2p(examples):
        ngram = g2p.ngram
        header = {"words": ngram.words, "bounds": ngram.bounds, "pairs": g2p.pairs}
        with suppress(InputError, OSError):  # the cache is optional
            write_arrays(path, header, {"keys": ngram.keys, "log10": ngram.log10, "backoff": ngram.backoff})
    return g2p


def learn_g2p(lexicon: Lexicon) -> LearntG2P | None:
    """Train a G2P model. That of a large lexicon is stored in the user's cache directory.

    Args:
        lexicon: The training lexicon.

    Returns:
        The model, or None if `lexicon` has no usable entry.
    """
    return _load_or_estimate_g2p(_select_examples(lexicon))


def is_learnt_g2p_better(lexicon: Lexicon, language: str) -> bool:
    """Compare a learnt G2P model with the language's rules, on held-out words.

    Args:
        lexicon: The training lexicon.
        language: The language code, or "" if there are no rules to compare with.

    Returns:
        Whether the learnt model makes fewer phone errors. Without an evaluation, the result is false below
        MIN_TRAINING_WORDS, and true from MIN_WORDS_TO_SKIP_EVALUATION or without a language.
    """
    from rapidfuzz.distance.Levenshtein import distance

    from xenophone.phonetics.distance import project_phone
    from xenophone.phonetics.g2p import predict_pronunciations

    words = sorted(lexicon)
    if not language or not MIN_TRAINING_WORDS <= len(words) < MIN_WORDS_TO_SKIP_EVALUATION:
        return len(words) >= MIN_TRAINING_WORDS
    held_out = set(random.Random(0).sample(words, min(_MAX_HELD_OUT_WORDS, math.ceil(len(words) / 5))))
    g2p = learn_g2p({word: lexicon[word] for word in words if word not in held_out})
    inventory = frozenset(phone for variants in lexicon.values() for phone in variants[0].phones)

    def count_errors(word: str, predictions: list[Phones]) -> int:
        predicted_phones = [
            projected for phones in predictions[:1] for phone in phones for projected in project_phone(phone, inventory)
        ]
        return min(distance(predicted_phones, variant.phones) for variant in lexicon[word])

    rule_predictions = {word: predict_pronunciations(word, language) for word in held_out}
    return bool(
        g2p
        and sum(
            count_errors(w, g2p.predict_pronunciations(w) or rule_predictions[w]) - count_errors(w, rule_predictions[w])
            for w in held_out
        )
        < 0
    )
