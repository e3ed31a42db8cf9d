#!/usr/bin/env python3
"""Map a lang's phones onto a model's, as a text file that you may correct.

ipa takes the same symbol or the nearest on the chart. confusion takes the phone that the model most often decodes
for the target phone. entropy takes the phone under which the speech is likeliest, and needs mixtures.

Example: steps/map_phones.py --method confusion --data data/adapt exp/tri lang/sl maps/sl.tsv
"""

from xenophone.commands.step import Step
from xenophone.porting.settings import MAP_TYPES

step = Step(__doc__)
step.option("--method", "ipa", "by the IPA chart, or from transcribed speech", choices=("ipa", "confusion", "entropy"))
step.option("--choices", "one", "one phone for each, phone sequences too, or weighted alternatives", choices=MAP_TYPES)
step.input("--data", "transcribed speech of the lang's language")
step.input("--expert", "a map whose lines override the IPA's, and decide where the confusion counts are inconclusive")
step.input("model", "the source model")
step.input("lang", "the target's lang directory")
step.output("map", "the map to write")
step.output("--matrix", "also write the confusion counts here")
with step.run() as args:
    from xenophone.phone_maps.methods import map_phones

    map_phones(args.model, args.lang, args.map, args.method, args.choices, args.data, args.expert, args.matrix)
