#!/usr/bin/env python3
"""Merge lang directories into one whose words carry a language tag (six@fr), as utils/combine_data.py --tag gives them.

Example: utils/merge_langs.py --tag-phones true lang/de lang/fr lang/both
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--tag-phones", False, "tag the phones too (a@de), so that a tree can tell the languages apart")
step.option("--tags", (), "a tag for each directory, such as de,fr; by default their languages' codes")
step.input("lang", "one lang directory or several", many=True)
step.output("out", "the merged lang directory")
with step.run() as args:
    from xenophone.language.lexicon.lang import Lang, merge_langs

    merge_langs([Lang.load(directory) for directory in args.lang], args.tag_phones, args.tags).save(args.out)
