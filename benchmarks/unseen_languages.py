"""The split of a Common Voice language that all benchmarks use."""

from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.prepare import read_corpus

TRANSCRIBED_CLIP_COUNT = 70


def split_clips(corpus: Path) -> tuple[list[Utterance], list[Utterance]]:
    """Return the first TRANSCRIBED_CLIP_COUNT clips of corpus, sorted by speaker, and the others as the test set."""
    clips = sorted(read_corpus(corpus), key=lambda clip: (clip.speaker, clip.id))
    return clips[:TRANSCRIBED_CLIP_COUNT], clips[TRANSCRIBED_CLIP_COUNT:]
