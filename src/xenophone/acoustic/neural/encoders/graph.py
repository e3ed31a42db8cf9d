"""Builds an encoder's ONNX graph from its published tensors."""

from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from xenophone.acoustic.neural.encoders.cache import DATA_FILE
from xenophone.arrays import Floats

# Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
_MAX_QUANTISED_WEIGHT = 64
_CONTRIB_DOMAIN = "com.microsoft"
_CONTRIB_OPERATORS = {"DynamicQuantizeMatMul", "Gelu", "MultiHeadAttention"}
# Windows maps files at multiples of this. Smaller constants stay in the graph, where shape inference can read them.
_ALIGNMENT_BYTES = 2**16


class GraphBuilder:
    """Collects nodes. Methods take and return the names of values, which have shape (1, frame_count, width).

    Large constants are written to data_file at once. The graph thus stays far below protobuf's limit of 2 GB, and
    only one tensor is in memory at a time.

    Args:
        read_tensor: Returns a published tensor in float32, by name.
        quantised: Whether linear layers compute in 8 bits.
        data_file: The open DATA_FILE, beside the graph.
    """

    def __init__(self, read_tensor: Callable[[str], Floats], quantised: bool, data_file: BinaryIO) -> None:
        """Start an empty graph."""
        self.read_tensor, self._quantised, self._data_file = read_tensor, quantised, data_file
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []

    def add_input(self, shape: Sequence[int | str]) -> str:
        """Declare the graph's only input.

        Args:
            shape: Its dimensions. A string names a variable one.

        Returns:
            The name of the input value.
        """
        self._inputs.append(helper.make_tensor_value_info("features", TensorProto.FLOAT, shape))
        return "features"

    def add_node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Apply an ONNX operator with one output.

        Args:
            operator: Name of the operator.
            *inputs: Names of values, or arrays, which become constants.
            **attributes: Attributes of the operator.

        Returns:
            The name of the output value.
        """
        names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
        output = f"{operator}{len(self._nodes)}"
        domain = _CONTRIB_DOMAIN if operator in _CONTRIB_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def _add_constant(self, values: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        if values.nbytes < _ALIGNMENT_BYTES:
            self._constants.append(numpy_helper.from_array(values, name))
            return name
        self._data_file.write(bytes(-self._data_file.tell() % _ALIGNMENT_BYTES))
        data_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, dims=values.shape, data_type=data_type, data_location=TensorProto.EXTERNAL)
        for key, value in ("location", DATA_FILE), ("offset", self._data_file.tell()), ("length", values.nbytes):
            tensor.external_data.add(key=key, value=str(value))
        self._data_file.write(values.tobytes())
        self._constants.append(tensor)
        return name

    def add_layer_norm(self, state: str, name: str) -> str:
        """Apply the layer normalisation whose tensors are name.weight and name.bias.

        Args:
            state: Name of the input value.
            name: Prefix of the layer's tensor names.

        Returns:
            The name of the output value.
        """
        weight, bias = self.read_tensor(f"{name}.weight"), self.read_tensor(f"{name}.bias")
        return self.add_node("LayerNormalization", state, weight, bias)

    def add_linear(self, state: str, name: str, has_bias: bool = True) -> str:
        """Apply a linear layer, or a convolution to its concatenated taps. In 8 bits, all frames share one scale.

        Args:
            state: Name of the input value.
            name: Prefix of the layer's tensor names.
            has_bias: Whether the tensor name.bias exists and is added.

        Returns:
            The name of the output value.
        """
        weight = self.read_tensor(f"{name}.weight").T
        weight = weight.reshape(-1, weight.shape[-1])
        bias = self.read_tensor(f"{name}.bias") if has_bias else np.zeros(weight.shape[1], np.float32)
        if not self._quantised:
            return self.add_node("Add", self.add_node("MatMul", state, weight), bias)
        scales = np.maximum(np.abs(weight).max(axis=0), 1e-9) / _MAX_QUANTISED_WEIGHT
        return self.add_node(
            "DynamicQuantizeMatMul", state, np.round(weight / scales).astype(np.int8), scales, "", bias
        )

    def add_frame_scales(self, magnitudes: str, min_scale: float) -> str:
        """Compute each frame's maximum, for `add_scaled_linear`.

        Args:
            magnitudes: Name of the input value.
            min_scale: Lower limit of the result.

        Returns:
            The name of the scales, which have shape (1, frame_count, 1).
        """
        return self.add_node("Max", self.add_node("ReduceMax", magnitudes, axes=[2]), np.array([min_scale], np.float32))

    def add_scaled_linear(self, state: str, frame_scales: str, name: str, has_bias: bool = True) -> str:
        """Apply a linear layer with one 8-bit scale for each frame, so that outliers do not coarsen other frames.

        Args:
            state: Name of the input value.
            frame_scales: Result of `add_frame_scales`.
            name: Prefix of the layer's tensor names.
            has_bias: Whether the tensor name.bias exists and is added.

        Returns:
            The name of the output value.
        """
        product = self.add_linear(self.add_node("Div", state, frame_scales), name, has_bias=False)
        product = self.add_node("Mul", product, frame_scales)
        return self.add_node("Add", product, self.read_tensor(f"{name}.bias")) if has_bias else product

    def serialise_graph(self, layer_outputs: Sequence[str], width: int) -> bytes:
        """Complete the graph with an output that concatenates layers, each normalised per frame.

        Args:
            layer_outputs: Names of the values to concatenate. Each is scaled to zero mean and unit variance.
            width: Number of values in a frame of one layer.

        Returns:
            The serialised ONNX model.
        """
        ones = np.ones(width, np.float32)
        normalised_outputs = [self.add_node("LayerNormalization", each, ones, 0 * ones) for each in layer_outputs]
        shape = [1, "frames", len(layer_outputs) * width]
        name = self.add_node("Concat", *normalised_outputs, axis=2)
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)  # type: ignore[arg-type]
        graph = helper.make_graph(self._nodes, "encoder", self._inputs, [output], self._constants)
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
