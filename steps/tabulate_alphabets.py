#!/usr/bin/env python3
"""Count the phones of the detailed and the reduced common alphabet, as sections of the report.

Example: steps/tabulate_alphabets.py --languages de,fr --further nl inventories.txt lang/both sections/alphabets.json
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--languages", (), "the languages that share the alphabet")
step.option("--further", (), "languages whose additional phones are counted")
step.option("--note", "", "a sentence to follow the count of the lang's phones")
step.input("--published", "a directory with table1.tsv, table2.tsv, sharing.tsv and further.tsv, to compare with")
step.input("inventories", "a table of languages and their phones")
step.input("lang", "a lang directory from utils/common_alphabet.py")
step.output("sections", "the report sections to write")
with step.run() as args:
    from xenophone.reporting.alphabet_tables import write_alphabet_tables

    write_alphabet_tables(
        args.inventories, args.lang, args.sections, args.languages, args.further, args.published, args.note
    )
