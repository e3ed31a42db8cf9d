"""Steps whose inputs are corpora, which may be named by preset."""

import argparse
from pathlib import Path
from typing import Any, override

from xenophone.commands.step import Step
from xenophone.corpora.presets import find_corpus
from xenophone.corpora.settings import ReaderSettings
from xenophone.corpora.source_overrides import override_reader_settings
from xenophone.files.errors import InputError

SYNTHETIC_PATH = Path("synthetic")


class ReadingStep(Step):
    """A step that resolves corpus names to paths while parsing, so that a change to a corpus makes it run again.

    For each input declared with `add_corpus_input`, `args.corpus_sources[name]` lists the corpora. If the argument is
    the word synthetic, that list is empty and the name is in `args.synthetic`: the step must then generate the speech.
    """

    def __init__(self, doc: str | None, without: tuple[str, ...] = ("split", "part")) -> None:
        """Declare the flags for reading corpora, except the Reading fields in `without`. `doc` is the help text."""
        super().__init__(doc)
        self.settings("reading", ReaderSettings, without=without)
        self.option("--corpora", "", "the directory that holds the corpora which presets and short paths name")
        self.option("--cache", "", "where Debian's speech packages are unpacked (else .debian beside the output)")
        self._options += ["corpus_sources", "synthetic"]  # two presets may share a path
        self._corpus_inputs: list[str] = []

    def add_corpus_input(self, name: str, help: str) -> None:
        """Declare an input that takes corpus paths, preset names or the word synthetic.

        Args:
            name: A flag or a positional name.
            help: The description for --help.
        """
        self.input(name, f"{help}: a path, a preset or synthetic", many=True)
        self._corpus_inputs.append(self._inputs[-1])

    @override
    def resolve(self, args: argparse.Namespace) -> None:
        args.synthetic = [name for name in self._corpus_inputs if getattr(args, name) == [SYNTHETIC_PATH]]
        args.corpus_sources = {}
        for name in self._corpus_inputs:
            args.corpus_sources[name] = [] if name in args.synthetic else self._find_corpora(args, getattr(args, name))
            setattr(args, name, [corpus.path for corpus in args.corpus_sources[name]])

    def _find_corpora(self, args: argparse.Namespace, names: list[Path]) -> list[Any]:
        corpora_directory = Path(args.corpora).expanduser() if args.corpora else None
        cache_directory = Path(args.cache).expanduser() if args.cache else self.paths(args)[1][0].parent / ".debian"
        return [find_corpus(str(name), args.reading, corpora_directory, cache_directory) for name in names]


class CorpusStep(ReadingStep):
    """A step that reads the corpora in the list `args.corpus_sources` into one data directory."""

    def __init__(self, doc: str | None) -> None:
        """Declare the corpora, --split and the output data directory. `doc` is the help text."""
        super().__init__(doc, without=("split",))
        self.option(
            "--split", (True,), "split a corpus with no predefined splits, or use all of it; one value, or one each"
        )
        self.input("corpus", "a path or a preset; several are combined", many=True)
        self.output("data", "the data directory")

    @override
    def resolve(self, args: argparse.Namespace) -> None:
        splits = args.split * len(args.corpus) if len(args.split) == 1 else args.split
        if len(splits) != len(args.corpus):
            raise InputError(f"--split has {len(splits)} values for {len(args.corpus)} corpora. Give one, or one each.")
        sources = self._find_corpora(args, args.corpus)
        args.corpus_sources = [
            override_reader_settings([corpus], split=split)[0] for corpus, split in zip(sources, splits, strict=True)
        ]
        args.corpus, args.synthetic = [corpus.path for corpus in sources], []
