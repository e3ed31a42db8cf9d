"""Speaker perturbation for training, on synthetic speech."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import soxr
from corpus_files import compute_wer, write_data_with_features

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.shards import load_speech
from xenophone.features.cepstral.cepstra import build_dct_matrix
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.training.corpus import TrainingCorpus
from xenophone.training.gmm.speaker_perturbation import build_perturbation_transforms, perturb_speakers
from xenophone.training.gmm.systems import train_system
from xenophone.training.settings import TrainingSettings


@pytest.mark.parametrize("frontend", [Mfcc(16000), Mfcc(8000, mel_bins=30, cepstra=20, lifter=0)], ids=str)
def test_a_transform_equals_warping_and_filtering_the_spectrum(frontend):
    rng, bins, cosines = np.random.default_rng(0), np.arange(frontend.mel_bins), build_dct_matrix(frontend)
    waves = np.cos(np.pi * np.outer(np.arange(frontend.cepstra), bins + 0.5) / len(bins))
    waves /= np.sqrt((waves**2).mean(axis=1, keepdims=True))
    warps, ripples = rng.normal(0, 0.05, (5, 3)), rng.normal(0, 2, (5, frontend.cepstra))
    for warp, ripple, transform in zip(
        warps, ripples, build_perturbation_transforms(frontend, warps, ripples), strict=True
    ):
        spectrum, positions = rng.normal(size=frontend.cepstra) @ waves, (bins + 1) / (len(bins) + 1)
        warped_positions = positions + sum(size * np.sin(np.pi * (k + 1) * positions) for k, size in enumerate(warp))
        expected = np.interp(warped_positions, positions, spectrum) + np.log(10 ** (ripple @ waves / 10))
        assert transform @ np.append(spectrum @ cosines, 1) == pytest.approx(expected @ cosines, abs=1e-3)


def test_perturbation_is_independent_of_shard_and_survives_pickling(tiny_data):
    speech = load_speech(tiny_data / "data/train")
    training_shard = TrainingCorpus.from_speech(speech, Lang.load(tiny_data / "lang")).training_shards[0]
    (single_shard,) = speech.build_shards([[u.id for u in speech.utterances].index(training_shard.shard.ids[3])])
    unpickled = pickle.loads(pickle.dumps(perturb_speakers(training_shard, speech.frontend, 1)))
    perturbed = perturb_speakers(
        replace(training_shard, shard=single_shard), speech.frontend, 1
    ).shard.load_normalised_frames()
    assert unpickled.shard.load_normalised_frames()[training_shard.shard.list_utterance_slices()[3]] == pytest.approx(
        perturbed, abs=1e-4
    )
    assert np.abs(perturbed - single_shard.load_normalised_frames()).mean() > 1


def test_held_out_shard_is_not_perturbed(tiny_data):
    speech = load_speech(tiny_data / "data/train")
    held_out = replace(
        TrainingCorpus.from_speech(speech, Lang.load(tiny_data / "lang")).training_shards[0], is_held_out=True
    )
    assert np.array_equal(
        perturb_speakers(held_out, speech.frontend, 1).shard.load_normalised_frames(),
        held_out.shard.load_normalised_frames(),
    )


def test_excessive_voice_variety_raises(tiny_data, tmp_path):
    with pytest.raises(InputError, match="at most 5"):
        train_system(
            "mono", tiny_data / "data/train", tiny_data / "lang", [], tmp_path, TrainingSettings(voice_variety=100)
        )


def test_perturbation_generalises_to_longer_and_shorter_vocal_tracts(tiny_work, tmp_path):
    unseen_utterances = []
    for utterance in load_speech(tiny_work / "data/train").utterances[::4]:
        samples, rate = read_audio(utterance.audio)
        for factor in 0.8, 1.25:
            key, speaker = f"{factor}-{utterance.id}", f"{factor}-{utterance.speaker}"
            write_audio(tmp_path / f"{key}.wav", soxr.resample(samples, rate * factor, rate), rate)
            unseen_utterances.append(
                replace(utterance, id=key, speaker=speaker, audio=AudioSource(f"{tmp_path / key}.wav"))
            )
    data, errors = write_data_with_features(tmp_path / "unseen", unseen_utterances), []
    for scale in 0, 1.3:
        settings, output_directory = (
            TrainingSettings(iterations=6, tune=False, voice_variety=scale),
            tmp_path / str(scale),
        )
        train_system(
            "lda", tiny_work / "data/train", tiny_work / "lang", [tiny_work / "ali/tri"], output_directory, settings
        )
        errors.append(compute_wer(Model.load(output_directory), data))
    assert errors[1] < 0.6 * errors[0]
