#!/usr/bin/env python3
"""Copy the speech of the held-out folds, to test on, or that of all other folds, to train on.

Example: local/take_folds.py --held-out 1,2 --side train folds.txt data/train_de without/1,2/data/train_de
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--held-out", (), "the folds that are not trained on")
step.option("--side", "train", "which speakers to copy", ("train", "test"))
step.input("table", "the folds, from local/deal_speakers.py")
step.input("data", "a data directory from steps/simulate_conditions.py")
step.output("out", "the new data directory")
with step.run() as args:
    from xenophone.corpora.datadir import read_data_dir, read_transcripts
    from xenophone.corpora.tools import write_derived_data_dir
    from xenophone.files.errors import InputError

    folds, origins = read_transcripts(args.table), read_transcripts(args.data / "utt2origin")
    if unassigned := sorted({speaker for speaker, _ in origins.values()} - set(folds)):
        raise InputError(f'{args.table}: "{unassigned[0]}" is in no fold. Run the recipe from stage 1.')
    test_ids = {name for name, (speaker, _) in origins.items() if folds[speaker][0] in args.held_out}
    utterances = [u for u in read_data_dir(args.data) if (u.id in test_ids) == (args.side == "test")]
    if not utterances:
        message = f"nobody is left to {args.side} on when fold {', '.join(args.held_out)} is held out. Use fewer folds."
        raise InputError(f"{args.data}: {message}")
    write_derived_data_dir([args.data], args.out, utterances)
