#!/usr/bin/env python3
"""Turn one corpus or several into a Kaldi data directory.

A CORPUS is a path, or the name of a preset in conf/corpora/presets.toml. docs/reference/corpora.md has
the presets and the layouts. A corpus without predefined splits is split by speaker, or by utterance if it has only
one. A listed recording that is missing or damaged is retained: training skips it, and scoring counts its words as
deletions.

Examples: local/prepare_corpus.py --language fr --part train cv-corpus/fr data/train
          local/prepare_corpus.py --corpora ~/corpora --speakers 06,07,08 heidelberg-de data/test
"""

from xenophone.commands.steps.corpus import CorpusStep
from xenophone.corpora.settings import SelectionSettings

step = CorpusStep(__doc__)
step.settings("selection", SelectionSettings)
step.option("--same-speakers", False, "equal speaker names in several corpora are one person")
step.input(
    "--lang", "a lang directory whose lexicon and letters determine the spelling of words, as with ka: beside ka"
)
with step.run() as args:
    from xenophone.corpora.prepare import prepare_corpus

    if args.lang:
        from xenophone.language.lexicon.lang import Lang

    spelling = Lang.load(args.lang).normalise_text if args.lang else None
    prepare_corpus(args.corpus_sources, args.data, args.selection, spelling, same_speakers=args.same_speakers)
