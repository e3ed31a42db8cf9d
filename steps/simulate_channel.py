#!/usr/bin/env python3
"""Copy a data directory with added noise, through a telephone line, or both.

The SNR compares active speech with the noise's mean power, inside the telephone band if there is one. Noise that a
recording already has counts as speech. Car noise is a model, not a measurement: --snr-by-speed assumes 30, 14, 8
and 4 dB at 0, 40, 80 and 110 km/h. An unreadable utterance is passed on unchanged, so it still counts in scoring.

Example: steps/simulate_channel.py --noise car --snr 5,10 --telephone true data/test data/test_car
"""

from xenophone.commands.step import Step
from xenophone.corpora.simulate.settings import ChannelSettings

step = Step(__doc__)
step.settings("channel", ChannelSettings)
step.input("--noise-files", "a recording of noise, or a directory of them", many=True)
step.input("data", "a data directory")
step.output("out", "the new data directory, which contains its audio")
with step.run() as args:
    from xenophone.corpora.simulate.channel import simulate_channel

    simulate_channel(args.data, args.out, args.channel, args.noise_files)
