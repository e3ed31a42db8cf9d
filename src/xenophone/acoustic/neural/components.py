"""Components of the neural model: the encoder and hidden layers as a front end, and the output layer as a scorer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, override

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.neural import timing  # noqa: F401 (importing it registers its components)
from xenophone.acoustic.neural.encoders import Encoder
from xenophone.acoustic.neural.head import ResidualConvStack, compute_log_posteriors
from xenophone.acoustic.neural.phonological_features import BLANK, build_feature_matrix
from xenophone.acoustic.scorer import Scorer, ScoringArrays, wrap_score_table
from xenophone.arrays import Floats
from xenophone.components import stored_as
from xenophone.features.frontend import FrontEnd
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.segmentation.levels import compute_speech_band_levels
from xenophone.segmentation.vad import ENCODER_VAD

_SHORT_CLIP_SECONDS = 1.5  # a shorter clip is encoded with its silence, and padded as the encoder requires
_GARBAGE_COST = 1.5  # per frame, relative to the best phone or the blank
_NOISE_COST = 0.1  # per frame, relative to the blank


@dataclass(frozen=True)
class NeuralFrontEnd(FrontEnd, type_name="neural/frontend"):
    """A front end whose frames are a hidden vector, the input projection that it derives from, and the level in dB.

    Attributes:
        encoder: The frozen pretrained encoder.
        conv_stack: The hidden layers on the encoder's output.
        rate: Sample rate in Hz, which is always set to the encoder's.
    """

    encoder: Encoder
    conv_stack: ResidualConvStack = field(metadata=stored_as("trunk"))
    rate: int = 0

    def __post_init__(self) -> None:
        """Set rate to the encoder's sample rate."""
        object.__setattr__(self, "rate", self.encoder.sample_rate)

    @property
    @override
    def shift(self) -> int:
        return self.encoder.frame_shift

    @property
    @override
    def width(self) -> int:
        return 2 * len(self.conv_stack.offset) + 1

    @override
    def compute_features(self, samples: Floats) -> Floats:
        return self.analyse_with_layers(
            lambda encoded: self.prepend_hidden(self.conv_stack.project_input(encoded)), samples
        )

    def prepend_hidden(self, projected: Floats) -> Floats:
        """Apply the residual blocks, and retain their input.

        Args:
            projected: The input projection in the first columns, shape (frame_count, column_count).

        Returns:
            The hidden vectors followed by projected, shape (frame_count, stack_width + column_count).
        """
        return np.hstack([self.conv_stack.apply_blocks(projected[:, : len(self.conv_stack.offset)]), projected])

    def analyse_with_layers(self, apply_layers: Callable[[Floats], Floats], samples: Floats) -> Floats:
        """Encode the speech in a clip and apply a function to the encoder's output.

        Long silences are not encoded. Their frames repeat the preceding encoded frame, or the first one.

        Args:
            apply_layers: Maps the encoder's output for one window to an array with a row for each frame.
            samples: Mono audio at rate, shape (sample_count,).

        Returns:
            A row for each frame: the output of apply_layers, then the level in dB.
        """
        levels = compute_speech_band_levels(samples, self.rate, self.shift)
        short_frame_count = self.to_frame_count(_SHORT_CLIP_SECONDS)
        is_encoded = ENCODER_VAD.detect_speech(levels, self.shift / self.rate) | (len(levels) < short_frame_count)
        speech = samples[np.repeat(is_encoded, self.shift)[: len(samples)]]
        if is_encoded.sum() < short_frame_count:
            speech = np.pad(speech, (0, round(self.encoder.short_clip_padding_seconds * self.rate)))
        windows = self.encoder.encode_windows(speech)
        outputs = np.concatenate([apply_layers(encoded)[valid_range] for encoded, valid_range in windows])
        return np.column_stack([outputs[np.maximum(is_encoded.cumsum() - 1, 0)], levels]).astype(np.float32, copy=False)

    @override
    def compute_levels(self, frames: Floats) -> Floats:
        return frames[:, -1]

    @override
    def select_spectral_columns(self, frames: Floats) -> Floats:
        return np.column_stack([frames[:, : len(self.conv_stack.offset)], self.compute_levels(frames)])

    @override
    def select_detector_columns(self, frames: Floats) -> Floats:
        return frames[:, len(self.conv_stack.offset) :]

    @override
    def to_boundary_seconds(self, frame: float) -> float:
        return max(frame - 0.5 + self.encoder.frame_offset / self.shift, 0) * (self.shift / self.rate)


