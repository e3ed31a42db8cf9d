"""Utilities of the corpus readers: the reader context, ids, table rows and file lookup."""

import csv
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from xenophone.corpora.datadir import Utterance, check_transcript_length
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.audio import AUDIO_SUFFIXES, AudioSource
from xenophone.files.directories import split_suffix, walk_directories
from xenophone.files.errors import InputError, format_located_message

# With nothing in a speaker's name sorting before the hyphen, ids sort as their speakers do: Kaldi's rule.
_INVALID_IN_SPEAKER = re.compile(r"[\s\x00-\-/\x7f-\x9f\ud800-\udfff]")
_INVALID_IN_ID = re.compile(r"[\s\x00-\x1f/\x7f-\x9f\ud800-\udfff]")
_MAX_CELL_LINES = 100
_SPLIT_NAMES = {"train": ("train",), "dev": ("dev",), "test": ("test", "dev")}


@dataclass
class ReaderContext:
    """The settings of a reader, the ids that it has assigned, and its diagnostics."""

    settings: ReaderSettings  # how to read the corpus
    is_preset: bool = False  # whether a preset describes the corpus
    malformed: list[str] = field(default_factory=list)  # error messages, raised together after reading
    skipped: list[str] = field(default_factory=list)  # a message for each skipped entry
    skip_reason_counts: Counter[str] = field(default_factory=Counter)  # also counts unlisted, intended skips
    unsuitable_reasons: dict[str, str] = field(default_factory=dict)  # by utterance id; dropped after any split
    has_predefined_split: bool = False  # whether the reader has selected settings.part itself
    read_tier_names: set[str] = field(default_factory=set)  # tiers that were read as speech
    unread_tier_names: set[str] = field(default_factory=set)  # non-empty, and not read in at least one file
    has_inferred_tiers: bool = False  # whether a tier was read although its name does not declare speech
    _speaker_ids: dict[str, str] = field(default_factory=dict)
    _name_counts: dict[str, Counter[str]] = field(default_factory=dict)

    @property
    def encoding(self) -> str:
        """The character set of the corpus's text: that of the settings, or else UTF-8."""
        return self.settings.encoding or "utf-8"

    def skip_entry(self, path: Path | str, line_number: int | None, reason: str, detail: str = "") -> None:
        """Record that a file or a line is skipped.

        Args:
            path: The file.
            line_number: The line, or None for the whole file.
            reason: The reason, by which skipped entries are counted.
            detail: Text to append to reason in this entry's message.
        """
        self.record_skip(format_located_message(path, line_number, f"{reason}{detail}."), reason)

    def record_skip(self, message: str, reason: str) -> None:
        """Record a skipped entry whose message is already formatted.

        Args:
            message: The message. Its line breaks are escaped.
            reason: The reason, by which skipped entries are counted.
        """
        self.skipped.append(message.replace("\n", "\\n").replace("\r", "\\r"))
        self.skip_reason_counts[reason] += 1

    def reject_entry(self, path: Path | str, line_number: int | None, reason: str) -> None:
        """Record that a file or a line is malformed, which fails the corpus once it has been read.

        Args:
            path: The file.
            line_number: The line, or None for the whole file.
            reason: The error message, with its hint.
        """
        self.malformed.append(format_located_message(path, line_number, reason))

    def create_utterance(
        self, speaker: str, name: str, audio: AudioSource, text: str | None, gender: str = "", corpus_code: str = ""
    ) -> Utterance:
        """Create an utterance with valid ids. An id that would repeat another gets a numeric suffix.

        Args:
            speaker: The speaker's name in the corpus.
            name: The utterance's name in the corpus.
            audio: The recording or segment.
            text: The raw transcript, or None if there is none. One too long for audio makes the utterance unsuitable.
            gender: Text that starts with m for male, or with f or w for female. Anything else is unknown.
            corpus_code: The SpeechDat corpus code.

        Returns:
            The utterance.
        """
        if (speaker := unicodedata.normalize("NFC", speaker)) not in self._speaker_ids:
            self._speaker_ids[speaker] = self.create_unique_name("speaker", sanitise_speaker_name(speaker), "_")
        speaker = self._speaker_ids[speaker]
        key = self.create_unique_name("utterance", build_utterance_id(speaker, name))
        if text and (reason := check_transcript_length(len(text), audio)):
            self.record_skip(format_located_message(audio.location, None, reason), "too much text for the recording")
            self.unsuitable_reasons[key], text = "", ""
        words = None if text is None else tuple(unicodedata.normalize("NFC", text).split())
        gender = {"m": "m", "f": "f", "w": "f"}.get(gender.strip()[:1].lower(), "")
        return Utterance(key, speaker, audio, words, corpus_code=corpus_code, gender=gender)

    def create_recording_key(self, name: str) -> str:
        """Create a key for wav.scp.

        Args:
            name: The recording's name in the corpus.

        Returns:
            A valid key that has not been returned before.
        """
        return self.create_unique_name("recording", sanitise_speaker_name(name))

    def create_unique_name(self, namespace: str, requested_name: str, separator: str = "~") -> str:
        """Reserve a name.

        Args:
            namespace: The set of names within which the result is unique, such as "speaker".
            requested_name: The name to use if it is available.
            separator: Precedes the numeric suffix that is otherwise added.

        Returns:
            The reserved name.
        """
        use_counts, name = self._name_counts.setdefault(namespace, Counter()), requested_name
        while use_counts[name]:
            use_counts[requested_name] += 1
            name = f"{requested_name}{separator}{use_counts[requested_name]}"
        use_counts[name] += 1
        return name

    def walk_directory(self, root: Path) -> Iterator[tuple[str, list[str]]]:
        """Walk a directory tree, and record the entries that the walk skips.

        Args:
            root: The top of the tree.

        Returns:
            An iterator over each directory and its file names.
        """
        return walk_directories(root, lambda path, reason: self.skip_entry(path, None, reason))

    def find_recordings(self, directory: str, names: list[str]) -> dict[str, str]:
        """Find the recordings in a directory. Of several with one stem, all but the preferred coding are skipped.

        Args:
            directory: The directory.
            names: Its file names.

        Returns:
            The path of each recording by stem, sorted by stem.
        """
        names_by_stem: dict[str, str] = {}
        for stem, name in _rank_recordings(names):
            if names_by_stem.setdefault(stem, name) != name:
                self.skip_entry(
                    Path(directory, name), None, "a recording of the same stem is read", f" ({names_by_stem[stem]})"
                )
        return {stem: os.path.join(directory, name) for stem, name in sorted(names_by_stem.items())}  # noqa: PTH118

    def find_split_items[Item](self, corpus_path: Path, find_items: Callable[[str], list[Item]]) -> list[Item]:
        """Find the items of the requested split, and set has_predefined_split if the corpus defines it.

        A corpus defines splits if it has train and either dev or test. Dev substitutes for a missing test.

        Args:
            corpus_path: The corpus, for error messages.
            find_items: Returns the items, such as files or rows, of "train", "dev" or "test".

        Returns:
            The items of settings.part. If that is empty or the corpus defines no splits, all items of the three.

        Raises:
            InputError: If the corpus defines splits, but not the requested one.
        """
        items_by_split = {name: find_items(name) for name in _SPLIT_NAMES}
        if (
            not self.settings.part
            or not items_by_split["train"]
            or not (items_by_split["test"] or items_by_split["dev"])
        ):
            return [item for items in items_by_split.values() for item in items]
        self.has_predefined_split = True
        for name in _SPLIT_NAMES[self.settings.part]:
            if items_by_split[name]:
                return items_by_split[name]
        raise InputError(f"{corpus_path} has no {self.settings.part} split. Use --part train or --part test.")


