"""Classifies a tier by its labels, and compares tiers by their times and words."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from enum import Enum, auto
from itertools import accumulate, pairwise
from statistics import median

from xenophone.corpora.readers.timed.tier_names import WORD_PATTERN, is_listed, is_tier_term
from xenophone.files.annotations.tiers import ROUNDING_TOLERANCE_SECONDS, Interval, Tier
from xenophone.files.audio import AUDIO_SUFFIXES

MAJORITY_FRACTION = 0.8  # the fraction of a tier's labels that decides a property of the tier
TIME_TOLERANCE_SECONDS = 0.02
_MAX_SAMPLE_SIZE = 200  # labels
_MIN_MARKER_COUNT = 4  # fewer labels can repeat by chance
_MIN_EXCERPT_WORD_COUNT = 3
_MIN_SPELLING_SIMILARITY = 0.5  # difflib's ratio; unrelated sentences have about 0.3
_MAX_PHONE_SECONDS = 0.15
_ANNOTATION_ONLY = re.compile(r"(?:\s*(?:\(\(.*?\)\)|\([^()]*\)|<[^<>]*>|\{[^{}]*\}|\*[^*]+\*))+\s*")
_SQUARE_BRACKETS_ONLY = re.compile(r"(?:\s*\[[^\[\]]*\])+\s*")
_IDENTIFIER = re.compile(r"\S*\.\d\S*|\S+_\S+|\S*0\d\S*|[A-Z]+\d+|\S+ \d+")


class TierContent(Enum):
    """The type of a tier's labels."""

    TEXT = auto()  # words or sentences
    CODES = auto()  # markers, noises, phones or numbers: speech only if the name says so and no tier is likelier
    IDENTIFIERS = auto()  # segment numbers, file names and placeholders: never speech


def classify_content(tier: Tier, tiers: Sequence[Tier]) -> TierContent:
    """Classify the labels of a tier.

    Args:
        tier: A non-empty tier.
        tiers: All tiers of its file.

    Returns:
        The type of its first labels.
    """
    intervals = tier.intervals[:_MAX_SAMPLE_SIZE]
    labels = [interval.text.strip() for interval in intervals]

    def is_typical(predicate: Callable[[str], object]) -> bool:
        return sum(map(bool, map(predicate, labels))) >= MAJORITY_FRACTION * len(labels)

    if _is_counter(labels) or is_typical(lambda label: label.lower().endswith(AUDIO_SUFFIXES)):
        return TierContent.IDENTIFIERS
    tier_names = {other.name for other in tiers}
    if all(not any(map(str.isalnum, label.replace("0", ""))) or label in tier_names for label in labels):
        return TierContent.IDENTIFIERS  # CHAT transcribes a vocalisation without words as "0."
    if len(labels) >= _MIN_MARKER_COUNT and len(set(labels)) == 1 and is_tier_term(labels[0]):
        return TierContent.IDENTIFIERS  # a segmentation that is not yet transcribed
    if is_typical(is_backchannel):
        return TierContent.TEXT
    # Conversation analysis puts overlapping speech in square brackets, which then occur in two tiers.
    has_overlap_brackets = any("[" in i.text for other in tiers if other is not tier for i in other.intervals[:50])
    is_code = (
        tier.has_controlled_vocabulary
        or is_typical(
            lambda label: _is_noise(label) or (not has_overlap_brackets and _SQUARE_BRACKETS_ONLY.fullmatch(label))
        )
        or is_typical(lambda label: _count_letters(label) <= 1 or _IDENTIFIER.fullmatch(label))
        or is_typical(lambda label: label.isupper() and _count_letters(label) <= 2)
        or (
            is_typical(lambda label: _count_letters(label) <= 2)
            and _compute_median_duration(intervals) < _MAX_PHONE_SECONDS
        )
        or (len(labels) >= _MIN_MARKER_COUNT and 2 * len(set(labels)) <= len(labels) and has_short_labels(tier))
    )
    return TierContent.CODES if is_code else TierContent.TEXT


