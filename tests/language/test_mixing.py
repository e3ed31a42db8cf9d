import math
import random

import numpy as np
import pytest

from xenophone.files.errors import InputError
from xenophone.language.arpa import read_arpa
from xenophone.language.classes import ClassMember, expand_classes
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.mixing import mix_ngrams, normalise_class_sentence, train_state_lms
from xenophone.language.wordgraph import is_tag, word_list


def compute_next_word_probabilities(ngram, history):
    """Return the probability of every word after `history`."""
    node = np.zeros(1, np.int64)
    for word in history:
        node = ngram.follow(node, np.array([ngram.word_index(word)]))[0]
    return 10 ** ngram.follow(node.repeat(len(ngram.words)), np.arange(len(ngram.words)))[1]


@pytest.mark.parametrize("orders", [(2, 2), (3, 2, 3)])
def test_mixture_is_exact_for_listed_ngrams_and_sums_to_one(orders):
    rng, weights = random.Random(1), np.arange(1, len(orders) + 1)
    texts = [[rng.choices("abcdefg"[offset : offset + 4], k=4) for _ in range(6)] for offset in range(len(orders))]
    ngrams = [estimate_ngram(text, order, "abcdefg") for text, order in zip(texts, orders, strict=True)]
    mixture = mix_ngrams(ngrams, weights.tolist())
    for sentence in texts[0] + texts[-1]:
        for position, word in enumerate(sentence):
            history, word_index = ["<s>", *sentence[:position]], mixture.word_index(word)
            expected = np.average(
                [compute_next_word_probabilities(ngram, history)[word_index] for ngram in ngrams], weights=weights
            )
            assert compute_next_word_probabilities(mixture, history)[word_index] == pytest.approx(expected, rel=1e-4)
            assert compute_next_word_probabilities(mixture, history).sum() == pytest.approx(1, abs=1e-4)


def test_normalisation_preserves_classes():
    assert normalise_class_sentence("Um 8, läuft $Title?", "de") == ["um", "acht", "läuft", "$title"]


def test_state_without_text_uses_mixture(tmp_path, caplog):
    (tmp_path / "silent.txt").write_text("\n...\n")
    with pytest.raises(InputError, match="no dialogue state has any text"):
        train_state_lms(tmp_path, tmp_path / "lm", "de")
    (tmp_path / "film.txt").write_text("$title bitte\n")
    (tmp_path / "answer.txt").write_text("Ja.\nNein, bitte nicht.\n")
    train_state_lms(tmp_path, tmp_path / "lm", "de")
    assert "silent has no text" in caplog.text
    film, answer, silent = (
        read_arpa(tmp_path / f"lm/states/{name}.arpa").perplexity(["$title bitte"])
        for name in ("film", "answer", "silent")
    )
    assert film < silent == read_arpa(tmp_path / "lm/mixture.arpa").perplexity(["$title bitte"]) < answer


def test_members_are_equally_likely_regardless_of_length():
    readings = {"A": ["a"], "A B": ["a b"], "A B C": ["a b c"], "2": ["zwei", "two"]}
    members = [ClassMember(text, tuple(tuple(form.split()) for form in forms)) for text, forms in readings.items()]
    graph, probabilities = expand_classes(word_list(["$title x", "y $title"]), {"title": members}), {}

    def visit_state(state, words, cost):
        if graph.final[state] < np.inf:
            key = tuple(word for word in words if is_tag(word) or word in "xy")
            probabilities[key] = probabilities.get(key, 0) + math.exp(-cost)
        for arc in np.flatnonzero(graph.source == state):
            word = [graph.words[graph.word[arc]]] if graph.word[arc] >= 0 else []
            visit_state(graph.target[arc], words + word, cost + graph.cost[arc])

    visit_state(0, [], 0)
    tags = [f"{{title={text}}}" for text in readings]
    assert probabilities == pytest.approx({key: 1 / 8 for tag in tags for key in ((tag, "x"), ("y", tag))}, rel=1e-5)
