"""The timing model: a small network that scores the start, middle and end of any phone in frames of 10 ms.

CTC emits each phone at an arbitrary frame, so the aligner uses this model instead. Its input is a spectrogram with a
fixed rate and frame shift, not an encoder's output, so one timing model serves every encoder. It ignores tones.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import ClassVar, override

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.neural.head import ResidualConvStack, splice_frames
from xenophone.acoustic.neural.log_mel import BAND_COUNT, HOP_SAMPLES, SAMPLE_RATE, compute_log_mel
from xenophone.acoustic.neural.phonological_features import BLANK, build_feature_matrix
from xenophone.acoustic.scorer import Scorer, ScoringArrays, wrap_score_table
from xenophone.acoustic.tree import MAX_STATES_PER_PHONE
from xenophone.arrays import Floats
from xenophone.components import stored_as
from xenophone.features.cepstral.cepstra import build_dct_matrix
from xenophone.features.cepstral.settings import MfccSettings
from xenophone.features.frontend import FrontEnd
from xenophone.phonetics.symbols import NON_SPEECH, strip_tone

DECIBELS_PER_UNIT = 40.0  # of `compute_log_mel`
CEPSTRUM_COUNT = 13

_WINDOW_FRAMES = 6000  # analysed at once
_CONTEXT_FRAMES = 50  # on each side of a window; their output is discarded
_DYNAMIC_RANGE = 70 / DECIBELS_PER_UNIT  # below the peak
_NOISE_COST = 0.5  # per frame, relative to silence
_ACOUSTIC_SCALE = 0.2
_BOUNDARY_WEIGHT = 1.0


def compute_spectrogram(samples: Floats) -> Floats:
    """Compute a log-mel spectrogram at full scale, to avoid the floor of `compute_log_mel`, and restore its level.

    Args:
        samples: Mono audio at SAMPLE_RATE, shape (sample_count,).

    Returns:
        The spectrogram in units of DECIBELS_PER_UNIT, shape (frame_count, BAND_COUNT).
    """
    peak = np.abs(samples).max(initial=1e-6)
    return np.ascontiguousarray(compute_log_mel(samples / peak).T) + np.float32(20 * np.log10(peak) / DECIBELS_PER_UNIT)


def build_network_input(mel: Floats) -> Floats:
    """Build the timing network's input features, relative to the peak level.

    Args:
        mel: Result of `compute_spectrogram`, shape (frame_count, BAND_COUNT).

    Returns:
        Shape (frame_count, 5 * BAND_COUNT): the backward difference, the frame, the forward difference, and the mean
        spectra of the low-energy and the high-energy frames.
    """
    mel = np.maximum(mel - mel.max() + _DYNAMIC_RANGE, 0) - _DYNAMIC_RANGE / 2
    ranked_indices = np.argsort(mel.mean(axis=1))
    low_energy_indices, high_energy_indices = ranked_indices[: 1 + len(mel) // 12], ranked_indices[-1 - len(mel) // 5 :]
    mean_spectra = np.concatenate([mel[low_energy_indices].mean(axis=0), mel[high_energy_indices].mean(axis=0)])
    previous, current, following = np.hsplit(splice_frames(mel, 1), 3)
    previous[0], following[-1] = current[0], current[-1]
    return np.hstack(
        [current - previous, current, following - current, np.broadcast_to(mean_spectra, (len(mel), len(mean_spectra)))]
    )


@cache
def _build_cepstral_matrix() -> Floats:
    """Return the matrix from log-mel frames to cepstra like those of the mixture models."""
    return (
        build_dct_matrix(MfccSettings(mel_bins=BAND_COUNT, cepstra=CEPSTRUM_COUNT))
        * DECIBELS_PER_UNIT
        / np.sqrt(BAND_COUNT)
    ).astype("f4")


@dataclass(frozen=True)
class TimingFrontEnd(FrontEnd, type_name="neural/timing frontend"):
    """A front end whose frames are a hidden vector followed by cepstra, of which the first is the level in dB.

    Attributes:
        conv_stack: The hidden layers on the spectrogram.
        down_projection: Reduces their output, shape (stack_width, hidden_dim).
        rate: Sample rate in Hz.
    """

    conv_stack: ResidualConvStack = field(metadata=stored_as("trunk"))
    down_projection: Floats = field(metadata=stored_as("narrowing"))
    rate: int = SAMPLE_RATE

    @property
    @override
    def shift(self) -> int:
        return HOP_SAMPLES

    @property
    @override
    def width(self) -> int:
        return self.down_projection.shape[1] + CEPSTRUM_COUNT

    @override
    def compute_features(self, samples: Floats) -> Floats:
        frames = np.empty((len(samples) // HOP_SAMPLES, self.width), np.float32)
        cuts = np.linspace(0, len(frames), -(-len(frames) // _WINDOW_FRAMES) + 1).astype(int)
        for start, stop in zip(cuts, cuts[1:], strict=False):
            first = max(0, start - _CONTEXT_FRAMES)
            mel = compute_spectrogram(samples[first * HOP_SAMPLES : (stop + _CONTEXT_FRAMES) * HOP_SAMPLES])
            hidden = self.conv_stack.compute_hidden(build_network_input(mel)) @ self.down_projection
            frames[start:stop] = np.hstack([hidden, mel @ _build_cepstral_matrix()])[start - first : stop - first]
        return frames

    @override
    def compute_levels(self, frames: Floats) -> Floats:
        return frames[:, -CEPSTRUM_COUNT]

    @override
    def select_spectral_columns(self, frames: Floats) -> Floats:
        return frames[:, -CEPSTRUM_COUNT:]

    @override
    def to_boundary_seconds(self, frame: float) -> float:
        return (frame - 0.5) * HOP_SAMPLES / SAMPLE_RATE


@dataclass(frozen=True)
class TimingScorer(Scorer, type_name="neural/timing scorer"):
    """A scorer with three states for each phone.

    Training adds each state's log frequency to its score, so the scores are log-likelihoods.

    Attributes:
        feature_names: Names of the phonological features.
        feature_vectors: Output vectors with their biases last, shape
            (feature_count, MAX_STATES_PER_PHONE, hidden_dim + 1).
        phones: The speech phones, whose states follow those of NON_SPEECH.
    """

    describes_phones: ClassVar[bool] = True

    feature_names: tuple[str, ...] = field(metadata=stored_as("traits"))
    feature_vectors: Floats = field(metadata=stored_as("trait_vectors"))
    phones: Sequence[str]

    @property
    @override
    def scale(self) -> float:
        return _ACOUSTIC_SCALE

    @property
    @override
    def boundary_weight(self) -> float:
        return _BOUNDARY_WEIGHT

    @property
    @override
    def state_count(self) -> int:
        return MAX_STATES_PER_PHONE * (len(NON_SPEECH) + len(self.phones))

    @cached_property
    def _vectors(self) -> Floats:
        """Shape (state_count, hidden_dim + 1). Garbage is scored like noise, since the aligner adds a filler state."""
        state_phones = [BLANK] * len(NON_SPEECH) + [strip_tone(phone) for phone in self.phones]
        vectors = np.tensordot(
            build_feature_matrix(state_phones, self.feature_names), self.feature_vectors.astype(np.float32), 1
        )
        vectors[: len(NON_SPEECH)] = vectors[0, 0]
        vectors[1 : len(NON_SPEECH), :, -1] -= _NOISE_COST
        return vectors.reshape(self.state_count, -1)

    @override
    def extend_phone_set(self, phones: Sequence[str]) -> TimingScorer:
        return replace(self, phones=(*self.phones, *phones))

    @override
    def prepare_scoring(self, frames: Floats) -> ScoringArrays:
        return wrap_score_table(frames[:, :-CEPSTRUM_COUNT] @ self._vectors[:, :-1].T + self._vectors[:, -1])

    @override
    def has_shape(self, state_count: int, feature_dim: int) -> bool:
        shape = len(self.feature_names), MAX_STATES_PER_PHONE, feature_dim - CEPSTRUM_COUNT + 1
        return self.state_count == state_count and self.feature_vectors.shape == shape


def build_timing_model(
    frontend: TimingFrontEnd, feature_names: Sequence[str], feature_vectors: Floats, phones: Sequence[str]
) -> AcousticModel:
    """Assemble the timing model.

    Args:
        frontend: The hidden layers.
        feature_names: Names of the phonological features.
        feature_vectors: Output vectors, shape (feature_count, MAX_STATES_PER_PHONE, hidden_dim + 1).
        phones: Speech phones that form the filler model, against which a transcript's phones are scored.

    Returns:
        The acoustic model.
    """
    scorer = TimingScorer(tuple(feature_names), feature_vectors.astype(np.float16), tuple(phones))
    return AcousticModel.create_context_free(frontend, [*NON_SPEECH, *phones], scorer)
