import numpy as np
import pytest

from xenophone.segmentation.levels import compute_speech_band_levels
from xenophone.segmentation.pauses import segment_long_audio, segment_short_audio
from xenophone.segmentation.vad import ENCODER_VAD

RATE, FRAME = 16000, 320
TIME = np.arange(2 * RATE) / RATE
SPEECH = np.sin(2 * np.pi * 700 * TIME) * np.sin(2 * np.pi * 2 * TIME) ** 2  # two seconds, of eight syllables
PAUSE = 0 * SPEECH


def detect_speech(*signals, noise=1e-4):
    samples = np.concatenate(signals)
    noisy = samples + np.random.default_rng(0).normal(0, noise, len(samples))
    return ENCODER_VAD.detect_speech(compute_speech_band_levels(noisy, RATE, FRAME), FRAME / RATE)


def test_pause_is_skipped_except_for_padding():
    is_speech = detect_speech(SPEECH, PAUSE, SPEECH)
    assert is_speech[:108].all() and is_speech[192:].all() and not is_speech[115:185].any()


def test_low_level_speech_after_high_level_speech_is_retained():
    assert detect_speech(SPEECH, PAUSE, SPEECH / 300, noise=0.003)[200:].all()


def test_no_frame_is_skipped_at_low_snr_despite_click():
    click = np.zeros(FRAME)
    click[FRAME // 2] = 1e4
    assert detect_speech(SPEECH, PAUSE, click, PAUSE, noise=0.5).all()


@pytest.mark.parametrize("sample_count", [0, 1, FRAME + 1, 3 * RATE])
def test_no_frame_is_skipped_in_digital_silence(sample_count):
    assert detect_speech(np.zeros(sample_count), noise=0).all()


@pytest.mark.parametrize("segment_audio", [segment_short_audio, segment_long_audio])
@pytest.mark.parametrize(
    ("gains", "noise_levels"),
    [([1] * 5, [1e-3, 1e-3, 1e-2, 1e-2, 1e-3]), ([1, 1, 0.02, 0.02, 1], [3e-3] * 5)],
    ids=["noise changes", "gain changes"],
)
def test_pauses_are_found_when_levels_change(segment_audio, gains, noise_levels):
    rng, clip = np.random.default_rng(0), np.pad(SPEECH / 2, RATE * 2 // 5)
    clips = [gain * (clip + rng.normal(0, level, len(clip))) for gain, level in zip(gains, noise_levels, strict=True)]
    starts = [segment.start for segment in segment_audio(np.concatenate(clips), RATE)]
    np.testing.assert_allclose(starts, np.arange(5) * len(clip) / RATE, atol=0.2)
