#!/usr/bin/env python3
"""Write the error rates on foreign and native words, and the other tables of egs/fraenki, as sections of the report.

Under WORK it reads exp/MODEL_METHOD, sweep/MODEL/THRESHOLD, distances/MODEL.json, lang/separate, lm/4gram.arpa, and
the data directories of the tests and test_LANGUAGE.

Example: steps/tabulate_foreign_words.py --models mixtures,semi conf/labels.txt conf/published work
"""

from xenophone.commands.step import Step

SECTIONS_FILE = "sections/10_foreign_words.json"

step = Step(__doc__)
step.option("--models", ("mixtures",), "the acoustic models")
step.option("--tests", ("requests",), "the application's test sets")
step.option("--thresholds", (), "the thresholds that were swept")
step.option("--left-out", (), "the words that the _unseen systems did not train on")
step.option("--same", (), "the symbols that the merged_same systems count as one")
step.input("--dialogue", "the dialogue states' language models, if there are any")
step.input("labels", "the systems' labels: lines of a type (model, paper, method or pretrained), a name and a label")
step.input("published", "the directory of the paper's figures")
step.folder("work", "the work directory", lambda _: ["exp"], lambda _: [SECTIONS_FILE])
with step.run() as args:
    from xenophone.reporting.foreign_word_tables import ForeignWordReport

    ForeignWordReport(
        work_directory=args.work,
        labels_path=args.labels,
        published_directory=args.published,
        models=args.models,
        tests=args.tests,
        thresholds=args.thresholds,
        held_out_words=args.left_out,
        same_symbols=args.same,
        dialogue_directory=args.dialogue,
    ).write_sections(args.work / SECTIONS_FILE)
