#!/usr/bin/env python3
"""Recognise a data directory, and also write confidences and word times. This is steps/decode.py with --ctm true.

Example: steps/recognise.py --grammar digits.jsgf --one-language true exp/both data/test exp/both/decode_test
"""

from xenophone.commands.steps.decoding import run_decoding_step
from xenophone.recognition.settings import Decoding

run_decoding_step(__doc__, Decoding(ctm=True))
