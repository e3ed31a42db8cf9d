import random

import pytest

from xenophone.phonetics.spelling import normalise_text


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (
            "de_DE",
            "„Fu\u0308r 63\u00a0€“, z.B. [spk]E-Mail!",
            "für dreiundsechzig euro zum beispiel [spk] e mail",
        ),
        (
            "DE",
            "Am 3. Mai 1984: 1.000,5",
            "am dritten mai neunzehnhundertvierundachtzig eintausend komma fünf",
        ),
        ("fr", "Qu’il aime l'eau aujourd'hui, le 2e", "qu' il aime l' eau aujourd'hui le deuxième"),
        ("it", "Dell'acqua, un po'", "dell' acqua un po"),
        ("en-us", "'Don't' pay $1,000 on the 2nd", "don't pay one thousand dollars on the second"),
        ("en", "<s> 007 <UNK> -5% </s>", "zero zero seven <unk> minus five percent"),
        ("de", "Der Thriller@en, 6@fr.", "der thriller@en six@fr"),
        ("cs", "25 let", "dvacet pět let"),
        ("hi", "नमस्ते, दुनिया।", "नमस्ते दुनिया"),
        ("tr", "IŞIK İyi [NOISE]", "ışık iyi [noise]"),
        ("ca", "Col·legi, coŀlegi", "col·legi col·legi"),
        ("hy", "Ինչո՞ւ։", "ինչու"),
        ("he", '"צה"ל" צה״ל', 'צה"ל צה"ל'),
        ("mix", "‘Ka'an’ ma' ma ma1 ma˥ ka:n", "ka'an ma' ma ma1 ma˥ ka:n"),
        ("en", "note:this", "note this"),
        ("pt-br", "16", "dezesseis"),
        ("pt", "16", "dezasseis"),
        ("fr-be", "72 à 14:30", "septante deux à quatorze heures trente"),
        ("kok", "12", "12"),
        ("am", "2", "ሁለት"),
        ("cmn", "12 ma3", "十二 ma3"),
        ("sv", "3,5", "tre komma fem"),
        ("de", "5,99 € um 14:30 Uhr, 9:00", "fünf euro neunundneunzig um vierzehn uhr dreißig neun uhr"),
        ("fi", "2,50 €", "kaksi euroa viisikymmentä"),
        ("en", "$5.09 at 9:05, 101 or 3:1", "five dollars nine at nine oh five one hundred and one or three one"),
        ("en", "$2.5 1,00,000", "two point five dollars one hundred thousand"),
        ("xx", "Ab 12", "ab 12"),
        ("de", "… – ?!", ""),
        ("en", "hi 👨\u200d👩\u200d👧 \u200c", "hi"),
        ("fa", "می\u200cروم", "می\u200cروم"),
    ],
)
def test_normalise_text_returns_expected_words(language, text, expected):
    assert normalise_text(text, language) == expected.split()


def test_overlong_number_is_verbalised_digit_by_digit():
    assert normalise_text("7" * 5000, "en") == ["seven"] * 5000


@pytest.mark.parametrize("language", ["de", "en", "fr", "es", "it", "pt", "nl", "cs", "sk", "sl", "hu", "ru", "ar"])
def test_normalise_text_is_idempotent(language):
    generator = random.Random(0)
    fragments = [*"aÉßl0159.,'’-%€º   ", "er", "[spk]", "\u0308"]
    for _ in range(300):
        words = normalise_text("".join(generator.choices(fragments, k=12)), language)
        assert normalise_text(" ".join(words), language) == words
