import io
import json
import queue
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from corpus_files import load_test_corpus, read_directory_bytes, write_files

import xenophone
from xenophone.commands import transcribe
from xenophone.commands.main import dispatch_command
from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.feature_extraction import extract_source_features
from xenophone.corpora.shards import build_feature_shards
from xenophone.files.audio import read_audio, write_audio
from xenophone.scoring.error_rates import score_transcripts


@pytest.fixture
def run_transcribe(tiny_system, capsys):
    def run_transcribe(*audio, options=()):
        capsys.readouterr()
        transcribe.main([*map(str, options), str(tiny_system("sat")), *map(str, audio)])
        return capsys.readouterr().out.splitlines()

    return run_transcribe


@pytest.fixture(scope="module")
def model(tiny_system):
    return xenophone.load(tiny_system("sat"))


@pytest.fixture(scope="module")
def train_utterances(tiny_data):
    """Training speech: these tests are about the command, and the tiny model is poor on unseen speakers."""
    return read_data_dir(tiny_data / "data/train")[:8]


@pytest.fixture(scope="module")
def paths(train_utterances):
    return [u.audio.location for u in train_utterances]


@pytest.fixture(scope="module")
def texts(train_utterances):
    return [" ".join(u.words) for u in train_utterances]


@pytest.mark.parametrize("options", [(), ("--same-speaker",)])
def test_transcribe_prints_path_tab_words(run_transcribe, paths, texts, options):
    actual = {
        path: words.split() for path, words in (line.split("\t") for line in run_transcribe(*paths, options=options))
    }
    assert list(actual) == paths
    assert score_transcripts(dict(zip(paths, map(str.split, texts), strict=True)), actual).rate < 20


def test_only_same_speaker_lets_files_affect_each_other(run_transcribe, paths):
    separate_results = [run_transcribe(path, options=["--json"])[0] for path in paths[:5]]
    assert run_transcribe(*paths[:5], options=["--json"]) == separate_results
    assert run_transcribe(*paths[:5], options=["--json", "--same-speaker"]) != separate_results


def test_short_recording_mean_is_recentred_towards_model(tiny_model, train_utterances):
    frontend = tiny_model.acoustic.frontend
    (shard,) = build_feature_shards([extract_source_features(frontend, train_utterances[0].audio)], [""], frontend)
    error = 0.3 * shard.load_normalised_frames().std(axis=0)
    model = tiny_model.acoustic
    recentred_means = [
        model.adapter.refine_means(model, replace(shard, means=shard.means + offset)).means for offset in (0, error)
    ]
    assert np.linalg.norm(recentred_means[1] - recentred_means[0]) < 0.3 * np.linalg.norm(error)


def test_phrases_are_printed_as_typed(run_transcribe, paths, texts, tmp_path):
    typed = [f"{text.title().replace(' ', ' – ', 1)}?" for text in texts]
    write_files(tmp_path, {"words.txt": "\ufeff" + "\r\n".join(typed)})
    assert [
        line.split("\t")[1] for line in run_transcribe(*paths, options=["--words", tmp_path / "words.txt"])
    ] == typed


def test_unreadable_file_does_not_stop_other_files(run_transcribe, paths, tmp_path, capsys):
    write_files(tmp_path, {"empty.wav": b""})
    with pytest.raises(SystemExit, match="3 of 4 recordings could not be read"):
        run_transcribe(tmp_path / "empty.wav", f"touch {tmp_path}/ran |", paths[0], tmp_path / "absent.wav")
    out, errors = capsys.readouterr()
    assert [line.split("\t")[0] for line in out.splitlines()] == paths[:1]
    assert "empty.wav: the file is empty" in errors
    assert not (tmp_path / "ran").exists()


def test_directory_expands_to_recordings_and_silence_gives_no_words(run_transcribe, tmp_path):
    write_audio(tmp_path / "calls/a\tb.wav", np.zeros(16000), 16000)
    write_files(tmp_path, {"words.txt": "ja\nnein", "calls/notes.txt": ""})
    assert run_transcribe(tmp_path / "calls", options=["--words", tmp_path / "words.txt"]) == [
        f'"{tmp_path}/calls/a\\tb.wav"\t'
    ]


