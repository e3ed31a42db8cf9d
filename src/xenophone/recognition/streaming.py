"""Recognition of unbounded audio, with partial results, endpointing and rejection.

Audio is consumed in steps that depend on the signal alone, never on how it was cut into chunks. At its endpoint an
utterance is recognised as a whole file would be.
"""

import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.features.cepstral.bandwidth import TELEPHONE_HZ
from xenophone.features.cepstral.live import Chunk, LiveAudio, UtteranceBuffer, validate_sample_rate
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.features.frontend import FrontEnd
from xenophone.files.errors import InputError
from xenophone.language.wordgraph import WordGraph
from xenophone.parallel.execution import limit_blas_threads
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.online import OnlineFrontEnd, OnlineSearch, build_online_frontend
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding
from xenophone.segmentation.endpointing import Endpointer
from xenophone.segmentation.pauses import MIN_PAUSE_SECONDS
from xenophone.simd import LANE_COUNT

__all__ = ["Result", "Stream", "stream_pipe"]

MAX_UTTERANCE_SECONDS = 30.0  # default duration after which an utterance ends without a pause
LEAD_IN_SECONDS = 0.4  # retained before an onset


class Stream:
    """Recognises live audio. Times count from the stream's start. Calls from several threads are serialized.

    Args:
        model: The model.
        words: The word graph; by default the model's.
        rate: The sample rate of the audio in Hz; by default the model's.
        settings: Of the search.
        threshold: A final result of lower confidence is rejected; 0 rejects nothing.
        pause: Seconds of silence that end an utterance.
        longest: Seconds after which an utterance ends without a pause.
        partial_results: Also return results of unfinished utterances, which later ones may revise. They never change
            a final result. With a neural model they take up to five times the computation.
        endpointer: Finds the utterances; by default by their energy.
        frontend_factory: Builds the online front end from the model's front end.
        search_factory: Builds the online search from the decoder.

    Raises:
        InputError: If rate, pause or longest is out of range.
    """

    def __init__(
        self,
        model: Model,
        words: WordGraph | None = None,
        rate: int | None = None,
        settings: Decoding | None = None,
        threshold: float | None = None,
        pause: float = MIN_PAUSE_SECONDS,
        longest: float = MAX_UTTERANCE_SECONDS,
        *,
        partial_results: bool = True,
        endpointer: Endpointer | None = None,
        frontend_factory: Callable[[FrontEnd], OnlineFrontEnd] = build_online_frontend,
        search_factory: Callable[[Decoder], OnlineSearch] = OnlineSearch,
    ) -> None:
        """Build the decoder and load its kernels. The class describes the arguments."""
        if not 0.1 <= pause < longest <= 600:
            raise InputError(f"pause is {pause} s and longest {longest} s. Keep to 0.1 <= pause < longest <= 600.")
        decoder = Decoder.build(model, words, replace(settings or Decoding(), ctm=True), threshold)
        frontend, self._lock = decoder.model.frontend, threading.RLock()
        rate = validate_sample_rate(frontend.rate if rate is None else rate)
        if rate < 2 * TELEPHONE_HZ and (narrowband_frontend := frontend.to_narrowband()):
            decoder, frontend = decoder.narrowband_decoder, narrowband_frontend
        self._endpointer, self._partial_results = endpointer or Endpointer(), partial_results
        self._frontend, self._search = frontend_factory(frontend), search_factory(decoder)
        endpointing_frontend = frontend if isinstance(frontend, Mfcc) else Mfcc(frontend.rate)
        frame_counts = map(endpointing_frontend.to_frame_count, (pause, longest, LEAD_IN_SECONDS))
        self._pause_frames, self._max_frames, self._lead_in_frames = frame_counts
        self._audio = LiveAudio(endpointing_frontend, rate)
        self._buffer = UtteranceBuffer(endpointing_frontend, self._max_frames + self._lead_in_frames + 2 * LANE_COUNT)
        self._reset()
        # Load the kernels now, so that the first result is not delayed.
        self.feed(np.random.default_rng(0).normal(size=round(rate)) * np.hanning(round(rate)) / 10)
        self.close()

    def feed(self, samples: Chunk) -> list[Result]:
        """Add a chunk of mono audio.

        Args:
            samples: Floats from -1 to 1, int16, or the bytes of little-endian int16.

        Returns:
            The partial and final results that the chunk completes.

        Raises:
            InputError: If samples has several channels, another type, or values far beyond full scale.
        """
        with self._lock, limit_blas_threads():
            self._audio.add_chunk(samples)
            return self._consume_audio()

    def flush(self) -> list[Result]:
        """End the utterance now, as when a talk button is released, and return new results. Adaptation is retained."""
        with self._lock, limit_blas_threads():
            self._audio.add_chunk(b"", is_last=True)
            results = self._consume_audio()
            if self._audio.available_frame_count:
                self._buffer.append_frames(*self._audio.take_frames(self._audio.available_frame_count))
            if self._has_onset or (self._buffer.frame_count and self._endpointer.detect_onset(self._buffer)):
                results.append(self._decode_final_result())
            self._start_utterance(0)
            return results

    def close(self) -> list[Result]:
        """Return the last results. The stream can then take another recording, from time 0."""
        with self._lock:
            results = self.flush()
            self._reset()
            return results

    def _reset(self) -> None:
        self._audio.clear()
        self._buffer.reset()
        self._frontend.reset()
        self._search.reset()
        self._start_utterance(0)

    def _start_utterance(self, lead_in_frames: int) -> None:
        self._buffer.keep_last_frames(lead_in_frames)
        self._frontend.start_utterance()
        self._has_onset, self._step_frames = False, LANE_COUNT
        self._partial_words: tuple[str, ...] = ()

    def _consume_audio(self) -> list[Result]:
        results = []
        while self._audio.available_frame_count >= self._step_frames:
            self._search.adapt_to_speaker()
            self._buffer.append_frames(*self._audio.take_frames(self._step_frames))
            if result := self._process_step():
                results.append(result)
        return results

    def _process_step(self) -> Result | None:
        buffer, pause_frames = self._buffer, self._pause_frames
        self._has_onset = self._has_onset or self._endpointer.detect_onset(buffer)
        if not self._has_onset:
            self._start_utterance(self._lead_in_frames)
            return None
        silence_frames = self._endpointer.count_trailing_silence(buffer, pause_frames)
        if silence_frames < pause_frames and buffer.frame_count < self._max_frames:
            partial, decoded_silence_frames = self._decode_partial()
            # In non-stationary noise, only the model can tell that the speech is over.
            if decoded_silence_frames < 2 * pause_frames or not self._frontend.is_incremental:
                self._step_frames = min(LANE_COUNT, pause_frames - silence_frames)
                return partial
            silence_frames = pause_frames
        result = self._decode_final_result()
        self._start_utterance(min(silence_frames // 2, self._lead_in_frames))
        return result

    def _decode_partial(self) -> tuple[Result | None, int]:
        """Return a partial result if the words changed, and the frames of silence that the search finds after them."""
        is_needed = self._partial_results or self._frontend.is_incremental
        if not is_needed or not (update := self._frontend.compute_partial(self._buffer, self._search.projection)):
            return None, 0
        partial, silence_frames = self._search.decode_partial(update)
        is_new, self._partial_words = partial.words != self._partial_words, partial.words
        return partial.later(self._buffer.start_seconds) if is_new and self._partial_results else None, silence_frames

    def _decode_final_result(self) -> Result:
        start = self._buffer.start_seconds
        if not (shard := self._frontend.compute_final_frames(self._buffer)):
            return Result(start=start, end=start, rejected=True)
        result = self._search.decode_final_utterance(shard, self._frontend.history_seconds)
        self._frontend.update_history(result.rejected)
        return result.later(start)


def stream_pipe(stream: Stream, pipe: BinaryIO) -> Iterator[Result]:
    """Feed a stream from a pipe, and close the stream at the end of the input.

    Args:
        stream: Its `rate` must be that of the audio.
        pipe: Raw mono audio, little-endian int16.

    Yields:
        Each result as soon as its audio has arrived.
    """
    read = getattr(pipe, "read1", pipe.read)  # read1 returns the available bytes; read would block for a full buffer
    while data := read(1 << 14):
        yield from stream.feed(data)
    yield from stream.close()
