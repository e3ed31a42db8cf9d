#!/usr/bin/env python3
"""Copy the utterances that hold none of some words.

Example: local/leave_out_words.py --words three,six data/both data/both_unseen
"""

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

step = Step(__doc__)
step.option("--words", (), "the words to leave out")
step.input("data", "a data directory")
step.output("out", "the new data directory")
with step.run() as args:
    from xenophone.corpora.datadir import read_data_dir
    from xenophone.corpora.tools import write_derived_data_dir
    from xenophone.scoring.error_rates import normalise_scored_words

    excluded_words = set(normalise_scored_words(args.words))
    utterances = [
        u for u in read_data_dir(args.data) if excluded_words.isdisjoint(normalise_scored_words(u.words or ()))
    ]
    if not utterances:
        raise InputError("Every utterance holds one of the words to leave out. Leave out fewer.")
    write_derived_data_dir([args.data], args.out, utterances)
