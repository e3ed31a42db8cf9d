"""File input and output for porting."""

from pathlib import Path

from xenophone.acoustic.model_directory import Model
from xenophone.files.text import read_head
from xenophone.language import lm_text
from xenophone.language.lexicon.lang import Lang
from xenophone.language.word_source import WordSource
from xenophone.phone_maps.phone_map import read_phone_map
from xenophone.phonetics.user_tables import validate_file_type
from xenophone.porting.phone_mapping import port_model
from xenophone.porting.settings import PortingSettings


def port_with_map_file(
    model_path: Path,
    lang_directory: Path,
    map_path: Path,
    output_directory: Path,
    word_source: WordSource,
    settings: PortingSettings,
) -> None:
    """Port a model through the phone map in a file, and save the new model.

    Args:
        model_path: The source model.
        lang_directory: The target language.
        map_path: The map from the target's phones to the source's.
        output_directory: The new model directory.
        word_source: The new model's word graph; by default, a loop over the lexicon.
        settings: How the map's alternatives are combined.

    Raises:
        InputError: If an input is invalid, or the map does not fit the model and the lang.
    """
    model, lang = Model.load(model_path), Lang.load(lang_directory)
    accepts_any_phone = model.acoustic.scorer.describes_phones
    phone_map = read_phone_map(map_path, None if accepts_any_phone else model.acoustic.phones, lang.phones)
    if accepts_any_phone:
        model = model.extend_phone_set(
            phone for row in phone_map.replacements.values() for choice in row for phone in choice.phones
        )
    port_model(model, lang, phone_map, settings, word_source.read_graph(lang.language), bool(word_source.grammar)).save(
        output_directory
    )


def read_sentences(path: Path, encoding: str) -> list[str]:
    """Read the sentences of a text.

    Args:
        path: The text file.
        encoding: Its character encoding.

    Returns:
        Each sentence, with its words joined by spaces.

    Raises:
        InputError: If `path` is unreadable, or is another type of file.
    """
    validate_file_type(read_head(path), path, "a text")
    return [" ".join(words) for words in lm_text.read_sentences(path, encoding=encoding)]
