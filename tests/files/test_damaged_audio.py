"""Tests that all decodable audio is used, and that missing audio is reported with its length."""

import io
import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from xenophone.files.audio import AudioError, AudioSource, check_audio, read_audio, read_channels, read_header
from xenophone.files.directories import find_audio_files
from xenophone.files.pipes import read_pipe

RATE = 16000


def make_sweep(seconds, rate=RATE, base_hz=300):
    """Return a frequency sweep. All its excerpts differ, so a time shift is detectable."""
    time = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (base_hz * time + 20 * time**2))).astype(np.float32)


def encode_sndfile(samples, container="WAV", subtype=None, rate=RATE):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=container)
    return file.getvalue()


def encode_streams(container, codec, tracks, rate=RATE, edit_packets=None, languages=(), start_seconds=0, **options):
    with av.open(file := io.BytesIO(), "w", container, options) as output:
        streams = [output.add_stream(codec, rate, layout="mono") for _ in tracks]
        for stream, language in zip(streams, languages, strict=False):
            stream.metadata["language"] = language
        packets = []
        for stream, samples in zip(streams, tracks, strict=True):
            stream.codec_context.bit_rate = 64000
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.rate, frame.pts, frame.time_base = rate, round(start_seconds * rate), Fraction(1, rate)
            packets += [*stream.encode(frame), *stream.encode(None)]
        output.mux(edit_packets(packets) if edit_packets else packets)
    return file.getvalue()


@pytest.fixture
def write_source(tmp_path):
    def write_source(data, *time_range, **fields):
        (path := tmp_path / "recording").write_bytes(data)
        return AudioSource(str(path), *time_range, **fields)

    return write_source


def find_lag_seconds(samples, expected):
    """Return the offset of expected in samples, in seconds, after asserting that it occurs there."""
    correlation = np.fft.irfft(np.fft.rfft(samples, 1 << 19) * np.fft.rfft(expected, 1 << 19).conj())
    assert correlation.max() > 0.75 * expected @ expected
    return ((correlation.argmax() + (1 << 18)) % (1 << 19) - (1 << 18)) / RATE


def test_wav_slightly_shorter_than_its_header_is_read_with_one_warning(write_source, caplog):
    source = write_source(encode_sndfile(make_sweep(2))[:-736])
    assert check_audio(source) == (RATE, 1.977)
    np.testing.assert_allclose(read_audio(source)[0], make_sweep(1.977), atol=1e-4)
    (message,) = caplog.messages
    assert "0.023 s of the declared 2.00 s are missing" in message


