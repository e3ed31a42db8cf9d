"""Prompts for synthetic speech: frequent words, random sentences, digits, cities, or a user's text."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from xenophone.corpora.seeding import create_named_rng
from xenophone.files.errors import InputError, format_located_message, raise_problems
from xenophone.files.text import read_lines, read_rows
from xenophone.phonetics.espeak import resolve_espeak_language, transcribe_to_ipa
from xenophone.phonetics.spelling import normalise_text
from xenophone.phonetics.symbols import get_language_tag, is_non_speech_token
from xenophone.phonetics.tables import find_language_table, get_base_language

Prompt = tuple[str, ...]

# Limit: words of a generated sentence.
MAX_PROMPT_WORDS = 500
_SUCCESSOR_COUNT = 20  # preferred successors of each word in a random sentence
_SUCCESSOR_PROBABILITY = 0.7  # that the next word is one of them


def read_prompt_table(language: str) -> dict[str, list[str]]:
    """Return the rows of the table of `language` in conf/prompts, by keyword; empty if there is no table."""
    table: dict[str, list[str]] = {}
    if path := find_language_table("prompts", language):
        for _, (key, *values) in read_rows(path):
            table.setdefault(key, []).extend(values)
    return table


@cache
def _load_ranked_words(language: str) -> tuple[str, ...]:
    import wordfreq

    if get_base_language(language) not in wordfreq.available_languages("small"):
        return ()
    return tuple(word for word in wordfreq.iter_wordlist(get_base_language(language), "small") if len(word) > 1)


def _iter_regular_words(language: str) -> Iterator[str]:
    """Yield words by descending frequency, without homophones, abbreviations and words that eSpeak reads as foreign."""
    seen_pronunciations = set()
    for word in _load_ranked_words(language):
        if not any(character.isascii() and not character.isalpha() for character in word):
            ipa = transcribe_to_ipa(word, language)
            pronunciation = ipa.replace("ˈ", "").replace("ˌ", "").strip("_")
            is_abbreviation = word.isascii() and len(list(filter(None, pronunciation.split("_")))) > len(word) + (
                len(word) > 4
            )
            if (
                pronunciation
                and pronunciation not in seen_pronunciations
                and not is_abbreviation
                and not set(ipa) & set("( ?")
            ):
                seen_pronunciations.add(pronunciation)
                yield word


def list_frequent_words(language: str, count: int, is_allowed: Callable[[str], bool] = bool) -> list[str]:
    """List a language's most frequent words that have a regular pronunciation.

    Args:
        language: An eSpeak language code.
        count: Maximum number of words.
        is_allowed: A filter on the words.

    Returns:
        The words, by descending frequency.

    Raises:
        InputError: If the language has no word list.
    """
    words = (
        word for word in _iter_regular_words(language) if is_allowed(word) and normalise_text(word, language) == [word]
    )
    if not (selected_words := list(islice(words, count))):
        raise InputError(f"There is no word list for {language}. Give sentences with --text or --grammar.")
    return selected_words


def list_inventory_words(language: str, prompts: Sequence[Prompt]) -> list[str]:
    """List enough words to cover a language's phoneme inventory.

    Args:
        language: An eSpeak language code.
        prompts: The source of words if the language has no word list.

    Returns:
        At most 1500 words, then the numbers from 0 to 99.
    """
    native_words = (
        word for prompt in prompts for word in prompt if not get_language_tag(word) and not is_non_speech_token(word)
    )
    return [*(_load_ranked_words(language) or dict.fromkeys(native_words))][:1500] + list(map(str, range(100)))


def list_digit_words(language: str) -> list[str]:
    """List the words for the ten digits.

    Args:
        language: An eSpeak language code.

    Returns:
        The `digits` row of the language's prompt table, or else the verbalised digits from 0 to 9.

    Raises:
        InputError: If a digit is not exactly one word.
    """
    digits = read_prompt_table(language).get("digits") or [
        " ".join(normalise_text(str(d), language)) for d in range(10)
    ]
    if not all(word and " " not in word and not word.isdigit() for word in digits):
        raise InputError(f"The digits of {language} are unknown. Add a digits row to conf/prompts/{language}.txt.")
    return digits


def list_city_names(language: str, count: int, is_allowed: Callable[[str], bool]) -> list[Prompt]:
    """List the cities that name the world's time zones, as the CLDR spells them.

    Args:
        language: An eSpeak language code.
        count: Maximum number of names.
        is_allowed: A filter that every word of a name must pass.

    Returns:
        The normalised names, in a fixed random order.
    """
    from babel import Locale
    from babel.core import get_global

    localised_zones = Locale(get_base_language(language)).time_zones
    zones = sorted(zone for zone in get_global("zone_territories") if "/" in zone and not zone.startswith("Etc"))
    cities = (localised_zones.get(zone, {}).get("city") or zone.rpartition("/")[2].replace("_", " ") for zone in zones)
    names = list(dict.fromkeys(tuple(normalise_text(city, language)) for city in cities))
    allowed_names = [name for name in names if name and all(map(is_allowed, name))]
    return list(
        islice(iter_shuffled_prompts(allowed_names, create_named_rng("cities")), min(count, len(allowed_names)))
    )


def iter_shuffled_prompts(prompts: Sequence[Prompt], rng: Generator) -> Iterator[Prompt]:
    """Yield `prompts` endlessly, in a new permutation from `rng` on each pass."""
    while True:
        yield from (prompts[index] for index in rng.permutation(len(prompts)))


def iter_word_strings(words: Sequence[str], min_words: int, max_words: int, rng: Generator) -> Iterator[Prompt]:
    """Generate word strings endlessly.

    Args:
        words: The vocabulary, which is sampled uniformly.
        min_words: Minimum length of a string.
        max_words: Maximum length of a string.
        rng: Random number generator.

    Yields:
        One string at a time.
    """
    while True:
        yield tuple(words[index] for index in rng.integers(len(words), size=rng.integers(min_words, max_words + 1)))


def iter_random_sentences(words: Sequence[str], min_words: int, max_words: int, rng: Generator) -> Iterator[Prompt]:
    """Generate meaningless sentences endlessly.

    Each word has the same preferred successors in every data set, so that an n-gram can learn them.

    Args:
        words: The vocabulary, by descending frequency.
        min_words: Minimum length of a sentence.
        max_words: Maximum length of a sentence.
        rng: Random number generator.

    Yields:
        One sentence at a time.
    """
    cumulative = np.cumsum(1 / (np.arange(len(words)) + 20))
    cumulative /= cumulative[-1]
    successors = np.searchsorted(cumulative, create_named_rng("successors").random((len(words), _SUCCESSOR_COUNT)))
    while True:
        length = rng.integers(min_words, max_words + 1)
        word_indices = np.searchsorted(cumulative, rng.random(length))
        for position in np.flatnonzero(rng.random(length - 1) < _SUCCESSOR_PROBABILITY):
            word_indices[position + 1] = successors[word_indices[position], rng.integers(_SUCCESSOR_COUNT)]
        yield tuple(words[index] for index in word_indices)


def parse_prompt(text: str, language: str) -> Prompt:
    """Normalise a sentence.

    Args:
        text: The raw sentence. A token such as `Blues@en` is foreign, and retains its tag.
        language: A language that has an eSpeak voice.

    Returns:
        The normalised words.

    Raises:
        InputError: If `language` or a word's tag has no eSpeak voice.
    """
    words = tuple(normalise_text(text, resolve_espeak_language(language)))
    for tag in filter(None, map(get_language_tag, words)):
        resolve_espeak_language(tag)
    return words


def read_prompts(path: Path, language: str, encoding: str = "utf-8") -> list[Prompt]:
    """Read and normalise a file of prompts.

    Args:
        path: A text file with one sentence per line. Lines of punctuation alone are skipped.
        language: A language that has an eSpeak voice.
        encoding: The file's character set.

    Returns:
        The prompts.

    Raises:
        InputError: If the file has no words, or a line has an unsupported tag or over MAX_PROMPT_WORDS words.
    """
    language = resolve_espeak_language(language)
    prompts, problems = [], []
    for line_number, line in read_lines(path, encoding):
        try:
            if len(line.split()) > MAX_PROMPT_WORDS:
                raise InputError(f"over {MAX_PROMPT_WORDS} words. Put each sentence on a separate line.")
            prompts.append(parse_prompt(line, language))
        except InputError as error:
            problems.append(format_located_message(path, line_number, str(error)))
    raise_problems(problems)
    if not any(prompts):
        raise InputError(format_located_message(path, None, "contains no words. Write a sentence on each line."))
    return list(filter(None, prompts))
