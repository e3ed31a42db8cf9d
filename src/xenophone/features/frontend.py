"""The front-end interface, which converts samples to feature frames."""

from abc import ABC, abstractmethod

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.components import Component


class FrontEnd(Component, ABC):
    """A feature extractor. Subclasses are frozen dataclasses that a model stores, so its features are reproducible."""

    rate: int  # sample rate in Hz

    @property
    @abstractmethod
    def shift(self) -> int:
        """The frame shift in samples."""

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of values in a frame."""

    @abstractmethod
    def compute_features(self, samples: Floats) -> Floats:
        """Compute the frames of an utterance.

        Args:
            samples: Mono audio from -1 to 1 at `rate`, shape (sample_count,).

        Returns:
            The frames, shape (frame_count, width).
        """

    @abstractmethod
    def compute_levels(self, frames: Floats) -> Floats:
        """Compute the energy level of each frame.

        Args:
            frames: Shape (frame_count, width).

        Returns:
            Levels in dB against an arbitrary reference, shape (frame_count,).
        """

    def to_frame_count(self, seconds: float) -> int:
        """Convert a duration to frames.

        Args:
            seconds: The duration.

        Returns:
            The nearest number of frames, at least 1.
        """
        return max(1, round(seconds * self.rate / self.shift))

    def to_boundary_seconds(self, frame: float) -> float:
        """Convert a frame index to the time of its leading boundary.

        Args:
            frame: The index, which may be fractional.

        Returns:
            The time in seconds half-way between the centres of this frame and the previous one.
        """
        return frame * self.shift / self.rate

    def to_narrowband(self) -> FrontEnd | None:
        """Return the front end for telephone speech, or None if this one serves."""
        return None

    def select_spectral_columns(self, frames: Floats) -> Floats:
        """Select the columns that describe the spectrum, whose changes guide the aligner's boundaries.

        Args:
            frames: Shape (frame_count, width).

        Returns:
            Shape (frame_count, column_count); by default all columns.
        """
        return frames

    def select_detector_columns(self, frames: Floats) -> Floats:
        """Select the speech detector's input: columns that fine-tuning does not change.

        Args:
            frames: Shape (frame_count, width).

        Returns:
            Shape (frame_count, column_count); by default all columns.
        """
        return frames

    def is_noise(self, frames: Floats) -> bool:
        """Check whether an utterance is certainly not speech, although its level varies.

        Args:
            frames: Shape (frame_count, width).

        Returns:
            True for noise; by default False.
        """
        return False

    def compute_mean_statistics(self, frames: Floats) -> Floats:
        """Compute an utterance's contribution to its speaker's mean.

        Args:
            frames: Shape (frame_count, width).

        Returns:
            A sum of frames followed by their count, shape (width + 1,); by default zeros.
        """
        return np.zeros(self.width + 1)

    def compute_means(self, statistics: Floats, speaker_indices: Ints) -> Floats:
        """Compute the mean to subtract from each utterance's frames.

        Args:
            statistics: From compute_mean_statistics, shape (utterance_count, width + 1).
            speaker_indices: The speaker of each utterance, shape (utterance_count,).

        Returns:
            Shape (utterance_count, width); by default zeros.
        """
        return np.zeros((len(statistics), self.width), np.float32)

    def decay_statistics(self, statistics: Floats) -> Floats:
        """Compute the statistics that a stream carries into the mean of its next utterance.

        Args:
            statistics: The accumulated statistics, shape (width + 1,).

        Returns:
            The statistics with reduced weight; by default zeros.
        """
        return 0 * statistics
