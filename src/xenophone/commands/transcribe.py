"""Print each recording's path, a tab, and the words that it holds.

With no n-gram, grammar or list, the one stored in the model is used. A directory stands for the recordings in it, and a
recording is segmented at its pauses. Channels and audio streams that hold different speakers are decoded separately.
With --out, each recording gets a separate file, which you may correct.
AUDIO may be a single -, for an audio file or raw mono 16-bit little-endian samples on standard input. Each
utterance is then printed as soon as it ends, as it is with --mic.

A file that cannot be read gets a message on standard error, the others continue, and the exit status is 1. A path with
a tab or a line break is printed in quotes, with escapes. Live, --json adds partial and rejected results.

Examples:
  xenophone transcribe --language sl --loop words.txt world talk.wav
  xenophone transcribe --phones world anything.wav
  xenophone transcribe --format eaf --out transcripts my_model interviews
  xenophone transcribe --mic --grammar radio.jsgf --language de world
"""

from collections.abc import Sequence
from dataclasses import replace

from xenophone.commands.arguments import build_value_parser
from xenophone.commands.options.words import add_recognition_options, load_recognition_model
from xenophone.commands.step import Step
from xenophone.files.errors import InputError
from xenophone.recognition.settings import Decoding

OUTPUT_FORMATS = ("txt", "json", "ctm", "srt", "vtt", "textgrid", "eaf")


def main(argv: Sequence[str]) -> None:
    """Run `xenophone transcribe` with the command-line arguments `argv`."""
    step = Step(__doc__, "xenophone transcribe")
    add_recognition_options(step, include_constraints=False)
    step.switch("--phones", "give phones in IPA, in place of words")
    step.switch("--same-speaker", "adapt on all the recordings together; otherwise on each separately")
    parse_index = build_value_parser(0, (), 0)
    for flag, description in ("--channel", "channel"), ("--stream", "audio stream of a video or other container"):
        step.parser.add_argument(
            flag, type=parse_index, metavar="N", help=f"decode only this {description}, counting from 0 (default: all)"
        )
    step.switch("--one-language", "with a multilingual model, keep each utterance in one language")
    step.switch("--json", "print one JSON object per line, with times, tags and confidence")
    step.option(
        "--format", (), "of the files under --out, by default txt; one or several, separated by commas", OUTPUT_FORMATS
    )
    step.shared_output("--out", "a directory for a transcript of each recording")
    step.switch("--mic", "record from the microphone until Ctrl-C")
    step.option("--rate", 0, "the sample rate in Hz of raw standard input; 0 takes the model's", minimum=0)
    step.settings("decoding", Decoding, without=("nbest", "ctm"))
    step.input("model", "a model directory, or an exported model")
    step.parser.add_argument("audio", metavar="AUDIO", nargs="*", help="recordings, directories of them, or -")
    with step.run(argv) as args:
        is_live = args.mic or "-" in args.audio
        if not (args.audio or args.mic):
            raise InputError("Name the recordings after the model, or give --mic.")
        if is_live and (len(args.audio) + args.mic > 1 or args.out):
            raise InputError("- and --mic print their results live. Give one of them, with no files and no --out.")
        if args.mic and (args.channel or args.stream):
            raise InputError("--mic records one channel. Give it without --channel and --stream.")
        if args.format and not args.out:
            raise InputError("--format needs a directory for its files. Add --out DIR.")
        from xenophone.commands.output import transcripts as output
        from xenophone.language.constraint_settings import Constraints
        from xenophone.recognition.decoder import Decoder

        args.constraints = Constraints(one_language=args.one_language)
        model = load_recognition_model(args, args.phones)
        selection = output.AudioSelection(args.channel, args.stream)
        if is_live:
            output.print_live_results(model, args.decoding, args.mic, args.rate, selection, args.json)
        else:
            decoder = Decoder.build(model, settings=replace(args.decoding, ctm=args.json or bool(args.out)))
            outputs, formats = step.shared if args.out else None, args.format or ["txt"]
            output.transcribe_files(
                decoder, args.audio, selection, args.same_speaker, args.json, args.out, outputs, formats
            )
