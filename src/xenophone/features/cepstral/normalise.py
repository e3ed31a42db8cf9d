"""Cepstral mean subtraction, over a speaker, an utterance, or the speech so far.

In training, the running mean restarts every eighth utterance, so that the model also learns cold starts.
"""

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.features.cepstral.settings import MfccSettings

SPEECH_RANGE_DB = 25.0  # maximum distance of a speech frame below the peak level
MAX_HISTORY_SECONDS = 8.0  # of earlier speech in a running mean
RESTART_INTERVAL_UTTERANCES = 8  # after which a speaker's running mean restarts in a data directory


def compute_c0_per_decibel(frontend: MfccSettings) -> float:
    """Compute the change of the first cepstral coefficient for a gain of 1 dB.

    Args:
        frontend: Gives mel_bins and use_energy.

    Returns:
        The change of c0.
    """
    return float(np.log(10) / 10 * (1 if frontend.use_energy else np.sqrt(frontend.mel_bins)))


def select_high_energy_frames(levels: Floats) -> np.ndarray:
    """Select the frames that are probably speech: those near the peak level and well above the pauses.

    Args:
        levels: In dB, shape (frame_count,).

    Returns:
        A boolean mask, shape (frame_count,).
    """
    floor_rank, peak_rank = len(levels) // 20, len(levels) - 1 - len(levels) // 50
    partitioned = np.partition(levels, (floor_rank, peak_rank))
    range_db = min(0.6 * (partitioned[peak_rank] - partitioned[floor_rank]), SPEECH_RANGE_DB)
    return levels >= partitioned[peak_rank] - range_db


def compute_mean_statistics(cepstra: Floats, frontend: MfccSettings) -> Floats:
    """Compute the statistics of an utterance's mean.

    With speech_mean, only speech frames count, so the mean does not depend on the length of the pauses, which differs
    between corpora.

    Args:
        cepstra: Shape (frame_count, frontend.cepstra).
        frontend: Gives speech_mean and peak_c0.

    Returns:
        The sum of the selected frames followed by their count, shape (frontend.cepstra + 1,).
    """
    selected_frames = (
        cepstra[select_high_energy_frames(cepstra[:, 0] / compute_c0_per_decibel(frontend))]
        if frontend.speech_mean
        else cepstra
    )
    statistics = np.append(selected_frames.sum(axis=0, dtype=np.float64), len(selected_frames))
    if frontend.peak_c0:
        statistics[0] = len(selected_frames) * selected_frames[:, 0].max()
    return statistics


def decay_statistics(statistics: Floats, frontend: MfccSettings) -> Floats:
    """Scale a running mean's statistics down to at most MAX_HISTORY_SECONDS of speech.

    Args:
        statistics: Shape (frontend.cepstra + 1,).
        frontend: Gives the frame shift.

    Returns:
        The statistics to carry into the next utterance.
    """
    return statistics * min(1.0, 1000 * MAX_HISTORY_SECONDS / frontend.frame_shift_ms / max(statistics[-1], 1))


def _compute_running_statistics(statistics: Floats, speaker_indices: Ints, frontend: MfccSettings) -> Floats:
    running, history = statistics.copy(), dict[int, tuple[int, int]]()
    for index, speaker in enumerate(speaker_indices.tolist()):
        count, previous_index = history.get(speaker, (0, 0))
        if count % RESTART_INTERVAL_UTTERANCES:
            running[index] += decay_statistics(running[previous_index], frontend)
        history[speaker] = count + 1, index
    return running


def compute_mean_offsets(statistics: Floats, speaker_indices: Ints, frontend: MfccSettings) -> Floats:
    """Compute the mean to subtract from each utterance.

    Args:
        statistics: From compute_mean_statistics, shape (utterance_count, frontend.cepstra + 1).
        speaker_indices: The speaker of each utterance, shape (utterance_count,).
        frontend: Its `normalise` selects how the statistics are pooled.

    Returns:
        Shape (utterance_count, frontend.cepstra).
    """
    if frontend.normalise == "speaker":
        pooled = np.zeros_like(statistics)
        np.add.at(pooled, speaker_indices, statistics)
        statistics = pooled[speaker_indices]
    elif frontend.normalise == "running":
        statistics = _compute_running_statistics(statistics, speaker_indices, frontend)
    means = (statistics[:, :-1] / np.maximum(statistics[:, -1:], 1)).astype(np.float32)
    return np.zeros_like(means) if frontend.normalise == "none" else means
