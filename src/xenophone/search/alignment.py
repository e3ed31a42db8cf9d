"""Frame-level alignments: the phone and HMM state of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from xenophone.acoustic.tree import BEGINS_WORD, BOUNDARY_PHONE, MAX_STATES_PER_PHONE, POSITION_COUNT, Tree
from xenophone.arrays import Bools, Ints, compute_offsets, concatenate_ranges
from xenophone.components import stored_as
from xenophone.search.links import LINK

UNALIGNED = -1


@dataclass(frozen=True)
class Alignment:
    """The aligned phones of consecutive utterances. A failed utterance is one UNALIGNED unit over all its frames."""

    phone_offsets: Ints = field(metadata=stored_as("bounds"))  # (utterance_count + 1,) CSR offsets of the phones
    units: Ints  # (phone_count,) phone index and position in the word
    durations: Ints  # (phone_count, states per phone) frame counts
    variants: Ints  # (phone_count,) the vocabulary's variant index at the first phone of a word, otherwise -1

    def __post_init__(self) -> None:
        """Convert all arrays to int32."""
        for member in fields(self):
            object.__setattr__(self, member.name, np.asarray(getattr(self, member.name), np.int32))

    @classmethod
    def from_paths(
        cls,
        paths: Sequence[np.ndarray | None],
        frame_counts: Ints,
        has_phones_mask: Bools | None,
        states_per_phone: int,
    ) -> Self:
        """Build an alignment from search paths that were traced with their states.

        Args:
            paths: Links of each utterance's path, or None for a failed utterance.
            frame_counts: Frames of each utterance, shape (utterance_count,).
            has_phones_mask: Whether each label has phones, shape (variant_count,). None records no variants.
            states_per_phone: HMM states of each phone.

        Returns:
            The alignment of all utterances.
        """
        failed_path = np.zeros(1, LINK)
        failed_path["label"], failed_path["unit_state"] = -1, MAX_STATES_PER_PHONE << 28
        link_arrays = [failed_path if path is None else path for path in paths]
        links = np.concatenate([array.view(np.uint8) for array in link_arrays]).view(LINK)
        state_mask, link_counts = links["unit_state"] >= 0, [len(array) for array in link_arrays]
        phone_start_mask = state_mask & (links["unit_state"] % MAX_STATES_PER_PHONE == 0)
        phones_before, unit_states = compute_offsets(phone_start_mask), links["unit_state"][phone_start_mask]
        units = np.where(unit_states == failed_path["unit_state"], UNALIGNED, unit_states // MAX_STATES_PER_PHONE)
        # A label directly precedes the first phone that distinguishes its word from the others.
        label_indices = np.flatnonzero(
            False if has_phones_mask is None else np.append(has_phones_mask, False)[links["label"]]
        )
        first_phones = np.maximum.accumulate(np.where(units & BEGINS_WORD, np.arange(len(units)), 0))
        variants, durations = np.full(len(units), -1), np.zeros((len(units), states_per_phone), np.int32)
        variants[first_phones[phones_before[label_indices]]] = links["label"][label_indices]
        start_frames = (links["frame"] + np.repeat(compute_offsets(frame_counts)[:-1], link_counts))[state_mask]
        durations[phones_before[1:][state_mask] - 1, links["unit_state"][state_mask] % MAX_STATES_PER_PHONE] = np.diff(
            start_frames, append=frame_counts.sum()
        )
        return cls(phones_before[compute_offsets(link_counts)], units, durations, variants)

    @classmethod
    def create_unaligned(cls, frame_counts: Ints) -> Self:
        """Create an alignment in which every utterance is unaligned.

        Args:
            frame_counts: Frames of each utterance, shape (utterance_count,).

        Returns:
            An alignment with one UNALIGNED unit per utterance.
        """
        unaligned = np.full(len(frame_counts), UNALIGNED)
        return cls(
            np.arange(len(frame_counts) + 1),
            unaligned,
            np.pad(frame_counts[:, None], ((0, 0), (0, MAX_STATES_PER_PHONE - 1))),
            unaligned,
        )

    @classmethod
    def concatenate(cls, alignments: Sequence[Self]) -> Self:
        """Concatenate alignments.

        Args:
            alignments: At least one alignment, all with the same number of states per phone.

        Returns:
            An alignment of all their utterances, in order.
        """
        columns = (
            np.concatenate([getattr(alignment, name) for alignment in alignments])
            for name in ("units", "durations", "variants")
        )
        return cls(
            compute_offsets(np.concatenate([np.diff(alignment.phone_offsets) for alignment in alignments])), *columns
        )

    def select_utterances(self, utterance_indices: Ints) -> Self:
        """Select or reorder utterances.

        Args:
            utterance_indices: Utterances to select.

        Returns:
            An alignment of those utterances, in the order given.
        """
        phone_counts = self.phone_offsets[utterance_indices + 1] - self.phone_offsets[utterance_indices]
        phone_indices = concatenate_ranges(self.phone_offsets[utterance_indices], phone_counts)
        return type(self)(
            compute_offsets(phone_counts),
            self.units[phone_indices],
            self.durations[phone_indices],
            self.variants[phone_indices],
        )

    @property
    def aligned_mask(self) -> Bools:
        """Whether each utterance was aligned, shape (utterance_count,)."""
        return self.units[self.phone_offsets[:-1]] != UNALIGNED

    @property
    def phone_frame_offsets(self) -> Ints:
        """The start frame of each phone and the end frame of the last, shape (phone_count + 1,)."""
        return compute_offsets(self.durations.sum(axis=1))

    def compute_contexts(self) -> Ints:
        """Return left phone, unit and right phone, shape (phone_count, 3). Unaligned units count as silence."""
        units = np.maximum(self.units, 0)
        left, right = np.roll(units, 1) // POSITION_COUNT, np.roll(units, -1) // POSITION_COUNT
        left[self.phone_offsets[:-1]] = right[self.phone_offsets[1:] - 1] = BOUNDARY_PHONE
        return np.stack([left, units, right], axis=1)

    def compute_tied_states(self, tree: Tree) -> Ints:
        """Look up the tied states of each phone in its context.

        Args:
            tree: Decision tree of the acoustic model.

        Returns:
            State indices, shape (phone_count, states per phone); -1 where unaligned.
        """
        return np.where(self.units[:, None] == UNALIGNED, -1, tree.find_tied_states(self.compute_contexts()))

    def expand_to_frames(self, values: np.ndarray) -> np.ndarray:
        """Repeat a value of each HMM state for each of its frames.

        Args:
            values: Shape (phone_count, states per phone).

        Returns:
            Shape (frame_count,).
        """
        return np.repeat(values.ravel(), self.durations.ravel())

    def compute_frame_states(self, tree: Tree) -> Ints:
        """Look up the tied state of each frame.

        Args:
            tree: Decision tree of the acoustic model.

        Returns:
            State indices, shape (frame_count,); -1 where unaligned.
        """
        return self.expand_to_frames(self.compute_tied_states(tree))

    def find_word_boundaries(self) -> tuple[Ints, Ints]:
        """Return the index of each word's first phone, and the index after its last phone."""
        start_indices = np.flatnonzero(self.variants >= 0)
        boundaries = np.append(np.flatnonzero(self.units & BEGINS_WORD), len(self.units))
        return start_indices, boundaries[np.searchsorted(boundaries, start_indices, side="right")]
