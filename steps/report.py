#!/usr/bin/env python3
"""Score every decode directory of a work directory, and write results.csv, RESULTS.md and report.html there.

Each exp/SYSTEM/decode_SET/text is scored against data/SET/text. A directory decode_SET+VARIANT is another way of
decoding that set, and the variant phones is scored in phones. The page compares a set's best 8 systems, and shows
its 50 hardest speakers and 10 worst utterances, with at most 4 MB of audio in all.

Example: steps/report.py --title "German digits" work
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--title", "Results", "the report's heading")
step.option("--note", "", "a sentence under the heading, such as what the speech is")
step.option("--synthetic", False, "label all speech synthetic, not only data directories marked as such")
step.option("--command", "", "the command that repeats the results")
step.option("--audio", False, "embed the worst utterances' recordings in the page; all its readers can play them")
step.option("--systems", (), "report only these, in this order")
step.input("--sections", "the directory of the recipe's tables and figures, if not WORK/sections")
step.folder(
    "work",
    "the directory that contains data/ and exp/",
    reads=lambda _: ["exp", "sections"],
    writes=lambda _: ["results.csv", "RESULTS.md", "report.html"],
)
with step.run() as args:
    from xenophone.reporting.report import write_report

    write_report(
        args.work, args.title, args.command, args.synthetic, args.sections, args.audio, args.systems, args.note
    )
