"""Removes from a lang the words that a word graph does not need, since they come from the training text."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from xenophone.language.lexicon.entries import Lexicon, Pronunciation
from xenophone.language.lexicon.lang import Lang, Pronouncer
from xenophone.language.wordgraph import is_tag
from xenophone.phonetics.symbols import (
    NON_SPEECH,
    UNKNOWN_WORD,
    get_language_tag,
    is_non_speech_token,
    is_subword,
    set_language_tag,
    strip_language_tag,
)

INVENTORY_ENTRY = "[phones]"  # lists the phones that only removed entries had, because G2P may use no others


def prune_lexicon(lang: Lang, required_words: Sequence[str], text_words: Collection[str]) -> Lang:
    """Drop the subword units, G2P entries and words of the training text that `required_words` do not use.

    Args:
        lang: The lang to prune. The other entries of the user's lexicon are retained, as are the non-speech tokens.
        required_words: The tokens of a word graph.
        text_words: The vocabulary of the training text, if it is known.

    Returns:
        A lang that pronounces `required_words` as `lang` does, and whose G2P uses the same phones.
    """
    pronouncer, required_keys = Pronouncer(lang), {UNKNOWN_WORD}
    for word in required_words:
        for token in word, *(set_language_tag(word, tag) for tag in lang.languages if not get_language_tag(word)):
            keys = [key] if (key := lang.get_key(token)) in lang.lexicon else pronouncer.normalise_token(token)
            required_keys.update(keys, map(strip_language_tag, keys))

    def is_retained(word: str) -> bool:
        is_from_user = word in lang.origins or not (lang.g2p or is_subword(word))
        return (
            word in required_keys
            or is_non_speech_token(strip_language_tag(word))
            or (is_from_user and strip_language_tag(word) not in text_words)
        )

    lexicon = {word: entry for word, entry in lang.lexicon.items() if is_retained(word)}
    origins = {word: origin for word, origin in lang.origins.items() if word in lexicon}
    if len(origins) < len(lang.origins):  # G2P may have learnt its rules from the dropped entries
        for word in required_words:
            if not is_tag(word):
                pronouncer.pronounce_token(word)
        lexicon |= pronouncer.g2p_entries
    for tag in lang.languages or [""] * lang.fixed_phones:
        if missing_phones := _collect_phones(lang.lexicon, tag) - _collect_phones(lexicon, tag):
            key = set_language_tag(INVENTORY_ENTRY, tag)
            lexicon[key] = [*lexicon.get(key, []), Pronunciation(tuple(sorted(missing_phones)))]
    return replace(lang, lexicon=lexicon, origins=origins)


def _collect_phones(lexicon: Lexicon, tag: str) -> set[str]:
    """Return the speech phones of the entries with this language tag, or of all entries if `tag` is empty."""
    entries = (entry for word, entry in lexicon.items() if not tag or get_language_tag(word) == tag)
    return {phone for entry in entries for variant in entry for phone in variant.phones}.difference(NON_SPEECH)
