import os
import shutil
import subprocess
from dataclasses import replace

import kaldiio
import numpy as np
import pytest
import soundfile
from corpus_files import run_script
from scipy.signal import chirp

from xenophone.corpora.datadir import Utterance, write_data_dir
from xenophone.corpora.feature_store import make_features
from xenophone.corpora.shards import StoredFrames, load_speech
from xenophone.features.cepstral.cepstra import compute_mfcc
from xenophone.features.cepstral.mfcc import Mfcc, read_frontend
from xenophone.features.cepstral.projection import build_delta_projection, project_features
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError


def generate_chirp(rate, seconds=1.0):
    times = np.arange(round(rate * seconds)) / rate
    noise = np.random.default_rng(0).normal(0.02, 0.02, len(times))
    return (0.3 * chirp(times, 100, seconds, 3500) + noise).astype(np.float32)


def write_recordings(directory, recordings):
    """Write a data directory. Each recording is bytes, or samples, rate and subtype. Its id is also its speaker."""
    directory.mkdir(exist_ok=True)
    for name, content in recordings.items():
        if isinstance(content, bytes):
            (directory / f"{name}.wav").write_bytes(content)
        else:
            soundfile.write(directory / f"{name}.wav", *content)
    write_data_dir(
        directory, [Utterance(name, name, AudioSource(str(directory / f"{name}.wav"))) for name in recordings]
    )
    return directory


@pytest.mark.parametrize(
    "changes",
    [
        {"rate": 16000},
        {"rate": 8000, "use_energy": True},
        {"rate": 22050, "mel_bins": 40, "cepstra": 20, "low_hz": 60, "high_hz": -400, "lifter": 0},
        {"rate": 8000, "frame_length_ms": 32, "frame_shift_ms": 16, "preemphasis": 0, "high_hz": 3400},
    ],
)
def test_mfcc_matches_kaldi_native_fbank(changes):
    fbank = pytest.importorskip("kaldi_native_fbank")
    frontend, options = Mfcc(noise_floor=0, **changes), fbank.MfccOptions()
    frame, mel = options.frame_opts, options.mel_opts
    frame.samp_freq, frame.dither, frame.preemph_coeff = frontend.rate, 0, frontend.preemphasis
    frame.frame_length_ms, frame.frame_shift_ms = frontend.frame_length_ms, frontend.frame_shift_ms
    mel.num_bins, mel.low_freq, mel.high_freq = frontend.mel_bins, frontend.low_hz, frontend.high_hz
    options.num_ceps, options.use_energy, options.cepstral_lifter = (
        frontend.cepstra,
        frontend.use_energy,
        frontend.lifter,
    )
    samples, reference = generate_chirp(frontend.rate, 9), fbank.OnlineMfcc(options)
    reference.accept_waveform(frontend.rate, (32768 * samples).tolist())
    reference.input_finished()
    expected = [reference.get_frame(index) for index in range(reference.num_frames_ready)]
    np.testing.assert_allclose(compute_mfcc(samples, frontend), expected, atol=5e-3)


def test_deltas_match_regression_within_each_utterance():
    frame_offsets = np.array([0, 1, 4, 30, 33, 2100])
    cepstra = np.random.default_rng(0).normal(size=(2100, 3)).astype(np.float32)

    def compute_slope(x):
        return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10

    padded = [np.pad(utterance, ((4, 4), (0, 0)), "edge") for utterance in np.split(cepstra, frame_offsets[1:-1])]
    expected = np.vstack(
        [np.hstack([x[4:-4], compute_slope(x)[2:-2], compute_slope(compute_slope(x))]) for x in padded]
    )
    np.testing.assert_allclose(project_features(cepstra, frame_offsets, build_delta_projection(3)), expected, atol=1e-5)


def test_linear_encodings_give_near_equal_features(tmp_path):
    write_recordings(
        tmp_path, {subtype: (generate_chirp(16000), 16000, subtype) for subtype in ("PCM_16", "PCM_24", "FLOAT")}
    )
    make_features([tmp_path], read_frontend("default"))
    first, *others = dict(kaldiio.load_ark(str(tmp_path / "feats.ark"))).values()
    np.testing.assert_allclose(others, [first, first], atol=0.1)


def test_mixed_sample_rates_select_highest_common_rate(tmp_path):
    wideband = write_recordings(
        tmp_path / "wideband", {f"u{rate}": (generate_chirp(rate), rate) for rate in (16000, 44100)}
    )
    narrowband = write_recordings(tmp_path / "narrowband", {"u8000": (generate_chirp(8000), 8000)})
    for directories, requested_rate, rate in (
        ([wideband], 0, 16000),
        ([narrowband, wideband], 0, 8000),
        ([narrowband, wideband], 16000, 16000),
    ):
        make_features(directories, replace(read_frontend("default"), rate=requested_rate))
        for speech in map(load_speech, directories):
            assert speech.frontend.rate == rate and set(speech.frame_counts) == {98}
    assert load_speech(wideband, replace(speech.frontend, rate=8000)).frontend.rate == 8000