def test_grammar_gives_tags_and_rejects_other_speech(run_transcribe, paths, texts, tmp_path):
    write_files(tmp_path, {"g.jsgf": f"#JSGF V1.0;\ngrammar g;\npublic <c> = {texts[0]} {{first}};"})
    in_grammar, out_of_grammar = map(
        json.loads, run_transcribe(*paths[:2], options=["--json", "--grammar", tmp_path / "g.jsgf"])
    )
    assert (in_grammar["text"], in_grammar["tags"], in_grammar["rejected"]) == (texts[0], ["first"], False)
    assert (out_of_grammar["text"], out_of_grammar["rejected"]) == ("", True)


def test_transcribe_reads_raw_samples_from_stdin(run_transcribe, train_utterances, texts, tmp_path, monkeypatch):
    signals = [read_audio(u.audio, 22050)[0] for u in train_utterances[:2]]
    padded_signals = [np.append(samples, np.resize(samples[:2205], 22050)) for samples in signals]
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO((np.concatenate(padded_signals) * 32767).astype("<i2")))
    )
    write_files(tmp_path, {"words.txt": "\n".join(texts)})
    assert run_transcribe("-", options=["--rate", 22050, "--words", tmp_path / "words.txt"]) == [
        f"-\t{t}" for t in texts[:2]
    ]


def test_api_gives_same_result_for_paths_and_arrays(model, train_utterances):
    samples, rate = read_audio(train_utterances[0].audio)
    expected = model.transcribe(Path(train_utterances[0].audio.location))
    assert expected.words
    stereo = np.column_stack([samples, samples])
    for array in samples, (samples * 32768).astype(np.int16), stereo, stereo.T.astype(float):
        assert model.transcribe(array, rate).text == expected.text


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.zeros(8000), None, "need their rate"),
        (np.zeros(8000, np.uint8), 8000, "no known scale"),
        (np.full(8000, np.nan), 8000, "not finite"),
        (np.zeros((2, 2, 2)), 8000, "shape"),
        (np.zeros(0), 8000, "too short"),
        ("absent.wav", None, "No such file"),
    ],
)
def test_api_raises_input_error_for_invalid_audio(model, audio, rate, message):
    with pytest.raises(xenophone.InputError, match=message):
        model.transcribe(audio, rate)


def test_api_streams_ports_and_saves(model, train_utterances, paths, texts, tmp_path):
    stream = model.listening_for(texts).stream()
    results = stream.feed(read_audio(train_utterances[0].audio)[0]) + stream.close()
    assert [result.text for result in results if result.final and result.words] == texts[:1]
    model.port("nl", texts[:3]).save(tmp_path)
    dutch = xenophone.load(tmp_path)
    assert dutch.model.lang.language == "nl"
    assert dutch.transcribe(paths[1]).text == texts[1]
    assert [word.word for word in dutch.align(paths[1], texts[1]).words] == texts[1].split()


def test_transcribe_reads_sample_rate_from_stdin_wav_header(
    run_transcribe, train_utterances, texts, tmp_path, monkeypatch
):
    write_audio(tmp_path / "a.wav", *read_audio(train_utterances[0].audio, 44100))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "a.wav").read_bytes())))
    write_files(tmp_path, {"words.txt": "\n".join(texts)})
    assert run_transcribe("-", options=["--words", tmp_path / "words.txt"]) == [f"-\t{texts[0]}"]


def test_microphone_is_decoded_until_interrupt(run_transcribe, train_utterances, texts, tmp_path, monkeypatch):
    class FakeInputStream:
        samplerate = 22050.0

        def __init__(self, callback, **layout):
            self.callback = callback

        def __enter__(self):
            self.callback(
                (read_audio(train_utterances[0].audio, 22050)[0] * 32767).astype("<i2").tobytes(), 0, None, None
            )

        def __exit__(self, *error):
            pass

    class InterruptingQueue(queue.Queue):
        def get(self):
            if self.empty():
                raise KeyboardInterrupt
            return super().get()

    monkeypatch.setitem(sys.modules, "sounddevice", SimpleNamespace(RawInputStream=FakeInputStream))
    monkeypatch.setattr(queue, "SimpleQueue", InterruptingQueue)
    write_files(tmp_path, {"words.txt": "\n".join(texts)})
    assert run_transcribe(options=["--mic", "--words", tmp_path / "words.txt"]) == [f"-\t{texts[0]}"]
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(SystemExit, match="pip install sounddevice"):
        run_transcribe(options=["--mic"])


