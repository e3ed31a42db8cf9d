from dataclasses import replace

import numpy as np
import pytest

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.corpora.shards import load_speech
from xenophone.training.adaptation import adapt_model
from xenophone.training.corpus import TrainingCorpus
from xenophone.training.gmm.passes import PassOptions, run_pass
from xenophone.training.gmm.trees.specialisation import split_states
from xenophone.training.settings import AdaptationSettings


def realign_speech(model, speech):
    corpus = TrainingCorpus.from_speech(speech, model.lang)
    return run_pass(
        model.acoustic, corpus.compile_vocabulary(model.acoustic), corpus.training_shards, PassOptions(realign=True)
    )


@pytest.mark.parametrize("system", ["mono", "tri"])
def test_split_states_preserves_mixture_of_every_context(tiny_system, tiny_data, system):
    model = Model.load(tiny_system(system))
    old = model.acoustic
    new = split_states(old, realign_speech(model, load_speech(tiny_data / "data/train"))[0], 10)
    assert len(new.self_loop_probabilities) == len(old.self_loop_probabilities) + 10
    contexts = np.random.default_rng(0).integers(0, len(old.phones) * np.array([1, POSITION_COUNT, 1]), (3000, 3))
    before, after = (get_mixtures(a).collapsed.means[a.tree.find_tied_states(contexts)] for a in (old, new))
    assert after == pytest.approx(before, abs=1e-4)
    assert len(np.unique(new.tree.find_tied_states(contexts))) > len(np.unique(old.tree.find_tied_states(contexts)))
    assert new.occupancy.sum() == pytest.approx(old.occupancy.sum(), rel=1e-4)


def test_specialisation_gives_higher_likelihood_than_adaptation_alone(tiny_system, tiny_data):
    model, speech = Model.load(tiny_system("mono")), load_speech(tiny_data / "data/test")
    settings = AdaptationSettings(method="map", iterations=1, new_leaves=8)
    split, adapted = (adapt_model(model, speech, replace(settings, specialise=grow)) for grow in (True, False))
    assert realign_speech(split, speech)[1]["likelihood"] > realign_speech(adapted, speech)[1]["likelihood"]
