#!/usr/bin/env python3
"""Write DATA/train and DATA/test, from corpora or generated speech. Only a corpus that serves both is split.

Example: local/prepare_sets.py --language fr --train cv-corpus/fr --test cv-corpus/fr data
"""

from xenophone.commands.steps.corpus import ReadingStep
from xenophone.corpora.generate.settings import GenerationSettings

step = ReadingStep(__doc__)
step.add_corpus_input("--train", "a training corpus")
step.add_corpus_input("--test", "a test corpus")
step.option("--minutes", 0.0, "train on this much, spread over the speakers; 0 takes all", minimum=0)
step.option("--speakers", 24, "synthetic training speakers", minimum=1)
step.option("--test-speakers", 0, "synthetic test speakers; 0 takes a third as many", minimum=0)
step.option("--utterances", 20, "utterances by each synthetic speaker", minimum=1)
step.option("--vocabulary", 200, "words that synthetic sentences are drawn from", minimum=1)
step.input("--lang", "a lang directory whose lexicon and letters determine the spelling of words")
step.folder("data", "the sets' parent", writes=lambda _: ["train", "test", "synthetic_train", "synthetic_test"])
with step.run() as args:
    from xenophone.corpora.train_test_sets import prepare_train_test_sets
    from xenophone.language.lexicon.lang import Lang

    speaker_counts = {"train": args.speakers, "test": args.test_speakers or (args.speakers + 2) // 3}
    synthetic_splits = {
        split: GenerationSettings(
            language=args.language or "en", speakers=speaker_counts[split], vocabulary=args.vocabulary
        )
        for split in args.synthetic
    }
    spelling = Lang.load(args.lang).normalise_text if args.lang else None
    prepare_train_test_sets(args.corpus_sources, synthetic_splits, args.data, args.minutes, args.utterances, spelling)
