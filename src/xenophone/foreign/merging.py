"""Merges foreign phones into host phones, by IPA symbol or by acoustic distance."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xenophone.acoustic.model_directory import SUMMARY_FILE, Model
from xenophone.corpora.shards import Speech
from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text
from xenophone.foreign.words import get_host_tag
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.entropy import EntropyDistances, compute_entropy_distances, list_candidates
from xenophone.phone_maps.phone_map import PhoneMap, write_phone_map
from xenophone.phonetics.symbols import get_language_tag, normalise_phone, set_language_tag, strip_language_tag
from xenophone.training.corpus import TrainingCorpus

logger = logging.getLogger(__name__)


def list_foreign_phones(lang: Lang) -> list[str]:
    """List the phones that are tagged with a language other than the host's.

    Args:
        lang: A merged lang with tagged phones.

    Returns:
        The phones, sorted.

    Raises:
        InputError: If there are none.
    """
    if phones := [phone for phone in lang.phones if get_language_tag(phone) not in ("", get_host_tag(lang))]:
        return phones
    raise InputError("There are no foreign phones. Use a lang from utils/merge_langs.py --tag-phones true.")


def compute_foreign_distances(model: Model, speech: Speech, combinations: int = 12) -> EntropyDistances:
    """Measure the distance from each foreign phone to the host phones and their combinations.

    Args:
        model: A model that has both sets of phones.
        speech: Transcribed speech with foreign words.
        combinations: The number of combinations of host phones to add as candidates.

    Returns:
        The distances.

    Raises:
        InputError: If the model has no foreign phones.
    """
    foreign_phones = list_foreign_phones(model.lang)
    candidates = list_candidates([p for p in model.lang.phones if p not in foreign_phones], model.lang, combinations)
    return compute_entropy_distances(
        model.acoustic, TrainingCorpus.from_speech(speech, model.lang), {p: p for p in foreign_phones}, candidates
    )


def write_distances(path: Path, distances: EntropyDistances) -> None:
    """Write distances as JSON, rounded to five decimals.

    Args:
        path: The output file.
        distances: The distances.
    """
    stored = {
        "phones": distances.phones,
        "candidates": distances.candidates,
        "values": distances.values.round(5),
        "counts": distances.counts,
        "length": distances.total_phone_count,
    }
    write_text(path, json.dumps(stored, ensure_ascii=False, default=np.ndarray.tolist) + "\n")


def read_distances(path: Path) -> EntropyDistances:
    """Read the distances that `write_distances` wrote.

    Args:
        path: The JSON file.

    Returns:
        The distances.

    Raises:
        InputError: If the file is unreadable or is not a table of distances.
    """
    try:
        stored = json.loads(read_text(path))
        phones, candidates = stored["phones"], [tuple(candidate) for candidate in stored["candidates"]]
        values = np.array(stored["values"], float).reshape(len(phones), len(candidates))
        return EntropyDistances(phones, candidates, values, np.array(stored["counts"]), stored["length"])
    except ValueError, LookupError, TypeError:
        raise InputError(
            format_located_message(path, None, "not a table of distances. Write it with steps/phone_distances.py.")
        ) from None


def build_same_symbol_map(lang: Lang, equivalent_symbols: Sequence[str] = ()) -> PhoneMap:
    """Map each foreign phone to the phone with its symbol in the first language that has one, starting with the host.

    Args:
        lang: A merged lang with tagged phones.
        equivalent_symbols: IPA symbols that count as one.

    Returns:
        The map of the phones that change.

    Raises:
        InputError: If the lang has no foreign phones.
    """
    phones, equivalent_phones = set(lang.phones), [normalise_phone(symbol) for symbol in equivalent_symbols]

    def find_first_phone(phone: str) -> str:
        symbols = [phone, *equivalent_phones] if strip_language_tag(phone) in equivalent_phones else [phone]
        return next(
            target
            for tag in lang.languages
            for symbol in symbols
            if (target := set_language_tag(symbol, tag)) in phones
        )

    return PhoneMap.from_weights(
        {phone: {(target,): 1.0} for phone in list_foreign_phones(lang) if (target := find_first_phone(phone)) != phone}
    )


def build_threshold_map(distances: EntropyDistances, threshold: float) -> PhoneMap:
    """Map each foreign phone to its nearest candidate, if that is near enough.

    Args:
        distances: The distances from foreign phones to candidates.
        threshold: The distance below which a phone is merged.

    Returns:
        The map of the merged phones, with each distance as a note.
    """
    nearest = {phone: distances.rank_candidates(phone)[0] for phone in distances.phones}
    merged = {phone: (candidate, distance) for phone, (candidate, distance) in nearest.items() if distance < threshold}
    notes = {phone: f"at {distance:.3f}" for phone, (_, distance) in merged.items()}
    return PhoneMap.from_weights({phone: {candidate: 1.0} for phone, (candidate, _) in merged.items()}, notes)


def merge_phones(
    source_directory: Path,
    output_directory: Path,
    distances_path: Path | None,
    threshold: float,
    equivalent_symbols: Sequence[str] = (),
) -> None:
    """Write a lang or a model with merged phones, and the map as merged_phones.tsv.

    Args:
        source_directory: A lang directory or a model directory. Of a model, only the lexicon changes.
        output_directory: The directory to write.
        distances_path: A file from `write_distances`, or None to merge by symbol.
        threshold: The distance below which a phone is merged.
        equivalent_symbols: IPA symbols that count as one, when merging by symbol.

    Raises:
        InputError: If there are no foreign phones, or the distances are invalid or name a phone that the lang does not
            have.
    """
    lang = Lang.load(source_directory)
    phone_map = (
        build_threshold_map(read_distances(distances_path), threshold)
        if distances_path
        else build_same_symbol_map(lang, equivalent_symbols)
    )
    if distances_path and (
        missing_phones := {p for row in phone_map.replacements.values() for p in row[0].phones} - set(lang.phones)
    ):
        message = (
            f"{source_directory} has no phone {min(missing_phones)}. "
            "Use the model that the distances were measured with."
        )
        raise InputError(format_located_message(distances_path, None, message))
    merged = phone_map.map_lang(lang)
    (replace(Model.load(source_directory), lang=merged) if (source_directory / SUMMARY_FILE).exists() else merged).save(
        output_directory
    )
    write_phone_map(output_directory / "merged_phones.tsv", phone_map)
    logger.info(
        "%s: %d of %d foreign phones merged.",
        output_directory,
        len(phone_map.replacements),
        len(list_foreign_phones(lang)),
    )
