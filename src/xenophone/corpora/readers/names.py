"""Recordings whose file names hold the speaker and the words, as digit corpora often have.

With --pattern '{text}_{speaker}_*' --words 'zero one two', the file 2_ann_17.wav is Ann saying "two".
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from xenophone.corpora.datadir import Utterance
from xenophone.corpora.readers.common import ReaderContext
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError

_FIELD_PATTERNS = {"{speaker}": "(?P<speaker>[^/]+?)", "{text}": "(?P<text>[^/]+?)", "*": "[^/]*"}


def read_utterances(path: Path, context: ReaderContext) -> Iterator[Utterance]:
    """Read recordings whose paths match the pattern in the settings.

    Args:
        path: The corpus directory.
        context: The settings, and the record of skipped entries.

    Yields:
        An utterance for each matching recording.

    Raises:
        InputError: Unless the pattern has {text} once and {speaker} at most once.
    """
    pattern, words = context.settings.pattern, context.settings.words.replace(",", " ").split()
    if pattern.count("{text}") != 1 or pattern.count("{speaker}") > 1:
        raise InputError("--pattern needs {text} once and {speaker} at most once, as in {text}_{speaker}_*.")
    tokens = re.split(r"(\{speaker\}|\{text\}|\*)", pattern)
    expression = re.compile(
        "(?:^|/)" + "".join(_FIELD_PATTERNS.get(token) or re.escape(token) for token in tokens) + "$"
    )
    words_by_number = {str(number): word for number, word in enumerate(words)}
    for directory, names in context.walk_directory(path):
        relative_directory = directory[len(str(path)) :].replace(os.sep, "/")
        for stem, location in context.find_recordings(directory, names).items():
            if match := expression.search(f"{relative_directory}/{stem}"):
                text = " ".join(words_by_number.get(word, word) for word in match["text"].split("_"))
                speaker = match.groupdict().get("speaker") or Path(directory).name
                yield context.create_utterance(
                    speaker, f"{relative_directory}/{stem}".lstrip("/"), AudioSource(location), text
                )
            elif context.is_preset:
                context.skip_reason_counts["not part of this preset"] += 1
            else:
                context.skip_entry(location, None, "its name does not fit --pattern")
