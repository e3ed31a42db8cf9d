"""w2v-BERT 2.0: conformer layers with relative-key attention and causal depthwise convolutions."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, override

import numpy as np

from xenophone.acoustic.neural.encoders.onnx_encoder import OnnxEncoder
from xenophone.arrays import Floats
from xenophone.features.cepstral.cepstra import compute_band_energies
from xenophone.features.cepstral.settings import MfccSettings

if TYPE_CHECKING:
    from xenophone.acoustic.neural.encoders.graph import GraphBuilder
    from xenophone.acoustic.neural.encoders.repository import Repository

_FILTERBANK = MfccSettings(rate=16000, mel_bins=80, noise_floor=0.0)  # Kaldi's, without dither
_STACK_SIZE = 2  # filterbank frames in an encoder frame
_FRAME_SAMPLES = _FILTERBANK.window + (_STACK_SIZE - 1) * _FILTERBANK.shift
_VARIANCE_FLOOR = 1e-7
_MIN_FRAME_SCALE = 1e-6
_SUPPORTED_CONFIG = {
    "position_embeddings_type": "relative_key",
    "hidden_act": "swish",
    "layer_norm_eps": 1e-5,
    "feature_projection_input_dim": _STACK_SIZE * _FILTERBANK.mel_bins,
}


@dataclass(frozen=True)
class W2vBertEncoder(OnnxEncoder, type_name="neural/w2v-bert encoder", model_type="wav2vec2-bert"):
    """A conformer over filterbank frames that are normalised within each window, with a frame every 20 ms.

    Attributes:
        max_left_distance: Distance in frames beyond which earlier frames share one position embedding.
    """

    sample_rate = _FILTERBANK.rate
    frame_shift = _STACK_SIZE * _FILTERBANK.shift
    frame_offset = _FRAME_SAMPLES // 2
    tensor_pattern = re.compile(
        r"(?:wav2vec2_bert\.)?(?P<name>(?:feature_projection|encoder\.layers\.(?P<layer>\d+))\..*)"
    )
    graph_version = 1

    max_left_distance: int = 64

    @classmethod
    @override
    def from_repository(cls, repository: Repository, name: str, layers: tuple[int, ...]) -> Self:
        cls.validate_config(repository, _SUPPORTED_CONFIG)
        max_left_distance = repository.config.get("left_max_position_embeddings", cls.max_left_distance)
        return cls(name, cls.compute_checksum(repository, layers), layers, max_left_distance=max_left_distance)

    @override
    def compute_features(self, samples: Floats, frame_count: int) -> Floats:
        samples = np.pad(samples.astype(np.float32), (0, max(0, _FRAME_SAMPLES - len(samples))))
        log_energies = np.log(compute_band_energies(samples, _FILTERBANK), dtype=np.float64)
        log_energies -= log_energies.mean(axis=0)
        log_energies /= np.sqrt(log_energies.var(axis=0, ddof=1) + _VARIANCE_FLOOR)
        stack_count = len(log_energies) // _STACK_SIZE
        return log_energies[: stack_count * _STACK_SIZE].reshape(stack_count, -1).astype(np.float32)

    @override
    def encode_window(self, samples: Floats, frame_count: int) -> Floats:
        """Encode a window, repeating the last frame for the one or two whose analysis window would pass the end."""
        frames = super().encode_window(samples, frame_count)
        return np.pad(frames, ((0, frame_count - len(frames)), (0, 0)), mode="edge")

    @override
    def build_layers(self, graph: GraphBuilder) -> tuple[list[str], int]:
        width, feature_dim = graph.read_tensor("feature_projection.projection.weight").shape
        distance_count, head_dim = graph.read_tensor("encoder.layers.0.self_attn.distance_embedding.weight").shape
        state = graph.add_layer_norm(graph.add_input([1, "frames", feature_dim]), "feature_projection.layer_norm")
        state, outputs = _add_linear(graph, state, "feature_projection.projection"), []
        head_count = width // head_dim
        distance_indices = _add_distance_indices(graph, state, head_count, self.max_left_distance, distance_count)
        for index in range(max(self.layers)):
            layer = f"encoder.layers.{index}"
            state = graph.add_node("Add", state, _add_feed_forward(graph, state, f"{layer}.ffn1"))
            state = graph.add_node("Add", state, _add_attention(graph, state, layer, head_count, distance_indices))
            state = graph.add_node("Add", state, _add_convolution(graph, state, f"{layer}.conv_module", width))
            state = graph.add_node("Add", state, _add_feed_forward(graph, state, f"{layer}.ffn2"))
            state = graph.add_layer_norm(state, f"{layer}.final_layer_norm")
            outputs.append(state)
        return outputs, width


def _add_linear(graph: GraphBuilder, state: str, name: str, has_bias: bool = True) -> str:
    frame_scales = graph.add_frame_scales(graph.add_node("Abs", state), _MIN_FRAME_SCALE)
    return graph.add_scaled_linear(state, frame_scales, name, has_bias)


def _add_swish(graph: GraphBuilder, state: str) -> str:
    return graph.add_node("Mul", state, graph.add_node("Sigmoid", state))


def _add_feed_forward(graph: GraphBuilder, state: str, name: str) -> str:
    inner = _add_linear(graph, graph.add_layer_norm(state, f"{name}_layer_norm"), f"{name}.intermediate_dense")
    output = _add_linear(graph, _add_swish(graph, inner), f"{name}.output_dense")
    return graph.add_node("Mul", output, np.array(0.5, np.float32))


def _add_distance_indices(
    graph: GraphBuilder, state: str, head_count: int, max_left_distance: int, distance_count: int
) -> str:
    """Compute the embedding index for each query and key, with shape (1, head_count, frame_count, frame_count)."""
    frame_count = graph.add_node("Squeeze", graph.add_node("Shape", state, start=1, end=2))
    keys = graph.add_node("Range", np.array(0, np.int64), frame_count, np.array(1, np.int64))
    distances = graph.add_node("Sub", keys, graph.add_node("Unsqueeze", keys, np.array([1], np.int64)))
    indices = graph.add_node("Add", distances, np.array(max_left_distance, np.int64))
    indices = graph.add_node("Clip", indices, np.array(0, np.int64), np.array(distance_count - 1, np.int64))
    return graph.add_node("Expand", indices, np.array([1, head_count, 1, 1], np.int64))


def _add_attention(graph: GraphBuilder, state: str, layer: str, head_count: int, distance_indices: str) -> str:
    state = graph.add_layer_norm(state, f"{layer}.self_attn_layer_norm")
    query, key, value = (_add_linear(graph, state, f"{layer}.self_attn.linear_{name}") for name in "qkv")
    # Each query is scored against the few distinct embeddings, and the scores are then gathered for each key.
    embeddings = graph.read_tensor(f"{layer}.self_attn.distance_embedding.weight")
    heads = graph.add_node("Reshape", query, np.array([1, 0, head_count, -1], np.int64))
    heads = graph.add_node("Transpose", heads, perm=[0, 2, 1, 3])
    scores = graph.add_node("MatMul", heads, embeddings.T * np.float32(embeddings.shape[1] ** -0.5))
    position_bias = graph.add_node("GatherElements", scores, distance_indices, axis=3)
    attended = graph.add_node("MultiHeadAttention", query, key, value, "", "", position_bias, num_heads=head_count)
    return _add_linear(graph, attended, f"{layer}.self_attn.linear_out")


def _add_convolution(graph: GraphBuilder, state: str, name: str, width: int) -> str:
    state = graph.add_layer_norm(state, f"{name}.layer_norm")
    state = _add_linear(graph, state, f"{name}.pointwise_conv1", has_bias=False)
    ranges = np.array([(0, width, 2), (width, 2 * width, 2)], np.int64)  # start, end, axis
    values, gates = (graph.add_node("Slice", state, *each[:, None]) for each in ranges)
    state = graph.add_node("Transpose", graph.add_node("Mul", values, graph.add_node("Sigmoid", gates)), perm=[0, 2, 1])
    kernels = graph.read_tensor(f"{name}.depthwise_conv.weight")
    state = graph.add_node("Conv", state, kernels, group=width, pads=[kernels.shape[2] - 1, 0])
    state = graph.add_layer_norm(graph.add_node("Transpose", state, perm=[0, 2, 1]), f"{name}.depthwise_layer_norm")
    return _add_linear(graph, _add_swish(graph, state), f"{name}.pointwise_conv2", has_bias=False)
