"""Recordings are cut at their pauses and by their speakers' channels, in the library and in the command."""

import io
import json
import ntpath
import sys
import threading
from collections import defaultdict
from concurrent.futures import CancelledError
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import xenophone
from xenophone.commands import transcribe
from xenophone.corpora.datadir import read_data_dir
from xenophone.files import paths
from xenophone.files.annotations.formats import read_annotations
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.recognition import chunks
from xenophone.reporting.transcripts import write_transcript
from xenophone.scoring.error_rates import score_transcripts

RATE = 16000


@pytest.fixture(scope="module")
def utterances(tiny_data):
    """Training speech, since the tiny model is inaccurate on unseen speakers."""
    return read_data_dir(tiny_data / "data/train")[:8]


@pytest.fixture(scope="module")
def texts(utterances):
    return [" ".join(utterance.words) for utterance in utterances]


@pytest.fixture(scope="module")
def clips(utterances):
    return [read_audio(utterance.audio)[0] for utterance in utterances]


@pytest.fixture(scope="module")
def model(tiny_system):
    return xenophone.load(tiny_system("tri"))


@pytest.fixture(scope="module")
def list_model(model, texts):
    return model.listening_for(texts)


def join_clips(clips, pause_seconds=1.0):
    return np.concatenate([np.append(clip, np.resize(clip[:800], round(pause_seconds * RATE))) for clip in clips])


@pytest.fixture(scope="module")
def call(clips):
    """Two speakers who talk at once, each on a channel."""
    channels = [join_clips(clips[:3]), join_clips(clips[4:7])]
    return np.stack([np.pad(channel, (0, max(map(len, channels)) - len(channel))) for channel in channels], axis=1)


def get_texts(result, speaker=""):
    return [segment.text for segment in result.parts or [result] if segment.words and segment.speaker == speaker]


@pytest.mark.parametrize("reject", [None, 0])
def test_short_recording_is_cut_at_its_pauses(list_model, clips, texts, reject):
    samples = join_clips(clips[:4])
    assert len(samples) < chunks.MAX_SHORT_SECONDS * RATE
    assert get_texts(list_model.listening_for(reject=reject).transcribe(samples, RATE)) == texts[:4]


def test_short_dictation_is_cut_at_its_pauses(model, clips):
    assert len(get_texts(model.transcribe(join_clips(clips[:4]), RATE))) == 4


def test_single_utterance_is_not_cut_from_its_silence(model, clips):
    samples = np.concatenate([np.resize(clips[0][:1600], 2 * RATE), join_clips(clips[:1], 2)])
    assert model.transcribe(samples, RATE).parts == ()


@pytest.mark.parametrize("reject", [None, 0])
@pytest.mark.parametrize("repeat_count", [1, 4])
def test_list_entry_with_a_pause_inside_stays_whole(model, clips, texts, reject, repeat_count):
    entries = [f"{texts[0]} {texts[1]}", texts[2], texts[3]]
    samples = join_clips(clips[:4] * repeat_count, 1.2)
    assert get_texts(model.listening_for(entries, reject=reject).transcribe(samples, RATE)) == entries * repeat_count


def test_grammar_sentence_with_repetition_and_a_pause_inside_stays_whole(model, clips, texts, tmp_path):
    rule = f"public <c> = {texts[0]} ({texts[1]})+ {{first}} | {texts[2]} {{second}};"
    (tmp_path / "g.jsgf").write_text(f"#JSGF V1.0;\ngrammar g;\n{rule}", encoding="utf-8")
    result = model.listening_for(grammar=tmp_path / "g.jsgf").transcribe(join_clips(clips[:3], 1.2), RATE)
    assert (get_texts(result), result.tags) == ([f"{texts[0]} {texts[1]}", texts[2]], ("first", "second"))


def test_long_pause_gets_no_forced_words(list_model, clips, texts):
    samples = np.concatenate([clips[0], np.random.default_rng(0).normal(0, 1e-3, 30 * RATE), clips[1]])
    assert get_texts(list_model.listening_for(reject=0).transcribe(samples, RATE)) == texts[:2]


def test_simultaneous_speakers_are_decoded_separately(list_model, call, texts):
    result = list_model.transcribe(call, RATE)
    assert (get_texts(result, "A"), get_texts(result, "B")) == (texts[:3], texts[4:7])
    assert get_texts(list_model.transcribe(call, RATE, channel=1)) == texts[4:7]


def test_crosstalk_gives_each_sentence_once_in_every_chunk(list_model, clips, texts, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 15.0)
    first, second = join_clips(clips[:4]), join_clips(clips[4:])
    channels = np.stack([np.append(first, 0 * second), np.append(0 * first, second)], axis=1)
    result = list_model.transcribe(channels + 0.15 * channels[:, ::-1], RATE)
    assert (get_texts(result, "A"), get_texts(result, "B")) == (texts[:4], texts[4:])


def test_command_writes_a_tier_for_each_channel_and_selects_one(tiny_system, call, texts, tmp_path, capsys):
    write_audio(tmp_path / "call.wav", call, RATE)
    (tmp_path / "words.txt").write_text("\n".join(texts), encoding="utf-8")
    arguments = ["--words", str(tmp_path / "words.txt"), str(tiny_system("tri")), str(tmp_path / "call.wav")]
    transcribe.main(["--json", "--format", "eaf", "--out", str(tmp_path / "out"), *arguments])
    tiers = read_annotations(tmp_path / "out/call.eaf").tiers
    assert {tier.speaker: [i.text for i in tier.intervals] for tier in tiers} == {"A": texts[:3], "B": texts[4:7]}
    assert {word["speaker"] for word in json.loads(capsys.readouterr().out)["words"]} == {"A", "B"}
    transcribe.main(["--channel", "1", *arguments])
    assert capsys.readouterr().out.strip().split("\t")[1] == " ".join(texts[4:7])
    for flag, message in ("--channel", "no channel 2"), ("--stream", "no audio stream 2"):
        with pytest.raises(SystemExit):
            transcribe.main([flag, "2", *arguments])
        assert message in capsys.readouterr().err


