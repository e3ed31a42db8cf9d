"""The hidden layers of the head: residual convolutions from the encoder's output to a hidden vector for each frame."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from xenophone.arrays import Floats
from xenophone.components import Component, stored_as

EPSILON = 1e-5


@dataclass(frozen=True)
class ResidualConvStack(Component, type_name="neural/trunk"):
    """An input projection followed by residual blocks, each a dilated convolution with three taps and a projection.

    Attributes:
        projection: Weights of the input projection, shape (input_dim, width).
        offset: Bias of the input projection, shape (width,).
        dilations: Dilation of each block, in frames.
        up_projections: Convolution weights, shape (block_count, 3 * width, inner_dim).
        bias: Convolution biases, shape (block_count, inner_dim).
        down_projections: Shape (block_count, inner_dim, width).
    """

    projection: Floats
    offset: Floats
    dilations: tuple[int, ...] = field(metadata=stored_as("reaches"))
    up_projections: Floats = field(metadata=stored_as("wide"))
    bias: Floats
    down_projections: Floats = field(metadata=stored_as("narrow"))

    def cast_weights(self, precision: type[np.floating]) -> Self:
        """Convert the weights, which are stored in float16 and applied in float32.

        Args:
            precision: The new floating-point type.

        Returns:
            The converted stack.
        """
        names = [member.name for member in fields(self) if member.name != "dilations"]
        return replace(self, **{name: getattr(self, name).astype(precision) for name in names})

    @cached_property
    def _float32_stack(self) -> Self:
        return self.cast_weights(np.float32)

    def project_input(self, encoded: Floats) -> Floats:
        """Apply the input projection.

        Args:
            encoded: Input frames, shape (frame_count, input_dim).

        Returns:
            The projected frames, shape (frame_count, width).
        """
        return encoded @ self._float32_stack.projection + self._float32_stack.offset

    def compute_hidden(self, encoded: Floats) -> Floats:
        """Apply the input projection and all blocks.

        Args:
            encoded: Input frames, shape (frame_count, input_dim).

        Returns:
            The RMS-normalised hidden vectors, shape (frame_count, width).
        """
        return self.apply_blocks(self.project_input(encoded))

    def apply_blocks(self, state: Floats) -> Floats:
        """Apply the residual blocks.

        Args:
            state: Result of `project_input`, shape (frame_count, width).

        Returns:
            The RMS-normalised hidden vectors, shape (frame_count, width).
        """
        stack = self._float32_stack
        for dilation, up_projection, bias, down_projection in zip(
            self.dilations, stack.up_projections, stack.bias, stack.down_projections, strict=True
        ):
            state = (
                state
                + np.maximum(splice_frames(normalise_rms(state), dilation) @ up_projection + bias, 0) @ down_projection
            )
        return normalise_rms(state)


def compute_rms(state: Floats) -> Floats:
    """Compute the root mean square of each frame, with EPSILON added to the mean.

    Args:
        state: Shape (frame_count, width).

    Returns:
        The values, shape (frame_count, 1).
    """
    return np.sqrt(np.mean(np.square(state), axis=1, keepdims=True) + EPSILON)


def normalise_rms(state: Floats) -> Floats:
    """Divide each frame by its root mean square.

    Args:
        state: Shape (frame_count, width).

    Returns:
        The normalised frames, shape (frame_count, width).
    """
    return state / compute_rms(state)


def splice_frames(state: Floats, dilation: int) -> Floats:
    """Concatenate each frame with an earlier and a later one, with zeros beyond both ends.

    Args:
        state: Shape (frame_count, width).
        dilation: Distance to the earlier and the later frame.

    Returns:
        The earlier, current and later frames, shape (frame_count, 3 * width).
    """
    padded = np.pad(state, ((dilation, dilation), (0, 0)))
    return np.hstack([padded[: len(state)], state, padded[2 * dilation :]])


def compute_log_posteriors(hidden: Floats, vectors: Floats, log_priors: Floats | float = 0.0) -> Floats:
    """Apply the output layer and a log softmax.

    Args:
        hidden: Hidden vectors, shape (frame_count, width).
        vectors: Output vector of each phone with its bias last, shape (phone_count, width + 1).
        log_priors: Added to the logits; a scalar or shape (phone_count,).

    Returns:
        The log posteriors, shape (frame_count, phone_count).
    """
    scores = hidden @ vectors[:, :-1].T + (vectors[:, -1] + log_priors)
    scores -= scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
