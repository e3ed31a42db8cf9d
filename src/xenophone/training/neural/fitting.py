"""Fine-tuning of the neural model on a few minutes of transcribed speech, using only numpy.

The encoder and the input projection are frozen. The residual blocks are updated with a small learning rate, and the
vector of each phone or letter is updated freely, independently of its phonological features.
"""

import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.neural.components import NeuralFrontEnd, PhoneScorer
from xenophone.acoustic.neural.head import compute_log_posteriors, compute_rms, normalise_rms, splice_frames
from xenophone.arrays import Floats, Ints
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.seeding import create_named_rng
from xenophone.features.frontend import FrontEnd
from xenophone.files.audio import AudioError, read_audio
from xenophone.files.errors import InputError
from xenophone.parallel.pool import map_shards
from xenophone.parallel.progress import show_progress
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.training.neural.augmentation import augment_audio
from xenophone.training.neural.ctc import compute_ctc_occupancies
from xenophone.training.neural.examples import estimate_log_priors, pronounce_transcript

PROGRESS_INTERVAL_SECONDS = 15.0  # between log lines, where there is no terminal for a progress bar

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class FittingSettings:
    """Hyperparameters of fine-tuning."""

    augmented_copy_count: int = 1  # maximum augmented copies of each recording
    augmentation_limit_seconds: float = 1200  # no further copies are encoded beyond this total duration
    epoch_count: int = 6  # each epoch uses one copy of each recording
    min_updates: int = 60  # on small data, up to three times epoch_count epochs are run to approach this
    batch_frames: int = 1000  # approximate encoder frames per batch
    block_learning_rate: float = 4e-3  # peak rate for the residual blocks
    vector_learning_rate: float = 0.02  # peak rate for the phone vectors
    dropout: float = 0.15  # probability within the blocks; input frames are dropped at half of it
    blank_cost: float = 2.0  # an upper bound: a fitted head overpredicts the blank less than an unfitted one


class HeadParameters(NamedTuple):
    """The fine-tuned parameters, or their gradients."""

    up_projections: Floats  # (block_count, 3 * width, inner_width)
    up_biases: Floats  # (block_count, inner_width)
    down_projections: Floats  # (block_count, inner_width, width)
    vectors: Floats  # (1 + phone_count, width + 1) for the blank, then the phones of the transcripts


class ProjectedClips(dict[str, list[Floats]]):
    """Maps an utterance id to its copies after the input projection, with frame levels as the last column.

    The first copy is not augmented.
    """

    def compute_frames(self, frontend: FrontEnd, utterance_id: str) -> Floats:
        """Compute an utterance's features without running the encoder again.

        Args:
            frontend: Neural front end with the encoder and input projection that produced the clips.
            utterance_id: Utterance to compute.

        Returns:
            The features that frontend computes from the audio, except next to silences; shape (frame_count, width).
        """
        assert isinstance(frontend, NeuralFrontEnd)
        return frontend.prepend_hidden(self[utterance_id][0].astype(np.float32))


def is_neural(model: Model) -> bool:
    """Check whether a model has a neural phone scorer.

    Args:
        model: Any model.

    Returns:
        True if `fit_head` can fine-tune it.
    """
    return isinstance(model.acoustic.scorer, PhoneScorer)


def encode_clips(
    frontend: FrontEnd,
    utterances: Sequence[Utterance],
    settings: FittingSettings = FittingSettings(),  # noqa: B008
) -> ProjectedClips:
    """Run the encoder, which dominates the cost of fine-tuning, on utterances and their augmented copies.

    Args:
        frontend: Neural front end.
        utterances: Utterances to encode. Unreadable ones are skipped with a warning.
        settings: Limits on the augmented copies.

    Returns:
        The clips, in float16.
    """
    assert isinstance(frontend, NeuralFrontEnd)

    def encode_copy(copy_index: int, utterance: Utterance) -> Floats | AudioError:
        try:
            samples = read_audio(utterance.audio, frontend.rate)[0]
        except AudioError as error:
            return error  # a cluster's worker cannot warn the user
        samples = (
            augment_audio(samples, frontend.rate, create_named_rng(utterance.id, copy_index)) if copy_index else samples
        )
        return frontend.analyse_with_layers(frontend.conv_stack.project_input, samples).astype(np.float16)

    clips, frame_count = ProjectedClips(), 0
    for copy_index in range(settings.augmented_copy_count + 1):
        readable = [utterance for utterance in utterances if not copy_index or utterance.id in clips]
        for utterance, clip in zip(
            readable, map_shards(partial(encode_copy, copy_index), readable, "Encoding"), strict=True
        ):
            if isinstance(clip, AudioError):
                logger.warning("%s It is skipped.", clip)
            else:
                clips.setdefault(utterance.id, []).append(clip)
                frame_count += len(clip)
        if frame_count > frontend.to_frame_count(settings.augmentation_limit_seconds):
            break
    return clips