def test_truncated_recording_is_transcribed_up_to_its_end(list_model, clips, texts, tmp_path, caplog):
    write_audio(path := tmp_path / "talk.wav", join_clips(clips[:4]), RATE)
    path.write_bytes(path.read_bytes()[: 44 + 2 * len(join_clips(clips[:2]))])
    assert get_texts(list_model.transcribe(path)) == texts[:2]
    assert f"{len(join_clips(clips[2:4])) / RATE:.3f} s of the declared" in caplog.text


def test_json_transcript_links_audio_on_another_windows_drive(tmp_path, monkeypatch):
    def get_relative_path(path, start):
        return ntpath.relpath(path, r"C:\transcripts")

    windows_path = SimpleNamespace(relpath=get_relative_path, abspath=ntpath.abspath)
    monkeypatch.setattr(paths, "os", SimpleNamespace(**vars(paths.os) | {"path": windows_path, "sep": "\\"}))
    write_transcript(tmp_path / "a.json", Path(r"D:\field\a.wav"), 1, [])
    assert json.loads((tmp_path / "a.json").read_text())["audio"] == "D:/field/a.wav"


@pytest.fixture
def long_samples(clips, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 15.0)
    return join_clips(clips * 4)


def test_segments_are_yielded_with_progress(list_model, long_samples, texts):
    fractions = []
    segments = list_model.transcribe_segments(long_samples, RATE, progress=fractions.append)
    first = next(segments)
    assert 0 < fractions[-1] < 0.5 and first.start <= first.words[0].start < first.words[-1].end <= first.end
    assert [segment.text for segment in [first, *segments]] == texts * 4
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)


@pytest.mark.parametrize("stop", ["cancel", "close"])
def test_stopping_a_job_leaves_the_rest_undecoded(list_model, long_samples, monkeypatch, stop):
    analysed_counts, analyse_samples, cancel = [], chunks.extract_sample_features, threading.Event()

    def count_samples(samples, *arguments):
        analysed_counts.append(len(samples))
        return analyse_samples(samples, *arguments)

    monkeypatch.setattr(chunks, "extract_sample_features", count_samples)
    monkeypatch.setattr("xenophone.parallel.pool.get_job_count", lambda: 2)
    segments = list_model.transcribe_segments(long_samples, RATE, cancel=cancel)
    next(segments)
    if stop == "cancel":
        cancel.set()
        with pytest.raises(CancelledError):
            next(segments)
    else:
        segments.close()
    assert sum(analysed_counts) < 0.8 * len(long_samples)


@pytest.fixture(scope="module")
def real_sentences(real_corpora):
    """Samples and words of two sentences by each of two speakers."""
    files = [real_corpora / f"emodb/{name[:2]}/{name}.flac" for name in ("03a01Nc", "03a02Nc", "08a04Nc", "08a07Na")]
    words = [file.with_suffix(".lab").read_text(encoding="utf-8").split() for file in files]
    return [read_audio(AudioSource(str(file)), RATE)[0] for file in files], words


def test_real_overlapping_speech_with_crosstalk_gives_each_word_once(real_sentences):
    samples, words = real_sentences
    first, second = np.concatenate(samples[:2]), np.concatenate(samples[2:])
    channels = np.stack([np.pad(first, (0, len(second) - RATE)), np.pad(second, (len(first) - RATE, 0))], axis=1)
    model = xenophone.load("world").speaking("de").listening_for(loop=[word for line in words for word in line])
    hypotheses = {"A": [], "B": []}
    for segment in model.transcribe_segments(channels + 0.15 * np.roll(channels[:, ::-1], 50, axis=0), RATE):
        hypotheses[segment.speaker] += segment.text.split()
    assert score_transcripts({"A": words[0] + words[1], "B": words[2] + words[3]}, hypotheses).rate < 15


def test_real_list_entry_with_a_pause_inside_stays_whole(real_sentences):
    samples, words = real_sentences
    entries = [" ".join(words[0] + words[1]), " ".join(words[2])]
    model = xenophone.load("world").speaking("de").listening_for(entries)
    recording = np.concatenate([np.pad(clip, (0, RATE)) for clip in samples[:3]])
    assert get_texts(model.transcribe(recording, RATE)) == entries


@pytest.mark.parametrize("is_separate", [True, False])
def test_speakers_on_standard_input_are_decoded_separately(
    tiny_system, call, texts, tmp_path, capsys, monkeypatch, is_separate
):
    write_audio(tmp_path / "call.wav", call if is_separate else call[:, [0, 0]], RATE)
    (tmp_path / "words.txt").write_text("\n".join(texts), encoding="utf-8")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((tmp_path / "call.wav").read_bytes())))
    transcribe.main(["--json", "--words", str(tmp_path / "words.txt"), str(tiny_system("tri")), "-"])
    texts_by_speaker = defaultdict(list)
    for line in map(json.loads, capsys.readouterr().out.splitlines()):
        if line["final"] and line["words"]:
            texts_by_speaker[line["words"][0].get("speaker")].append(line["text"])
    assert texts_by_speaker == ({"A": texts[:3], "B": texts[4:7]} if is_separate else {None: texts[:3]})