def test_make_mfcc_replaces_its_earlier_features_without_warning(tmp_path):
    narrowband, wideband = (
        write_recordings(tmp_path / str(rate), {"u": (generate_chirp(rate), rate)}) for rate in (8000, 16000)
    )
    for directories, rate in (
        ([wideband], 16000),
        ([narrowband, wideband], 8000),
        ([wideband], 16000),
        ([narrowband, wideband], 8000),
    ):
        assert "Warning" not in run_script("steps/make_mfcc.py", *directories).stderr
        assert load_speech(wideband).frontend.rate == rate


def test_digital_silence_gives_finite_features(tmp_path):
    padded = np.pad(generate_chirp(8000), 8000)
    make_features(
        [write_recordings(tmp_path, {"a": (np.zeros(8000), 8000), "b": (padded, 8000)})], read_frontend("default")
    )
    (shard,) = load_speech(tmp_path).build_shards()
    assert shard.ids == ("a", "b") and np.abs(shard.load_normalised_frames()).max() < 200


def test_make_features_lists_and_skips_unusable_recordings(tmp_path):
    valid_bytes = (write_recordings(tmp_path, {"good": (generate_chirp(8000), 8000)}) / "good.wav").read_bytes()
    invalid = {"empty": b"", "header": (np.zeros(0), 8000), "tiny": (np.ones(50) / 2, 8000), "cut": valid_bytes[:8000]}
    invalid["nan"] = np.append(generate_chirp(8000), np.nan), 8000, "FLOAT"
    make_features([write_recordings(tmp_path, invalid | {"good": valid_bytes})], read_frontend("default"))
    assert [shard.ids for shard in load_speech(tmp_path).build_shards()] == [("good",)]
    reasons = dict(line.split(maxsplit=1) for line in (tmp_path / "feats.skipped").read_text().splitlines())
    assert reasons.keys() == invalid.keys() and all(f"{name}.wav" in reason for name, reason in reasons.items())
    with pytest.raises(InputError, match="No recording could be used"):
        make_features([write_recordings(tmp_path, invalid)], read_frontend("default"))


def test_load_speech_rejects_features_of_other_utterances(tmp_path):
    make_features([write_recordings(tmp_path, {"a": (generate_chirp(8000), 8000)})], read_frontend("default"))
    with pytest.raises(InputError, match="make_mfcc"):
        load_speech(write_recordings(tmp_path, {"b": (generate_chirp(8000), 8000)}))


@pytest.mark.skipif(not shutil.which("add-deltas"), reason="Kaldi's programs are not on PATH")
def test_kaldi_reads_features_and_computes_same_deltas(tmp_path):
    write_recordings(
        tmp_path, {"a": (generate_chirp(8000), 8000), "bad": b"", "Ära": (generate_chirp(8000, 0.5), 8000)}
    )
    make_features([tmp_path], read_frontend("default"))
    features = dict(kaldiio.load_ark(str(tmp_path / "feats.ark")))
    subprocess.run(["add-deltas", "scp:feats.scp", "ark:deltas.ark"], cwd=tmp_path, check=True)
    kaldi_deltas = dict(kaldiio.load_ark(str(tmp_path / "deltas.ark")))
    assert list(kaldi_deltas) == ["a", "Ära"]
    for key, cepstra in features.items():
        expected = project_features(cepstra, np.array([0, len(cepstra)]), build_delta_projection(13))
        np.testing.assert_allclose(kaldi_deltas[key], expected, atol=1e-4)


def test_test_set_does_not_affect_sample_rate_selection(tmp_path):
    train, test = (
        write_recordings(tmp_path / str(rate), {"u": (generate_chirp(rate), rate)}) for rate in (16000, 8000)
    )
    for deciding_count, rate in (1, 16000), (2, 8000):
        make_features([train, test], read_frontend("default"), deciding_count)
        assert load_speech(train).frontend.rate == load_speech(test).frontend.rate == rate


def test_features_are_recomputed_for_changed_audio_but_not_for_changed_mtime(tmp_path):
    directory = write_recordings(tmp_path, {"u": (generate_chirp(16000), 16000)})
    make_features([directory], read_frontend("default"))
    before = load_speech(directory).build_shards()[0].load_normalised_frames()
    os.utime(directory / "u.wav", (0, 0))
    assert isinstance(load_speech(directory).source, StoredFrames)
    soundfile.write(directory / "u.wav", generate_chirp(16000)[::-1], 16000)
    assert np.abs(load_speech(directory).build_shards()[0].load_normalised_frames() - before).mean() > 1
