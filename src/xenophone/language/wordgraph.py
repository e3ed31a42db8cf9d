"""Weighted acceptors of word sequences, to which n-grams, grammars and word lists are all converted."""

import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.files.atomic import replace_file
from xenophone.files.errors import InputError, format_located_message
from xenophone.phonetics.user_tables import read_validated_lines

EPSILON = -1
_ARRAY_NAMES = ("source", "target", "word", "cost", "final")


@dataclass(frozen=True, eq=False)
class WordGraph:
    """A weighted acceptor of word sequences.

    Arcs are sorted by source state, and costs are -ln p. State 0 is the start state. Epsilon and tag arcs form no
    cycle.
    """

    words: tuple[str, ...]  # the arc labels: words and grammar tags
    source: Ints  # (arcs,)
    target: Ints  # (arcs,)
    word: Ints  # (arcs,) index into `words`, or EPSILON
    cost: Floats  # (arcs,)
    final: Floats  # (states,) inf where a sentence cannot end
    origins: Mapping[str, str] = field(default_factory=dict)  # word -> "file:line", for messages


def is_tag(word: str) -> bool:
    """Return whether a token is a JSGF tag, which appears in results but has no pronunciation.

    Args:
        word: The token, such as {open}.
    """
    return word.startswith("{") and word.endswith("}")


def build_word_graph(
    words: Iterable[str],
    source: ArrayLike,
    target: ArrayLike,
    word: ArrayLike,
    cost: ArrayLike,
    final: ArrayLike,
    origins: Mapping[str, str] | None = None,
) -> WordGraph:
    """Build a graph from arcs in any order.

    Args:
        words: The arc labels.
        source: The source state of each arc, shape (arcs,).
        target: The target state of each arc, shape (arcs,).
        word: The index in `words` of each arc's label, or EPSILON, shape (arcs,).
        cost: The cost of each arc as -ln p, shape (arcs,).
        final: The final cost of each state, inf if it is not final, shape (states,).
        origins: The "file:line" of each word, for error messages.

    Returns:
        The graph, with its arcs sorted by source state.
    """
    sort_order = np.argsort(source, kind="stable")
    return WordGraph(
        tuple(words),
        np.asarray(source, np.int32)[sort_order],
        np.asarray(target, np.int32)[sort_order],
        np.asarray(word, np.int32)[sort_order],
        np.asarray(cost, np.float32)[sort_order],
        np.asarray(final, np.float32),
        origins or {},
    )


def build_union_graph(graphs: Sequence[WordGraph]) -> WordGraph:
    """Build the union of several graphs.

    Args:
        graphs: The graphs.

    Returns:
        A graph that accepts the sentences of any one of them, at the same cost.
    """
    word_indices, start_states = dict[str, int](), 1 + compute_offsets([len(graph.final) for graph in graphs])[:-1]
    arc_groups: list[tuple[np.ndarray, ...]] = [
        (
            0 * start_states,
            start_states,
            np.full(len(start_states), EPSILON),
            np.zeros(len(start_states)),
            np.array([np.inf]),
        )
    ]
    for graph, start_state in zip(graphs, start_states, strict=True):
        new_word_indices = np.array(
            [*(word_indices.setdefault(word, len(word_indices)) for word in graph.words), EPSILON]
        )
        arc_groups.append(
            (
                graph.source + start_state,
                graph.target + start_state,
                new_word_indices[graph.word],
                graph.cost,
                graph.final,
            )
        )
    source, target, word, cost, final = map(np.concatenate, zip(*arc_groups, strict=True))
    return build_word_graph(word_indices, source, target, word, cost, final)


class ListedPhrase(str):
    """A line of a word list, with its "file:line" in `origin` for error messages."""

    origin: str = ""


def read_word_list(path: Path, encoding: str = "utf-8") -> list[str]:
    """Read a file with one word or phrase per line.

    Args:
        path: The file.
        encoding: Its character encoding.

    Returns:
        The non-empty lines as `ListedPhrase` strings, with whitespace normalised.

    Raises:
        InputError: If the file is unreadable, empty, a table with columns, or another type of file.
    """
    phrases: list[str] = []
    lines = read_validated_lines(path, encoding, "a word list")
    if len(lines) > 1 and all("\t" in line.strip() for _, line in lines):
        message = "This file is a table with columns, such as a lexicon. Give one word or phrase a line."
        raise InputError(format_located_message(path, None, message))
    for line_number, line in lines:
        # A spreadsheet pads a row with empty cells, and may quote the non-empty one.
        if phrase := ListedPhrase(" ".join(re.sub(r'^"([^"]*)"$', r"\1", line.strip().rstrip(",;")).split())):
            phrase.origin = f"{path}:{line_number}"
            phrases.append(phrase)
    if not phrases:
        raise InputError(format_located_message(path, None, "the word list is empty. Write one word or phrase a line."))
    return phrases


