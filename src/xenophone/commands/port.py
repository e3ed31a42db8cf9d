"""Make a model for a new language from a word list, text or speech of it. One of the three is enough.

Beside --text, --words only adds words. So it does beside transcripts, if it is a dictionary: single words that make
up a fifth of them. Any other list stays a list. It is evaluated on recordings of the listed words if there are
twenty, and otherwise adapts only if other speakers' character errors fall by a third. Speech without transcripts
adapts mixtures, and leaves world as it is.

A ported model can be ported again: --text and --data add to its text, and --data is read with the last port's --tier
and other reading options. --words alone makes a model for that list only, which holds none of the text.

Examples: xenophone port --language sl --words commands.txt world slovenian
          xenophone port --letters letters.txt --data transcribed world first
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from xenophone.commands.options.pronunciation import add_pronunciation_options, get_pronunciation_sources
from xenophone.commands.step import Step
from xenophone.corpora.settings import ReaderSettings


def main(argv: Sequence[str]) -> None:
    """Run `xenophone port` with the command-line arguments `argv`."""
    step = Step(__doc__, "xenophone port")
    add_pronunciation_options(step)
    step.input("--words", "one word or phrase per line; without text, a recording holds one of them")
    step.input("--text", "sentences of the language; the model then transcribes any speech, including new words")
    step.input("--data", "speech of the language: a corpus with transcripts, or a directory of recordings without")
    step.settings("reading", ReaderSettings, without=("language", "encoding", "words", "split", "test_percent"))
    step.input("model", "the model directory to start from")
    step.output("out", "the new model directory")
    with step.run(argv) as args:
        from xenophone.acoustic.model_directory import Model
        from xenophone.language.wordgraph import read_word_list
        from xenophone.porting.files import read_sentences
        from xenophone.porting.port import port_to_language

        phrases = read_word_list(args.words, args.encoding) if args.words else []
        text = read_sentences(args.text, args.encoding) if args.text else []
        reading = replace(args.reading, encoding="" if args.encoding == "utf-8" else args.encoding)
        report = partial(print, flush=True)
        port_to_language(
            Model.load(args.model), get_pronunciation_sources(args), phrases, text, args.data, reading, report
        ).save(args.out)
