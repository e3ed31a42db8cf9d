"""Convert the labels of a path to a result: its words in their original spelling, its tags and its language."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import is_tag
from xenophone.phonetics.symbols import (
    get_language_tag,
    is_non_speech_token,
    is_subword,
    normalise_word,
    set_language_tag,
    strip_language_tag,
)
from xenophone.recognition.result import Result, find_majority_language
from xenophone.search.vocabulary import Vocabulary


class WordRange(NamedTuple):
    """A word and the range of labels that form it."""

    word: str  # without its language tag
    start: int  # index among the labels that have phones
    stop: int  # index after its last label
    is_from_subwords: bool  # it was decoded as subword units


@dataclass(frozen=True)
class ResultBuilder:
    """Converts path labels to results."""

    vocabulary: Vocabulary  # the labels are indices of its variants
    lang: Lang  # gives the languages, and the lexicon that identifies an untagged word's language

    def build_result(self, labels: Sequence[int], start: float = 0.0, end: float = 0.0, final: bool = True) -> Result:
        """Build the result of a path, without word times or confidence.

        Args:
            labels: The path's variant indices.
            start: The utterance's start in seconds.
            end: The utterance's end in seconds.
            final: False for a partial result.

        Returns:
            The result, with subword units joined into words.
        """
        closest = tuple(map(self._get_word, labels))
        return Result(
            words=self._format_words(word for word, *_ in _join_subword_tokens(closest)),
            tags=tuple(word[1:-1] for word in closest if is_tag(word)),
            language=find_majority_language(
                language for label in self._filter_pronounced_labels(labels) for language in self._list_languages(label)
            ),
            start=start,
            end=end,
            final=final,
            closest=closest,
        )

    def find_word_ranges(self, labels: Sequence[int]) -> list[WordRange]:
        """Find the words of a path that have times: all but tags and non-speech tokens.

        Args:
            labels: The path's variant indices.

        Returns:
            Each word, with its range among the labels that have phones.
        """
        tokens = [self._get_word(label) for label in self._filter_pronounced_labels(labels)]
        return [
            WordRange(self._strip_language_tag(word), start, stop, is_subword(tokens[start]))
            for word, start, stop in _join_subword_tokens(tokens)
            if not is_non_speech_token(word)
        ]

    def list_words(self) -> list[str]:
        """List the whole words that can be recognised, sorted."""
        words = (self.vocabulary.words[word] for word in set(self.vocabulary.word_indices.tolist()))
        return sorted(set(self._format_words(word for word in words if not is_subword(word))))

    def _format_words(self, words: Iterable[str]) -> tuple[str, ...]:
        return tuple(
            self._strip_language_tag(word) for word in words if not is_tag(word) and not is_non_speech_token(word)
        )

    def _get_word(self, label: int) -> str:
        return self.vocabulary.words[self.vocabulary.word_indices[label]]

    def _filter_pronounced_labels(self, labels: Sequence[int]) -> list[int]:
        return [label for label in labels if self.vocabulary.lengths[label]]

    def _get_language_tag(self, word: str) -> str:
        """Return the language tag of word, or "". The text after the @ of an address such as info@web is not a tag."""
        if self.lang.has_at_sign_letter and not self.lang.languages:
            return ""
        tag = get_language_tag(word)
        is_language = (
            normalise_word(tag) in (self.lang.language, *self.lang.languages) or len(tag.partition("-")[0]) == 2
        )
        return tag if is_language else ""

    def _strip_language_tag(self, word: str) -> str:
        return strip_language_tag(word) if self._get_language_tag(word) else word

    def _list_languages(self, label: int) -> Iterable[str]:
        """List a label's languages. An untagged word of a multilingual model has those with this pronunciation."""
        word, phones = self._get_word(label), self.vocabulary.pronunciations[label].phones
        if self._get_language_tag(word) or not self.lang.languages:
            return [self._get_language_tag(word) or self.lang.language]
        entries = {
            tag: self.lang.lexicon.get(set_language_tag(normalise_word(word), tag), ()) for tag in self.lang.languages
        }
        return [tag for tag, variants in entries.items() if any(variant.phones == phones for variant in variants)]


def _join_subword_tokens(tokens: Iterable[str]) -> Sequence[tuple[str, int, int]]:
    """Return each word with the start and stop index of its tokens. A word of subword units has several."""
    if not any(map(is_subword, tokens := list(tokens))):
        return [(token, index, index + 1) for index, token in enumerate(tokens)]
    from xenophone.language.open_vocabulary import join_subwords

    return join_subwords(tokens)
