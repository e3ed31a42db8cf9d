"""Writes a training set and a test set, from corpora or from generated speech."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.corpora.prepare import TextNormaliser, prepare_corpus
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.settings import SelectionSettings
from xenophone.corpora.source_overrides import override_reader_settings
from xenophone.corpora.tools import subset_data_dir
from xenophone.files.errors import InputError


def prepare_train_test_sets(
    corpora: Mapping[str, Sequence[CorpusSource]],
    synthetic_splits: Mapping[str, GenerationSettings],
    output_directory: Path,
    train_minutes: float = 0.0,
    utterances_per_speaker: int = 20,
    normaliser: TextNormaliser | None = None,
) -> None:
    """Write the data directories train and test. Only a corpus that serves both is split by speaker.

    Args:
        corpora: The corpora of the splits "train" and "test".
        synthetic_splits: The speakers to generate, for each split that is synthetic.
        output_directory: The parent of the data directories. Generated audio goes to synthetic_SPLIT in it.
        train_minutes: The duration of the training set; 0 keeps all the speech.
        utterances_per_speaker: The number of utterances of each generated speaker.
        normaliser: Converts a transcript to words; by default, the language's normalisation.

    Raises:
        InputError: If a split has no corpus and is not synthetic, or a corpus is unreadable.
    """
    for split, other_split in ("train", "test"), ("test", "train"):
        selection = SelectionSettings(minutes=train_minutes if split == "train" else 0)
        if split in synthetic_splits:
            audio_directory = output_directory / f"synthetic_{split}"
            contents = DataSetSettings(part=split, utterances=utterances_per_speaker)
            generate_data_dir(audio_directory, synthetic_splits[split], contents)
            subset_data_dir(audio_directory, output_directory / split, selection)
            continue
        if not corpora[split]:
            raise InputError(f"{split} is empty. Give --{split} CORPUS.")
        sources = []
        for corpus in corpora[split]:
            is_shared = any(
                other.path.samefile(corpus.path) and other.reader_settings == corpus.reader_settings
                for other in corpora[other_split]
            )
            sources += override_reader_settings([corpus], part=split, split=is_shared)
        prepare_corpus(sources, output_directory / split, selection, normaliser)
