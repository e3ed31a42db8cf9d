#!/usr/bin/env python3
"""Add MFCCs to data directories, as feats.ark and feats.scp.

Directories named together get the same sample rate: 16 kHz if the audio of the first has it, otherwise 8 kHz. So name
the training set first.

Example: steps/make_mfcc.py data/train data/test
"""

from dataclasses import replace

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--frontend", "default", "a name in conf/frontends, or a file like those")
step.option("--rate", 0, "sample rate; 0 leaves it to the front end", minimum=0)
step.option("--deciding", 1, "how many of the directories are training sets, and decide the rate", minimum=1)
step.input("data", "a data directory", many=True)
step.output("data", "")
with step.run() as args:
    from xenophone.corpora.feature_store import make_features
    from xenophone.features.cepstral.mfcc import read_frontend

    frontend = read_frontend(args.frontend)
    make_features(args.data, replace(frontend, rate=args.rate or frontend.rate), args.deciding)
