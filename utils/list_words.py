#!/usr/bin/env python3
"""List the words of a data directory's transcripts, or a language's most frequent words.

Examples: utils/list_words.py --data data/sl words/sl.txt
          utils/list_words.py --language sl words/sl.txt
"""

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

step = Step(__doc__)
step.input("--data", "the data directory whose words are listed")
step.option("--language", "", "without --data, the language whose frequent words wordfreq supplies")
step.output("words", "the list to write")
with step.run() as args:
    from xenophone.porting.word_lists import write_word_list

    if bool(args.data) == bool(args.language):
        raise InputError("Give either --data or --language.")
    write_word_list(args.words, args.data, args.language)
