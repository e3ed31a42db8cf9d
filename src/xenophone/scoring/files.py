"""Scores a file of hypotheses against a file of references."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from xenophone.corpora.datadir import read_transcripts
from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.phonetics.spelling import is_word, normalise_text
from xenophone.scoring.error_rates import (
    SymbolsByUtterance,
    UtteranceScore,
    normalise_scored_phones,
    normalise_scored_words,
    score_utterances,
)


def convert_to_phones(transcripts: SymbolsByUtterance, lang_directory: Path) -> dict[str, list[str]]:
    """Convert transcripts to phones, with each word's most probable pronunciation.

    Args:
        transcripts: The words of each utterance.
        lang_directory: The lang directory or model directory that pronounces them.

    Returns:
        The phones of each utterance.

    Raises:
        InputError: If the lang cannot be read, or a word has no pronunciation.
    """
    from xenophone.language.lexicon.lang import Lang

    words = sorted({word for transcript in transcripts.values() for word in transcript})
    variants = Lang.load(lang_directory).pronounce(words)
    message = "{} is in the reference but has no pronunciation. Add it to the lexicon, or turn G2P on."
    raise_problems(
        [
            format_located_message(lang_directory, None, message.format(quote_text(w)))
            for w in words
            if w not in variants
        ]
    )
    phones = {word: max(variants[word], key=lambda variant: variant.probability).phones for word in words}
    return {
        utterance_id: [phone for word in transcript_words for phone in phones[word]]
        for utterance_id, transcript_words in transcripts.items()
    }


def _normalise_transcripts(transcripts: SymbolsByUtterance, languages: SymbolsByUtterance) -> dict[str, list[str]]:
    """Normalise typed tokens, since a grammar outputs "3" or "Hallo!" where references have "drei" and "hallo"."""

    @cache
    def normalise_token(word: str, language: str = "") -> list[str]:
        return normalise_text(word, language) if language and not is_word(word) else [word]

    return {
        utterance_id: [
            normalised_word
            for word in normalise_scored_words(words)
            for normalised_word in normalise_token(word, *languages.get(utterance_id, ())[:1])
        ]
        for utterance_id, words in transcripts.items()
    }


def score_files(
    reference: Path, hypothesis: Path, lang: Path | None = None, only: Sequence[str] = ()
) -> dict[str, UtteranceScore]:
    """Score a Kaldi `text` file of hypotheses against one of references.

    Args:
        reference: The reference file, or a directory that contains it as `text`. If `utt2lang` is beside that, words
            are normalised in each utterance's language.
        hypothesis: The hypothesis file, or a directory that contains it as `text`.
        lang: If given, the hypotheses are phones, and this lang directory converts the references to phones.
        only: The ids of the utterances to score. By default, all.

    Returns:
        The score of each utterance, by id.

    Raises:
        InputError: If a file is unreadable, there are no references, or a hypothesis has no reference.
    """
    reference, hypothesis = (path / "text" if path.is_dir() else path for path in (reference, hypothesis))
    references, hypotheses = read_transcripts(reference), read_transcripts(hypothesis)
    if not references:
        raise InputError(
            format_located_message(reference, None, "no utterances. Write an id and its words on each line.")
        )
    if unmatched_ids := [utterance_id for utterance_id in hypotheses if utterance_id not in references]:
        remainder = f" and {len(unmatched_ids) - 1} more" if len(unmatched_ids) > 1 else ""
        message = (
            f"{reference} has no utterance {quote_text(unmatched_ids[0])}{remainder}. Score against the decoded set."
        )
        raise InputError(format_located_message(hypothesis, None, message))
    references = {utterance_id: references[utterance_id] for utterance_id in only or sorted(references)}
    hypotheses = {utterance_id: words for utterance_id, words in hypotheses.items() if utterance_id in references}
    if lang:
        return score_utterances(convert_to_phones(references, lang), hypotheses, normalise_scored_phones)
    if reference.name == "text" and reference.with_name("utt2lang").is_file():
        languages = read_transcripts(reference.with_name("utt2lang"))
        return score_utterances(
            _normalise_transcripts(references, languages), _normalise_transcripts(hypotheses, languages)
        )
    return score_utterances(references, hypotheses)
