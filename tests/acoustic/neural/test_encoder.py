"""The encoders' output, against transformers, and their interface."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.neural.encoders import W2vBertEncoder, WhisperEncoder, create_encoder, onnx_encoder
from xenophone.acoustic.neural.encoders.cache import lock_cache
from xenophone.acoustic.neural.encoders.sources import DIRECTORY_VARIABLE, read_first_repository
from xenophone.acoustic.neural.log_mel import compute_log_mel
from xenophone.components import pack_component, unpack_component
from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError

RATE, FRAME, WINDOW = WhisperEncoder.sample_rate, WhisperEncoder.frame_shift, WhisperEncoder.max_window_frames


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Thirty seconds, the only length that transformers' Whisper takes, at the peak to which the encoder scales."""
    directory = tmp_path_factory.mktemp("speech")
    generate_data_dir(
        directory, GenerationSettings(language="de", vocabulary=40, speakers=2), DataSetSettings(utterances=2), []
    )
    samples = np.resize(np.concatenate([read_audio(u.audio, RATE)[0] for u in read_data_dir(directory)]), 30 * RATE)
    return samples * (0.5 / np.abs(samples).max())


def compute_reference(model, layers, **inputs):
    import torch

    with torch.no_grad():
        states = model(**inputs, output_hidden_states=True).hidden_states
    return np.hstack([torch.nn.functional.layer_norm(states[layer][0], states[layer].shape[2:]) for layer in layers])


def load_published_model(encoder, create_model):
    """Load the layers that encoder has downloaded into create_model(config), so that nothing else is downloaded."""
    import torch

    def read(repository):
        tensors = repository.select_tensors(encoder.tensor_pattern, max(encoder.layers))
        model = create_model(repository.config).eval()
        values = {name: torch.from_numpy(repository.read_tensor(tensor)) for name, tensor in tensors.items()}
        assert not model.load_state_dict(values, strict=False).unexpected_keys
        return model

    with lock_cache() as directory:
        return read_first_repository(encoder.name, "", directory, read, is_new_encoder=True)


def assert_matches_reference(encoder, samples, expected, tolerance):
    exact = replace(encoder, quantised=False).encode(samples)
    assert exact.shape == (encoder.count_frames(len(samples)), encoder.output_dim)
    np.testing.assert_allclose(exact[: len(expected)], expected, atol=tolerance)
    error = encoder.encode(samples)[: len(expected)] - expected
    assert 0 < np.linalg.norm(error) < 0.15 * np.linalg.norm(expected - expected.mean(axis=0))


def assert_whisper_matches(encoder, model, speech, monkeypatch):
    from transformers import WhisperFeatureExtractor

    band_count = model.config.num_mel_bins
    mel = WhisperFeatureExtractor(band_count)(speech, sampling_rate=RATE, return_tensors="pt").input_features
    np.testing.assert_allclose(compute_log_mel(speech, band_count), mel[0], atol=2e-3)
    monkeypatch.setattr(WhisperEncoder, "max_window_frames", 1500)
    assert_matches_reference(encoder, speech, compute_reference(model, encoder.layers, input_features=mel), 0.02)


def assert_w2v_bert_matches(encoder, model, samples):
    from transformers import SeamlessM4TFeatureExtractor

    inputs = SeamlessM4TFeatureExtractor()(samples, sampling_rate=RATE, return_tensors="pt")
    expected = compute_reference(model, encoder.layers, **inputs)[: int(inputs.attention_mask.sum())]
    assert len(expected) >= encoder.count_frames(len(samples)) - 2
    assert_matches_reference(encoder, samples, expected, 0.005)


def test_published_whisper_matches_transformers(speech, monkeypatch):
    from transformers import WhisperConfig
    from transformers.models.whisper import modeling_whisper

    encoder = create_encoder("openai/whisper-tiny", (1, 3))
    model = load_published_model(encoder, lambda config: modeling_whisper.WhisperEncoder(WhisperConfig(**config)))
    assert_whisper_matches(encoder, model, speech, monkeypatch)


