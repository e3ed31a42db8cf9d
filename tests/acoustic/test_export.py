import numpy as np
import pytest
from corpus_files import run_script

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.corpora.datadir import read_transcripts
from xenophone.corpora.shards import load_speech
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.streaming import Stream
from xenophone.scoring.error_rates import score_transcripts


@pytest.fixture(scope="module")
def speech(many_test_speakers, tiny_model):
    return load_speech(many_test_speakers, tiny_model.acoustic.frontend)


def test_quantisation_error_of_the_best_scores_is_small(tiny_model, speech):
    mixtures, frames = (
        tiny_model.acoustic.scorer,
        speech.build_shards()[0].compute_features(tiny_model.acoustic.projection)[:100],
    )
    quantised_scores, exact_scores = (
        compute_log_likelihoods(mixtures.to_export_form().finish_loading(), frames),
        compute_log_likelihoods(mixtures, frames),
    )
    assert 0 < np.abs(quantised_scores - exact_scores)[np.arange(100), exact_scores.argmax(axis=1)].mean() < 0.5


@pytest.mark.parametrize("system", ["tri", "sat"])
def test_export_is_small_and_decodes_like_the_model_directory(tiny_system, speech, tmp_path, system):
    model = Model.load(tiny_system(system))
    model.export(tmp_path / "model.xen")
    exported = Model.load(tmp_path / "model.xen")
    assert (exported.lang, exported.weights) == (model.lang, model.weights)
    assert (tmp_path / "model.xen").stat().st_size < (tiny_system(system) / "acoustic.npz").stat().st_size / 4
    before, after = (
        {k: h.words for k, h in Decoder.build(m).decode(speech.build_shards()).items()} for m in (model, exported)
    )
    assert score_transcripts(before, after).rate < 3


def test_load_names_a_truncated_or_damaged_export(tiny_model, tmp_path):
    path = tmp_path / "model.xen"
    tiny_model.export(path)
    data = path.read_bytes()
    middle = len(data) // 2
    for damaged_data in b"", data[:3], data[:middle], data[:-1], data[:middle] + bytes(9) + data[middle + 9 :]:
        path.write_bytes(damaged_data)
        with pytest.raises(InputError, match="model.xen: the file is truncated"):
            Model.load(path)


def test_steps_export_a_word_list_and_reject_other_utterances(tiny_system, tiny_data, tiny_test, tmp_path):
    (tmp_path / "words.txt").write_text(" ".join(tiny_test[-1].words), encoding="utf-8")
    run_script("steps/export_model.py", "--words", tmp_path / "words.txt", tiny_system("tri"), tmp_path / "model.xen")
    run_script("steps/recognise.py", tmp_path / "model.xen", tiny_data / "data/test", tmp_path / "out")
    text, languages = (read_transcripts(tmp_path / "out" / name) for name in ("text", "utt2lang"))
    assert {key: words for key, words in text.items() if words} == {tiny_test[-1].id: tiny_test[-1].words}
    assert languages[tiny_test[-1].id] == ("de",)


def test_stored_threshold_is_the_default_of_every_interface(tiny_system, tiny_data, tiny_test, tmp_path):
    """No result has confidence 1, so a threshold of 1 rejects every result."""
    audio, path = tiny_test[-1].audio.location, tmp_path / "model.xen"
    assert "from 0 to 1" in run_script("steps/export_model.py", "--reject", 90, tiny_system("tri"), path).stderr
    assert not path.exists()
    run_script("steps/export_model.py", "--reject", 1, tiny_system("tri"), path)
    recogniser, stream = xenophone.load(path), Stream(Model.load(path))
    recogniser.save(tmp_path / "directory")
    for rejecting in recogniser, recogniser.listening_for(), xenophone.load(tmp_path / "directory"):
        assert rejecting.transcribe(audio).rejected
    assert (stream.feed(read_audio(tiny_test[-1].audio)[0]) + stream.close())[-1].rejected
    run_script("steps/recognise.py", path, tiny_data / "data/test", tmp_path / "out")
    assert set(read_transcripts(tmp_path / "out/text").values()) == {()}
    assert recogniser.listening_for([" ".join(tiny_test[-1].words)]).transcribe(audio).rejected
    for accepting in recogniser.listening_for(reject=0), recogniser.listening_for(loop=["ja", "nein"]):
        assert accepting.transcribe(audio).words
