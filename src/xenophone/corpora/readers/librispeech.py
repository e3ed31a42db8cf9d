"""LibriSpeech: SPEAKER/CHAPTER/SPEAKER-CHAPTER.trans.txt, with a line for each recording beside it."""

from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import AudioFinder, ReaderContext, list_subdirectories
from xenophone.corpora.readers.mls import read_genders
from xenophone.files.text import read_lines


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read LibriSpeech, or a subtree of it.

    Args:
        path: A directory, or one .trans.txt file.
        context: The settings, and the record of skipped entries.

    Yields:
        An utterance for each transcript line of the requested split.

    Raises:
        InputError: If the corpus has splits, but not the requested one.
    """
    root = path / "LibriSpeech" if (path / "LibriSpeech").is_dir() else path
    split_directories = (
        []
        if path.is_file()
        else context.find_split_items(root, lambda split: list_subdirectories(root, f"{split}(-.*)?"))
    )
    genders = read_genders(root / "SPEAKERS.TXT", context) or read_genders(root.parent / "SPEAKERS.TXT", context)
    listings = [
        entry
        for split in (split_directories if context.has_predefined_split else [root])
        if split.is_dir()
        for entry in context.walk_directory(split)
    ]
    for directory, names in listings or [(str(path.parent), [path.name])]:
        find_audio, unlisted = AudioFinder(Path(directory)), context.find_recordings(directory, names)
        for table in (Path(directory, name) for name in names if name.lower().endswith(".trans.txt")):
            for _, line in read_lines(table, context.encoding):
                name, *text = line.split(maxsplit=1)
                speaker = name.partition("-")[0] if "-" in name else Path(directory).name
                unlisted.pop(name, None)
                yield context.create_utterance(speaker, name, find_audio(name), "".join(text), genders.get(speaker, ""))
        for location in unlisted.values():
            context.skip_entry(location, None, "no .trans.txt file beside it has a line for it")
