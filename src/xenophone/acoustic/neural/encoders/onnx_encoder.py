"""The base of encoder families that run on onnxruntime."""

import hashlib
import logging
import os
import re
import threading
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, override

from xenophone.acoustic.neural.encoders.base import Encoder
from xenophone.acoustic.neural.encoders.cache import DATA_FILE, GRAPH_FILE, find_or_create_graph
from xenophone.arrays import Floats
from xenophone.components import get_stored_values
from xenophone.files.errors import InputError, format_located_message
from xenophone.parallel.execution import is_in_shard
from xenophone.parallel.pool import get_job_count

if TYPE_CHECKING:
    from xenophone.acoustic.neural.encoders.graph import GraphBuilder
    from xenophone.acoustic.neural.encoders.repository import Repository

_CPU_PROVIDER = "CPUExecutionProvider"
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")

logger = logging.getLogger(__name__)
_load_lock, _gpu_lock = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class OnnxEncoder(Encoder):
    """An encoder whose published tensors are converted to an ONNX graph once on each machine.

    Attributes:
        quantised: Whether it computes in 8 bits on a CPU. A GPU always uses float32.
    """

    tensor_pattern: ClassVar[re.Pattern[str]]  # see Repository.select_tensors
    graph_version: ClassVar[int]  # in the cache key: increment it whenever the graph changes

    quantised: bool = True

    @abstractmethod
    def build_layers(self, graph: GraphBuilder) -> tuple[list[str], int]:
        """Add the input and the first max(layers) layers to a graph.

        Args:
            graph: An empty graph.

        Returns:
            The name of each layer's output, and their width.
        """

    @abstractmethod
    def compute_features(self, samples: Floats, frame_count: int) -> Floats:
        """Compute the graph's input for one window.

        Args:
            samples: Mono audio at sample_rate, shape (sample_count,).
            frame_count: Number of encoder frames in the window.

        Returns:
            The input, without the batch axis.
        """

    @classmethod
    def compute_checksum(cls, repository: Repository, layers: tuple[int, ...]) -> str:
        """Fetch the tensors that some layers need, and compute their checksum.

        Args:
            repository: The published files.
            layers: Layer numbers, from 1.

        Returns:
            The SHA-256, in hexadecimal.
        """
        return repository.compute_checksum(repository.select_tensors(cls.tensor_pattern, max(layers, default=0)))

    @staticmethod
    def validate_config(repository: Repository, expected_values: Mapping[str, Any]) -> None:
        """Check that config.json describes a supported architecture.

        Args:
            repository: The published files.
            expected_values: The only supported value of each key.

        Raises:
            InputError: If config.json sets one of the keys to another value.
        """
        for key, expected in expected_values.items():
            if (value := repository.config.get(key, expected)) != expected:
                message = f"config.json has {key}={value!r}, but only {expected!r} is supported."
                raise InputError(format_located_message(repository.location, None, message))

    @property
    @override
    def output_dim(self) -> int:
        return self.load_session().get_outputs()[0].shape[2]

    @override
    def encode_window(self, samples: Floats, frame_count: int) -> Floats:
        session, features = self.load_session(), self.compute_features(samples, frame_count)
        with _gpu_lock if _select_gpu_providers(self.device) else nullcontext():  # DirectML takes one run at a time
            return session.run(None, {"features": features[None]})[0][0]

    def load_session(self) -> Any:
        """Return the onnxruntime session for device and thread_count, converting the weights if necessary."""
        thread_count = self.thread_count or (1 if is_in_shard() else get_job_count())
        with _load_lock:
            return _create_session(self, _select_gpu_providers(self.device), thread_count)


def import_onnxruntime() -> Any:
    """Import onnxruntime with its telemetry disabled, which would otherwise store and send a machine identifier."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # the equivalent on Windows
    return onnxruntime


@cache
def _select_gpu_providers(device: str) -> tuple[str, ...]:
    """Return the providers that start. A GPU build lists its provider even on a machine without a GPU."""
    if device == "cpu":
        return ()
    onnxruntime = import_onnxruntime()
    providers = [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
    problem = f"{providers[0]} did not start" if providers else "onnxruntime-gpu is not installed"
    if providers:
        from onnxruntime.datasets import get_example

        probe = onnxruntime.InferenceSession(get_example("sigmoid.onnx"), None, [*providers, _CPU_PROVIDER])
        providers = [name for name in providers if name in probe.get_providers()]
        logger.info("The encoder runs on the %s.", "GPU" if providers else f"processor, since {problem}")
    if device == "gpu" and not providers:
        raise InputError(f'Cannot run the encoder with device "gpu": {problem}. Use device "cpu" or "auto".')
    return tuple(providers)


@cache
def _create_session(encoder: OnnxEncoder, gpu_providers: tuple[str, ...], thread_count: int) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would be planned again for every length
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the search needs the cores next
    quantised = encoder.quantised and not gpu_providers
    # The checksum identifies the weights, whatever their source.
    identity = get_stored_values(encoder) | {"name": None, "revision": None, "quantised": quantised}
    key = hashlib.sha256(
        repr((encoder.type_name, encoder.graph_version, sorted(identity.items()))).encode()
    ).hexdigest()
    path = find_or_create_graph(key[:24], partial(_convert_weights, encoder, quantised))
    return onnxruntime.InferenceSession(path, options, [*gpu_providers, _CPU_PROVIDER])


def _convert_weights(encoder: OnnxEncoder, quantised: bool, cache_directory: Path, graph_directory: Path) -> None:
    from xenophone.acoustic.neural.encoders.graph import GraphBuilder
    from xenophone.acoustic.neural.encoders.sources import read_first_repository

    def convert(repository: Repository) -> None:
        tensors = repository.select_tensors(encoder.tensor_pattern, max(encoder.layers))
        if repository.compute_checksum(tensors) != encoder.checksum:
            repository.release_tensors(is_corrupt=True)
            message = "does not hold the weights that the model was trained with: the checksum differs."
            raise InputError(format_located_message(repository.location, None, message))

        def read_tensor(name: str) -> Floats:
            if name not in tensors:
                raise InputError(format_located_message(repository.location, None, f"the tensor {name} is missing."))
            return repository.read_tensor(tensors[name])

        logger.info("Preparing the encoder %s for this machine.", encoder.name)
        with (graph_directory / DATA_FILE).open("wb") as data_file:
            graph = GraphBuilder(read_tensor, quantised, data_file)
            outputs, width = encoder.build_layers(graph)
            content = graph.serialise_graph([outputs[layer - 1] for layer in encoder.layers], width)
        (graph_directory / GRAPH_FILE).write_bytes(content)
        repository.release_tensors(is_corrupt=False)

    read_first_repository(encoder.name, encoder.revision, cache_directory, convert)
