"""The inputs of interfaces.py, as 16 kHz WAV files of German: single digits, and sentences joined into one recording.

Each is a directory. Its `corpus` has a transcript for each utterance, and its `untimed` one for each recording.
"""

from collections.abc import Sequence
from itertools import accumulate, cycle, islice
from pathlib import Path

import numpy as np

from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance
from xenophone.files.annotations.textgrid import format_textgrid
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.atomic import write_text
from xenophone.files.audio import read_audio, read_rate_and_duration, write_audio
from xenophone.parallel.pool import map_shards

RATE = 16000


def _read_samples(utterance: Utterance) -> Floats:
    return read_audio(utterance.audio, RATE)[0]


def write_short_recordings(directory: Path, digits: Sequence[Utterance], file_count: int) -> None:
    """Write file_count recordings, each cut or padded to one second. Repeated digits get new speaker names."""
    selected_digits = digits[:: max(1, len(digits) // file_count)][:file_count]
    clips = [np.pad(samples, (0, RATE))[:RATE] for samples in map_shards(_read_samples, selected_digits)]
    for index, (digit, samples) in enumerate(islice(cycle(zip(selected_digits, clips, strict=True)), file_count)):
        stem = directory / "corpus" / f"{digit.speaker}-{index // len(selected_digits)}" / str(index)
        write_audio(stem.with_suffix(".wav"), samples, RATE)
        write_text(stem.with_suffix(".txt"), " ".join(digit.words or ()))
    (directory / "untimed").symlink_to("corpus")


def write_long_recording(directory: Path, sentences: Sequence[Utterance], minutes: float) -> None:
    """Write one recording of at least minutes, from sentences that are repeated if necessary."""
    selected_sentences, seconds = [], 0.0
    for sentence in cycle(sentences):
        selected_sentences.append(sentence)
        if (seconds := seconds + read_rate_and_duration(sentence.audio)[1]) >= 60 * minutes:
            break
    clips, texts = (
        list(map_shards(_read_samples, selected_sentences)),
        [" ".join(sentence.words or ()) for sentence in selected_sentences],
    )
    ends = list(accumulate(len(samples) / RATE for samples in clips))
    write_audio(directory / "corpus/long.wav", np.concatenate(clips), RATE)
    tier = Tier("speaker", list(map(Interval, [0.0, *ends], ends, texts, strict=False)))
    write_text(directory / "corpus/long.TextGrid", format_textgrid([tier], ends[-1]))
    write_text(directory / "untimed/long.txt", "\n".join(texts))
    (directory / "untimed/long.wav").hardlink_to(directory / "corpus/long.wav")
