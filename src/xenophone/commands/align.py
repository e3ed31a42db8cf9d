"""Find the times of each word and phone of a transcript, and write a TextGrid or an ELAN file for each recording.

CORPUS is a directory of recordings with .txt, .lab, .TextGrid or .eaf transcripts of the same names, one such
recording, or a corpus in any other known layout. OUT also gets words.csv, with every word's score, and
doubtful.txt, which lists the recordings to check.

A mixture model adapts to each speaker, so give each a directory or a tier. OUT must lie outside the corpus. The
command fails only if no recording could be aligned.

Example: xenophone align --language sl world interviews aligned
"""

from collections.abc import Sequence
from dataclasses import replace

from xenophone.commands.options.pronunciation import add_pronunciation_options, get_pronunciation_sources
from xenophone.commands.step import Step
from xenophone.corpora.settings import ReaderSettings


def main(argv: Sequence[str]) -> None:
    """Run `xenophone align` with the command-line arguments `argv`."""
    step = Step(__doc__, "xenophone align")
    add_pronunciation_options(step, include_encoding=False)
    step.option(
        "--output-format",
        (),
        "one or several, separated by commas; by default, eaf for an ELAN transcript and textgrid for any other",
        ("textgrid", "eaf", "ctm", "json"),
    )
    step.option("--adapt", True, "adapt to each speaker")
    step.option("--strict", False, "trust the transcripts: align every word, and allow no untranscribed speech")
    step.input("--lang", "a lang directory to use in place of the model's lexicon")
    step.settings("reading", ReaderSettings, without=("language", "split", "test_percent", "untranscribed"))
    step.input("model", "a model directory")
    step.input("corpus", "recordings with their transcripts")
    step.shared_output("out", "the directory for the results")
    with step.run(argv) as args:
        from xenophone.acoustic.model_directory import Model
        from xenophone.commands.output.alignments import AlignmentDirectory, align_to_directory
        from xenophone.language.lexicon.lang import Lang
        from xenophone.porting.pronunciation import apply_pronunciation_sources

        model, args.encoding = Model.load(args.model), args.encoding or "utf-8"
        sources = get_pronunciation_sources(args)
        model = apply_pronunciation_sources(replace(model, lang=Lang.load(args.lang)) if args.lang else model, sources)
        output_directory = AlignmentDirectory(args.out, args.output_format, args.encoding, step.shared)
        align_to_directory(model, args.corpus, args.reading, output_directory, args.adapt, args.strict, sources)