def is_backchannel(label: str) -> bool:
    """Check a label against the list of backchannels.

    Args:
        label: An interval's text.

    Returns:
        Whether all its words are a listener's responses, such as "mhm".
    """
    return all(is_listed(word, "backchannel_labels") for word in split_words(label) or [""])


def have_similar_spelling(first: Tier, second: Tier) -> bool:
    """Compare the letters of two tiers' simultaneous labels.

    Args:
        first: The tier whose first intervals are sampled.
        second: The other tier.

    Returns:
        Whether most letters match, as in two transcriptions and unlike in a translation.
    """
    ratios = [
        SequenceMatcher(None, _extract_letters(interval.text), _extract_letters(other.text)).ratio()
        for interval in first.intervals[:20]
        if (other := find_interval(second.intervals, (interval.start + interval.end) / 2))
    ]
    return median(ratios or [0]) >= _MIN_SPELLING_SIMILARITY


def has_short_labels(tier: Tier, max_word_count: int = 2) -> bool:
    """Check the length of a tier's labels.

    Args:
        tier: The tier.
        max_word_count: The maximum length of a short label.

    Returns:
        Whether at least MAJORITY_FRACTION of the labels are short.
    """
    short_count = sum(len(interval.text.split()) <= max_word_count for interval in tier.intervals)
    return short_count >= MAJORITY_FRACTION * len(tier.intervals)


def split_words(text: str) -> list[str]:
    """Split text into words for comparison.

    Args:
        text: Any text.

    Returns:
        The case-folded words without punctuation.
    """
    tokens = ("".join(filter(str.isalnum, token)) for token in unicodedata.normalize("NFC", text).casefold().split())
    return list(filter(None, tokens))


def list_words(tiers: Sequence[Tier]) -> list[str]:
    """List the words of tiers.

    Args:
        tiers: The tiers.

    Returns:
        The result of split_words for every label, concatenated.
    """
    return split_words(" ".join(interval.text for tier in tiers for interval in tier.intervals))


def contains_words(containers: Sequence[Tier], tiers: Sequence[Tier]) -> bool:
    """Compare the vocabularies of two sets of tiers.

    Args:
        containers: The tiers that give the vocabulary.
        tiers: The tiers whose words are looked up.

    Returns:
        Whether at least MAJORITY_FRACTION of the words of tiers occur in containers.
    """
    vocabulary, words = set(list_words(containers)), list_words(tiers)
    return sum(word in vocabulary for word in words) >= MAJORITY_FRACTION * len(words)


def is_excerpt(tier: Tier, source: Tier) -> bool:
    """Check whether one tier is an excerpt of another.

    Args:
        tier: The possible excerpt.
        source: The tier that it may repeat.

    Returns:
        Whether tier repeats the simultaneous words of source, partially or in shorter intervals.
    """
    sample, repeated_count, word_count, source_word_count = tier.intervals[:_MAX_SAMPLE_SIZE], 0, 0, 0
    for interval in sample:
        if other := find_interval(source.intervals, (interval.start + interval.end) / 2):
            words, source_words = split_words(interval.text), split_words(other.text)
            repeated_count += all(word in "".join(source_words) for word in words)
            word_count += len(words)
            source_word_count += len(source_words)
    return (
        repeated_count >= MAJORITY_FRACTION * len(sample) and _MIN_EXCERPT_WORD_COUNT <= word_count < source_word_count
    )


def have_same_times(first: Tier, second: Tier) -> bool:
    """Compare the interval boundaries of two tiers, within TIME_TOLERANCE_SECONDS.

    Args:
        first: A tier.
        second: Another tier.

    Returns:
        Whether most intervals of the tier with fewer start and end with an interval of the other.
    """
    fewer, more = sorted((first.intervals, second.intervals), key=len)
    match_count = sum(
        max(abs(other.start - interval.start), abs(other.end - interval.end)) <= TIME_TOLERANCE_SECONDS
        for interval in fewer
        if (other := find_interval(more, (interval.start + interval.end) / 2))
    )
    return match_count > MAJORITY_FRACTION * len(fewer)