def fit_head(
    model: Model,
    utterances: Sequence[Utterance],
    settings: FittingSettings = FittingSettings(),  # noqa: B008
    clips: ProjectedClips | None = None,
) -> Model:
    """Fine-tune a neural model's head with the CTC loss.

    Args:
        model: Neural model, whose lang provides the pronunciations.
        utterances: Transcribed utterances. Those with a word that has no pronunciation are skipped.
        settings: Hyperparameters.
        clips: Output of `encode_clips` for the utterances, or None to encode them here.

    Returns:
        The fine-tuned model.

    Raises:
        InputError: If no readable utterance has a transcript that can be pronounced.
    """
    clips = encode_clips(model.acoustic.frontend, utterances, settings) if clips is None else clips
    pronunciations = {
        u.id: pronunciation
        for u in utterances
        if u.id in clips and (pronunciation := pronounce_transcript(u.words or (), model.lang))
    }
    if not pronunciations:
        raise InputError("No recording has a transcript that can be pronounced, so there is nothing to learn from.")
    phones = sorted({phone for pronunciation in pronunciations.values() for phone in pronunciation})
    model = model.extend_phone_set(phones)
    frontend, scorer = model.acoustic.frontend, model.acoustic.scorer
    assert isinstance(frontend, NeuralFrontEnd) and isinstance(scorer, PhoneScorer)
    rows = [0, *(model.acoustic.phone_indices[phone] - len(NON_SPEECH) + 1 for phone in phones)]
    labels = [np.searchsorted(phones, pronunciation) + 1 for pronunciation in pronunciations.values()]
    conv_stack = frontend.conv_stack.cast_weights(np.float32)
    parameters = HeadParameters(
        conv_stack.up_projections, conv_stack.bias, conv_stack.down_projections, scorer.vectors[rows]
    )
    _optimise_parameters(
        parameters, conv_stack.dilations, [clips[utterance_id] for utterance_id in pronunciations], labels, settings
    )
    vectors = scorer.vectors.copy()
    vectors[rows] = parameters.vectors
    frontend = replace(frontend, conv_stack=conv_stack.cast_weights(np.float16))
    scorer = replace(scorer, vectors=vectors, blank_cost=min(scorer.blank_cost, settings.blank_cost))
    return replace(model, acoustic=replace(model.acoustic, frontend=frontend, scorer=scorer))


