"""The encoder of any Whisper model, for clips of any length."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, override

import numpy as np

from xenophone.acoustic.neural.encoders.onnx_encoder import OnnxEncoder
from xenophone.acoustic.neural.log_mel import HOP_SAMPLES, SAMPLE_RATE, compute_log_mel
from xenophone.arrays import Floats

if TYPE_CHECKING:
    from xenophone.acoustic.neural.encoders.graph import GraphBuilder
    from xenophone.acoustic.neural.encoders.repository import Repository

_HEAD_DIM = 64  # in every published Whisper
_TARGET_PEAK = 0.5
_MIN_PEAK = 1e-3  # limits the gain
_GELU_MINIMUM = -0.17

# The commit of the weights in `world`, by checksum, for the models that were stored without a revision.
_KNOWN_REVISIONS = {
    "3d1f69c4c762c7613ada6ec418482b1d9e3b5d1c603f8014ab27e6f1f6c159d4": "973afd24965f72e36ca33b3055d56a652f456b4d"
}


@dataclass(frozen=True)
class WhisperEncoder(OnnxEncoder, type_name="neural/encoder", model_type="whisper"):
    """A transformer over a log-mel spectrogram of 80 or 128 bands, with a frame every 20 ms."""

    sample_rate = SAMPLE_RATE
    frame_shift = 2 * HOP_SAMPLES
    short_clip_padding_seconds = 0.5  # an isolated word is recognised far better with a pause after it
    tensor_pattern = re.compile(r"(?:model\.)?encoder\.(?P<name>(?:layers\.(?P<layer>\d+))?.*)")
    graph_version = 3

    def __post_init__(self) -> None:
        """Validate the fields, and supply the revision of known weights that were stored without one."""
        super().__post_init__()
        object.__setattr__(self, "revision", self.revision or _KNOWN_REVISIONS.get(self.checksum, ""))

    @classmethod
    @override
    def from_repository(cls, repository: Repository, name: str, layers: tuple[int, ...]) -> Self:
        head_count = repository.config.get("d_model", 0) // _HEAD_DIM
        cls.validate_config(repository, {"activation_function": "gelu", "encoder_attention_heads": head_count})
        return cls(name, cls.compute_checksum(repository, layers), layers)

    @override
    def compute_features(self, samples: Floats, frame_count: int) -> Floats:
        scaled_samples = np.zeros(frame_count * self.frame_shift, np.float32)
        scaled_samples[: len(samples)] = samples * (_TARGET_PEAK / np.abs(samples).max(initial=_MIN_PEAK))
        return compute_log_mel(scaled_samples, band_count=self.load_session().get_inputs()[0].shape[1])

    @override
    def build_layers(self, graph: GraphBuilder) -> tuple[list[str], int]:
        width, band_count, _ = graph.read_tensor("conv1.weight").shape
        state, outputs = _add_embedding(graph, graph.add_input([1, band_count, "steps"])), []
        for index in range(max(self.layers)):
            state = graph.add_node("Add", state, _add_attention(graph, state, f"layers.{index}", width // _HEAD_DIM))
            state = graph.add_node("Add", state, _add_feed_forward(graph, state, f"layers.{index}"))
            outputs.append(state)
        return outputs, width


def _add_embedding(graph: GraphBuilder, mel: str) -> str:
    state = graph.add_node("Conv", mel, graph.read_tensor("conv1.weight"), graph.read_tensor("conv1.bias"), pads=[1, 1])
    state = graph.add_node("Transpose", graph.add_node("Gelu", state), perm=[0, 2, 1])
    # The strided convolution is a product with each pair of steps and the one before, so that it is in 8 bits too.
    padded = graph.add_node("Pad", state, np.array([0, 1, 0, 0, 0, 0], np.int64))
    ranges = np.array([(0, -1, 1, 2), (1, 2**31, 1, 2), (2, 2**31, 1, 2)], np.int64)  # start, end, axis, step
    taps = graph.add_node("Concat", *(graph.add_node("Slice", padded, *each[:, None]) for each in ranges), axis=2)
    state = graph.add_node("Gelu", graph.add_linear(taps, "conv2"))
    frame_count = graph.add_node("Shape", state, start=1, end=2)
    positions = graph.add_node("Slice", graph.read_tensor("embed_positions.weight"), np.zeros(1, np.int64), frame_count)
    return graph.add_node("Add", state, positions)


def _add_attention(graph: GraphBuilder, state: str, layer: str, head_count: int) -> str:
    state = graph.add_layer_norm(state, f"{layer}.self_attn_layer_norm")
    projections = [graph.add_linear(state, f"{layer}.self_attn.{name}_proj", has_bias=name != "k") for name in "qkv"]
    attended = graph.add_node("MultiHeadAttention", *projections, num_heads=head_count)
    return graph.add_linear(attended, f"{layer}.self_attn.out_proj")


def _add_feed_forward(graph: GraphBuilder, state: str, layer: str) -> str:
    inner = graph.add_linear(graph.add_layer_norm(state, f"{layer}.final_layer_norm"), f"{layer}.fc1")
    inner = graph.add_node("Gelu", inner)
    # A few frames have outliers here. On one 8-bit scale with them, the rounding error of the others would double.
    return graph.add_scaled_linear(inner, graph.add_frame_scales(inner, -_GELU_MINIMUM), f"{layer}.fc2")
