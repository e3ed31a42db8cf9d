"""The energy-based voice activity detector of files, streams and the encoder's silence skipping."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xenophone.arrays import Bools, Floats

ONSET_DB = 4.0  # the level of stationary noise varies by less
_MIN_MARGIN_DB = 1e-3  # keeps digital silence, which does not fluctuate, below the threshold
_LOCAL_BACKGROUND_SECONDS = 2.0  # speech falls to about the noise level at least this often
_LOCAL_PEAK_SECONDS = 5.0  # the peak level is held across a shorter pause
_MAX_PEAK_DROP_DB = 20.0  # of the local peak below the overall one, so that a breath in a long pause is no peak
_MAX_LOCAL_MARGIN_DB = 10.0  # above the local background, which may be the quietest speech


@dataclass(frozen=True)
class VoiceActivityDetector:
    """Marks frames whose level reaches a threshold between the background level and the peak level.

    The threshold is `range_fraction` of the way from the background to the peak, at least `margin_db` above the
    background, and from `min_depth_db` to `max_depth_db` below the peak. The last two limits take precedence.
    With `is_adaptive` the peak is a local one, and the threshold also stays above the local background.
    """

    smoothing_frames: int = 1  # length of the moving average of the levels
    is_causal: bool = False  # smooth over past frames only
    background_quantile: float = 0.05  # of the smoothed levels, taken as the background
    background_seconds: float = math.inf  # estimate the background from this much of the end only
    peak_quantile: float = 0.97  # of the smoothed levels, taken as the peak
    min_peak_seconds: float = 0.0  # shorter peaks are clicks
    range_fraction: float = 0.3  # position of the threshold, from the background (0) to the peak (1)
    margin_db: float = 0.0  # minimum height of the threshold above the background
    margin_fluctuations: float = 0.0  # if set, limits margin_db to this many mean frame-to-frame background changes
    min_depth_db: float = 0.0  # minimum distance of the threshold below the peak
    max_depth_db: float = 30.0  # maximum distance of the threshold below the peak
    padding_seconds: float = 0.0  # added on each side of speech
    is_adaptive: bool = False  # follow changes of the gain and of the noise level

    def detect_speech(self, levels: Floats, frame_seconds: float) -> Bools:
        """Classify each frame.

        Args:
            levels: In dB, shape (frame_count,), with frame_count >= smoothing_frames if is_causal.
            frame_seconds: The frame shift.

        Returns:
            True for speech, shape (frame_count,). Unless is_adaptive, the frame of the peak level is always speech.
        """
        smoothed = self._smooth_levels(levels)
        recent = smoothed[-round(min(len(levels), self.background_seconds / frame_seconds)) :]
        background = _compute_quantile(recent, self.background_quantile)
        peak_radius = round(self.min_peak_seconds / frame_seconds) // 2
        sustained = get_windows(smoothed, peak_radius).min(axis=1) if peak_radius else smoothed
        peak = _compute_quantile(sustained, self.peak_quantile)
        margin = self.margin_db
        if self.margin_fluctuations:
            is_background = smoothed <= np.quantile(smoothed, 2 * self.background_quantile)
            fluctuation = float(np.abs(np.diff(levels, prepend=levels[0]))[is_background].mean())
            margin = min(margin, max(_MIN_MARGIN_DB, self.margin_fluctuations * fluctuation))
        if self.is_adaptive:
            is_speech = smoothed >= self._compute_local_thresholds(smoothed, frame_seconds, background, peak, margin)
        else:
            is_speech = smoothed >= self._compute_threshold(background, peak, margin)
        padding = round(self.padding_seconds / frame_seconds)
        return get_windows(is_speech, padding).max(axis=1) if padding else is_speech

    def is_stationary(self, levels: Floats) -> bool:
        """Check whether audio is only silence or stationary noise.

        Args:
            levels: In dB, shape (frame_count,).

        Returns:
            True if the smoothed levels vary by less than ONSET_DB, or there are too few to smooth.
        """
        return len(levels) < self.smoothing_frames or bool(np.ptp(self._smooth_levels(levels)) < ONSET_DB)

    def _compute_threshold(self, background: float, peak: Floats | float, margin: float) -> Floats | float:
        threshold = background + np.maximum(self.range_fraction * (peak - background), margin)
        return np.minimum(np.maximum(threshold, peak - self.max_depth_db), peak - self.min_depth_db)

    def _compute_local_thresholds(
        self, levels: Floats, frame_seconds: float, background: float, peak: float, margin: float
    ) -> Floats:
        """Return each frame's threshold in dB, given the background and the peak of all levels."""
        backgrounds = _compute_lower_envelope(levels, round(_LOCAL_BACKGROUND_SECONDS / frame_seconds))
        peaks = -_compute_lower_envelope(-levels, round(_LOCAL_PEAK_SECONDS / frame_seconds))
        peaks = peaks.clip(peak - _MAX_PEAK_DROP_DB, peak)
        min_margin = min(ONSET_DB, self.range_fraction * (peak - background))
        margins = (self.range_fraction * (peaks - backgrounds)).clip(min_margin, _MAX_LOCAL_MARGIN_DB)
        return np.maximum(self._compute_threshold(background, peaks, margin), backgrounds + margins)

    def _smooth_levels(self, levels: Floats) -> Floats:
        if not self.is_causal:
            return get_windows(levels, self.smoothing_frames // 2).mean(axis=1)
        smoothed = np.correlate(levels, np.full(self.smoothing_frames, 1 / self.smoothing_frames, np.float32))
        return np.concatenate([smoothed[:1].repeat(self.smoothing_frames - 1), smoothed])


FILE_VAD = VoiceActivityDetector(is_adaptive=True)
STREAM_VAD = VoiceActivityDetector(
    smoothing_frames=4, is_causal=True, background_quantile=0, peak_quantile=1, margin_db=ONSET_DB
)
# Skipped frames must be both near the background and far below the peak, so that neither a low-level speaker nor
# speech in noise is skipped. With 0.12 s of padding, the head's posteriors are measurably lower.
ENCODER_VAD = VoiceActivityDetector(
    smoothing_frames=3,
    background_quantile=0.1,
    peak_quantile=1,
    min_peak_seconds=0.1,
    range_fraction=0,
    margin_db=10,
    margin_fluctuations=3,
    min_depth_db=25,
    max_depth_db=math.inf,
    padding_seconds=0.2,
)


def _compute_quantile(values: Floats, quantile: float) -> float:
    """Avoid sorting for the extremes, which a stream needs at every step."""
    return float(values.min() if quantile == 0 else values.max() if quantile == 1 else np.quantile(values, quantile))


def _compute_lower_envelope(values: Floats, window_length: int) -> Floats:
    """Remove peaks shorter than window_length. Unlike a moving minimum, this morphological opening preserves steps."""
    window_length = min(window_length, len(values))
    minima = sliding_window_view(values, window_length).min(axis=1)
    return sliding_window_view(np.pad(minima, window_length - 1, mode="edge"), window_length).max(axis=1)


def get_windows(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the centred window around each value, repeating the edges.

    Args:
        values: Shape (value_count,).
        radius: The number of values on each side.

    Returns:
        A read-only view, shape (value_count, 2 * radius + 1).
    """
    return sliding_window_view(np.pad(values, radius, mode="edge"), 2 * radius + 1)
