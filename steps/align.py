#!/usr/bin/env python3
"""Align transcripts to speech, for the next system to train from.

Example: steps/align.py exp/mono data/train ali/mono
"""

from xenophone.commands.step import Step
from xenophone.search.settings import ALIGNMENT_BEAM

step = Step(__doc__)
step.option("--beam", ALIGNMENT_BEAM, "the initial beam; it is increased if no path survives", minimum=1e-3)
step.input("--lang", "a lang directory to use instead of the model's")
step.input("model", "a model directory")
step.input("data", "a data directory")
step.output("ali", "the alignment directory")
with step.run() as args:
    from xenophone.training.alignments import align_data_directory

    align_data_directory(args.model, args.data, args.ali, args.beam, args.lang)
