"""BAS Partitur files, as in Verbmobil, with audio of the same stem beside them or under data/.

The words are the ORT tier and the speaker is SPN. TeX umlauts become letters, hesitations [fil], and <%> <unk>.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import ReaderContext
from xenophone.files.audio import AudioSource
from xenophone.files.directories import split_suffix
from xenophone.files.errors import InputError, quote_text
from xenophone.files.text import read_lines, validate_file_size
from xenophone.phonetics.symbols import UNKNOWN_WORD

# Limit: megabytes of a Partitur file.
_MAX_MEGABYTES = 16  # an hour with its phones is about 2
_TEX_UMLAUTS = dict(zip("aouAOUs", "äöüÄÖÜß", strict=True))
_HESITATION = re.compile(r"<(ähm?|häs|hm|uhm?|hes)>")
_NIST_SUFFIX = re.compile(r"\.[a-z]?16|\.nist")
_TURN_NAME = re.compile(r"\w{7,8}_\d{3}_([A-Za-z]{3})")  # dialogue, turn, speaker


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read BAS Partitur files and their recordings.

    Args:
        path: The corpus directory, or its par/ subdirectory.
        context: The settings, and the record of skipped and malformed entries.

    Yields:
        An utterance for each .par file that has an ORT tier and a recording.
    """
    par_entries, locations_by_stem, unpaired = [], defaultdict[str, list[str]](list), set[str]()
    for root in [path, path.parent / "data"] if path.name == "par" else [path]:
        for directory, names in context.walk_directory(root):
            split_names = {name: split_suffix(name) for name in names}
            local_recordings = {
                stem: name for name, (stem, suffix) in split_names.items() if _NIST_SUFFIX.fullmatch(suffix)
            }
            local_recordings = {
                stem: str(Path(directory, name)) for stem, name in local_recordings.items()
            } | context.find_recordings(directory, names)
            for name, (stem, suffix) in split_names.items():
                if suffix == ".par":
                    par_entries.append((Path(directory, name), local_recordings.pop(stem, "")))
            for stem, location in local_recordings.items():
                locations_by_stem[stem].append(location)
            unpaired.update(local_recordings.values())
    for par_path, location in par_entries:
        if not location:  # of several with its stem, the one in a directory of the same name
            candidates = locations_by_stem[par_path.stem]
            candidates = (
                candidates
                if len(candidates) == 1
                else [candidate for candidate in candidates if Path(candidate).parent.name == par_path.parent.name]
            )
            location = candidates[0] if len(candidates) == 1 else ""
        unpaired.discard(location)
        try:
            speaker, words = _read_par_file(par_path, context)
        except InputError as error:
            context.malformed.append(str(error))
            continue
        if not location or not words:
            context.skip_entry(par_path, None, "no ORT tier" if location else "a transcript without a recording")
            continue
        turn_match = _TURN_NAME.fullmatch(par_path.stem)
        speaker = speaker or (turn_match[1] if turn_match else par_path.parent.name)
        yield context.create_utterance(speaker, par_path.stem, AudioSource(location), " ".join(words))
    for location in sorted(unpaired):
        context.skip_entry(location, None, "a recording without a .par file")


def _read_par_file(path: Path, context: ReaderContext) -> tuple[str, list[str]]:
    """Return the speaker, which is empty if unknown, and the words of the ORT tier."""
    validate_file_size(path, _MAX_MEGABYTES)
    speaker, words = "", []
    for line_number, line in read_lines(path, context.encoding):
        key, _, value = line.partition(":")
        if key == "SPN" and value.strip().lower() not in ("unknown", "-"):
            speaker = value.strip()
        elif key == "ORT":
            if entry := re.fullmatch(r"\s*(-?\d+)[\d,;]*\s+(.+)", value):
                words.append((int(entry[1]), _convert_ort_label(entry[2])))
            else:
                context.reject_entry(path, line_number, f"expected a word number and a word, found {quote_text(line)}.")
    return speaker, [word for _, word in sorted(words, key=lambda entry: entry[0])]


def _convert_ort_label(label: str) -> str:
    word = re.sub(r'\\?"([aouAOUs])', lambda umlaut: _TEX_UMLAUTS[umlaut[1]], label)
    if word == "<%>":
        return UNKNOWN_WORD
    if _HESITATION.fullmatch(word):
        return "[fil]"
    return re.sub(r"<[^>]*>|[$%]", "", word).lstrip("~#*")
