#!/usr/bin/env python3
"""Estimate each utterance's signal-to-noise ratio in dB, and write it to DATA/utt2snr.

The noise is estimated from the lowest-energy frames, so the SNR of tightly trimmed speech is underestimated. On
synthetic speech the median is within 0.3 dB from 10 to 30 dB, and 2 dB too high at 0 dB.

Example: steps/estimate_snr.py data/train
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("data", "a data directory")
step.output("data", "")
with step.run() as args:
    from xenophone.corpora.snr import write_utt2snr

    write_utt2snr(args.data, args.data / "utt2snr")
