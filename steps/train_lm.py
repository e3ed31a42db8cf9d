#!/usr/bin/env python3
"""Estimate a Kneser-Ney n-gram from transcripts or text, and write it as an ARPA file.

Nothing is pruned. Text has no utterance ids. Case does not count, and non-speech tokens such as [spk] are left out.

Example: steps/train_lm.py --order 3 --held-out data/dev data/train lm/trigram.arpa
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--order", 3, "the longest n-gram", minimum=1)
step.option("--language", "", "a code such as de: drops punctuation and spells out numbers")
step.option("--encoding", "utf-8", "the character set of text files")
step.input("--vocabulary", "a word list or a lang directory, whose words the model knows even if unseen")
step.input("--held-out", "a data directory or text file to print the perplexity of")
step.input("text", "data directories, or text files with a sentence on each line", many=True)
step.output("lm", "the ARPA file; gzipped if it ends in .gz")
with step.run() as args:
    from xenophone.language.lm_text import train_lm

    train_lm(args.text, args.lm, args.order, args.vocabulary, args.held_out, args.language, args.encoding)
