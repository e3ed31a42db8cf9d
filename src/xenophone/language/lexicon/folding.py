"""Folds rare phones into frequent ones, by a table or by count."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_rows
from xenophone.language.lexicon.entries import replace_phones
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.chart import attach_tones, is_ipa
from xenophone.phonetics.distance import project_phone
from xenophone.phonetics.symbols import NON_SPEECH, get_tone, normalise_phone, strip_tone

Folds = dict[str, tuple[str, ...]]

SUFFICIENT_PHONE_COUNT = 20  # the upper bound of the default minimum count
PHONES_PER_REQUIRED_EXAMPLE = 500  # the default minimum count grows by 1 for this many phones of text


def read_folds(path: Path) -> Folds:
    """Read a table of phone folds.

    Args:
        path: A file with an IPA phone and its replacement phones on each line. A phone alone is deleted.

    Returns:
        The replacement of each phone.

    Raises:
        InputError: If a symbol is not IPA, or a phone has two lines.
    """
    folds: Folds = {}
    problems = []
    for line_number, fields in read_rows(path):
        phone, *replacement = map(normalise_phone, fields)
        if invalid_fields := [field for field in fields if not is_ipa(field)]:
            message = (
                f"{quote_text(invalid_fields[0])} is not an IPA phone. Write a phone, then its replacement, in IPA."
            )
            problems.append(format_located_message(path, line_number, message))
        elif phone in folds:
            problems.append(
                format_located_message(path, line_number, f"{phone} is folded twice. Keep one of the lines.")
            )
        folds[phone] = tuple(replacement)
    raise_problems(problems)
    return folds


def count_phones(lang: Lang, token_counts: Mapping[str, int]) -> Counter[str]:
    """Count how often each speech phone may occur in a text.

    Args:
        lang: The lang that pronounces the tokens.
        token_counts: The occurrences of each token.

    Returns:
        The count of each phone. For each token and phone, the variant with the most occurrences counts.
    """
    counts: Counter[str] = Counter()
    for token, variants in lang.pronounce(token_counts).items():
        for phone in {phone for variant in variants for phone in variant.phones}.difference(NON_SPEECH):
            counts[phone] += token_counts[token] * max(variant.phones.count(phone) for variant in variants)
    return counts


def compute_default_min_count(counts: Counter[str]) -> int:
    """Compute the count below which a phone is folded. It is lower for a small corpus, where most phones are rare.

    Args:
        counts: The occurrences of each phone.

    Returns:
        The minimum count, at most SUFFICIENT_PHONE_COUNT.
    """
    return min(SUFFICIENT_PHONE_COUNT, counts.total() // PHONES_PER_REQUIRED_EXAMPLE)


def compute_folds(phones: Iterable[str], counts: Counter[str], min_count: int) -> Folds:
    """Fold each rare phone into its nearest remaining phones.

    The rarest phone is folded first and its count is added to its replacement's, so two rare phones may form one
    frequent phone. A vowel's count is pooled over its tones, and folding preserves the tone.

    Args:
        phones: The phone inventory.
        counts: The occurrences of each phone.
        min_count: The count below which a phone is folded.

    Returns:
        The replacement of each folded phone.
    """
    phones, pooled_counts = list(phones), dict[str, int]()
    for phone in phones:
        pooled_counts[strip_tone(phone)] = pooled_counts.get(strip_tone(phone), 0) + counts[phone]
    rare_phones = []
    while (
        len(pooled_counts) > 1
        and pooled_counts[rarest := min(pooled_counts, key=lambda p: (pooled_counts[p], p))] < min_count
    ):
        rare_phones.append(rarest)
        count = pooled_counts.pop(rarest)
        for phone in project_phone(rarest, frozenset(pooled_counts)):
            pooled_counts[phone] += count
    folds = {phone: project_phone(phone, frozenset(pooled_counts)) for phone in rare_phones}
    return {p: attach_tones([*folds[strip_tone(p)], get_tone(p)]) for p in phones if strip_tone(p) in folds}


def apply_folds(lang: Lang, folds: Folds) -> None:
    """Rewrite a lang's lexicon in place, and record the folds for later G2P pronunciations.

    Args:
        lang: The lang to modify.
        folds: The replacement of each folded phone.
    """

    def fold_phone(phone: str) -> tuple[str, ...]:
        return folds.get(phone, (phone,))

    for word, variants in lang.lexicon.items():
        if any(not folds.keys().isdisjoint(variant.phones) for variant in variants):
            lang.lexicon[word] = replace_phones(variants, fold_phone)
    updated_folds = {
        old_phone: tuple(p for phone in new_phones for p in fold_phone(phone))
        for old_phone, new_phones in lang.folds.items()
    }
    lang.folds = folds | updated_folds
