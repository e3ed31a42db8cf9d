import gzip
import io
import os
import shlex
import tracemalloc

import numpy as np
import pytest
import soundfile
from corpus_files import encode_audio

from xenophone.files.audio import (
    AudioError,
    AudioSource,
    RawFormat,
    check_audio,
    read_audio,
    read_rate_and_duration,
    write_audio,
)
from xenophone.files.channels import compute_channel_weights, to_mono
from xenophone.files.pipes import read_pipe


def make_chirp(rate=16000, seconds=1.0):
    time = np.arange(round(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * (200 + 1000 * time) * time)


def make_source(path, *args, **fields):
    return AudioSource(str(path), *args, **fields)


@pytest.mark.parametrize(
    ("container", "subtype", "tolerance"),
    [
        ("WAV", "PCM_16", 1e-4),
        ("WAVEX", "PCM_24", 1e-6),
        ("WAV", "FLOAT", 1e-6),
        ("WAV", "ALAW", 0.02),
        ("FLAC", "PCM_16", 1e-4),
        ("NIST", "PCM_16", 1e-4),
    ],
)
def test_all_encodings_decode_to_same_scale(tmp_path, container, subtype, tolerance):
    soundfile.write(tmp_path / "a", make_chirp(), 16000, subtype, format=container)
    samples, rate = read_audio(make_source(tmp_path / "a"))
    assert (rate, samples.dtype) == (16000, np.float32)
    np.testing.assert_allclose(samples, make_chirp(), atol=tolerance)


def test_wav_list_chunk_before_data_is_skipped(tmp_path):
    write_audio(tmp_path / "a.wav", make_chirp(), 16000)
    data = (tmp_path / "a.wav").read_bytes()
    body = data[8:36] + b"LIST\x10\0\0\0INFOINAM\x04\0\0\0abc\0" + data[36:]
    (tmp_path / "a.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    np.testing.assert_allclose(read_audio(make_source(tmp_path / "a.wav"))[0], make_chirp(), atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_segment_times_are_independent_of_sample_rate(tmp_path, rate):
    write_audio(tmp_path / "a.wav", make_chirp(rate), rate)
    segment = make_source(tmp_path / "a.wav", 0.2, 0.7)
    assert read_rate_and_duration(segment) == (rate, 0.5)
    np.testing.assert_allclose(read_audio(segment, 8000)[0][100:-100], make_chirp(8000)[1700:5500], atol=0.01)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".aiff", ".au", ".mp3", ".ogg", ".nist", ".rf64", ".w64"])
