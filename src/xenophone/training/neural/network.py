"""The head in PyTorch, for training. `HeadNetwork.export_conv_stack` converts it for inference in numpy."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from xenophone.acoustic.neural.head import EPSILON, ResidualConvStack
from xenophone.arrays import Floats
from xenophone.training.neural.settings import HeadSettings

DILATIONS = (1, 2, 1, 3)  # in frames, cycled over the blocks


class HeadNetwork(nn.Module):
    """An input projection, dilated residual convolutions, and a vector for each phonological feature."""

    def __init__(self, input_width: int, feature_count: int, settings: HeadSettings) -> None:
        """Create the layers.

        Args:
            input_width: Values per input frame.
            feature_count: Number of phonological features.
            settings: Architecture and dropout.
        """
        super().__init__()
        width, inner_width, block_count = settings.width, settings.inner, settings.blocks
        self.dilations = [DILATIONS[index % len(DILATIONS)] for index in range(block_count)]
        self.projection = nn.Linear(input_width, width)
        self.up_projections = nn.ModuleList(nn.Linear(3 * width, inner_width) for _ in range(block_count))
        self.down_projections = nn.ModuleList(nn.Linear(inner_width, width, bias=False) for _ in range(block_count))
        self.feature_vectors = nn.Parameter(torch.zeros(feature_count, width + 1))
        self.dropout = settings.dropout
        self._masks: dict[int, Tensor] = {}

    def forward(self, frames: Tensor, frame_mask: Tensor) -> Tensor:
        """Compute the hidden vectors of a packed batch.

        Args:
            frames: Concatenated clips with gaps between them, shape (frame_count, input_width).
            frame_mask: 1 within clips and 0 in the gaps, shape (frame_count, 1).

        Returns:
            RMS-normalised vectors, shape (frame_count, width).
        """
        state = self.projection(self._apply_dropout(frames))
        for dilation, up_projection, down_projection in zip(
            self.dilations, self.up_projections, self.down_projections, strict=True
        ):
            normalised = _normalise_rms(state) * frame_mask
            context = torch.cat([normalised.roll(dilation, 0), normalised, normalised.roll(-dilation, 0)], dim=1)
            state = state + down_projection(self._apply_dropout(functional.relu(up_projection(context))))
        return _normalise_rms(state)

    def _apply_dropout(self, values: Tensor) -> Tensor:
        """Apply dropout with a random slice of a cached mask: on a CPU, a new mask costs as much as the layers."""
        if not self.training:
            return values
        count = values.numel()
        if count not in self._masks:
            keep_mask = torch.rand(2 * count, generator=torch.Generator().manual_seed(count)) >= self.dropout
            self._masks[count] = (keep_mask / (1 - self.dropout)).to(values)
        start = int(torch.randint(count, ()))
        return values * self._masks[count][start : start + count].view_as(values)

    def export_conv_stack(self, mean: Floats, deviation: Floats) -> ResidualConvStack:
        """Convert the layers to numpy, folding the input standardisation into the projection.

        Args:
            mean: Mean that was subtracted from the training inputs, shape (input_width,).
            deviation: Standard deviation that they were divided by, shape (input_width,).

        Returns:
            The float16 stack, which takes unstandardised inputs.
        """
        projection = (to_array(self.projection.weight).T / deviation[:, None]).astype(np.float16)
        return ResidualConvStack(
            projection,
            to_array(self.projection.bias) - mean @ projection,
            tuple(self.dilations),
            np.stack([to_array(layer.weight).T for layer in self.up_projections]),
            np.stack([to_array(layer.bias) for layer in self.up_projections]),
            np.stack([to_array(layer.weight).T for layer in self.down_projections]),
        ).cast_weights(np.float16)


def to_array(tensor: Any) -> Floats:
    """Convert a tensor to numpy.

    Args:
        tensor: Tensor on any device.

    Returns:
        Its values, detached from autograd.
    """
    return tensor.detach().cpu().numpy()


def _normalise_rms(state: Tensor) -> Tensor:
    return state * torch.rsqrt(state.square().mean(dim=1, keepdim=True) + EPSILON)
