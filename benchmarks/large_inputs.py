"""Large, seeded inputs: real English words, drawn independently at their real frequencies."""

from pathlib import Path

import numpy as np

from xenophone.corpora.datadir import read_transcripts
from xenophone.files.atomic import write_lines
from xenophone.files.audio import write_audio
from xenophone.language.arpa import write_arpa
from xenophone.language.kneser_ney import estimate_ngram

SENTENCE_WORDS = 10
SPEAKER_UTTERANCES = 100
ARPABET = "AA1 AE2 AH0 AO1 B CH D DH EH1 ER0 EY1 F G HH IH0 IY1 JH K L M N NG OW1 P R S SH T UW1 V W Y Z"


def list_common_words(count: int) -> list[str]:
    """Return the count most frequent English words that consist of ASCII letters."""
    import wordfreq

    return [word for word in wordfreq.top_n_list("en", 2 * count) if word.isascii() and word.isalpha()][:count]


def generate_sentences(words: list[str], count: int) -> list[list[str]]:
    """Return count sentences of words that are sampled at their English frequencies."""
    import wordfreq

    frequencies = np.array(list(map(wordfreq.get_frequency_dict("en").get, words)))
    word_indices = np.random.default_rng(0).choice(
        len(words), (count, SENTENCE_WORDS), p=frequencies / frequencies.sum()
    )
    return [[words[index] for index in row] for row in word_indices.tolist()]


def write_corpus(directory: Path, count: int) -> None:
    """Write a table of count capitalised and punctuated sentences. Every recording is a link to the same file."""
    write_audio(directory / ".silence.wav", np.zeros(8000, np.float32), 8000)
    rows = ["path\tspeaker\ttext"]
    for index, words in enumerate(generate_sentences(list_common_words(20_000), count)):
        name = f"s{index // SPEAKER_UTTERANCES}/{index}.wav"
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).symlink_to("../.silence.wav")
        rows.append(f"{name}\t{Path(name).parent}\t{' '.join(words).capitalize()}.")
    write_lines(directory / "corpus.tsv", rows)


def write_lexicon(path: Path, count: int) -> None:
    """Write count words in CMUdict's format, with a random phone for each letter."""
    rng, phones = np.random.default_rng(0), np.array(ARPABET.split())
    write_lines(
        path, (f"{word.upper()}  {' '.join(rng.choice(phones, len(word)))}" for word in list_common_words(count))
    )


def write_trigram(
    path: Path, vocabulary_size: int, min_ngram_count: int, data_directory: Path | None = None
) -> tuple[int, int]:
    """Write a trigram model in ARPA format.

    Args:
        path: Output file.
        vocabulary_size: Minimum number of words.
        min_ngram_count: Minimum number of n-grams.
        data_directory: If given, its transcripts are added to the text, so that the model covers that corpus.

    Returns:
        The actual numbers of words and of n-grams.
    """
    words, sentence_count = list_common_words(vocabulary_size), min_ngram_count // (2 * SENTENCE_WORDS)
    transcripts = list(read_transcripts(data_directory / "text").values()) if data_directory else []
    while True:
        ngram = estimate_ngram([*transcripts, *generate_sentences(words, sentence_count)], 3, words)
        if ngram.levels[-1].stop >= min_ngram_count:
            write_arpa(path, ngram)
            return len(ngram.words), ngram.levels[-1].stop
        sentence_count = round(1.04 * sentence_count * min_ngram_count / ngram.levels[-1].stop)
