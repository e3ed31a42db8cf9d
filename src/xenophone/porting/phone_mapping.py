"""Makes a model of one language, or of several, recognise another through a phone map."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model, SearchWeights
from xenophone.acoustic.rewrites import Rewrites
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import WordGraph, word_loop
from xenophone.phone_maps.ipa import build_ipa_map, count_source_phones, report_distant_phones
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.distance import split_phone
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.porting.common_words import build_sample_lang
from xenophone.porting.pooling import build_pooled_model
from xenophone.porting.settings import PortingSettings

logger = logging.getLogger(__name__)

# A ported model discriminates phones less well, and would delete words under the weights of its source.
# These were tuned on development languages, and are for scores that are log probabilities.
PORTED_MODEL_WEIGHTS = SearchWeights(lm_weight=0.7, word_penalty=0.5)


def port_with_ipa_map(model: Model, lang: Lang, examples: Iterable[str] = ()) -> Model | None:
    """Port a model without speech, mapping each target phone to the source phones that are nearest in IPA features.

    Args:
        model: The source model.
        lang: The target language.
        examples: Words of the target language, which supply its phones and their contexts.

    Returns:
        The ported model, with no word graph; or None if no word has a pronunciation.
    """
    if not (sample_lang := build_sample_lang(lang, examples)).phones:
        return None
    inventory = count_source_phones(model)
    phone_map = build_ipa_map(sample_lang.phones, inventory, "weighted")
    report_distant_phones(phone_map, inventory)
    method = "mixtures" if isinstance(model.acoustic.scorer, Mixtures) else "variants"
    return replace(port_model(model, sample_lang, phone_map, PortingSettings(method), EMPTY_WORD_GRAPH), lang=lang)


def port_model(
    model: Model,
    lang: Lang,
    phone_map: PhoneMap,
    settings: PortingSettings | None = None,
    words: WordGraph | None = None,
    is_grammar: bool = False,
) -> Model:
    """Port a model to another language through a phone map.

    Args:
        model: The source model.
        lang: The target language.
        phone_map: The source phones of every phone of `lang`.
        settings: How the map's alternatives are combined; by default, pooled as mixtures.
        words: The new model's word graph; by default, a loop over the lexicon.
        is_grammar: Whether `words` comes from a grammar.

    Returns:
        The ported model.

    Raises:
        InputError: If the map deletes every phone, or alternatives are to be pooled in a model without Gaussians.
    """
    settings, source, weights = settings or PortingSettings(), model.acoustic, model.weights
    choices = {phone: phone_map.replacements[phone] for phone in lang.phones}
    if not any(choice.phones for choice in chain(*choices.values())):
        raise InputError("No word has a phone that the model can decode. Check the words, and the map if there is one.")
    timing, accepts_any_phone = model.timing, source.scorer.describes_phones
    if settings.alternatives == "mixtures" and any(len(options) > 1 for options in choices.values()):
        if not isinstance(source.scorer, Mixtures):
            raise InputError("Only Gaussian mixtures can pool a phone's alternatives. Give --alternatives variants.")
        split_map = PhoneMap.from_weights({phone: {split_phone(phone): 1.0} for phone in phone_map.split_phones})
        acoustic = build_pooled_model(source, split_map.map_lang(lang), phone_map, settings)
        acoustic, method_description = (
            replace(acoustic, unit_mapper=_build_identity_rewrites(phone_map, lang.phones)),
            "pooling similar phones",
        )
    elif accepts_any_phone and all(options == [((phone,), 1.0)] for phone, options in choices.items()):
        acoustic, method_description = source, "their phonological features"
    elif not accepts_any_phone and all(
        len(options) == 1 and len(options[0].phones) == 1 for options in choices.values()
    ):
        acoustic, method_description = (
            _rename_phones(source, {phone: phone_map.get_best_replacement(phone)[0] for phone in choices}),
            "renaming phones",
        )
    else:
        acoustic, method_description = (
            replace(source, unit_mapper=Rewrites(choices)),
            "rewriting words in the model's phones",
        )
        timing = timing and replace(timing, unit_mapper=acoustic.unit_mapper)
    if not accepts_any_phone:
        lm_weight = round(PORTED_MODEL_WEIGHTS.lm_weight / source.scorer.scale, 3)
        weights = replace(weights, lm_weight=lm_weight, word_penalty=PORTED_MODEL_WEIGHTS.word_penalty)
    if not settings.keep_guesses:
        lang = replace(lang, lexicon=lang.user_entries)
    logger.info(
        "Ported the model to %d phones of %s, by %s.",
        len(choices),
        lang.language or "the new language",
        method_description,
    )
    ported = Model(acoustic, lang, weights=weights, timing=timing, files=model.select_acoustic_files())
    return ported.replace_word_graph(
        words or (word_loop(lang.lexicon) if lang.lexicon else EMPTY_WORD_GRAPH), is_grammar
    )


def _rename_phones(source: AcousticModel, substitutes: dict[str, str]) -> AcousticModel:
    """Rename phones, so that each target triphone gets the states of the source triphone that it maps to."""
    phone_indices = np.array([source.phone_indices[phone] for phone in (*NON_SPEECH, *substitutes.values())])
    tree = source.tree.remap_phones(phone_indices)
    return replace(
        source, phones=(*NON_SPEECH, *substitutes), tree=tree, unit_mapper=Rewrites.create_identity(substitutes)
    )


def _build_identity_rewrites(phone_map: PhoneMap, phones: Sequence[str]) -> Rewrites:
    """Rewrite each phone as itself or as its segments, and delete it with the probability that the map does."""
    weights: dict[str, dict[tuple[str, ...], float]] = {}
    split_phones = phone_map.split_phones.intersection(phones)
    for phone in sorted({*phones, *chain(*map(split_phone, split_phones))} - split_phones):
        row = weights[phone] = {}
        for replacement, weight in phone_map.replacements[phone]:
            units = (phone,) if replacement else ()
            row[units] = row.get(units, 0) + weight
    return PhoneMap.from_weights(weights).add_split_phones(sorted(split_phones)).to_rewrites()
