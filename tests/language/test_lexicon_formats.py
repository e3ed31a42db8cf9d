import random
import unicodedata

import pytest

from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.formats import read_lexicon


@pytest.fixture
def read_content(tmp_path):
    def read_content(content, name="lexicon.txt", phone_set="sampa", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_lexicon(tmp_path / name, phone_set=phone_set, language="de", **options).lexicon

    return read_content


def format_pronunciations(lexicon):
    return {word: [" ".join(variant.phones) for variant in variants] for word, variants in lexicon.items()}


PLAIN_LEXICON = "Tür t y: 6\nja j a:\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN_LEXICON,
        "\ufeff" + PLAIN_LEXICON,
        PLAIN_LEXICON.replace("\n", "\r\n\r\n").rstrip(),
        PLAIN_LEXICON.replace(" ", "\u00a0"),
        PLAIN_LEXICON.encode("utf-16"),
        unicodedata.normalize("NFD", PLAIN_LEXICON),
        "Tür\tty:6\nja\tja:\n",
        "Tür t y: 6\nja ja:\n",
    ],
)
def test_encoding_and_whitespace_variants_are_read(read_content, content):
    assert format_pronunciations(read_content(content)) == {"tür": ["t yː ɐ"], "ja": ["j aː"]}


def test_legacy_encoding_needs_encoding_setting(read_content):
    with pytest.raises(InputError, match="lexicon.txt:1: byte 0xfc.*encoding"):
        read_content(b"T\xfcr t y: 6")
    assert format_pronunciations(read_content(b"T\xfcr t y: 6", encoding="iso-8859-1")) == {"tür": ["t yː ɐ"]}


def test_digit_phones_are_not_probabilities(read_content):
    assert format_pronunciations(read_content("öffnen 9 f n @ n\neux 2")) == {"öffnen": ["œ f n ə n"], "eux": ["ø"]}
    assert read_content("öffnen 0.5 9 f n @ n", "lexiconp.txt") == {"öffnen": [Pronunciation(tuple("œfnən"), 0.5)]}
    assert format_pronunciations(read_content("öffnen\t9 f n @ n\neux\t1\t2", format="mfa")) == {
        "öffnen": ["œ f n ə n"],
        "eux": ["ø"],
    }


@pytest.mark.parametrize("phone_set", ["sampa", "auto"])
def test_undeclared_probabilities_are_rejected(read_content, phone_set):
    with pytest.raises(InputError, match="lexicon_format"):
        read_content("ja 0.5 j a:", phone_set=phone_set)


def test_all_invalid_probabilities_are_listed(read_content):
    with pytest.raises(InputError, match=r'(?s):1: "ja".*"0.0".*:2: "nein".*"nan".*:3: "gut".*"1.5"'):
        read_content("ja 0.0 j a:\nnein nan n aI n\ngut 1.5 g u: t", "lexiconp.txt")


def test_mfa_rows_may_differ_in_column_count(read_content):
    assert read_content("ja\t0.99\t0.1\t1.0\t1.3\tj aː\nja\t0.5\tj a\n<unk>\tspn", "german.dict", "auto") == {
        "ja": [Pronunciation(("j", "aː"), 0.99, 0.1), Pronunciation(("j", "a"), 0.5)],
        "<unk>": [Pronunciation(("spn",))],
    }


def test_cmu_variants_are_read_in_any_order(read_content):
    lines = [";;; a comment", "zoo Z UW1", "live L IH1 V", "live(2) L AY1 V # adjective", "live(3) L IH2 V"]
    for seed in range(5):
        random.Random(seed).shuffle(lines)
        lexicon = format_pronunciations(read_content("\n".join(lines), "cmudict.dict", "auto"))
        assert sorted(lexicon) == ["live", "zoo"] and sorted(lexicon["live"]) == ["l aɪ v", "l ɪ v"]


def test_empty_entry_reserved_word_and_unknown_phone_are_reported(read_content):
    text = "zoo Z UW1\nlive L IH1 V\nhmm\n<eps> SIL\nzed Z EHH D"
    with pytest.raises(InputError, match=r'(?s):3: "hmm" has no phones.*:4: "<eps>" is a reserved.*:5: .*"EHH"'):
        read_content(text, "words.dic", "auto")


@pytest.mark.parametrize("header", ["", "Word\tFrequency\tPronunciation\r\n", "ORT\tFRQ\tKAN\r\n"])
def test_speechdat_table_is_read(read_content, header):
    text = header + 'zwei\t12\t" ts v aI\tts v o:\t\t\r\nÖ\t3\t2:\r\neux\t2\r\n'
    assert format_pronunciations(read_content(text, "LEXICON.TBL", "auto")) == {
        "zwei": ["ts v aɪ", "ts v oː"],
        "ö": ["øː"],
        "eux": ["ø"],
    }


