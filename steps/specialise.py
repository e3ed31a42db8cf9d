#!/usr/bin/env python3
"""Grow a model's tree further for the contexts of new transcribed speech, and adapt its states to that speech.

Example: steps/specialise.py exp/ported data/adapt exp/specialised
"""

from xenophone.commands.step import Step
from xenophone.training.settings import AdaptationSettings

step = Step(__doc__)
step.settings("adaptation", AdaptationSettings(specialise=True), without=("transcripts", "confidence"))
step.input("--classes", "a table of broad classes for the tree's questions, instead of IPA features")
step.input("model", "a model directory")
step.input("data", "a data directory with transcripts")
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.shards import load_speech
    from xenophone.training.adaptation import adapt_model

    model = Model.load(args.model)
    speech = load_speech(args.data, model.acoustic.frontend)
    adapt_model(model, speech, args.adaptation, classes=args.classes).save(args.out)
