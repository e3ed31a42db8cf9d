"""Writes a data directory whose recordings are computed from those of another."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.tools import write_derived_data_dir
from xenophone.features.channel import prevent_clipping
from xenophone.files.atomic import use_staging_directory
from xenophone.files.audio import AudioError, AudioSource, write_audio
from xenophone.files.errors import InputError, format_located_message, raise_problems
from xenophone.files.paths import is_at_or_under
from xenophone.parallel.pool import map_shards

AUDIO_DIRECTORY_NAME = "simulated_audio"
SHARD_SIZE = 32  # utterances

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DerivedUtterance:
    """An utterance whose audio is yet to be computed.

    Attributes:
        utterance: The new utterance, which still refers to its source's audio.
        compute_audio: Returns the new samples and their sample rate in Hz.
        keep_on_failure: Whether to write the utterance with its source's audio if that is unreadable.
    """

    utterance: Utterance
    compute_audio: Callable[[], tuple[Floats, int]]
    keep_on_failure: bool = True


def format_audio_name(index: int) -> str:
    """Return the file name for the utterance at `index`. An id may contain any character, so it is not used."""
    return f"{index:07d}.wav"


def _write_shard(audio_directory: Path, shard: Sequence[tuple[int, DerivedUtterance]]) -> list[str]:
    """Write each item's audio, and return its error message or an empty string."""
    failures = []
    for index, item in shard:
        try:
            samples, sample_rate = item.compute_audio()
            write_audio(audio_directory / format_audio_name(index), prevent_clipping(samples), sample_rate)
            failures.append("")
        except AudioError as error:
            failures.append(f"{item.utterance.id}: {error}")
    return failures


def derive_data_dir(input_directory: Path, output_directory: Path, items: Sequence[DerivedUtterance]) -> None:
    """Compute the audio of derived utterances, and write them as a data directory.

    An utterance whose audio is unreadable is logged. With `keep_on_failure` it retains that audio, so that scoring
    still counts it.

    Args:
        input_directory: The data directory from which the utterances derive.
        output_directory: The data directory to write.
        items: The utterances to compute.

    Raises:
        InputError: If `output_directory` contains the input's audio or data that no simulation wrote, or no audio is
            readable.
    """
    audio_directory = output_directory.resolve() / AUDIO_DIRECTORY_NAME
    if any(is_at_or_under(item.utterance.audio.location, str(audio_directory)) for item in items):
        raise InputError(
            format_located_message(
                output_directory, None, "contains this step's input. Choose another output directory."
            )
        )
    if (output_directory / "wav.scp").exists() and not audio_directory.is_dir():
        message = "is a data directory that no simulation wrote. Choose another output directory, or delete it."
        raise InputError(format_located_message(output_directory, None, message))
    indexed_items = list(enumerate(items))
    shards = [indexed_items[start : start + SHARD_SIZE] for start in range(0, len(items), SHARD_SIZE)]
    with use_staging_directory(audio_directory) as staging_directory:
        results = map_shards(partial(_write_shard, staging_directory), shards, "Simulating")
        failures = [failure for shard in results for failure in shard]
        if all(failures):
            raise_problems(["No audio could be read.", *failures])
    for failure in filter(None, failures):
        logger.warning("Not simulated: %s", failure)
    utterances = [
        item.utterance
        if failure
        else replace(
            item.utterance, audio=AudioSource(str(audio_directory / format_audio_name(index))), file_and_channel=None
        )
        for (index, item), failure in zip(indexed_items, failures, strict=True)
        if item.keep_on_failure or not failure
    ]
    write_derived_data_dir([input_directory], output_directory, utterances)
