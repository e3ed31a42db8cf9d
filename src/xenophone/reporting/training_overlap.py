"""Reports whether a pretrained model trained on a test set's language or speakers, as a symbol and a footnote."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from xenophone.acoustic.training_record import compute_speaker_checksum, read_training_sets
from xenophone.corpora.datadir import scan_data_dir
from xenophone.phonetics.tables import get_base_language

LANGUAGE_OVERLAP_SYMBOL = "†"
SPEAKER_OVERLAP_SYMBOL = "‡"


@dataclass(frozen=True)
class TrainingOverlap:
    """The overlap between a pretrained model's training sets and some test sets."""

    languages: frozenset[tuple[str, str]] = frozenset()  # each common language, with a training set's name
    speakers: frozenset[str] = frozenset()  # the training sets that contain a test speaker
    encoders: frozenset[str] = frozenset()  # the pretrained encoders, whose training data is unknown

    @classmethod
    def from_directories(cls, model_directory: Path, *data_directories: Path) -> Self:
        """Compare a model's training record with test sets.

        Args:
            model_directory: A model directory, or a decode directory that the model wrote.
            *data_directories: The test sets.

        Returns:
            The overlap, which is empty if the model has no training record.
        """
        if not (training_sets := read_training_sets(model_directory)):
            return cls()
        utterances = [utterance for directory in data_directories for utterance in scan_data_dir(directory).utterances]
        test_languages = {get_base_language(u.language) for u in utterances if u.language}
        speaker_hashes = {compute_speaker_checksum(u.speaker) for u in utterances}
        return cls(
            frozenset(
                (language, s.name)
                for s in training_sets
                if (language := get_base_language(s.language)) in test_languages
            ),
            frozenset(s.name for s in training_sets if s.speakers & speaker_hashes),
            frozenset(s.name for s in training_sets if not s.language),
        )


def format_overlap_symbols(overlaps: Sequence[TrainingOverlap]) -> str:
    """Format the symbols that follow an error rate.

    Args:
        overlaps: The overlap of each result that the error rate includes.

    Returns:
        † if any has a common language, then ‡ if any has a common speaker.
    """
    return LANGUAGE_OVERLAP_SYMBOL * any(overlap.languages for overlap in overlaps) + SPEAKER_OVERLAP_SYMBOL * any(
        overlap.speakers for overlap in overlaps
    )


def format_overlap_footnote(overlaps: Sequence[TrainingOverlap]) -> str:
    """Format the footnote that explains the symbols.

    Args:
        overlaps: The overlap of each result in the report.

    Returns:
        The footnote, or "" if no model has a training record.
    """
    sentences = []
    if pairs := {pair for overlap in overlaps for pair in overlap.languages}:
        descriptions = (
            f"{language} ({_join_names(name for other, name in pairs if other == language)})" for language, _ in pairs
        )
        sentences.append(
            f"{LANGUAGE_OVERLAP_SYMBOL} The pretrained model trained on this test's language: "
            f"{_join_names(descriptions)}."
        )
    if names := _join_names(name for overlap in overlaps for name in overlap.speakers):
        sentences.append(
            f"{SPEAKER_OVERLAP_SYMBOL} The pretrained model trained on speakers of this test, "
            f"going by their names, in: {names}."
        )
    if encoders := _join_names(name for overlap in overlaps for name in overlap.encoders):
        if not sentences:
            sentences.append("The pretrained model trained on no test's language or speakers.")
        sentences.append(f"Its encoder, {encoders}, was trained by others, and may have seen any of these languages.")
    return " ".join(sentences)


def _join_names(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names)))
