#!/usr/bin/env python3
"""Add foreign phones to a native model. Each starts at its nearest phone and is adapted as far as the data supports.

The native phones do not change, but native words may then be misrecognised as foreign ones. Check them.

Example: steps/share_softly.py exp/german data/accented lang/both exp/soft
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("model", "Gaussian mixtures of the host language, or with merged phones")
step.input("data", "speech with tagged foreign words")
step.input("lang", "a lang directory from utils/merge_langs.py --tag-phones true, with the host first")
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.shards import load_speech
    from xenophone.foreign.soft_sharing import apply_soft_sharing
    from xenophone.language.lexicon.lang import Lang

    model = Model.load(args.model)
    apply_soft_sharing(model, Lang.load(args.lang), load_speech(args.data, model.acoustic.frontend)).save(args.out)
