#!/usr/bin/env python3
"""Give a neural model a timing model to align with.

Example: steps/add_timing.py exp/head exp/timing exp/world
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("model", "a model directory")
step.input("timing", "the output of steps/train_timing.py")
step.output("out", "the model directory with both")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.training.neural.timing import attach_timing_model

    attach_timing_model(Model.load(args.model), args.timing).save(args.out)
