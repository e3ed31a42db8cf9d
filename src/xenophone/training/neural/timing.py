"""Training of a timing model on the phone boundaries from a teacher model."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.neural.log_mel import SAMPLE_RATE
from xenophone.acoustic.neural.timing import compute_spectrogram
from xenophone.alignment.aligner import Aligner, pronounce_transcripts
from xenophone.alignment.path_reader import AlignmentInput
from xenophone.alignment.result import UNKNOWN
from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.feature_extraction import extract_sample_features, format_audio_error
from xenophone.files.audio import AudioError, read_audio
from xenophone.files.errors import InputError, format_located_message
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import get_job_count, map_shards
from xenophone.parallel.progress import show_progress
from xenophone.training.neural.timing_examples import TimedClip
from xenophone.training.neural.timing_settings import TimingSettings

logger = logging.getLogger(__name__)

_MAX_UTTERANCE_SECONDS = 30.0  # longer utterances are skipped
_DISCARDED_FRACTION = 0.1  # of each language's utterances, those with the lowest alignment scores
_LOG_INTERVAL_UPDATES = 500


def train_timing(teacher: Model, data_directory: Path, settings: TimingSettings) -> Model:
    """Train a timing model.

    Args:
        teacher: Model that aligns the training data.
        data_directory: Data directory with transcripts.
        settings: Architecture and hyperparameters.

    Returns:
        A model that can align alone, or serve as another model's `timing`.

    Raises:
        InputError: If PyTorch is missing, or no utterance can be aligned.
    """
    if not find_spec("torch"):
        raise InputError("Training a timing model needs PyTorch. Install it with: pip install 'xenophone[train]'")
    import torch

    from xenophone.training.neural.timing_trainer import TimingTrainer

    if not (clips_by_language := align_clips(teacher, read_data_dir(data_directory))):
        message = (
            f"no utterance of under {_MAX_UTTERANCE_SECONDS:.0f} s could be aligned. "
            "Check the transcripts and the teacher."
        )
        raise InputError(format_located_message(data_directory, None, message))
    torch.set_num_threads(get_job_count())
    trainer = TimingTrainer(clips_by_language, settings)
    interval_starts = range(0, settings.updates, _LOG_INTERVAL_UPDATES)
    for first_update in show_progress(interval_starts, len(interval_starts), "Training"):
        loss = np.mean(
            [trainer.train_batch() for _ in range(min(_LOG_INTERVAL_UPDATES, settings.updates - first_update))]
        )
        logger.info("Update %d: loss %.3f per frame.", trainer.update_count, loss)
    return Model(trainer.export_model(), Lang("", {}))


def attach_timing_model(model: Model, timing_directory: Path) -> Model:
    """Add a timing model to a model.

    Args:
        model: Model to extend.
        timing_directory: Model directory of the timing model.

    Returns:
        The model with its `timing` replaced.

    Raises:
        InputError: If timing_directory does not contain a timing model.
    """
    if not (timing := Model.load(timing_directory).acoustic).scorer.describes_phones or timing.tree.blank:
        raise InputError(
            format_located_message(timing_directory, None, "not a timing model. Make one with steps/train_timing.py.")
        )
    return replace(model, timing=timing)


def align_clips(teacher: Model, utterances: Sequence[Utterance]) -> list[list[TimedClip]]:
    """Align utterances with the teacher, and discard each language's worst-scoring ones.

    Args:
        teacher: Model that aligns the training data.
        utterances: Transcribed utterances. Unreadable or overlong ones, and those with unknown words, are skipped.

    Returns:
        The clips of each language that has any.
    """
    teacher, entries = pronounce_transcripts(teacher, [utterance.words or () for utterance in utterances])
    aligner, by_language = Aligner.build(teacher, strict=True), defaultdict(list)
    for utterance in utterances:
        if {entries[word].status for word in utterance.words or () if word in entries}.isdisjoint([UNKNOWN]):
            by_language[utterance.language].append(utterance)
    clips_by_language = []
    for language in show_progress(sorted(by_language), len(by_language), "Aligning"):
        examples = [
            example
            for example in map_shards(partial(_read_utterance, aligner), by_language[language], local_only=True)
            if example
        ]
        aligned_pairs = zip(
            aligner.align([item for item, _ in examples], entries), (mel for _, mel in examples), strict=True
        )
        ranked = sorted((pair for pair in aligned_pairs if pair[0].words), key=lambda pair: pair[0].score)
        clips_by_language.append(
            [
                TimedClip.from_alignment(mel, aligned)
                for aligned, mel in ranked[int(_DISCARDED_FRACTION * len(ranked)) :]
            ]
        )
    return [clips for clips in clips_by_language if clips]


def _read_utterance(aligner: Aligner, utterance: Utterance) -> tuple[AlignmentInput, Floats] | None:
    try:
        samples = read_audio(utterance.audio, SAMPLE_RATE)[0]
        analysis = extract_sample_features(samples, SAMPLE_RATE, aligner.model.frontend)
    except AudioError as error:
        logger.warning("Skipped %s", format_audio_error(utterance.audio, error))
        return None
    item = AlignmentInput(analysis, utterance.words or (), utterance.speaker)
    return (
        (item, compute_spectrogram(samples).astype(np.float16))
        if analysis.duration_seconds < _MAX_UTTERANCE_SECONDS
        else None
    )
