"""Applies a user's language, lexicon or table of letters to any type of model."""

import logging
from collections.abc import Iterable
from dataclasses import replace

from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model
from xenophone.acoustic.rewrites import Rewrites
from xenophone.language.lexicon.lang import Lang
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources
from xenophone.phonetics.symbols import NON_SPEECH, strip_tone

logger = logging.getLogger(__name__)


def apply_pronunciation_sources(model: Model, sources: PronunciationSources) -> Model:
    """Make a model pronounce words from the given sources.

    Args:
        model: The model to build on.
        sources: The language, lexicon and table of letters.

    Returns:
        The model with the new lang, as `replace_lang` gives it; or `model` itself if `sources` is empty.

    Raises:
        InputError: If the language is unknown, or a file is unreadable or invalid.
    """
    if not sources:
        return model
    new_model = replace_lang(model, build_lang_from_sources(sources, model.lang))
    if model.lang.letters and new_model.lang.language == model.lang.language:
        from xenophone.porting.replacement_warnings import warn_about_letters

        warn_about_letters(model, new_model)
    return new_model


def replace_lang(model: Model, lang: Lang, examples: Iterable[str] = (), is_new_language: bool = False) -> Model:
    """Give a model another lang, and prepare its acoustic model for any word of that lang.

    Args:
        model: The model to build on.
        lang: The new lang.
        examples: Words of `lang`, which supply phone contexts if a Gaussian mixture model has to be ported.
        is_new_language: Treat `lang` as another language even if its code does not show that.

    Returns:
        The model with `lang`. For another language, its word graph, threshold and training text are dropped.
    """
    model_lang = model.lang
    if is_new_language := is_new_language or (
        lang.language != model_lang.language and bool(model_lang.language or not model_lang.lexicon)
    ):
        model = replace(model, words=EMPTY_WORD_GRAPH, reject=None, files=model.select_acoustic_files())
    if model.acoustic.scorer.describes_phones:
        if is_new_language:  # a phone map was for the previous language
            timing = model.timing and replace(model.timing, unit_mapper=None)
            model = replace(model, acoustic=replace(model.acoustic, unit_mapper=None), timing=timing)
        return replace(model, lang=replace(lang, fixed_phones=False))
    if is_new_language:
        from xenophone.porting.phone_mapping import port_with_ipa_map

        if ported := port_with_ipa_map(model, lang, examples):
            return ported
    return _substitute_missing_phones(
        replace(model, lang=lang), allow_any_phone=is_new_language or lang.letters != model_lang.letters
    )


def _substitute_missing_phones(model: Model, allow_any_phone: bool) -> Model:
    """Decode each phone that is missing from the model as the nearest one, under its original name in the output."""
    acoustic, lang = model.acoustic, model.lang
    lang_phones = {*lang.phones, *(phone for rules in lang.letters.values() for rule in rules for phone in rule[1])}
    missing_phones = sorted(
        phone for phone in lang_phones - acoustic.lexicon_phones if strip_tone(phone) not in acoustic.phones
    )
    if not missing_phones and not allow_any_phone:
        return model
    rewrites = (
        acoustic.unit_mapper
        if isinstance(acoustic.unit_mapper, Rewrites)
        else Rewrites.create_identity(acoustic.phones[len(NON_SPEECH) :])
    )
    unit_mapper = rewrites.extend_phone_set(missing_phones)
    substitutes = {
        phone: unit_mapper.map_phones([phone])[0][0] for phone in missing_phones if phone in unit_mapper.rules
    }
    if substitutes:
        description = ", ".join(f"{phone} as {' '.join(phones)}" for phone, phones in substitutes.items())
        logger.info("Some phones are missing from the model, which decodes %s.", description)
    if acoustic.unit_mapper and not isinstance(acoustic.unit_mapper, Rewrites):  # polyphones, which must be retained
        from xenophone.phone_maps.phone_map import PhoneMap

        return replace(
            model, lang=PhoneMap.from_weights({p: {units: 1.0} for p, units in substitutes.items()}).map_lang(lang)
        )
    return replace(model, acoustic=replace(acoustic, unit_mapper=unit_mapper))
