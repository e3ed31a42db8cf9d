#!/usr/bin/env python3
"""Measure the entropy distance from each foreign phone of a model to its host phones and their combinations.

The distance is the likelihood that the speech loses when the host phone is substituted. So a frequent phone has larger
distances than a rare one, and one that does not occur in the speech has 0.

Example: steps/phone_distances.py exp/separate data/accented distances.json
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--combinations", 12, "how many pairs of vowels, and of consonants, are candidates too", minimum=0)
step.input("model", "a model with separate phones for each language")
step.input("data", "speech with tagged foreign words")
step.output("out", "the JSON file to write")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.shards import load_speech
    from xenophone.foreign.merging import compute_foreign_distances, write_distances

    model = Model.load(args.model)
    speech = load_speech(args.data, model.acoustic.frontend)
    write_distances(args.out, compute_foreign_distances(model, speech, args.combinations))
