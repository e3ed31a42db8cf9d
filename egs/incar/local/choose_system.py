#!/usr/bin/env python3
"""Choose a fold's system without its test speakers, and copy it to FOLD/exp/chosen.

Each other fold in turn serves as development speakers, for the systems that were trained without both folds. The
system with the fewest errors on their digit strings wins, or the first of equals. Its choice.txt gives the errors.

Example: local/choose_system.py --systems robust,joined --languages de,fr --folds 3 --fold 1 work/without
"""

from argparse import Namespace

from xenophone.commands.step import Step


def list_trials(args: Namespace) -> dict[int, str]:
    """Return each other fold, and the directory of the training that left out both."""
    others = (other for other in range(1, args.folds + 1) if other != args.fold)
    return {other: f"{min(other, args.fold)},{max(other, args.fold)}" for other in others}


def list_inputs(args: Namespace) -> list[str]:
    sets = [f"digits_{language}" for language in args.languages]
    decodes = [f"exp/{system}/decode_{name}+closed_one" for system in args.systems for name in sets]
    return [
        *(f"{args.fold}/exp/{system}" for system in args.systems),
        *(f"{other}/data/{name}/text" for other in list_trials(args) for name in sets),
        *(f"{trial}/{decode}" for trial in list_trials(args).values() for decode in decodes),
    ]


step = Step(__doc__)
step.option("--systems", (), "the systems to choose from")
step.option("--languages", (), "the languages' tags")
step.option("--folds", 3, "how many folds there are", minimum=3)
step.option("--fold", 1, "the fold to choose for", minimum=1)
step.folder("without", "the directory of the trainings", list_inputs, lambda args: [f"{args.fold}/exp/chosen"])
with step.run() as args:
    from xenophone.api import load
    from xenophone.corpora.datadir import read_transcripts
    from xenophone.files.atomic import write_lines
    from xenophone.scoring.files import score_files

    errors = dict.fromkeys(args.systems, 0)
    for other, trial in list_trials(args).items():
        for name in (f"digits_{language}" for language in args.languages):
            development_ids = list(read_transcripts(args.without / f"{other}/data/{name}/text"))
            for system in args.systems:
                decode = args.without / f"{trial}/exp/{system}/decode_{name}+closed_one"
                scores = score_files(args.without / f"{trial}/data/{name}", decode, only=development_ids)
                errors[system] += sum(score.counts.errors for score in scores.values())
    exp, best = args.without / f"{args.fold}/exp", min(errors, key=errors.__getitem__)
    load(exp / best).save(exp / "chosen")
    lines = (f"{name} {errors[name]}" + " chosen" * (name == best) for name in sorted(errors))
    write_lines(exp / "chosen/choice.txt", lines)
