"""A prior over a speaker's languages, which disambiguates utterances too short to identify theirs.

It is off by default, since it slightly increases the errors of a speaker who often changes language.
"""

from collections.abc import Sequence

import numpy as np

from xenophone.phonetics.symbols import get_language_tag, normalise_word
from xenophone.search.viterbi import BeamSearch
from xenophone.search.vocabulary import Vocabulary


class LanguageMemory:
    """Adds a cost to each word that grows as its language becomes rarer in the speaker's recent utterances.

    Args:
        vocabulary: The words, with their language tags.
        history_length: The time constant of the exponential decay, in utterances; 0 disables the memory.
        searches: The searches whose word costs are updated.
    """

    def __init__(self, vocabulary: Vocabulary, history_length: int, searches: Sequence[BeamSearch]) -> None:
        """Start with an empty history."""
        self._language_indices, self._history_length, self._searches = {"": 0}, history_length, searches
        if history_length:
            word_languages = [
                self._language_indices.setdefault(_get_language_key(word), len(self._language_indices))
                for word in vocabulary.words
            ]
            self._language_of_variant = np.array(word_languages)[vocabulary.word_indices]
        self._language_counts = np.zeros(len(self._language_indices) - 1)

    def reset(self) -> None:
        """Clear the history, for a new speaker."""
        if self._language_counts.any():
            self._language_counts[:] = 0
            self._update_costs()

    def add_utterance(self, labels: list[int]) -> None:
        """Add one vote, divided among the languages of an utterance's words.

        Args:
            labels: The utterance's variant indices. Words without a language tag neither vote nor get a cost.
        """
        if self._history_length and (votes := [index - 1 for index in self._language_of_variant[labels] if index]):
            self._language_counts *= 1 - 1 / self._history_length
            self._language_counts += np.bincount(votes, minlength=len(self._language_counts)) / len(votes)
            self._update_costs()

    def _update_costs(self) -> None:
        costs = np.append(0, np.log((self._language_counts.max() + 1) / (self._language_counts + 1)))
        for search in self._searches:
            search.set_extra_label_costs(costs[self._language_of_variant])


def _get_language_key(word: str) -> str:
    return normalise_word(get_language_tag(word))
