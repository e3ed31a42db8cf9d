#!/usr/bin/env python3
"""Copy the utterances that a model is most confident of, with its hypotheses in place of their transcripts.

A model that often takes one word for another is less sure then than when it is right. So utterances compete only with
those of the same speaker and the same words, and no speaker or word is lost. Those with no words are left out.

Example: local/relabel.py labels/de data/corpus_train_de data/corpus_taught_de
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--share", 0.5, "the fraction to keep of such utterances; at least one remains", minimum=0)
step.input("labels", "a directory from steps/recognise.py")
step.input("data", "the data directory that was decoded")
step.output("out", "the new data directory")
with step.run() as args:
    import math
    from dataclasses import replace

    from xenophone.corpora.datadir import Utterance, read_data_dir, read_transcripts
    from xenophone.corpora.tools import write_derived_data_dir
    from xenophone.files.errors import InputError

    hypotheses, confidences = (read_transcripts(args.labels / name) for name in ("text", "confidence"))
    groups = dict[tuple[str, ...], list[Utterance]]()
    for u in sorted(read_data_dir(args.data), key=lambda u: -float(confidences[u.id][0])):
        if hypotheses[u.id]:
            groups.setdefault((u.speaker, *hypotheses[u.id]), []).append(replace(u, words=hypotheses[u.id]))
    if not groups:
        raise InputError(f"{args.labels}: the model decoded no words. Check the language and the recordings.")
    utterances = [u for group in groups.values() for u in group[: math.ceil(args.share * len(group)) or 1]]
    write_derived_data_dir([args.data], args.out, utterances)
