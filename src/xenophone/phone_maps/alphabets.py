"""Common phone alphabets for several languages: detailed, where equal symbols merge, and reduced."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_rows
from xenophone.language.lexicon.entries import Pronunciation, replace_phones
from xenophone.language.lexicon.lang import Lang, merge_langs
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.chart import is_ipa, is_vowel, split_phone
from xenophone.phonetics.symbols import get_language_tag, normalise_phone, normalise_word, set_language_tag

STRESS = "ˈ"
LONG = "ː"
NON_SYLLABIC = "\u032f"
SEPARATE_TAG_SUFFIX = "-own"  # ends the tag of a phone that is reserved for the separate words


def reduce_phone(phone: str) -> tuple[str, ...]:
    """Convert a phone to the reduced alphabet.

    Args:
        phone: An IPA phone, optionally with a leading stress mark and a language tag.

    Returns:
        The phone without stress: a long vowel as two short ones, and a diphthong as its segments.
    """
    phone = phone.removeprefix(STRESS)
    if not is_vowel(phone):
        return (phone,)
    segments = [segment.replace(NON_SYLLABIC, "") for segment in split_phone(phone)]
    return tuple(
        set_language_tag(short_vowel, get_language_tag(phone))
        for segment in segments
        for short_vowel in [segment.replace(LONG, "")] * (1 + (LONG in segment))
    )


def count_vowels(phones: Iterable[str]) -> int:
    """Return the number of vowels and diphthongs among `phones`, which may have stress marks."""
    return sum(is_vowel(phone.removeprefix(STRESS)) for phone in phones)


@dataclass(frozen=True)
class CommonAlphabet:
    """The union of several languages' phone inventories."""

    inventories: Mapping[str, frozenset[str]]  # by language

    @property
    def phones(self) -> frozenset[str]:
        """The phones of all languages."""
        return frozenset().union(*self.inventories.values())

    @property
    def sharing_factor(self) -> float:
        """The mean number of languages that use a phone."""
        return sum(map(len, self.inventories.values())) / len(self.phones)

    def to_reduced(self) -> CommonAlphabet:
        """Return the alphabet with `reduce_phone` applied to every phone."""
        return CommonAlphabet(
            {
                name: frozenset(reduced for phone in phones for reduced in reduce_phone(phone))
                for name, phones in self.inventories.items()
            }
        )


def read_inventories(path: Path) -> dict[str, frozenset[str]]:
    """Read a table of phone inventories.

    Args:
        path: A file whose lines have a language and its IPA phones. A language may have several lines.

    Returns:
        The phones of each language, with their stress marks.

    Raises:
        InputError: If a line has no phones, or a symbol that is not IPA.
    """
    inventories: dict[str, frozenset[str]] = {}
    problems = []
    for line_number, (language, *symbols) in read_rows(path):
        invalid_symbols = [symbol for symbol in symbols if not is_ipa(normalise_phone(symbol))]
        if invalid_symbols or not symbols:
            reason = (
                f"{quote_text(invalid_symbols[0])} is not an IPA phone"
                if invalid_symbols
                else f"{quote_text(language)} has no phones"
            )
            problems.append(
                format_located_message(
                    path, line_number, f"{reason}. Write a language and its phones, with spaces between."
                )
            )
        phones = {STRESS * symbol.startswith(STRESS) + normalise_phone(symbol) for symbol in symbols}
        inventories[language] = inventories.get(language, frozenset()) | phones
    raise_problems(problems)
    return inventories


def build_common_lang(
    langs: Sequence[Lang],
    reduce: bool,
    separate_words: Collection[str] = (),
    tag_phones: bool = False,
    tags: Sequence[str] = (),
) -> Lang:
    """Merge langs over a common alphabet.

    Args:
        langs: One lang per language.
        reduce: Whether to use the reduced alphabet instead of the detailed one.
        separate_words: Tagged words, such as un@fr, that retain detailed phones specific to their language.
        tag_phones: Whether every phone gets its language's tag, so that none is shared.
        tags: The tag of each lang. The default is its language.

    Returns:
        The merged lang.

    Raises:
        InputError: If one of `separate_words` has no pronunciation or no tag of these languages.
    """
    detailed = merge_langs(langs, tag_phones, tags)
    if reduce:
        langs = [
            PhoneMap.from_weights({phone: {reduce_phone(phone): 1} for phone in lang.phones}).map_lang(lang)
            for lang in langs
        ]
    merged, words = merge_langs(langs, tag_phones, tags), list(map(normalise_word, separate_words))
    entries = detailed.pronounce(word for word in words if get_language_tag(word) in detailed.languages)
    hint = (
        f"cannot be kept separate. Give a word that has a pronunciation and a tag from {', '.join(merged.languages)}."
    )
    raise_problems([f"{quote_text(word)} {hint}" for word in words if word not in entries])
    return replace(
        merged,
        lexicon=merged.lexicon | {word: _tag_separate_phones(entries[word], get_language_tag(word)) for word in words},
    )


def _tag_separate_phones(variants: list[Pronunciation], language: str) -> list[Pronunciation]:
    return replace_phones(variants, lambda phone: [set_language_tag(phone, language + SEPARATE_TAG_SUFFIX)])
