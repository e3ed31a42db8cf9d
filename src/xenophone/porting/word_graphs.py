"""The word graph of a ported model: a word list or grammar, or an open-vocabulary n-gram for dictation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from xenophone.acoustic.model_directory import TEMPLATE_FILE, Model, drop_class_files, is_acyclic
from xenophone.corpora.datadir import Utterance
from xenophone.files.errors import quote_text, raise_problems
from xenophone.language.lexicon.lang import Pronouncer
from xenophone.language.open_vocabulary import build_open_vocabulary
from xenophone.language.wordgraph import WordGraph, is_tag
from xenophone.phonetics.symbols import is_subword
from xenophone.porting.training_text import update_counts

MIN_DICTIONARY_COVERAGE = 0.2  # the fraction of transcript tokens that a list must cover to count as a dictionary


def has_dictation_graph(model: Model) -> bool:
    """Return whether the word graph of `model` is an open-vocabulary n-gram, which has subword units."""
    return any(map(is_subword, model.words.words))


def has_list_or_grammar(model: Model) -> bool:
    """Return whether the word graph of `model` is a word list or a grammar, and not an n-gram or a loop."""
    if not model.words.words or has_dictation_graph(model):  # the user may have given it a threshold
        return False
    return model.reject is not None or is_acyclic(model.words)


def get_normalised_vocabulary(model: Model, graph: WordGraph) -> set[str]:
    """Return the words of `graph` without subword units, normalised as the transcripts of `model` are."""
    return set(model.lang.normalise_text(" ".join(word for word in graph.words if not is_subword(word))))


def select_list_graph(
    model: Model, list_graph: WordGraph | None, transcripts: Sequence[Sequence[str]]
) -> WordGraph | None:
    """Decide whether a ported model recognises a fixed word graph, and which.

    Args:
        model: The source model.
        list_graph: The graph of the user's word list, if there is one.
        transcripts: The words of each utterance of the target speech.

    Returns:
        `list_graph`, or else the model's list, grammar or graph with classes. None if there is no such graph, or if
        it is a dictionary: single words that cover MIN_DICTIONARY_COVERAGE of mostly multi-word transcripts.
    """
    if not (list_graph or has_list_or_grammar(model) or TEMPLATE_FILE in model.files):
        return None
    graph = list_graph or model.words
    has_single_words = is_acyclic(graph) and np.mean((graph.source == 0) & np.isfinite(graph.final[graph.target])) > 0.5
    if not has_single_words or sum(len(words) > 1 for words in transcripts) <= len(transcripts) / 2:
        return graph
    vocabulary = get_normalised_vocabulary(model, graph)
    return (
        graph
        if np.mean([word in vocabulary for words in transcripts for word in words]) < MIN_DICTIONARY_COVERAGE
        else None
    )


def attach_list_graph(model: Model, graph: WordGraph) -> Model:
    """Give a model a word list or grammar, and add its words to the lexicon so that the user can correct them.

    Args:
        model: The model to build on.
        graph: The word graph to recognise.

    Returns:
        The model with `graph` and the extended lexicon.

    Raises:
        InputError: If a word of `graph` has no pronunciation.
    """
    lang, pronouncer = model.lang, Pronouncer(model.lang)
    raise_problems(
        [
            f"{graph.origins.get(word, 'The word list')}: {quote_text(word)} has no pronunciation. "
            "Respell it, or give --lexicon or --letters."
            for word in graph.words
            if not is_tag(word) and not pronouncer.pronounce_token(word)
        ]
    )
    model = replace(model, lang=replace(lang, lexicon=lang.lexicon | pronouncer.g2p_entries))
    return model if graph is model.words else model.replace_word_graph(graph)


def attach_dictation_graph(
    model: Model,
    utterances: Iterable[Utterance],
    held_out: Sequence[Utterance] = (),
    text: Sequence[str] = (),
    words: Iterable[str] = (),
) -> Model:
    """Estimate an open-vocabulary n-gram from new text and transcripts and from those of earlier ports.

    Args:
        model: The model to build on. It retains its vocabulary, except for words that a correction has removed.
        utterances: Speech, whose transcripts replace earlier ones of the same speech.
        held_out: Speech whose transcripts the n-gram must not contain.
        text: Typed sentences.
        words: Further words for the vocabulary.

    Returns:
        The model with the n-gram as its word graph, and with the trigram counts among its files.
    """
    counts, earlier_words = update_counts(model, text, [u for u in utterances if u.words], held_out)
    removed_words = earlier_words.difference(counts.get_vocabulary(), model.lang.origins, words := list(words))
    vocabulary = [w for w in (*model.words.words, *words) if not (is_subword(w) or is_tag(w) or w in removed_words)]
    lexicon = {word: entry for word, entry in model.lang.lexicon.items() if word not in removed_words}
    lang, graph = build_open_vocabulary(
        replace(model.lang, lexicon=lexicon), counts.generate_sentences(), vocabulary, model.weights.word_penalty
    )
    files = counts.replace_in_files(drop_class_files(model.files))
    reject = model.reject if has_dictation_graph(model) else None
    return replace(model, lang=lang, words=graph, reject=reject, files=files, is_graph_replaced=False)
