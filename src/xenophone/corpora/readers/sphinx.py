"""CMU Sphinx: etc/NAME_PART.fileids and .transcription, with the audio under wav/.

Name the directory above etc/, or one .fileids file. The speaker is the recording's directory.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import AudioFinder, ReaderContext
from xenophone.files.errors import InputError, quote_text
from xenophone.files.text import read_lines

_TRANSCRIPTION_LINE = re.compile(r"(.*)\(([^()]+)\)")
_VARIANT = re.compile(r"(?<=\S)\(\d+\)")
_FILLER = re.compile(r"\+\+(\w+)\+\+")


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read a CMU Sphinx corpus.

    Args:
        path: The directory above etc/, or one .fileids or .transcription file.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each transcribed file id of the requested split.

    Raises:
        InputError: If there is no .fileids file, or the corpus has splits but not the requested one.
    """
    if path.is_file():
        fileids_paths = [path.with_suffix(".fileids")]
    else:
        etc = path / "etc" if (path / "etc").is_dir() else path
        fileids_paths = context.find_split_items(path, lambda split: sorted(etc.glob(f"*_{split}.fileids")))
        fileids_paths = fileids_paths or sorted(etc.glob("*.fileids"))
    if not fileids_paths:
        raise InputError(f"{path} has no etc/NAME.fileids. Check the path and --format.")
    for fileids in fileids_paths:
        yield from _read_fileids(fileids, context)


def _read_fileids(fileids: Path, context: ReaderContext) -> Iterator[Utterance]:
    transcription = fileids.with_suffix(".transcription")
    texts: dict[str, list[tuple[int, str]]] = {}  # speakers may reuse a base name: those pair in order
    for line_number, line in read_lines(transcription, context.encoding):
        if match := _TRANSCRIPTION_LINE.fullmatch(line):
            text = _FILLER.sub(lambda filler: f"[{filler[1].lower()}]", _VARIANT.sub("", match[1]))
            texts.setdefault(match[2].strip(), []).append((line_number, text.replace("<sil>", " ")))
        else:
            context.reject_entry(transcription, line_number, "expected words, then the file's name in parentheses.")
    find_audio = AudioFinder(fileids.parent.parent / "wav", fileids.parent / "wav", fileids.parent)
    for line_number, line in read_lines(fileids, context.encoding):
        directory, _, name = line.rpartition("/")
        if unpaired_texts := texts.get(line) or texts.get(name):
            yield context.create_utterance(
                directory.rpartition("/")[2] or name, name, find_audio(line), unpaired_texts.pop(0)[1]
            )
        else:
            context.skip_entry(fileids, line_number, f"no line in {transcription.name}", f" for {quote_text(name)}")
    for name, unpaired_texts in texts.items():
        for line_number, _ in unpaired_texts:
            context.skip_entry(transcription, line_number, f"no line in {fileids.name}", f" for {quote_text(name)}")
