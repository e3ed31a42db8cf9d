from dataclasses import replace

import numpy as np
import pytest

from xenophone.features.cepstral.cepstra import compute_mfcc
from xenophone.features.cepstral.mfcc import Mfcc, read_frontend
from xenophone.features.cepstral.normalise import RESTART_INTERVAL_UTTERANCES, compute_mean_offsets
from xenophone.files.audio import read_audio


def test_robust_frontend_reduces_noise_distortion(tiny_test):
    robust, speech = replace(read_frontend("robust"), rate=16000), read_audio(tiny_test[0].audio)[0]
    noisy = speech + np.random.default_rng(0).normal(0, speech.std() / 5, len(speech))

    def measure_distortion(frontend):
        clean = compute_mfcc(speech, frontend)
        return np.square(compute_mfcc(noisy, frontend) - clean).mean() / clean.var(axis=0).mean()

    assert measure_distortion(robust) < 0.8 * measure_distortion(replace(robust, subtract_noise=0, mask_db=0))
    assert np.isfinite(compute_mfcc(np.zeros(8000), robust)).all()


def test_running_mean_is_causal_per_speaker_and_restarts():
    values = np.arange(2.0 * RESTART_INTERVAL_UTTERANCES + 2)
    statistics, speaker_indices = np.column_stack([10 * values, np.full(len(values), 10)]), np.arange(len(values)) % 2
    means = compute_mean_offsets(statistics, speaker_indices, Mfcc(normalise="running"))[:, 0]
    assert means[:6] == pytest.approx([0, 1, 1, 2, 2, 3])
    assert means[-2:] == pytest.approx(values[-2:])
