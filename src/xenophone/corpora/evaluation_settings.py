"""The settings of corpora.evaluation_sets, which a step imports without its libraries."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class EvaluationSettings:
    """Which training and test sets are made of one language's corpora."""

    hold_out: bool = option(True, "without --test, hold out speakers of the training corpora for the tests")
    max_speakers: int = option(0, "maximum number of training speakers; 0 takes all", minimum=0)
    minutes: float = option(0.0, "maximum minutes of training speech; 0 takes all", minimum=0)
    test_minutes: float = option(0.0, "maximum minutes of the held-out speakers; 0 takes all", minimum=0)
    confusion_percent: float = option(0.0, "also write this % of the training set as LANGUAGE_confusion", minimum=0)
    tests: tuple[str, ...] = option((), "the names of a SpeechDat database's tests")
    kinds: tuple[str, ...] = option((), "for each test, its corpus codes, joined by +")
    loops: tuple[str, ...] = option((), "the tests that are a loop over words, and not a list")
    prompts: bool = option(False, "a test's grammar also holds the prompts of the database's file TEST.TXT")
    rate: int = option(8000, "the features' sample rate in Hz", minimum=0)
