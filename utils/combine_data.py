#!/usr/bin/env python3
"""Join data directories, optionally tagging each word with its language (six@fr).

Speakers with the same name are merged if the directories have the same language and no utterance id in common;
otherwise the second gets a suffix. Features are not copied.

Example: utils/combine_data.py --tag true data/train_de data/train_fr data/train
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--tag", False, "tag words with the language that their directory was prepared in")
step.option("--tags", (), "tag words with these instead, one for each directory, such as de,fr")
step.input("data", "one data directory or several", many=True)
step.output("out", "the new data directory")
with step.run() as args:
    from xenophone.corpora.tools import combine_data_dirs

    combine_data_dirs(args.data, args.out, args.tag, args.tags)