def test_published_w2v_bert_matches_transformers(speech):
    from transformers import Wav2Vec2BertConfig, Wav2Vec2BertModel

    encoder = create_encoder("facebook/w2v-bert-2.0", (1,))
    model = load_published_model(
        encoder, lambda config: Wav2Vec2BertModel(Wav2Vec2BertConfig(**config | {"num_hidden_layers": 1}))
    )
    assert isinstance(encoder, W2vBertEncoder) and len(encoder.revision) == 40 and encoder.output_dim == 1024
    assert_w2v_bert_matches(encoder, model, speech[: 3 * RATE])


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_sharded_16_bit_whisper_with_128_bands_matches_transformers(
    create_whisper, speech, cache_directory, tmp_path, monkeypatch, dtype
):
    import torch

    model = create_whisper(band_count=128).to(getattr(torch, dtype))
    model.save_pretrained(tmp_path / "model", max_shard_size="300KB")
    assert len(list(tmp_path.glob("model/*.safetensors"))) > 2
    assert_whisper_matches(create_encoder(str(tmp_path / "model"), (2, 1)), model.float().encoder, speech, monkeypatch)


@pytest.mark.parametrize("sample_count", [2 * RATE, 2 * RATE + 1, 2 * RATE + 100, 2 * RATE + 240])
def test_random_w2v_bert_matches_transformers(
    w2v_bert_model, w2v_bert_directory, speech, cache_directory, sample_count
):
    encoder = unpack_component(*pack_component(create_encoder(str(w2v_bert_directory), (1, 3))))
    assert_w2v_bert_matches(encoder, w2v_bert_model, speech[:sample_count])


@pytest.mark.parametrize("family", ["whisper", "w2v_bert"])
def test_short_and_silent_clips_give_finite_frames(request, cache_directory, noise, family):
    encoder = create_encoder(str(request.getfixturevalue(f"{family}_directory")), (1,))
    for sample_count in 0, 1, 320, 321, 560, 641, 4000:
        for samples in noise[:sample_count], np.zeros(sample_count):
            frames = encoder.encode(samples)
            assert frames.shape == (encoder.count_frames(sample_count), encoder.output_dim)
            assert frames.dtype == np.float32 and np.isfinite(frames).all()


@pytest.mark.parametrize("sample_count", [0, 1, FRAME, FRAME + 1, WINDOW * FRAME, WINDOW * FRAME + 1, 1400 * FRAME + 7])
def test_windows_give_every_frame_once(sample_count, monkeypatch):
    encoder, samples = WhisperEncoder("unused", "", (1,)), np.arange(sample_count)
    monkeypatch.setattr(WhisperEncoder, "encode_window", lambda _, window, n: np.resize(window[::FRAME], n)[:, None])
    assert max(len(frames) for frames, _ in encoder.encode_windows(samples)) <= WINDOW
    assert encoder.encode(samples).ravel().tolist() == list(range(0, max(sample_count, 1), FRAME))


def test_frames_keep_their_times_around_skipped_silence(monkeypatch):
    frame_counts, times = [], np.arange(2 * RATE) / RATE
    modulated_tone = np.sin(2 * np.pi * 700 * times) * np.sin(2 * np.pi * 2 * times) ** 2

    def compute_peaks(self, samples, frame_count):
        frame_counts.append(frame_count)
        return np.abs(np.resize(samples, (frame_count, FRAME))).max(axis=1, keepdims=True)

    monkeypatch.setattr(WhisperEncoder, "encode_window", compute_peaks)
    samples = np.concatenate([gain * modulated_tone for gain in (0, 1, 0, 0.5, 0)]).astype(np.float32)
    frames = xenophone.load("world").model.acoustic.frontend.analyse_with_layers(lambda encoded: encoded, samples)
    assert sum(frame_counts) < 260
    np.testing.assert_array_equal(frames[:, 0], np.abs(samples.reshape(500, FRAME)).max(axis=1))


def test_whisper_output_is_independent_of_gain_and_calling_thread(whisper_directory, cache_directory, noise):
    encoder = create_encoder(str(whisper_directory), (1, 3))
    with ThreadPoolExecutor(4) as threads:
        first, *others = threads.map(encoder.encode, [noise * gain for gain in (1, 0.5, 0.125, 1 / 64)])
    assert all(np.array_equal(first, other) for other in others)


