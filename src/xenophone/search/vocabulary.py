"""Words as arrays of a model's units, the input of graph construction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.language.lexicon.entries import Pronunciation


@dataclass(frozen=True)
class Vocabulary:
    """Pronunciation variants, whose indices are a graph's labels. A variant without units, such as a tag, is silent."""

    words: tuple[str, ...]  # (word_count,) spellings
    variant_offsets: Ints  # (word_count + 1,) CSR offsets of each word's variants
    pronunciations: tuple[Pronunciation, ...]  # (variant_count,) lexicon entries
    word_indices: Ints  # (variant_count,) indices into words
    costs: Floats  # (variant_count,) negative log probabilities
    pause_probabilities: Floats  # (variant_count,) probability that silence follows
    ranks: Ints  # (variant_count,) rank in lexicographic order of the unit sequences
    unit_offsets: Ints  # (variant_count + 1,) CSR offsets into units
    units: Ints  # units of all variants

    @cached_property
    def lengths(self) -> Ints:
        """The unit count of each variant, shape (variant_count,)."""
        return np.diff(self.unit_offsets)

    @cached_property
    def min_lengths(self) -> Ints:
        """The unit count of each word's shortest variant, shape (word_count,)."""
        min_lengths = np.full(len(self.words), self.lengths.max(initial=0))
        np.minimum.at(min_lengths, self.word_indices, self.lengths)
        return min_lengths


def compile_vocabulary(
    words: Sequence[str], entries: Mapping[str, Sequence[Pronunciation]], model: AcousticModel
) -> Vocabulary:
    """Convert the pronunciations of words to a model's units.

    Args:
        words: Words in the order of a word graph's indices.
        entries: Pronunciations by word. A word without an entry gets no variants, so no path passes through it.
        model: Acoustic model.

    Returns:
        The vocabulary.
    """
    variant_counts, pronunciations, probabilities = [], [], []
    unit_sequences: list[tuple[int, ...]] = []
    for word in words:
        first_variant = len(unit_sequences)
        for pronunciation in entries.get(word, ()):
            for units, probability in model.map_to_units(pronunciation.phones):
                pronunciations.append(pronunciation)
                unit_sequences.append(units)
                probabilities.append(probability * pronunciation.probability)
        variant_counts.append(len(unit_sequences) - first_variant)
    order = sorted(range(len(unit_sequences)), key=unit_sequences.__getitem__)
    return Vocabulary(
        words=tuple(words),
        variant_offsets=compute_offsets(variant_counts),
        pronunciations=tuple(pronunciations),
        word_indices=np.repeat(np.arange(len(words), dtype=np.int32), variant_counts),
        costs=-np.log(np.array(probabilities, np.float32)),
        pause_probabilities=np.array(
            [model.pause_probability if p.silence_after is None else p.silence_after for p in pronunciations],
            np.float32,
        ),
        ranks=np.argsort(np.array(order, np.int64)),
        unit_offsets=compute_offsets([len(units) for units in unit_sequences]),
        units=np.array([unit for units in unit_sequences for unit in units], np.int32),
    )