def _optimise_parameters(
    parameters: HeadParameters,
    dilations: Sequence[int],
    clips: list[list[Floats]],
    labels: Sequence[Ints],
    settings: FittingSettings,
) -> None:
    """Update parameters in place with Adam, computing the gradients of a batch's clips in parallel."""
    log_priors, rng = estimate_log_priors(labels, len(parameters.vectors)), create_named_rng("fitting")
    batch_size = max(2, round(settings.batch_frames / np.mean([len(copies[0]) for copies in clips])))
    epoch_count = max(
        settings.epoch_count, min(3 * settings.epoch_count, settings.min_updates * batch_size // len(labels))
    )
    order = np.concatenate([rng.permutation(len(labels)) for _ in range(epoch_count)])
    batches = [range(start, min(start + batch_size, len(order))) for start in range(0, len(order), batch_size)]
    first_moments, second_moments = ([np.zeros_like(values) for values in parameters] for _ in range(2))
    learning_rates = (settings.block_learning_rate,) * 3 + (settings.vector_learning_rate,)

    def compute_clip_gradient(position: int) -> HeadParameters:
        copies = clips[index := order[position]]
        projected = copies[(position // len(labels) + index) % len(copies)][:, :-1].astype(np.float32)
        dropout_rng = create_named_rng("fitting", position)
        return compute_gradient(
            parameters, dilations, projected, labels[index], log_priors, settings.dropout, dropout_rng
        )[1]

    last_report_time, has_terminal = time.monotonic(), sys.stderr and sys.stderr.isatty()
    for step, batch in enumerate(show_progress(batches, len(batches), "Fine-tuning"), 1):
        if not has_terminal and time.monotonic() - last_report_time >= PROGRESS_INTERVAL_SECONDS:
            logger.info("Fitting: update %d of %d.", step, len(batches))
            last_report_time = time.monotonic()
        progress = step / (len(batches) + 1)
        rate_scale = min(progress / 0.1, (1 - progress) / 0.9) * (1 - 0.98**step) ** 0.5 / (1 - 0.9**step)
        clip_gradients = zip(*map_shards(compute_clip_gradient, batch, local_only=True), strict=True)
        for values, first_moment, second_moment, learning_rate, (total, *others) in zip(
            parameters, first_moments, second_moments, learning_rates, clip_gradients, strict=True
        ):
            for other in others:
                total += other
            first_moment += 0.1 * (total - first_moment)
            second_moment += 0.02 * (total * total - second_moment)
            values -= (rate_scale * learning_rate) * first_moment / (np.sqrt(second_moment) + 1e-6)


def compute_gradient(
    parameters: HeadParameters,
    dilations: Sequence[int],
    state: Floats,
    labels: Ints,
    log_priors: Floats,
    dropout: float,
    rng: np.random.Generator,
) -> tuple[float, HeadParameters]:
    """Compute one clip's CTC loss and its gradient.

    Args:
        parameters: Current parameters.
        dilations: Dilation of each block, in frames.
        state: Output of the input projection, shape (frame_count, width).
        labels: Indices into parameters.vectors, shape (label_count,).
        log_priors: Added to the symbols' scores, shape (symbol_count,).
        dropout: Dropout probability.
        rng: Random number generator.

    Returns:
        The loss, and its gradient with respect to parameters.
    """
    state = state * (rng.random((len(state), 1)) >= dropout / 2)
    activations = []
    for dilation, up_projection, bias, down_projection in zip(dilations, *parameters[:3], strict=True):
        context = splice_frames(normalise_rms(state), dilation)
        inner = context @ up_projection + bias
        gate = ((inner > 0) & (rng.random(inner.shape, np.float32) >= dropout)) * state.dtype.type(1 / (1 - dropout))
        inner *= gate
        activations.append((state, context, gate, inner))
        state = state + inner @ down_projection
    hidden = normalise_rms(state)
    posteriors = np.exp(compute_log_posteriors(hidden, parameters.vectors, log_priors))
    loss, occupancies = compute_ctc_occupancies(posteriors, labels)
    error = posteriors - occupancies
    gradients = HeadParameters(*map(np.empty_like, parameters))
    gradients.vectors[:] = np.column_stack([error.T @ hidden, error.sum(axis=0)])
    error = _backpropagate_normalisation(error @ parameters.vectors[:, :-1], state)
    for block, (state, context, gate, inner) in reversed(list(enumerate(activations))):
        inner_error = error @ parameters.down_projections[block].T * gate
        np.matmul(inner.T, error, out=gradients.down_projections[block])
        np.matmul(context.T, inner_error, out=gradients.up_projections[block])
        gradients.up_biases[block] = inner_error.sum(axis=0)
        if block:
            dilation = dilations[block]
            left_error, centre_error, right_error = np.hsplit(inner_error @ parameters.up_projections[block].T, 3)
            centre_error[:-dilation] += left_error[dilation:]
            centre_error[dilation:] += right_error[:-dilation]
            error += _backpropagate_normalisation(centre_error, state)
    return loss, gradients


def _backpropagate_normalisation(error: Floats, state: Floats) -> Floats:
    """Convert a gradient with respect to the RMS-normalised state into one with respect to state."""
    rms = compute_rms(state)
    return (error - state * (np.mean(error * state, axis=1, keepdims=True) / rms**2)) / rms
