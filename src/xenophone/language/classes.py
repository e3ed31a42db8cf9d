"""Word classes: an n-gram predicts `$title`, and each of the class's members is then equally likely."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.files.errors import InputError, format_located_message
from xenophone.language.wordgraph import EPSILON, WordGraph, build_word_graph

CLASS_PATTERN = re.compile(r"\$([^\W\d_]\w*)")


class ClassMember(NamedTuple):
    """A member of a word class, such as one title."""

    text: str  # as it was typed
    readings: tuple[tuple[str, ...], ...]  # its word sequences: "Rocky 2" has one for each language


def parse_class_name(word: str) -> str:
    """Return the name of the class that a word refers to.

    Args:
        word: Any token, such as $title.

    Returns:
        The name in lower case without the $, or "" if `word` is not a class.
    """
    return match[1].lower() if (match := CLASS_PATTERN.fullmatch(word)) else ""


def find_member_files(directory: Path | None) -> dict[str, Path]:
    """Find the NAME.txt files of a directory.

    Args:
        directory: The directory, or None for no files.

    Returns:
        Each file's path by its NAME in lower case. Hidden files are skipped.

    Raises:
        InputError: If `directory` is not a directory.
    """
    if directory and not directory.is_dir():
        raise InputError(
            format_located_message(directory, None, "not a directory. Name the directory that contains the .txt files.")
        )
    files = sorted(directory.glob("[!.]*.[tT][xX][tT]")) if directory else []
    return {path.stem.lower(): path for path in files}


def _build_member_arcs(
    name: str, members: Sequence[ClassMember], word_indices: dict[str, int]
) -> tuple[np.ndarray, int]:
    """Return a prefix tree from state 0 to state 1, as (source, target, word, cost) rows, and its state count.

    A branch costs -ln of the fraction of members below it. This spreads a member's cost along its path, so that the
    beam does not prune it. New words are added to `word_indices`.
    """
    children: dict[tuple[int, int], int] = {}
    member_counts, endings = [float(len(members)), 0.0], []
    for text, readings in members:
        tag_index = word_indices.setdefault(f"{{{name}={re.sub('[{}]', '', text)}}}", len(word_indices))
        for reading in readings:
            state = 0
            for word in reading:
                state = children.setdefault(
                    (state, word_indices.setdefault(word, len(word_indices))), len(member_counts)
                )
                member_counts += [0.0] * (state == len(member_counts))
                member_counts[state] += 1 / len(readings)
            endings.append((state, tag_index, len(readings)))
    arcs = [
        (state, child, word, math.log(member_counts[state] / member_counts[child]))
        for (state, word), child in children.items()
    ]
    arcs += [
        (state, 1, tag_index, math.log(member_counts[state] * reading_count))
        for state, tag_index, reading_count in endings
    ]
    return np.array(arcs), len(member_counts)


def expand_classes(graph: WordGraph, classes: Mapping[str, Sequence[ClassMember]]) -> WordGraph:
    """Replace each class arc of a graph by the class's members.

    Args:
        graph: A graph with words such as $title.
        classes: The members of each class in `graph`, by class name.

    Returns:
        A graph in which each member ends in a tag such as {title=Blues Brothers}.
    """
    word_indices = {word: index for index, word in enumerate(w for w in graph.words if not parse_class_name(w))}
    new_word_indices = np.array([*(word_indices.get(word, EPSILON) for word in graph.words), EPSILON])
    target, state_count, class_arcs = graph.target.copy(), len(graph.final), []
    for word, name in enumerate(map(parse_class_name, graph.words)):
        if not name:
            continue
        arcs, class_state_count = _build_member_arcs(name, classes[name], word_indices)
        for return_state in np.unique(graph.target[graph.word == word]):  # a bigram has only one target per word
            target[(graph.word == word) & (graph.target == return_state)] = state_count
            class_arcs += [
                arcs + np.array([state_count, state_count, 0, 0]),
                np.array([[state_count + 1, return_state, EPSILON, 0]]),
            ]
            state_count += class_state_count
    outer_arcs = np.stack([graph.source, target, new_word_indices[graph.word], graph.cost], axis=1)
    final = np.pad(graph.final, (0, state_count - len(graph.final)), constant_values=np.inf)
    source, target, words, cost = np.concatenate([outer_arcs, *class_arcs]).T
    return build_word_graph(word_indices, source, target, words, cost, final)
