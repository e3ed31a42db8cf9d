"""Recognition of live audio with any number of channels.

A stream finds the utterances in the mix. Once the channels prove to hold different speakers, each utterance is decoded
again as a file's would be, with its speakers separated.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.arrays import Floats
from xenophone.files.channels import compute_channel_weights
from xenophone.recognition.chunks import RecordingChunk, Samples
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.recordings import decode_chunk
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding
from xenophone.recognition.streaming import MAX_UTTERANCE_SECONDS, Stream
from xenophone.segmentation.speaker_channels import ChannelLayout, find_channel_layout

STEP_SECONDS = 0.05  # resolution of an utterance's end, and minimum interval between updates of the channel weights
MIXING_SECONDS = 5  # of recent audio, from which the channel weights are computed
HISTORY_SECONDS = 2 * MAX_UTTERANCE_SECONDS  # of recent audio, from which the channel layout is estimated


class MultichannelStream:
    """Recognises one live recording, decoding channels that hold different speakers separately.

    Args:
        model: The model, with its word graph.
        sample_rate: Of the audio, in Hz.
        settings: Of the search.
        partial_results: Also return results of unfinished utterances. They are of the mix.
    """

    def __init__(self, model: Model, sample_rate: int, settings: Decoding, partial_results: bool) -> None:
        """Build the stream. The class describes the arguments."""
        self._stream = Stream(model, None, sample_rate, settings, partial_results=partial_results)
        self._model, self._sample_rate, self._settings = model, sample_rate, settings
        self._decoder: Decoder | None = None
        self._layout: ChannelLayout | None = None
        self._history: list[Floats] = []
        self._weights: Floats = np.empty(0)
        # Frames since the start: those fed, those at the last final result, and those at the next update of _weights.
        self._frame_count = self._decoded_count = self._next_update = 0

    def feed(self, frames: Floats) -> Iterator[Result]:
        """Add a chunk of audio.

        Args:
            frames: Floats from -1 to 1, shape (frame_count, channel_count).

        Yields:
            The partial and final results that the chunk completes.
        """
        if frames.shape[1] == 1:
            yield from self._stream.feed(frames[:, 0])
            return
        step_frames = round(STEP_SECONDS * self._sample_rate)
        if self._frame_count >= self._next_update:
            recent = np.concatenate([*self._select_history(MIXING_SECONDS), frames])
            self._weights = compute_channel_weights(recent, self._sample_rate)
            self._next_update = self._frame_count + min(step_frames, len(recent))
        self._history = self._select_history(HISTORY_SECONDS)
        for start in range(0, len(frames), step_frames):
            self._history.append(step := frames[start : start + step_frames])
            self._frame_count += len(step)
            for result in self._stream.feed(step @ self._weights):
                yield from self._separate_speakers([result]) if result.final else [result]

    def close(self) -> list[Result]:
        """Return the last results."""
        return self._separate_speakers(self._stream.close())

    def _select_history(self, seconds: float) -> list[Floats]:
        """Return the fewest recent chunks that last for seconds, or all."""
        frame_counts = np.cumsum([len(chunk) for chunk in reversed(self._history)])
        return self._history[-1 - int(np.searchsorted(frame_counts, seconds * self._sample_rate)) :]

    def _separate_speakers(self, mixed_results: list[Result]) -> list[Result]:
        """Return each speaker's results since the last final result, or mixed_results if there is one speaker."""
        if self._frame_count == self._decoded_count:
            return mixed_results
        history, rate = np.concatenate(self._history), self._sample_rate
        pending, self._decoded_count = history[self._decoded_count - self._frame_count :], self._frame_count
        self._layout = find_channel_layout(history, rate) or self._layout
        if not self._layout:
            return mixed_results
        self._decoder = self._decoder or Decoder.build(self._model, settings=replace(self._settings, ctm=True))
        start = (self._frame_count - len(pending)) / rate
        results = decode_chunk(self._decoder, RecordingChunk(0, Samples(pending, rate), start, False, self._layout))
        return [result for result in results if result.words] or [result.refused() for result in mixed_results]
