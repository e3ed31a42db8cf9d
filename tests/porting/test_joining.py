from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from corpus_files import decode_data_dir, run_script, write_data_with_features
from toy_models import compute_state_scores, create_random_mixtures, create_random_model, find_reference_states

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import MAX_STATES_PER_PHONE
from xenophone.corpora.datadir import read_data_dir
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import word_list
from xenophone.phonetics.symbols import NON_SPEECH, set_language_tag
from xenophone.porting.joining import join_models


def build_toy_model(rng, language, cross_word):
    acoustic = create_random_model(rng, cross_word)
    acoustic = replace(
        acoustic, scorer=create_random_mixtures(rng, rng.integers(1, 4, len(acoustic.self_loop_probabilities)), 1)
    )
    lang = Lang(language, {"ans": [Pronunciation(("a", "n", "s"))]})
    return Model(acoustic, lang, word_list(["ans {one}", "[noise] ans"]))


def compute_state_parameters(model, words, frames):
    """Return the scores and the self-loop probability of each state in the pronunciation of these words."""
    states = find_reference_states(model.tree, [unit for phones in words for unit in model.map_to_units(phones)[0][0]])
    return np.vstack(
        [compute_state_scores(get_mixtures(model), frames)[:, states], model.self_loop_probabilities[states]]
    )


@pytest.mark.parametrize("seed", range(6))
def test_joining_without_gaussian_limit_preserves_state_scores(seed):
    rng = np.random.default_rng(seed)
    models, frames = (
        [build_toy_model(rng, language, seed % 2 == 0) for language in ("de", "fr", "nl")],
        rng.normal(size=(4, 1)),
    )
    joined = join_models(models, 10_000).acoustic
    for model, phones in product(models, product("ans", repeat=3)):
        tagged_phones = [set_language_tag(phone, model.lang.language) for phone in phones]
        expected = compute_state_parameters(model.acoustic, [phones[:2], phones[2:]], frames)
        assert compute_state_parameters(joined, [tagged_phones[:2], tagged_phones[2:]], frames) == pytest.approx(
            expected, abs=1e-4
        )
    for phone in NON_SPEECH:
        pooled = np.mean(
            [np.exp(compute_state_parameters(model.acoustic, [[phone]], frames)[:-1]) for model in models], axis=0
        )
        assert np.exp(compute_state_parameters(joined, [[phone]], frames)[:-1]) == pytest.approx(pooled, abs=1e-5)
    # Beside another language's phone, a state is the one beside the nearest phone of its language.
    mixed, plain = (
        compute_state_parameters(joined, [["a@de"], [neighbour]], frames)[:, :MAX_STATES_PER_PHONE]
        for neighbour in ("n@fr", "n@de")
    )
    assert np.array_equal(mixed, plain)


def test_joining_tags_words_and_phones_with_language():
    joined = join_models(
        [build_toy_model(np.random.default_rng(0), language, True) for language in ("de", "fr")], 10_000
    )
    assert set(joined.words.words) == {"ans@de", "ans@fr", "{one}", "[noise]"}
    assert joined.pronounce_words(["ans@fr"])[1]["ans@fr"][0].phones == ("a@fr", "n@fr", "s@fr")


def test_small_models_retain_one_gaussian_per_state():
    models = [build_toy_model(np.random.default_rng(0), language, True) for language in ("de", "fr", "nl", "es")]
    assert set(join_models(models).acoustic.scorer.sizes) == {1}


@pytest.fixture(scope="module")
def dutch_model(tiny_work, tmp_path_factory):
    """A second language for exp/lda: the words that begin with a to k, called Dutch, on the same features."""
    directory, lang = tmp_path_factory.mktemp("other"), Lang.load(tiny_work / "lang")
    replace(lang, language="nl").save(directory / "lang")
    (directory / "words.txt").write_text(
        "\n".join(word for word in lang.lexicon if "a" <= word < "l"), encoding="utf-8"
    )
    options = "--features-of", tiny_work / "exp/lda", "--words", directory / "words.txt", "--iterations", 4
    inputs = tiny_work / "data/train", directory / "lang", tiny_work / "ali/tri"
    assert not run_script("steps/train_tri.py", *options, *inputs, directory / "model").returncode
    return directory / "model"


def test_joined_model_has_parent_size_and_parent_hypotheses(tiny_work, dutch_model, tmp_path):
    assert not run_script("steps/join_models.py", tiny_work / "exp/lda", dutch_model, tmp_path / "both").returncode
    parents, joined = [Model.load(tiny_work / "exp/lda"), Model.load(dutch_model)], Model.load(tmp_path / "both")
    assert len(get_mixtures(joined.acoustic).weights) == max(
        len(get_mixtures(model.acoustic).weights) for model in parents
    )
    before, after = (decode_data_dir(model, tiny_work / "data/train") for model in (parents[0], joined))
    agreements = [
        after[key].closest == tuple(set_language_tag(word, "de") for word in result.words)
        for key, result in before.items()
    ]
    assert np.mean(agreements) > 0.95


@pytest.mark.parametrize(
    ("second", "options", "hint"),
    [
        ("exp/tri", (), "--features-of"),
        ("exp/sat", (), "mono, tri or lda"),
        ("exp/lda", (), "once"),
        ("", ("--gaussians", 20), "too few"),
    ],
)
def test_incompatible_models_are_rejected(tiny_work, dutch_model, tmp_path, second, options, hint):
    models = tiny_work / "exp/lda", tiny_work / second if second else dutch_model
    completed = run_script("steps/join_models.py", *options, *models, tmp_path / "both")
    assert completed.returncode and hint in completed.stderr
    assert not (tmp_path / "both").exists()


def test_features_of_rejects_other_sample_rate(tiny_work, tmp_path):
    data = write_data_with_features(tmp_path / "data", read_data_dir(tiny_work / "data/train")[:8], rate=8000)
    inputs = data, tiny_work / "lang", tiny_work / "ali/tri"
    completed = run_script("steps/train_tri.py", "--features-of", tiny_work / "exp/lda", *inputs, tmp_path / "model")
    assert completed.returncode and "front end or rate" in completed.stderr
