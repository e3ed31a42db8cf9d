#!/usr/bin/env python3
"""Join each speaker's isolated words into strings, in random order.

Add noise afterwards, so that it runs across the joins. Joined words have no coarticulation, so they are easier than
fluent strings.

Example: steps/join_words.py --min-words 3 --max-words 7 data/digits data/digit_strings
"""

from xenophone.commands.step import Step
from xenophone.corpora.simulate.settings import JoiningSettings

step = Step(__doc__)
step.settings("joining", JoiningSettings)
step.input("data", "a data directory of isolated words")
step.output("out", "the new data directory, which contains its audio")
with step.run() as args:
    from xenophone.corpora.simulate.join import join_words

    join_words(args.data, args.out, args.joining)
