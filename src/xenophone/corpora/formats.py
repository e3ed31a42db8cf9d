"""The supported corpus formats, and how each is detected. readers/NAME.py reads the format NAME."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from xenophone.files.annotations.formats import READERS
from xenophone.files.audio import AUDIO_SUFFIXES
from xenophone.files.directories import split_suffix, walk_directories
from xenophone.files.errors import InputError
from xenophone.files.text import read_head

PLAIN_SUFFIXES = (".lab", ".txt")
TRANSCRIPT_SUFFIXES = (*PLAIN_SUFFIXES, *READERS)
SPEECHDAT_ITEM_PATTERN = r"([A-Z]\w)(\d{4})(\w\w)\.([A-Z]{2})([OCGAZV])(?:\.GZ)?"  # database, session, code, language
_PREFIXED_WAV_SCP = ("train_wav.scp", "dev_wav.scp", "test_wav.scp", "train/train_wav.scp", "data/train/train_wav.scp")


class CorpusFormat(NamedTuple):
    """The files by which a corpus format is detected. Patterns are case-insensitive regular expressions."""

    description: str  # for error messages
    root_globs: tuple[str, ...] = ()  # files that indicate the format, relative to the corpus directory
    nested_file_pattern: str = ""  # a file name that indicates it at any depth
    corpus_file_pattern: str = ""  # the name of a file that may be given as the corpus
    header_pattern: str = ""  # the required start of a file that root_globs or corpus_file_pattern matches


FORMATS = {  # the first match is used
    "kaldi": CorpusFormat(
        "a Kaldi data directory with wav.scp",
        ("wav.scp", "train/wav.scp", "data/train/wav.scp", *_PREFIXED_WAV_SCP),
        corpus_file_pattern=r"((train|dev|test)_)?wav\.scp",
    ),
    "sphinx": CorpusFormat(
        "CMU Sphinx's etc/*.fileids", ("etc/*.fileids", "*.fileids"), corpus_file_pattern=r".*\.(fileids|transcription)"
    ),
    "commonvoice": CorpusFormat(
        "a Common Voice release, scripted or spontaneous",
        ("validated.tsv", "train.tsv", "test.tsv", "ss-corpus-*.tsv"),
        corpus_file_pattern=r".*\.tsv",
        header_pattern=r"(?=.*\t)(?=.*client_id)((?=.*\bpath\b).*\bsentence\b|(?=.*audio_file).*transcription)",
    ),
    "mls": CorpusFormat("Multilingual LibriSpeech", ("audio/../transcripts.txt", "*/audio/../transcripts.txt")),
    "fillets": CorpusFormat("the game Fish Fillets NG", ("script/*/dialogs_*.lua", "usr/share/games/fillets-ng")),
    "table": CorpusFormat("a .csv or .tsv table of paths and texts", ("metadata.csv", "metadata.tsv")),
    "librispeech": CorpusFormat(
        "LibriSpeech's *.trans.txt", nested_file_pattern=r".*\.trans\.txt", corpus_file_pattern=r".*\.trans\.txt"
    ),
    "partitur": CorpusFormat("BAS Partitur .par files", nested_file_pattern=r".*\.par"),
    "speechdat": CorpusFormat("a SpeechDat database", nested_file_pattern=SPEECHDAT_ITEM_PATTERN),
    "folder": CorpusFormat(
        f"recordings beside transcripts of the same name ({' '.join(TRANSCRIPT_SUFFIXES)})",
        corpus_file_pattern=f".*({'|'.join(map(re.escape, (*AUDIO_SUFFIXES, '.lab', *READERS)))})",
    ),
    "names": CorpusFormat("recordings whose names hold the words, given --pattern"),
    "asterisk": CorpusFormat("the Asterisk prompts, given --format asterisk"),
}


def detect_format(path: Path) -> str:
    """Detect the format of a corpus from the names and headers of its files.

    Args:
        path: A corpus directory, or a single file.

    Returns:
        A key of FORMATS.

    Raises:
        InputError: If path is a directory without recordings or tables.
    """
    if not path.is_dir():
        matches = (
            name
            for name, corpus_format in FORMATS.items()
            if _matches_name(corpus_format.corpus_file_pattern, path.name) and _matches_header(path, corpus_format)
        )
        return next(matches, "table")
    for name, corpus_format in FORMATS.items():
        if any(
            _matches_header(file, corpus_format) for pattern in corpus_format.root_globs for file in path.glob(pattern)
        ):
            return name
    suffix_counts: Counter[str] = Counter()
    for directory, names in walk_directories(path):
        for name, corpus_format in FORMATS.items():
            if any(_matches_name(corpus_format.nested_file_pattern, file) for file in names):
                return name
        stems = {stem for stem, suffix in map(split_suffix, names) if suffix in AUDIO_SUFFIXES}
        if any(
            (split_suffix(file)[0] in stems or _matches_name(r".*\.eaf", file)) and is_transcript(directory, file)
            for file in names
        ):
            return "folder"
        suffix_counts.update(split_suffix(file)[1] or "unnamed" for file in names)
    if any(path.glob("*.[cCtT][sS][vV]")):
        return "table"
    if not suffix_counts.keys().isdisjoint((*AUDIO_SUFFIXES, ".json")):
        return "folder"
    files = ", ".join(f"{count} {suffix}" for suffix, count in suffix_counts.most_common(5))
    problem = f"holds no recordings or tables; its files are {files}" if files else "is empty"
    raise InputError(f"{path} {problem}. Check the path. {describe_formats()}")


def describe_formats() -> str:
    """Return a list of the supported formats, for error messages."""
    return "A corpus is one of these:" + "".join(
        f"\n  {name}: {corpus_format.description}" for name, corpus_format in FORMATS.items()
    )


def is_transcript(directory: str, name: str) -> bool:
    """Check whether a file is a transcript, by its suffix and, for JSON, its first bytes.

    Args:
        directory: The file's directory.
        name: The file's name.

    Returns:
        Whether the file is in a transcript format.
    """
    if name.lower().endswith(".json"):  # most JSON beside a recording describes it
        return bool(re.search(r'"(utterances|segments)"\s*:|^\{\s*"text"', read_head(Path(directory, name))))
    return name.lower().endswith(TRANSCRIPT_SUFFIXES)


def _matches_name(pattern: str, name: str) -> bool:
    return bool(pattern and re.fullmatch(pattern, name, re.IGNORECASE | re.DOTALL))


def _matches_header(file: Path, corpus_format: CorpusFormat) -> bool:
    return not corpus_format.header_pattern or bool(
        re.match(corpus_format.header_pattern, read_head(file).lstrip(), re.IGNORECASE)
    )
