#!/usr/bin/env python3
"""Shrink a large model to the Gaussians that the Bayesian information criterion allows each state.

Example: steps/size_by_bic.py --weight 0.5 exp/large data/train exp/bic
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--weight", 1.0, "of the penalty for parameters; less keeps more Gaussians", minimum=0)
step.input("model", "a model directory with more Gaussians than it needs")
step.input("data", "the data directory that it was trained on")
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.shards import load_speech
    from xenophone.training.gmm.sizing import resize_by_bic

    model = Model.load(args.model)
    resize_by_bic(model, load_speech(args.data, model.acoustic.frontend), args.weight).save(args.out)
