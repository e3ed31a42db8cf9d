#!/usr/bin/env python3
"""Train triphones with a transform for each speaker, on the features of the model that aligned.

Example: steps/train_sat.py data/train lang ali/lda exp/sat
"""

from xenophone.commands.steps.training import run_training_step

run_training_step("sat", __doc__)
