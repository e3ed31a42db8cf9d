"""Estimates the SNR of each utterance of a data directory."""

import logging
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.features.snr import estimate_snr
from xenophone.files.atomic import write_lines
from xenophone.files.audio import AudioError, read_audio
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_lines
from xenophone.parallel.pool import map_shards

_UTTERANCES_PER_TASK = 64

logger = logging.getLogger(__name__)


def _estimate_snrs(utterances: Sequence[Utterance]) -> dict[str, float]:
    estimates = {}
    for utterance in utterances:
        try:
            if (snr := estimate_snr(*read_audio(utterance.audio))) is None:
                raise AudioError("the audio is silent.")
            estimates[utterance.id] = snr
        except AudioError as error:
            logger.warning("No SNR for %s: %s", utterance.id, error)
    return estimates


def write_utt2snr(data_directory: Path, output_path: Path) -> None:
    """Write each utterance's estimated SNR in dB. Silent and unreadable ones are skipped with a warning.

    Args:
        data_directory: The data directory.
        output_path: The utt2snr file to write.

    Raises:
        InputError: If no utterance has an estimate.
    """
    utterances = read_data_dir(data_directory)
    batches = [
        utterances[start : start + _UTTERANCES_PER_TASK] for start in range(0, len(utterances), _UTTERANCES_PER_TASK)
    ]
    estimates = {key: snr for batch in map_shards(_estimate_snrs, batches, "SNR") for key, snr in batch.items()}
    if not estimates:
        raise InputError(
            format_located_message(data_directory, None, "no utterance has readable audio. Check wav.scp.")
        )
    write_lines(output_path, (f"{key} {snr:.1f}" for key, snr in estimates.items()))
    logger.info("Median SNR %.1f dB over %d utterances.", median(estimates.values()), len(estimates))


def read_utt2snr(path: Path) -> dict[str, float]:
    """Read an utt2snr file.

    Args:
        path: The file.

    Returns:
        The SNR in dB of each utterance id.

    Raises:
        InputError: If a line is not an id and a number.
    """
    estimates = {}
    for line_number, line in read_lines(path):
        try:
            key, snr = line.split()
            estimates[key] = float(snr)
        except ValueError:
            raise InputError(
                format_located_message(path, line_number, "expected an id and a number. Run estimate_snr.py.")
            ) from None
    return estimates
