#!/usr/bin/env python3
r"""Train a neural model's head on one corpus or several. It needs PyTorch, and uses a GPU if there is one.

Example: steps/train_head.py --data data/de --lang lang/de --encoded encoded/de \
           --data data/fr --lang lang/fr --encoded encoded/fr exp/world
"""

from xenophone.commands.step import Step
from xenophone.training.neural.settings import HeadSettings

step = Step(__doc__)
step.settings("settings", HeadSettings)
step.input("--data", "a data directory, one for each corpus", many=True)
step.input("--lang", "its lang directory", many=True)
step.input("--encoded", "its output from steps/encode.py", many=True)
step.output("model", "the model directory")
with step.run() as args:
    from xenophone.training.neural.head_training import train_head

    train_head(args.data, args.lang, args.encoded, args.model, args.settings)
