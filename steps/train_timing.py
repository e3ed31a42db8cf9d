#!/usr/bin/env python3
"""Train a small network to time any phone, on the boundaries that a teacher finds. It needs PyTorch.

Example: steps/train_timing.py exp/mono data/all exp/timing
"""

from xenophone.commands.step import Step
from xenophone.training.neural.timing_settings import TimingSettings

step = Step(__doc__)
step.settings("settings", TimingSettings)
step.input("model", "the teacher: a model that can align the data, such as monophones")
step.input("data", "a data directory, in one language or several")
step.output("timing", "the model directory")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.training.neural.timing import train_timing

    train_timing(Model.load(args.model), args.data, args.settings).save(args.timing)
