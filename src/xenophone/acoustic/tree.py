"""The HMM topology: a decision tree that maps a phone in context to its left-to-right tied states."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from xenophone.arrays import Bools, Ints
from xenophone.components import Component
from xenophone.kernels import compile_kernel

MAX_STATES_PER_PHONE = 3  # mixture models are trained with this many
BOUNDARY_PHONE = 0  # the phone index of silence, which is also the context at an utterance or word boundary

# A unit ID is phone_index * POSITION_COUNT plus the flags of its position in the word.
BEGINS_WORD = 1
ENDS_WORD = 2
POSITION_COUNT = 4

LEAF, LEFT, CENTRE, RIGHT, POSITION = -1, 0, 1, 2, 3  # values of a node's KEY: what its question tests
KEY, QUESTION, YES, NO = range(4)  # columns of a node; a leaf has its tied state under YES


class TreeArrays(NamedTuple):
    """The fields of a Tree, in the types that the kernels take."""

    roots: Ints  # (phone_count, depth)
    nodes: Ints  # (node_count, 4)
    members: Bools  # (question_count, at least phone_count)
    cross_word: bool
    blank: bool


@compile_kernel
def find_tied_state(tree: TreeArrays, left_phone: int, unit: int, right_phone: int, state: int) -> int:
    """Find the tied state of one HMM state of a phone in context.

    Args:
        tree: The decision tree.
        left_phone: Index of the preceding phone.
        unit: Unit ID of the phone.
        right_phone: Index of the following phone.
        state: Index of the HMM state within the phone.

    Returns:
        The index of the tied state.
    """
    phone, position = unit // POSITION_COUNT, unit % POSITION_COUNT
    if not tree.cross_word:
        left_phone = BOUNDARY_PHONE if position & BEGINS_WORD else left_phone
        right_phone = BOUNDARY_PHONE if position & ENDS_WORD else right_phone
    node = tree.roots[phone, state]
    while tree.nodes[node, KEY] != LEAF:
        key = tree.nodes[node, KEY]
        value = left_phone if key == LEFT else right_phone if key == RIGHT else phone if key == CENTRE else position
        node = tree.nodes[node, YES if tree.members[tree.nodes[node, QUESTION], value] else NO]
    return tree.nodes[node, YES]


@compile_kernel
def _find_tied_states(tree: TreeArrays, contexts: Ints, tied_states: Ints) -> None:
    for row in range(len(contexts)):
        for state in range(tied_states.shape[1]):
            tied_states[row, state] = find_tied_state(tree, contexts[row, 0], contexts[row, 1], contexts[row, 2], state)


@dataclass(frozen=True)
class Tree(Component, type_name="tree"):
    """A phonetic decision tree.

    Attributes:
        roots: Root node of each HMM state of each phone, shape (phone_count, depth).
        nodes: Shape (node_count, 4), with the columns KEY, QUESTION, YES and NO.
        members: The phones for which each question's answer is yes, shape (question_count, at least phone_count).
            A question about the position uses the first POSITION_COUNT columns.
        cross_word: Whether contexts extend across word boundaries.
        blank: Whether a path may skip the last state of a phone.
    """

    roots: Ints
    nodes: Ints
    members: Bools
    cross_word: bool
    blank: bool = False

    @classmethod
    def create_flat(cls, states: Ints) -> Self:
        """Create a tree without questions.

        Args:
            states: Tied states of each phone, shape (phone_count, depth).

        Returns:
            The tree, whose node i is the leaf of tied state i.
        """
        nodes = np.zeros((states.max() + 1, 4), np.int32)
        nodes[:, KEY], nodes[:, YES] = LEAF, np.arange(len(nodes))
        return cls(states, nodes, np.zeros((0, max(len(states), POSITION_COUNT)), bool), False)

    @property
    def depth(self) -> int:
        """The number of HMM states of every phone."""
        return int(self.roots.shape[1])

    @property
    def min_phone_frames(self) -> int:
        """The minimum duration of a phone, in frames."""
        return self.depth - self.blank

    @property
    def arrays(self) -> TreeArrays:
        """The tree as the kernels take it."""
        roots, nodes = (np.ascontiguousarray(array, np.int32) for array in (self.roots, self.nodes))
        return TreeArrays(roots, nodes, np.ascontiguousarray(self.members), bool(self.cross_word), bool(self.blank))

    @property
    def context_free_mask(self) -> Bools:
        """Whether each phone has the same tied states in every context, shape (phone_count,)."""
        return (self.nodes[self.roots, KEY] == LEAF).all(axis=1)

    def is_valid(self, phone_count: int, state_count: int) -> bool:
        """Check the shapes and indices against the size of a model.

        Args:
            phone_count: Expected number of phones.
            state_count: Number of tied states.

        Returns:
            Whether every path from a root ends at a leaf whose tied state is below state_count.
        """
        key, question, yes, no = self.nodes.T
        inner_nodes = np.flatnonzero(key != LEAF)
        limits: list[tuple[Ints, Ints | int, int]] = [
            (child[inner_nodes], inner_nodes + 1, len(key)) for child in (yes, no)
        ]
        limits += [
            (self.roots, 0, len(key)),
            (yes[key == LEAF], 0, state_count),
            (question[inner_nodes], 0, len(self.members)),
        ]
        has_valid_shape = (
            len(self.roots) == phone_count and 0 < self.min_phone_frames <= self.depth <= MAX_STATES_PER_PHONE
        )
        has_valid_shape &= self.members.shape[1] >= max(phone_count, POSITION_COUNT)
        return has_valid_shape and all(((low <= values) & (values < high)).all() for values, low, high in limits)

    def find_tied_states(self, contexts: Ints) -> Ints:
        """Find the tied states of phones in context.

        Args:
            contexts: Left phone index, unit ID and right phone index, shape (context_count, 3).

        Returns:
            The tied states, shape (context_count, depth).
        """
        tied_states = np.empty((len(contexts), self.depth), np.int64)
        _find_tied_states(self.arrays, np.ascontiguousarray(contexts, np.int64), tied_states)
        return tied_states

    def remap_phones(self, source_indices: Ints) -> Self:
        """Build the tree of another phone set.

        Args:
            source_indices: For each new phone, the phone of this tree whose states and answers it takes.

        Returns:
            The tree for len(source_indices) phones, with the same nodes.
        """
        members = np.zeros((len(self.members), max(len(source_indices), POSITION_COUNT)), bool)
        members[:, : len(source_indices)] = self.members[:, source_indices]
        position_questions = self.nodes[self.nodes[:, KEY] == POSITION, QUESTION]
        members[position_questions, :POSITION_COUNT] = self.members[position_questions, :POSITION_COUNT]
        return replace(self, roots=self.roots[source_indices], members=members)

    def extend_phone_set(self, phone_count: int, first_state: int) -> Self:
        """Append context-independent phones, with new tied states except for the blank.

        Args:
            phone_count: Number of new phones.
            first_state: Index of the first new tied state.

        Returns:
            The extended tree.
        """
        extended_tree = self.remap_phones(np.pad(np.arange(len(self.roots)), (0, phone_count)))
        leaves = np.zeros((phone_count * self.min_phone_frames, 4), np.int32)
        leaves[:, KEY], leaves[:, YES] = LEAF, first_state + np.arange(len(leaves))
        extended_tree.roots[-phone_count:, : self.min_phone_frames] = len(self.nodes) + np.arange(len(leaves)).reshape(
            phone_count, -1
        )
        return replace(extended_tree, nodes=np.vstack([self.nodes, leaves]))
