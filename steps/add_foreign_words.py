#!/usr/bin/env python3
"""Add a merged lang's words to a trained model, mapped to the model's phones by rule or else to the nearest phone.

Give a file of variants before the mapping rules. With --data, OUT/rules.txt has the learnt probabilities, and can be
edited and given as --rules.

Example: steps/add_foreign_words.py --rules conf/rules/de-en.txt exp/german lang/both exp/mapping
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("--rules", "a file of rules; of several, the earlier apply first", many=True)
step.input("--data", "speech with tagged foreign words, to weigh the rules' alternatives by")
step.option("--prune", 0.0, "drop the alternatives with a lower probability", minimum=0)
step.input("model", "a model directory")
step.input("lang", "a lang directory from utils/merge_langs.py --tag-phones true, with the host first")
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.foreign.files import add_foreign_words

    add_foreign_words(args.model, args.lang, args.out, args.rules, args.data, args.prune)
