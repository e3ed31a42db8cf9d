"""Word graph constraints for multilingual models: one language per utterance, and penalties for short words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from xenophone.files.errors import InputError, quote_text, raise_problems
from xenophone.language.constraint_settings import Constraints
from xenophone.language.jsgf.acceptor import FINAL_STATE, START_STATE, Arc, remove_dead_ends, to_word_graph
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import WordGraph, is_tag
from xenophone.phonetics.symbols import (
    UNKNOWN_WORD,
    get_language_tag,
    is_non_speech_token,
    normalise_word,
    set_language_tag,
    strip_language_tag,
)

SWITCH_TAG = "{switch}"


def constrained(graph: WordGraph, lang: Lang, settings: Constraints) -> WordGraph:
    """Apply language restrictions and word penalties to a graph.

    Args:
        graph: The word graph.
        lang: The model's lang, which gives the languages and the pronunciations.
        settings: The constraints.

    Returns:
        The constrained graph.

    Raises:
        InputError: If a penalty is malformed or matches no word, or if the graph cannot be restricted to the languages.
    """
    if settings.one_language or settings.languages:
        graph = restrict_to_one_language(graph, lang, settings.languages)
    costs = dict.fromkeys(graph.words, 0.0)
    if settings.short_penalty:
        for word, variants in lang.pronounce(word for word in graph.words if not is_tag(word)).items():
            if phone_count := min(len(variant.phones) for variant in variants):
                costs[word] = settings.short_penalty / phone_count
    for entry in settings.penalties:
        penalised_key, cost = _parse_penalty(entry)
        if not (
            matching_words := [
                word
                for word in graph.words
                if penalised_key in (normalise_word(word), normalise_word(strip_language_tag(word)))
            ]
        ):
            raise InputError(
                f"The penalty {quote_text(entry)} names no word that can be recognised. Check its spelling."
            )
        costs |= {word: costs[word] + cost for word in matching_words}
    return add_word_costs(graph, costs)


def _parse_penalty(entry: str) -> tuple[str, float]:
    """Return the word key and the cost in an entry such as un@fr=2.5."""
    word, _, cost = entry.rpartition("=")
    try:
        if word and math.isfinite(float(cost)):
            return normalise_word(word), float(cost)
    except ValueError:
        pass
    raise InputError(f"Cannot read the penalty {quote_text(entry)}. Write a word and its cost, such as un@fr=2.5.")


def add_word_costs(graph: WordGraph, costs: Mapping[str, float]) -> WordGraph:
    """Add a cost to every arc of some words.

    Args:
        graph: The word graph.
        costs: The cost to add for each word, as -ln p.

    Returns:
        A graph with the new costs.
    """
    extra_costs = np.array([*(costs.get(word, 0.0) for word in graph.words), 0.0], np.float32)
    return replace(graph, cost=graph.cost + extra_costs[graph.word])


def restrict_to_one_language(graph: WordGraph, lang: Lang, languages: Sequence[str] = ()) -> WordGraph:
    """Build a graph with one copy of `graph` per language, each with only that language's words.

    A {switch} tag leads into every copy.

    Args:
        graph: The word graph.
        lang: The model's lang.
        languages: The tags of the allowed languages. By default, all of `lang`.

    Returns:
        The restricted graph, or `graph` itself if `lang` is not a merged lang.

    Raises:
        InputError: If a tag is unknown, if no sentence remains, or if `languages` is empty and a word occurs only in
            mixed-language sentences.
    """
    model_tags, tags = list(lang.languages) or [lang.language], list(dict.fromkeys(map(normalise_word, languages)))
    if unknown_tags := [tag for tag in tags if tag not in model_tags]:
        raise InputError(
            f"The model has no language {quote_text(unknown_tags[0])}. Use one of {', '.join(model_tags)}."
        )
    if not lang.languages:
        return graph
    tags, state_count = tags or model_tags, len(graph.final)
    start_states = {tag: 2 + index * state_count for index, tag in enumerate(tags)}
    columns = [column.tolist() for column in (graph.source, graph.target, graph.word, graph.cost)]
    arcs, origins = [], dict[str, str]()
    for tag, start in start_states.items():
        tagged_words = [_tag_word_for_language(word, tag, tags, lang) for word in graph.words]
        origins |= {
            new_word: graph.origins.get(old_word, "")
            for old_word, new_word in zip(graph.words, tagged_words, strict=True)
            if new_word
        }
        arcs.append(Arc(START_STATE, start, "", 0.0))
        arcs += [
            Arc(start + state, FINAL_STATE, "", cost)
            for state, cost in enumerate(graph.final.tolist())
            if cost < math.inf
        ]
        for source, target, index, cost in zip(*columns, strict=True):
            if (word := tagged_words[index] if index >= 0 else "") is not None:
                copy_offsets = start_states.values() if word == SWITCH_TAG else [start]
                arcs += [Arc(start + source, offset + target, word, cost) for offset in copy_offsets]
    restricted_graph = to_word_graph(remove_dead_ends(arcs), origins)
    if not languages:
        _validate_no_words_removed(graph, restricted_graph)
    if all(map(is_tag, restricted_graph.words)):
        raise InputError(f"No sentence lies wholly in {' or '.join(tags)}. Check the words' language tags.")
    return replace(
        restricted_graph, origins={word: origin for word, origin in restricted_graph.origins.items() if origin}
    )


def _tag_word_for_language(word: str, tag: str, tags: Sequence[str], lang: Lang) -> str | None:
    """Return `word` with the language tag `tag`, or None if it belongs to another language.

    An untagged word belongs to the languages whose lexicon has it, or to all if none has.
    """
    if is_tag(word) or is_non_speech_token(word) or word == UNKNOWN_WORD:
        return word
    if get_language_tag(word):
        return word if normalise_word(get_language_tag(word)) == tag else None
    lexicon_tags = [
        other_tag for other_tag in tags if set_language_tag(normalise_word(word), other_tag) in lang.lexicon
    ]
    return set_language_tag(word, tag) if tag in (lexicon_tags or tags) else None


def _validate_no_words_removed(graph: WordGraph, restricted_graph: WordGraph) -> None:
    """Raise InputError for each word of `graph` that `restricted_graph` does not have."""
    retained_words = {*restricted_graph.words, *map(strip_language_tag, restricted_graph.words)}
    removed_words = {graph.words[index] for index in np.unique(graph.word[graph.word >= 0])} - retained_words
    hint = f"is only in sentences that mix languages. Write {SWITCH_TAG} before each change, or allow mixing."
    raise_problems(
        [f"{graph.origins.get(w, 'The words')}: {quote_text(w)} {hint}" for w in sorted(removed_words) if not is_tag(w)]
    )
