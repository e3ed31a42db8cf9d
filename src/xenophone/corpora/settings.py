"""The settings for reading a corpus and for selecting a subset of it."""

from dataclasses import dataclass

from xenophone.corpora.formats import FORMATS
from xenophone.options import option


@dataclass(frozen=True)
class ReaderSettings:
    """How a corpus is read. A help text that starts with a format's name applies to that format only."""

    format: str = option("auto", "the corpus's layout", choices=("auto", *FORMATS))
    language: str = option("", "normalise transcripts for this language; without it words are not changed")
    encoding: str = option("", "character set of the corpus's text (UTF-8; for SpeechDat, its language's)")
    part: str = option("", "train, dev or test: the corpus's predefined split of that name, or else a new one")
    split: bool = option(True, "split a corpus without predefined splits by speaker; if false, --part takes all of it")
    test_percent: float = option(10.0, "percentage of the utterances that such a split holds out", minimum=0)
    untranscribed: bool = option(False, "folder: take every recording, and no transcripts")
    tier: str = option("", "folder: the TextGrid or ELAN tiers that hold the speech, such as A,B or tx@*")
    transcripts: str = option("", "folder: the suffix of the transcripts to read, where there are several types")
    allow_commands: bool = option(False, "kaldi: run the shell commands in this corpus's wav.scp")
    pattern: str = option("", "names: a file name with {speaker}, {text} and *, such as {text}_{speaker}_*")
    words: str = option("", "names: the words that the numbers 0, 1, ... in {text} stand for")
    channel: int = option(0, "speechdat: the microphone of a Car recording; -1 takes the GSM files")
    reverse_bits: bool = option(False, "speechdat: the A-law bytes are stored with their bits reversed")
    keep_unsuitable: bool = option(False, "speechdat: keep mispronounced, truncated and disturbed items")


@dataclass(frozen=True)
class SelectionSettings:
    """Which utterances of a corpus or data directory are selected."""

    speakers: str = option("", "keep these speakers, separated by commas")
    exclude_speakers: str = option("", "leave out these speakers")
    max_speakers: int = option(0, "keep this many speakers at most (0: all)", minimum=0)
    kinds: str = option("", "keep these SpeechDat corpus codes, such as I1,Q,A1-6")
    minutes: float = option(0.0, "keep this much speech, spread over the speakers (0: all)", minimum=0)
    seed: int = option(0, "chooses which speakers and utterances these limits keep")