@pytest.mark.parametrize("reader", [read_audio, check_audio])
def test_truncated_file_is_rejected(tmp_path, suffix, reader):
    path = tmp_path / f"a{suffix}"
    write_audio(path, np.random.default_rng(0).uniform(-0.5, 0.5, 80000), 16000)
    reader(make_source(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AudioError, match="truncated"):
        reader(make_source(path))


@pytest.mark.parametrize("reader", [read_audio, check_audio])
def test_unusable_file_error_states_reason(tmp_path, reader):
    (tmp_path / "zero.wav").touch()
    write_audio(tmp_path / "header.wav", np.zeros(0), 8000)
    write_audio(tmp_path / "tiny.wav", np.zeros(50), 8000)
    soundfile.write(tmp_path / "nan.wav", np.append(make_chirp(), np.nan), 16000, "FLOAT")
    header = b"NIST_1A\n   1024\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    (tmp_path / "shorten.wav").write_bytes(header.ljust(1024) + b"ajkg" * 500)
    reasons = {"zero": "is empty", "header": "no samples", "tiny": "too short", "nan": "not finite"}
    for name, reason in (reasons | {"shorten": "sph2pipe", "absent": "No such file"}).items():
        with pytest.raises(AudioError, match=rf"{name}\.wav: .*{reason}"):
            reader(make_source(tmp_path / f"{name}.wav"))


def test_digital_silence_is_preserved_and_overrange_floats_are_scaled(tmp_path):
    write_audio(tmp_path / "zeros.wav", np.zeros(8000), 8000)
    assert not read_audio(make_source(tmp_path / "zeros.wav"), 16000)[0].any()
    soundfile.write(tmp_path / "overrange.wav", make_chirp() * 30000, 16000, "FLOAT")
    np.testing.assert_allclose(read_audio(make_source(tmp_path / "overrange.wav"))[0], 2 * make_chirp(), atol=1e-4)


@pytest.mark.parametrize(
    ("data", "raw"),
    [
        (b"\xd5\x2a" * 200, RawFormat()),
        (b"\xab\x54" * 200, RawFormat(reversed_bits=True)),
        (gzip.compress(b"\xd5\x2a" * 200, mtime=0), RawFormat(gzipped=True)),
    ],
    ids=["plain", "reversed", "gzipped"],
)
def test_headerless_alaw_is_decoded(tmp_path, data, raw):
    (tmp_path / "a.DEA").write_bytes(data)
    assert list(read_audio(make_source(tmp_path / "a.DEA", raw=raw))[0] * 32768) == [8, -32256] * 200


def test_read_audio_selects_channel(tmp_path):
    write_audio(tmp_path / "a.wav", np.tile([0.5, 0.25], (800, 1)), 8000)
    assert [read_audio(make_source(tmp_path / "a.wav", channel=c))[0][0] for c in (0, 1)] == [0.5, 0.25]
    with pytest.raises(AudioError, match="no channel 2"):
        read_audio(make_source(tmp_path / "a.wav", channel=2))


def make_syllables(seed, seconds=2, rate=16000):
    rng, time = np.random.default_rng(seed), np.arange(seconds * rate) / rate
    return rng.normal(0, 0.1, len(time)) * np.maximum(np.sin(2 * np.pi * (3 + seed) * time), 0.01)


SPEECH, HISS = make_syllables(0), np.random.default_rng(1).normal(0, 0.2, 32000)


@pytest.mark.parametrize("swap", [1, -1])
@pytest.mark.parametrize(
    "other",
    [SPEECH, -SPEECH, 0 * SPEECH, HISS, HISS / 1000, 0.5 * np.roll(SPEECH, 20), SPEECH + HISS / 10],
    ids=["same", "inverted", "silent", "high-level hiss", "low-level hiss", "spaced", "noisier"],
)
def test_second_channel_does_not_degrade_downmixed_speech(tmp_path, other, swap):
    write_audio(tmp_path / "a.wav", np.c_[SPEECH, other][:, ::swap], 16000)
    np.testing.assert_allclose(abs(read_audio(make_source(tmp_path / "a.wav"))[0]), abs(SPEECH), atol=1e-4)


@pytest.mark.parametrize("crosstalk", [0, 0.1, -0.1])
def test_downmix_preserves_level_of_speaker_on_each_channel(crosstalk):
    left, right = np.r_[SPEECH, 0 * SPEECH], np.r_[0 * SPEECH, make_syllables(1) / 3]
    mixed = to_mono(np.c_[left + crosstalk * right, right + crosstalk * left], 16000)
    assert 1 <= mixed[:32000].std() / SPEECH.std() + 1e-6 < 1.2
    assert 1 <= mixed[32000:].std() / right[32000:].std() + 1e-6 < 1.2


def test_downmix_includes_second_speaker_at_low_snr():
    noise = np.random.default_rng(2).normal(0, 0.03, (64000, 2))
    speech = make_syllables(0).clip(0) * np.sin(np.arange(32000) * 2 * np.pi * 500 / 16000) * 3
    frames = np.c_[np.r_[speech, 0 * speech], np.r_[0 * speech, speech]] + noise
    assert abs(compute_channel_weights(frames, 16000)).tolist() == [1, 1]


CONTAINERS = {
    "a.m4a": ("aac", None, {}),
    "a.mp4": ("aac", None, {"movflags": "frag_keyframe+empty_moov+delay_moov", "frag_duration": "1000000"}),
    "a.webm": ("libopus", None, {}),
    "browser.webm": ("libopus", None, {"live": "1"}),
    "a.mkv": ("flac", None, {}),
    "misnamed.wav": ("aac", "ipod", {}),
}


def make_melody(seconds, rate=16000):
    time = np.arange(seconds * rate) / rate
    return 0.4 * np.sin(2 * np.pi * (200 * time + 20 * np.sin(time) + 3 * np.sin(7 * time)))


@pytest.mark.parametrize("name", CONTAINERS)
def test_container_is_read_in_full_and_by_time_range(tmp_path, name):
    codec, container, options = CONTAINERS[name]
    path = encode_audio(tmp_path / name, make_melody(6), 16000, codec, container, **options)
    assert check_audio(make_source(path))[1] == pytest.approx(6, abs=0.1)
    for start, end in (0, 6), (0.2, 1), (3.5, 5.25):
        samples, expected = read_audio(make_source(path, start, end), 16000)[0], make_melody(6)[int(start * 16000) :]
        assert len(samples) == pytest.approx((end - start) * 16000, abs=200)
        errors_by_shift = [
            np.abs(samples[500:-500] - expected[500 + n : len(samples) - 500 + n]).mean() for n in range(-16, 17)
        ]
        assert min(errors_by_shift) < 0.02  # within a millisecond, which is the resolution of WebM timestamps


@pytest.mark.parametrize(("name", "options"), [("a.m4a", {}), ("a.m4a", {"movflags": "faststart"}), ("a.mka", {})])
@pytest.mark.parametrize("reader", [read_audio, check_audio])
def test_truncated_container_is_rejected(tmp_path, name, options, reader):
    path = encode_audio(tmp_path / name, make_syllables(0, 4), 16000, "aac", **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AudioError, match="truncated"):
        reader(make_source(path))


def test_reading_m4a_range_uses_memory_proportional_to_range(tmp_path):
    path = encode_audio(tmp_path / "a.m4a", make_melody(120, 8000), 8000, "alac")
    read_audio(make_source(path, 0, 1))
    tracemalloc.start()
    samples = read_audio(make_source(path, 100, 101))[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(samples, make_melody(120, 8000)[800000:808000], atol=1e-4)
    assert peak_bytes < 120 * 8000 * 4 / 10


def test_mp3_without_length_header_is_read_in_full(tmp_path):
    high_energy, low_energy = np.random.default_rng(0).normal(0, 0.2, 16000), make_melody(5) / 100
    write_audio(tmp_path / "a.mp3", np.r_[high_energy, low_energy], 16000)
    data = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(data[data.index(data[:2], 100) :])
    assert len(read_audio(make_source(tmp_path / "a.mp3"))[0]) / 16000 == pytest.approx(6, abs=0.2)


def test_wav_with_zero_size_fields_is_read_in_full(tmp_path):
    data = encode_audio_bytes(SPEECH)
    (tmp_path / "a.wav").write_bytes(data[:4] + bytes(4) + data[8:40] + bytes(4) + data[44:])
    np.testing.assert_allclose(read_audio(make_source(tmp_path / "a.wav"))[0], SPEECH, atol=1e-4)


def test_shorten_ulaw_sphere_is_decoded_by_sph2pipe(tmp_path, monkeypatch):
    header = b"NIST_1A\n   1024\nsample_coding -s27 ulaw,embedded-shorten-v2.00\nend_head\n"
    (tmp_path / "a; b.sph").write_bytes(header.ljust(1024) + b"ajkg" * 500)
    write_audio(tmp_path / "a; b.sph.wav", make_chirp(), 16000)
    (tmp_path / "sph2pipe").write_text('#!/bin/sh\nexec cat "$4.wav"\n')
    (tmp_path / "sph2pipe").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    np.testing.assert_allclose(read_audio(make_source(tmp_path / "a; b.sph"))[0], make_chirp(), atol=1e-4)


def test_playlist_file_is_rejected(tmp_path):
    encode_audio(tmp_path / "a.m4a", make_chirp(), 16000, "aac")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.m4a\n")
    with pytest.raises(AudioError, match="not audio"):
        read_audio(make_source(tmp_path / "list.mp4"))


@pytest.mark.parametrize("name", [os.fsdecode(b"T\xfcr"), "a; b |", "concat:a"])
@pytest.mark.parametrize("codec", ["pcm_s16le", "alac"])
def test_special_characters_in_file_name_are_literal(tmp_path, name, codec):
    encode_audio(tmp_path / "a.wav", make_chirp(), 16000, codec, "ipod" if codec == "alac" else None).rename(
        tmp_path / name
    )
    np.testing.assert_allclose(read_audio(make_source(tmp_path / name))[0], make_chirp(), atol=1e-4)
    with pytest.raises(AudioError, match="No such file") as error:
        read_audio(make_source(tmp_path / f"x{name}"))
    assert str(error.value).isprintable()


class ShortReadPipe(io.BytesIO):
    def read1(self, size):
        return super().read1(min(size, 1001))


def read_from_pipe(data):
    rate, chunks = read_pipe(ShortReadPipe(data), 11025)
    return rate, to_mono(np.concatenate(list(chunks)), rate)


def encode_audio_bytes(frames, container="WAV", subtype="PCM_16"):
    soundfile.write(file := io.BytesIO(), frames, 22050, subtype, format=container)
    return file.getvalue()


@pytest.mark.parametrize(
    "encoding", ["WAV PCM_16", "WAV FLOAT", "WAVEX PCM_24", "RF64 PCM_16", "FLAC PCM_16", "AU PCM_16", "NIST PCM_16"]
)
@pytest.mark.parametrize("frames", [SPEECH, np.c_[0 * SPEECH, SPEECH]], ids=["mono", "right"])
def test_read_pipe_uses_format_from_header(encoding, frames):
    rate, samples = read_from_pipe(encode_audio_bytes(frames, *encoding.split()))
    assert rate == 22050
    np.testing.assert_allclose(samples, SPEECH, atol=1e-4)


@pytest.mark.parametrize("size", [0, 2000, 64000, 2**31 - 1, 2**32 - 1])
def test_read_pipe_ignores_wrong_declared_data_size(size):
    data = encode_audio_bytes(SPEECH)
    data = data[:40] + size.to_bytes(4, "little") + data[44:] + b"LIST\4\0\0\0INFO" * (size == 64000)
    np.testing.assert_allclose(read_from_pipe(data)[1], SPEECH, atol=1e-4)


def test_read_pipe_decodes_concatenated_compressed_and_raw_audio(tmp_path):
    np.testing.assert_allclose(read_from_pipe(encode_audio_bytes(SPEECH) * 2)[1], np.tile(SPEECH, 2), atol=1e-4)
    m4a = encode_audio(tmp_path / "a.m4a", SPEECH, 22050, "aac").read_bytes()
    for data in (
        m4a,
        encode_audio_bytes(SPEECH, "MP3", None),
        encode_audio_bytes(SPEECH, "OGG", None),
        encode_audio_bytes(SPEECH, "WAV", "IMA_ADPCM"),
    ):
        rate, samples = read_from_pipe(data)
        assert (rate, len(samples)) == (22050, pytest.approx(32000, abs=2000))
    raw = np.r_[-1025, SPEECH * 32768].astype("<i2")  # starts as an MP3 frame does
    assert read_from_pipe(raw.tobytes())[0] == 11025 and np.array_equal(read_from_pipe(raw.tobytes())[1] * 32768, raw)
    with pytest.raises(AudioError, match="header is truncated"):
        read_from_pipe(encode_audio_bytes(SPEECH)[:30])


def test_read_pipe_yields_first_chunk_before_end_of_input():
    pipe = ShortReadPipe(encode_audio_bytes(SPEECH))
    assert len(next(read_pipe(pipe, 8000)[1])) and pipe.tell() == 1001


def test_segment_overshoot_is_limited(tmp_path):
    write_audio(tmp_path / "a.wav", make_chirp(), 16000)
    assert read_rate_and_duration(make_source(tmp_path / "a.wav", 0.5, 1.2)) == (16000, 0.5)
    with pytest.raises(AudioError, match="ends at 1.00 s"):
        read_audio(make_source(tmp_path / "a.wav", 0.5, 3))


def test_source_command_runs_once_for_all_segments_and_reports_failure(tmp_path):
    write_audio(tmp_path / "a.wav", make_chirp(), 16000)
    command = f"cd {shlex.quote(str(tmp_path))}; echo run >>runs; cat a.wav |"
    halves = [read_audio(AudioSource(command, start, start + 0.5, is_command=True))[0] for start in (0, 0.5)]
    np.testing.assert_allclose(np.concatenate(halves), make_chirp(), atol=1e-4)
    assert (tmp_path / "runs").read_text() == "run\n"
    with pytest.raises(AudioError, match="status 3: broken"):
        read_audio(AudioSource("echo broken >&2; exit 3 |", is_command=True))
