#!/usr/bin/env python3
"""Print the perplexity of a text under an ARPA n-gram.

It is per word and sentence end, and leaves out unknown words, so compare only n-grams with the same vocabulary.

Example: steps/perplexity.py lm/trigram.arpa data/test
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--language", "", "a code such as de: drops punctuation and spells out numbers")
step.option("--encoding", "utf-8", "the character set of both files")
step.input("lm", "an ARPA file, plain or gzipped")
step.input("text", "a data directory, or a text file with a sentence on each line")
with step.run() as args:
    from xenophone.language.arpa import read_arpa
    from xenophone.language.lm_text import format_perplexity, read_sentences

    sentences = read_sentences(args.text, args.language, args.encoding)
    print(format_perplexity(read_arpa(args.lm, args.encoding), sentences))