@pytest.mark.parametrize(
    "container", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "MP3", "OGG", "mp4", "matroska"]
)
def test_truncated_file_is_used_up_to_its_end(write_source, caplog, container):
    samples = make_sweep(10) + np.random.default_rng(0).normal(0, 0.01, 10 * RATE).astype(np.float32)
    options = {"movflags": "faststart"} if container == "mp4" else {}
    data = encode_sndfile(samples, container) if container.isupper() else None
    if data is None:
        path = write_source(b"").location
        with av.open(path, "w", container, options) as output:
            stream = output.add_stream("aac", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
            frame.rate, frame.pts = RATE, 0
            output.mux([*stream.encode(frame), *stream.encode(None)])
        data = Path(path).read_bytes()
    source = write_source(data[: len(data) * 6 // 10], allow_truncated=True)
    decoded = read_audio(source)[0]
    assert 4 < len(decoded) / RATE < 6.5
    assert read_header(source).seconds == pytest.approx(len(decoded) / RATE)
    assert abs(find_lag_seconds(decoded, samples[RATE : 3 * RATE]) - 1) < 0.07
    if container == "OGG":
        assert "an unknown length is missing" in caplog.text
    else:
        missing_seconds = float(re.search(r"([\d.]+) s of the declared", caplog.text)[1])
        assert missing_seconds + len(decoded) / RATE == pytest.approx(10, abs=0.15)
    assert len(read_audio(AudioSource(source.location, 1, 3))[0]) == 2 * RATE


@pytest.mark.parametrize("size", [0, 2000, 10**9, 2 * 10**9, 0x7FFFF000, 0xFFFFFFFF])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_wav_with_placeholder_or_stale_sizes_is_read_whole(write_source, caplog, size, subtype):
    data = bytearray(encode_sndfile(make_sweep(1), subtype=subtype))
    for offset in 4, data.index(b"data") + 4:
        data[offset : offset + 4] = size.to_bytes(4, "little")
    np.testing.assert_allclose(read_audio(write_source(data))[0], make_sweep(1), atol=1e-4)
    assert not caplog.messages


@pytest.mark.parametrize("magic", [b"RF64", b"BW64"])
@pytest.mark.parametrize("has_sizes", [True, False])
def test_rf64_is_read_whole(write_source, magic, has_sizes):
    data = bytearray(magic + encode_sndfile(make_sweep(1), "RF64")[4:])
    if not has_sizes:
        data[20:44] = bytes(24)
    np.testing.assert_allclose(read_audio(write_source(data))[0], make_sweep(1), atol=1e-4)


@pytest.mark.parametrize(
    "trailer", [b"LIST\xd0\x07\0\0" + b"x" * 2000, b"ID3\x03\0" + b"x" * 2000, b"TAG" + b"x" * 125]
)
def test_metadata_after_wav_data_is_not_read_as_samples(write_source, trailer):
    assert len(read_audio(write_source(encode_sndfile(make_sweep(1)) + trailer))[0]) == RATE


@pytest.mark.parametrize("second_rate", [RATE, 24000])
@pytest.mark.parametrize(
    "encoding", ["WAV PCM_24", "FLAC PCM_16", "OGG VORBIS", "OGG OPUS", "MP3", "adts aac", "mpegts mp2"]
)
def test_concatenated_files_are_read_whole(write_source, encoding, second_rate):
    def encode_file(samples, rate):
        if encoding.isupper():
            return encode_sndfile(samples, *encoding.split(), rate=rate)
        return encode_streams(*encoding.split(), [samples], rate)

    data = encode_file(make_sweep(3), RATE) + encode_file(make_sweep(3, second_rate, 900), second_rate)
    samples = read_audio(write_source(data), RATE)[0]
    assert len(samples) / RATE == pytest.approx(6, abs=0.3)
    expected = make_sweep(3, base_hz=900)[RATE : 2 * RATE]
    lag = find_lag_seconds(samples, expected)
    assert lag == pytest.approx(4, abs=0.25)
    excerpt = read_audio(write_source(data, 3.8, 5.5), RATE)[0]
    assert find_lag_seconds(excerpt, expected) == pytest.approx(lag - 3.8, abs=0.005)


def test_undecodable_appended_file_is_reported(write_source, caplog):
    data = encode_sndfile(make_sweep(1), "OGG")
    assert len(read_audio(write_source(data + data[:100]))[0]) == RATE
    assert f"the 100 bytes from byte {len(data)} on are not read" in caplog.text


@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mpegts", "mp2"), ("webm", "libopus")])
def test_timestamp_gap_is_silence_and_is_reported(write_source, caplog, container, codec):
    def drop_packets(packets):
        return [packet for packet in packets if not 2 <= packet.pts * packet.time_base < 4]

    samples = read_audio(write_source(encode_streams(container, codec, [make_sweep(6)], RATE, drop_packets)), RATE)[0]
    assert find_lag_seconds(samples, make_sweep(6)[5 * RATE :]) == pytest.approx(5, abs=0.04)
    assert float(re.search(r"([\d.]+) s of audio are missing", caplog.text)[1]) == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("encoding", ["FLAC", "OGG", "ipod aac", "matroska flac"])
def test_damage_in_the_middle_keeps_later_audio_at_its_time(write_source, caplog, encoding):
    samples = make_sweep(12) + np.random.default_rng(0).normal(0, 0.01, 12 * RATE).astype(np.float32)
    data = encode_sndfile(samples, encoding) if encoding.isupper() else encode_streams(*encoding.split(), [samples])
    middle = len(data) // 2
    decoded = read_audio(write_source(data[:middle] + b"\xff" * 1500 + data[middle + 1500 :]))[0]
    assert find_lag_seconds(decoded, samples[RATE : 2 * RATE]) == pytest.approx(1, abs=0.005)
    assert find_lag_seconds(decoded, samples[10 * RATE : 11 * RATE]) == pytest.approx(10, abs=0.005)
    assert re.search(r"[\d.]+ s of audio are missing or damaged", caplog.text)


@pytest.mark.parametrize(("container", "codec"), [("mpeg", "mp2"), ("vob", "mp2"), ("mpegts", "mp2"), ("flv", "aac")])
def test_seeking_gives_the_samples_of_a_whole_read(write_source, caplog, container, codec):
    data = encode_streams(container, codec, [make_sweep(12, 44100)], 44100)
    whole = read_audio(write_source(data), RATE)[0]
    for start in 0.6, 1.37, 4.01, 7.5, 10.9:
        excerpt = read_audio(write_source(data, start, start + 1), RATE)[0]
        assert find_lag_seconds(whole, excerpt) == pytest.approx(start, abs=0.002)
    assert not caplog.messages


@pytest.mark.parametrize("start_seconds", [0.1, 0.235, 600])
@pytest.mark.parametrize("container", ["mpegts", "mpeg", "matroska"])
def test_times_count_from_the_start_of_the_file(write_source, container, start_seconds):
    data = encode_streams(container, "mp2", [make_sweep(2, 48000)], 48000, start_seconds=start_seconds)
    assert abs(find_lag_seconds(read_audio(write_source(data), RATE)[0], make_sweep(2))) < 0.015


@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mp4", "alac"), ("ogg", "libopus")])
def test_audio_streams_are_consecutive_channels_and_can_be_selected(write_source, caplog, container, codec):
    tracks = [make_sweep(2), make_sweep(3, base_hz=900)]
    data = encode_streams(container, codec, tracks)
    assert read_header(write_source(data)).channel_count == 2
    for index, expected in enumerate(tracks):
        for selection in {"stream": index}, {"channel": index}:
            samples = read_audio(write_source(data, **selection), RATE)[0]
            assert abs(find_lag_seconds(samples, expected)) < 0.01
    assert not caplog.messages
    with pytest.raises(AudioError, match="no audio stream 2"):
        read_audio(write_source(data, stream=2))


def test_stream_in_another_language_is_reported_and_not_mixed(write_source, caplog):
    data = encode_streams("matroska", "flac", [make_sweep(2), make_sweep(3)], languages=["ger", "eng"])
    assert read_channels(write_source(data))[0].shape == (2 * RATE, 1)
    assert "audio stream 1 (3.0 s) is not read, since its language is eng" in caplog.text


def test_pipe_reports_unread_streams_and_selects_streams_and_channels(caplog):
    tracks = [make_sweep(1), make_sweep(1, base_hz=900)]
    container, stereo = encode_streams("matroska", "flac", tracks), encode_sndfile(np.stack(tracks, axis=1))
    for data, selection, index in (container, {}, 0), (container, {"stream": 1}, 1), (stereo, {"channel": 1}, 1):
        chunks = read_pipe(io.BytesIO(data), RATE, **selection)[1]
        np.testing.assert_allclose(np.concatenate(list(chunks)), tracks[index][:, None], atol=1e-4)
    assert caplog.messages == ["standard input: only audio stream 0 of 2 is read. Give --stream."]


def test_truncated_wav_in_a_pipe_is_reported_with_the_missing_length(caplog):
    data = encode_sndfile(make_sweep(2))
    frames = np.concatenate(list(read_pipe(io.BytesIO(data[: -(len(data) - 44) // 4]), RATE)[1]))
    assert len(frames) == 1.5 * RATE
    assert caplog.messages == ["standard input: truncated: 0.500 s of the declared 2.00 s are missing."]


def test_directory_search_includes_formats_of_dictation_recorders_and_phones(tmp_path):
    paths = [tmp_path / name for name in ("a.3ga", "b.DS2", "c.ts")]
    for path in paths:
        path.touch()
    assert find_audio_files(tmp_path) == list(map(str, paths))
