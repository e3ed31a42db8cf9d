import pytest

from xenophone.files.errors import InputError
from xenophone.phonetics import g2p
from xenophone.phonetics.phone_sets import UnknownSymbolError, detect_phone_set, load_phone_set


@pytest.mark.parametrize(
    ("name", "text", "phones"),
    [
        ("sampa-de", "ts v aI", "ts v aɪ"),
        ("sampa-de", "t s v aI", "t s v aɪ"),
        ("sampa-de", "Q'aUf#ha:.b=npfOYr6", "ʔ aʊ f h aː b n̩ pf ɔʏ ʁ ɐ"),
        ("sampa-de", '" g e:6 . t', "ɡ eːɐ t"),
        ("sampa-en", '"r@Ud%weIze@', "ɹ əʊ d w eɪ z ɛə"),
        ("sampa-fr", "Re~a~o~9~E/", "ʁ ɛ̃ ɑ̃ ɔ̃ œ̃ e"),
        ("sampa-es", "perropero", "p e r o p e ɾ o"),
        ("sampa-hu", "Od':A:t'", "ɒ ɟː aː c"),
        ("sampa-sk", "t_S i_^a l=: J\\", "tʃ i̯a l̩ː ɟ"),
        ("sampa-sl", "v O: U", "ʋ ɔː u̯"),
        ("sampa-it", "fattSarro", "f a tʃː a rː o"),
        ("sampa-cs", "t Q\\ o_u P\\", "t r̝̥ oʊ r̝"),
        ("sampa-pt", "6~ r R", "ɐ̃ ɾ ʁ"),
        ("sampa-ar", "s`a?\\X\\", "sˤ a ʕ ħ"),
        ("X-SAMPA", "t_hr\\`t_s{~C", "tʰ ɻ ts æ̃ ç"),
        ("arpabet", "AH0 B AH1 V ER0 ER2 ch", "ə b ʌ v ɚ ɝ tʃ"),
        ("ipa", "/ˈt͡svaɪ.gə/", "ts v aɪ ɡ ə"),
        ("ipa", "tʰ th c\u0327 a: aj ɛ̃@fr", "tʰ th ç aː aj ɛ̃@fr"),
    ],
)
def test_parse_pronunciation_converts_to_ipa(name, text, phones):
    assert load_phone_set(name).parse_pronunciation(text) == tuple(phones.split())


@pytest.mark.parametrize("language", ["de", "en", "fr", "es", "hu", "sk", "sl", "it", "cs", "pt", "ar"])
@pytest.mark.parametrize("name", ["sampa", "xsampa"])
def test_inventories_round_trip_through_phone_sets(name, language):
    phone_set = load_phone_set(name, language)
    phones = tuple(sorted(g2p._load_corrections(language).phones))
    assert phone_set.parse_pronunciation(phone_set.format_phones(phones)) == phones


def test_format_phones_prefers_language_specific_symbols():
    assert load_phone_set("sampa", "de_DE").format_phones(["ʁ", "ɔʏ", "aː", "ç", "ʔ"]) == "R OY a: C ?"
    assert load_phone_set("arpabet").format_phones(["ʁ", "iː", "ts"]) == "R IY T S"


@pytest.mark.parametrize(("name", "text"), [("arpabet", "K AX9"), ("arpabet", "KT"), ("ipa", "a S"), ("xsampa", "a :")])
def test_parse_pronunciation_rejects_unknown_symbols(name, text):
    with pytest.raises(UnknownSymbolError):
        load_phone_set(name).parse_pronunciation(text)


@pytest.mark.parametrize(
    ("symbols", "name"),
    [("Z UW1", "arpabet"), ("hh ah l ow", "arpabet"), ("t yː ɐ", "ipa"), ("t y: 6", None), ("E S T", None)],
)
def test_detect_phone_set_accepts_only_unambiguous_symbols(symbols, name):
    assert detect_phone_set(symbols.split()) == name


def test_load_phone_set_reads_user_table(tmp_path):
    table = tmp_path / "mine.txt"
    table.write_text("# mine\ninclude xsampa\nsch ʃ\n", encoding="utf-8")
    assert load_phone_set(str(table)).parse_pronunciation("scha:") == ("ʃ", "aː")
    with pytest.raises(InputError, match="sampa-xx.*sampa-de"):
        load_phone_set("sampa", "xx")
