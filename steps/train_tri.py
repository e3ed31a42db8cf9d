#!/usr/bin/env python3
"""Train tied-state triphones.

For n frames, the defaults are up to 0.7 √n leaves and 0.3 n^0.8 Gaussians, at most 24 a state on average. A
speaker's first 90 s count in full and the rest by their fourth root, so ask for more in a single-speaker model. A
leaf always needs 60 frames and a Gaussian 25. A phone with no speech uses the states of its nearest.

Example: steps/train_tri.py data/train lang ali/mono exp/tri
"""

from xenophone.commands.steps.training import run_training_step

run_training_step("tri", __doc__)
