from dataclasses import replace
from itertools import permutations

import pytest

from xenophone.corpora.shards import load_speech
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.wordgraph import build_union_graph, word_list, word_loop
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.settings import Decoding
from xenophone.search.beam_widening import BeamWidening, compute_beam_widening

PHRASES = ["a b c", "a c d e", "b b", "e d c b a"]
NGRAM = estimate_ngram([phrase.split() for phrase in PHRASES], 3).to_graph()


@pytest.mark.parametrize(
    ("word_graph", "expected"),
    [
        (NGRAM, (1, 1)),
        (word_loop(PHRASES), (1, 1)),
        (word_list("abcde"), (1, 1)),
        (word_list(map(" ".join, permutations("abcd"))), (3, 3)),
        (build_union_graph([NGRAM, NGRAM]), (3, 1)),
        (build_union_graph([NGRAM, word_loop("xy")]), (3, 1)),
    ],
)
def test_beam_is_widened_for_graphs_without_pruning_recovery(word_graph, expected):
    assert compute_beam_widening(word_graph) == expected


def test_widening_recovers_from_first_word_in_wrong_language(tiny_model, tiny_test, tiny_data):
    """Only one loop has the first word, and only the other has the rest."""
    speech, correct_counts = load_speech(tiny_data / "data/test"), {"default": 0, "unwidened": 0, "exhaustive": 0}
    for index, (first, *rest) in enumerate(utterance.words for utterance in tiny_test):
        decoder = Decoder.build(tiny_model, build_union_graph([word_loop([first]), word_loop(rest or [first])]))
        unwidened = replace(decoder, network=replace(decoder.network, widening=BeamWidening()))
        decoders = decoder, unwidened, replace(decoder, settings=Decoding(beam=1000))
        for name, candidate in zip(correct_counts, decoders, strict=True):
            correct_counts[name] += set(candidate.decode_shard(speech.build_shards([index])[0])[0].words) <= set(rest)
    assert (
        correct_counts["exhaustive"] - correct_counts["default"]
        < (correct_counts["exhaustive"] - correct_counts["unwidened"]) / 2
    ), correct_counts
