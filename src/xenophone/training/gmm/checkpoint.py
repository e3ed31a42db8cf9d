"""Checkpoints of training after a whole iteration, so that an interrupted run resumes to the same model."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import SearchWeights
from xenophone.acoustic.storage import pack_acoustic, unpack_acoustic
from xenophone.components import from_stored_values, get_stored_values
from xenophone.files.archive import add_key_prefix, open_array_archive, pack_arrays, select_by_prefix
from xenophone.files.atomic import write_bytes
from xenophone.files.errors import InputError
from xenophone.search.alignment import Alignment
from xenophone.training.corpus import TrainingShard

CHECKPOINT_FILE = ".checkpoint.npz"


@dataclass(frozen=True)
class TrainingState:
    """Everything that changes from one training iteration to the next."""

    model: AcousticModel  # the current parameters
    training_shards: list[TrainingShard]  # with their current alignments and transforms
    weights: SearchWeights = field(default_factory=SearchWeights)  # search weights, once tuned
    iteration_count: int = 0  # completed iterations

    def to_bytes(self, fingerprint: str = "") -> bytes:
        """Serialise the state.

        Args:
            fingerprint: Identifies the training run in the header.

        Returns:
            An npz archive.
        """
        header, arrays = pack_acoustic(self.model)
        for index, training_shard in enumerate(self.training_shards):
            shard_arrays = get_stored_values(training_shard.alignment)
            arrays |= add_key_prefix(
                str(index),
                shard_arrays
                if training_shard.transforms is None
                else shard_arrays | {"transforms": training_shard.transforms},
            )
        return pack_arrays(
            header | {"origin": fingerprint, "weights": asdict(self.weights), "iterations": self.iteration_count},
            arrays,
        )


class Checkpoint:
    """The checkpoint file of one initial state and one plan. A file from any other run is ignored."""

    def __init__(self, directory: Path | None, initial_state: TrainingState, plan: object) -> None:
        """Compute the fingerprint of the training run.

        Args:
            directory: Directory of the checkpoint file, or None to disable checkpoints.
            initial_state: State before the first iteration.
            plan: Any value whose repr identifies the run's settings.
        """
        self.path, self.initial_state = directory and directory / CHECKPOINT_FILE, initial_state
        digest = hashlib.sha256(initial_state.to_bytes(repr(plan)))
        for training_shard in initial_state.training_shards:
            digest.update(training_shard.transcripts.words.tobytes())
        self.fingerprint = digest.hexdigest()

    def resume(self) -> TrainingState:
        """Return the saved state, or the initial state if the file is missing, damaged or from another run."""
        if self.path and self.path.exists():
            with suppress(InputError), open_array_archive(self.path) as (header, arrays):
                if header["origin"] == self.fingerprint:
                    training_shards = []
                    for index, training_shard in enumerate(self.initial_state.training_shards):
                        shard_arrays = select_by_prefix(str(index), arrays)
                        training_shards.append(
                            replace(
                                training_shard,
                                transforms=shard_arrays.pop("transforms", None),
                                alignment=from_stored_values(Alignment, shard_arrays),
                            )
                        )
                    return TrainingState(
                        unpack_acoustic(self.path, header, arrays),
                        training_shards,
                        SearchWeights(**header["weights"]),
                        header["iterations"],
                    )
        return self.initial_state

    def save(self, state: TrainingState) -> None:
        """Write the checkpoint file, if checkpoints are enabled.

        Args:
            state: State after a whole iteration.
        """
        if self.path:
            write_bytes(self.path, state.to_bytes(self.fingerprint))

    def remove(self) -> None:
        """Delete the checkpoint file, if it exists."""
        if self.path:
            self.path.unlink(missing_ok=True)