def test_long_recording_is_segmented_into_readable_corpus(run_transcribe, train_utterances, texts, tmp_path):
    signals = [read_audio(u.audio)[0] for u in train_utterances] * 10
    padded_signals = [np.append(samples, np.resize(samples[:1600], 12000)) for samples in signals]
    write_audio(tmp_path / "talks/talk.wav", np.concatenate(padded_signals), 16000)
    write_files(tmp_path, {"words.txt": "\n".join(texts)})
    options = ["--words", tmp_path / "words.txt", "--format", "eaf,txt,srt", "--out", tmp_path / "out"]
    assert run_transcribe(tmp_path / "talks", options=options) == []
    assert (tmp_path / "out/talk.txt").read_text(encoding="utf-8").splitlines() == texts * 10
    utterances = sorted(load_test_corpus(tmp_path / "out/talk.eaf")[0], key=lambda u: u.audio.start)
    starts = np.cumsum([0, *map(len, padded_signals)]) / 16000
    assert [" ".join(u.words) for u in utterances] == texts * 10
    assert all(
        a - 0.3 < u.audio.start < u.audio.end < b for u, a, b in zip(utterances, starts, starts[1:], strict=False)
    )


def test_each_recording_gets_separate_file_and_edits_are_preserved(run_transcribe, train_utterances, tmp_path):
    for name in "a/x.wav", "a/x.flac", "a/X.wav", "b/x.wav":
        write_audio(tmp_path / name, *read_audio(train_utterances[0].audio))
    run_transcribe(tmp_path / "a", tmp_path / "b/x.wav", options=["--out", tmp_path / "out"])
    assert sorted(read_directory_bytes(tmp_path / "out")) == ["a/X.wav.txt", "a/x.flac.txt", "a/x.wav~2.txt", "b/x.txt"]
    (tmp_path / "out/b/x.txt").write_text("corrected")
    run_transcribe(tmp_path / "a", tmp_path / "b/x.wav", options=["--out", tmp_path / "out"])
    assert (tmp_path / "out/b/x.txt").read_text() == "corrected"


def test_phones_flag_outputs_timed_phones(run_transcribe, train_utterances, paths, model):
    (actual,) = map(json.loads, run_transcribe(paths[0], options=["--phones", "--json"]))
    expected_phones = [
        phone for word in train_utterances[0].words for phone in model.model.lang.lexicon[word][0].phones
    ]
    assert score_transcripts({"u": expected_phones}, {"u": [phone["word"] for phone in actual["words"]]}).rate < 30


def test_word_graph_and_threshold_survive_save_and_export(model, paths, texts, tmp_path):
    model.listening_for(texts[:2]).listening_for(reject=0.25).save(tmp_path / "directory")
    xenophone.load(tmp_path / "directory").model.export(tmp_path / "file")
    for name in "directory", "file":
        loaded = xenophone.load(tmp_path / name)
        assert loaded.model.reject == 0.25
        assert [result.text for result in loaded.transcribe_each(path for path in paths[:3])] == [*texts[:2], ""]
    with pytest.raises(xenophone.InputError, match="is also an input"):
        xenophone.load(tmp_path / "directory").save(tmp_path / "directory")


def test_library_errors_name_parameters_and_command_errors_name_flags(tmp_path):
    with pytest.raises(xenophone.InputError, match="with `words`, `text` or `data`"):
        xenophone.load("world").port("de")
    with pytest.raises(SystemExit, match="with --words, --text or --data"):
        dispatch_command("port", ["--language", "de", "world", str(tmp_path / "model")])
