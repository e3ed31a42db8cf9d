"""The command line that the four training steps share."""

from xenophone.commands.options.words import add_word_options, get_word_source
from xenophone.commands.step import Step
from xenophone.training.settings import LDA_OPTIONS, MONOPHONE_SETTINGS, TREE_OPTIONS, TrainingSettings


def run_training_step(system_type: str, doc: str | None) -> None:
    """Parse `sys.argv`, train a Gaussian mixture system and write its model directory.

    Args:
        system_type: "mono", "tri", "lda" or "sat".
        doc: The step's help text.
    """
    step, is_monophone = Step(doc), system_type == "mono"
    unused_options = (TREE_OPTIONS if is_monophone else ()) + (() if system_type == "lda" else LDA_OPTIONS)
    step.settings("training", MONOPHONE_SETTINGS if is_monophone else TrainingSettings, without=unused_options)
    add_word_options(step)
    step.input("--classes", "a table of broad classes for the tree's questions, in place of IPA features")
    if system_type == "tri":
        step.input("--features-of", "a model whose features, such as its LDA, replace deltas")
    step.input("data", "a data directory with features")
    step.input("lang", "a lang directory")
    step.input(
        "--ali" if is_monophone else "ali",
        "alignments to start from; several directories may cover the data",
        many=True,
    )
    step.output("model", "the model directory")
    with step.run() as args:
        from xenophone.training.gmm.systems import train_system

        word_source, feature_model_path = get_word_source(args), getattr(args, "features_of", None)
        train_system(
            system_type,
            args.data,
            args.lang,
            args.ali,
            args.model,
            args.training,
            word_source,
            args.classes,
            feature_model_path,
        )
