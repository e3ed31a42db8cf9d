import random

import pytest

from xenophone.acoustic.rewrites import MAX_VARIANT_COUNT, Rewrites
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.ipa import build_ipa_map, report_distant_phones
from xenophone.phone_maps.phone_map import PhoneMap, read_phone_map, write_phone_map

ENGLISH = ["i", "ɪ", "ɛ", "æ", "ɑ", "ɔ", "ʊ", "u", "ə", "aɪ", "p", "t", "k", "ɡ", "f", "s", "ʃ", "h", "n", "l", "ɹ"]


def read_map_text(tmp_path, text, *arguments):
    path = tmp_path / "map.tsv"
    path.write_text(text, encoding="utf-8")
    return read_phone_map(path, *arguments)


def test_phone_map_round_trips_through_file(tmp_path):
    rng = random.Random(0)
    for _ in range(20):
        weights = {
            phone: {tuple(rng.choices(ENGLISH, k=rng.randrange(3))): rng.uniform(0.1, 9) for _ in range(3)}
            for phone in ["a", "ɪ", "x", "øː"]
        }
        expected = PhoneMap.from_weights(weights, {"x": "a note"}).add_split_phones(["aɪ"])
        write_phone_map(tmp_path / "map.tsv", expected)
        actual = read_phone_map(tmp_path / "map.tsv", ENGLISH)
        assert (actual.split_phones, actual.notes["x"]) == ({"aɪ"}, "a note")
        for phone in weights:
            assert dict(actual.replacements[phone]) == pytest.approx(dict(expected.replacements[phone]), abs=2e-3)


def test_read_phone_map_accepts_bom_quotes_and_decimal_comma(tmp_path):
    phone_map = read_map_text(tmp_path, '\ufeffe: ɛ 0,25 # long\r\n\r\n"eː"\t"ɛ ɪ"\t0.75\ng  g\nʔ -\n', ENGLISH)
    assert phone_map.replacements == {"eː": [(("ɛ", "ɪ"), 0.75), (("ɛ",), 0.25)], "ɡ": [(("ɡ",), 1)], "ʔ": [((), 1)]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x ç", "not a phone of the model. Nearest: ʃ"),
        ("x S", "not an IPA phone"),
        ("x", "write 1 to 8 phones"),
        ("x k -1", "not a positive number"),
        ("x k 1e999", "not a positive number"),
        ("x k 0.5.1", "not a positive number"),
        ("x k\nx h 0.3", "other lines of x have weights"),
        ("x parts", "only line of a diphthong"),
        ("ɣ k", "No word has this line's ɣ. No line maps x"),
    ],
)
def test_invalid_line_error_includes_line_number(tmp_path, line, message):
    with pytest.raises(InputError, match=f"map.tsv:3: .*{message}"):
        read_map_text(tmp_path, f"# a map\na ɑ\n{line}\n", ENGLISH, ["a", "x"])


def test_rewrites_return_bounded_number_of_likeliest_sequences():
    rewrites = Rewrites({"a": [(("ɑ",), 0.6), (("æ", "ə"), 0.3), ((), 0.1)]})
    assert dict(rewrites.map_phones(["t", "a"])) == pytest.approx({("t", "ɑ"): 1, ("t", "æ", "ə"): 0.5, ("t",): 1 / 6})
    assert all(sequence for sequence, _ in rewrites.map_phones(["a"]))
    assert len(rewrites.map_phones(["a"] * 200)) == MAX_VARIANT_COUNT


def test_mapped_lang_maps_later_g2p_pronunciations():
    lang = Lang("de", {"ach": [Pronunciation(("a", "x"))], "da": [Pronunciation(("d", "a"))]})
    mapped = PhoneMap.from_weights({"x": {("k",): 3, ("h",): 1}, "a": {("ɑ",): 1}}).map_lang(lang)
    assert [variant.phones for variant in mapped.lexicon["ach"]] == [("ɑ", "k"), ("ɑ", "h")]
    assert mapped.pronounce(["dach"])["dach"][0].phones == ("d", "ɑ", "k")


def test_ipa_map_supports_one_sequences_and_weighted_choices():
    phones = ["t", "eː", "ts"]
    one, sequences, weighted = (build_ipa_map(phones, ENGLISH, choices) for choices in ("one", "sequences", "weighted"))
    assert (
        one.get_best_replacement("t"),
        len(one.get_best_replacement("ts")),
        sequences.get_best_replacement("ts"),
    ) == (("t",), 1, ("t", "s"))
    assert one.compute_same_symbol_fraction() == pytest.approx(1 / 3)
    assert weighted.split_phones == {"ts"}
    assert {("ɪ",), ("ɛ",)} <= dict(weighted.replacements["eː"]).keys()


def test_ipa_map_weights_languages_by_phone_count():
    weights = dict(
        build_ipa_map(["a"], {"a@cs": 900, "a@fr": 100, "a@it": 9, "k@it": 900}, "weighted").replacements["a"]
    )
    assert weights == pytest.approx({("a@cs",): 4 / 9, ("a@fr",): 4 / 9, ("a@it",): 1 / 9})


def test_distant_phone_is_reported(caplog):
    phone_map = build_ipa_map(["t", "ǃ", "ts"], ENGLISH)
    assert report_distant_phones(phone_map, ENGLISH) == ["ǃ"]
    assert "ǃ (as " in caplog.text
