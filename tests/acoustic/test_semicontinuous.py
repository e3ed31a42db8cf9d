from dataclasses import replace

import numpy as np
import pytest
from corpus_files import compute_wer
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from xenophone.acoustic.gmm.semicontinuous import SemiContinuous, compute_quadratic_terms
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.polyphones import Polyphones
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.language.lexicon.lang import Lang
from xenophone.language.word_source import WordSource
from xenophone.language.wordgraph import word_loop
from xenophone.phonetics.symbols import strip_language_tag
from xenophone.training.gmm.semicontinuous import smooth_weights, train_semicontinuous, update_codebook
from xenophone.training.settings import CodebookSettings

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("top_gaussian_count", [2, 8])
def test_scores_match_scipy(top_gaussian_count):
    roots, frames = RNG.normal(size=(5, 3, 3)), RNG.normal(size=(2500, 3)).astype(np.float32)
    weights = RNG.dirichlet(np.ones(5), 4).T
    scorer = SemiContinuous(
        RNG.normal(size=(5, 3)), roots @ roots.transpose(0, 2, 1) + np.eye(3), weights, top_gaussian_count
    )
    pairs = zip(scorer.means, scorer.covariances, strict=True)
    densities = np.array([multivariate_normal(*pair).logpdf(frames) for pair in pairs]).T
    densities[(-densities).argsort(axis=1).argsort(axis=1) >= top_gaussian_count] = -np.inf
    expected = logsumexp(densities[:, :, None] + np.log(weights), axis=1)
    assert compute_log_likelihoods(scorer, frames) == pytest.approx(expected, abs=1e-3)


def test_codebook_update_estimates_correlations_and_handles_a_constant_dimension():
    frames = RNG.multivariate_normal([1, 2, 7], [[2, 1.5, 0], [1.5, 2, 0], [0, 0, 0]], 3000).astype(np.float32)
    old = SemiContinuous(np.full((2, 3), 9), np.array([np.eye(3)] * 2), np.full((2, 1), 0.5))
    means, covariances = update_codebook(
        old, np.outer([1, 0], compute_quadratic_terms(frames).sum(axis=0, dtype=np.float64))
    )
    assert means == pytest.approx(np.array([frames.mean(axis=0), old.means[1]]), abs=1e-3)
    assert covariances[0] == pytest.approx(np.cov(frames.T), abs=0.03)
    assert np.linalg.eigvalsh(covariances).min() > 0


def test_phone_maps_to_its_longest_frequent_context():
    mapper = Polyphones.from_word_counts("abnt", {tuple("bant"): 5, tuple("tant"): 2, tuple("ab"): 1}, 5)
    contexts = {unit: "".join(context) for context, unit in mapper.units.items()}
    word_units = {word: mapper.map_phones(word)[0][0] for word in ("bant", "tant", "nab")}
    assert [contexts[unit] for unit in word_units["bant"]] == ["ba#nt#", "anbt##", "nta#b#", "t#nab#"]
    assert [contexts[unit] for unit in word_units["tant"]] == ["t", "an", "nta#", "t#na"]
    assert word_units["nab"] == tuple("nab")
    assert tuple(map(strip_language_tag, word_units["bant"])) == tuple("bant")


def test_weights_back_off_and_shorter_contexts_pool_the_counts_of_longer_ones():
    mapper, counts = Polyphones(["a", "ɑ", "t"], [("a", "t"), ("a", "t", "#")]), np.zeros((8, 3, 2))
    counts[3], counts[5], counts[6], counts[7] = (1000, 0), (0, 500), (0, 1000), (1, 0)
    weights, frames, _ = smooth_weights(mapper, counts, counts[..., 0])
    assert frames[[3, 6, 7], 0].tolist() == [2001, 1001, 1]
    assert weights[[3, 4, 6, 7], 0, 0] == pytest.approx([0.5, 0.5, 0.02, 0.04], abs=0.01)
    assert weights.sum(axis=2) == pytest.approx(1)


def test_trained_model_loads_and_recognises(tiny_data, tiny_system, tmp_path):
    tiny_system("tri")
    settings = CodebookSettings(codebook=128, fewest_examples=15, iterations=4)
    data, alignments = tiny_data / "data/train", [tiny_data / "ali/mono"]
    lang = Lang.load(tiny_data / "lang")
    pronunciations = max(lang.lexicon.values(), key=lambda variants: len(variants[0].phones))
    unused_entry = [pronunciations[0]._replace(phones=3 * pronunciations[0].phones)]
    replace(lang, lexicon={**lang.lexicon, "unused": unused_entry}).save(tmp_path / "lang")
    train_semicontinuous(data, tmp_path / "lang", alignments, tmp_path / "model", settings, WordSource())
    model = Model.load(tmp_path / "model")
    assert "unused" in model.words.words  # in the lexicon, and in no transcript
    assert max(map(len, model.acoustic.unit_mapper.contexts)) > 3
    assert compute_wer(model, data) < 1
    # Ten speakers are few for full covariances, so the test set is new sentences by them, without an n-gram.
    generation = GenerationSettings(
        language="de", speakers=10, vocabulary=40, variability=0.3, slips=0, snr_range=(20.0, 30.0)
    )
    generate_data_dir(tmp_path / "new", generation, DataSetSettings("train", "new", utterances=4), [])
    assert compute_wer(model.replace_word_graph(word_loop(model.lang.lexicon)), tmp_path / "new") < 8  # 5.9 as measured
