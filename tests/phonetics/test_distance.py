import csv
import importlib.util
import random
from pathlib import Path

import pytest

from xenophone.phonetics.chart import get_phone_features, is_ipa, load_ipa_chart
from xenophone.phonetics.distance import (
    compute_phone_distance,
    find_nearest_phones,
    is_vowel,
    project_phone,
    split_phone,
)

ENGLISH = "ɑ æ ʌ ə ɔ aʊ aɪ ɛ ɝ eɪ ɪ i oʊ ɔɪ ʊ u p b t d k ɡ tʃ dʒ f v θ ð s z ʃ ʒ h m n ŋ l ɹ w j"
GERMAN = "ɪ ɛ a ɔ ʊ ʏ œ iː eː aː oː uː yː øː aɪ aʊ ɔʏ ə ɐ p b t d k ɡ pf ts f v s z ʃ ç j x h m n ŋ l ʁ"


@pytest.mark.parametrize(
    ("inventory", "pairs"),
    [
        (ENGLISH, "ʁ>ɹ r>ɹ iː>i uː>u eː>eɪ oː>oʊ ɔʏ>ɔɪ aː>ɑ ɐ>ə ç>ʃ x>h pf>f ɛː>ɛ n̩>n tʲ>t ɲ>n r̝>ʒ β>b"),
        (GERMAN, "ɹ>ʁ ɾ>ʁ i>iː u>uː y>yː eɪ>eː oʊ>oː ɔɪ>ɔʏ æ>ɛ w>v ʒ>ʃ ɑ̃>a ɛ̃>ɛ tʰ>t ʋ>v ɦ>h ɫ>l aj>aɪ"),
    ],
    ids=["English", "German"],
)
def test_nearest_phone_matches_textbook_substitute(inventory, pairs):
    expected = dict(pair.split(">") for pair in pairs.split())
    assert {phone: find_nearest_phones(phone, inventory.split())[0][0] for phone in expected} == expected


def test_vowel_length_costs_less_than_vowel_quality():
    assert 0 < compute_phone_distance("iː", "i") < compute_phone_distance("iː", "ɪ") < compute_phone_distance("iː", "a")
    assert compute_phone_distance("iː", "a") < compute_phone_distance("iː", "s")


def test_distance_is_symmetric_and_zero_only_for_the_same_phone():
    generator = random.Random(0)
    letters, diacritics = list(load_ipa_chart().letters), ["", "", *load_ipa_chart().diacritics]

    def draw_phone():
        return "".join(generator.choices(letters, k=generator.randint(1, 3))) + generator.choice(diacritics)

    for first, second in ((draw_phone(), draw_phone()) for _ in range(2000)):
        assert is_ipa(first)
        assert compute_phone_distance(first, second) == pytest.approx(compute_phone_distance(second, first))
        assert (compute_phone_distance(first, second) == 0) == (split_phone(first) == split_phone(second))


def test_distance_ignores_language_tags_and_unicode_aliases():
    assert (
        compute_phone_distance("a@de", "a@fr")
        == compute_phone_distance("g", "ɡ")
        == compute_phone_distance("ç", "c\u0327")
        == 0
    )
    assert find_nearest_phones("a@fr", ["sil", "a@de", "a@fr"], 5) == [("a@fr", 0), ("a@de", 0)]
    assert find_nearest_phones("sil", ["s", "sil"]) == [("sil", 0)]


def test_split_phone_keeps_diacritics_with_their_segment():
    assert split_phone("tʃʲ@ru") == ("t", "ʃʲ")
    assert split_phone("ɐ̃ʊ̃") == ("ɐ̃", "ʊ̃")
    assert [split_phone(phone) for phone in ("aː", "ç", "ⁿd", "sil")] == [("aː",), ("ç",), ("ⁿd",), ("sil",)]
    assert is_vowel("aɪ") and not is_vowel("n̩") and not is_vowel("sil")


def test_project_phone_splits_phone_without_close_match():
    assert project_phone("ts", frozenset(ENGLISH.split())) == ("t", "s")
    assert project_phone("aɪ", frozenset("aeiou")) == ("a", "i")
    assert project_phone("oʊ", frozenset(GERMAN.split())) == ("oː",)


def test_chart_features_match_panphon():
    package = importlib.util.find_spec("panphon")
    if package is None:
        pytest.skip("PanPhon is not installed")
    with (Path(package.origin).parent / "data" / "ipa_all.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["ipa"] in load_ipa_chart().letters]
    assert len(rows) > 90
    for row in rows:
        (segment,) = get_phone_features(row["ipa"])
        assert (segment.manner == "vowel") == (row["syl"] == "+"), row["ipa"]
        assert (segment.manner == "nasal") == (row["nas"] == "+"), row["ipa"]
        assert ("voiced" in segment.features) == (row["voi"] == "+") or row["ipa"] == "ɦ", row["ipa"]
