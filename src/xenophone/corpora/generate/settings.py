"""Settings of a generated corpus."""

from dataclasses import dataclass

from xenophone.corpora.simulate.settings import NOISE_TYPES
from xenophone.options import option


@dataclass(frozen=True)
class GenerationSettings:
    """The speakers and their acoustic conditions. A speaker is determined by language, seed, split and index."""

    language: str = option("en", "the speakers' native language, as an eSpeak code")
    speakers: int = option(20, "number of speakers; in a SpeechDat tree, of training sessions", minimum=1)
    seed: int = option(0, "another seed gives other speakers and prompts", minimum=0)
    vocabulary: int = option(1000, "words to draw sentences and isolated words from", minimum=1)
    variability: float = option(1.0, "how far speakers differ in voice and channel; 0 to 2", minimum=0)
    slips: float = option(0.04, "fraction of native phones replaced by a neighbour or deleted", minimum=0)
    accent: float = option(0.6, "mean fraction of foreign phones replaced by native ones", minimum=0)
    noise: tuple[str, ...] = option(("white", "pink", "babble"), "each speaker draws one type", NOISE_TYPES)
    snr_range: tuple[float, ...] = option((10.0, 30.0), "lowest and highest SNR of a speaker, in dB")
    car_speed: tuple[float, ...] = option((80.0,), "km/h of car noise; each utterance draws one", minimum=0)
    snr_by_speed: bool = option(False, "let the car's speed set the SNR of car noise")


@dataclass(frozen=True)
class DataSetSettings:
    """The contents of a generated data directory."""

    part: str = option(
        "train", "the split; splits have disjoint speakers, and test has unseen voices", ("train", "dev", "test")
    )
    name: str = option("", "goes into utterance ids; another name gives the same speakers other prompts")
    utterances: int = option(20, "utterances by each speaker", minimum=1)
    prompts: str = option(
        "sentences", "the type of prompt without --text or --grammar", ("sentences", "words", "digits")
    )
    min_words: int = option(3, "minimum number of words in a sentence or digit string", minimum=1)
    max_words: int = option(8, "maximum number of words in a sentence or digit string", minimum=1)
    text_language: str = option("", "language of untagged words, if they are pronounced with an accent")
    in_order: bool = option(False, "read --text from the top, and not in random order")
    keep_tags: bool = option(True, "write foreign words as word@en in the transcripts")
    marks: float = option(0.0, "fraction of utterances with a transcribed noise or hesitation", minimum=0)
    telephone: bool = option(False, "band-pass and A-law at 8 kHz")
    sample_rate: int = option(16000, "sample rate in Hz, unless --telephone is true", minimum=8000)


@dataclass(frozen=True)
class SpeechDatSettings:
    """The contents of a generated SpeechDat tree."""

    test_speakers: int = option(10, "test sessions in a SpeechDat tree", minimum=1)
    items: tuple[str, ...] = option(
        ("A3", "Q2", "I1", "B1", "C2", "O2", "S9", "W4"),
        "SpeechDat corpus codes, each with its count a session",
    )
    cities: int = option(300, "maximum number of city names for the O items", minimum=1)
    rich_words: int = option(2000, "words that the W items are drawn from", minimum=1)
    session_marks: float = option(0.15, "fraction of SpeechDat items with a noise or a corrupted word", minimum=0)
