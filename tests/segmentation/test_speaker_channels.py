import numpy as np
import pytest
from scipy.signal import butter, fftconvolve, lfilter

from xenophone.files.audio import read_audio
from xenophone.files.channels import to_mono
from xenophone.segmentation.speaker_channels import find_channel_layout, separate_speakers

RATE = 16000


@pytest.fixture(scope="module")
def signals(tiny_test):
    """Three speakers who talk one after another, shape (3, sample_count)."""
    clips = [np.concatenate([read_audio(u.audio)[0] for u in tiny_test[start : start + 2]]) for start in (0, 8, 16)]
    return np.array(
        [
            np.concatenate([clip * (clip is speaker_clip) for clip in clips]) / speaker_clip.std() / 20
            for speaker_clip in clips
        ]
    )


def add_reverberation(samples, seed):
    response = np.random.default_rng(seed).normal(size=8000) * np.logspace(0, -3, 8000)
    response /= np.linalg.norm(response)
    response[20] = 1
    return fftconvolve(samples, response / np.sqrt(2))[: len(samples)]


def stack_channels(*channels):
    frames = np.stack(channels, axis=1)
    return (frames + np.random.default_rng(0).normal(0, 1e-4, frames.shape)).astype(np.float32)


SAME_SCENE = {
    "identical": lambda a, b: a + b,
    "inverted": lambda a, b: -a - b,
    "attenuated": lambda a, b: (a + b) / 30,
    "delayed": lambda a, b: np.roll(a + b, 2400),
    "dead": lambda a, b: 0 * a,
    "hiss": lambda a, b: np.random.default_rng(1).normal(0, 0.1, len(a)),
    "low-pass": lambda a, b: lfilter(*butter(4, 0.12), a + b),
    "reverberant": lambda a, b: add_reverberation(a + b, 0),
    "stereo pair": lambda a, b: 0.6 * add_reverberation(a, 0) + 1.6 * add_reverberation(b, 1),
}


@pytest.mark.parametrize("name", SAME_SCENE)
def test_channels_of_one_scene_are_not_separated(signals, name):
    assert find_channel_layout(stack_channels(signals[0] + signals[1], SAME_SCENE[name](*signals[:2])), RATE) is None


def test_delayed_copy_is_not_mixed_in_as_an_echo(signals):
    frames = stack_channels(signals[0], np.roll(signals[0], 3000))
    assert any(np.array_equal(to_mono(frames, RATE), channel) for channel in frames.T)


@pytest.mark.parametrize("crosstalk", [0, 0.05, 0.2])
@pytest.mark.parametrize("speaker_count", [2, 3])
def test_separation_retains_speaker_and_removes_crosstalk(signals, crosstalk, speaker_count):
    speakers = signals[:speaker_count]
    interference = [speakers.sum(axis=0) - signal for signal in speakers]
    channels = [
        signal + crosstalk * add_reverberation(interference[index], index) for index, signal in enumerate(speakers)
    ]
    frames = stack_channels(*channels) * np.float32([1, 0.2, 0.5][:speaker_count])
    separated = list(separate_speakers(frames, RATE, find_channel_layout(frames, RATE)))
    assert [speaker.channel for speaker in separated] == list(range(speaker_count))
    for index, samples, *_ in separated:
        is_unchanged = samples == frames[:, index]
        assert np.square(speakers[index][is_unchanged]).sum() > 0.99 * np.square(speakers[index]).sum()
        assert np.square(interference[index][is_unchanged]).sum() < 0.05 * np.square(interference[index]).sum()


def test_copies_and_dead_channels_add_no_speaker(signals):
    frames = stack_channels(0 * signals[0], signals[0], signals[1], -signals[0] / 2, signals[1] / 2)
    assert [group[0] for group in find_channel_layout(frames, RATE).groups] == [1, 2]
