"""Locate a lexicon's phones within the model's phones to which they were mapped."""

from functools import lru_cache

import numpy as np

from xenophone.phonetics.distance import compute_phone_distance, split_phone

SUBDIVISION_COUNT = 6  # positions per model phone, so that it can be divided into halves or thirds
CUT_COST = 0.2  # of a boundary inside a model phone
LENGTH_COST = 0.1  # per squared log length of a span, measured in model phones


def _compute_distance(phone: str, other_phone: str) -> float:
    """Return the minimum distance between the segments of two phones, so a diphthong is close to both its vowels."""
    return min(compute_phone_distance(a, b) for a in split_phone(phone) for b in split_phone(other_phone))


@lru_cache(maxsize=1 << 16)
def compute_phone_spans(lexicon_phones: tuple[str, ...], model_phones: tuple[str, ...]) -> list[float]:
    """Divide the model's phones among the lexicon's by dynamic programming.

    Args:
        lexicon_phones: A word's pronunciation in the lexicon.
        model_phones: The phones to which the model maps it.

    Returns:
        The start of each lexicon phone and the end of the last, in model phones: 1.5 is the middle of the second.
    """
    position_count = SUBDIVISION_COUNT * len(model_phones)
    if lexicon_phones == model_phones or len(lexicon_phones) > position_count:
        return np.linspace(0, len(model_phones), len(lexicon_phones) + 1).tolist()
    positions = np.arange(position_count + 1)
    cut_costs = CUT_COST * (positions % SUBDIVISION_COUNT > 0)
    lengths = positions - positions[:, None]  # (start, end)
    length_costs = np.where(lengths > 0, LENGTH_COST * np.log(np.maximum(lengths, 1) / SUBDIVISION_COUNT) ** 2, np.inf)
    costs, backpointers = np.where(positions == 0, 0.0, np.inf), []
    for phone in lexicon_phones:
        distances = np.cumsum(
            [0, *np.repeat([_compute_distance(phone, model_phone) for model_phone in model_phones], SUBDIVISION_COUNT)]
        )
        span_costs = (costs + cut_costs)[:, None] + (distances - distances[:, None]) / SUBDIVISION_COUNT + length_costs
        costs = span_costs.min(axis=0)
        backpointers.append(span_costs.argmin(axis=0))
    ends = [position_count]
    for pointers in reversed(backpointers):
        ends.append(int(pointers[ends[-1]]))
    return [end / SUBDIVISION_COUNT for end in reversed(ends)]
