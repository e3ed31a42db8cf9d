"""The command line that the steps for recognising a data directory share."""

from xenophone.commands.options.words import add_recognition_options, load_recognition_model
from xenophone.commands.step import Step
from xenophone.recognition.settings import Decoding


def run_decoding_step(doc: str | None, defaults: Decoding) -> None:
    """Parse `sys.argv`, decode a data directory and write the results.

    Args:
        doc: The step's help text.
        defaults: The default values of the decoding flags.
    """
    step = Step(doc)
    add_recognition_options(step)
    step.parser.add_argument("--threshold", dest="reject", type=float, help="the same as --reject")
    step.switch("--phone-loop", "recognise any sequence of the model's phones")
    step.settings("decoding", defaults)
    step.input("--session", "a larger data directory with the same utterances, which gives each speaker's mean")
    step.option("--tags", False, "write the grammar's tags to text, in place of the words")
    step.input("model", "a model directory or an exported model")
    step.input("data", "a data directory")
    step.output("out", "the directory for the results")
    with step.run() as args:
        from xenophone.acoustic.training_record import select_training_record
        from xenophone.files.atomic import write_bytes
        from xenophone.recognition.data_directory import decode_data_directory
        from xenophone.recognition.decoder import Decoder

        model = load_recognition_model(args, phones=args.phone_loop)
        decode_data_directory(
            Decoder.build(model, settings=args.decoding), args.data, args.out, args.session, args.tags
        )
        for name, content in select_training_record(model.files).items():
            write_bytes(args.out / name, content)
