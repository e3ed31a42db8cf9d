import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.alphabets import (
    CommonAlphabet,
    build_common_lang,
    count_vowels,
    read_inventories,
    reduce_phone,
)


@pytest.mark.parametrize(
    ("phone", "expected"), [("ˈa", "a"), ("aː", "a a"), ("aɪ", "a ɪ"), ("ɛ̃", "ɛ̃"), ("ts", "ts"), ("oː@de", "o@de o@de")]
)
def test_reduce_phone_splits_vowels_and_drops_stress(phone, expected):
    assert reduce_phone(phone) == tuple(expected.split())


def test_alphabet_reports_vowel_count_and_sharing_factor(tmp_path):
    (tmp_path / "phones.txt").write_text("de a a: aɪ g\nes a ˈa\nes ɡ\n", encoding="utf-8")
    detailed = CommonAlphabet(read_inventories(tmp_path / "phones.txt"))
    assert (count_vowels(detailed.phones), detailed.sharing_factor) == (4, 7 / 5)
    assert (detailed.to_reduced().phones, detailed.to_reduced().sharing_factor) == ({"a", "ɪ", "ɡ"}, 5 / 3)
    (tmp_path / "phones.txt").write_text("de a\nfr 9\n")
    with pytest.raises(InputError, match='phones.txt:2: "9"'):
        read_inventories(tmp_path / "phones.txt")


def test_bundled_inventories_include_all_paper_languages():
    assert len(read_inventories(CONF_DIRECTORY / "alphabets/inventories.txt")) == 7 + 8


def test_separate_words_use_tagged_phones_and_g2p_uses_shared_phones():
    def build_lang(language, **words):
        return Lang(language, {word: [Pronunciation(tuple(phones.split()))] for word, phones in words.items()})

    langs = [build_lang("de", neun="n ɔʏ n", nah="n aː"), build_lang("fr", neuf="n œ f", âne="a n")]
    merged = build_common_lang(langs, reduce=True, separate_words=["neun@de", "neuf@fr"])
    pronunciations = merged.pronounce(["neun@de", "neuf@fr", "nah@de", "âne@fr", "ahn@de"])
    assert [" ".join(variants[0].phones) for variants in pronunciations.values()][:4] == [
        "n@de-own ɔʏ@de-own n@de-own",
        "n@fr-own œ@fr-own f@fr-own",
        "n a a",
        "a n",
    ]
    assert pronunciations["ahn@de"][0].phones[-3:] == ("a", "a", "n")
    with pytest.raises(InputError, match="tag from de, fr"):
        build_common_lang(langs, reduce=True, separate_words=["neun"])
