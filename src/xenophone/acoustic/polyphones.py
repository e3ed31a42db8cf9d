"""Polyphones: each phone is modelled in the widest word-internal context that is frequent in the training data."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile, zip_longest
from typing import Self

from xenophone.components import Component
from xenophone.phonetics.symbols import NON_SPEECH, get_language_tag, set_language_tag

WORD_BOUNDARY = "#"

# A phone, then its right and left neighbours alternately. Dropping the last one gives the back-off context.
Context = tuple[str, ...]


def iter_contexts(word: Sequence[str], index: int) -> Iterator[Context]:
    """Yield the contexts of one phone, from its right neighbour alone to the whole word.

    Args:
        word: Phones of the word.
        index: Index of the phone in word.

    Yields:
        Contexts of increasing length; none for a non-speech phone.
    """
    context: Context = (word[index],)
    if word[index] not in NON_SPEECH:
        neighbour_pairs = zip_longest([*word[index + 1 :], WORD_BOUNDARY], [*word[:index][::-1], WORD_BOUNDARY])
        for neighbour in filter(None, chain.from_iterable(neighbour_pairs)):
            yield (context := (*context, neighbour))


@dataclass(frozen=True)
class Polyphones(Component, type_name="polyphones"):
    """A PhoneToUnitMapper that maps each phone to the unit of its longest known context.

    Attributes:
        phones: Speech phones of the lexicon.
        contexts: Contexts that have a unit, each after its back-off context.
    """

    phones: Sequence[str]
    contexts: Sequence[Sequence[str]]

    @classmethod
    def from_word_counts(
        cls, phones: Sequence[str], word_counts: Mapping[tuple[str, ...], int], min_count: int
    ) -> Self:
        """Select the contexts that are frequent in the training transcripts.

        Args:
            phones: Speech phones of the lexicon.
            word_counts: Number of occurrences of each pronunciation.
            min_count: Minimum number of occurrences of a context.

        Returns:
            The mapper, with its contexts sorted.
        """
        counts: Counter[Context] = Counter()
        for word, count in word_counts.items():
            for index in range(len(word)):
                for context in iter_contexts(word, index):
                    counts[context] += count
        return cls(tuple(phones), sorted(context for context, count in counts.items() if count >= min_count))

    @cached_property
    def units(self) -> dict[Context, str]:
        """The unit name of each phone and context. Only the tag differs, so an untagged unit is its phone."""
        monophone_units: dict[Context, str] = {(phone,): phone for phone in (*NON_SPEECH, *self.phones)}
        return monophone_units | {
            tuple(c): set_language_tag(c[0], f"{get_language_tag(c[0])}p{index}")
            for index, c in enumerate(self.contexts)
        }

    def map_phones(self, phones: Sequence[str]) -> list[tuple[tuple[str, ...], float]]:
        """Map each phone of a word to the unit of its longest known context.

        Args:
            phones: Pronunciation of the word.

        Returns:
            One unit sequence, with probability 1.
        """
        known_contexts = (
            takewhile(self.units.__contains__, iter_contexts(phones, index)) for index in range(len(phones))
        )
        longest_contexts = ([(phone,), *contexts][-1] for phone, contexts in zip(phones, known_contexts, strict=True))
        return [(tuple(self.units[context] for context in longest_contexts), 1.0)]
