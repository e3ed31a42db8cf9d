#!/usr/bin/env python3
"""Write our word errors beside a published table to WORK/published, for steps/report.py --sections.

Example: local/compare_published.py --systems mono,sat conf/published/iban.tsv work
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--systems", (), "compare only these, in this order")
step.input("published", "a TSV file of systems and their word errors")
step.folder("work", "the work directory", lambda _: ["exp"], lambda _: ["published/comparison.json"])
with step.run() as args:
    from xenophone.reporting.results import collect_results, pivot
    from xenophone.reporting.sections import beside_published, write_sections

    results = collect_results(args.work, systems=args.systems)
    measured_table = pivot("Measured", results, column=lambda _: "WER %", intervals=True)
    comparison = beside_published("Beside published figures", measured_table, args.published)
    write_sections(args.work / "published/comparison.json", [comparison])
