"""A word n-gram that can also produce new words: where it backs off, it can enter an n-gram over subword units.

In the model's lexicon, ng┄1+ is a subword unit that another must follow, and a┄1 one that ends a word.
"""

import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from xenophone.files.errors import InputError
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.coverage import format_word_counts
from xenophone.language.lexicon.entries import Lexicon, Pronunciation
from xenophone.language.lexicon.lang import Lang, Pronouncer
from xenophone.language.lexicon.letter_pairs import Graphone, align_letters
from xenophone.language.ngram import NO_HISTORY_STATE, select_modelled_words
from xenophone.language.wordgraph import EPSILON, WordGraph, build_word_graph
from xenophone.phonetics.symbols import (
    NON_SPEECH,
    SUBWORD_SYMBOL,
    UNKNOWN_WORD,
    is_subword,
    normalise_word,
    strip_language_tag,
)

logger = logging.getLogger(__name__)

MAX_VOCABULARY_WORDS = 50_000  # rarer words of the text are decoded as subword units
MAX_SUBWORD_EXAMPLES = 10_000
MAX_TOKENS_FOR_TRIGRAMS = 500_000
SUBWORD_NGRAM_ORDER = 4
MIN_OOV_PROBABILITY = 0.02  # of a new word, where the word n-gram has no history
MAX_OOV_PROBABILITY = 0.8
# A word boundary has no acoustic evidence, so without a bonus (in nats) adjacent words are merged.
WORD_BONUS = 1.0
FULL_BONUS_OOV_PROBABILITY = 0.3  # below this, the bonus of known words shrinks in proportion
_CONTINUATION_SUFFIX = "+"  # of a subword unit that does not end its word
_WORD_INTERNAL_SILENCE_PROBABILITY = 0.001


class JoinedWord(NamedTuple):
    """A word, and the range `tokens[start:stop]` of the recognised tokens that it consists of."""

    word: str
    start: int
    stop: int


def join_subwords(tokens: Sequence[str]) -> list[JoinedWord]:
    """Join recognised subword units into words.

    Args:
        tokens: The recognised tokens.

    Returns:
        The words with their token ranges. A token that is not a subword unit is unchanged.
    """
    words: list[JoinedWord] = []
    is_open = False
    for index, token in enumerate(tokens):
        text = token.partition(SUBWORD_SYMBOL)[0]
        if is_open and is_subword(token):
            words[-1] = JoinedWord(unicodedata.normalize("NFC", words[-1].word + text), words[-1].start, index + 1)
        else:
            words.append(JoinedWord(text, index, index + 1))
        is_open = is_subword(token) and strip_language_tag(token).endswith(_CONTINUATION_SUFFIX)
    return words


def build_open_vocabulary(
    lang: Lang, sentences: Iterable[str | Sequence[str]] = (), words: Iterable[str] = (), word_penalty: float = 0.0
) -> tuple[Lang, WordGraph]:
    """Build a word graph that also accepts out-of-vocabulary words, as subword units.

    Args:
        lang: The lang that pronounces the words.
        sentences: The training text, as typed.
        words: Further words. Give `sentences`, `words` or both.
        word_penalty: The cost that the search will add for each word, which the graph compensates for.

    Returns:
        The lang with the words and subword units that the graph uses, and the graph.

    Raises:
        InputError: If no word has a pronunciation.
    """
    pronouncer = Pronouncer(lang)

    def normalise_line(line: str | Sequence[str]) -> list[str]:
        return select_modelled_words(pronouncer.normalise_sentence(line if isinstance(line, str) else " ".join(line)))

    text = [sentence for sentence in map(normalise_line, sentences) if sentence]
    counts = Counter(chain.from_iterable(text))
    listed_words = dict.fromkeys(chain.from_iterable(map(normalise_line, words)))
    vocabulary = dict.fromkeys([*(word for word, _ in counts.most_common(MAX_VOCABULARY_WORDS)), *listed_words])
    pronunciations = {word: pronouncer.pronounce_token(word) for word in vocabulary if word != UNKNOWN_WORD}
    if unknown_words := [(word, counts[word] or 1) for word, variants in pronunciations.items() if not variants]:
        logger.warning("Left out, as they have no pronunciation: %s.", format_word_counts(unknown_words))
    if not (known_entries := {word: variants for word, variants in pronunciations.items() if variants}):
        raise InputError("There are no words that can be pronounced. Check the text and the language.")

    if text:
        order = 3 if counts.total() <= MAX_TOKENS_FOR_TRIGRAMS else 2
        graph = estimate_ngram(
            [[w if w in known_entries else UNKNOWN_WORD for w in line] for line in text],
            order,
            known_entries,
            fold_case=False,
        ).to_graph()
    else:
        graph = estimate_ngram([list(known_entries)], 1, fold_case=False).to_graph()
    word_entries = {word: entry for word, entry in lang.lexicon.items() if not is_subword(word)}
    subword_entries, subword_graph = _build_subword_model(
        {normalise_word(strip_language_tag(w), lang.language, lang.extra_letters): v for w, v in known_entries.items()}
    )
    if subword_graph:
        oov_probability = _estimate_oov_probability(text, counts, len(listed_words.keys() - counts.keys()))
        graph = _attach_subword_graph(graph, subword_graph, oov_probability, WORD_BONUS + word_penalty)
    return replace(lang, lexicon=word_entries | known_entries | subword_entries), graph


