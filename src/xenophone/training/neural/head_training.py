"""Training of a head from encoded corpora to a model directory, with checkpoints for resuming."""

import hashlib
import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.acoustic.neural.components import NeuralFrontEnd, build_neural_model
from xenophone.acoustic.neural.encoders import Encoder
from xenophone.acoustic.training_record import build_training_record
from xenophone.corpora.datadir import read_data_dir
from xenophone.files.atomic import replace_file
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import get_job_count
from xenophone.parallel.progress import show_progress
from xenophone.phonetics.symbols import strip_tone
from xenophone.training.neural.encoded import read_encoded_clips
from xenophone.training.neural.examples import EncodedCorpus
from xenophone.training.neural.settings import HeadSettings

if TYPE_CHECKING:
    from xenophone.training.neural.trainer import HeadTrainer

CHECKPOINT_FILE = ".checkpoint.pt"
# Chosen on languages that the shipped head was not trained on.
BLANK_COST = 4.0
SEARCH_WEIGHTS = SearchWeights(lm_weight=1.4, word_penalty=-0.5, tolerance=2.4, phone_weight=1.0, beam=1.6)

_CHECKPOINT_INTERVAL_UPDATES = 500  # also the interval between log lines
_MIN_CORPUS_FRACTION = 0.2  # a phone in this fraction of the corpora is in the language-independent phone set

logger = logging.getLogger(__name__)


def train_head(
    data_directories: Sequence[Path],
    lang_directories: Sequence[Path],
    encoded_directories: Sequence[Path],
    output_directory: Path,
    settings: HeadSettings,
) -> None:
    """Train a head and save the model, resuming from a checkpoint of the same inputs and settings.

    Args:
        data_directories: Data directory of each corpus.
        lang_directories: Lang directory of each corpus.
        encoded_directories: Encoder outputs of each corpus.
        output_directory: Model directory to write.
        settings: Architecture and hyperparameters.

    Raises:
        InputError: If PyTorch is missing, the three lists are empty or differ in length, the corpora were encoded
            differently, or a corpus has no usable clip.
    """
    if not find_spec("torch"):
        raise InputError("Training a head needs PyTorch. Install it with: pip install 'xenophone[train]'")
    import torch

    from xenophone.training.neural.trainer import HeadTrainer

    torch.set_num_threads(get_job_count())
    encoder, corpora = _read_corpora(data_directories, lang_directories, encoded_directories)
    trainer, checkpoint = HeadTrainer(corpora, settings), output_directory / CHECKPOINT_FILE
    fingerprint = _compute_fingerprint(encoder, corpora, settings)
    if (
        checkpoint.exists()
        and (state := torch.load(checkpoint, trainer.device, weights_only=True))["origin"] == fingerprint
    ):
        trainer.restore_state(state)
        logger.info("Resuming from update %d.", trainer.update_count)
    interval_starts = range(trainer.update_count, settings.updates, _CHECKPOINT_INTERVAL_UPDATES)
    for first_update in show_progress(interval_starts, len(interval_starts), "Training"):
        start_time = time.monotonic()
        loss = np.mean(
            [trainer.train_batch() for _ in range(min(_CHECKPOINT_INTERVAL_UPDATES, settings.updates - first_update))]
        )
        logger.info(
            "Update %d: loss %.3f per phone, %.0f s.", trainer.update_count, loss, time.monotonic() - start_time
        )
        with replace_file(checkpoint) as temporary_path:
            torch.save(trainer.get_state() | {"origin": fingerprint}, temporary_path)
    record = build_training_record(
        encoder.name, [(directory.name, read_data_dir(directory)) for directory in data_directories]
    )
    replace(build_trained_model(trainer, encoder), files=record).save(output_directory)
    checkpoint.unlink()


def build_trained_model(trainer: HeadTrainer, encoder: Encoder) -> Model:
    """Assemble a language-independent model from a trained head.

    Args:
        trainer: Trainer with the head's weights.
        encoder: Encoder that the head was trained on.

    Returns:
        A model with an empty lang and the phones that occur in enough of the corpora.
    """
    corpus_counts = Counter(phone for corpus in trainer.corpora for phone in set(map(strip_tone, corpus.phones[1:])))
    phones = sorted(
        phone for phone, count in corpus_counts.items() if count >= _MIN_CORPUS_FRACTION * len(trainer.corpora)
    )
    conv_stack, feature_vectors = trainer.export_weights()
    acoustic = build_neural_model(
        NeuralFrontEnd(encoder, conv_stack), trainer.feature_names, feature_vectors, phones, BLANK_COST
    )
    return Model(acoustic, Lang("", {}), weights=SEARCH_WEIGHTS)


def _read_corpora(
    data_directories: Sequence[Path], lang_directories: Sequence[Path], encoded_directories: Sequence[Path]
) -> tuple[Encoder, list[EncodedCorpus]]:
    if not len(data_directories) == len(lang_directories) == len(encoded_directories) > 0:
        raise InputError("Give a data, a lang and an encoded directory for each corpus, in the same order.")
    encoders, corpora = [], []
    for data_directory, lang_directory, directory in zip(
        data_directories, lang_directories, encoded_directories, strict=True
    ):
        encoder, clips = read_encoded_clips(directory)
        encoders.append(encoder)
        if encoder != encoders[0]:
            raise InputError(
                f"{directory} and {encoded_directories[0]} come from different encoders or layers. Encode them alike."
            )
        corpora.append(EncodedCorpus.from_data_directory(data_directory, Lang.load(lang_directory), clips))
    return encoders[0], corpora


def _compute_fingerprint(encoder: Encoder, corpora: Sequence[EncodedCorpus], settings: HeadSettings) -> str:
    digest = hashlib.sha256(
        repr((encoder.checksum, encoder.layers, settings, [corpus.phones for corpus in corpora])).encode()
    )
    for corpus in corpora:
        for clip, labels in zip(corpus.clips, corpus.labels, strict=True):
            digest.update(clip.quantised_frames[len(clip.quantised_frames) // 2].tobytes() + labels.tobytes())
    return digest.hexdigest()
