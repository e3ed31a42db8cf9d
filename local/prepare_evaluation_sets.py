#!/usr/bin/env python3
"""Write one language's training and test sets with features and signal-to-noise ratios, and a grammar for each test.

Under WORK it writes data/LANGUAGE_train, a data directory for each test, and a SpeechDat database's lexicon as
lang/LANGUAGE.tbl. A test's grammar is grammars/LANGUAGE/TEST.words, a list, or TEST.loop, and the file tests beside
them names the tests.

Example: local/prepare_evaluation_sets.py --language sl --train FIXED1SL --tests I,BC --kinds I,B+C --loops BC work
"""

import re
from argparse import Namespace
from typing import override

from xenophone.commands.steps.corpus import ReadingStep
from xenophone.corpora.evaluation_settings import EvaluationSettings


def list_outputs(args: Namespace) -> list[str]:
    """Return the paths that the step writes, relative to the work directory, for the parsed arguments args."""
    set_names = [f"{args.language}_{name}" for name in ("train", "test", "confusion", *args.tests)] + args.test_names
    return [f"grammars/{args.language}", f"lang/{args.language}.tbl", *(f"data/{name}" for name in set_names)]


class EvaluationStep(ReadingStep):
    """A corpus-reading step that also derives a name for each test corpus."""

    @override
    def resolve(self, args: Namespace) -> None:
        # A preset's name, and not its directory's, names a test.
        args.test_names = [f"{args.language}_{re.sub('[^A-Za-z0-9-]', '-', path.name)}_test" for path in args.test]
        super().resolve(args)


step = EvaluationStep(__doc__)
step.add_corpus_input("--train", "a corpus to train on")
step.add_corpus_input("--test", "a corpus that is one test")
step.settings("evaluation", EvaluationSettings)
step.folder("work", "the work directory", writes=list_outputs)
with step.run() as args:
    from xenophone.corpora.evaluation_sets import prepare_evaluation_sets

    test_corpora = dict(zip(args.test_names, args.corpus_sources["test"], strict=True))
    prepare_evaluation_sets(
        args.corpus_sources["train"], test_corpora, args.work, args.language, args.evaluation, args.encoding
    )
