#!/usr/bin/env python3
"""Pool the hypotheses of each fold's system on that fold's test speakers.

Example: local/pool_folds.py without/{1,2,3}/exp/both/decode_digits_de exp/both/decode_digits_de
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("decodes", "a directory from steps/decode.py for each fold", many=True)
step.output("out", "the directory for all speakers")
with step.run() as args:
    from xenophone.files.atomic import write_lines

    for name in "text", "closest", "utt2lang", "vocabulary.txt":
        texts = ((directory / name).read_text(encoding="utf-8") for directory in args.decodes)
        write_lines(args.out / name, sorted({line for text in texts for line in text.splitlines()}))
