"""Writes a model with the words of a merged lang, and with the rules for foreign words that are added later."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.acoustic.model_directory import Model
from xenophone.foreign.rules import ForeignRuleSet, format_rules
from xenophone.foreign.words import (
    RULES_FILE,
    add_foreign_lexicon,
    get_host_tag,
    open_model_files,
    read_rules_for_lang,
    read_stored_rules,
    validate_host_language,
)
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.symbols import get_language_tag

logger = logging.getLogger(__name__)


def add_foreign_words(
    model_path: Path,
    lang_directory: Path,
    output_directory: Path,
    rule_files: Sequence[Path],
    data: Path | None = None,
    prune: float = 0,
) -> None:
    """Write a copy of a model that has the words of a merged lang.

    Args:
        model_path: The model directory or exported model.
        lang_directory: The merged lang, with the model's language first.
        output_directory: The model directory to write.
        rule_files: The rules for foreign pronunciations. By default, those stored in the model. The stored rules
            of other languages are retained.
        data: A data directory from which to estimate the rules' weights.
        prune: The probability below which a rule's alternatives are removed.

    Raises:
        InputError: If an input is invalid, or the lang's host language is not the model's.
    """
    model, lang = Model.load(model_path), Lang.load(lang_directory)
    validate_host_language(model, lang)
    with open_model_files(model, model_path) as model_directory:
        all_languages = lang.languages | model.lang.languages
        stored_rules = read_stored_rules(model_directory, replace(lang, languages=all_languages))
    rules = read_rules_for_lang(rule_files, lang) if rule_files else stored_rules
    if data:
        from xenophone.corpora.shards import load_speech
        from xenophone.foreign.variants import estimate_rule_weights

        rules = estimate_rule_weights(model, lang, rules, load_speech(data, model.acoustic.frontend))
    rules = rules.prune_alternatives(prune)
    model = add_foreign_lexicon(model, lang, rules)
    rule_languages = {rule.language for rule in rules.rewrites}
    rules = ForeignRuleSet([*rules.rewrites, *(r for r in stored_rules.rewrites if r.language not in rule_languages)])
    replace(model, files={**model.files, RULES_FILE: format_rules(rules).encode()}).save(output_directory)
    variant_counts = [
        len(entry)
        for word, entry in model.lang.lexicon.items()
        if get_language_tag(word) not in ("", get_host_tag(lang))
    ]
    logger.info(
        "%s: %d foreign words with %d pronunciations.", output_directory, len(variant_counts), sum(variant_counts)
    )
