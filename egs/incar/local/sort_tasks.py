#!/usr/bin/env python3
"""Sort test speech into the tasks isolated (one digit), digits (several) and commands.

OUT gets a data directory for each task that has any speech, and phrases.txt, which lists the commands.

Example: local/sort_tasks.py --digits "null eins ... neun" data/corpus_test_de data/tasks_de
"""

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

step = Step(__doc__)
step.option("--digits", (), "the words for zero to nine")
step.option("--max-words", 4, "the maximum number of words of a command", minimum=1)
step.input("data", "a data directory")
step.output("out", "the directory of the tasks")
with step.run() as args:
    from xenophone.corpora.datadir import Utterance, read_data_dir
    from xenophone.corpora.tools import write_derived_data_dir
    from xenophone.files.atomic import write_lines
    from xenophone.scoring.error_rates import normalise_scored_words

    if len(args.digits) != 10:
        raise InputError(f"--digits has {len(args.digits)} words. Set the language's digits_* to ten, zero to nine.")
    digits, tasks, phrases = set(normalise_scored_words(args.digits)), dict[str, list[Utterance]](), set[str]()
    for utterance in read_data_dir(args.data):
        words = normalise_scored_words(utterance.words or ())
        if words and digits.issuperset(words):
            tasks.setdefault("isolated" if len(words) == 1 else "digits", []).append(utterance)
        elif 0 < len(words) <= args.max_words and "<unk>" not in words:
            tasks.setdefault("commands", []).append(utterance)
            phrases.add(" ".join(words))
    for task, utterances in tasks.items():
        write_derived_data_dir([args.data], args.out / task, utterances)
    write_lines(args.out / "phrases.txt", sorted(phrases))
