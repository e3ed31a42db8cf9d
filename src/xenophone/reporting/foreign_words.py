"""Error rates on foreign words, on native words, and on class members such as titles."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from xenophone.corpora.datadir import Utterance
from xenophone.foreign.members import find_lexicon_tags, find_member
from xenophone.foreign.words import get_host_tag
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import get_language_tag
from xenophone.phonetics.tables import get_base_language
from xenophone.scoring.error_rates import align_symbols, normalise_scored_words


@dataclass(frozen=True)
class ErrorBreakdown:
    """Counts by category: "all", "foreign", "native", "singled_out" (the held-out words) and "members"."""

    totals: Counter[str]  # reference words; for "members", utterances with a class member
    errors: Counter[str]  # word errors; for "members", utterances with the wrong member or none

    def compute_error_rate(self, category: str) -> float | None:
        """Compute the error rate of one category.

        Args:
            category: A key of totals.

        Returns:
            The rate in %, or None if the category is empty.
        """
        return 100 * self.errors[category] / self.totals[category] if self.totals[category] else None


def is_foreign_word(word: str, utterance: Utterance, lang: Lang) -> bool:
    """Check whether a word is foreign to the host language.

    Args:
        word: A word of a transcript. Its language tag decides, if it has one.
        utterance: Its utterance. An untagged word is foreign if the utterance's language is.
        lang: The multilingual lexicon. Any other word is foreign if only foreign lexicons have it.

    Returns:
        Whether the word is foreign.
    """
    host = get_host_tag(lang)
    if get_language_tag(word):
        return get_language_tag(word) != host
    if utterance.language and get_base_language(utterance.language) != get_base_language(lang.language):
        return True
    tags = find_lexicon_tags(word, lang)
    return bool(tags) and host not in tags


def compute_error_breakdown(
    utterances: Sequence[Utterance],
    hypotheses: Mapping[str, Sequence[str]],
    lang: Lang,
    members: Mapping[tuple[str, ...], str],
    held_out_words: Collection[str] = (),
) -> ErrorBreakdown:
    """Count errors by category. An insertion counts against the preceding word, or at the start against the first.

    Args:
        utterances: The references.
        hypotheses: The decoded words of each utterance id.
        lang: The multilingual lexicon.
        members: The class member that each word sequence denotes.
        held_out_words: Words to count in a separate category too.

    Returns:
        The counts.
    """
    totals, errors = Counter[str](), Counter[str]()
    for utterance in utterances:
        tagged_words = [word for word in utterance.words or () if normalise_scored_words([word])]
        reference_words, hypothesis_words = (
            normalise_scored_words(tagged_words),
            normalise_scored_words(hypotheses.get(utterance.id, ())),
        )
        categories = [
            [
                "all",
                "foreign" if is_foreign_word(word, utterance, lang) else "native",
                *["singled_out"] * (key in held_out_words),
            ]
            for word, key in zip(tagged_words, reference_words, strict=True)
        ]
        totals.update(category for row in categories for category in row)
        index = -1
        for reference, hypothesis in align_symbols(reference_words, hypothesis_words):
            index += reference is not None
            if reference != hypothesis:
                errors.update(categories[max(index, 0)] if categories else ["all", "native"])
        if reference_span := find_member(reference_words, members):
            hypothesis_span = find_member(hypothesis_words, members)
            totals["members"] += 1
            errors["members"] += (
                not hypothesis_span
                or members[tuple(hypothesis_words[hypothesis_span])] != members[tuple(reference_words[reference_span])]
            )
    return ErrorBreakdown(totals, errors)
