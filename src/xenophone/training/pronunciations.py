"""Estimation of pronunciation and silence probabilities from alignments."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import normalise_word
from xenophone.search.alignment import Alignment
from xenophone.search.phone_graph import PAUSE_UNIT
from xenophone.search.vocabulary import Vocabulary

VARIANT_PRIOR_COUNT = 1.0  # pseudo-count of a variant's lexicon probability
PAUSE_PRIOR_COUNT = 8.0  # pseudo-count of the overall pause probability
# Homophones share their pause counts. This factor on the rarer one breaks ties that the language model leaves.
RARER_HOMOPHONE_FACTOR = 0.9

Phones = tuple[str, ...]


def learn_pronunciations(lang: Lang, vocabulary: Vocabulary, alignments: Sequence[Alignment]) -> tuple[Lang, float]:
    """Estimate the probability of each pronunciation variant, and of silence after it.

    Args:
        lang: Lang whose lexicon is re-estimated. A word none of whose pronunciations occurs is unchanged.
        vocabulary: Vocabulary that the alignments' variant indices refer to.
        alignments: Alignments of the training data.

    Returns:
        The lang with the new probabilities, and the probability of silence after any word.
    """
    alignment = Alignment.concatenate(alignments)
    start_indices, stop_indices = alignment.find_word_boundaries()
    pause_mask = np.append(alignment.units, 0)[stop_indices] == PAUSE_UNIT
    # Silence at the end of a recording depends on segmentation and not on the word, so it is not counted.
    internal_mask = (
        stop_indices + pause_mask
        < alignment.phone_offsets[np.searchsorted(alignment.phone_offsets, start_indices, side="right")]
    )
    variant_counts: Counter[tuple[str, Phones]] = Counter()
    internal_counts, pause_counts, max_homophone_counts = Counter[Phones](), Counter[Phones](), Counter[Phones]()
    variant_count, variants = len(vocabulary.word_indices), alignment.variants[start_indices]
    counts = [
        np.bincount(selected, minlength=variant_count).tolist()
        for selected in (variants, variants[internal_mask], variants[internal_mask & pause_mask])
    ]
    for word, (phones, *_), count, internal_count, pause in zip(
        vocabulary.word_indices, vocabulary.pronunciations, *counts, strict=True
    ):
        key = normalise_word(vocabulary.words[word]), phones
        variant_counts[key] += count
        internal_counts[phones] += internal_count
        pause_counts[phones] += pause
        max_homophone_counts[phones] = max(max_homophone_counts[phones], variant_counts[key])
    overall_pause_probability = float(np.clip((pause_counts.total() + 5) / (internal_counts.total() + 10), 0.1, 0.9))

    def estimate_variants(word: str, variants: list[Pronunciation]) -> Iterator[Pronunciation]:
        weights = [
            variant_counts[word, variant.phones] + VARIANT_PRIOR_COUNT * variant.probability for variant in variants
        ]
        for (phones, *_), weight in zip(variants, weights, strict=True):
            probability = (
                weight
                / max(weights)
                * (RARER_HOMOPHONE_FACTOR if variant_counts[word, phones] < max_homophone_counts[phones] else 1)
            )
            pause = (pause_counts[phones] + PAUSE_PRIOR_COUNT * overall_pause_probability) / (
                internal_counts[phones] + PAUSE_PRIOR_COUNT
            )
            yield Pronunciation(phones, round(max(probability, 1e-3), 4), round(pause, 4))

    lexicon = {
        word: list(estimate_variants(word, variants))
        if any(max_homophone_counts[variant.phones] for variant in variants)
        else variants
        for word, variants in lang.lexicon.items()
    }
    return replace(lang, lexicon=lexicon), round(overall_pause_probability, 4)
