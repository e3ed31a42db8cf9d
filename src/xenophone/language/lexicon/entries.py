"""A lexicon: the pronunciations of each word, in IPA."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from xenophone.phonetics.symbols import is_non_speech_token, normalise_characters, normalise_word


class Pronunciation(NamedTuple):
    """One pronunciation variant of a word.

    Attributes:
        phones: The phones, in IPA.
        probability: The variant's probability, above 0 and at most 1.
        silence_after: The probability of a pause after the word, or None for the default.
    """

    phones: tuple[str, ...]
    probability: float = 1.0
    silence_after: float | None = None


Lexicon = dict[str, list[Pronunciation]]


def deduplicate_pronunciations(variants: Iterable[Pronunciation]) -> list[Pronunciation]:
    """Remove duplicate pronunciations, which arise from dropping stress or mapping phones.

    Args:
        variants: The pronunciations of one word.

    Returns:
        The most probable variant of each phone sequence, in order of first occurrence.
    """
    best_by_phones: dict[tuple[str, ...], Pronunciation] = {}
    for variant in variants:
        if variant.phones not in best_by_phones or variant.probability > best_by_phones[variant.phones].probability:
            best_by_phones[variant.phones] = variant
    return list(best_by_phones.values())


def replace_phones(
    variants: Iterable[Pronunciation], replace_phone: Callable[[str], Iterable[str]]
) -> list[Pronunciation]:
    """Replace every phone of some pronunciations.

    Args:
        variants: The pronunciations of one word.
        replace_phone: A function from a phone to the zero or more phones that replace it.

    Returns:
        The new pronunciations, without duplicates.
    """
    return deduplicate_pronunciations(
        variant._replace(
            phones=tuple(new_phone for old_phone in variant.phones for new_phone in replace_phone(old_phone))
        )
        for variant in variants
    )


def index_by_word_key(entries: Lexicon, language: str, extra_letters: str = "") -> tuple[Lexicon, dict[str, str]]:
    """Index a lexicon by word key.

    Spellings that share a key but differ in pronunciation, such as Weg and weg, retain separate entries.

    Args:
        entries: The lexicon, by spelling.
        language: The language whose case rules apply.
        extra_letters: The capitals, digits and punctuation that count as letters and are not normalised.

    Returns:
        The lexicon by key, and the original spelling of each key.
    """
    spellings: dict[str, list[str]] = {}
    for word in entries:
        spellings.setdefault(normalise_word(word, language, extra_letters), []).append(word)
    lexicon = {key: entries[words[0]] for key, words in spellings.items()}
    source_spellings = {key: words[0] for key, words in spellings.items()}
    for key, words in spellings.items():
        if len(words) > 1:
            forms: Lexicon = {}
            for word in words:
                form = key if is_non_speech_token(word) else normalise_characters(word, extra_letters)
                forms[form] = deduplicate_pronunciations(forms.get(form, []) + entries[word])
            lexicon[key] = forms.get(key) or deduplicate_pronunciations(
                variant for word in words for variant in entries[word]
            )
            distinct_forms = {form: entry for form, entry in forms.items() if entry != lexicon[key]}
            lexicon |= distinct_forms
            source_spellings |= {
                form: word
                for word in words[::-1]
                if (form := normalise_characters(word, extra_letters)) in (key, *distinct_forms)
            }
    return lexicon, source_spellings
