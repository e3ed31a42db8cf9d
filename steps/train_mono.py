#!/usr/bin/env python3
"""Train monophones from a flat start.

Example: steps/train_mono.py data/train lang exp/mono
"""

from xenophone.commands.steps.training import run_training_step

run_training_step("mono", __doc__)
