"""The result of alignment: words and phones with their times, and warnings."""

from dataclasses import dataclass
from typing import NamedTuple

from xenophone.files.errors import quote_text

# The values of Word.status.
KNOWN = "known"
G2P_PREDICTED = "guessed"
UNKNOWN = "unknown"
UNALIGNED = "unheard"
UNTRANSCRIBED = "untranscribed"

MIN_WORD_SCORE = 0.05  # a word with a lower score gets a warning
MIN_UTTERANCE_SCORE = 0.5  # an utterance with a lower mean score gets a warning
_MAX_LISTED_ENTRIES = 8  # per warning


class Phone(NamedTuple):
    """An aligned phone."""

    phone: str  # in IPA, without a language tag
    start: float  # seconds from the start of the recording
    end: float  # seconds from the start of the recording


class Word(NamedTuple):
    """A word of the transcript, or untranscribed speech, which has no text.

    The status is `known` (in the lexicon), `guessed` (pronounced by G2P), `unknown` (no pronunciation), `unheard` (in
    the transcript but not in the audio, so it ends where it starts) or `untranscribed` (in the audio but not in the
    transcript).
    """

    word: str  # as in the transcript
    start: float  # seconds from the start of the recording
    end: float  # seconds from the start of the recording
    score: float  # from 0 to 1: how much better its phones fit than a generic speech model; 0.5 is no better
    status: str  # one of the five values above
    phones: tuple[Phone, ...] = ()  # contiguous from start to end


@dataclass(frozen=True)
class Aligned:
    """One utterance, with times in seconds from the start of its recording."""

    start: float  # seconds
    end: float  # seconds
    entries: tuple[Word, ...] = ()  # in order, including unaligned words and untranscribed speech
    failure: str = ""  # why the utterance could not be aligned; empty on success

    @property
    def words(self) -> list[Word]:
        """The transcript's words that were aligned."""
        return [entry for entry in self.entries if entry.status not in (UNALIGNED, UNTRANSCRIBED)]

    @property
    def phones(self) -> list[Phone]:
        """The phones of all the entries, in order."""
        return [phone for entry in self.entries for phone in entry.phones]

    @property
    def score(self) -> float:
        """The mean score of the entries, or 0 if there are none."""
        return sum(entry.score for entry in self.entries) / len(self.entries) if self.entries else 0.0

    @property
    def doubts(self) -> list[str]:
        """Warnings: a failure, an unknown, unaligned or untranscribed word, a score under 0.05 or a mean under 0.5."""
        if self.failure:
            return [f"not aligned: {self.failure}"]
        groups = {
            "not heard": [e for e in self.entries if e.status == UNALIGNED],
            "speech not in the transcript": [e for e in self.entries if e.status == UNTRANSCRIBED],
            "no pronunciation": [e for e in self.entries if e.status == UNKNOWN],
            "poor fit": [e for e in self.entries if e.status in (KNOWN, G2P_PREDICTED) and e.score < MIN_WORD_SCORE],
        }
        warnings = [f"{reason}: {_format_entries(entries)}" for reason, entries in groups.items() if entries]
        return warnings + ["low score"] * (bool(self.entries) and self.score < MIN_UTTERANCE_SCORE)


def _format_entries(entries: list[Word]) -> str:
    labels = [
        f"{quote_text(entry.word)} at {entry.start:.2f} s" if entry.word else f"{entry.start:.2f}-{entry.end:.2f} s"
        for entry in entries
    ]
    return ", ".join(labels[:_MAX_LISTED_ENTRIES]) + (
        f" and {len(labels) - _MAX_LISTED_ENTRIES} more" if len(labels) > _MAX_LISTED_ENTRIES else ""
    )
