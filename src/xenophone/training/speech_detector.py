"""Training of a neural model's speech detectors on augmented segments of speech and non-speech recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.neural.log_mel import SAMPLE_RATE
from xenophone.acoustic.scorer import compute_log_likelihoods
from xenophone.acoustic.speech_detector import (
    BLOCK_SECONDS,
    DETECTOR_FILE,
    SpeechDetector,
    compute_block_features,
    compute_frontend_checksum,
    pack_speech_detectors,
)
from xenophone.arrays import Bools, Floats
from xenophone.corpora.seeding import create_named_rng
from xenophone.features.channel import change_speed
from xenophone.features.noise import add_noise
from xenophone.files.audio import AudioError, AudioSource, read_audio, read_rate_and_duration
from xenophone.files.errors import InputError
from xenophone.parallel.pool import map_shards
from xenophone.training.neural.augmentation import augment_audio

Sources = Sequence[Sequence[AudioSource]]  # recordings in groups; each group is sampled equally often

SEGMENT_SECONDS = (0.5, 3.0)  # minimum and maximum duration of a training segment
BLOCK_SAMPLES = round(BLOCK_SECONDS * SAMPLE_RATE)
TIMING_EXAMPLE_FACTOR = 3  # the timing front end runs no encoder, so its examples are cheap
HIDDEN_UNITS = 32  # width of the perceptron's hidden layer
WEIGHT_DECAY = 0.01  # L2 regularisation coefficient
MAX_ITERATIONS = 80  # of L-BFGS
SILENCE_FRACTION = 0.05  # of the frames, those most like silence, whose mean is the silence frame
_MIN_PEAK = 1e-3  # amplitude below which a segment counts as silent
_MAX_ATTEMPTS = 20  # consecutive draws of a silent or unreadable segment


def add_speech_detectors(model: Model, speech: Sources, non_speech: Sources, example_count: int) -> Model:
    """Return model with a speech detector for its acoustic model and one for its timing model.

    Args:
        model: A neural model.
        speech: Recordings of speech.
        non_speech: Recordings of music, animals, machines and other audio without speech.
        example_count: Number of training segments, of about 2 s each. Half of them are speech.

    Returns:
        The model, with the detectors among its files.

    Raises:
        InputError: If model is not neural, or a group of recordings is empty or silent.
    """
    if not (speech and non_speech and all(speech) and all(non_speech)):
        raise InputError("Each group of speech and non_speech needs at least one recording. Check the paths.")
    detectors = {}
    for acoustic, factor in (model.acoustic, 1), (model.timing, TIMING_EXAMPLE_FACTOR):
        if acoustic is not None:
            if (checksum := compute_frontend_checksum(acoustic.frontend)) is None:
                raise InputError("A speech detector needs a neural model. Use the output of steps/train_head.py.")
            detectors[checksum] = _train_detector(acoustic, speech, non_speech, factor * example_count)
    return replace(model, files={**model.files, DETECTOR_FILE: pack_speech_detectors(detectors)})


def _train_detector(model: AcousticModel, speech: Sources, non_speech: Sources, example_count: int) -> SpeechDetector:
    make_example = partial(_make_example, model, speech, non_speech)
    examples = list(map_shards(make_example, range(example_count), "analysing", local_only=True))
    features, labels, frames = map(np.concatenate, zip(*examples, strict=True))
    scores = compute_log_likelihoods(model.scorer, frames)
    margins = scores[:, 0] - scores[:, model.speech_state_mask].max(axis=1)
    silence_frame = frames[margins >= np.quantile(margins, 1 - SILENCE_FRACTION)].mean(axis=0)
    return SpeechDetector(*fit_perceptron(features, labels), silence_frame)


def _make_example(
    model: AcousticModel, speech: Sources, non_speech: Sources, index: int
) -> tuple[Floats, Bools, Floats]:
    """Return the features and labels of a segment's labelled blocks, and a sample of its frames."""
    rng, is_speech = create_named_rng("speech detector", index), index % 2 == 0
    length = round(rng.uniform(*SEGMENT_SECONDS) * SAMPLE_RATE)
    samples = (
        _draw_speech(speech, length, rng) if is_speech else _draw_non_speech(non_speech, length + SAMPLE_RATE // 2, rng)
    )
    if rng.random() < 0.6:
        samples = augment_audio(samples, SAMPLE_RATE, rng)
    samples = np.pad(samples, (0, -len(samples) % BLOCK_SAMPLES))
    powers = samples.reshape(-1, BLOCK_SAMPLES).var(axis=1)
    is_labelled = (powers > powers.max() / 30) | (not is_speech)  # the pauses of speech belong to neither class
    if is_speech and rng.random() < 0.4:
        background = np.resize(_draw_non_speech(non_speech, len(samples), rng), len(samples))
        samples = add_noise(samples, background, rng.uniform(0, 15), SAMPLE_RATE)
    gain = 10 ** rng.uniform(-1.7, 0) / np.abs(samples).max()
    frames = model.frontend.compute_features((samples * gain).astype(np.float32))
    inputs = model.frontend.select_detector_columns(frames)
    features = compute_block_features(inputs, model.frontend.to_frame_count(BLOCK_SECONDS))[is_labelled]
    return features, np.full(len(features), is_speech), frames[::5]


def _read_random_segment(sources: Sources, length: int, rng: Generator) -> Floats:
    """Return at most length samples at SAMPLE_RATE that are not silent."""
    for _ in range(_MAX_ATTEMPTS):
        group = sources[int(rng.integers(len(sources)))]
        source = group[int(rng.integers(len(group)))]
        try:
            seconds = read_rate_and_duration(source)[1]
        except AudioError:  # collections of effects include clicks that are shorter than a frame
            continue
        start = source.start + rng.uniform(0, max(0, seconds - length / SAMPLE_RATE))
        segment = replace(source, start=start, end=start + min(seconds, length / SAMPLE_RATE))
        samples = read_audio(segment, SAMPLE_RATE)[0]
        if len(samples) >= BLOCK_SAMPLES and np.ptp(samples) > 2 * _MIN_PEAK:
            return samples
    raise InputError(
        f"{_MAX_ATTEMPTS} random segments in a row were silent or unreadable, the last of {source.location}."
    )


def _draw_speech(sources: Sources, length: int, rng: Generator) -> Floats:
    """Return about length samples around a high-energy block, so that a short segment is never only a pause."""
    samples = _read_random_segment(sources, 10 * SAMPLE_RATE, rng)
    powers = samples[: len(samples) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES).var(axis=1)
    start = max(0, int(rng.choice(np.flatnonzero(powers > powers.max() / 4))) * BLOCK_SAMPLES - length // 2)
    return samples[start : start + length]


def _draw_non_speech(sources: Sources, length: int, rng: Generator) -> Floats:
    if rng.random() < 0.2:
        return _synthesize_tones(length, rng)
    speed = 2 ** rng.uniform(-0.5, 1.0) if rng.random() < 0.5 else 1.0
    samples = change_speed(_read_random_segment(sources, round(length * speed), rng), speed)
    return np.pad(samples, rng.integers(1 + min(SAMPLE_RATE // 2, max(0, length - len(samples))), size=2))


def _synthesize_tones(length: int, rng: Generator) -> Floats:
    """Return a sequence of harmonic tones with random pitch, glide and decay: notes, beeps, sirens and chirps."""
    base_hertz, tone_seconds, glide = 2 ** rng.uniform(7, 12), 2 ** rng.uniform(-3.5, 0), rng.choice([0, 0.5])
    amplitudes = rng.random(10) / np.arange(1, 11) ** rng.uniform(0.5, 3)
    decay, gap_seconds, tones = rng.uniform(0, 4), rng.choice([0, 0.3]), list[Floats]()
    while sum(map(len, tones)) < length:
        progress = np.linspace(0, 1, round(tone_seconds * rng.uniform(0.6, 1.4) * SAMPLE_RATE))
        octaves = rng.uniform(-0.5, 0.5) + glide * np.sin(rng.uniform(0, 7) + rng.uniform(1, 6) * progress)
        hertz = np.outer(base_hertz * 2**octaves, np.arange(1, 11))
        tone = (np.sin(2 * np.pi * hertz.cumsum(axis=0) / SAMPLE_RATE) * (hertz < SAMPLE_RATE / 2)) @ amplitudes
        envelope = np.exp(-decay * progress) * np.minimum(1, 30 * np.minimum(progress, 1 - progress))
        tones.append(np.pad(tone * envelope, (0, round(gap_seconds * rng.random() * SAMPLE_RATE))))
    return np.concatenate(tones)[:length].astype(np.float32)


def fit_perceptron(features: Floats, labels: Bools) -> tuple[Floats, Floats]:
    """Fit a binary classifier with one hidden layer, giving both classes the same total weight.

    Args:
        features: Shape (example_count, feature_count).
        labels: Shape (example_count,).

    Returns:
        The hidden_weights and output_weights of a SpeechDetector.
    """
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-3
    inputs = np.column_stack([(features - mean) / deviation, np.ones(len(features))]).astype(np.float32)
    example_weights = np.where(labels, 0.5 / labels.sum(), 0.5 / (~labels).sum())

    def split_parameters(parameters: Floats) -> tuple[Floats, Floats]:
        hidden_weights, output_weights = np.split(parameters.astype(np.float32), [-HIDDEN_UNITS - 1])
        return hidden_weights.reshape(-1, HIDDEN_UNITS), output_weights

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        hidden_weights, output_weights = split_parameters(parameters)
        hidden = np.maximum(inputs @ hidden_weights, 0)
        log_odds = hidden @ output_weights[:-1] + output_weights[-1]
        loss = example_weights @ np.logaddexp(0, np.where(labels, -log_odds, log_odds))
        errors = (example_weights * (expit(log_odds) - labels)).astype(np.float32)
        hidden_gradient = inputs.T @ (np.outer(errors, output_weights[:-1]) * (hidden > 0))
        gradient = np.concatenate([hidden_gradient.ravel(), errors @ hidden, [errors.sum()]])
        return loss + WEIGHT_DECAY / 2 * parameters @ parameters, gradient + WEIGHT_DECAY * parameters

    initial = create_named_rng("speech detector").normal(0, 0.03, (inputs.shape[1] + 1) * HIDDEN_UNITS + 1)
    fitted = minimize(
        compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", options={"maxiter": MAX_ITERATIONS}
    )
    hidden_weights, output_weights = split_parameters(fitted.x)
    scaled = hidden_weights[:-1] / deviation[:, None]
    return np.vstack([scaled, hidden_weights[-1] - mean @ scaled]), output_weights
