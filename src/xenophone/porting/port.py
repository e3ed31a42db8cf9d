"""Ports a model to a new language from a word list, text, or speech with or without transcripts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from xenophone.acoustic.model_directory import READING_FILE, Model
from xenophone.acoustic.rewrites import Rewrites
from xenophone.alignment.aligner import Aligner
from xenophone.alignment.channel_selection import select_utterance_channels
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.errors import InputError
from xenophone.language.lexicon.coverage import warn_about_unused_sources
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources
from xenophone.language.wordgraph import word_list
from xenophone.porting.long_utterances import split_long_utterances
from xenophone.porting.pronunciation import replace_lang
from xenophone.porting.replacement_warnings import warn_about_lang, warn_about_ngram, warn_about_word_list
from xenophone.porting.stored_reading import read_corpus_for_port
from xenophone.porting.target_speech import Reporter, adapt_to_target_speech
from xenophone.porting.word_graphs import attach_dictation_graph, attach_list_graph, select_list_graph
from xenophone.training.adaptation import AdaptationData, can_adapt

logger = logging.getLogger(__name__)


def port_to_language(
    model: Model,
    sources: PronunciationSources,
    words: Sequence[str] = (),
    text: Sequence[str] = (),
    data: Path | None = None,
    reading: ReaderSettings | None = None,
    report: Reporter = logger.info,
) -> Model:
    """Make a model of a language. It can pronounce any later word of that language, and can be ported again.

    Args:
        model: The source model. In the same language, the new model builds on its acoustic model, lexicon and text.
        sources: The language, lexicon and table of letters.
        words: A word list, or further vocabulary if there is `text` or the list is a dictionary of `data`.
        text: Sentences, for a dictation model.
        data: A corpus, or a directory of untranscribed recordings.
        reading: How to read `data`. Options with their default value are taken from the model's last port.
        report: Receives each line of the report.

    Returns:
        The new model.

    Raises:
        InputError: If `words`, `text` and `data` are all empty, no language is known, or an input is unreadable.
    """
    if not (words or text or data):
        raise InputError("Give the language's words, text or speech, with --words, --text or --data.")
    # A lexicon or letters alone describe a new language, unless the model has been ported to it already.
    has_trained_phones = not (
        model.acoustic.scorer.describes_phones or isinstance(model.acoustic.unit_mapper, Rewrites)
    )
    is_new_language = bool(has_trained_phones and sources and not (sources.language and model.lang.language))
    lang = build_lang_from_sources(sources, None if is_new_language else model.lang)
    if not (sources or lang.language or lang.lexicon or lang.letters):
        raise InputError("The model has no language yet. Give --language, --lexicon or --letters.")
    utterances, reading_options = (
        read_corpus_for_port(model, data, reading or ReaderSettings(), lang) if data else ([], b"")
    )
    transcripts = [utterance.words for utterance in utterances if utterance.words]
    source_model = model
    tokens = list(chain(*map(str.split, words), *transcripts, *map(str.split, text)))
    warn_about_unused_sources(lang, sources, tokens)
    model = replace_lang(model, lang, tokens, is_new_language)
    warn_about_lang(source_model, model, bool(sources.language))
    attach_graph = None
    if not text and (list_graph := select_list_graph(model, word_list(words) if words else None, transcripts)):
        if transcripts:
            report("The model recognises its list or grammar. To transcribe sentences, give its words with --text.")
        list_model = attach_list_graph(model, list_graph)
        if words:
            warn_about_word_list(model, list_model)
        model = list_model
    elif text or transcripts:
        warn_about_ngram(model)
        attach_graph = partial(attach_dictation_graph, text=text, words=[*lang.user_entries, *words])
    if reading_options:
        model = replace(model, files={**model.files, READING_FILE: reading_options})
    if transcripts and can_adapt(model, has_transcripts=True):
        utterances = select_utterance_channels(Aligner.build(model), utterances)
        return adapt_to_target_speech(
            model,
            AdaptationData.from_utterances(model, split_long_utterances(model, utterances)),
            report=report,
            attach_graph=attach_graph,
        )
    model = attach_graph(model, utterances) if attach_graph else model
    if utterances and can_adapt(model, has_transcripts=False):
        return adapt_to_target_speech(model, AdaptationData.from_utterances(model, utterances), report=report)
    if utterances:
        speech_type = "speech" if transcripts else "untranscribed speech"
        report(f"This type of model cannot learn from {speech_type}, so its acoustic model is unchanged.")
    return model
