"""The flags that select the word graph to recognise, shared by several commands."""

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from xenophone.commands.options.pronunciation import add_pronunciation_options, get_pronunciation_sources
from xenophone.commands.step import Step
from xenophone.files.errors import InputError
from xenophone.language.constraint_settings import Constraints
from xenophone.language.word_source import WordSource

if TYPE_CHECKING:
    from xenophone.acoustic.model_directory import Model


def add_word_options(step: Step) -> None:
    """Declare --lm, --grammar, --words, --loop and --encoding on `step`."""
    step.input("--lm", "an ARPA n-gram")
    step.input("--grammar", "a JSGF grammar")
    step.input("--words", "one word or phrase per line; a recording holds one of them")
    step.input("--loop", "one word or phrase per line; a recording holds any sequence of them")
    step.option("--encoding", "utf-8", "the character encoding of that file")


def get_word_source(args: Namespace) -> WordSource:
    """Return the word source that the flags of `add_word_options` select in `args`."""
    return WordSource(args.lm, args.grammar, args.words, args.loop, args.encoding)


def add_recognition_options(step: Step, include_constraints: bool = True) -> None:
    """Declare the flags of a command that recognises or exports: word graph, pronunciations, noises and threshold.

    Args:
        step: The command line to add them to.
        include_constraints: Declare the flags of Constraints too. If false, the caller sets `args.constraints`.
    """
    add_word_options(step)
    add_pronunciation_options(step, include_encoding=False)
    if include_constraints:
        step.settings("constraints", Constraints)
    step.option("--noises", False, "let an utterance begin and end with a noise or a hesitation")
    help_text = "give no words below this confidence, from 0 to 1; -1: the model's, or 0.5 for a list or a grammar"
    step.option("--reject", -1.0, help_text)


def load_recognition_model(args: Namespace, phones: bool = False) -> Model:
    """Load the model `args.model`, and apply the flags of `add_recognition_options` to it.

    Args:
        args: The parsed command line.
        phones: Recognise a phone loop in place of words.

    Returns:
        The model with the requested pronunciations, word graph, constraints and rejection threshold.

    Raises:
        InputError: If an input is invalid, or `phones` is combined with a word graph.
    """
    from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model
    from xenophone.language.constraints import constrained
    from xenophone.language.lexicon.coverage import warn_about_unused_sources
    from xenophone.language.noise_tokens import add_noise_loops
    from xenophone.porting.pronunciation import apply_pronunciation_sources
    from xenophone.recognition.rejection import get_rejection_threshold

    model = apply_pronunciation_sources(Model.load(args.model), sources := get_pronunciation_sources(args))
    graph = get_word_source(args).read_graph(model.lang.language)
    if phones and graph:
        raise InputError("A loop of phones has no words. Leave out the n-gram, grammar or list.")
    if graph := EMPTY_WORD_GRAPH if phones else graph:
        model = model.replace_word_graph(graph, is_grammar=bool(args.grammar))
    warn_about_unused_sources(model.lang, sources, model.words.words)
    threshold = get_rejection_threshold(model if args.reject == -1 else replace(model, reject=args.reject))
    graph = constrained(model.words, model.lang, args.constraints)
    return replace(model, words=add_noise_loops(graph) if args.noises else graph, reject=threshold)
