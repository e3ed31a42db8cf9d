#!/usr/bin/env python3
"""Train triphones on features from LDA and MLLT.

With under two minutes of speech, LDA is left out. With few speakers, try --voice-variety 1 --dimensions 60; on many
speakers, and in a source for porting, that gained nothing.

Example: steps/train_lda_mllt.py data/train lang ali/tri exp/lda
"""

from xenophone.commands.steps.training import run_training_step

run_training_step("lda", __doc__)
