"""Select the channel that a transcript describes, in a recording whose channels hold different speakers.

A transcript of all speakers fits their mix. One of a single speaker fits that speaker's channel better, since the
others are then neither aligned nor trained on as its words.
"""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from xenophone.alignment.aligner import Aligner
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.feature_extraction import UtteranceFeatures, extract_sample_features, extract_source_features
from xenophone.files.audio import AudioError, AudioSource
from xenophone.parallel.pool import map_shards
from xenophone.recognition.chunks import (
    Recording,
    Samples,
    analyse_chunk,
    find_recording_layout,
    join_segments,
    plan_tasks,
)

MIN_SCORE_GAIN = 0.05  # by which a channel's alignment score must exceed that of the mix


def select_utterance_channels(aligner: Aligner, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Select a channel for each utterance whose transcript fits one better than the mix.

    Args:
        aligner: Scores the transcripts.
        utterances: The utterances of a corpus.

    Returns:
        The utterances in order, with `audio.channel` set where a channel was selected.
    """

    def select_channel(utterance: Utterance) -> Utterance:
        channel = find_transcribed_channel(aligner, utterance.audio, " ".join(utterance.words or ()))
        return utterance if channel is None else replace(utterance, audio=replace(utterance.audio, channel=channel))

    return list(map_shards(select_channel, utterances, local_only=True))


def extract_transcribed_features(aligner: Aligner, recording: Recording, text: str) -> UtteranceFeatures:
    """Compute the features of the channel, or the mix, that a transcript describes.

    Args:
        aligner: Scores the transcript, and gives the front end.
        recording: A file or samples.
        text: The raw transcript.

    Returns:
        The features. Those of an unusable file have an error_message.

    Raises:
        AudioError: If recording is too few samples.
    """
    return _extract_features(aligner, recording, find_transcribed_channel(aligner, recording, text))


def find_transcribed_channel(aligner: Aligner, recording: Recording, text: str) -> int | None:
    """Align a transcript with each speaker's channel and with their mix.

    Args:
        aligner: Scores the transcript.
        recording: A file or samples.
        text: The raw transcript.

    Returns:
        The best channel, from 0. None if the mix is as good, or recording has no separate speakers or is unreadable.
    """
    is_pipe = isinstance(recording, AudioSource) and not os.path.isfile(recording.location)  # noqa: PTH113
    try:
        if is_pipe or not text or not find_recording_layout(recording):
            return None
    except AudioError:  # it is reported when the recording is used
        return None
    # The channels are scored without crosstalk, which would fit the other speakers' words too.
    frontend, segments_by_channel = aligner.model.frontend, defaultdict(list)
    for chunk in chain.from_iterable(plan_tasks([recording])):
        for analysed in analyse_chunk(frontend, chunk):
            if analysed.segment.speaker:
                segments_by_channel[analysed.segment.channel].append(analysed)
    channels = [None, *segments_by_channel]
    features = [_extract_features(aligner, recording, None)]
    features += [join_segments(frontend, segments).analysis for segments in segments_by_channel.values()]
    scores = [aligned.score for aligned in aligner.align_texts(features, [text] * len(channels))]
    return channels[int(np.argmax([scores[0] + MIN_SCORE_GAIN, *scores[1:]]))]


def _extract_features(aligner: Aligner, recording: Recording, channel: int | None) -> UtteranceFeatures:
    frontend = aligner.model.frontend
    if isinstance(recording, Samples):
        samples = recording.values if channel is None else recording.values[:, channel]
        return extract_sample_features(samples, recording.rate, frontend)
    return extract_source_features(frontend, recording if channel is None else replace(recording, channel=channel))
