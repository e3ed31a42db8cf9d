"""Measurements of stored models, lang directories, data directories and phone maps, for the tables of a recipe."""

from pathlib import Path

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.corpora.shards import load_speech
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.phone_map import read_phone_map
from xenophone.reporting.training_overlap import TrainingOverlap, format_overlap_footnote, format_overlap_symbols


def count_gaussians(model_path: Path) -> tuple[int, int]:
    """Count the tied states and Gaussians of a mixture model.

    Args:
        model_path: A model directory or an exported model.

    Returns:
        The number of tied states and the number of Gaussians.
    """
    mixtures = get_mixtures(Model.load(model_path).acoustic)
    return mixtures.state_count, len(mixtures.weights)


def read_lang(lang_directory: Path) -> tuple[list[str], dict[str, list[tuple[str, ...]]]]:
    """Read the phone set and the lexicon of a lang directory.

    Args:
        lang_directory: A lang directory or a model directory.

    Returns:
        The sorted speech phones, and each word's pronunciations as tuples of phones.
    """
    lang = Lang.load(lang_directory)
    return lang.phones, {word: [variant.phones for variant in variants] for word, variants in lang.lexicon.items()}


def measure_speech_minutes(data_directory: Path) -> float:
    """Measure the duration of a data directory.

    Args:
        data_directory: A data directory with features.

    Returns:
        The duration of its feature frames in minutes.
    """
    speech = load_speech(data_directory)
    return float(speech.frame_counts.sum()) * speech.frontend.shift / speech.frontend.rate / 60


def measure_symbol_agreement(phone_map_path: Path) -> float:
    """Measure how often a phone map pairs equal IPA symbols.

    Args:
        phone_map_path: A phone map, as steps/map_phones.py writes one.

    Returns:
        The fraction (0 to 1) of its phones whose best choice is the same symbol, ignoring language tags.
    """
    return read_phone_map(phone_map_path).compute_same_symbol_fraction()


def describe_training_overlap(model_directory: Path, *data_directories: Path) -> tuple[str, str]:
    """Describe whether a pretrained model trained on the languages or speakers of some test sets.

    Args:
        model_directory: A model directory, or a decode directory that the model wrote.
        data_directories: The test sets.

    Returns:
        The symbols († and ‡) to append to a row's label, and their footnote. Both may be empty.
    """
    overlap = [TrainingOverlap.from_directories(model_directory, *data_directories)]
    return format_overlap_symbols(overlap), format_overlap_footnote(overlap)
