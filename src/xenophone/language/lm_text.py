"""Trains and evaluates language models on text files and data directories."""

import logging
from collections.abc import Sequence
from pathlib import Path

from xenophone.corpora.datadir import read_transcripts
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_lines
from xenophone.language.arpa import write_arpa
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.ngram import NGram, select_modelled_words
from xenophone.language.wordgraph import is_tag, read_word_list
from xenophone.phonetics.symbols import UNKNOWN_WORD

logger = logging.getLogger(__name__)


def read_sentences(path: Path, language: str = "", encoding: str = "utf-8") -> list[Sequence[str]]:
    """Read the sentences of a text file or a data directory.

    Args:
        path: A file with one sentence per line, a data directory, or a data directory's `text` file.
        language: If given, the text is normalised to words by this language's rules.
        encoding: The character encoding of a file of sentences.

    Returns:
        The words of each sentence.

    Raises:
        InputError: If `path` is unreadable or contains no words.
    """
    if path.name == "text" and (path.parent / "wav.scp").is_file():
        path = path.parent
    if path.is_dir():
        sentences: list[Sequence[str]] = list(read_transcripts(path / "text").values())
    else:
        sentences = [line.split() for _, line in read_lines(path, encoding)]
    if language:
        from xenophone.phonetics.spelling import normalise_text

        lines = (" ".join(word for word in sentence if not is_tag(word)) for sentence in sentences)
        sentences = [select_modelled_words(normalise_text(line, language)) for line in lines]
    if not any(map(select_modelled_words, sentences)):
        raise InputError(
            format_located_message(path, None, "no words. Give a data directory, or a sentence on each line.")
        )
    return sentences


def format_perplexity(ngram: NGram, sentences: Sequence[Sequence[str]]) -> str:
    """Format a model's perplexity on a text.

    Args:
        ngram: The model.
        sentences: The words of each sentence.

    Returns:
        One line with the perplexity and the counts of sentences, words and out-of-vocabulary words.
    """
    words = [word for sentence in sentences for word in select_modelled_words(sentence)]
    oov_count = sum(ngram.word_index(word) in (-1, ngram.word_index(UNKNOWN_WORD)) for word in words)
    counts = f"{len(sentences)} sentences, {len(words)} words, {oov_count} unknown and left out"
    return f"Perplexity {ngram.perplexity(sentences):.2f} [ {counts} ]"


def _read_vocabulary(path: Path, encoding: str) -> list[str]:
    """Return the words of a lang directory or a word list."""
    if path.is_dir():
        from xenophone.language.lexicon.lang import Lang

        return list(Lang.load(path).lexicon)
    return [word for phrase in read_word_list(path, encoding) for word in phrase.split()]


def train_lm(
    text_paths: Sequence[Path],
    output_path: Path,
    order: int,
    vocabulary_path: Path | None = None,
    held_out_path: Path | None = None,
    language: str = "",
    encoding: str = "utf-8",
) -> None:
    """Estimate an n-gram model and write it as an ARPA file.

    Args:
        text_paths: The training texts, each as for `read_sentences`.
        output_path: The ARPA file to write.
        order: The n-gram order.
        vocabulary_path: A word list or a lang directory with further words.
        held_out_path: A text whose perplexity is printed.
        language: If given, the texts are normalised by this language's rules.
        encoding: The character encoding of the text files.

    Raises:
        InputError: If an input is unreadable or contains no words, or `order` is below 1.
    """
    sentences = [sentence for path in text_paths for sentence in read_sentences(path, language, encoding)]
    held_out_sentences = read_sentences(held_out_path, language, encoding) if held_out_path else []
    ngram = estimate_ngram(sentences, order, _read_vocabulary(vocabulary_path, encoding) if vocabulary_path else ())
    write_arpa(output_path, ngram)
    sizes = ", ".join(f"{level.stop - level.start} {n}-grams" for n, level in enumerate(ngram.levels, 1))
    logger.info("%s: %s from %d sentences.", output_path, sizes, len(sentences))
    if held_out_sentences:
        print(format_perplexity(ngram, held_out_sentences))
