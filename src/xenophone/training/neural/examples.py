"""Training examples for the head: encoded clips with phone labels, and a sampling weight per corpus."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xenophone.acoustic.neural.phonological_features import BLANK
from xenophone.arrays import Floats, Ints
from xenophone.corpora.datadir import read_data_dir
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import GARBAGE, NON_SPEECH
from xenophone.training.neural.encoded import EncodedClip


@dataclass
class EncodedCorpus:
    """The encoded clips of one language, with their labels."""

    phones: list[str]  # the blank, then the phones of the transcripts
    clips: list[EncodedClip]  # all usable copies of the utterances
    labels: Sequence[Ints]  # for each clip, indices into phones; empty for a noise clip
    speaker_count: int  # of the data directory

    @classmethod
    def from_data_directory(cls, data_directory: Path, lang: Lang, clips: list[EncodedClip]) -> EncodedCorpus:
        """Label clips with the phones of their transcripts.

        Clips without a pronounceable transcript, or with 0.7 or more phones per frame, are dropped.

        Args:
            data_directory: Data directory with transcripts.
            lang: Source of the pronunciations.
            clips: Encoded clips of data_directory.

        Returns:
            The corpus.

        Raises:
            InputError: If no clip remains.
        """
        utterances = read_data_dir(data_directory)
        pronunciations = {u.id: phones for u in utterances if (phones := pronounce_transcript(u.words or (), lang))}
        phones = [BLANK, *sorted({phone for pronunciation in pronunciations.values() for phone in pronunciation})]
        phone_indices = {phone: index for index, phone in enumerate(phones)}
        clips = [
            clip
            for clip in clips
            if clip.utterance_id in pronunciations
            and len(pronunciations[clip.utterance_id]) < len(clip.quantised_frames) * 0.7
        ]
        if not clips:
            raise InputError(
                f"{data_directory}: no encoded utterance has a transcript that can be pronounced. Check its language."
            )
        labels = [
            np.array([phone_indices[phone] for phone in pronunciations[clip.utterance_id] if clip.is_speech], np.int64)
            for clip in clips
        ]
        return cls(phones, clips, labels, len({utterance.speaker for utterance in utterances}))

    @property
    def sampling_weight(self) -> float:
        """The relative sampling weight: the square root of the utterance count, reduced below 16 speakers."""
        return float(np.sqrt(len({clip.utterance_id for clip in self.clips})) * min(self.speaker_count / 16, 1) ** 0.25)


def estimate_log_priors(labels: Sequence[Ints], symbol_count: int) -> Floats:
    """Estimate each symbol's log prior relative to a phone of average frequency.

    Args:
        labels: Symbol indices of each clip.
        symbol_count: Number of symbols, including the blank at index 0.

    Returns:
        Log priors, shape (symbol_count,); 0 for the blank.
    """
    counts = np.bincount(np.concatenate(labels), minlength=symbol_count)[1:] + 1.0
    return np.log([1, *(counts / counts.mean())]).astype(np.float32)


def pronounce_transcript(words: tuple[str, ...], lang: Lang) -> list[str]:
    """Convert a transcript to phones, using each word's first pronunciation.

    Args:
        words: Words of the transcript.
        lang: Source of the pronunciations.

    Returns:
        The speech phones, or an empty list if any word has no pronunciation.
    """
    entries = lang.pronounce(words)
    phones = [phone for word in words for phone in (entries[word][0].phones if word in entries else (GARBAGE,))]
    return [] if GARBAGE in phones else [phone for phone in phones if phone not in NON_SPEECH]
