#!/usr/bin/env python3
"""Build a lang directory: pronunciations from a lexicon and by G2P, and lists of G2P and unknown words.

A phone with under 20 examples in the first --data, or under one in 500 phones of a small corpus, is folded into its
nearest. A line of --fold is a phone and those that replace it, or none. Folds also apply to later G2P results.

Example: utils/prepare_lang.py --language de --data data/train --lm lm.arpa lang
"""

from xenophone.commands.step import Step
from xenophone.language.lexicon.settings import LangSettings

step = Step(__doc__)
step.settings("settings", LangSettings)
step.input("--lexicon", "a Kaldi, CMU, SpeechDat or Montreal Forced Aligner lexicon")
step.input("--letters", "a table of spellings and their IPA")
step.input("--data", "a data directory; rare phones are counted in the first", many=True)
step.input("--lm", "an ARPA language model", many=True)
step.input("--grammar", "a JSGF grammar", many=True)
step.input("--words", "a file with a word or phrase on each line", many=True)
step.input("--fold", "a table of IPA phones and their replacements")
step.output("lang", "the lang directory")
with step.run() as args:
    from xenophone.language.lexicon.prepare import prepare_lang

    prepare_lang(
        args.lang, args.settings, args.lexicon, args.data, args.lm, args.grammar, args.words, args.fold, args.letters
    )
