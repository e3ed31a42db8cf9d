"""Data directories that are derived from other data directories."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.corpora.datadir import Utterance, read_data_dir, write_data_dir
from xenophone.corpora.selection import assign_kaldi_ids, combine_utterances, select_utterances, split_by_speaker
from xenophone.corpora.settings import SelectionSettings
from xenophone.corpora.synthetic import is_synthetic, set_synthetic_marker
from xenophone.files.errors import InputError
from xenophone.phonetics.symbols import add_default_tag

logger = logging.getLogger(__name__)


def subset_data_dir(
    data_directory: Path,
    output_directory: Path,
    selection: SelectionSettings,
    split: str = "",
    test_percent: float = 10,
    kaldi_ids: bool = False,
) -> None:
    """Write a subset of a data directory.

    The split precedes the selection, so the train and test splits are disjoint under any selection.

    Args:
        data_directory: The input directory.
        output_directory: The directory to write.
        selection: The speakers, corpus codes and limits.
        split: "train" or "test" to take that side of a split by speaker; "" to take all.
        test_percent: The size of the test split, in % of the utterances.
        kaldi_ids: Whether to prefix ids with their speakers if Kaldi's order requires it.

    Raises:
        InputError: If the input is malformed, or the split or the selection is invalid or empty.
    """
    utterances = read_data_dir(data_directory)
    if split:
        train, test = split_by_speaker(utterances, test_percent)
        utterances = train if split == "train" else test
    utterances = select_utterances(utterances, selection)
    write_derived_data_dir(
        [data_directory], output_directory, assign_kaldi_ids(utterances) if kaldi_ids else utterances
    )


def combine_data_dirs(
    data_directories: Sequence[Path], output_directory: Path, tag: bool = False, tags: Sequence[str] = ()
) -> None:
    """Write the union of data directories. Equal speaker ids are one person only if there is one language.

    Args:
        data_directories: The input directories.
        output_directory: The directory to write.
        tag: Whether to tag each word with its utterance's language.
        tags: A tag for the words of each input directory, instead of the language.

    Raises:
        InputError: If tags has the wrong length, only some inputs have transcripts, or a language to tag with is
            unknown.
    """
    if tags and len(tags) != len(data_directories):
        raise InputError(f"--tags has {len(tags)} entries for {len(data_directories)} directories. Give one for each.")
    utterance_sets = [read_data_dir(directory) for directory in data_directories]
    if len({utterances[0].words is None for utterances in utterance_sets}) > 1:
        raise InputError("Some of these directories have transcripts and some have none. Combine only one type.")
    for index, directory in enumerate(data_directories if tag or tags else ()):
        if not tags and not all(u.language for u in utterance_sets[index]):
            raise InputError(f"{directory} does not state its language. Prepare it with --language, or give --tags.")
        utterance_sets[index] = [_tag_words(u, tags[index] if tags else u.language) for u in utterance_sets[index]]
    # Speaker 0001 of one language's database is not speaker 0001 of another's.
    is_monolingual = len({u.language for utterances in utterance_sets for u in utterances}) == 1 and len(set(tags)) < 2
    write_derived_data_dir(
        data_directories, output_directory, combine_utterances(utterance_sets, same_speakers=is_monolingual)
    )


def _tag_words(utterance: Utterance, tag: str) -> Utterance:
    if utterance.words is None:
        return utterance
    words = (add_default_tag(word, tag) for word in utterance.words)
    return replace(utterance, words=tuple(words))


def write_derived_data_dir(
    source_directories: Sequence[Path], output_directory: Path, utterances: list[Utterance]
) -> None:
    """Write a data directory, labelled as synthetic if any of its sources is.

    Args:
        source_directories: The data directories or corpora that the utterances come from.
        output_directory: The data directory to write.
        utterances: The utterances, in any order.

    Raises:
        InputError: If utterances is empty, an id is repeated, or an id or a speaker is empty or contains whitespace;
            or if writing would replace a source or a file that the user wrote.
    """
    from xenophone.rebuild.guard import guard_output

    # A corpus in another format may contain the data directory that is made from it.
    with guard_output(output_directory, [path for path in source_directories if (path / "wav.scp").is_file()]):
        write_data_dir(output_directory, utterances)
        set_synthetic_marker(output_directory, any(map(is_synthetic, source_directories)))
    logger.info(
        "%s: %d utterances of %d speakers.", output_directory, len(utterances), len({u.speaker for u in utterances})
    )
