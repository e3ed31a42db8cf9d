"""Linear interpolation of n-gram models, and the n-gram models of dialogue states."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_lines
from xenophone.language.arpa import write_arpa
from xenophone.language.classes import CLASS_PATTERN, find_member_files
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.ngram import LOG10_ZERO, ROOT_NODE, SENTENCE_START, NGram, join_levels, select_modelled_words
from xenophone.phonetics.spelling import normalise_text

logger = logging.getLogger(__name__)


def mix_ngrams(ngrams: Sequence[NGram], weights: Sequence[float]) -> NGram:
    """Interpolate n-gram models into one back-off model.

    Args:
        ngrams: The models, which must have the same `words`.
        weights: The weight of each model. The weights need not sum to 1.

    Returns:
        A model in which every n-gram that any input lists has its exact interpolated probability.

    Raises:
        ValueError: If the models' `words` differ.
    """
    words, vocabulary_size, normalised_weights = ngrams[0].words, len(ngrams[0].words), np.array(weights) / sum(weights)
    if any(ngram.words != words for ngram in ngrams):
        raise ValueError("only n-grams of the same words can be mixed")
    levels: list[tuple[Ints, Floats, Floats]] = []
    # For each model: the mixture node of each of its nodes, and its longest match for each mixture node.
    mixture_nodes = [np.full(len(ngram.keys), ROOT_NODE) for ngram in ngrams]
    model_nodes = [np.array([ROOT_NODE]) for _ in ngrams]
    for order in range(max(ngram.order for ngram in ngrams)):
        first_node = len(model_nodes[0])
        model_levels = [
            (ngram, nodes, ngram.levels[order])
            for ngram, nodes in zip(ngrams, mixture_nodes, strict=True)
            if order < ngram.order
        ]
        mixture_keys = [
            nodes[n.keys[level] // vocabulary_size] * vocabulary_size + n.keys[level] % vocabulary_size
            for n, nodes, level in model_levels
        ]
        keys = np.unique(np.concatenate(mixture_keys))
        for (_, nodes, level), level_keys in zip(model_levels, mixture_keys, strict=True):
            nodes[level] = first_node + np.searchsorted(keys, level_keys)
        parents, last_words = np.divmod(keys, vocabulary_size)
        transitions = [
            ngram.follow(nodes[parents], last_words) for ngram, nodes in zip(ngrams, model_nodes, strict=True)
        ]
        model_nodes = [
            np.append(nodes, next_nodes) for nodes, (next_nodes, _) in zip(model_nodes, transitions, strict=True)
        ]
        mixed_probabilities = normalised_weights @ 10 ** np.array([log10 for _, log10 in transitions])
        if levels:
            lower_order_model, backoff = join_levels(words, levels), levels[-1][2]
            lower_probabilities = 10 ** lower_order_model.follow(lower_order_model.back_off(parents)[0], last_words)[1]
            remaining_mass, remaining_lower_mass = (
                1 - np.bincount(parents, p, first_node)[-len(backoff) :]
                for p in (mixed_probabilities, lower_probabilities)
            )
            backoff[:] = np.log10(np.maximum(remaining_mass, 1e-9) / np.maximum(remaining_lower_mass, 1e-9))
        levels.append((keys, np.log10(mixed_probabilities), np.zeros(len(keys))))
    levels[0][1][words.index(SENTENCE_START)] = LOG10_ZERO
    return join_levels(words, levels)


def normalise_class_sentence(line: str, language: str) -> list[str]:
    """Normalise a line of text to words, preserving classes such as $title.

    Args:
        line: The text as typed.
        language: The language whose normalisation rules apply.

    Returns:
        The words, with class names in lower case.
    """
    segments = enumerate(CLASS_PATTERN.split(line))
    return [
        word
        for index, segment in segments
        for word in ([f"${segment.lower()}"] if index % 2 else normalise_text(segment, language))
    ]


def train_state_lms(
    states_directory: Path, output_directory: Path, language: str, order: int = 2, encoding: str = "utf-8"
) -> None:
    """Estimate an n-gram model for each dialogue state, and their mixture.

    A state's weight in the mixture is its sentence count. A state with no text gets the mixture.

    Args:
        states_directory: A directory with a NAME.txt for each state, with one sentence per line.
        output_directory: The directory for states/NAME.arpa and mixture.arpa.
        language: The language whose normalisation rules apply.
        order: The n-gram order.
        encoding: The character encoding of the text files.

    Raises:
        InputError: If no state has any text.
    """
    texts = {
        name: [
            words
            for _, line in read_lines(path, encoding)
            if (words := select_modelled_words(normalise_class_sentence(line, language)))
        ]
        for name, path in find_member_files(states_directory).items()
    }
    vocabulary = sorted({word for sentences in texts.values() for sentence in sentences for word in sentence})
    if not vocabulary:
        message = "no dialogue state has any text. Write a NAME.txt for each state, with a sentence a line."
        raise InputError(format_located_message(states_directory, None, message))
    ngrams = {name: estimate_ngram(sentences, order, vocabulary) for name, sentences in texts.items() if sentences}
    mixture = mix_ngrams(list(ngrams.values()), [len(texts[name]) for name in ngrams])
    for name in texts:
        if name not in ngrams:
            logger.warning("The dialogue state %s has no text, so it uses the mixture of the others.", name)
        write_arpa(output_directory / "states" / f"{name}.arpa", ngrams.get(name, mixture))
    write_arpa(output_directory / "mixture.arpa", mixture)
    logger.info("%s: %d dialogue states, %d words.", output_directory, len(texts), len(vocabulary))