def _deduplicate_phrases(phrases: Iterable[str]) -> tuple[list[tuple[str, ...]], dict[str, str]]:
    """Return the words of each distinct phrase that is not only tags, and the first origin of each word."""
    unique_phrases: dict[tuple[str, ...], None] = {}
    origins: dict[str, str] = {}
    for phrase in phrases:
        words = tuple(unicodedata.normalize("NFC", phrase).split())
        if not all(map(is_tag, words)):
            unique_phrases[words] = None
        if isinstance(phrase, ListedPhrase):
            for word in words:
                origins.setdefault(word, phrase.origin)
    if not unique_phrases:
        raise InputError("There are no words to recognise. Give at least one word or phrase.")
    return list(unique_phrases), origins


def _build_phrase_graph(phrases: Iterable[str], repeat: bool) -> WordGraph:
    """Build a prefix tree of equally likely phrases from state 0 to state 1, with an arc back if `repeat`."""
    unique_phrases, origins = _deduplicate_phrases(phrases)
    cost = math.log(len(unique_phrases))
    word_indices: dict[str, int] = {}
    prefix_states: dict[tuple[int, int], int] = {}
    arcs: list[tuple[int, int, int, float]] = [(1, 0, EPSILON, 0.0)] if repeat else []
    for phrase in unique_phrases:
        *leading_words, last_word = (word_indices.setdefault(word, len(word_indices)) for word in phrase)
        state = 0
        for word in leading_words:
            if (state, word) not in prefix_states:
                prefix_states[state, word] = len(prefix_states) + 2
                arcs.append((state, prefix_states[state, word], word, 0.0 if state else cost))
            state = prefix_states[state, word]
        arcs.append((state, 1, last_word, 0.0 if state else cost))
    final = np.full(len(prefix_states) + 2, np.inf)
    final[1] = 0
    sources, targets, words, costs = zip(*arcs, strict=True)
    return build_word_graph(word_indices, sources, targets, words, costs, final, origins)


def word_list(phrases: Iterable[str]) -> WordGraph:
    """Build a graph that accepts exactly one of the phrases.

    Args:
        phrases: The words or phrases, which are equally likely. Duplicates count once.

    Returns:
        The graph.

    Raises:
        InputError: If `phrases` contains no words.
    """
    return _build_phrase_graph(phrases, repeat=False)


def word_loop(words: Iterable[str]) -> WordGraph:
    """Build a graph that accepts one or more of the words, in any order.

    Args:
        words: The words or phrases, which are equally likely. Duplicates count once.

    Returns:
        The graph.

    Raises:
        InputError: If `words` contains no words.
    """
    return _build_phrase_graph(words, repeat=True)


def _encode_lines(texts: Sequence[str]) -> Ints:
    """Encode `texts` as newline-terminated UTF-8 lines in a uint8 array."""
    return np.frombuffer("".join(f"{text}\n" for text in texts).encode(), np.uint8)


def write_word_graph(path: Path, graph: WordGraph) -> None:
    """Write a graph as an npz file without timestamps or origins, so that equal graphs give equal bytes.

    Args:
        path: The output file.
        graph: The graph.
    """
    arrays = {"words": _encode_lines(graph.words), **{name: getattr(graph, name) for name in _ARRAY_NAMES}}
    with replace_file(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _is_consistent(graph: WordGraph) -> bool:
    """Return whether the arc arrays have equal shapes and their indices are in range."""
    state_count = len(graph.final)
    ranges = [(graph.source, 0, state_count), (graph.target, 0, state_count), (graph.word, EPSILON, len(graph.words))]
    return state_count > 0 and all(
        values.shape == graph.cost.shape and ((low <= values) & (values < high)).all() for values, low, high in ranges
    )


def read_word_graph(path: Path) -> WordGraph:
    """Read a graph that `write_word_graph` wrote.

    Args:
        path: The npz file.

    Returns:
        The graph, without origins.

    Raises:
        InputError: If the file is unreadable, damaged or not a word graph.
    """
    try:
        with np.load(path, allow_pickle=False) as archive:
            words = archive["words"].tobytes().decode().split("\n")[:-1]
            graph = build_word_graph(words, *(archive[name] for name in _ARRAY_NAMES))
        if _is_consistent(graph):
            return graph
        reason = "the word graph is damaged"
    except OSError as error:
        reason = error.strerror or str(error)
    except ValueError, LookupError, EOFError, TypeError, zipfile.BadZipFile:
        reason = "not a word graph, or a damaged one"
    raise InputError(format_located_message(path, None, f"{reason}. Check the path, or rerun the step that wrote it."))
