#!/usr/bin/env python3
"""Recognise a data directory. With no n-gram, grammar or list, the one stored in the model is used.

Writes text, utt2lang, and closest: the best path with its tags, even if it was rejected.

Example: steps/decode.py --lm lm.arpa exp/tri data/test exp/tri/decode_test
"""

from xenophone.commands.steps.decoding import run_decoding_step
from xenophone.recognition.settings import Decoding

run_decoding_step(__doc__, Decoding())
