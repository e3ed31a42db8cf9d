import numpy as np
import pytest
from corpus_files import write_files

import xenophone
from xenophone.commands import search
from xenophone.corpora.datadir import read_data_dir
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.files.audio import AudioSource, read_audio, write_audio


@pytest.fixture(scope="module")
def long_recording(tiny_data, tmp_path_factory):
    """Join one speaker's sentences into one recording, and return its path and each sentence with its times."""
    utterances, path = read_data_dir(tiny_data / "data/train")[:16], tmp_path_factory.mktemp("talk") / "talk.wav"
    signals = [np.append(x, np.resize(x[:1600], 9600)) for x in (read_audio(u.audio)[0] for u in utterances)]
    write_audio(path, np.concatenate(signals), 16000)
    times = np.cumsum([0, *map(len, signals)]) / 16000
    return path, list(zip((" ".join(u.words) for u in utterances), times, times[1:], strict=False))


@pytest.fixture
def run_search(tiny_system, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user_cache" / name)

    def run_search(words, audio, *options):
        write_files(tmp_path, {"words.txt": "\n".join(words)})
        capsys.readouterr()
        search.main([*map(str, options), "--words", str(tmp_path / "words.txt"), str(tiny_system("tri")), str(audio)])
        return [line.split("\t") for line in capsys.readouterr().out.splitlines()]

    return run_search


def test_search_finds_phrases_also_inside_longer_phrases(run_search, long_recording):
    path, sentences = long_recording
    phrases = [" ".join(text.split()[:3]) for text, *_ in sentences[:6]] + [sentences[0][0], "Schokoladenkuchen"]
    expected = {(phrase, start) for text, start, _ in sentences for phrase in phrases if f" {phrase} " in f" {text} "}
    hits = run_search(phrases, path)
    assert {hit[0] for hit in hits} == {str(path)} and all(0.5 <= float(hit[4]) <= 1 for hit in hits)
    actual = {
        (word, a) for _, start, end, word, _ in hits for _, a, b in sentences if a <= float(start) < float(end) <= b
    }
    assert actual == expected


def test_search_reuses_cached_features_until_recording_changes(run_search, long_recording, tmp_path, monkeypatch):
    samples, phrase, path = (
        read_audio(AudioSource(str(long_recording[0])))[0],
        long_recording[1][1][0],
        tmp_path / "talk.wav",
    )
    write_audio(path, samples, 16000)
    cache_option = "--cache", tmp_path / "features"
    first_hits = run_search([phrase], path, *cache_option)
    with monkeypatch.context() as patch:
        patch.setattr(Mfcc, "compute_features", None)
        assert run_search([phrase], path, *cache_option) == first_hits != []
    assert run_search([phrase], path) == first_hits
    write_audio(path, np.append(samples[:16000] / 1000, samples), 16000)
    assert float(run_search([phrase], path, *cache_option)[0][1]) == pytest.approx(
        float(first_hits[0][1]) + 1, abs=0.03
    )


def test_search_stores_nothing_by_default_and_deletes_the_cache_of_release_0_2(run_search, long_recording, tmp_path):
    write_files(tmp_path / "user_cache/xenophone", {"frames/0123": "features", "encoders/weights": "weights"})
    assert run_search([long_recording[1][1][0]], long_recording[0])
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"words.txt", "weights"}


def test_library_search_caches_in_the_named_directory(long_recording, tiny_system, tmp_path, monkeypatch):
    recogniser, arguments = xenophone.load(tiny_system("tri")), ([long_recording[1][1][0]], [long_recording[0]])
    expected = recogniser.search(*arguments, cache_directory=tmp_path / "features")
    monkeypatch.setattr(Mfcc, "compute_features", None)
    assert recogniser.search(*arguments, cache_directory=tmp_path / "features") == expected != [[]]


def test_library_search_matches_command(run_search, long_recording, tiny_system):
    phrase = long_recording[1][2][0]
    (hits,) = xenophone.load(tiny_system("tri")).search([phrase], [long_recording[0]])
    assert (
        [[f"{hit.start:.2f}", hit.word] for hit in hits]
        == [row[1:4:2] for row in run_search([phrase], long_recording[0])]
        != []
    )
