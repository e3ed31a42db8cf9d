"""The device and thread count of `xenophone.load` apply to one recogniser."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.neural.encoders import onnx_encoder
from xenophone.parallel import pool


@pytest.fixture(autouse=True)
def configure_four_jobs(monkeypatch):
    monkeypatch.setattr(pool, "_pool_settings", pool._PoolSettings(jobs=4))


@pytest.mark.parametrize("method", ["transcribe_each", "transcribe_speaker", "align_each", "search"])
def test_thread_count_limits_only_its_recogniser(method, tiny_system, tiny_test, monkeypatch):
    worker_counts = []
    monkeypatch.setattr(pool, "ThreadPoolExecutor", lambda n: worker_counts.append(n) or ThreadPoolExecutor(n))
    paths = [utterance.audio.location for utterance in tiny_test[:4]]
    texts = [" ".join(utterance.words) for utterance in tiny_test[:4]]
    arguments = {"align_each": [list(zip(paths, texts, strict=True))], "search": [texts[:1], paths]}.get(
        method, [paths]
    )
    limited = xenophone.load(tiny_system("mono"), thread_count=2).speaking("de")
    for recogniser, expected_count in (limited, 2), (xenophone.load(tiny_system("mono")), 4):
        worker_counts.clear()
        getattr(recogniser, method)(*arguments)
        assert max(worker_counts) == expected_count


def test_thread_count_does_not_apply_to_other_threads_or_between_segments(tiny_system, tiny_test):
    counts = []

    def record_counts(fraction):
        with ThreadPoolExecutor(1) as executor:
            counts.append((pool.get_job_count(), executor.submit(pool.get_job_count).result()))

    recogniser = xenophone.load(tiny_system("mono"), thread_count=1)
    segments = recogniser.transcribe_segments(tiny_test[0].audio.location, progress=record_counts)
    assert {pool.get_job_count() for _ in segments} == {4} and set(counts) == {(1, 4)}


def test_encoder_session_gets_the_device_and_thread_count(monkeypatch):
    def report_options(encoder, gpu_providers, thread_count):
        raise LookupError(encoder.device, thread_count)

    monkeypatch.setattr(onnx_encoder, "_create_session", report_options)
    samples = np.random.default_rng(0).normal(0, 0.1, 16000) * np.hanning(16000)
    limited = xenophone.load("world", device="cpu", thread_count=3).listening_for(phones=True)
    default = xenophone.load("world").listening_for(phones=True)
    for recogniser, expected in (limited, ("cpu", 3)), (default, ("auto", 4)):
        with pytest.raises(LookupError) as transcribe_error:
            recogniser.transcribe(samples, 16000)
        with pytest.raises(LookupError) as stream_error:
            recogniser.stream()
        assert transcribe_error.value.args == stream_error.value.args == expected


@pytest.mark.parametrize("options", [{"device": "cuda"}, {"thread_count": -1}, {"thread_count": 1.5}])
def test_load_names_an_invalid_option(options):
    with pytest.raises(xenophone.InputError, match=f"{next(iter(options))}="):
        xenophone.load("world", **options)
