"""Builds a lang directory for the words of transcripts, language models, grammars and word lists."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from pathlib import Path

from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.language.lexicon.coverage import find_example_words, find_occurrences, warn_about_unused_sources
from xenophone.language.lexicon.folding import (
    apply_folds,
    compute_default_min_count,
    compute_folds,
    count_phones,
    read_folds,
)
from xenophone.language.lexicon.lang import LEXICON_FILE, Lang, Pronouncer
from xenophone.language.lexicon.settings import LangSettings, LexiconSettings, PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources

logger = logging.getLogger(__name__)

G2P_WORDS_FILE = "guessed_words.txt"
UNKNOWN_WORDS_FILE = "unknown_words.txt"

TokensByUtterance = Mapping[str, Sequence[str]]


def prepare_lang(
    lang_directory: Path,
    settings: LangSettings,
    lexicon: Path | None = None,
    data: Sequence[Path] = (),
    lms: Sequence[Path] = (),
    grammars: Sequence[Path] = (),
    word_lists: Sequence[Path] = (),
    fold: Path | None = None,
    letters: Path | None = None,
) -> Lang:
    """Write a lang directory, with the lists of G2P words and of words without a pronunciation.

    Args:
        lang_directory: The output directory.
        settings: The language, the lexicon format, and the G2P and folding settings.
        lexicon: A lexicon file.
        data: Data directories or `text` files. The first is the training set, whose rare phones are folded.
        lms: ARPA files whose words to add.
        grammars: JSGF files whose words to add.
        word_lists: Word lists whose words to add.
        fold: A table of phone folds.
        letters: A table of letters.

    Returns:
        The lang.

    Raises:
        InputError: If an input is invalid, there are no words or no source of pronunciations, or the output would
            overwrite `lexicon`.
    """
    from xenophone.corpora.datadir import read_transcripts

    if lexicon and lexicon.resolve() == (lang_directory / LEXICON_FILE).resolve():
        raise InputError(
            format_located_message(lexicon, None, "The lang directory would overwrite this file. Choose another.")
        )
    transcripts = [read_transcripts(path / "text" if path.is_dir() else path) for path in data]
    vocabulary = _read_vocabulary(lms, grammars, word_lists, settings)
    tokens = dict.fromkeys(chain(*map(_iter_tokens, transcripts), vocabulary))
    if not tokens and not lexicon:
        raise InputError("There are no words. Give --data, --lm, --grammar, --words or --lexicon.")

    if not (lexicon or settings.g2p):
        raise InputError("Nothing gives pronunciations. Give --lexicon, or set g2p to true.")
    lexicon_settings = {member.name: getattr(settings, member.name) for member in fields(LexiconSettings)}
    sources = PronunciationSources(**lexicon_settings, lexicon=lexicon, letters=letters)
    lang = build_lang_from_sources(sources, use_g2p=settings.g2p)
    warn_about_unused_sources(lang, sources, tokens)
    if fold:
        apply_folds(lang, read_folds(fold))
    g2p_words, unknown_words = _add_words(lang, tokens)
    if transcripts:
        _fold_rare_phones(lang, Counter(_iter_tokens(transcripts[0])), settings.min_phone_count)
    lang.save(lang_directory)
    _write_word_list(lang_directory / G2P_WORDS_FILE, lang, g2p_words, transcripts)
    _write_word_list(lang_directory / UNKNOWN_WORDS_FILE, lang, unknown_words, transcripts)
    g2p_word_count = len(set(chain(*g2p_words.values())))
    logger.info(
        "%s: %d words (%d by G2P), %d phones.", lang_directory, len(lang.lexicon), g2p_word_count, len(lang.phones)
    )
    if unknown_words:
        logger.warning(
            "%d words have no pronunciation; see %s.", len(unknown_words), lang_directory / UNKNOWN_WORDS_FILE
        )
    return lang


def _iter_tokens(transcripts: TokensByUtterance) -> Iterable[str]:
    return chain.from_iterable(transcripts.values())


def _read_vocabulary(
    lms: Sequence[Path], grammars: Sequence[Path], word_lists: Sequence[Path], settings: LangSettings
) -> list[str]:
    words, encoding = list[str](), settings.encoding
    for path in lms:
        from xenophone.language.arpa import read_arpa

        words += read_arpa(path, encoding).words
    for path in grammars:
        from xenophone.language.jsgf import read_jsgf
        from xenophone.language.wordgraph import is_tag

        words += [word for word in read_jsgf(path, encoding, settings.language).words if not is_tag(word)]
    for path in word_lists:
        from xenophone.language.wordgraph import read_word_list

        words += " ".join(read_word_list(path, encoding)).split()
    return words


def _add_words(lang: Lang, tokens: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Add the G2P entries for `tokens`. Return the G2P words and the unknown words, both by token."""
    pronouncer = Pronouncer(lang)
    g2p_words, unknown_words = {}, {}
    for token in tokens:
        if not pronouncer.pronounce_token(token):
            unknown_words[token] = [token]
        elif words := [word for word in pronouncer.normalise_token(token) if word in pronouncer.g2p_entries]:
            g2p_words[token] = words
    lang.lexicon |= pronouncer.g2p_entries
    return g2p_words, unknown_words


def _fold_rare_phones(lang: Lang, token_counts: Counter[str], min_count: int) -> None:
    """Fold the phones with fewer than `min_count` occurrences. A negative `min_count` selects the default."""
    counts = count_phones(lang, token_counts)
    if not counts:
        return
    folds = compute_folds(lang.phones, counts, compute_default_min_count(counts) if min_count < 0 else min_count)
    for phone, word in find_example_words(lang, folds).items():
        example = f"{quote_text(word)}, {lang.get_origin(word)}"
        logger.warning("Folding %s (%d examples; %s) into %s.", phone, counts[phone], example, " ".join(folds[phone]))
    apply_folds(lang, folds)


def _write_word_list(
    path: Path, lang: Lang, words_by_token: Mapping[str, Sequence[str]], transcripts: Sequence[TokensByUtterance]
) -> None:
    """Write a table of words with their counts, phones and utterances, the most frequent first."""
    utterances_by_word = find_occurrences(transcripts, words_by_token)
    rows = ["word\tcount\tphones\tutterances"]
    for word in sorted(set(chain(*words_by_token.values())), key=lambda word: (-len(utterances_by_word[word]), word)):
        phones = " | ".join(" ".join(variant.phones) for variant in lang.lexicon.get(word, []))
        rows.append(
            f"{word}\t{len(utterances_by_word[word])}\t{phones}\t{' '.join(dict.fromkeys(utterances_by_word[word]))}"
        )
    write_lines(path, rows)
