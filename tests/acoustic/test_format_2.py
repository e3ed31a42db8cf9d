"""Models that release 0.2.0 (5da825d) wrote from synthetic speech, and the words that it recognised with them.

Never regenerate these files: they represent the models that users hold. A file that was identical to the package's
`world` is not stored twice. If `world` changes, copy its earlier files into the fixtures first.
"""

import json
import shutil
from pathlib import Path

import pytest

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.language.trigram_counts import SENTENCES_FILE, TrigramCounts

FIXTURE_DIRECTORY = Path(__file__).with_name("format_2")
AUDIO_DIRECTORY = Path(__file__).with_name("format_1")
EXPECTED_WORDS = json.loads((FIXTURE_DIRECTORY / "expected_words.json").read_bytes())
PRIVATE_SENTENCE = "zacharias zählt eins und zwei"  # in the text of all but "adapted"


@pytest.fixture
def copy_model(tmp_path):
    """Copy a fixture, complete it with the files that it shares with `world`, and return its path."""

    def copy(name):
        if (FIXTURE_DIRECTORY / name).is_file():
            return Path(shutil.copy(FIXTURE_DIRECTORY / name, tmp_path))
        directory = shutil.copytree(FIXTURE_DIRECTORY / name, tmp_path / name)
        for file_name in json.loads((directory / "model.json").read_bytes())["files"]:
            if not (directory / file_name).exists():
                shutil.copy(WORLD_MODEL_DIRECTORY / file_name, directory)
        return directory

    return copy


def transcribe_fixtures(path, audio_names):
    results = xenophone.load(path).transcribe_each([AUDIO_DIRECTORY / name for name in audio_names])
    return {name: result.text for name, result in zip(audio_names, results, strict=True)}


@pytest.mark.parametrize("name", EXPECTED_WORDS)
def test_model_recognises_the_same_words_also_when_saved_again(name, copy_model, tmp_path):
    path, expected = copy_model(name), EXPECTED_WORDS[name]
    assert transcribe_fixtures(path, expected) == expected
    xenophone.load(path).save(tmp_path / "saved")
    assert not (tmp_path / "saved" / SENTENCES_FILE).exists()
    assert transcribe_fixtures(tmp_path / "saved", expected) == expected


@pytest.mark.parametrize("name", ["mixtures", "ported", "word_list", "adapted"])
def test_model_opens_with_all_its_files_and_settings(name, copy_model):
    directory = copy_model(name)
    summary, model = json.loads((directory / "model.json").read_bytes()), Model.load(directory)
    component_files = {"acoustic.npz", "words.npz", "lang.json", "lexicon.tsv", *["timing.npz"] * bool(model.timing)}
    assert model.files == {file: (directory / file).read_bytes() for file in summary["files"].keys() - component_files}
    assert model.reject == summary["reject"] and model.lang.language == "de"
    assert all(getattr(model.weights, key) == summary[key] for key in ("lm_weight", "word_penalty", "beam"))


@pytest.mark.parametrize("name", ["mixtures", "exported.xen", "ported", "word_list"])
def test_port_builds_on_the_stored_sentences(name, copy_model):
    model = xenophone.load(copy_model(name)).port(text=["guten tag"]).model
    sentences = {" ".join(words) for words in TrigramCounts.from_files(model.files).generate_sentences()}
    assert len(sentences) == 5 and sentences >= {PRIVATE_SENTENCE, "guten tag"}


def test_model_recognises_the_same_words_without_its_sentences_file(copy_model):
    directory = copy_model("mixtures")
    (directory / SENTENCES_FILE).unlink()
    assert transcribe_fixtures(directory, EXPECTED_WORDS["mixtures"]) == EXPECTED_WORDS["mixtures"]


def test_export_of_a_word_list_model_drops_the_text_that_it_inherited(copy_model, tmp_path):
    model = Model.load(copy_model("word_list"))
    model.export(tmp_path / "list.xen")
    exported = Model.load(tmp_path / "list.xen")
    assert "zacharias" in model.lang.lexicon and SENTENCES_FILE not in exported.files
    assert set(exported.lang.lexicon) == set(model.words.words)
