import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import espeakng_loader
import pytest

from xenophone.files.errors import InputError
from xenophone.phonetics import espeak


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("de_DE", "de"),
        ("DE", "de"),
        ("de_DE.UTF-8", "de"),
        ("en-US", "en-us"),
        ("fr_FR", "fr"),
        ("pt_BR", "pt-br"),
    ],
)
def test_resolve_espeak_language_accepts_tags_and_locales(code, expected):
    assert espeak.resolve_espeak_language(code) == expected


@pytest.mark.parametrize("code", ["", "klingonese", "../de", "Ga"])
def test_unknown_language_error_names_the_code(code):
    with pytest.raises(InputError, match=f'Unknown language "{code}"'):
        espeak.resolve_espeak_language(code)


def test_transcription_includes_all_clauses_and_language_switches():
    assert espeak.transcribe_to_ipa("Haus. Haus,\0 Haus", "de") == "h_ˈaʊ_s h_ˈaʊ_s h_ˈaʊ_s"
    assert espeak.transcribe_to_ipa("Software", "de").startswith("(en)")
    assert espeak.list_named_phonemes("Software", "de") == []
    assert espeak.list_named_phonemes("think", "en")[0] == ("T", "θ")


def test_threads_do_not_mix_languages():
    languages = ["de", "fr", "en"] * 30
    expected = [espeak.transcribe_to_ipa("nation", language) for language in languages]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda language: espeak.transcribe_to_ipa("nation", language), languages)) == expected


def test_reset_engine_makes_synthesis_deterministic():
    def synthesise_after_reset():
        with espeak.reset_engine(3):
            return espeak.synthesise_speech("sechs Fische", "de", "f2")

    expected = synthesise_after_reset()
    espeak.synthesise_speech("something else", "en", "m3", 300)
    assert synthesise_after_reset() == expected
    assert len(expected) > espeak.SAMPLE_RATE


def test_espeak_loads_data_from_long_path_with_spaces(tmp_path):
    data_directory = tmp_path / ("long name " * 20) / "espeak-ng-data"
    shutil.copytree(espeakng_loader.get_data_path(), data_directory, ignore=shutil.ignore_patterns("[!e]*_dict"))
    program = (
        "import sys, espeakng_loader; espeakng_loader.get_data_path = lambda: sys.argv[1]\n"
        "from xenophone.phonetics.espeak import transcribe_to_ipa; print(ascii(transcribe_to_ipa('ten', 'en')))"
    )
    process = subprocess.run(
        [sys.executable, "-c", program, data_directory], capture_output=True, text=True, check=True
    )
    assert process.stdout.strip() == ascii("t_ˈɛ_n")