def _estimate_oov_probability(text: list[list[str]], counts: Counter[str], list_only_count: int) -> float:
    """Return the Good-Turing probability that a word which no history predicts is out of vocabulary.

    It is reduced for the `list_only_count` words that are in the word list but not in the text.
    """
    bigrams = {pair for sentence in text for pair in pairwise(["", *sentence, ""])}
    probability = list(counts.values()).count(1) / max(len(bigrams), 1) * len(counts) / (len(counts) + list_only_count)
    return min(max(probability, MIN_OOV_PROBABILITY), MAX_OOV_PROBABILITY)


def _build_subword_model(lexicon: Lexicon) -> tuple[Lexicon, WordGraph | None]:
    """Return the lexicon of subword units, and an n-gram graph whose sentences are single words.

    Each word of `lexicon` counts once, because new words resemble rare words.
    """
    examples = [
        (
            re.sub("[가-힣]", lambda syllable: unicodedata.normalize("NFD", syllable[0]), word),
            variants[0].phones,
        )
        for word, variants in lexicon.items()
        if set(variants[0].phones).isdisjoint(NON_SPEECH) and len(word) <= 60
    ]
    rows, graphones = align_letters(examples[:: len(examples) // MAX_SUBWORD_EXAMPLES + 1])
    segmented_words = _merge_silent_letters([[graphones[index] for index in row] for row in rows])
    names, spelling_counts = dict[Graphone, str](), Counter[str]()
    for (letters, phones), _ in Counter(chain.from_iterable(segmented_words)).most_common():
        spelling_counts[letters] += 1
        names[letters, phones] = f"{letters}{SUBWORD_SYMBOL}{spelling_counts[letters]}"
    if not names:
        return {}, None
    subword_entries = {name: [Pronunciation(phones)] for (_, phones), name in names.items()}
    subword_entries |= {
        name + _CONTINUATION_SUFFIX: [Pronunciation(phones, 1.0, _WORD_INTERNAL_SILENCE_PROBABILITY)]
        for (_, phones), name in names.items()
    }
    return subword_entries, estimate_ngram(
        [[names[graphone] for graphone in word] for word in segmented_words], SUBWORD_NGRAM_ORDER, fold_case=False
    ).to_graph()


def _merge_silent_letters(words: list[list[Graphone]]) -> list[list[Graphone]]:
    """Merge each silent letter into the neighbour that predicts it better, since a subword unit needs a phone."""
    unigram_counts = Counter(chain.from_iterable(words))
    bigram_counts = Counter(chain.from_iterable(map(pairwise, words)))
    merged_words = []
    for word in words:
        subwords, pending_letters = list[Graphone](), ""
        for index, graphone in enumerate(word):
            letter, phones = graphone
            if phones:
                subwords.append((pending_letters + letter, phones))
                pending_letters = ""
                continue
            before, after = word[index - 1], word[min(index + 1, len(word) - 1)]
            prefers_next = (
                after[1]
                and bigram_counts[graphone, after] / unigram_counts[after]
                > bigram_counts[before, graphone] / unigram_counts[before]
            )
            if not subwords or (prefers_next and not unicodedata.combining(letter)):
                pending_letters += letter
            else:
                subwords[-1] = (subwords[-1][0] + letter, subwords[-1][1])
        merged_words.append(subwords)
    return merged_words


def _attach_subword_graph(
    graph: WordGraph, subword_graph: WordGraph, oov_probability: float, bonus: float
) -> WordGraph:
    """Attach `subword_graph` to the no-history state of `graph`.

    Each subword arc is added twice: to continue the word, and to end it and return to the word n-gram.
    """
    state_offset, word_count, subword_count = len(graph.final), len(graph.words), len(subword_graph.words)
    cost = graph.cost - math.log(1 - oov_probability) * (graph.source == NO_HISTORY_STATE)
    cost -= bonus * min(oov_probability / FULL_BONUS_OOV_PROBABILITY, 1) * (graph.word != EPSILON)
    subword_mask = subword_graph.word != EPSILON
    arc_groups = [
        (graph.source, graph.target, graph.word, cost),
        ([NO_HISTORY_STATE], [state_offset], [EPSILON], [-math.log(oov_probability)]),
        (
            subword_graph.source + state_offset,
            subword_graph.target + state_offset,
            np.where(subword_mask, subword_graph.word + word_count, EPSILON),
            subword_graph.cost,
        ),
        (
            subword_graph.source[subword_mask] + state_offset,
            np.full(subword_mask.sum(), NO_HISTORY_STATE),
            subword_graph.word[subword_mask] + word_count + subword_count,
            (subword_graph.cost + subword_graph.final[subword_graph.target] - bonus)[subword_mask],
        ),
    ]
    source, target, word, cost = map(np.concatenate, zip(*arc_groups, strict=True))
    names = [*graph.words, *(subword + _CONTINUATION_SUFFIX for subword in subword_graph.words), *subword_graph.words]
    return build_word_graph(
        names, source, target, word, cost, np.append(graph.final, np.full(len(subword_graph.final), np.inf))
    )
