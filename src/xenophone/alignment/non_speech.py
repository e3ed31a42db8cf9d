"""Select the frames that the aligner treats as silence, so that no transcript word is aligned to music."""

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.acoustic.speech_detector import SpeechDetector
from xenophone.arrays import Bools, Floats

MIN_LOG_ODDS = 0.0  # above the recogniser's, since the timing front end separates the classes less well
MIN_MASKED_SECONDS = 1.0  # a shorter non-speech segment may be a word that the detector missed
MIN_PHONE_SECONDS = 0.06  # the mean phone duration of fast speech
# Beside silence, a margin stays unmasked for the weak edge of a word. Unmasked music would join the word.
MARGIN_SECONDS = 0.5
MAX_PHONE_FRACTION = 0.2  # of a silent segment's frames, whose best state is a phone's


def find_non_speech(detector: SpeechDetector, model: AcousticModel, frames: Floats, phone_count: int) -> Bools:
    """Find the long non-speech segments of an utterance.

    Args:
        detector: The speech detector of model's front end.
        model: The model that aligns.
        frames: Shape (frame_count, width).
        phone_count: The number of phones in the transcript. If too few frames would remain for them, as in a song,
            nothing is masked.

    Returns:
        Whether to mask each frame, shape (frame_count,).
    """
    frontend, is_masked = model.frontend, np.zeros(len(frames), bool)
    is_speech = detector.detect_speech(frontend, frames, MIN_LOG_ODDS, margin_blocks=0)
    for start, stop in np.flatnonzero(np.diff(is_speech, prepend=True, append=True)).reshape(-1, 2):
        if stop - start >= frontend.to_frame_count(MIN_MASKED_SECONDS):
            best_states = compute_log_likelihoods(model.scorer, frames[start:stop:5]).argmax(axis=1)
            is_silent = model.speech_state_mask[best_states].mean() <= MAX_PHONE_FRACTION
            margin = frontend.to_frame_count(MARGIN_SECONDS) * is_silent
            is_masked[start + margin * (start > 0) : stop - margin * (stop < len(frames))] = True
    return is_masked & (np.count_nonzero(~is_masked) >= frontend.to_frame_count(MIN_PHONE_SECONDS * phone_count))
