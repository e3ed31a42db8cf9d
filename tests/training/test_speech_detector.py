from dataclasses import replace

import numpy as np
import pytest

from xenophone.acoustic import speech_detector
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.speech_detector import DETECTOR_FILE, SpeechDetector, find_speech_detector
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.files.errors import InputError
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.training.speech_detector import add_speech_detectors

SAMPLE_RATE = 16000


@pytest.fixture
def siren(tmp_path):
    times = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
    write_audio(tmp_path / "siren.wav", 0.3 * np.sin(4000 * times + 200 * np.sin(5 * times)), SAMPLE_RATE)
    return AudioSource(str(tmp_path / "siren.wav"))


def test_trained_detector_is_stored_and_separates_the_classes(tiny_test, siren, tmp_path):
    world = Model.load(WORLD_MODEL_DIRECTORY)
    model = replace(world, acoustic=world.timing, timing=None)  # its front end needs no encoder
    speech = [utterance.audio for utterance in tiny_test]
    add_speech_detectors(model, [speech[1:]], [[siren]], 30).save(tmp_path / "model")
    loaded, frontend = Model.load(tmp_path / "model"), model.acoustic.frontend
    assert DETECTOR_FILE in loaded.files
    detector = find_speech_detector(frontend, loaded.files)
    speech_mask, siren_mask = (
        detector.detect_speech(frontend, frontend.compute_features(read_audio(source, SAMPLE_RATE)[0]))
        for source in (speech[0], siren)
    )
    assert speech_mask.mean() > 0.8 and not siren_mask.any()


def test_training_rejects_a_mixture_model(tiny_model, siren):
    with pytest.raises(InputError, match="needs a neural model"):
        add_speech_detectors(tiny_model, [[siren]], [[siren]], 20)


def test_log_odds_do_not_depend_on_the_chunk_size(monkeypatch):
    rng = np.random.default_rng(0)
    detector = SpeechDetector(rng.normal(size=(13, 4)), rng.normal(size=5), np.zeros(3))
    frames = rng.normal(size=(203, 3)).astype(np.float32)
    expected = detector.compute_log_odds(frames, 5)
    monkeypatch.setattr(speech_detector, "_CHUNK_BLOCKS", 7)
    np.testing.assert_allclose(detector.compute_log_odds(frames, 5), expected, atol=1e-4)
