import math

import numpy as np
import pytest

from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.language.open_vocabulary import build_open_vocabulary, join_subwords
from xenophone.language.sampling import sample_sentences

TEXT = ["Shika mana, shuna!", "kasha nima mushi [spk]", "mana kishu anga", "ngashi sama muka mana", "sina kasi"]


def decode_phones(lang, graph, phones):
    """Return the words of the lowest-cost sentence with these phones, by exhaustive search."""
    best = {(0, 0): (0.0, ())}
    pending = [(0, 0)]
    for state, index in pending:
        cost, tokens = best[state, index]
        for arc in np.flatnonzero(graph.source == state):
            word = [graph.words[graph.word[arc]]] if graph.word[arc] >= 0 else []
            word_phones = lang.lexicon[word[0]][0].phones if word else ()
            next_key, total = (graph.target[arc], index + len(word_phones)), cost + graph.cost[arc]
            if tuple(phones[index : next_key[1]]) == word_phones and total < best.get(next_key, [math.inf])[0]:
                best[next_key] = total, (*tokens, *word)
                pending.append(next_key)
    _, tokens = min((c + graph.final[s], tokens) for (s, index), (c, tokens) in best.items() if index == len(phones))
    return [joined.word for joined in join_subwords(tokens)]


@pytest.mark.parametrize("inputs", [{"sentences": TEXT}, {"words": " ".join(TEXT).split()}])
def test_oov_word_is_decoded_as_subwords_between_known_words(inputs, tmp_path):
    lang, graph = build_open_vocabulary(Lang("und", {}), **inputs)
    lang.save(tmp_path)
    lang = Lang.load(tmp_path)
    assert {"mana", "shika"} <= set(graph.words) == set(lang.lexicon)
    assert decode_phones(lang, graph, "manaʃimamana") == ["mana", "shima", "mana"]


def test_no_sentence_ends_inside_word():
    _, graph = build_open_vocabulary(Lang("und", {}), TEXT, ["amani"])
    sentences = sample_sentences(graph, 1000)
    assert not any(tokens[-1].endswith("+") for tokens in sentences)
    words = {joined.word for tokens in sentences for joined in join_subwords(tokens)}
    assert "amani" in words and len(words) > 50 and all(map(str.isalpha, words))


def test_join_subwords_returns_token_ranges():
    tokens = ["ja", "n┄1+", "ei┄2+", "n┄1", "a┄1", "{tag}", "c++", "b┄1+", "[spk]"]
    expected = [("ja", 0, 1), ("nein", 1, 4), ("a", 4, 5), ("{tag}", 5, 6), ("c++", 6, 7), ("b", 7, 8), ("[spk]", 8, 9)]
    assert join_subwords(tokens) == expected


def test_words_without_pronunciation_are_reported(caplog):
    _, graph = build_open_vocabulary(Lang("de", {}), ["ja 中 nein"])
    assert "中" in caplog.text and "中" not in graph.words
    with pytest.raises(InputError, match="no words"):
        build_open_vocabulary(Lang("de", {}), ["中"])
