#!/usr/bin/env python3
"""Merge lang directories in a common alphabet, with separate phones for some words, such as the digits.

Example: utils/common_alphabet.py --alphabet reduced --separate "eins@de un@fr" lang/de lang/fr lang/both
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--alphabet", "reduced", "reduced doubles long vowels and splits diphthongs", ("detailed", "reduced"))
step.option("--separate", (), "tagged words whose phones no other language or word shares")
step.option("--tag-phones", False, "tag the shared phones (a@de), so that a tree can ask for the language")
step.option("--tags", (), "a tag for each directory, such as de,fr; by default their languages' codes")
step.input("lang", "one lang directory or several", many=True)
step.output("out", "the merged lang directory")
with step.run() as args:
    from xenophone.language.lexicon.lang import Lang
    from xenophone.phone_maps.alphabets import build_common_lang

    langs = [Lang.load(directory) for directory in args.lang]
    build_common_lang(langs, args.alphabet == "reduced", args.separate, args.tag_phones, args.tags).save(args.out)
