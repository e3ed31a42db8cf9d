"""The acoustic model interface: a front end, a scorer, a topology and an optional speaker adapter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from xenophone.acoustic.rewrites import Rewrites
from xenophone.acoustic.scorer import Scorer
from xenophone.acoustic.tree import BEGINS_WORD, ENDS_WORD, POSITION_COUNT, YES, Tree
from xenophone.arrays import Bools, Floats, Ints
from xenophone.components import Component, stored_as
from xenophone.corpora.shards import Shard
from xenophone.features.cepstral.projection import CONTEXT_FRAMES, apply_transforms
from xenophone.features.frontend import FrontEnd
from xenophone.phonetics.symbols import NON_SPEECH, strip_tone

PAUSE_STRIDE = 10  # one silent frame in this many counts towards a transform

UnitSequence = tuple[tuple[int, ...], float]  # unit IDs (see acoustic/tree.py), and the probability of the sequence


class PhoneToUnitMapper(Protocol):
    """Maps pronunciations to a model's phone set, where that differs from the lexicon's."""

    @property
    def phones(self) -> Collection[str]:
        """The speech phones that a lexicon may use."""

    def map_phones(self, phones: Sequence[str]) -> list[tuple[tuple[str, ...], float]]:
        """Map a pronunciation to the model's phones.

        Args:
            phones: Pronunciation of a word, in the lexicon's phones.

        Returns:
            One or more sequences of the model's phones, each with its probability.
        """


class Adapter(Component, ABC):
    """Adapts features to a model, with one affine transform for each speaker group."""

    def build_speaker_independent_model(self, model: AcousticModel) -> AcousticModel:
        """Build the model for a speaker with too little speech for a transform.

        Args:
            model: The model that has this adapter.

        Returns:
            A model for untransformed features.
        """
        return model.first_pass

    def build_narrowband_model(self, model: AcousticModel) -> AcousticModel:
        """Build the model for the frames that the front end computes from telephone speech.

        Args:
            model: The model that has this adapter.

        Returns:
            The narrowband model; by default, model itself.
        """
        return model

    def refine_means(self, model: AcousticModel, shard: Shard) -> Shard:
        """Improve the cepstral means of a shard, where that is possible before decoding.

        Args:
            model: The model that has this adapter.
            shard: Speech with its initial means.

        Returns:
            The shard with the new means; by default, shard itself.
        """
        return shard

    @abstractmethod
    def estimate_transforms(
        self,
        model: AcousticModel,
        frames: Floats,
        speaker_group_spans: list[slice],
        states: Ints,
        initial_transforms: Floats | None = None,
        prior_scale: float = 1.0,
    ) -> Floats:
        """Estimate a feature transform for each speaker group.

        Args:
            model: The model that has this adapter.
            frames: Untransformed features, shape (frame_count, feature_dim).
            speaker_group_spans: Frame range of each speaker group.
            states: Tied state of each frame, or -1 to omit it, shape (frame_count,).
            initial_transforms: Result of the previous pass, or None.
            prior_scale: Factor on the weight of the prior, which favours the identity.

        Returns:
            The transforms, shape (group_count, feature_dim, feature_dim + 1), with the bias in the last column.
        """


@dataclass(frozen=True)
class AcousticModel(Component, type_name="acoustic"):
    """An HMM acoustic model, with any type of front end and scorer.

    Attributes:
        frontend: Computes frames from samples.
        phones: The phone set, with NON_SPEECH first.
        tree: The topology, which maps a phone in context to its tied states.
        scorer: Computes state scores from features.
        self_loop_probabilities: Shape (state_count,).
        occupancy: Training frames of each state, shape (state_count,).
        projection: Maps a window of frames to features, shape (feature_dim, window_dim); empty if there is none.
        adapter: Estimates speaker transforms, if the model supports them.
        unadapted: In a speaker-adapted model, the scorer for features that have no transform yet.
        unit_mapper: Maps the lexicon's phones to the model's, if they differ.
        pause_probability: Probability of silence after a word, where the lexicon gives none.
    """

    frontend: FrontEnd
    phones: tuple[str, ...]
    tree: Tree
    scorer: Scorer
    self_loop_probabilities: Floats = field(metadata=stored_as("stay"))
    occupancy: Floats
    projection: Floats = field(default_factory=lambda: np.empty((0, 0)))
    adapter: Adapter | None = None
    unadapted: Scorer | None = None
    unit_mapper: PhoneToUnitMapper | None = field(default=None, metadata=stored_as("speller"))
    pause_probability: float = field(default=0.5, metadata=stored_as("pause"))

    def __post_init__(self) -> None:
        """Convert phones to a tuple, and the arrays to contiguous float32."""
        object.__setattr__(self, "phones", tuple(self.phones))
        for name in ("projection", "self_loop_probabilities", "occupancy"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

    @classmethod
    def create_context_free(
        cls, frontend: FrontEnd, phones: Sequence[str], scorer: Scorer, blank: bool = False
    ) -> Self:
        """Create a monophone model whose self-loop probabilities are all one half.

        Args:
            frontend: The front end.
            phones: The phone set, with NON_SPEECH first.
            scorer: Its states are assigned to phones in order, equally many to each.
            blank: Whether the first state of silence may follow any phone, as in CTC.

        Returns:
            The model.
        """
        states, ones = np.arange(scorer.state_count).reshape(len(phones), -1), np.ones(scorer.state_count)
        tree = replace(Tree.create_flat(np.pad(states, ((0, 0), (0, int(blank))))), blank=blank)
        return cls(frontend, tuple(phones), tree, scorer, ones / 2, ones)

    def extend_phone_set(self, phones: Iterable[str]) -> Self:
        """Extend the model to further phones, if it is ported or its scorer can describe phones.

        Args:
            phones: IPA phones that are needed.

        Returns:
            The extended model, or this one if it has all the phones or cannot be extended.
        """
        new_phones = sorted(set(phones) - self.lexicon_phones)
        if new_phones and isinstance(self.unit_mapper, Rewrites):
            return replace(self, unit_mapper=self.unit_mapper.extend_phone_set(new_phones))
        if not new_phones or self.unit_mapper or not self.scorer.describes_phones:
            return self
        tree, speech_mask = (
            self.tree.extend_phone_set(len(new_phones), len(self.self_loop_probabilities)),
            self.speech_state_mask,
        )
        self_loop_probabilities, occupancy = (
            np.append(values, np.full(len(new_phones) * tree.min_phone_frames, np.median(values[speech_mask])))
            for values in (self.self_loop_probabilities, self.occupancy)
        )
        scorer = self.scorer.extend_phone_set(new_phones)
        return replace(
            self,
            phones=(*self.phones, *new_phones),
            tree=tree,
            scorer=scorer,
            self_loop_probabilities=self_loop_probabilities,
            occupancy=occupancy,
        )

    @cached_property
    def phone_indices(self) -> dict[str, int]:
        """The index of each phone in `phones`."""
        return {phone: index for index, phone in enumerate(self.phones)}

    @property
    def non_speech_states(self) -> Ints:
        """The tied states of the non-speech phones, in the order of NON_SPEECH."""
        return self.tree.nodes[self.tree.roots[: len(NON_SPEECH)].ravel(), YES]

    @cached_property
    def speech_state_mask(self) -> Bools:
        """Whether each tied state belongs to a speech phone, shape (state_count,)."""
        speech_mask = np.ones(self.scorer.state_count, bool)
        speech_mask[self.non_speech_states] = False
        return speech_mask

    def subsample_pauses(self, states: Ints, spans: Sequence[slice] = (slice(None),)) -> Ints:
        """Omit most non-speech frames from an alignment, so that a transform fits the speaker and not the silence.

        Args:
            states: Tied state of each frame, shape (frame_count,).
            spans: Frame ranges, within each of which every PAUSE_STRIDE-th frame is retained.

        Returns:
            A copy of states with -1 for the omitted frames.
        """
        keep_mask = self.speech_state_mask[states]
        for span in spans:
            keep_mask[span][::PAUSE_STRIDE] = True
        return np.where(keep_mask, states, -1)

    @cached_property
    def lexicon_phones(self) -> frozenset[str]:
        """The phones that a pronunciation may use, including NON_SPEECH."""
        return frozenset((*NON_SPEECH, *(self.unit_mapper.phones if self.unit_mapper else self.phones)))

    def map_to_units(self, phones: Sequence[str]) -> list[UnitSequence]:
        """Map a pronunciation to unit IDs, which encode the phone and its position in the word.

        Args:
            phones: Pronunciation of a word. A tone that the model was not trained on is dropped.

        Returns:
            One or more unit sequences, each with its probability.
        """
        unit_sequences, phones = [], [phone if phone in self.lexicon_phones else strip_tone(phone) for phone in phones]
        for model_phones, probability in (
            self.unit_mapper.map_phones(phones) if self.unit_mapper and phones else [(phones, 1.0)]
        ):
            units = [self.phone_indices[phone] * POSITION_COUNT for phone in model_phones]
            if units:
                units[0] += BEGINS_WORD
                units[-1] += ENDS_WORD
            unit_sequences.append((tuple(units), probability))
        return unit_sequences

    @property
    def first_pass(self) -> Self:
        """The model for features that have no transform yet."""
        return self if self.unadapted is None else replace(self, scorer=self.unadapted, unadapted=None)

    def adapt_to_speakers(
        self,
        unadapted_frames: Floats,
        speaker_group_spans: list[slice],
        decode_states: Callable[[Self, Floats], Ints],
        pass_count: int,
        prior_scale: float = 1.0,
    ) -> tuple[Self, Floats]:
        """Alternate decoding and transform estimation. Without an adapter, no pass is run.

        Args:
            unadapted_frames: Features, shape (frame_count, feature_dim).
            speaker_group_spans: Frame range of each speaker group.
            decode_states: Takes a model and its features, and returns each frame's tied state, or -1.
            pass_count: Number of decoding passes.
            prior_scale: Factor on the weight of the prior, which favours the identity transform.

        Returns:
            The model and the transformed features for the final pass.
        """
        model, frames, transforms = self.first_pass, unadapted_frames, None
        if self.adapter:
            for _ in range(pass_count):
                transforms = self.adapter.estimate_transforms(
                    self, unadapted_frames, speaker_group_spans, decode_states(model, frames), transforms, prior_scale
                )
                model, frames = self, apply_transforms(unadapted_frames, speaker_group_spans, transforms)
        return model, frames

    def finish_loading(self) -> Self:
        """Validate the arrays, since the kernels do not check their indices.

        Returns:
            This model.

        Raises:
            ValueError: If the arrays are inconsistent.
        """
        state_count, width = self.scorer.state_count, self.frontend.width
        is_projection_valid = self.projection.shape[1:] == (
            (2 * CONTEXT_FRAMES + 1) * width * bool(self.projection.size),
        )
        feature_dim = len(self.projection) or width
        if not (
            is_projection_valid
            and self.tree.is_valid(len(self.phones), state_count)
            and self.self_loop_probabilities.shape == self.occupancy.shape == (state_count,)
            and all(scorer.has_shape(state_count, feature_dim) for scorer in (self.scorer, self.unadapted) if scorer)
        ):
            raise ValueError("the model's arrays are inconsistent")
        return self
