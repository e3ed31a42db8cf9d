"""Writes the phone map from a lang directory to a model, by any of the methods."""

import logging
from dataclasses import replace
from pathlib import Path

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.shards import load_speech
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.confusions import build_confusion_map, count_confusions
from xenophone.phone_maps.ipa import build_ipa_map, count_source_phones, report_distant_phones
from xenophone.phone_maps.phone_map import read_phone_map, write_phone_map

logger = logging.getLogger(__name__)


def map_phones(
    model_directory: Path,
    lang_directory: Path,
    output_path: Path,
    method: str,
    choices: str,
    data_directory: Path | None = None,
    expert_path: Path | None = None,
    matrix_path: Path | None = None,
) -> None:
    """Build a phone map and write it to a file.

    Args:
        model_directory: The source model.
        lang_directory: The target language's lang directory.
        output_path: The phone map to write.
        method: `ipa`, `confusion` or `entropy`.
        choices: `one`, `sequences` or `weighted`, as for `build_ipa_map`.
        data_directory: Transcribed target speech, which every method but `ipa` requires.
        expert_path: A partial map. It overrides the IPA and entropy maps, and decides the phones that have tied or no
            confusions.
        matrix_path: Where the `confusion` method writes its counts.

    Raises:
        InputError: If `method` requires `data_directory` and it is None, or an input is invalid.
    """
    model, lang = Model.load(model_directory), Lang.load(lang_directory)
    model = model.extend_phone_set(lang.phones if model.acoustic.scorer.describes_phones else ())
    inventory = count_source_phones(model)
    phone_map = build_ipa_map(lang.phones, inventory, choices)
    if method != "ipa":
        if data_directory is None:
            raise InputError(f"--method {method} needs speech. Name a transcribed data directory with --data.")
        speech = load_speech(data_directory, model.acoustic.frontend)
    if method == "entropy":
        from xenophone.phone_maps.entropy import build_entropy_map

        phone_map = phone_map.apply_overrides(build_entropy_map(model, lang, speech))
    if expert_path:
        expert_map = read_phone_map(expert_path, inventory)
        if unused_phones := sorted(expert_map.replacements.keys() - phone_map.replacements.keys()):
            logger.warning("%s maps %s, which no word of %s has.", expert_path, " ".join(unused_phones), lang_directory)
        phone_map = phone_map.apply_overrides(
            replace(expert_map, notes=dict.fromkeys(expert_map.replacements, "by the expert"))
        )
    if method == "confusion":
        confusions = count_confusions(model, lang, speech)
        phone_map = build_confusion_map(confusions, phone_map, choices == "weighted")
        if matrix_path:
            confusions.write(matrix_path)
    report_distant_phones(phone_map, inventory)
    write_phone_map(output_path, phone_map, [f"From {lang.language or 'a lexicon'}, by the {method} method."])
    percentage = 100 * phone_map.compute_same_symbol_fraction()
    logger.info(
        "%s: %d phones, %.0f %% of them to the same symbol.", output_path, len(phone_map.replacements), percentage
    )
