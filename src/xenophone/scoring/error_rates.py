"""Word, phone and sentence error rates."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from operator import add

from rapidfuzz.distance import Levenshtein

from xenophone.files.errors import quote_text, raise_problems
from xenophone.phonetics.symbols import NON_SPEECH, is_non_speech_token, normalise_word, strip_language_tag

SymbolAlignment = list[tuple[str | None, str | None]]  # (reference, hypothesis) pairs; None is a gap
SymbolsByUtterance = Mapping[str, Sequence[str]]

# A tag may contain spaces, so in a text file it can span several fields.
_TAG_PATTERN = re.compile(r"(?<!\S)\{(?!\s)[^{]*?\}(?!\S)")
_SENTENCE_TAGS = ("<s>", "</s>")
_MAX_TIE_BREAK_CELLS = 300 * 300  # reference length times hypothesis length; breaking ties takes cubic time
_ERROR_COST = 1000  # exceeds the extra cost, 1 each, of all substitutions within that size


@dataclass(frozen=True)
class ErrorCounts:
    """The error counts of one or more utterances. For phone scoring, `words` counts phones."""

    words: int = 0  # in the reference
    substitutions: int = 0  # reference words replaced by another word
    deletions: int = 0  # reference words missing from the hypothesis
    insertions: int = 0  # hypothesis words that match no reference word
    sentences: int = 0  # utterances scored
    wrong_sentences: int = 0  # sentences with at least one error
    missing: int = 0  # sentences with no hypothesis, whose words count as deletions

    @property
    def errors(self) -> int:
        """The sum of substitutions, deletions and insertions."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float | None:
        """Errors per 100 reference words; None if there are no reference words."""
        return 100 * self.errors / self.words if self.words else None

    @property
    def sentence_rate(self) -> float | None:
        """The percentage of sentences with an error; None if there are no sentences."""
        return 100 * self.wrong_sentences / self.sentences if self.sentences else None

    def __add__(self, other: ErrorCounts) -> ErrorCounts:
        """Add the counts field by field."""
        return ErrorCounts(*map(add, vars(self).values(), vars(other).values(), strict=False))


@dataclass(frozen=True)
class UtteranceScore:
    """The alignment of one utterance's hypothesis with its reference, and its error counts."""

    alignment: SymbolAlignment  # pairs of a reference word and a hypothesis word, in order
    counts: ErrorCounts  # of this utterance


@lru_cache(maxsize=1 << 17)
def _to_scored_form(word: str) -> str:
    """Return the word's key without its language tag, or "" for a non-speech token, <s> or </s>."""
    return "" if is_non_speech_token(word) or word in _SENTENCE_TAGS else normalise_word(strip_language_tag(word))


def normalise_scored_words(words: Iterable[str]) -> list[str]:
    """Normalise words for scoring.

    Args:
        words: The tokens of a reference or a hypothesis.

    Returns:
        The word keys, without language tags, non-speech tokens, <s>, </s> or grammar tags.
    """
    return [form for form in map(_to_scored_form, _TAG_PATTERN.sub("", " ".join(words)).split()) if form]


def normalise_scored_phones(phones: Iterable[str]) -> list[str]:
    """Normalise phones for scoring. Case is preserved.

    Args:
        phones: The phones of a reference or a hypothesis.

    Returns:
        The phones without language tags, silence or noise.
    """
    return [
        phone for phone in map(strip_language_tag, phones) if phone not in NON_SPEECH and not is_non_speech_token(phone)
    ]


