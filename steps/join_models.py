#!/usr/bin/env python3
"""Join monolingual models on the same features into one multilingual model that is no larger.

Each language keeps its phones, tree and lexicon, and each utterance is decoded in one language. The models must be
mono, tri or lda systems with the same features: see train_tri.py --features-of.

Example: steps/join_models.py exp/german exp/french exp/both
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--gaussians", 0, "Gaussians in all; 0 takes as many as the largest model has", minimum=0)
step.input("models", "a model directory for each language", many=True)
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.porting.joining import join_model_directories

    join_model_directories(args.models, args.out, args.gaussians)
