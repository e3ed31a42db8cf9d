#!/usr/bin/env python3
"""Improve a ported model with speech of its new language where that helps, as xenophone port --data does.

Example: steps/adapt_ported.py --transcripts false exp/ported data/calls exp/adapted
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--transcripts", True, "use the data's transcripts, if it has any, and specialise the tree")
step.input("model", "a ported model")
step.input("data", "a data directory")
step.output("adapted", "the new model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.porting.target_speech import adapt_to_target_speech
    from xenophone.training.adaptation import AdaptationData

    model = Model.load(args.model)
    adapt_to_target_speech(model, AdaptationData.from_data_directory(model, args.data), args.transcripts).save(
        args.adapted
    )
