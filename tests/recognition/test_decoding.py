"""Decoding and adaptation, with models trained on synthetic speech."""

from dataclasses import replace

import numpy as np
import pytest
from corpus_files import compute_wer, decode_data_dir, read_directory_bytes, run_script, write_data_with_features

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.corpora.datadir import read_data_dir, read_transcripts
from xenophone.corpora.shards import load_speech
from xenophone.files.audio import AudioSource, read_audio, read_rate_and_duration, resample_audio, write_audio
from xenophone.files.errors import InputError
from xenophone.language.jsgf import read_jsgf
from xenophone.language.wordgraph import word_list, word_loop
from xenophone.recognition.decoder import Decoder
from xenophone.scoring.error_rates import score_transcripts
from xenophone.training.adaptation import adapt_model
from xenophone.training.settings import AdaptationSettings
from xenophone.training.tuning import tune_weights


@pytest.fixture(scope="module")
def shards(tiny_data):
    return load_speech(tiny_data / "data/test").build_shards()


def score_results(results, utterances):
    return score_transcripts(
        {u.id: u.words for u in utterances}, {key: result.words for key, result in results.items()}
    )


def test_decoder_recognises_list_loop_and_grammar(tiny_model, tiny_test, shards, tmp_path):
    sentences = [" ".join(utterance.words) for utterance in tiny_test]
    assert (
        score_results(Decoder.build(tiny_model, word_list(sentences), reject=0).decode(shards), tiny_test).errors == 0
    )
    assert (
        score_results(Decoder.build(tiny_model, word_loop(tiny_model.lang.lexicon)).decode(shards), tiny_test).rate < 35
    )
    rule = " | ".join(f"{sentence} {{{u.id}}}" for sentence, u in zip(sentences, tiny_test, strict=True))
    (tmp_path / "g.jsgf").write_text(f"#JSGF V1.0; grammar g; public <s> = {rule};", encoding="utf-8")
    results = Decoder.build(tiny_model, read_jsgf(tmp_path / "g.jsgf"), reject=0).decode(shards)
    assert all(results[u.id].closest == (*u.words, f"{{{u.id}}}") for u in tiny_test)


def test_grammar_word_without_pronunciation_is_reported_with_line(tiny_model, tmp_path):
    (tmp_path / "g.jsgf").write_text("#JSGF V1.0;\ngrammar g;\npublic <c> = und <ziel>;\n<ziel> = Reykjavik;")
    model = replace(tiny_model, lang=replace(tiny_model.lang, g2p=False))
    with pytest.raises(InputError, match=r'g.jsgf:4: "Reykjavik" has no pronunciation'):
        Decoder.build(model, read_jsgf(tmp_path / "g.jsgf"))


def test_phone_loop_error_rate(tiny_model, tiny_test, shards):
    lexicon = tiny_model.lang.lexicon
    phone_references = [
        replace(u, words=[phone for word in u.words for phone in lexicon[word][0].phones]) for u in tiny_test
    ]
    assert score_results(Decoder.build_phone_decoder(tiny_model).decode(shards), phone_references).rate < 38


def test_wrong_words_have_lower_confidence(tiny_model, mismatched):
    results = decode_data_dir(tiny_model, mismatched[1], ctm=True)
    correct, incorrect = (
        [
            timed.confidence
            for u in read_data_dir(mismatched[1])
            for timed in results[u.id].timed
            if (timed.word in u.words) == is_correct
        ]
        for is_correct in (True, False)
    )
    assert np.mean(correct) > np.mean(incorrect) + 0.1


def test_decode_step_writes_same_text_ctm_and_nbest_for_any_job_count(tiny_work, tiny_test, tmp_path):
    (tmp_path / "empty.wav").touch()
    broken = replace(tiny_test[0], id=f"{tiny_test[0].id}x", audio=AudioSource(str(tmp_path / "empty.wav")))
    data = write_data_with_features(tmp_path / "data", [*tiny_test, broken])
    for jobs in "1", "8":
        run_script(
            "steps/decode.py", "--nj", jobs, "--ctm", "true", "--nbest", 3, tiny_work / "exp/sat", data, tmp_path / jobs
        )
    assert read_directory_bytes(tmp_path / "1") == read_directory_bytes(tmp_path / "8")
    text, nbest = read_transcripts(tmp_path / "1/text"), read_transcripts(tmp_path / "1/nbest")
    ctm = [line.split() for line in (tmp_path / "1/ctm").read_text(encoding="utf-8").splitlines()]
    assert text[broken.id] == () and len(nbest) > len(tiny_test)
    for utterance in tiny_test:
        rows = [row for row in ctm if row[0] == utterance.id]
        assert tuple(row[4] for row in rows) == text[utterance.id] == nbest[f"{utterance.id}-1"][1:]
        times = [time for row in rows for time in (float(row[2]), float(row[2]) + float(row[3]))]
        assert (np.diff([0, *times, read_rate_and_duration(utterance.audio)[1]]) > -2e-3).all()


