"""Sample words of a language, for when there is no text. They supply phone statistics, and never enter a model."""

import random
import string
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice

from xenophone.language.lexicon.entries import replace_phones
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.spelling import is_word
from xenophone.phonetics.symbols import is_subword, strip_tone
from xenophone.phonetics.tables import get_base_language

SAMPLE_WORD_COUNT = 3000  # enough to cover a language's phones and their contexts
PSEUDOWORD_COUNT = 500  # generated where no word frequency list applies
_WORDFREQ_CODES = {"bs": "sh", "hr": "sh", "sr": "sh"}


def list_common_words(language: str, count: int = SAMPLE_WORD_COUNT) -> list[str]:
    """List a language's most frequent words, from wordfreq.

    Args:
        language: The language's code.
        count: The maximum number of words.

    Returns:
        The words, most frequent first; empty if wordfreq does not cover `language`.
    """
    import wordfreq

    code = _WORDFREQ_CODES.get(get_base_language(language), get_base_language(language))
    if code not in wordfreq.available_languages("small"):
        return []
    return list(islice(filter(is_word, wordfreq.iter_wordlist(code, "small")), count))


def build_sample_lang(lang: Lang, examples: Iterable[str]) -> Lang:
    """Extend a lang's lexicon with enough words to cover its phones and their contexts.

    Args:
        lang: The target language.
        examples: Words of the language, which are used before frequent words and pseudowords.

    Returns:
        A copy of `lang` with the extended lexicon. Tones are removed, since cepstra do not represent them.
    """
    words = list(islice(dict.fromkeys(examples), SAMPLE_WORD_COUNT))
    entries = lang.lexicon | lang.pronounce(words)
    if len(entries) < SAMPLE_WORD_COUNT:
        entries |= lang.pronounce(
            (not lang.letters and list_common_words(lang.language)) or _generate_pseudowords(lang, entries)
        )
        if any(rule[0].isascii() for rule in lang.letters.get("", ())):  # a table may omit letters with default values
            entries = (default_lang := Lang("und", {})).pronounce(_generate_pseudowords(default_lang, ())) | entries
    lexicon = {
        word: replace_phones(variants, lambda phone: [strip_tone(phone)])
        for word, variants in entries.items()
        if not is_subword(word)
    }
    return replace(lang, lexicon=lexicon)


def _generate_pseudowords(lang: Lang, examples: Collection[str]) -> list[str]:
    """Generate random words from the letter table, the examples' letters or the Latin alphabet, as input for G2P."""
    generator, letters = random.Random(0), {letter for word in examples for letter in word.lower() if is_word(letter)}
    if rules := lang.letters.get(""):
        spellings = [rule[0] for rule in rules]
        slots = [spellings, [rule[0] for rule in rules if any(map(is_vowel, rule[1]))] or spellings]
    elif letters and letters.isdisjoint(string.ascii_lowercase):
        slots = [sorted(letters)] * 2
    else:
        slots = [sorted(letters.union(string.ascii_lowercase)), list("aeiou")]
    return ["".join(map(generator.choice, [*slots, *slots, slots[0]])) for _ in range(PSEUDOWORD_COUNT)]