def test_sampa_requires_explicit_phone_set(read_content):
    with pytest.raises(InputError, match="phone_set"):
        read_content(PLAIN_LEXICON, phone_set="auto")


@pytest.mark.parametrize("format", ["kaldi", "kaldip", "cmu", "speechdat", "mfa"])
def test_random_text_loads_or_raises_input_error(read_content, format):
    rng = random.Random(0)
    fragments = ["ja", "a:", ":", "1", "0.5", "2", "#", "(2)", "_", '"', "é", " ", " ", "\t", "\t", "\n"]
    loaded_count = 0
    for _ in range(100):
        try:
            lexicon = read_content("".join(rng.choices(fragments, k=5)), format=format)
        except InputError:
            continue
        loaded_count += 1
        assert all(word and v.phones and 0 < v.probability <= 1 for word in lexicon for v in lexicon[word])
    assert 0 < loaded_count < 100


def test_mfa_probabilities_accept_exponent_notation(read_content):
    assert read_content("ja\t5E-01\t2.0E-01\t1.0E+00\t1.0\tj a:\n", "de.dict") == {
        "ja": [Pronunciation(("j", "aː"), 0.5, 0.2)]
    }


@pytest.mark.parametrize(
    "content",
    [
        "Tür;t y: 6\nja;j a:\n",
        'word,pronunciation\n"Tür","t y: 6"\nja,j a:\n,\n',
        "word pronunciation\n" + PLAIN_LEXICON,
        "My words\n\nGloss\tWort\tSAMPA\ndoor\tTür\tt y: 6\n\u00a0yes\tja\tj a:\n",
        "# checked in May\n" + PLAIN_LEXICON,
        "<eps>\tsil\nTür\tt y: 6\nja\tj a:\n",
        "Tür\tt\ty:\t6\nja\tj\ta:\n",
    ],
)
def test_headings_comments_and_spreadsheets_are_read(read_content, content):
    assert format_pronunciations(read_content(content)) == {"tür": ["t yː ɐ"], "ja": ["j aː"]}


def test_extra_column_without_heading_is_rejected(read_content):
    with pytest.raises(InputError, match='1: "ja" has more than its phones'):
        read_content("ja\tj a\tyes\n", phone_set="ipa")


@pytest.mark.parametrize("name", ["lexicon.txt", "english.dict"])
def test_word_before_tab_may_contain_spaces(read_content, name):
    assert format_pronunciations(read_content("ice cream\taɪ s k ɹ iː m\n", name, "auto"))["ice_cream"] == [
        "aɪ s k ɹ iː m"
    ]


def test_lower_case_arpabet_is_detected(read_content):
    lexicon = format_pronunciations(
        read_content("[laughter] lau\n[noise] nsn\nthe dh ax\nbutton b ah t en\nshe sh iy\n", phone_set="auto")
    )
    assert (lexicon["she"], lexicon["button"], lexicon["[laughter]"]) == (["ʃ i"], ["b ʌ t n̩"], ["nsn"])


@pytest.mark.parametrize(
    ("phone_set", "typed", "phones"),
    [
        ("auto", "b ɪ̱ t͇ a᷄", "b ɪ̱ t͇ a᷄"),
        ("auto", "m a ŋ ˥˩", "m a˥˩ ŋ"),
        ("auto", "maŋ˥˩ma˧", "m a˥˩ ŋ m a˧"),
        ("auto", "m a55 ŋ i21 s o3", "m a⁵⁵ ŋ i²¹ s o³"),
        ("xsampa", "m a_H d_n a_L t_s", "m á dⁿ à ts"),
        ("sampa-en-us", "r e d E d o", "ɹ eɪ d ɛ d oʊ"),
        ("sampa-en", "r e d E d", "ɹ eɪ d ɛ d"),
        ("sampa-en", "r e d", "ɹ ɛ d"),
    ],
)
def test_diacritics_tones_and_dialects_convert_to_ipa(read_content, phone_set, typed, phones):
    assert format_pronunciations(read_content(f"x\t{typed}\n", phone_set=phone_set)) == {"x": [phones]}


@pytest.mark.parametrize(
    ("content", "file_type"),
    [
        ("#JSGF V1.0;\ngrammar a;", "JSGF"),
        ("\n\\data\\\nngram 1=2", "ARPA"),
        (PLAIN_LEXICON.encode("utf-16-le"), "UTF-16"),
    ],
)
def test_wrong_file_type_is_identified(read_content, content, file_type):
    with pytest.raises(InputError, match=file_type):
        read_content(content)
