"""Builds a lang from the user's pronunciation sources: a language, a lexicon and a table of letters."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang, LetterRules, Pronouncer, load_letter_reader
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.languages import AmbiguousLanguageError, resolve_language_tag
from xenophone.phonetics.symbols import add_default_tag, get_language_tag, is_non_speech_token, is_subword
from xenophone.phonetics.tables import get_base_language

logger = logging.getLogger(__name__)

_MAX_UNSEEN_PHONE_FRACTION = 0.02


def build_lang_from_sources(
    sources: PronunciationSources, model_lang: Lang | None = None, use_g2p: bool = True
) -> Lang:
    """Build a lang, and log one line that names its sources.

    Args:
        sources: The language, the lexicon and the table of letters.
        model_lang: A model's lang, which `sources` extend and override. It is ignored if it is for another language.
        use_g2p: Whether out-of-vocabulary words get a G2P pronunciation.

    Returns:
        The lang, which may use phones that the model does not have. If `sources` is empty, `model_lang` itself.

    Raises:
        InputError: If there is neither a source nor `model_lang`, or a source is invalid.
    """
    if not sources:
        if model_lang is None:
            raise InputError("Nothing gives pronunciations. Give --language, --lexicon or --letters.")
        return model_lang
    language = sources.language and (
        resolve_language_tag(sources.language) if use_g2p else _resolve_language_code(sources.language)
    )
    if model_lang is None or not _has_language(model_lang, language):
        model_lang = Lang(language, {})
    lang = replace(model_lang, g2p=use_g2p, language=model_lang.language or language)
    if sources.letters:
        lang = _apply_letter_table(lang, Path(sources.letters), sources)
    if sources.lexicon:
        lang = _apply_lexicon(lang, Path(sources.lexicon), sources)
    if sources.lexicon and use_g2p and not lang.letters and not lang.languages:
        from xenophone.language.lexicon.learnt import is_learnt_g2p_better

        lang.learnt = is_learnt_g2p_better(lang.user_entries, lang.language)
    if sources.lexicon and use_g2p:
        _add_phrase_words(lang)
    logger.info("Pronunciations: %s.", ", then ".join(_describe_sources(lang, sources)))
    return lang


def _resolve_language_code(name: str) -> str:
    """Return the code of a language, or `name` itself if it is unknown, which is allowed without G2P."""
    try:
        return resolve_language_tag(name)
    except AmbiguousLanguageError:
        raise
    except InputError:
        return name


def _has_language(lang: Lang, language: str) -> bool:
    """Return whether `lang` covers `language`. An unspecified language on either side matches."""
    if not language or (not lang.language and lang.lexicon):
        return True
    return any(
        language in (_resolve_language_code(code.lower()), get_base_language(code))
        for code in lang.languages.values() or [lang.language]
        if code
    )


def _apply_lexicon(lang: Lang, path: Path, sources: PronunciationSources) -> Lang:
    """Return `lang` with the entries of the lexicon at `path`, which replace those of the same words."""
    from xenophone.language.lexicon.formats import read_lexicon
    from xenophone.phonetics.phone_sets import list_phone_sets

    language = lang.language
    if not language and sources.phone_set in list_phone_sets() and sources.phone_set.startswith("sampa-"):
        language = sources.phone_set.removeprefix("sampa-")
    lexicon_file = read_lexicon(
        path, sources.lexicon_format, sources.phone_set, language, sources.encoding, lang.extra_letters
    )
    file_name = " ".join(path.name.split())
    # In a merged lang, a word without a tag replaces that of each language that has it.
    replaced_words = {
        add_default_tag(word, tag)
        for tag in lang.languages
        for word in lexicon_file.lexicon
        if not get_language_tag(word)
    }
    phone_counts = Counter(phone for variants in lexicon_file.lexicon.values() for phone in variants[0].phones)
    # A short lexicon does not show all phones. The singletons estimate the unseen fraction (Good-Turing).
    has_all_phones = list(phone_counts.values()).count(1) + 1 < _MAX_UNSEEN_PHONE_FRACTION * phone_counts.total()
    return replace(
        lang,
        language=language or ("en-us" if lexicon_file.phone_set == "arpabet" else ""),
        lexicon={word: entry for word, entry in lang.lexicon.items() if word not in replaced_words}
        | lexicon_file.lexicon,
        origins=lang.origins | {word: f"{file_name}:{line}" for word, line in lexicon_file.line_numbers.items()},
        fixed_phones=lang.fixed_phones or (has_all_phones and not lang.letters),
    )


def _add_phrase_words(lang: Lang) -> None:
    """Add an entry for each word of a multi-word entry, since texts have "ice cream" as two words.

    A word without an entry gets the span of the phrase's phones that best matches its G2P pronunciation.
    """
    from rapidfuzz.distance.Levenshtein import distance

    def compute_distance(first: Sequence[str], second: Sequence[str]) -> int:
        return distance(first, second) + distance(list(map(is_vowel, first)), list(map(is_vowel, second)))

    pronouncer = Pronouncer(lang)
    for phrase in [word for word in lang.origins if "_" in word.strip("_") and not is_non_speech_token(word)]:
        words, phones = [lang.get_key(phrase_word) for phrase_word in phrase.split("_")], lang.lexicon[phrase][0].phones
        predictions = [
            variants[0].phones for phrase_word in words if (variants := pronouncer.pronounce_word(phrase_word))
        ]
        for index, phrase_word in enumerate(words if len(predictions) == len(words) <= len(phones) else []):
            remaining_phones, remaining_count = sum(predictions[index + 1 :], ()), len(words) - index - 1
            costs = {
                length: compute_distance(predictions[index], phones[:length])
                + compute_distance(remaining_phones, phones[length:])
                for length in range(1, len(phones) - remaining_count + 1)
            }
            split_index = min(costs, key=costs.__getitem__) if remaining_count else len(phones)
            if phrase_word not in lang.lexicon:
                lang.lexicon[phrase_word], lang.origins[phrase_word] = (
                    [Pronunciation(phones[:split_index])],
                    lang.origins[phrase],
                )
            phones = phones[split_index:]


def _apply_letter_table(lang: Lang, path: Path, sources: PronunciationSources) -> Lang:
    """Return `lang` with the table of letters at `path`, which replaces G2P entries but not the user's entries."""
    from xenophone.phonetics.letters import read_letter_table

    rules = read_letter_table(path, sources.encoding, lang.language, sources.phone_set)
    letters: dict[str, LetterRules] = dict.fromkeys(["", *lang.languages], rules)
    load_letter_reader.cache_clear()  # so that each run warns once about the table's missing letters
    subword_entries = {word: entry for word, entry in lang.lexicon.items() if is_subword(word)}
    return replace(
        lang, lexicon=lang.user_entries | subword_entries, letters=letters, learnt=False, fixed_phones=False, folds={}
    )


def _describe_sources(lang: Lang, sources: PronunciationSources) -> list[str]:
    """Return the names of the sources that `lang` uses, in order of precedence."""
    from xenophone.phonetics.g2p import describe_g2p_source

    descriptions = [Path(sources.lexicon).name] if sources.lexicon else []
    if any(not lang.origins.get(word, "").startswith(tuple(descriptions)) for word in lang.lexicon):
        descriptions.append("the model's lexicon")
    if not lang.g2p:
        return descriptions
    if lang.letters:
        return [
            *descriptions,
            f"the letters in {Path(sources.letters).name}" if sources.letters else "the model's letters",
        ]
    if lang.learnt:
        return [*descriptions, "rules learnt from that lexicon"]
    return [*descriptions, describe_g2p_source(lang.language) if lang.language else "the default values of the letters"]