def sanitise_speaker_name(text: str) -> str:
    """Convert a name to a valid speaker id.

    Args:
        text: Any name.

    Returns:
        The name with underscores for invalid characters and no leading dots, or "unknown" if nothing remains.
    """
    return _INVALID_IN_SPEAKER.sub("_", unicodedata.normalize("NFC", text.strip())).lstrip(".") or "unknown"


def build_utterance_id(speaker: str, name: str) -> str:
    """Build an utterance id that sorts by speaker.

    Args:
        speaker: A valid speaker id.
        name: The utterance's name. Invalid characters become underscores.

    Returns:
        SPEAKER-NAME, without repeating the speaker if name already has that prefix.
    """
    name = _INVALID_IN_ID.sub("_", unicodedata.normalize("NFC", name))
    return name if name.startswith(f"{speaker}-") else f"{speaker}-{name}"


def list_subdirectories(root: Path, pattern: str) -> list[Path]:
    """List the immediate subdirectories whose names match a pattern.

    Args:
        root: The parent directory.
        pattern: A regular expression for the whole name, ignoring case.

    Returns:
        The sorted paths.
    """
    return sorted(path for path in root.iterdir() if re.fullmatch(pattern, path.name, re.IGNORECASE) and path.is_dir())


def split_rows(lines: Sequence[str], delimiter: str, first_line_number: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Split the lines of a table that is seldom quoted into cells.

    A quoted cell may span lines, as spreadsheets save it. An unmatched quote is text, and never joins two rows.

    Args:
        lines: The lines, without terminators.
        delimiter: The character between cells.
        first_line_number: The number of lines[0] in its file.

    Yields:
        The line number and the cells of each row.
    """
    index = 0
    while index < len(lines):
        cells, line_count = lines[index].split(delimiter), 1
        if '"' in lines[index]:
            reader = csv.reader(
                (f"{line}\n" for line in lines[index : index + _MAX_CELL_LINES]), delimiter=delimiter, strict=True
            )
            with suppress(csv.Error):
                quoted_cells = next(reader)
                if not any("\t" in cell or ("\n" in cell and delimiter in cell) for cell in quoted_cells):
                    cells, line_count = quoted_cells, reader.line_num
        yield first_line_number + index, cells
        index += line_count


def _rank_recordings(names: list[str]) -> list[tuple[str, str]]:
    """Return the stem and name of each recording, in the order of preference of AUDIO_SUFFIXES."""
    entries = ((*split_suffix(name), name) for name in names)
    ranked = sorted(
        (AUDIO_SUFFIXES.index(suffix), stem, name) for stem, suffix, name in entries if suffix in AUDIO_SUFFIXES
    )
    return [(stem, name) for _, stem, name in ranked]


class AudioFinder:
    """Finds a recording with any audio suffix, listing each directory once."""

    def __init__(self, *base_directories: Path) -> None:
        """Search base_directories, in that order."""
        self._base_directories = [str(base) for base in base_directories]
        self._listings: dict[str, tuple[set[str], dict[str, str]]] = {}

    def __call__(self, relative_path: str) -> AudioSource:
        """Find a recording.

        Args:
            relative_path: Its path from a base directory, or an absolute path. The suffix may be missing or different.

        Returns:
            The recording. A missing one gets its path under the first base directory, so that it is reported and
            scored.
        """
        # os.path.join is faster than pathlib, and returns an absolute relative_path unchanged.
        paths = [os.path.join(base, relative_path) for base in self._base_directories]  # noqa: PTH118
        for path in paths:
            directory, name = os.path.split(path)
            if directory not in self._listings:
                names = os.listdir(directory) if os.path.isdir(directory) else []  # noqa: PTH112, PTH208
                stems = {unicodedata.normalize("NFC", stem): name for stem, name in reversed(_rank_recordings(names))}
                self._listings[directory] = set(names), stems
            file_names, stems = self._listings[directory]
            stem, suffix = split_suffix(name)
            stem = stem if suffix in AUDIO_SUFFIXES else name
            if matching_name := name if name in file_names else stems.get(unicodedata.normalize("NFC", stem)):
                return AudioSource(os.path.join(directory, matching_name))  # noqa: PTH118
        return AudioSource(paths[0])
