"""The source of a word graph: an n-gram, a grammar, a word list or a word loop."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from xenophone.files.errors import InputError

if TYPE_CHECKING:
    from xenophone.language.wordgraph import WordGraph


@dataclass(frozen=True)
class WordSource:
    """The file that defines what to recognise. At most one of the paths may be set.

    Attributes:
        lm: An ARPA n-gram.
        grammar: A JSGF grammar.
        words: A list of phrases, of which an utterance is exactly one.
        loop: A list of words, of which an utterance is any sequence.
        encoding: The character encoding of the file.
    """

    lm: Path | None = None
    grammar: Path | None = None
    words: Path | None = None
    loop: Path | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        """Raise InputError if more than one path is set."""
        given_flags = [f"--{name}" for name in ("lm", "grammar", "words", "loop") if getattr(self, name)]
        if len(given_flags) > 1:
            raise InputError(f"{' and '.join(given_flags)} exclude each other. Give one of them.")

    def read_graph(self, language: str = "") -> WordGraph | None:
        """Read the file as a word graph.

        Args:
            language: The language of a grammar's <number> rule.

        Returns:
            The graph, or None if no path is set.

        Raises:
            InputError: If the file is unreadable or malformed.
        """
        from xenophone.language.wordgraph import read_word_list, word_list, word_loop

        if self.lm:
            from xenophone.language.arpa import read_arpa

            return read_arpa(self.lm, self.encoding).to_graph()
        if self.grammar:
            from xenophone.language.jsgf import read_jsgf

            return read_jsgf(self.grammar, self.encoding, language)
        if self.words:
            return word_list(read_word_list(self.words, self.encoding))
        return word_loop(read_word_list(self.loop, self.encoding)) if self.loop else None
