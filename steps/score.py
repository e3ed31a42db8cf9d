#!/usr/bin/env python3
"""Print word and sentence error rates, as Kaldi's compute-wer does.

An utterance with no hypothesis counts as deletions, and an extra or repeated id is an error. Case, the form of
accents and apostrophes, tags and non-speech tokens do not count. Beside a utt2lang, punctuation and digits are
normalised on both sides. NIST's sclite weights its errors, so on a garbled utterance it can count more.

Example: steps/score.py data/test/text exp/tri/decode_test/text
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.input("--phones", "a lang or model directory: the hypotheses are phones, and it converts the reference to phones")
step.input("reference", "the reference transcripts: an utterance id and its words on each line")
step.input("hypothesis", "the hypotheses, in the same format")
with step.run() as args:
    from xenophone.scoring.error_rates import format_error_summary, sum_error_counts
    from xenophone.scoring.files import score_files

    scores = score_files(args.reference, args.hypothesis, args.phones)
    print(*format_error_summary(sum_error_counts(scores.values())), sep="\n")
