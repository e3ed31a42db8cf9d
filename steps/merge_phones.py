#!/usr/bin/env python3
"""Let foreign phones use a host phone's model: those with the same IPA symbol, or those nearer than a threshold.

Examples: steps/merge_phones.py lang/both lang/merged
          steps/merge_phones.py --distances distances.json --threshold 0.5 exp/separate exp/merged
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("--distances", "the result of steps/phone_distances.py; without it, symbols decide")
step.option("--threshold", 0.0, "merge the phones that are nearer than this")
step.option("--same", (), "IPA symbols that count as one, such as ɹ,ʁ")
step.input("source", "a lang directory or a model with separate phones for each language")
step.output("out", "the new lang or model directory")
with step.run() as args:
    from xenophone.foreign.merging import merge_phones

    merge_phones(args.source, args.out, args.distances, args.threshold, args.same)
