import pytest

from xenophone.files.resources import CONF_DIRECTORY
from xenophone.phonetics import g2p
from xenophone.phonetics.chart import is_ipa
from xenophone.phonetics.espeak import list_espeak_languages
from xenophone.phonetics.g2p import describe_g2p_source, predict_pronunciations
from xenophone.phonetics.symbols import normalise_phone, strip_tone


def predict_first_variants(words, language):
    return [next(iter(predict_pronunciations(word, language)), ()) for word in words]


@pytest.mark.parametrize(
    ("language", "word", "phones"),
    [
        ("de", "neun", "n ɔʏ n"),
        ("de", "vier", "f iː ɐ"),
        ("de", "drei", "d ʁ aɪ"),
        ("de", "Vater", "f aː t ɐ"),
        ("de", "durch", "d ʊ ɐ ç"),
        ("de", "kurz", "k ʊ ɐ ts"),
        ("de", "Software", "s ɔ f t v ɛː ɐ"),
        ("de_DE", "Baby", "b eː b iː"),
        ("en-us", "metal", "m ɛ t ə l"),
        ("en-us", "partner", "p ɑ ɹ t n ɚ"),
        ("en", "carried", "k æ ɹ iː d"),
        ("fr", "l'", "l"),
        ("fr", "nuit", "n ɥ i"),
        ("es", "aceptar", "a θ e p t a ɾ"),
        ("it", "pezzo", "p ɛ t ts o"),
        ("cs", "hora", "ɦ o r a"),
        ("hu", "abból", "ɒ b b oː l"),
        ("ru", "землю", "zʲ e m lʲ u"),
        ("pt", "mandar", "m ɐ̃ d a ɾ"),
        ("sl", "zrak", "z r a k"),
        ("bg", "с", "s"),
        ("vi", "má", "m aː˧˥"),
    ],
)
def test_g2p_predicts_expected_phones(language, word, phones):
    assert predict_first_variants([word], language) == [tuple(phones.split())]


def test_prepositions_are_not_read_as_letter_names():
    assert predict_pronunciations("V", "cs") == [("v",), ("f",)]


def test_empty_and_overlong_words_have_no_pronunciation():
    assert predict_first_variants(["", "a" * 5000], "de") == [(), ()]


def test_g2p_restores_vowel_missing_in_older_espeak(monkeypatch):
    monkeypatch.setattr(g2p, "transcribe_to_ipa", lambda word, language: "d_ˈ??_ç")
    assert predict_first_variants(["durch"], "de") == [("d", "ʊ", "ɐ", "ç")]


def test_loanwords_use_native_phones_without_g2p_table():
    (phones,) = predict_first_variants(["weather"], "bg")
    assert len(phones) == 4 and "ð" not in phones


@pytest.mark.parametrize("language", sorted(path.stem for path in (CONF_DIRECTORY / "g2p").glob("*.txt")))
def test_g2p_output_is_subset_of_table_inventory(language):
    table = g2p._load_corrections(language)
    table_phones = {phone for variants in table.words.values() for phones in variants for phone in phones}
    predicted_phones = {
        phone for phones in predict_first_variants(["thriller", "website", "1234567"], language) for phone in phones
    }
    assert predicted_phones and all(map(is_ipa, table.phones | predicted_phones))
    assert not table.phones or table_phones | predicted_phones <= table.phones


def test_g2p_returns_valid_ipa_for_every_language():
    pronunciations = {
        code: predict_first_variants(["1234567890", "the"], code) for code in list_espeak_languages() if "-" not in code
    }
    phones = {phone for words in pronunciations.values() for word in words for phone in word}
    assert len(phones) > 100
    assert [phone for phone in phones if not is_ipa(phone) or set(phone) & set("ˈˌ()?-0123456789")] == []


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("zh", "妈 麻 马 骂"),
        ("zh-HK", "詩 史 試 時 市 事"),
        ("vi", "ma má mà mả mã mạ"),
        ("th", "ขา ข่า ข้า"),
        ("tn", "bona bòná bóná"),
        ("yue", "si1 si2"),
        ("lo", "ມາ ມ້າ ມ່າ"),
        ("my", "ကာ ကား"),
        ("yo", "ọkọ ọkọ́ ọkọ̀"),
        ("mix", "ma1 ma2 ma23"),
    ],
)
def test_words_that_differ_only_in_tone_stay_distinct(language, words):
    pronunciations = predict_first_variants(words.split(), language)
    assert len(set(pronunciations)) == len(pronunciations)
    assert len({tuple(map(strip_tone, phones)) for phones in pronunciations}) == 1


@pytest.mark.parametrize(
    ("language", "word"),
    [("ja", "漢字"), ("ja", "引き"), ("ko", "漢"), ("de", "中"), ("de", "λόγος"), ("en", "привет"), ("lg", "中")],
)
def test_another_script_is_not_read_as_letter_names_or_another_language(language, word):
    assert predict_pronunciations(word, language) == []


def test_latin_homoglyphs_in_cyrillic_word_are_read_as_cyrillic():
    assert predict_pronunciations("çĕр", "cv") == predict_pronunciations("ҫӗр", "cv") != []


@pytest.mark.parametrize(
    ("language", "word", "phones", "source"),
    [
        ("Luganda", "ekyalo", "e k j a l o", "Epitran"),
        ("mn", "шүү", "ʃ uː", "Epitran"),
        ("th", "มา", "m aː", "Epitran"),
        ("Upper Sorbian", "chcyć", "x ts ɨ tɕ", "letters"),
        ("br", "chouk", "ʃ u k", "letters"),
        ("und", "ng'aashi", "ŋ aː ʃ i", "letters"),
        ("os", "хох", "x o x", "letters"),
    ],
)
def test_fallbacks_convert_languages_without_espeak_voice(language, word, phones, source):
    assert predict_first_variants([word], language) == [tuple(phones.split())]
    assert source in describe_g2p_source(language)


def test_thai_g2p_matches_epitran():
    import epitran

    reference = epitran.Epitran("tha-Thai")
    for word in ["ภาษาไทย", "เรียน", "แมว"]:
        assert "".join(predict_first_variants([word], "th")[0]) == normalise_phone(reference.transliterate(word))
