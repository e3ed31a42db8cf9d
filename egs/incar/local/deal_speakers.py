#!/usr/bin/env python3
"""Deal speakers into folds like cards. One name in two languages is one person, who stays in one fold.

Example: local/deal_speakers.py --folds 3 data/corpus_test_de data/corpus_test_fr folds.txt
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--folds", 3, "how many folds", minimum=2)
step.input("data", "a data directory for each language", many=True)
step.output("table", "the file to write: each speaker and their fold, from 1")
with step.run() as args:
    from xenophone.corpora.datadir import read_data_dir
    from xenophone.files.atomic import write_lines
    from xenophone.files.errors import InputError

    languages = [{utterance.speaker for utterance in read_data_dir(directory)} for directory in args.data]
    order = sorted(set().union(*languages), key=lambda name: ([name in speakers for speakers in languages], name))
    folds = {name: index % args.folds + 1 for index, name in enumerate(order)}
    for directory, speakers in zip(args.data, languages, strict=True):
        if (fold_count := len({folds[name] for name in speakers})) < args.folds:
            message = (
                f"its speakers fill only {fold_count} of {args.folds} folds. Ask for fewer folds, or add speakers."
            )
            raise InputError(f"{directory}: {message}")
    write_lines(args.table, (f"{name} {folds[name]}" for name in sorted(folds)))
