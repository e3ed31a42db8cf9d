"""The copy of a corpus that both toolkits read: WAV files, data directories, a lexicon and an ARPA file."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import soundfile

from xenophone.files.atomic import write_lines
from xenophone.files.text import read_lines
from xenophone.parallel.pool import map_shards


class SourceRecording(NamedTuple):
    """One recording of the original corpus, with its transcript."""

    speaker: str
    name: str
    audio: Path
    text: str


def _iter_an4_recordings(root: Path, split: str) -> Iterator[SourceRecording]:
    files = read_lines(root / f"etc/an4_{split}.fileids")
    for (_, file), (_, line) in zip(files, read_lines(root / f"etc/an4_{split}.transcription"), strict=True):
        stem = root / "wav" / file
        words = [word for word in line.split()[:-1] if word not in ("<s>", "</s>")]
        yield SourceRecording(stem.parent.name, stem.name, next(stem.parent.glob(f"{stem.name}.*")), " ".join(words))


def _iter_speechocean_recordings(root: Path, split: str) -> Iterator[SourceRecording]:
    directory = root / ("dev" if split == "test" else split)
    audio, speakers, texts = (
        dict(line.split(None, 1) for _, line in read_lines(directory / name)) for name in ("wav.scp", "utt2spk", "text")
    )
    return (SourceRecording(speakers[name], name, root / audio[name], text) for name, text in texts.items())


@dataclass(frozen=True)
class BenchmarkCorpus:
    """The layout of a corpus, and the systems to train on it.

    Attributes:
        iter_recordings: Takes the corpus directory and a split, "train" or "test".
        lexicon: Path of the lexicon, relative to the corpus directory.
        lm: Path of the ARPA file, relative to the corpus directory.
        leaves: Number of tied states in Kaldi's models.
        gaussians: Number of Gaussians in Kaldi's models.
        decoded_systems: Systems that are decoded and scored.
    """

    iter_recordings: Callable[[Path, str], Iterator[SourceRecording]]
    lexicon: str
    lm: str
    leaves: int
    gaussians: int
    decoded_systems: tuple[str, ...]


CORPORA = {
    "an4": BenchmarkCorpus(
        _iter_an4_recordings, "etc/an4.dic", "etc/an4.lm", 1800, 9000, ("mono", "tri", "lda", "sat")
    ),
    "speechocean762": BenchmarkCorpus(
        _iter_speechocean_recordings, "resource/lexicon.txt", "resource/bigram.arpa", 1500, 15000, ("tri", "sat")
    ),
}


def copy_corpus(corpus: BenchmarkCorpus, root: Path, output_directory: Path) -> None:
    """Write train/, test/, lexicon.txt (without stress) and, last, lm.arpa, unless output_directory is complete."""
    if (output_directory / "lm.arpa").exists():
        return
    for split in ("train", "test"):
        _copy_split({f"{r.speaker}-{r.name}": r for r in corpus.iter_recordings(root, split)}, output_directory / split)
    entries = (line.split(None, 1) for _, line in read_lines(root / corpus.lexicon))
    unstressed_entries = {word.partition("(")[0] + " " + re.sub("[0-9]", "", phones) for word, phones in entries}
    write_lines(output_directory / "lexicon.txt", sorted(unstressed_entries))
    shutil.copyfile(root / corpus.lm, output_directory / "lm.arpa")


def _copy_split(recordings: dict[str, SourceRecording], directory: Path) -> None:
    ids = sorted(recordings)
    (directory / "wav").mkdir(parents=True, exist_ok=True)
    wavs = {key: directory / "wav" / f"{key}.wav" for key in ids}
    list(map_shards(_convert_to_wav, [(recordings[key].audio, wavs[key]) for key in ids], "WAV copies"))
    by_speaker = defaultdict(list)
    for key in ids:
        by_speaker[recordings[key].speaker].append(key)
    write_lines(directory / "wav.scp", (f"{key} {wavs[key]}" for key in ids))
    write_lines(directory / "text", (f"{key} {recordings[key].text}" for key in ids))
    write_lines(directory / "utt2spk", (f"{key} {recordings[key].speaker}" for key in ids))
    write_lines(directory / "spk2utt", (" ".join([name, *keys]) for name, keys in sorted(by_speaker.items())))


def _convert_to_wav(paths: tuple[Path, Path]) -> None:
    samples, rate = soundfile.read(paths[0], dtype="float32")
    soundfile.write(paths[1], samples.clip(-1, 1), rate, subtype="PCM_16")
