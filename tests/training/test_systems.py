"""Training and alignment on synthetic speech, including degenerate inputs."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from corpus_files import compute_wer, decode_data_dir, read_directory_bytes, run_script, write_data_with_features
from loopback_cluster import start_loopback_cluster

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.shards import extract_speech_features, load_speech
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.language.word_source import WordSource
from xenophone.language.wordgraph import word_list
from xenophone.parallel.pool import configure
from xenophone.phonetics.symbols import GARBAGE
from xenophone.recognition.decoder import Decoder
from xenophone.search.forced_alignment import align_speakers
from xenophone.training.alignments import align_data_directory
from xenophone.training.corpus import TrainingCorpus
from xenophone.training.gmm import reestimation
from xenophone.training.gmm.systems import train_system
from xenophone.training.settings import TrainingSettings

FAST_SETTINGS = TrainingSettings(iterations=6, tune=False)


@pytest.fixture(autouse=True)
def configure_logging(caplog):
    caplog.set_level(logging.INFO, "xenophone")
    yield
    configure()


def train_test_system(work_directory, output_directory, system_type="tri", data=None, lang=None, **settings):
    alignments = [] if system_type == "mono" else [work_directory / "ali/mono"]
    train_system(
        system_type,
        data or work_directory / "data/train",
        lang or work_directory / "lang",
        alignments,
        output_directory,
        replace(FAST_SETTINGS, **settings),
    )
    return output_directory


@pytest.fixture(scope="module")
def reference_files(tiny_work, tmp_path_factory):
    return read_directory_bytes(train_test_system(tiny_work, tmp_path_factory.mktemp("sat"), "sat"))


@pytest.mark.parametrize("system", ["mono", "tri", "lda", "sat"])
def test_each_system_recognises_unseen_speakers(tiny_work, system):
    """One of the three test speakers is unlike any training speaker, and needs speaker adaptation."""
    model = Model.load(tiny_work / "exp" / system)
    assert compute_wer(model, tiny_work / "data/test") < (20 if system == "sat" else 35)
    assert compute_wer(model, tiny_work / "data/train") < 5


@pytest.mark.parametrize(
    "settings",
    [{"growth": "kmeans"}, {"forward_backward": 2}, {"cross_word": False}, {"leaves": 150, "gaussians": 400}],
    ids=str,
)
def test_alternative_training_settings_give_comparable_error_rate(tiny_work, tmp_path, settings):
    model = Model.load(train_test_system(tiny_work, tmp_path, **settings))
    mixtures = get_mixtures(model.acoustic)
    baseline_errors = compute_wer(Model.load(tiny_work / "exp/tri"), tiny_work / "data/test")
    assert compute_wer(model, tiny_work / "data/test") < baseline_errors + 6  # four of the 68 words
    assert compute_wer(model, tiny_work / "data/train") < 2
    assert model.acoustic.tree.cross_word == settings.get("cross_word", True)
    assert len(mixtures.weights) > 2 * mixtures.state_count
    if "leaves" in settings:
        assert mixtures.state_count == 150 and len(mixtures.weights) == pytest.approx(400, abs=10)


@pytest.mark.parametrize("jobs", [1, 3])
def test_model_bytes_are_independent_of_job_count(tiny_work, tmp_path, reference_files, jobs):
    configure(jobs)
    assert read_directory_bytes(train_test_system(tiny_work, tmp_path, "sat")) == reference_files


def test_model_bytes_are_independent_of_feature_caching(tiny_work, tmp_path, reference_files):
    paths = (tiny_work / name for name in ("data/train", "lang", "ali/mono"))
    run_script("steps/train_sat.py", "--iterations", 6, "--tune", "false", *paths, tmp_path, XENOPHONE_FEATURE_MB="0")
    assert read_directory_bytes(tmp_path) == reference_files


def run_before_iteration(monkeypatch, iteration_number, action):
    run_iteration = reestimation._run_iteration

    def run_patched_iteration(state, *rest):
        if state.iteration_count + 1 == iteration_number:
            action()
        return run_iteration(state, *rest)

    monkeypatch.setattr(reestimation, "_run_iteration", run_patched_iteration)


def test_training_resumes_after_a_crash(tiny_work, tmp_path, reference_files, monkeypatch, caplog):
    def raise_interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(reestimation, "CHECKPOINT_INTERVAL_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        run_before_iteration(patch, 3, raise_interrupt)
        train_test_system(tiny_work, tmp_path, "sat")
    (tmp_path / ".partial.acoustic.npz").write_bytes(reference_files["acoustic.npz"][:5000])
    assert read_directory_bytes(train_test_system(tiny_work, tmp_path, "sat")) == reference_files
    assert "Continuing after iteration 2 of 6" in caplog.text
    assert {path.name for path in tmp_path.glob(".*")} <= {".xenophone"}


def test_cluster_trains_identical_model_even_if_worker_is_killed(tiny_work, tmp_path, reference_files, monkeypatch):
    pytest.importorskip("distributed")
    with start_loopback_cluster(tmp_path) as (address, (_, first, second)):
        configure(0, address)
        assert read_directory_bytes(train_test_system(tiny_work, tmp_path / "uninterrupted", "sat")) == reference_files
        run_before_iteration(monkeypatch, 4, first.kill)
        assert read_directory_bytes(train_test_system(tiny_work, tmp_path / "worker_killed", "sat")) == reference_files
        assert first.poll() is not None and second.poll() is None
        on_workers = decode_data_dir(Model.load(tmp_path / "uninterrupted"), tiny_work / "data/test", ctm=True)
    assert on_workers == decode_data_dir(Model.load(tmp_path / "uninterrupted"), tiny_work / "data/test", ctm=True)


def test_model_size_is_limited_on_three_utterances(tiny_work, tmp_path, caplog):
    data = write_data_with_features(tmp_path / "data", read_data_dir(tiny_work / "data/train")[:3])
    configure(8)
    for system_type in "mono", "tri", "lda", "sat":
        model = Model.load(
            train_test_system(
                tiny_work, tmp_path / system_type, system_type, data, leaves=2000, gaussians=9000, tune=True
            )
        )
        assert get_mixtures(model.acoustic).state_count < 200 and compute_wer(model, data) < 30
    for message in (
        "leaves (requested 2000)",
        "Gaussians (requested 9000)",
        "too few for LDA",
        "of the 8 requested jobs",
    ):
        assert message in caplog.text
    configure(1)
    single_job = train_test_system(
        tiny_work, tmp_path / "single_job", "sat", data, leaves=2000, gaussians=9000, tune=True
    )
    assert read_directory_bytes(single_job) == read_directory_bytes(tmp_path / "sat")


@pytest.mark.parametrize("level", [0.0, 0.1], ids=["digital silence", "noise"])
def test_one_second_without_speech_gives_finite_model(tiny_data, tiny_test, tmp_path, level):
    write_audio(tmp_path / "a.wav", np.random.default_rng(0).normal(0, level, 16240), 16000)
    utterance = replace(tiny_test[0], audio=AudioSource(str(tmp_path / "a.wav")), words=("ja",))
    data, alignments = write_data_with_features(tmp_path / "data", [utterance]), []
    for system_type in "mono", "tri", "lda", "sat":
        train_system(
            system_type,
            data,
            tiny_data / "lang",
            alignments,
            tmp_path / system_type,
            replace(FAST_SETTINGS, gaussians=640),
        )
        align_data_directory(tmp_path / system_type, data, tmp_path / "ali")
        alignments, model = [tmp_path / "ali"], Model.load(tmp_path / system_type)
        assert get_mixtures(model.acoustic).variances.min() > 0 and get_mixtures(model.acoustic).sizes.max() <= 4
        assert len(decode_data_dir(model, data)) == 1


def test_phone_without_data_uses_nearest_phone(tiny_work, tmp_path, caplog):
    lang = Lang.load(tiny_work / "lang")
    assert "ʒ" not in lang.phones
    lang.lexicon["jean"] = [Pronunciation(("ʒ", "a", "n"))]
    lang.save(tmp_path / "lang")
    model = Model.load(train_test_system(tiny_work, tmp_path / "tri", lang=tmp_path / "lang"))
    assert "ʒ as " in caplog.text
    phone_count, acoustic = len(model.acoustic.phones), model.acoustic
    states = acoustic.tree.find_tied_states(
        np.indices((phone_count, phone_count * POSITION_COUNT, phone_count)).reshape(3, -1).T
    )
    assert set(np.unique(states)) == set(range(get_mixtures(acoustic).state_count))
    hypotheses = Decoder.build(model, word_list(["jean"]), reject=0).decode(
        load_speech(tiny_work / "data/test").build_shards()
    )
    assert {hypothesis.words for hypothesis in hypotheses.values()} == {("jean",)}


def test_alignment_reports_failure_reason_and_higher_cost_for_wrong_transcript(tiny_work, tiny_test, tmp_path, caplog):
    good = max(tiny_test, key=lambda utterance: len(utterance.words))
    longest = max(good.words, key=len)
    short = replace(good, id="short", audio=replace(good.audio, end=0.2), words=good.words[:1] * 10)
    gap = replace(good, id="gap", words=tuple(word for word in good.words if word != longest))
    data = write_data_with_features(tmp_path / "data", [replace(good, id="good"), short, gap])

    def read_alignment_scores(beam):
        align_data_directory(tiny_work / "exp/tri", data, tmp_path / "ali", beam)
        assert (tmp_path / "ali/failed").read_text() == "short too few frames\n"
        rows = map(str.split, (tmp_path / "ali/scores").read_text().splitlines())
        return {key: (float(final_beam), float(cost)) for key, final_beam, cost in rows}

    large_beam, small_beam = read_alignment_scores(50), read_alignment_scores(0.1)
    assert large_beam["good"][0] == 50 and large_beam["gap"][1] > large_beam["good"][1]
    assert small_beam["gap"][0] > 0.1 and f"at beam {small_beam['gap'][0]:g}" in caplog.text
    with pytest.raises(InputError, match="No utterance .* could be aligned"):
        align_data_directory(
            tiny_work / "exp/tri", write_data_with_features(tmp_path / "short", [short]), tmp_path / "none"
        )


def align_utterance(model, utterance):
    corpus = TrainingCorpus.from_speech(extract_speech_features([utterance], model.acoustic.frontend), model.lang)
    (training_shard,), vocabulary = corpus.training_shards, corpus.compile_vocabulary(model.acoustic)
    alignment = align_speakers(model.acoustic, vocabulary, training_shard.transcripts, training_shard.shard)[0]
    words = [
        corpus.words[word] for word in vocabulary.word_indices[alignment.variants[alignment.find_word_boundaries()[0]]]
    ]
    return (
        words,
        [model.acoustic.phones[unit // POSITION_COUNT] for unit in alignment.units],
        alignment.phone_frame_offsets,
    )


def test_an_unknown_word_is_aligned_as_garbage_and_keeps_its_spelling(tiny_model, tiny_test):
    transcript = (tiny_test[0].words[0], "Reykjavik", *tiny_test[0].words[2:])
    model = replace(tiny_model, lang=replace(tiny_model.lang, g2p=False))
    words, phones, _ = align_utterance(model, replace(tiny_test[0], words=transcript))
    assert tuple(words) == transcript and phones.count(GARBAGE) == 1


def test_zero_padding_is_aligned_as_silence(tiny_model, tiny_test, tmp_path):
    for utterance in tiny_test[::8]:
        samples, rate = read_audio(utterance.audio)
        write_audio(tmp_path / "a.wav", np.pad(samples, rate), rate)
        _, phones, frames = align_utterance(tiny_model, replace(utterance, audio=AudioSource(str(tmp_path / "a.wav"))))
        _, _, unpadded_frames = align_utterance(tiny_model, utterance)
        assert phones[0] == phones[-1] == "sil"
        np.testing.assert_allclose(frames[[1, -2]] - 100, unpadded_frames[[1, -2]], atol=5)


def test_unknown_phone_raises_only_for_transcripts_that_use_it(tiny_model, tiny_test):
    lexicon = tiny_model.lang.lexicon | {"thriller": [Pronunciation(("θ", "ɪ", "l", "ɐ"))]}
    model = replace(tiny_model, lang=replace(tiny_model.lang, lexicon=lexicon, origins={"thriller": "lexicon.txt:212"}))
    assert tuple(align_utterance(model, tiny_test[0])[0]) == tiny_test[0].words
    with pytest.raises(InputError, match=r'lexicon.txt:212: "Thriller" uses the phone θ.*\nNearest: [sf], '):
        align_utterance(model, replace(tiny_test[0], words=("Thriller",)))


def test_observed_pronunciation_variant_gets_highest_probability(tiny_work, tmp_path):
    lang = Lang.load(tiny_work / "lang")
    word = max(lang.lexicon, key=len)
    lang.lexicon[word] = [Pronunciation(("m", "a", "m")), *lang.lexicon[word]]
    lang.save(tmp_path / "lang")
    unobserved, observed = Model.load(
        train_test_system(tiny_work, tmp_path / "tri", lang=tmp_path / "lang")
    ).lang.lexicon[word][:2]
    assert unobserved.probability < 0.3 and observed.probability == 1 and 0 < observed.silence_after < 1


def test_held_out_set_has_whole_speakers_with_their_speed_perturbed_copies(tiny_data):
    speech = load_speech(tiny_data / "data/train")
    copies = [
        replace(u, id=f"{speed}{n}{u.id}", speaker=f"{speed}{n}{u.speaker}")
        for speed in ("", "sp0.9-", "sp1.1-")
        for n in "abc"
        for u in speech.utterances
    ]
    source = speech.source._replace(byte_offsets=np.tile(speech.source.byte_offsets, 9))
    frames, means = np.tile(speech.frame_counts, 9), np.tile(speech.means, (9, 1))
    speech = replace(
        speech,
        utterances=copies,
        frame_counts=frames,
        means=means,
        source=source,
        narrowband_mask=np.tile(speech.narrowband_mask, 9),
    )
    training_shards = TrainingCorpus.from_speech(speech, Lang.load(tiny_data / "lang"), hold_out=True).training_shards
    held_out_speakers, training_speakers = (
        {
            name.removeprefix("sp0.9-").removeprefix("sp1.1-")
            for p in training_shards
            if p.is_held_out == is_held_out
            for name in p.shard.speakers
        }
        for is_held_out in (True, False)
    )
    assert held_out_speakers and not held_out_speakers & training_speakers


def test_model_trained_with_looping_grammar_has_default_rejection_threshold(tiny_work, tmp_path):
    (tmp_path / "g.jsgf").write_text("#JSGF V1.0;\ngrammar g;\npublic <s> = (der | die)+;\n")
    directories, source = (tiny_work / "data/test", tiny_work / "lang"), WordSource(grammar=tmp_path / "g.jsgf")
    train_system("mono", *directories, [], tmp_path / "model", replace(FAST_SETTINGS, iterations=2), source)
    assert Model.load(tmp_path / "model").reject == 0.5
