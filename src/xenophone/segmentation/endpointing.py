"""Find where the utterances of a stream begin and end."""

from dataclasses import replace

from xenophone.features.cepstral.live import UtteranceBuffer
from xenophone.segmentation.vad import STREAM_VAD

BACKGROUND_SECONDS = 2.0  # before a pause, from which the noise level is estimated


class Endpointer:
    """Endpoints a stream with the energy-based voice activity detector. Subclass it to use another detector."""

    def detect_onset(self, buffer: UtteranceBuffer) -> bool:
        """Detect whether an utterance has begun.

        Args:
            buffer: The audio since the last utterance.

        Returns:
            True if it contains speech. Otherwise the stream drops most of it.
        """
        return not STREAM_VAD.is_stationary(buffer.levels)

    def count_trailing_silence(self, buffer: UtteranceBuffer, pause_frames: int) -> int:
        """Count the frames since the last speech.

        Args:
            buffer: The utterance so far.
            pause_frames: The count at which the stream ends the utterance.

        Returns:
            The number of silent frames at the end of buffer.
        """
        detector = replace(STREAM_VAD, background_seconds=BACKGROUND_SECONDS + pause_frames * buffer.frame_seconds)
        return int(detector.detect_speech(buffer.levels, buffer.frame_seconds)[::-1].argmax())
