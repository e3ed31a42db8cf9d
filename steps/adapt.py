#!/usr/bin/env python3
"""Adapt a model to new speech from transcripts or its confident hypotheses: mixtures by MLLR and MAP.

A neural model needs transcripts, and fits its head to them. Unlike steps/adapt_ported.py, this step does not check
that adapting helps.

Example: steps/adapt.py --transcripts false --words commands.txt exp/sat data/calls exp/sat_calls
"""

from xenophone.commands.options.words import add_word_options, get_word_source
from xenophone.commands.step import Step
from xenophone.training.settings import AdaptationSettings

step = Step(__doc__)
step.settings("adaptation", AdaptationSettings, without=("new_leaves",))
add_word_options(step)
step.input("model", "a model directory")
step.input("data", "a data directory")
step.output("adapted", "the new model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.shards import load_speech
    from xenophone.training.adaptation import adapt_model

    model = Model.load(args.model)
    speech = load_speech(args.data, model.acoustic.frontend)
    adapt_model(model, speech, args.adaptation, get_word_source(args).read_graph()).save(args.adapted)
