#!/usr/bin/env python3
"""Write the study's tables and figures to WORK/sections, for steps/report.py.

Example: local/tables.py --sources de,sk --targets sl conf/published work
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--sources", (), "the source languages")
step.option("--targets", (), "the target languages")
step.option("--minutes", (), "the transcribed minutes that were asked for")
step.option("--untranscribed-minutes", "0", "the untranscribed ones")
step.input("published", "the directory of the paper's tables")
step.folder("work", "the work directory", lambda _: ["exp", "grammars", "maps"], lambda _: ["sections/study.json"])
with step.run() as args:
    from _study import Study

    from xenophone.reporting.sections import write_sections

    study = Study(args.work, args.sources, args.targets, args.minutes, args.untranscribed_minutes)
    write_sections(
        args.work / "sections/study.json", study.build_main_sections(), study.build_detail_sections(args.published)
    )
