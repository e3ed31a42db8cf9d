import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from xenophone.corpora.datadir import read_data_dir, write_data_dir
from xenophone.corpora.generate.datadir import tiny_corpus
from xenophone.corpora.simulate.channel import perturb_speed, simulate_channel
from xenophone.corpora.simulate.join import join_words
from xenophone.corpora.simulate.settings import ChannelSettings, JoiningSettings
from xenophone.corpora.snr import read_utt2snr
from xenophone.corpora.synthetic import is_synthetic
from xenophone.files.audio import AudioSource, read_audio, read_rate_and_duration
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT


@pytest.fixture(scope="module")
def word_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("simulate") / "my words"
    tiny_corpus(directory, "en", ["one", "two", "six"], speakers=2, utterances=7)
    return directory


def run_step(step, *arguments):
    subprocess.run([sys.executable, ROOT / "steps" / step, *arguments], check=True)


def test_noisy_telephone_copy_has_requested_snr(word_directory, tmp_path):
    run_step("simulate_channel.py", "--noise", "pink", "--snr", "12", "--telephone", "true", word_directory, tmp_path)
    run_step("estimate_snr.py", tmp_path)
    copies = read_data_dir(tmp_path)
    assert [(u.id, u.words) for u in copies] == [(u.id, u.words) for u in read_data_dir(word_directory)]
    samples, sample_rate = read_audio(copies[0].audio)
    assert sample_rate == 8000
    assert len(np.unique(samples)) <= 256
    assert np.median(list(read_utt2snr(tmp_path / "utt2snr").values())) == pytest.approx(12, abs=1.5)
    assert is_synthetic(tmp_path)


def test_path_like_ids_stay_in_output_directory_and_unreadable_audio_is_retained(word_directory, tmp_path, caplog):
    first, second = read_data_dir(word_directory)[:2]
    (tmp_path / "empty.wav").touch()
    unreadable = replace(second, audio=AudioSource(str(tmp_path / "empty.wav")))
    write_data_dir(tmp_path / "in", [replace(first, id="../../up"), unreadable])
    simulate_channel(tmp_path / "in", tmp_path / "out", ChannelSettings(noise=("white",)))
    simulated, retained = read_data_dir(tmp_path / "out")
    assert Path(simulated.audio.location).resolve().is_relative_to(tmp_path.resolve() / "out")
    assert retained == unreadable
    assert unreadable.id in caplog.text
    assert not is_synthetic(tmp_path / "out")


def test_existing_data_is_never_overwritten(word_directory, tmp_path):
    channel = ChannelSettings(telephone=True)
    simulate_channel(word_directory, tmp_path / "phone", channel)
    write_data_dir(tmp_path / "subset", read_data_dir(tmp_path / "phone")[:2])
    for source, target in (
        (word_directory, word_directory),
        (tmp_path / "subset", tmp_path / "phone"),
        (word_directory, tmp_path / "subset"),
    ):
        with pytest.raises(InputError, match="another output directory"):
            simulate_channel(source, target, channel)


@pytest.mark.parametrize(
    ("channel", "message"),
    [
        (ChannelSettings(), "Nothing to simulate"),
        (ChannelSettings(noise=("car",), noise_stretch=(10, 20)), "--noise-stretch"),
        (ChannelSettings(telephone=True, band=(3400, 300)), "--band"),
        (ChannelSettings(noise=("car",), snr=()), "--snr"),
    ],
)
def test_simulate_channel_rejects_invalid_settings(word_directory, tmp_path, channel, message):
    with pytest.raises(InputError, match=message):
        simulate_channel(word_directory, tmp_path, channel)


def test_perturb_speed_assigns_new_speaker_ids(word_directory, tmp_path):
    perturb_speed(word_directory, tmp_path, (0.9, 1.0))
    copies = {u.id: u for u in read_data_dir(tmp_path)}
    assert len({u.speaker for u in copies.values()}) == 4
    for original in read_data_dir(word_directory):
        seconds = read_rate_and_duration(copies[f"sp0.9-{original.id}"].audio)[1]
        assert seconds == pytest.approx(read_rate_and_duration(original.audio)[1] / 0.9, abs=1e-3)
        assert np.array_equal(read_audio(copies[original.id].audio)[0], read_audio(original.audio)[0])


def test_join_words_uses_each_recording_once_and_preserves_energy(word_directory, tmp_path):
    join_words(word_directory, tmp_path, JoiningSettings(min_words=3, max_words=4))
    strings, isolated = read_data_dir(tmp_path), read_data_dir(word_directory)

    def count_words(utterances):
        return Counter((u.speaker, word) for u in utterances for word in u.words)

    def compute_energy(utterances):
        return sum(np.square(read_audio(u.audio)[0]).sum() for u in utterances)

    assert count_words(strings) == count_words(isolated)
    assert {len(u.words) for u in strings} == {3, 4}
    assert compute_energy(strings) == pytest.approx(compute_energy(isolated), rel=0.005)
    assert sum(read_rate_and_duration(u.audio)[1] for u in strings) < 0.9 * sum(
        read_rate_and_duration(u.audio)[1] for u in isolated
    )


def test_rerun_preserves_user_file_in_audio_directory(tiny_data, tmp_path):
    perturb_speed(tiny_data / "data/test", tmp_path, [1.1])
    (notes := tmp_path / "simulated_audio/notes.txt").write_text("mine")
    perturb_speed(tiny_data / "data/test", tmp_path, [0.9])
    assert notes.read_text() == "mine"
