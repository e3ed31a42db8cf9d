"""One speaker of the Asterisk telephone prompts, in a tree laid out as Debian's packages are.

The transcripts have typos and lost accents. Second speakers get the first one's, so their wording may differ.
"""

import gzip
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import ReaderContext
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.files.text import decode_text, read_bytes, read_text

_BRACKETED_COMMENT = re.compile(r"\[[^]]*\]|\([^)]*\)|<[^>]*>")


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read one speaker's Asterisk prompts.

    Args:
        path: A directory under usr/share/asterisk/sounds.
        context: The settings, and the record of skipped entries.

    Yields:
        An utterance for each prompt that is speech and has a usable text.

    Raises:
        InputError: If the package with the transcripts is missing.
    """
    language = path.name[:2]
    listing = path.parent.parent.parent / f"doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz"
    if not listing.is_file():
        raise InputError(f"{listing} is missing. Name a speaker's directory under usr/share/asterisk/sounds.")
    texts: dict[str, str] = {}
    for line in decode_text(gzip.decompress(read_bytes(listing)), listing, context.encoding).split("\n"):
        prompt, _, text = line.partition(":")
        texts.setdefault(prompt.strip(), _BRACKETED_COMMENT.sub(" ", text).strip())  # a repeated id is a typo
    not_speech = tomllib.loads(read_text(CONF_DIRECTORY / "corpora" / "asterisk.toml"))["not_speech"]
    speaker = path.name.rpartition("_")[2]  # one person recorded both English and Spanish
    for directory, names in context.walk_directory(path):
        for stem, location in context.find_recordings(directory, names).items():
            prompt, audio = Path(directory, stem).relative_to(path).as_posix(), AudioSource(location)
            if any(fnmatchcase(prompt, pattern) for pattern in not_speech):
                context.skip_reason_counts["not speech"] += 1
            elif not (text := texts.get(prompt, "")):
                context.skip_entry(audio.location, None, f"no words in {listing.name}")
            elif "*" in text or "#" in text:
                context.skip_entry(audio.location, None, "its text gives a key as a symbol, not as a word")
            else:
                yield context.create_utterance(speaker, f"{language}_{prompt}", audio, text)
