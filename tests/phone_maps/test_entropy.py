from dataclasses import replace

import numpy as np
import pytest

from xenophone.acoustic.tree import MAX_STATES_PER_PHONE, POSITION_COUNT
from xenophone.corpora.shards import load_speech
from xenophone.phone_maps import entropy
from xenophone.phone_maps.entropy import build_entropy_map, compute_entropy_distances, list_candidates
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.search.forced_alignment import align_frames
from xenophone.search.forward_backward import ForwardBackward
from xenophone.search.graph import ARC, END, JUNCTION, NODE, Graph
from xenophone.training.corpus import TrainingCorpus

CANDIDATES = [("m",), ("n",), ("ɛ",), ("a",), ("d",), ("ɛ", "ɐ"), ("n", "t")]


def compute_chain_likelihood(model, states, frames):
    """The general forward-backward on a plain chain of these states."""
    nodes, arcs = np.zeros(len(states) + 2, NODE), np.zeros(len(states) + 2, ARC)
    nodes["state"] = [JUNCTION, JUNCTION, *states]
    nodes["first"][1:], nodes["stop"][1:] = np.arange(len(states) + 1), np.arange(len(states) + 1) + 1
    arcs["target"][:-1] = [*range(2, len(nodes)), END]
    return (
        ForwardBackward(Graph(nodes, arcs, np.array([1])), model).compute_posteriors(frames, beam=np.inf).log_likelihood
    )


def list_replaced_states(model, contexts, phone, candidate):
    states, phone_indices = [], [model.phone_indices[candidate_phone] for candidate_phone in candidate]
    for left, unit, right in contexts.tolist():
        rows = [[left, unit, right]]
        if model.phones[unit // POSITION_COUNT] == phone:
            positions = [unit % POSITION_COUNT] if len(phone_indices) == 1 else [unit & 1, unit & 2]
            padded_indices = [left, *phone_indices, right]
            rows = [
                [padded_indices[i], n * POSITION_COUNT + positions[i], padded_indices[i + 2]]
                for i, n in enumerate(phone_indices)
            ]
        states += model.tree.find_tied_states(np.array(rows)).ravel().tolist()
    return states


@pytest.fixture(scope="module")
def reference_distances(tiny_model, tiny_data):
    """Three utterances, and equation 3 computed by its definition."""
    speech, model, phones = load_speech(tiny_data / "data/test"), tiny_model.acoustic, ["n", "ɪ", "t"]
    utterances = [u if index < 3 else replace(u, words=None) for index, u in enumerate(speech.utterances)]
    corpus = TrainingCorpus.from_speech(replace(speech, utterances=utterances), tiny_model.lang)
    (training_shard,) = corpus.training_shards
    frames, spans = training_shard.compute_features(model.projection), training_shard.shard.list_utterance_slices()
    alignment = align_frames(model, corpus.compile_vocabulary(model), training_shard.transcripts, frames, spans)[0]
    losses = np.zeros((len(phones), len(CANDIDATES)))
    for index, span in enumerate(spans):
        contexts = alignment.compute_contexts()[alignment.phone_offsets[index] : alignment.phone_offsets[index + 1]]
        baseline = compute_chain_likelihood(model, model.tree.find_tied_states(contexts).ravel(), frames[span])
        for row, phone in enumerate(phones):
            for column, candidate in enumerate(CANDIDATES):
                states = list_replaced_states(model, contexts, phone, candidate)
                losses[row, column] += baseline - compute_chain_likelihood(model, states, frames[span])
    return (
        corpus,
        {phone: phone for phone in phones},
        losses / np.count_nonzero(alignment.units >= MAX_STATES_PER_PHONE * POSITION_COUNT),
    )


@pytest.mark.parametrize("band_radius", [entropy.BAND_RADIUS_PHONES, 1000])
def test_banded_distances_match_reference_implementation(tiny_model, reference_distances, monkeypatch, band_radius):
    corpus, current_map, expected = reference_distances
    monkeypatch.setattr(entropy, "BAND_RADIUS_PHONES", band_radius)
    actual = compute_entropy_distances(tiny_model.acoustic, corpus, current_map, CANDIDATES)
    assert actual.counts.min() > 1
    assert expected.max() > 1
    assert actual.values == pytest.approx(expected, abs=1e-3, rel=1e-4)
    assert actual.rank_candidates("n")[0] == (("n",), pytest.approx(0, abs=1e-3))


def test_entropy_map_corrects_misleading_symbols(tiny_model, tiny_data):
    """The target language writes the German n as ɲ, and a as ɔ, which the model has too."""
    lang = PhoneMap.from_weights({"n": {("ɲ",): 1}, "a": {("ɔ",): 1}, "ɔ": {("ɒ",): 1}}).map_lang(tiny_model.lang)
    phone_map = build_entropy_map(tiny_model, lang, load_speech(tiny_data / "data/test"))
    assert (
        phone_map.get_best_replacement("ɲ"),
        phone_map.get_best_replacement("ɔ"),
        phone_map.get_best_replacement("t"),
    ) == (
        ("n",),
        ("a",),
        ("t",),
    )


def test_candidate_pairs_do_not_mix_vowels_and_consonants(tiny_model):
    pairs = [candidate for candidate in list_candidates(tiny_model.lang.phones, tiny_model.lang) if len(candidate) == 2]
    assert {("eː", "ɐ"), ("n", "t")} <= set(pairs)
    assert ("d", "eː") not in pairs