def measure_overlap(first: Tier, second: Tier) -> float:
    """Measure how many intervals of one tier lie within another.

    Args:
        first: A non-empty tier.
        second: The other tier.

    Returns:
        The fraction (0 to 1) of first's intervals whose midpoint lies within an interval of second.
    """
    overlap_count = sum(bool(find_interval(second.intervals, (i.start + i.end) / 2)) for i in first.intervals)
    return overlap_count / len(first.intervals)


def measure_shared_duration(intervals: Sequence[Interval], others: Sequence[Interval]) -> float:
    """Measure the overlap in time of two sequences of intervals.

    Args:
        intervals: The intervals to measure.
        others: Intervals sorted by start.

    Returns:
        The fraction of the duration of intervals that others also cover.
    """
    shared_seconds = 0.0
    for start, end, _ in intervals:
        first_index, last_index = (bisect_right(others, time, key=lambda i: i.start) for time in (start, end))
        neighbours = others[max(first_index - 1, 0) : last_index]
        shared_seconds += sum(max(min(end, other.end) - max(start, other.start), 0) for other in neighbours)
    return shared_seconds / max(sum(end - start for start, end, _ in intervals), ROUNDING_TOLERANCE_SECONDS)


def measure_coverage(tier: Tier, intervals: Sequence[Interval]) -> float:
    """Measure how many intervals of a tier are covered.

    Args:
        tier: A non-empty tier.
        intervals: The covering intervals, sorted by start.

    Returns:
        The fraction (0 to 1) of tier's intervals that intersect any of intervals.
    """
    latest_ends = [0.0, *accumulate((interval.end for interval in intervals), max)]
    indices = (
        bisect_right(intervals, i.end - ROUNDING_TOLERANCE_SECONDS, key=lambda other: other.start)
        for i in tier.intervals
    )
    covered_count = sum(
        latest_ends[index] > i.start + ROUNDING_TOLERANCE_SECONDS or i.end - i.start <= 2 * ROUNDING_TOLERANCE_SECONDS
        for i, index in zip(tier.intervals, indices, strict=True)
    )
    return covered_count / len(tier.intervals)


def find_interval(intervals: Sequence[Interval], seconds: float) -> Interval | None:
    """Find the interval at a time.

    Args:
        intervals: Intervals sorted by start.
        seconds: The time.

    Returns:
        The last interval that starts at or before seconds if it contains that time, or else None.
    """
    index = bisect_right(intervals, seconds, key=lambda interval: interval.start)
    return intervals[index - 1] if index and seconds <= intervals[index - 1].end else None


def _is_counter(labels: Sequence[str]) -> bool:
    """Return whether labels differ only by a number that increases, as 1, 2, 3 or talk.001, talk.002 do."""
    templates = {re.sub(r"\d+", "", label) for label in labels}
    numbers = [tuple(int(digits[:18]) for digits in re.findall(r"\d+", label)) for label in labels]
    if len(labels) < 2 or len(templates) > 2 or not all(numbers):
        return False
    if any(template.isalpha() or len(template.split()) > 2 for template in templates):
        return False  # tone numbers, as in ma1 and ma2, or a carrier sentence
    return sum(before < after for before, after in pairwise(numbers)) >= MAJORITY_FRACTION * (len(labels) - 1)


def _is_noise(label: str) -> bool:
    words = WORD_PATTERN.findall(label)
    noise_count = sum(is_listed(word, "noise_labels") for word in words)
    return bool(_ANNOTATION_ONLY.fullmatch(label)) or 0 < len(words) <= min(3, 2 * noise_count)


def _extract_letters(label: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", label[:150]).casefold()))


def _count_letters(label: str) -> int:
    """Count a character of a caseless script, which may be a whole word, as three letters."""
    return sum({"Ll": 1, "Lu": 1, "Lt": 1, "Lo": 3}.get(unicodedata.category(character), 0) for character in label)


def _compute_median_duration(intervals: Sequence[Interval]) -> float:
    return median(interval.end - interval.start for interval in intervals)
