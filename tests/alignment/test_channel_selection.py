"""Transcripts without speakers, of recordings with a speaker on each channel."""

from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.alignment.aligner import Aligner
from xenophone.alignment.channel_selection import select_utterance_channels
from xenophone.corpora.datadir import read_data_dir
from xenophone.files.audio import AudioSource, read_audio, write_audio

RATE = 16000


@pytest.fixture(scope="module")
def recogniser(tiny_system):
    return xenophone.load(tiny_system("tri"))


@pytest.fixture(scope="module")
def utterances(tiny_data):
    return read_data_dir(tiny_data / "data/train")[:5:4]


def stack_speakers(utterances, is_simultaneous):
    first, second = (read_audio(utterance.audio)[0] for utterance in utterances)
    second = np.pad(second, (0 if is_simultaneous else len(first), 0))
    length = max(len(first), len(second))
    return np.stack([np.pad(samples, (0, length - len(samples))) for samples in (first, second)], axis=1)


def test_transcript_of_one_speaker_selects_that_channel(recogniser, utterances, tmp_path):
    write_audio(path := tmp_path / "call.wav", stack_speakers(utterances, is_simultaneous=True), RATE)
    stereo_utterances = [replace(utterance, audio=AudioSource(str(path))) for utterance in utterances]
    selected = select_utterance_channels(Aligner.build(recogniser.model), stereo_utterances)
    assert [utterance.audio.channel for utterance in selected] == [0, 1]


def test_transcript_of_both_speakers_uses_the_mix(recogniser, utterances, tmp_path):
    write_audio(path := tmp_path / "call.wav", stack_speakers(utterances, is_simultaneous=False), RATE)
    dialogue = replace(utterances[0], audio=AudioSource(str(path)), words=utterances[0].words + utterances[1].words)
    assert select_utterance_channels(Aligner.build(recogniser.model), [dialogue]) == [dialogue]


def test_samples_are_aligned_on_the_transcribed_channel(recogniser, utterances):
    frames, text = stack_speakers(utterances, is_simultaneous=True), " ".join(utterances[1].words)
    assert recogniser.align(frames, text, RATE) == recogniser.align(frames[:, 1], text, RATE)
