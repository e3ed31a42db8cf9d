"""The flags that select pronunciation sources, shared by several commands."""

from argparse import Namespace
from dataclasses import replace

from xenophone.commands.step import Step
from xenophone.language.lexicon.settings import PronunciationSources


def add_pronunciation_options(step: Step, include_encoding: bool = True) -> None:
    """Declare --language, --lexicon, --letters and the other flags for pronunciations.

    Args:
        step: The command line to add them to.
        include_encoding: Declare --encoding too. If false, the caller declares it, as `add_word_options` does.
    """
    step.settings("pronunciation_sources", PronunciationSources, without=() if include_encoding else ("encoding",))
    step.input("--lexicon", "pronunciations: a word and its phones on each line")
    step.input("--letters", "a table of spellings and their IPA, for words that are not in the lexicon")


def get_pronunciation_sources(args: Namespace) -> PronunciationSources:
    """Return the sources that the flags of `add_pronunciation_options` select in `args`."""
    sources: PronunciationSources = args.pronunciation_sources
    return replace(sources, lexicon=args.lexicon, letters=args.letters, encoding=args.encoding)
