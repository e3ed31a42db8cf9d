#!/usr/bin/env python3
"""Estimate an n-gram for each dialogue state, and their mixture. A word such as $title is a class.

A state's weight is its number of sentences, and one with no text uses the mixture. Words are in the host language
unless they have a tag.

Example: steps/train_state_lms.py --language de conf/cinema/states lm
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--language", "de", "the language of the texts")
step.option("--order", 2, "the longest n-gram", minimum=1)
step.option("--encoding", "utf-8", "the character set of the texts")
step.input("states", "a directory with a NAME.txt for each state, a sentence a line")
step.output("out", "the directory for mixture.arpa and states/NAME.arpa")
with step.run() as args:
    from xenophone.language.mixing import train_state_lms

    train_state_lms(args.states, args.out, args.language, args.order, args.encoding)