def test_tuning_corrects_weights_that_delete_words(tiny_model, tiny_test, shards):
    """Every word of this loop costs far too much, so a lower penalty must win."""
    loop = word_loop(tiny_model.lang.lexicon)
    model = replace(tiny_model, words=replace(loop, cost=loop.cost + 10 * (loop.word >= 0)))
    weights = tune_weights(model, shards, {u.id: u.words for u in tiny_test}, False)
    before, after = (Decoder.build(replace(model, weights=w)).decode(shards) for w in (SearchWeights(), weights))
    assert (
        weights.lm_weight < SearchWeights().lm_weight
        and score_results(after, tiny_test).rate < score_results(before, tiny_test).rate
    )


@pytest.fixture(scope="module")
def mismatched(tiny_data, tmp_path_factory):
    """Two halves of the training speakers' speech, played 22 % faster: a shorter vocal tract."""
    root, utterances = tmp_path_factory.mktemp("fast"), []
    for utterance in read_data_dir(tiny_data / "data/train")[:80]:
        samples, rate = read_audio(utterance.audio)
        write_audio(root / f"{utterance.id}.wav", samples, round(1.22 * rate))
        utterances.append(replace(utterance, audio=AudioSource(str(root / f"{utterance.id}.wav"))))
    return write_data_with_features(root / "adapt", utterances[::2]), write_data_with_features(
        root / "test", utterances[1::2]
    )


@pytest.mark.parametrize("method, transcripts", [("map", True), ("mllr", True), ("mllr+map", True), ("mllr", False)])
def test_adaptation_reduces_errors_on_mismatched_speech(tiny_model, mismatched, method, transcripts):
    adapted = adapt_model(tiny_model, load_speech(mismatched[0]), AdaptationSettings(method, transcripts))
    before = compute_wer(tiny_model, mismatched[1])
    assert before > 5 and compute_wer(adapted, mismatched[1]) < 0.7 * before


def test_unsupervised_adaptation_ignores_transcripts(tiny_model, tiny_data):
    speech = load_speech(tiny_data / "data/test")
    untranscribed = replace(speech, utterances=[replace(u, words=None) for u in speech.utterances])
    first, second = (
        adapt_model(tiny_model, s, AdaptationSettings(transcripts=False, iterations=1)) for s in (speech, untranscribed)
    )
    assert (get_mixtures(first.acoustic).means == get_mixtures(second.acoustic).means).all()


def test_fmllr_reduces_errors_with_eight_utterances_and_adds_none_with_one(tiny_work, mismatched, tmp_path):
    model, data = Model.load(tiny_work / "exp/sat"), mismatched[1]
    assert compute_wer(model, data) < 0.7 * compute_wer(model, data, adapt="false")
    single = write_data_with_features(tmp_path, [replace(u, speaker=u.id) for u in read_data_dir(data)])
    assert compute_wer(model, single) <= compute_wer(model, single, adapt="false")


def test_features_are_recomputed_at_model_sample_rate(tiny_model, tiny_test, tmp_path):
    write_audio(tmp_path / "a.wav", *read_audio(tiny_test[0].audio, 44100))
    data = write_data_with_features(
        tmp_path, [replace(tiny_test[0], audio=AudioSource(str(tmp_path / "a.wav")))], rate=8000
    )
    reference_data = write_data_with_features(tmp_path / "plain", tiny_test[:1])
    actual, expected = (
        load_speech(directory, tiny_model.acoustic.frontend).build_shards()[0].load_normalised_frames()
        for directory in (data, reference_data)
    )
    assert np.abs(actual - expected).mean() < 0.05 * np.abs(expected).mean()


def test_phone_loop_writes_ctm(tiny_work, tiny_test, tmp_path):
    run_script(
        "steps/decode.py", "--phone-loop", "--ctm", "true", tiny_work / "exp/tri", tiny_work / "data/test", tmp_path
    )
    ctm = [line.split() for line in (tmp_path / "ctm").read_text(encoding="utf-8").splitlines()]
    assert [row[4] for row in ctm] == [
        phone for phones in read_transcripts(tmp_path / "text").values() for phone in phones
    ]
    assert len(ctm) > 8 * len(tiny_test)


@pytest.mark.parametrize("file_rate", [8000, 16000])
def test_narrowband_wer_is_close_to_wideband_wer(tiny_model, tiny_data, tmp_path, file_rate):
    utterances = read_data_dir(tiny_data / "data/train")[::4]
    for u in utterances:
        write_audio(tmp_path / f"{u.id}.wav", resample_audio(*read_audio(u.audio, 8000), file_rate), file_rate)
    narrowband = [replace(u, audio=AudioSource(str(tmp_path / f"{u.id}.wav"))) for u in utterances]
    wideband_wer = compute_wer(tiny_model, write_data_with_features(tmp_path / "wideband", utterances))
    assert (
        compute_wer(tiny_model, write_data_with_features(tmp_path / "narrowband", narrowband, 16000)) < wideband_wer + 3
    )
