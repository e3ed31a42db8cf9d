"""Estimates the weights of the rules' alternatives from speech, so that they also apply to unseen words."""

import logging
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model
from xenophone.arrays import Ints
from xenophone.corpora.shards import Speech
from xenophone.foreign.rules import ForeignRuleSet, RuleApplication
from xenophone.foreign.words import ForeignPronouncer, add_foreign_lexicon
from xenophone.language.lexicon.lang import Lang
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.symbols import NON_SPEECH, normalise_word
from xenophone.search.forced_alignment import align_speakers
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingCorpus, TrainingShard

logger = logging.getLogger(__name__)

PRIOR_WORD_COUNT = 4.0  # pseudo-counts, distributed by the weights in the rule files
ITERATION_COUNT = 2


def _align_variants(model: AcousticModel, vocabulary: Vocabulary, training_shard: TrainingShard) -> Ints:
    """Return the vocabulary's index of each pronunciation variant in the shard's forced alignment."""
    alignment = align_speakers(model, vocabulary, training_shard.transcripts, training_shard.shard)[0]
    return alignment.variants[alignment.variants >= 0]


def _count_rule_applications(
    model: Model, lang: Lang, rules: ForeignRuleSet, speech: Speech
) -> Counter[RuleApplication]:
    """Align `speech`, and count each rule application. Derivations of the same phones count by probability."""
    model = add_foreign_lexicon(model, lang, rules)
    corpus = TrainingCorpus.from_speech(speech, model.lang)
    vocabulary = corpus.compile_vocabulary(model.acoustic)
    aligned_variants = map_shards(
        partial(_align_variants, model.acoustic, vocabulary), corpus.training_shards, "variants"
    )
    pronouncer, counts = (
        ForeignPronouncer(model.lang, rules, model.acoustic.lexicon_phones - set(NON_SPEECH)),
        Counter[RuleApplication](),
    )
    for variant, count in Counter(np.concatenate(list(aligned_variants)).tolist()).items():
        word, phones = (
            normalise_word(vocabulary.words[vocabulary.word_indices[variant]]),
            vocabulary.pronunciations[variant].phones,
        )
        derivations = [
            derivation
            for derivation in pronouncer.generate_variants(word, lang.lexicon.get(word, []))
            if derivation.phones == phones
        ]
        for derivation in derivations:
            counts.update(
                dict.fromkeys(
                    derivation.applications, count * derivation.probability / sum(w.probability for w in derivations)
                )
            )
    return counts


def estimate_rule_weights(model: Model, lang: Lang, rules: ForeignRuleSet, speech: Speech) -> ForeignRuleSet:
    """Estimate the weight of each alternative by forced alignment.

    Args:
        model: A model of the host language.
        lang: The merged lang.
        rules: The rules, whose weights are the prior.
        speech: Transcribed speech whose foreign words are tagged.

    Returns:
        The rules with each alternative's smoothed count as its weight.
    """
    estimated_rules = rules
    for _ in range(ITERATION_COUNT):
        counts = _count_rule_applications(model, lang, estimated_rules, speech)
        weights = (
            {
                replacement: counts[index, replacement] + PRIOR_WORD_COUNT * probability
                for replacement, probability in rewrite.iter_probabilities()
            }
            for index, rewrite in enumerate(rules.rewrites)
        )
        estimated_rules = ForeignRuleSet(
            [replace(rule, weights=row) for rule, row in zip(rules.rewrites, weights, strict=True)]
        )
    if not counts:
        logger.warning(
            "No rule applies to the speech, so the weights are unchanged. Its foreign words need tags, as in six@en."
        )
    return estimated_rules
