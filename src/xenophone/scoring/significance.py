"""Confidence intervals of error rates, and significance tests between two systems.

An interval comes from 2,000 seeded resamples of the utterances, so it holds for the same speakers, and is 0 to 0 for a
system with no errors. The p value is that of NIST's two-tailed matched-pairs segment test, or of the sign test where
one system loses every segment by the same margin. It is approximate below about 50 segments, and is not corrected for
the number of comparisons.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.scoring.error_rates import SymbolAlignment

RESAMPLE_COUNT = 2000
SIGNIFICANCE_LEVEL = 0.05


class MatchedPairs(NamedTuple):
    """The result of a matched-pairs test over the segments in which either system has an error."""

    segment_count: int
    z: float  # positive if the first system makes more errors
    p: float  # two-tailed


class Estimate(NamedTuple):
    """A value, NaN if it is undefined, and its 95 % confidence interval, None if there is too little data."""

    value: float
    interval: tuple[float, float] | None

    def format_cell(self, decimals: int = 1) -> str:
        """Format the estimate for a table.

        Args:
            decimals: The number of decimal places.

        Returns:
            A text such as "4.3 (3.1–5.6)", or a dash if the value is undefined.
        """
        interval_text = "–".join(f"{end:.{decimals}f}" for end in self.interval or ()).replace("inf", "∞")
        return (
            "–"
            if math.isnan(self.value)
            else f"{self.value:.{decimals}f}" + f" ({interval_text})" * bool(interval_text)
        )


def estimate_error_rate(errors: Ints, words: Ints, speakers: Sequence[str] = ()) -> Estimate:
    """Estimate an error rate with its bootstrap confidence interval.

    Args:
        errors: The error count of each utterance, shape (utterances,).
        words: The reference word count of each utterance, shape (utterances,).
        speakers: The speaker of each utterance. If given, speakers are resampled instead of utterances.

    Returns:
        The error rate in %.
    """
    interval = compute_bootstrap_interval(_sum_by_speaker(errors, speakers), _sum_by_speaker(words, speakers))
    return Estimate(100 * errors.sum() / words.sum() if words.any() else math.nan, interval)


def estimate_error_ratio(errors: Ints, baseline: Ints, speakers: Sequence[str] = ()) -> Estimate:
    """Estimate the ratio of two systems' error counts, with a paired bootstrap confidence interval.

    Args:
        errors: One system's error count for each utterance, shape (utterances,).
        baseline: The other system's error counts for the same utterances, shape (utterances,).
        speakers: The speaker of each utterance. If given, speakers are resampled instead of utterances.

    Returns:
        The sum of `errors` over the sum of `baseline`, which is NaN if `baseline` has no errors.
    """
    if not baseline.any():
        return Estimate(math.nan, None)
    system_errors, baseline_errors = _sum_by_speaker(errors, speakers), _sum_by_speaker(baseline, speakers)
    numerators, denominators = _resample_sums(system_errors, baseline_errors)
    with np.errstate(divide="ignore"):
        interval = _compute_central_interval(
            numerators[numerators + denominators > 0] / denominators[numerators + denominators > 0]
        )
    return Estimate(
        errors.sum() / baseline.sum(), interval if np.count_nonzero(system_errors + baseline_errors) > 1 else None
    )


def compute_bootstrap_interval(errors: Ints, words: Ints) -> tuple[float, float] | None:
    """Compute the 95 % confidence interval of an error rate by resampling utterances.

    Args:
        errors: The error count of each utterance, shape (utterances,).
        words: The reference word count of each utterance, shape (utterances,).

    Returns:
        The bounds in %, or None if fewer than two utterances have words.
    """
    if np.count_nonzero(words) < 2:
        return None
    error_sums, word_sums = _resample_sums(errors, words)
    return _compute_central_interval(100 * error_sums[word_sums > 0] / word_sums[word_sums > 0])


def _sum_by_speaker(counts: Ints, speakers: Sequence[str]) -> Ints:
    """Return the sum of `counts` for each speaker, or `counts` itself if `speakers` is empty."""
    return np.bincount(np.unique(speakers, return_inverse=True)[1], counts).astype(np.int64) if speakers else counts


def _resample_sums(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """Return the sums of `first` and `second` in each paired resample, both of shape (RESAMPLE_COUNT,)."""
    # Items with equal counts are interchangeable, so draw the multiplicity of each distinct pair of counts.
    base = int(second.max()) + 1
    pair_keys, pair_counts = np.unique(first.astype(np.int64) * base + second, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(second), pair_counts / len(second), RESAMPLE_COUNT)
    return draws @ (pair_keys // base), draws @ (pair_keys % base)


def _compute_central_interval(values: Floats) -> tuple[float, float]:
    sorted_values, tail_count = np.sort(values), int(len(values) * SIGNIFICANCE_LEVEL / 2)
    return float(sorted_values[tail_count]), float(sorted_values[-1 - tail_count])


def count_errors_by_position(alignments: Iterable[SymbolAlignment]) -> Ints:
    """Count the errors at each position of the references.

    Padding follows every utterance, so that no segment of the matched-pairs test spans two utterances.

    Args:
        alignments: The alignment of each utterance.

    Returns:
        The error count at each reference word (odd indices) and in each gap (even indices), shape (positions,).
    """
    error_counts: list[int] = []
    for alignment in alignments:
        error_counts.append(0)
        for expected, actual in alignment:
            if expected is None:
                error_counts[-1] += 1
            else:
                error_counts += (expected != actual, 0)
        error_counts += (0, 0, 0)
    return np.array(error_counts, np.int32)


def run_matched_pairs_test(first: Ints, second: Ints) -> MatchedPairs:
    """Run NIST's matched-pairs sentence-segment test.

    Args:
        first: One system's `count_errors_by_position`, shape (positions,).
        second: The other system's, for the same references.

    Returns:
        The segment count, the z statistic and the two-tailed p value.
    """
    combined_errors = first + second
    boundary_mask = np.zeros(len(combined_errors), bool)
    boundary_mask[1:-2:2] = combined_errors[1:-2:2] + combined_errors[2:-1:2] + combined_errors[3::2] == 0
    segment_indices = np.cumsum(boundary_mask)
    differences = np.bincount(segment_indices, first - second)[np.bincount(segment_indices, combined_errors) > 0]
    segment_count = len(differences)
    if segment_count < 2 or not differences.any():
        return MatchedPairs(segment_count, 0.0, 1.0)
    if standard_deviation := differences.std(ddof=1):
        z = float(differences.mean() / standard_deviation * math.sqrt(segment_count))
        return MatchedPairs(segment_count, z, math.erfc(abs(z) / math.sqrt(2)))
    # One system loses every segment by the same margin, where z is undefined: use the sign test.
    return MatchedPairs(segment_count, math.copysign(math.inf, differences[0]), 0.5 ** (segment_count - 1))
