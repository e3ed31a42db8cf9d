#!/usr/bin/env python3
"""Give a trained model new class members, such as titles in ordinary spelling. Anything not given is unchanged.

Example: steps/set_classes.py --members this_week.txt exp/soft exp/soft_this_week
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("--members", "the members of one class, one a line")
step.option("--class", "title", "that class's name")
step.input("--classes", "a directory with NAME.txt for the class $NAME")
step.input("--lm", "an ARPA n-gram with classes such as $title; if there has been none, each recording is one member")
step.input("--override", "words whose language the lexicons would get wrong, as in die@en")
step.option("--encoding", "utf-8", "the character set of those files")
step.input("model", "a model directory")
step.output("out", "the new model directory")
with step.run() as args:
    from xenophone.foreign.classes import set_classes

    name = vars(args)["class"]
    set_classes(args.model, args.out, name, args.members, args.classes, args.lm, args.override, args.encoding)
