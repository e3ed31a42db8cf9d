#!/usr/bin/env python3
"""Report every problem of a data directory at once. Errors give exit status 1; warnings do not.

Malformed lines, repeated or unmatched ids, a lang that does not load and the absence of any readable recording are
errors. Damaged recordings, speakers shared with --test, unknown words and unseen phones are warnings. At most 200
problems of each type are printed, and nothing is changed.

Example: utils/validate_data_dir.py --lang lang --test data/test data/train
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("--lang", "a lang or model directory: also report unknown words and unseen phones")
step.input("--test", "a test directory: check it too, and its overlap with DATA", many=True)
step.option("--audio", True, "open every recording")
step.option("--features", True, "check that feats.scp, if there is one, has every utterance")
step.option("--strict", False, "fail on warnings too")
step.output("--report", "a file for the whole report; with it, unchanged directories are not checked again")
step.input("data", "a data directory")
with step.run() as args:
    from xenophone.commands.validate import run_validation

    run_validation(args.data, args.test, args.lang, args.audio, args.features, args.strict, args.report)
