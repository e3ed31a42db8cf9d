#!/usr/bin/env python3
"""Copy speech into several noise conditions, and tag its words with their language.

A speaker in another condition counts as another speaker. OUT/utt2condition names each utterance's condition, and
OUT/utt2origin its original speaker and recording. Training uses the first 60 % of a noise file, and tests the rest.

Example: steps/simulate_conditions.py --conditions 0,40,80,110 de data/quiet_de data/digits_de
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--conditions", (), "km/h of simulated car noise, or with --noise the SNRs in dB; none adds no noise")
step.option("--training", False, "assign one condition to each utterance, round-robin, and use the training noise")
step.input("--noise", "a recording of noise, or a directory of them", many=True)
step.option("tag", "", "the language's tag")
step.input("data", "one data directory or several", many=True)
step.output("out", "the new data directory")
with step.run() as args:
    from xenophone.corpora.simulate.conditions import simulate_conditions

    simulate_conditions(args.data, args.out, args.conditions, args.tag, args.noise, args.training)
