"""Print a lexicon of the words in a text, to correct and then give as --lexicon.

Each line has a word, a tab and its phones in IPA. The most frequent words come first.

Example: xenophone pronounce --language Luganda story.txt > lexicon.txt
"""

import sys
from collections.abc import Sequence

from xenophone.commands.options.pronunciation import add_pronunciation_options, get_pronunciation_sources
from xenophone.commands.step import Step


def main(argv: Sequence[str]) -> None:
    """Run `xenophone pronounce` with the command-line arguments `argv`."""
    step = Step(__doc__, "xenophone pronounce")
    add_pronunciation_options(step)
    step.input("text", "a text, a word list or a data directory", many=True)
    with step.run(argv) as args:
        from xenophone.language.lexicon.coverage import format_lexicon_lines
        from xenophone.language.lexicon.sources import build_lang_from_sources
        from xenophone.language.lm_text import read_sentences

        sentences = [sentence for path in args.text for sentence in read_sentences(path, encoding=args.encoding)]
        sources = get_pronunciation_sources(args)
        sys.stdout.writelines(format_lexicon_lines(build_lang_from_sources(sources), map(" ".join, sentences), sources))
