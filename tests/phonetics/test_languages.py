import pytest

from xenophone.files.errors import InputError
from xenophone.phonetics.g2p import describe_g2p_source, predict_pronunciations
from xenophone.phonetics.languages import resolve_language_tag
from xenophone.phonetics.spelling import normalise_text

NAMES = {
    "de": ["deu", "ger", "German", "de_DE.UTF-8"],
    "sv": ["sv-SE"],
    "pa": ["pa-IN", "Punjabi"],
    "cmn": ["zh", "zh-CN", "zh-Hant-TW", "Mandarin"],
    "yue": ["zh-HK", "zh-Hant-HK", "Cantonese"],
    "en-us": ["en-Latn-US", "eng-US", "American English"],
    "sw": ["swh"],
    "lg": ["lug", "Luganda", "ganda"],
    "fy-nl": ["fy-NL"],
    "hsb": ["upper  sorbian"],
    "cnh": ["Hakha Chin"],
    "aiw": ["Aari"],
    "qaa": ["qaa"],
}


@pytest.mark.parametrize(("code", "names"), NAMES.items())
def test_codes_tags_and_names_resolve_to_same_tag(code, names):
    assert {resolve_language_tag(name) for name in [code, *names]} == {code}


def test_misspelled_name_error_suggests_nearest_name():
    with pytest.raises(InputError, match="Slovenian is sl"):
        resolve_language_tag("Slovenain")


@pytest.mark.parametrize(
    ("name", "candidates"),
    [
        ("Ga", r"gaa \(Ga\), ga \(Irish\)"),
        ("Dan", "dnj.*Danish"),
        ("Mon", "mnw.*Mongolian"),
        ("Tonga", "(?=.*toi)(?=.*tog)"),
    ],
)
def test_ambiguous_name_lists_candidates(name, candidates):
    for resolve in (resolve_language_tag, lambda name: normalise_text("3", name)):
        with pytest.raises(InputError, match=candidates):
            resolve(name)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[("ga", "ga"), ("GA", "ga"), ("dan", "da"), ("De", "de"), ("Ewe", "ee"), ("Aka-Bo", "akm")],
        *[("az-Cyrl", "az-cyrl"), ("az-Latn-AZ", "az"), ("pa-Arab", "pa-arab"), ("pa_PK", "pa-arab")],
        *[("sr-Latn", "sr-latn"), ("sr_RS@latin", "sr-latn"), ("zh-Latn-pinyin", "cmn-latn-pinyin")],
        *[("es-AR", "es-419"), ("en-CA", "en-us"), ("de-CH", "de-ch"), ("ar-arz", "arz")],
        *[("en-US-fonipa", "en-us-fonipa"), ("und-fonxsamp", "und-fonxsamp"), ("de-x-berlin", "de")],
    ],
)
def test_subtags_and_case_select_language(name, expected):
    assert resolve_language_tag(name) == resolve_language_tag(expected) == expected


def test_unknown_subtag_is_rejected():
    with pytest.raises(InputError, match='Unknown subtag "latin"'):
        resolve_language_tag("sr-Latin")


def test_script_subtag_selects_rules_and_number_words():
    assert predict_pronunciations("китаб", "az-Cyrl") == predict_pronunciations("китаб", "aze-Cyrl-AZ") != []
    assert predict_pronunciations("پانی", "pa-Arab")[0][0] == "p"
    assert predict_pronunciations("qazaq", "kk-Latn")[0][0] == "q"
    assert "eSpeak" not in describe_g2p_source("pa-Arab") and "Epitran" not in describe_g2p_source("pa-Arab")
    assert (normalise_text("2", "sr-Latn"), normalise_text("2", "sr"), normalise_text("2", "German")) == (
        ["dva"],
        ["два"],
        ["zwei"],
    )
