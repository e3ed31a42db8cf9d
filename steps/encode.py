#!/usr/bin/env python3
"""Run a pretrained encoder over a data directory and augmented copies of it, for a head to train on.

Example: steps/encode.py --encoder openai/whisper-base --layers "4 6" --copies "0 1 2" data/de encoded/de
"""

from xenophone.commands.step import Step
from xenophone.training.neural.settings import EncodingSettings

step = Step(__doc__)
step.settings("encoding", EncodingSettings)
step.input("data", "a data directory")
step.output("encoded", "the directory for the encoder's output")
with step.run() as args:
    from xenophone.training.neural.encoded import encode_data_directory

    encode_data_directory(args.data, args.encoded, args.encoding)