@dataclass(frozen=True)
class PhoneScorer(Scorer, type_name="neural/scorer"):
    """A CTC output layer, with one state for each speech phone after those of NON_SPEECH. Silence is the blank.

    Training adds each phone's log frequency to its score, so the scores alone favour no language's common phones.

    Attributes:
        feature_names: Names of the phonological features.
        feature_vectors: Output vector of each feature with its bias last, shape (feature_count, width + 1).
        vectors: Output vectors of the blank and the speech phones, shape (1 + speech_phone_count, width + 1).
        blank_cost: Subtracted from the blank's score in each frame, since the blank dominates on unfamiliar phones.
    """

    describes_phones: ClassVar[bool] = True

    feature_names: tuple[str, ...] = field(metadata=stored_as("traits"))
    feature_vectors: Floats = field(metadata=stored_as("trait_vectors"))
    vectors: Floats
    blank_cost: float = 0.0

    @property
    @override
    def state_count(self) -> int:
        return len(NON_SPEECH) + len(self.vectors) - 1

    def embed_phones(self, phones: Sequence[str]) -> Floats:
        """Compute output vectors from phonological features.

        Args:
            phones: IPA phones, or BLANK.

        Returns:
            The vectors with their biases last, shape (len(phones), width + 1).
        """
        return build_feature_matrix(phones, self.feature_names) @ self.feature_vectors.astype(np.float32)

    @override
    def extend_phone_set(self, phones: Sequence[str]) -> PhoneScorer:
        return replace(self, vectors=np.vstack([self.vectors, self.embed_phones(phones)]))

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        scores = compute_log_posteriors(frames[:, : self.vectors.shape[1] - 1], self.vectors)
        scores[:, 0] -= self.blank_cost
        blank, garbage = scores[:, :1], scores.max(axis=1, keepdims=True) - _GARBAGE_COST
        return wrap_score_table(np.hstack([blank, garbage, blank - _NOISE_COST, scores[:, 1:]]))

    @override
    def has_shape(self, state_count: int, feature_dim: int) -> bool:
        shapes = self.feature_vectors.shape, self.vectors.shape[1:]
        vector_dim = feature_dim // 2 + 1  # the hidden vector is half of a frame without its level, and a bias follows
        return self.state_count == state_count and shapes == ((len(self.feature_names), vector_dim), (vector_dim,))


def build_neural_model(
    frontend: NeuralFrontEnd,
    feature_names: Sequence[str],
    feature_vectors: Floats,
    phones: Sequence[str],
    blank_cost: float,
) -> AcousticModel:
    """Assemble a CTC acoustic model.

    Args:
        frontend: The encoder and hidden layers.
        feature_names: Names of the phonological features.
        feature_vectors: Output vector of each feature, shape (feature_count, width + 1). It is stored in float16.
        phones: Speech phones that the model decodes when no language is given.
        blank_cost: Subtracted from the blank's score in each frame.

    Returns:
        The acoustic model.
    """
    scorer = PhoneScorer(tuple(feature_names), feature_vectors.astype(np.float16), np.empty(0), blank_cost)
    scorer = replace(scorer, vectors=scorer.embed_phones([BLANK, *phones]))
    return AcousticModel.create_context_free(frontend, [*NON_SPEECH, *phones], scorer, blank=True)
