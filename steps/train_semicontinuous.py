#!/usr/bin/env python3
"""Train semi-continuous polyphones over a shared codebook of full-covariance Gaussians.

A phone's context extends up to the word boundaries, as far as training has examples. These models cannot adapt to
speakers.

Example: steps/train_semicontinuous.py data/train lang ali/mono exp/semi
"""

from xenophone.commands.options.words import add_word_options, get_word_source
from xenophone.commands.step import Step
from xenophone.training.settings import CodebookSettings

step = Step(__doc__)
step.settings("training", CodebookSettings)
add_word_options(step)
step.input("data", "a data directory with features")
step.input("lang", "a lang directory")
step.input("ali", "alignments to start from; several directories may cover the data", many=True)
step.output("model", "the model directory")
with step.run() as args:
    from xenophone.training.gmm.semicontinuous import train_semicontinuous

    train_semicontinuous(args.data, args.lang, args.ali, args.model, args.training, get_word_source(args))