def test_thread_count_and_device_are_arguments_and_are_not_stored(whisper_directory, cache_directory):
    encoders = [create_encoder(str(whisper_directory), (1,), "cpu", thread_count) for thread_count in (1, 3)]
    assert [each.load_session().get_session_options().intra_op_num_threads for each in encoders] == [1, 3]
    assert pack_component(encoders[0]) == pack_component(replace(encoders[1], device="auto"))
    for name, value in ("device", "tpu"), ("thread_count", -1), ("layers", (0,)):
        with pytest.raises(InputError, match=f"{name}="):
            replace(encoders[0], **{name: value})


@pytest.mark.parametrize(
    ("device", "gpu_starts", "uses_gpu"), [("auto", True, True), ("auto", False, False), ("cpu", True, False)]
)
def test_gpu_gets_float_weights(whisper_directory, cache_directory, noise, monkeypatch, device, gpu_starts, uses_gpu):
    onnxruntime, requested_providers = onnx_encoder.import_onnxruntime(), []
    encoder = create_encoder(str(whisper_directory), (1,), device)
    expected = replace(encoder, device="cpu", quantised=not uses_gpu).encode(noise)
    all_providers = ["CUDAExecutionProvider", "CPUExecutionProvider"]

    class Session(onnxruntime.InferenceSession):
        def __init__(self, graph, options, providers):
            requested_providers.append(providers)
            super().__init__(graph, options, all_providers[1:])

        def get_providers(self):
            return all_providers if gpu_starts else all_providers[1:]

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: all_providers)
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    onnx_encoder._create_session.cache_clear()
    assert np.array_equal(encoder.encode(noise), expected)
    assert requested_providers[-1] == (all_providers if uses_gpu else all_providers[1:])
    if not gpu_starts:
        with pytest.raises(InputError, match="CUDAExecutionProvider did not start"):
            replace(encoder, device="gpu").encode(noise)


def test_onnxruntime_stores_no_machine_identifier(whisper_directory, cache_directory, tmp_path):
    encoder, home = create_encoder(str(whisper_directory), (1,)), tmp_path / "home"
    script = f"import numpy; from xenophone.acoustic.neural.encoders import *; {encoder!r}.encode(numpy.zeros(9))"
    environment = {name: value for name, value in os.environ.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    subprocess.run([sys.executable, "-c", script], env=environment | {"XDG_CACHE_HOME": str(home)}, check=True)
    assert {path.name for path in home.glob("*")} <= {"xenophone"}


def test_users_copy_needs_no_config_and_is_verified(whisper_directory, cache_directory, noise, tmp_path, monkeypatch):
    encoder = replace(create_encoder(str(whisper_directory), (3,)), name="vendor/model")
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path / "copy"))
    with pytest.raises(InputError, match=f"(?s)no such file.*{DIRECTORY_VARIABLE}"):
        encoder.encode(noise)
    (tmp_path / "copy").mkdir()
    path = shutil.copyfile(whisper_directory / "model.safetensors", tmp_path / "copy/model.safetensors")
    assert encoder.encode(noise).shape == (50, 128)
    assert create_encoder("vendor/model", (3,)) == encoder
    with pytest.raises(InputError, match="checksum differs"):
        replace(encoder, checksum="0" * 64).encode(noise)
    with pytest.raises(InputError, match="has 3 encoder layers.*layer 5"):
        create_encoder("vendor/model", (5,))
    for size in 10**6, 100, 0:
        os.truncate(path, size)
        with pytest.raises(InputError, match="incomplete or damaged"):
            create_encoder("vendor/model", (3,))


@pytest.mark.parametrize("change", [{"model_type": "hubert"}, {"position_embeddings_type": "rotary"}])
def test_unsupported_config_is_named(w2v_bert_directory, cache_directory, tmp_path, change):
    path = shutil.copytree(w2v_bert_directory, tmp_path / "model") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    ((key, value),) = change.items()
    with pytest.raises(InputError, match=f"{key}.*{value}"):
        create_encoder(str(path.parent), (1,))
