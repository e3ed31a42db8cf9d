#!/usr/bin/env python3
"""Write a recipe's RESULTS.md from the reports of finished runs, a section for each.

Example: utils/publish_results.py work/default work/open egs/speechdat
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--test-sets", True, "keep the table for each test set, with intervals and significance")
step.input("work", "a finished work directory", many=True)
step.input("recipe", "the recipe's directory")
with step.run() as args:
    from xenophone.reporting.publish import publish_results

    publish_results(args.work, args.recipe, args.test_sets)
