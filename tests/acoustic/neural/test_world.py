"""The packaged model on synthetic speech, which it was not trained on and whose short words are easily confused."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

import xenophone
from xenophone.acoustic.neural.encoders import WhisperEncoder
from xenophone.acoustic.neural.log_mel import SAMPLE_RATE
from xenophone.corpora.datadir import read_data_dir
from xenophone.features.noise import generate_noise
from xenophone.files.audio import read_audio
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.training.neural.fitting import FittingSettings, fit_head


@pytest.fixture(scope="module")
def words(tiny_test):
    return sorted({word for utterance in tiny_test for word in utterance.words})


@pytest.fixture(scope="module")
def german(words):
    return xenophone.load("world").speaking("de").listening_for(loop=words)


def compute_error_rate(recogniser, utterances):
    results = recogniser.transcribe_each([utterance.audio.location for utterance in utterances])
    errors = sum(Levenshtein.distance(u.words, tuple(r.words)) for u, r in zip(utterances, results, strict=True))
    return errors / sum(len(utterance.words) for utterance in utterances)


def test_model_files_total_at_most_10_mb():
    assert sum(path.stat().st_size for path in WORLD_MODEL_DIRECTORY.iterdir()) <= 10**7


def test_model_recognises_separate_utterances_and_across_encoder_windows(german, tiny_test):
    utterances = tiny_test[:12]
    samples = np.concatenate([read_audio(utterance.audio, SAMPLE_RATE)[0] for utterance in utterances])
    reference = [word for utterance in utterances for word in utterance.words]
    assert len(samples) > WhisperEncoder.max_window_frames * WhisperEncoder.frame_shift
    assert compute_error_rate(german, utterances) < 0.45  # chance level is 0.97
    assert Levenshtein.normalized_distance(reference, list(german.transcribe(samples, SAMPLE_RATE).words)) < 0.45


@pytest.mark.parametrize("noise_type", ["white", "car"])
def test_noise_gives_no_words(german, noise_type):
    noise = 0.1 * generate_noise(noise_type, 2 * SAMPLE_RATE, SAMPLE_RATE, np.random.default_rng(0))
    assert not german.transcribe(noise * np.hanning(len(noise)), SAMPLE_RATE).words


def test_model_decodes_phones_without_pytorch_or_the_hub(tiny_test):
    audio = tiny_test[0].audio.location
    expected = xenophone.load("world").transcribe(audio).words  # which also converts the encoder
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'huggingface_hub', 'onnx']));"
        "import xenophone; print(*xenophone.load('world').transcribe(sys.argv[1]).words)"
    )
    output = subprocess.run([sys.executable, "-Xutf8", "-c", script, audio], capture_output=True, check=True).stdout
    assert output.decode().split() == list(expected) and len(expected) > len(tiny_test[0].words)


def test_fine_tuning_learns_permuted_phone_symbols(german, words, tiny_data, tiny_test, tmp_path):
    train, test = read_data_dir(tiny_data / "data/train")[::2], tiny_test[::2]
    entries = german.model.lang.pronounce([*words, *(word for utterance in train for word in utterance.words)])
    pronunciations = {word: variants[0].phones for word, variants in entries.items()}
    phones = sorted({phone for each in pronunciations.values() for phone in each})
    permutation = dict(zip(phones, np.roll(phones, 3).tolist(), strict=True))
    lexicon = {
        word: [Pronunciation(tuple(permutation[phone] for phone in each))] for word, each in pronunciations.items()
    }
    before = replace(german, model=replace(german.model, lang=Lang("de", lexicon)))
    fit_head(before.model, train, FittingSettings(augmented_copy_count=0)).save(tmp_path)
    assert compute_error_rate(before, test) > 0.7
    assert compute_error_rate(xenophone.load(tmp_path), test) < 0.35
