#!/usr/bin/env python3
"""Write a JSGF grammar in which each digit can be spoken in any of the languages, and is tagged with its value.

Example: local/digit_grammar.py --digits "null@de eins@de ... neuf@fr" --lengths-of data/digits_de closed.jsgf
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--digits", (), "zero to nine in each language, with tags")
step.option("--spoken", "", "tag each digit with its word in this language, and not with its numeral")
step.input("--lengths-of", "close the grammar: allow only the lengths that this data directory's task has")
step.output("grammar", "the file to write")
with step.run() as args:
    from xenophone.corpora.datadir import read_transcripts
    from xenophone.files.atomic import write_lines
    from xenophone.scoring.error_rates import normalise_scored_words

    string = "<digit>+"
    if args.lengths_of:
        lengths = {len(normalise_scored_words(words)) for words in read_transcripts(args.lengths_of / "text").values()}
        string = ""
        for length in range(max(lengths), 0, -1):  # nested, so that strings of different lengths share their start
            string = "<digit> " + (f"[{string}]" if length in lengths and string else string)
    suffix = f"@{args.spoken}"
    tags = [word.removesuffix(suffix) for word in args.digits if word.endswith(suffix)] or list("0123456789")
    digits = "\n    | ".join(f"({' | '.join(args.digits[value::10])}) {{{tag}}}" for value, tag in enumerate(tags))
    rules = [f"public <digits> = {string.strip()};", f"<digit> = {digits};"]
    write_lines(args.grammar, ["#JSGF V1.0 UTF-8;", "grammar digits;", "", *rules])
