"""The training text as a model stores it: pooled trigram counts, from which a later port estimates its n-gram.

The counts hold no sentence list and no sentence order. Like any n-gram they reveal which words follow which, so most
sentences of a small text can be reconstructed from them.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from itertools import chain, groupby
from typing import Self

import numpy as np

from xenophone.files.archive import pack_arrays

COUNTS_FILE = "ngram_counts.npz"
SENTENCES_FILE = "sentences.txt"  # of release 0.2.0: on each line, an optional CRC of an id, a tab and a sentence
TRAINING_TEXT_FILES = (COUNTS_FILE, SENTENCES_FILE)
BOUNDARY = ""  # the token before and after each sentence

Trigram = tuple[str, str, str]


def count_trigrams(words: Sequence[str]) -> Counter[Trigram]:
    """Count the trigrams of one sentence, which is padded with BOUNDARY.

    Args:
        words: The words of the sentence.

    Returns:
        The occurrences of each trigram. An empty sentence has none.
    """
    tokens = [BOUNDARY, BOUNDARY, *words, BOUNDARY] if words else []
    return Counter(zip(tokens, tokens[1:], tokens[2:], strict=False))


def parse_sentence_rows(files: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """Parse a model's SENTENCES_FILE.

    Args:
        files: The model's files by name.

    Returns:
        The id checksum ("" for a line of text) and the sentence of each line. Without that file the list is empty.
    """
    lines = files.get(SENTENCES_FILE, b"").decode("utf-8-sig", errors="replace").splitlines()
    return [(checksum, sentence) for checksum, _, sentence in (line.rpartition("\t") for line in lines)]


@dataclass
class TrigramCounts:
    """The trigram counts of whole sentences.

    Attributes:
        counts: Occurrences of each trigram.
        recordings: The encrypted record of each counted recording, by its id; see `porting.transcript_records`.
    """

    counts: Counter[Trigram] = field(default_factory=Counter)
    recordings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """Read a model's COUNTS_FILE.

        Args:
            files: The model's files by name.

        Returns:
            The counts, which are empty without that file.
        """
        if COUNTS_FILE not in files:
            return cls()
        with np.load(BytesIO(files[COUNTS_FILE]), allow_pickle=False) as archive:  # Model.load verified its checksum
            header, rows = json.loads(archive["header"].tobytes()), archive["trigrams"].tolist()
        words = header["words"]
        counts = {(words[first], words[second], words[third]): count for first, second, third, count in rows}
        return cls(Counter(counts), header["recordings"])

    def replace_in_files(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Store these counts as a model's only training text. Everything is sorted, to hide the text's order.

        Args:
            files: The model's files by name.

        Returns:
            A copy of `files` with a new COUNTS_FILE and without SENTENCES_FILE.
        """
        counts = +self.counts
        indices = {word: index for index, word in enumerate(sorted(self.get_vocabulary() | {BOUNDARY}))}
        rows = sorted((*map(indices.__getitem__, trigram), count) for trigram, count in counts.items())
        header = {"words": list(indices), "recordings": dict(sorted(self.recordings.items()))}
        content = pack_arrays(header, {"trigrams": np.array(rows, np.int32).reshape(-1, 4)}, compress=True)
        return {name: files[name] for name in files if name not in TRAINING_TEXT_FILES} | {COUNTS_FILE: content}

    def get_vocabulary(self) -> set[str]:
        """Return the words that have a positive count."""
        return set(chain.from_iterable(+self.counts)) - {BOUNDARY}

    def add_sentences(self, sentences: Iterable[Sequence[str]]) -> None:
        """Add sentences to the counts.

        Args:
            sentences: The words of each sentence.
        """
        for words in sentences:
            self.counts.update(count_trigrams(words))

    def remove_sentences(self, sentences: Iterable[Sequence[str]]) -> None:
        """Subtract sentences from the counts.

        Args:
            sentences: The words of each sentence, which was counted earlier.
        """
        for words in sentences:
            self.counts.subtract(count_trigrams(words))

    def merge_text(self, sentences: Iterable[Sequence[str]]) -> None:
        """Add the sentences that the counts do not contain yet, so that a text given again changes nothing.

        Args:
            sentences: The words of each sentence.
        """
        unmatched_counts = self.counts.copy()
        for trigrams in map(count_trigrams, sentences):
            if all(unmatched_counts[trigram] >= count for trigram, count in trigrams.items()):
                unmatched_counts.subtract(trigrams)
            else:
                self.counts.update(trigrams)

    def generate_sentences(self) -> list[list[str]]:
        """Return sentences with exactly these counts, which therefore give the same n-gram as the counted text.

        They are an Eulerian circuit, by Hierholzer's algorithm, of the graph whose nodes are pairs of words.
        """
        successors = defaultdict[tuple[str, str], list[str]](list)
        for (first, second, third), count in sorted(self.counts.items()):
            successors[first, second] += [third] * count
        stack, reversed_tokens = [(BOUNDARY, BOUNDARY)], []
        while stack:
            if unused_words := successors[stack[-1]]:
                word = unused_words.pop()
                stack.append((BOUNDARY if word == BOUNDARY else stack[-1][1], word))
            else:
                reversed_tokens.append(stack.pop()[1])
        return [list(words) for is_sentence, words in groupby(reversed(reversed_tokens), bool) if is_sentence]
