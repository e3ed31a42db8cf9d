"""The recognition result that every interface returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

from xenophone.segmentation.segment import TimedWord


@dataclass(frozen=True)
class Result:
    """The recognition result of an utterance or a recording.

    A rejected result has no words, tags, word times or language; `closest` still holds the best path through the graph.
    """

    words: tuple[str, ...] = ()  # in their original spelling, without language tags or non-speech tokens
    tags: tuple[str, ...] = ()  # the grammar's, without braces
    language: str = ""  # of the majority of the words
    start: float = 0.0  # seconds from the start of the recording or stream
    end: float = 0.0  # seconds from the start of the recording or stream
    timed: tuple[TimedWord, ...] = ()  # the words with their times; final results only
    confidence: float = 0.0  # final results only; from 0 to 1
    final: bool = True  # False for a stream's partial result, which a later one may revise
    rejected: bool = False  # the audio was noise, or the confidence was below the threshold
    closest: tuple[str, ...] = ()  # the best path as in the grammar, with language tags and grammar tags
    alternatives: tuple[tuple[tuple[str, ...], float], ...] = ()  # with `nbest`: words and posterior, best first
    parts: tuple[Result, ...] = ()  # of a recording with pauses or speakers' channels: its utterances, by time
    speaker: str = ""  # of an utterance, if speakers were separated: A for channel 0, B for channel 1
    channel: int | None = None  # of an utterance, from 0; None if the channels were decoded as one

    @property
    def text(self) -> str:
        """The words, separated by spaces."""
        return " ".join(self.words)

    def refused(self) -> Self:
        """Return a rejected copy, without words, tags, language or word times."""
        return replace(self, words=(), tags=(), language="", timed=(), rejected=True)

    def later(self, seconds: float) -> Self:
        """Shift all times.

        Args:
            seconds: The offset to add.

        Returns:
            A copy whose start, end and word times are shifted.
        """
        timed = tuple(word._replace(start=word.start + seconds, end=word.end + seconds) for word in self.timed)
        return replace(self, start=self.start + seconds, end=self.end + seconds, timed=timed)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the results of one recording's utterances.

        Args:
            parts: The results, in time order.

        Returns:
            The only result if there is one. Otherwise one with all the words, their mean confidence and `parts`, which
            is rejected if there are no words.
        """
        if len(parts) == 1:
            return parts[0]
        nonempty = [utterance for utterance in parts if utterance.words]
        if not nonempty:
            return cls(rejected=True, parts=tuple(parts))
        words = tuple(chain.from_iterable(utterance.words for utterance in nonempty))
        return cls(
            words=words,
            tags=tuple(chain.from_iterable(utterance.tags for utterance in nonempty)),
            language=find_majority_language(utterance.language for utterance in nonempty for _ in utterance.words),
            start=nonempty[0].start,
            end=nonempty[-1].end,
            timed=tuple(chain.from_iterable(utterance.timed for utterance in nonempty)),
            confidence=sum(utterance.confidence * len(utterance.words) for utterance in nonempty) / len(words),
            closest=tuple(chain.from_iterable(utterance.closest for utterance in parts)),
            parts=tuple(parts),
        )


def find_majority_language(languages: Iterable[str]) -> str:
    """Find the most frequent language.

    Args:
        languages: One code per word.

    Returns:
        The most frequent code, the earliest one in a tie, or "" if there is none.
    """
    votes = list(languages)
    return max(dict.fromkeys(votes), key=votes.count, default="")