def _compute_edit_cost(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Return _ERROR_COST times the minimum error count, plus the minimum substitution count at that error count."""
    return Levenshtein.distance(reference, hypothesis, weights=(_ERROR_COST, _ERROR_COST, _ERROR_COST + 1))


def _align_with_max_matches(reference: Sequence[str], hypothesis: Sequence[str]) -> SymbolAlignment:
    pairs: SymbolAlignment = []
    while reference and hypothesis:
        cost = _compute_edit_cost(reference, hypothesis)
        if (
            reference[-1] == hypothesis[-1]
            or cost == _compute_edit_cost(reference[:-1], hypothesis[:-1]) + _ERROR_COST + 1
        ):
            pairs.append((reference[-1], hypothesis[-1]))
        elif cost == _compute_edit_cost(reference, hypothesis[:-1]) + _ERROR_COST:
            pairs.append((None, hypothesis[-1]))
        else:
            pairs.append((reference[-1], None))
        reference = reference if pairs[-1][0] is None else reference[:-1]
        hypothesis = hypothesis if pairs[-1][1] is None else hypothesis[:-1]
    return [*((expected, None) for expected in reference), *((None, actual) for actual in hypothesis), *pairs[::-1]]


def align_symbols(reference: Sequence[str], hypothesis: Sequence[str]) -> SymbolAlignment:
    """Align two sequences with the minimum number of errors and then, as in sclite, the maximum number of matches.

    The second criterion applies only up to _MAX_TIE_BREAK_CELLS.

    Args:
        reference: The reference words or phones.
        hypothesis: The recognised words or phones.

    Returns:
        The (reference, hypothesis) pairs, with None for a gap.
    """
    pairs: SymbolAlignment = []
    substitution_count = 0
    for operation, reference_start, reference_stop, hypothesis_start, hypothesis_stop in Levenshtein.opcodes(
        reference, hypothesis
    ).as_list():
        reference_span, hypothesis_span = (
            reference[reference_start:reference_stop],
            hypothesis[hypothesis_start:hypothesis_stop],
        )
        pairs += zip_longest(reference_span, hypothesis_span)
        substitution_count += len(reference_span) if operation == "replace" else 0
    may_tie = substitution_count > 1 and len(reference) * len(hypothesis) <= _MAX_TIE_BREAK_CELLS
    if may_tie and _compute_edit_cost(reference, hypothesis) % _ERROR_COST < substitution_count:
        return _align_with_max_matches(reference, hypothesis)
    return pairs


def count_errors(alignment: SymbolAlignment, is_missing: bool = False) -> ErrorCounts:
    """Count the errors of one utterance.

    Args:
        alignment: The result of `align_symbols`.
        is_missing: Whether the utterance has no hypothesis.

    Returns:
        The counts.
    """
    error_pairs = [pair for pair in alignment if pair[0] != pair[1]]
    insertions = sum(expected is None for expected, _ in error_pairs)
    deletions = sum(actual is None for _, actual in error_pairs)
    substitutions = len(error_pairs) - insertions - deletions
    word_count = len(alignment) - insertions
    return ErrorCounts(word_count, substitutions, deletions, insertions, 1, int(bool(error_pairs)), int(is_missing))


def score_utterances(
    references: SymbolsByUtterance,
    hypotheses: SymbolsByUtterance,
    normalise_symbols: Callable[[Iterable[str]], list[str]] = normalise_scored_words,
) -> dict[str, UtteranceScore]:
    """Score each hypothesis against the reference with the same utterance id.

    Args:
        references: The reference tokens of each utterance.
        hypotheses: The recognised tokens of each utterance. A missing hypothesis counts as empty.
        normalise_symbols: The function that normalises both before they are aligned.

    Returns:
        The score of every utterance in `references`.

    Raises:
        InputError: If a hypothesis has no reference.
    """
    raise_problems(
        [
            f"Utterance {quote_text(utterance_id)} has a hypothesis but no reference. Score against the decoded set."
            for utterance_id in hypotheses
            if utterance_id not in references
        ]
    )
    scores = {}
    for utterance_id, reference in references.items():
        alignment = align_symbols(normalise_symbols(reference), normalise_symbols(hypotheses.get(utterance_id, ())))
        scores[utterance_id] = UtteranceScore(alignment, count_errors(alignment, utterance_id not in hypotheses))
    return scores


def sum_error_counts(scores: Iterable[UtteranceScore]) -> ErrorCounts:
    """Sum the error counts of several utterances.

    Args:
        scores: The utterances' scores.

    Returns:
        The total counts.
    """
    return ErrorCounts(*map(sum, zip(*(vars(score.counts).values() for score in scores), strict=True)))


def score_transcripts(references: SymbolsByUtterance, hypotheses: SymbolsByUtterance) -> ErrorCounts:
    """Count the word errors of a set of hypotheses.

    Args:
        references: The reference tokens of each utterance.
        hypotheses: The recognised tokens of each utterance.

    Returns:
        The total counts.

    Raises:
        InputError: If a hypothesis has no reference.
    """
    return sum_error_counts(score_utterances(references, hypotheses).values())


def compute_edit_rate(pairs: Sequence[Sequence[Sequence[str]]]) -> float:
    """Compute the pooled edit distance as a percentage of the reference length.

    Args:
        pairs: The (reference, hypothesis) pairs: strings to count characters, or lists to count words.

    Returns:
        The error rate in %. An empty reference set counts as length 1.
    """
    edit_count = sum(Levenshtein.distance(reference, hypothesis) for reference, hypothesis in pairs)
    return 100 * edit_count / max(1, sum(len(reference) for reference, _ in pairs))


def format_error_summary(counts: ErrorCounts) -> list[str]:
    """Format error counts as Kaldi's compute-wer does.

    Args:
        counts: The total counts.

    Returns:
        The three lines.
    """
    word_rate, sentence_rate = (
        "undefined" if rate is None else f"{rate:.2f}" for rate in (counts.rate, counts.sentence_rate)
    )
    breakdown = f"{counts.insertions} ins, {counts.deletions} del, {counts.substitutions} sub"
    return [
        f"%WER {word_rate} [ {counts.errors} / {counts.words}, {breakdown} ]",
        f"%SER {sentence_rate} [ {counts.wrong_sentences} / {counts.sentences} ]",
        f"Scored {counts.sentences} sentences, {counts.missing} not present in hyp.",
    ]
