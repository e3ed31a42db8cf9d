"""Checks how well a lang and a set of transcripts cover each other's words and phones."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from xenophone.files.errors import InputError, quote_text
from xenophone.language.lexicon.folding import count_phones
from xenophone.language.lexicon.lang import Lang, Pronouncer
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import UNKNOWN_WORD, is_non_speech_token

logger = logging.getLogger(__name__)

MAX_REPORTED_WORDS = 20


def format_word_counts(word_counts: Sequence[tuple[str, int]]) -> str:
    """Format words and their counts for a message.

    Args:
        word_counts: The (word, count) pairs, in the order to show.

    Returns:
        The first MAX_REPORTED_WORDS pairs, and the number of the others.
    """
    remainder = f" and {len(word_counts) - MAX_REPORTED_WORDS} more" if len(word_counts) > MAX_REPORTED_WORDS else ""
    return ", ".join(f"{quote_text(word)} ({count})" for word, count in word_counts[:MAX_REPORTED_WORDS]) + remainder


def format_lexicon_lines(
    lang: Lang, sentences: Iterable[str], sources: PronunciationSources | None = None
) -> list[str]:
    """Format a lexicon of the words in a text, and warn about those that have no pronunciation.

    Args:
        lang: The lang that pronounces the words.
        sentences: The text, as typed.
        sources: If given, also warn if its lexicon or table of letters applies to none of the words.

    Returns:
        A line with a word, a tab and its phones for each pronunciation, the most frequent word first.

    Raises:
        InputError: If there are words and none has a pronunciation.
    """
    pronouncer = Pronouncer(lang)
    words = chain.from_iterable(map(pronouncer.normalise_sentence, sentences))
    counts = Counter(word for word in words if not is_non_speech_token(word) and word != UNKNOWN_WORD).most_common()
    pronunciations = {word: pronouncer.pronounce_word(word) for word, _ in counts}
    if unknown_words := [(word, count) for word, count in counts if not pronunciations[word]]:
        message = f"No pronunciation for {format_word_counts(unknown_words)}. Add them by hand, or check the language."
        if len(unknown_words) == len(counts):
            raise InputError(message)
        logger.warning("%s", message)
    if sources:
        warn_about_unused_sources(lang, sources, pronunciations)
    return [
        f"{word}\t{' '.join(variant.phones)}\n" for word, variants in pronunciations.items() for variant in variants
    ]


def warn_about_unused_sources(lang: Lang, sources: PronunciationSources, tokens: Iterable[str]) -> None:
    """Warn if a lexicon or a table of letters applies to no word of a text.

    Args:
        lang: The lang that was built from `sources`.
        sources: The paths of the lexicon and the table of letters, if any.
        tokens: The tokens of the text.
    """
    if not (sources.lexicon or sources.letters):
        return
    pronouncer = Pronouncer(lang)
    words = [
        w for token in dict.fromkeys(tokens) for w in pronouncer.normalise_token(token) if not is_non_speech_token(w)
    ]
    if not words:
        return
    if sources.lexicon:
        prefix = " ".join(Path(sources.lexicon).name.split()) + ":"
        entries = dict.fromkeys(word for word, origin in lang.origins.items() if origin.startswith(prefix))
        if entries and entries.keys().isdisjoint(words):
            message = "%s: none of its words (such as %s) is in the text (such as %s). Check its columns and spelling."
            logger.warning(message, sources.lexicon, quote_text(next(iter(entries))), quote_text(words[0]))
    if sources.letters:
        text = unicodedata.normalize("NFD", " ".join(words))
        if not any(unicodedata.normalize("NFD", rule[0]) in text for rule in lang.letters[""]):
            message = "%s: none of its spellings is in the text (such as %s). Check its columns and script."
            logger.warning(message, sources.letters, quote_text(words[0]))


def find_coverage_problems(lang: Lang, transcripts: Mapping[str, Sequence[str]]) -> list[str]:
    """Find the words without a pronunciation, and the phones that no transcript uses.

    Args:
        lang: The lang.
        transcripts: The tokens of each utterance.

    Returns:
        The warning messages.
    """
    token_counts = Counter(chain.from_iterable(transcripts.values()))
    pronunciations = lang.pronounce(token_counts)
    problems = []
    if unknown_tokens := [(token, count) for token, count in token_counts.most_common() if token not in pronunciations]:
        hint = "Add them to the lexicon" + ("." if lang.g2p else ", or set g2p to true.")
        problems.append(
            f"Words without a pronunciation, aligned as garbage: {format_word_counts(unknown_tokens)}. {hint}"
        )
    phone_counts = count_phones(lang, token_counts)
    for phone, word in find_example_words(lang, set(lang.phones) - set(phone_counts)).items():
        nearest_list = ", ".join(other for other, _ in find_nearest_phones(phone, phone_counts)) or "none"
        problems.append(
            f"{lang.get_origin(word)}: {quote_text(word)} uses the phone {phone}, which no transcript has. "
            f"Nearest: {nearest_list}. Add speech that has it, fold it into another, or edit the entry."
        )
    return problems


def find_example_words(lang: Lang, phones: Iterable[str]) -> dict[str, str]:
    """Find the first word in the lexicon that uses each of some phones.

    Args:
        lang: The lang.
        phones: The phones.

    Returns:
        A word for each phone that the lexicon uses, sorted by phone.
    """
    remaining_phones, examples = set(phones), {}
    for word, variants in lang.lexicon.items():
        if not remaining_phones:
            break
        for phone in remaining_phones.intersection(chain.from_iterable(variant.phones for variant in variants)):
            examples[phone] = word
            remaining_phones.remove(phone)
    return dict(sorted(examples.items()))


def find_occurrences(
    transcripts: Iterable[Mapping[str, Sequence[str]]], words_by_token: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Find the utterances in which some words occur.

    Args:
        transcripts: For each data set, the tokens of each utterance.
        words_by_token: The words to report for each token. Other tokens are ignored.

    Returns:
        A defaultdict with, for each word, the utterance id of each of its occurrences.
    """
    utterances_by_word = defaultdict(list)
    for utterance, tokens in chain.from_iterable(mapping.items() for mapping in transcripts):
        for token in tokens:
            for word in words_by_token.get(token, ()):
                utterances_by_word[word].append(utterance)
    return utterances_by_word
