"""Warns when a port replaces something of the source model where the user may have expected an addition."""

import logging

from xenophone.acoustic.model_directory import Model
from xenophone.files.errors import quote_text
from xenophone.language.trigram_counts import TRAINING_TEXT_FILES
from xenophone.language.wordgraph import is_tag
from xenophone.porting.word_graphs import has_dictation_graph, has_list_or_grammar

logger = logging.getLogger(__name__)

MAX_EXAMPLE_COUNT = 5  # words or spellings that a warning quotes


def warn_about_word_list(model: Model, new_model: Model) -> None:
    """Warn if the word list of `new_model` ends the dictation of `model`, or omits words of its list."""
    if model.words.words and not has_list_or_grammar(model):
        logger.warning(
            "The new model recognises only the word list, and no longer transcribes sentences. "
            "To add the words to the source model instead, give them as text (--text)."
        )
    elif dropped_words := sorted(set(model.words.words).difference(new_model.words.words)):
        logger.warning(
            "The word list replaces the model's list or grammar, so the new model no longer recognises %s. "
            "To add words, give the earlier list and the new words together.",
            _format_examples([word for word in dropped_words if not is_tag(word)] or dropped_words),
        )


def warn_about_ngram(model: Model) -> None:
    """Warn if a new n-gram ends the word list of `model`, or cannot build on the text of its n-gram."""
    if not model.words.words or (
        any(name in model.files for name in TRAINING_TEXT_FILES) and has_dictation_graph(model)
    ):
        return
    if has_list_or_grammar(model):
        logger.warning(
            "The new model transcribes any sentence. It knows the words of the model's list or grammar, "
            "but no longer rejects other speech."
        )
    else:
        logger.warning(
            "The source model stores no counts of its text, so the new n-gram replaces its n-gram and retains only "
            "the vocabulary. To build on the earlier text, give it again as text (--text)."
        )


def warn_about_lang(model: Model, new_model: Model, is_language_given: bool) -> None:
    """Warn if the lang of `new_model` discards the words or the letters of `model`."""
    if model.words.words and not new_model.words.words:
        if not is_language_given or has_dictation_graph(model):
            logger.warning(
                "This is a port to another language, so the new model no longer has the source model's words and text."
                "%s",
                f" To retain them, give the language as {model.lang.language}." * bool(model.lang.language),
            )
        return
    warn_about_letters(model, new_model)


def warn_about_letters(model: Model, new_model: Model) -> None:
    """Warn if the table of letters of `new_model` omits spellings of the table of `model`."""
    old_spellings, new_spellings = ({rule[0] for rule in m.lang.letters.get("", ())} for m in (model, new_model))
    if new_spellings and (dropped_spellings := sorted(old_spellings - new_spellings)):
        logger.warning(
            "The table of letters replaces the model's table, which also had %s. To add letters, give the whole table.",
            _format_examples(dropped_spellings),
        )


def _format_examples(items: list[str]) -> str:
    omitted_count = len(items) - MAX_EXAMPLE_COUNT
    return ", ".join(map(quote_text, items[:MAX_EXAMPLE_COUNT])) + f" and {omitted_count} more" * (omitted_count > 0)
