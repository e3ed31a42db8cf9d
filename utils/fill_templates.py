#!/usr/bin/env python3
"""Generate sentences from templates, with a random member substituted for each class such as $city.

Example: utils/fill_templates.py --classes conf/classes --members titles.txt conf/requests.txt requests.txt
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--count", 300, "the number of sentences", minimum=1)
step.option("--class", "title", "the class that --members fills")
step.input("--members", "the members of that class, one per line")
step.input("--classes", "a directory with a NAME.txt for each other class")
step.input("templates", "sentences with classes, one per line")
step.output("out", "the text to write")
with step.run() as args:
    from xenophone.language.classes import find_member_files
    from xenophone.language.templates import fill_templates

    member_paths = find_member_files(args.classes) | ({vars(args)["class"]: args.members} if args.members else {})
    fill_templates(args.templates, member_paths, args.count, args.out)
