#!/usr/bin/env python3
"""Copy a data directory at several speeds, each perturbed copy as new speakers.

Example: steps/perturb_speed.py --factors 0.9,1,1.1 data/train data/train_sp
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--factors", (0.9, 1.0, 1.1), "the speeds; 1 keeps the original")
step.input("data", "a data directory")
step.output("out", "the new data directory, which contains its audio")
with step.run() as args:
    from xenophone.corpora.simulate.channel import perturb_speed

    perturb_speed(args.data, args.out, args.factors)
