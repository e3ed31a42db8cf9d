"""Speech/non-speech classification on the frames of a neural front end.

A network that was trained on speech alone maps music, animals and machines to phones. The detector finds such frames
and replaces them with a silence frame, so every search sees a pause there. It reads only the columns that fine-tuning
does not change, so one detector serves every model ported from its own.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from io import BytesIO

import numpy as np

from xenophone.arrays import Bools, Floats
from xenophone.features.frontend import FrontEnd
from xenophone.files.archive import add_key_prefix, pack_arrays, select_by_prefix
from xenophone.files.resources import WORLD_MODEL_DIRECTORY

DETECTOR_FILE = "speech_detector.npz"
BLOCK_SECONDS = 0.1
WINDOW_RADII = (1, 4)  # blocks on each side, over which the mean and the standard deviation are features
SMOOTHING_RADIUS = 2  # blocks on each side, over which the log odds are averaged
SPEECH_MARGIN = 5  # blocks on each side of speech that count as speech too
MIN_LOG_ODDS = -1.0  # below 0, since losing a word costs more than decoding a noise
_CHUNK_BLOCKS = 600  # bounds the memory for a long recording


@dataclass(frozen=True)
class SpeechDetector:
    """A perceptron with one hidden layer, for the front end whose checksum it is stored under."""

    hidden_weights: Floats  # (features + 1, hidden units), the bias last
    output_weights: Floats  # (hidden units + 1,), the bias last
    silence_frame: Floats  # (the front end's width,)

    def compute_log_odds(self, frames: Floats, block_size: int) -> Floats:
        """Classify blocks of frames.

        Args:
            frames: One utterance's frames, from `FrontEnd.select_detector_columns`; shape (frame_count, column_count).
            block_size: Frames in a block.

        Returns:
            The log odds of speech, shape (block_count,).
        """
        context, chunk_size, chunks = max(WINDOW_RADII) * block_size, _CHUNK_BLOCKS * block_size, []
        for start in range(0, len(frames), chunk_size):
            first = max(0, start - context)
            features = compute_block_features(frames[first : start + chunk_size + context], block_size)
            features = features[(start - first) // block_size :][:_CHUNK_BLOCKS]
            hidden = np.maximum(features @ self.hidden_weights[:-1] + self.hidden_weights[-1], 0)
            chunks.append(hidden @ self.output_weights[:-1] + self.output_weights[-1])
        return np.concatenate(chunks)

    def detect_speech(
        self, frontend: FrontEnd, frames: Floats, min_log_odds: float = MIN_LOG_ODDS, margin_blocks: int = SPEECH_MARGIN
    ) -> Bools:
        """Find the frames that are speech or near speech.

        Args:
            frontend: The front end that computed frames.
            frames: One utterance's frames, shape (frame_count, width).
            min_log_odds: Smoothed log odds above which a block is speech.
            margin_blocks: Blocks on each side of speech that count as speech too.

        Returns:
            The mask, shape (frame_count,).
        """
        block_size = frontend.to_frame_count(BLOCK_SECONDS)
        log_odds = self.compute_log_odds(frontend.select_detector_columns(frames), block_size)
        is_speech = average_windows(log_odds, SMOOTHING_RADIUS) > min_log_odds
        return np.repeat(average_windows(is_speech, margin_blocks) > 0, block_size)[: len(frames)]

    def mask_non_speech(self, frontend: FrontEnd, frames: Floats, spans: Sequence[slice]) -> Floats:
        """Replace the non-speech frames with silence_frame.

        Args:
            frontend: The front end that computed frames.
            frames: Shape (frame_count, width).
            spans: Frame range of each utterance.

        Returns:
            A masked copy of frames.
        """
        masked = frames.copy()
        for span in spans:
            masked[span][~self.detect_speech(frontend, frames[span])] = self.silence_frame
        return masked


def average_windows(values: np.ndarray, radius: int) -> Floats:
    """Compute a moving average, whose windows are truncated at both ends.

    Args:
        values: Shape (row_count, ...).
        radius: Rows on each side of a window's centre.

    Returns:
        The means, with the shape of values.
    """
    sums = np.concatenate([np.zeros((1, *values.shape[1:])), values.cumsum(axis=0, dtype=np.float64)])
    indices = np.arange(len(values))
    starts, stops = np.maximum(indices - radius, 0), np.minimum(indices + radius + 1, len(values))
    return ((sums[stops] - sums[starts]).T / (stops - starts)).T.astype(np.float32)


def compute_block_features(frames: Floats, block_size: int) -> Floats:
    """Compute the detector's input: the means and standard deviations of frames over each of WINDOW_RADII.

    Args:
        frames: Shape (frame_count, width).
        block_size: Frames in a block.

    Returns:
        The features, shape (block_count, 4 * width).
    """
    starts = np.arange(0, len(frames), block_size)
    sizes = np.diff(starts, append=len(frames))[:, None]
    means, squares = (np.add.reduceat(values, starts) / sizes for values in (frames, np.square(frames)))
    columns = []
    for radius in WINDOW_RADII:
        mean = average_windows(means, radius)
        columns += [mean, np.sqrt(np.maximum(average_windows(squares, radius) - np.square(mean), 0))]
    return np.hstack(columns)


def compute_frontend_checksum(frontend: FrontEnd) -> str | None:
    """Compute the checksum of a front end's input projection, which porting does not change.

    Args:
        frontend: Any front end.

    Returns:
        Eight hexadecimal digits, or None if frontend is not neural.
    """
    conv_stack = getattr(frontend, "conv_stack", None)
    return None if conv_stack is None else f"{zlib.crc32(conv_stack.projection.astype('<f2').tobytes()):08x}"


def pack_speech_detectors(detectors: Mapping[str, SpeechDetector]) -> bytes:
    """Serialise speech detectors.

    Args:
        detectors: Detectors by the checksum of their front end.

    Returns:
        The content of DETECTOR_FILE.
    """
    arrays: dict[str, np.ndarray] = {}
    for checksum, detector in detectors.items():
        arrays |= add_key_prefix(checksum, asdict(detector))
    return pack_arrays({}, arrays)


def find_speech_detector(frontend: FrontEnd, model_files: Mapping[str, bytes]) -> SpeechDetector | None:
    """Find the speech detector of a front end.

    Args:
        frontend: The front end whose frames are to be classified.
        model_files: The model's additional files. Without DETECTOR_FILE among them, the package's file is read, which
            serves `world` and every model ported from it.

    Returns:
        The detector, or None if frontend is not neural or has none.
    """
    if (checksum := compute_frontend_checksum(frontend)) is None:
        return None
    with np.load(
        BytesIO(model_files.get(DETECTOR_FILE) or (WORLD_MODEL_DIRECTORY / DETECTOR_FILE).read_bytes())
    ) as archive:
        arrays = select_by_prefix(checksum, archive)
    return SpeechDetector(**arrays) if arrays else None
