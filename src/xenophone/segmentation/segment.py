"""The type that runs from voice activity detection through decoding to every transcript writer."""

from dataclasses import dataclass
from typing import NamedTuple


class TimedWord(NamedTuple):
    """A recognised word. Times are seconds from the start of its recording or stream."""

    word: str  # in its original spelling
    start: float  # seconds
    end: float  # seconds
    confidence: float  # the probability that it is correct; with lists, grammars and mixture models, only a score


@dataclass(frozen=True, slots=True)
class Segment:
    """A time range of one speaker in a recording. Decoding fills in its text and words."""

    start: float  # seconds from the start of the recording
    end: float  # seconds from the start of the recording
    text: str = ""  # the words, separated by spaces
    confidence: float = 1.0  # from 0 to 1
    words: tuple[TimedWord, ...] = ()  # with their times
    speaker: str = ""  # empty unless speakers were separated
    channel: int | None = None  # from 0; None if the recording was decoded as one channel
    recording: int = 0  # index among the recordings of one call
    tags: tuple[str, ...] = ()  # the grammar's, without braces
    language: str = ""  # of the majority of the words
