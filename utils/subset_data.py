#!/usr/bin/env python3
"""Take a subset of a data directory: by speakers, minutes or corpus code, or one side of a split by speaker.

A smaller subset is contained in a larger one. Features are not copied.

Examples: utils/subset_data.py --minutes 5 data/train data/adapt
          utils/subset_data.py --part test --test-percent 15 data/train data/dev
"""

from xenophone.commands.step import Step
from xenophone.corpora.settings import SelectionSettings

step = Step(__doc__)
step.settings("selection", SelectionSettings)
step.option("--part", "", "train or test: split by speaker and keep that split", choices=("", "train", "test"))
step.option("--test-percent", 10.0, "percentage of the utterances in the test split", minimum=0)
step.option("--kaldi-ids", False, "prefix ids with their speakers if Kaldi's sorting rule needs it")
step.input("data", "a data directory")
step.output("out", "the new data directory")
with step.run() as args:
    from xenophone.corpora.tools import subset_data_dir

    subset_data_dir(args.data, args.out, args.selection, args.part, args.test_percent, args.kaldi_ids)
