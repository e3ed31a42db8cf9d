import pytest

from xenophone.files.errors import InputError
from xenophone.language.lexicon.coverage import format_lexicon_lines
from xenophone.language.lexicon.lang import Lang
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources

CUSTOM_SYMBOLS = "<sil>\tSIL\n<UNK>\tSIL\nnya\tNJ a KK\norang\tu r a NG\nke\tk @\njai\tdZ aj\n"


@pytest.fixture
def build_lang(tmp_path):
    def build_from_contents(language="", phone_set="auto", letters_name="letters.txt", **contents):
        paths = {name: tmp_path / (letters_name if name == "letters" else f"{name}.txt") for name in contents}
        for name, path in paths.items():
            path.write_text(contents[name], encoding="utf-8")
        return build_lang_from_sources(PronunciationSources(language, phone_set=phone_set, **paths))

    return build_from_contents


def pronounce_text(lang, text):
    return [" ".join(lang.pronounce([word])[word][0].phones) for word in lang.normalise_text(text)]


@pytest.mark.parametrize("phone_set", ["auto", "xsampa"])
def test_custom_symbols_are_not_read_as_xsampa_sequences(build_lang, phone_set):
    with pytest.raises(InputError, match='does not define KK NG NJ.*"include xsampa"'):
        build_lang(phone_set=phone_set, lexicon=CUSTOM_SYMBOLS)


@pytest.mark.parametrize(
    "table", ["include xsampa\nKK ʔ\nNG ŋ\nNJ ɲ\naj aɪ\n", "IPA;symbol\nxsampa;include\nʔ;KK\n/ŋ/;NG\nɲ;NJ\naɪ;aj\n"]
)
def test_phone_table_extends_base_set(build_lang, tmp_path, table):
    (tmp_path / "phones.txt").write_text(table, encoding="utf-8")
    lang = build_lang(phone_set=str(tmp_path / "phones.txt"), lexicon=CUSTOM_SYMBOLS)
    assert pronounce_text(lang, "nya orang jai <UNK>") == ["ɲ a ʔ", "u r a ŋ", "dʒ aɪ", "spn"]


def test_phone_table_rejects_symbol_without_ipa(build_lang, tmp_path):
    (tmp_path / "phones.txt").write_text("include xsampa\nKK\n")
    with pytest.raises(InputError, match='phones.txt:2: The symbol "KK" has no IPA'):
        build_lang(phone_set=str(tmp_path / "phones.txt"), lexicon=CUSTOM_SYMBOLS)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("haw", "ʻai ‘ai koʻu ko'u kou", ["ʔ ai", "ʔ ai", "k o ʔ u", "k o ʔ u", "k o u"]),
        ("gn", "ka'a kaʼa ka’a kaꞌa", ["k a ʔ a"] * 4),
        (
            "und",
            "ma24 kwan24 kwan42 kwan˨˦ san1tan35",
            ["m a²⁴", "k w a²⁴ n", "k w a⁴² n", "k w a˨˦ n", "s a¹ n t a³⁵ n"],
        ),
        ("und", "báa baá aǹ", ["b áː", "b ā́ː", "a ǹ"]),
        ("ce", "кӀант кIант к1ант кант", ["kʼ a n t"] * 3 + ["k a n t"]),
        ("und", "mai24 kau51 maː24 mẽ3 n̩35 kwaːn˨˦", ["m a²⁴ i", "k a⁵¹ u", "m aː²⁴", "m ẽ³", "n̩³⁵", "k w aː˨˦ n"]),
        ("ctp", "kanᴮ kaᴮ", ["k aᴮ n", "k aᴮ"]),
        ("und", "7ama ka7a ka7 ka7ni2 kaʾa kaˀa", ["ʔ a m a", "k a ʔ a", "k a⁷", "k a⁷ n i²", "k a ʔ a", "k a ʔ a"]),
        ("squ", "ta7", ["t a ʔ"]),
        ("naq", "!nona //ui |ui ≠an ha!", ["ǃ n o n a", "ǁ u i", "ǀ u i", "ǂ a n", "h a"]),
        ("quc", "kʼicheʼ tz'i' ja'", ["kʼ i tʃ e ʔ", "tsʼ i ʔ", "x a ʔ"]),
        ("nci", "ta'toa", ["t a ʔ t o a"]),
        ("sw", "ng’ombe", ["ŋ o m b e"]),
        ("nqo", "ߞߊ߬ߙߊ߲", ["k a r ã"]),
        ("sat", "ᱥᱟᱱᱛᱟᱲᱤ", ["s a n t a ɽ i"]),
        ("chr", "ᏣᎳᎩ", ["ts a l a ɡ i"]),
        ("nru-fonipa", "jɤ˧, /ˈkʼaːn˥˩/ [ʈʂʰɯ˧].", ["j ɤ˧", "kʼ aː˥˩ n", "ʈ ʂʰ ɯ˧"]),
        ("de-fonxsamp", 'Sa sa, "?a:b@nt t`2.', ["ʃ a", "s a", "ʔ aː b ə n t", "ʈ ø"]),
    ],
)
def test_orthographies_are_read_without_user_tables(build_lang, language, text, expected):
    assert pronounce_text(build_lang(language), text) == expected


@pytest.mark.parametrize(
    ("letters", "text", "expected"),
    [
        ("ˈ ˥\n˗ ˩\n", "ˈba ˗ba ˈba˗lan ba", ["b a˥", "b a˩", "b a˥ l a˩ n", "b a"]),
        ("- ˩\n= ˧\n", "-ba =ba", ["b a˩", "b a˧"]),
        ("` ˩\n´ ˥\n' ʔ\n", "`ba ´ba 'ba’", ["b a˩", "b a˥", "ʔ b a ʔ"]),
        ("@ ə\n= ǂ\n? ʔ\n: ː\n7 ʕ\n", "b@de =ba ba? ba: 7ba", ["b ə d e", "ǂ b a", "b a ʔ", "b aː", "ʕ b a"]),
        ("# clicks\n# ǂ\n", "#an", ["ǂ a n"]),
        ("#\tǂ\n", "#an", ["ǂ a n"]),
        ("1 ˩\n5 ˥\nk' kʼ\n", "ban¹⁵ kꞌa", ["b a˩˥ n", "kʼ a"]),
        ("1 ˩\n5 ˥\n", "ban15 ban51", ["b a˩˥ n", "b a˥˩ n"]),
        ("\u0301 ˥\na a\n", "bán", ["b a˥ n"]),
    ],
)
def test_table_defines_letters_before_cleanup(build_lang, tmp_path, letters, text, expected):
    build_lang("de", letters=letters, lexicon="ba\tb a\n").save(tmp_path)
    assert pronounce_text(Lang.load(tmp_path), text) == expected


def test_lexicon_defines_letters_for_unlisted_words(build_lang):
    syllables = [onset + vowel for onset in "ptk?" for vowel in ("a", "i", "a:")]
    words = [first + second for first in syllables for second in syllables if first + second != "?ata:"]
    lexicon = "".join(f"{word}\t{' '.join(word.replace('?', 'ʔ')).replace(' :', 'ː')}\n" for word in words)
    assert pronounce_text(build_lang(lexicon=lexicon), "?ata:,") == ["ʔ a t aː"]


@pytest.mark.parametrize(
    ("language", "entries", "text", "expected"),
    [
        ("km", "", "ខ្ញុំ\u200bស្រឡាញ់\u200bអ្នក", "ខ្ញុំ ស្រឡាញ់ អ្នក"),
        ("th", "", "ฉันกินข้าว", "ฉัน กิน ข้าว"),
        ("th", "กินข้าว มา", "ฉันกินข้าวมาก", "ฉัน กินข้าว มาก"),
        ("lo", "ກິນ ເຂົ້າ", "ຂ້ອຍກິນເຂົ້າ", "ຂ້ອຍ ກິນ ເຂົ້າ"),
        ("my", "", "ကျွန်တော်ထမင်းစားတယ်", "ကျွန်တော် ထမင်းစား တယ်"),
        ("cmn", "中国 人", "我们是中国人。", "我们 是 中国 人"),
        ("kxm", "", "ฉันกินข้าว", "ฉันกินข้าว"),
        ("kxm", "ฉัน กิน", "ฉันกิน" * 3 + "ข้าว" + "ฉันกิน" * 3, "ฉัน กิน " * 3 + "ข้าว " + "ฉัน กิน " * 3),
        ("nod", "ᨣᩤᩴ ᨾᩮᩬᩥᨦ", "ᨣᩤᩴᨾᩮᩬᩥᨦ", "ᨣᩤᩴ ᨾᩮᩬᩥᨦ"),
        ("ii", "ꆈꌠ ꉙ", "ꆈꌠꉙ", "ꆈꌠ ꉙ"),
    ],
)
def test_unspaced_scripts_are_segmented(build_lang, language, entries, text, expected):
    lexicon = {"lexicon": "".join(f"{word}\tm a\n" for word in entries.split())} if entries else {}
    lang = build_lang(language, **lexicon)
    assert lang.normalise_text(text) == lang.tokenize(text) == expected.split()


def test_tokenize_keeps_typed_forms_without_notation(build_lang):
    assert build_lang("de").tokenize("Ja, (1.5) ((laughs loudly)) 3 xxx") == ["Ja,", "[laughs_loudly]", "3", "<unk>"]


def test_conflicting_number_has_both_readings(build_lang):
    lines = format_lexicon_lines(build_lang("sl"), ["21 20"])
    readings = [line.replace(" ", "").strip() for line in lines]
    assert [line.split("\t")[0] for line in readings] == ["21", "21", "dvajset"]
    assert "naind" in readings[0] and readings[1].startswith("21\td") and readings[1].endswith("na")


def test_number_conflicts_are_detected_without_a_table(build_lang):
    lang = build_lang("az")  # the CLDR has "bir yüz" where eSpeak has "yüz"
    assert lang.normalise_text("100 20") == ["100", "iyirmi"]
    assert [len(variant.phones) for variant in lang.pronounce(["100"])["100"]] == [3, 6]


def test_number_token_has_espeaks_reading_too(build_lang):
    lang = build_lang("cs")
    assert lang.normalise_text("1000000") == ["jeden", "milión"]
    assert [variant.phones[0] for variant in lang.pronounce(["1000000"])["1000000"]] == ["j", "m"]


@pytest.mark.parametrize(
    "lexicon",
    [
        "t a x\ttag\nts ʊ x\tzug\n",
        "t a x,tag\nv ɛ ç,weg\n",
        "t a x tag\nts ʊ x zug\n",
        "tsʊx\tzug\nvɛç\tweg\n",
        "T AE1 G\ttag\nD AO1 G\tdog\n",
        "dom\tдом\nkot\tкот\n",
    ],
)
def test_swapped_lexicon_is_rejected(build_lang, lexicon):
    with pytest.raises(InputError, match="lexicon.txt: The columns are swapped"):
        build_lang("de", lexicon=lexicon)


@pytest.mark.parametrize(
    "lexicon", ["phones\tword\nb ɔ\tbɔ\n", "bɔ\tb ɔ\n", "bɔ\tbɔ\nice cream\taɪskɹiːm\n", "bɔ b ɔ\na e ɪ\n"]
)
def test_ordered_or_headed_lexicon_is_accepted(build_lang, lexicon):
    assert pronounce_text(build_lang(lexicon=lexicon), "bɔ") == ["b ɔ"]


@pytest.mark.parametrize("letters", ["a a\nʃ sh\nŋ ng\n", "aː\taa\nk\tc\n", "b б\nd д\n"])
def test_swapped_letter_table_is_rejected(build_lang, letters):
    with pytest.raises(InputError, match="letters.txt: The columns are swapped"):
        build_lang(letters=letters)


@pytest.mark.parametrize(("source", "content"), [("lexicon", "дом\td o m\n"), ("letters", "д d\nо o\nм m\n")])
def test_unused_source_is_reported(tmp_path, caplog, source, content):
    (tmp_path / "source.txt").write_text(content, encoding="utf-8")
    sources = PronunciationSources("de", **{source: tmp_path / "source.txt"})
    format_lexicon_lines(build_lang_from_sources(sources), ["Дом"], sources)
    assert "none of its" not in caplog.text
    format_lexicon_lines(build_lang_from_sources(sources), ["dom"], sources)
    assert "source.txt: none of its" in caplog.text


@pytest.mark.parametrize("name", ["letter_to_sound.txt", "Abui letter to sound.txt"])
def test_elpis_table_is_read(build_lang, caplog, name):
    table = "# Consonants\nʔ ʔ\nj J\nng ŋ\ny j\n\n# Vowels\nii i:\ni I\ná A:"
    lang = build_lang(letters=table, letters_name=name)
    assert pronounce_text(lang, "jing yiiʔá") == ["dʒ ɪ ŋ", "j iː ʔ ɑː"]
    assert "J as dʒ, I as ɪ, A: as ɑː" in caplog.text


def test_letter_table_uses_named_phone_set(build_lang):
    lang = build_lang(phone_set="xsampa", letters="sh S\nph p_h\ne @\nc s / _ e\n")
    assert pronounce_text(lang, "shephce") == ["ʃ ə pʰ s ə"]


def test_incomplete_letter_table_warns_once(build_lang, caplog):
    lang = build_lang(letters="ng ŋ\n")
    pronounce_text(lang, "ba do ki fu")
    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert [message[:31] for message in warnings] == ["The table of letters is missing"]


def test_table_apostrophe_overrides_default_ejective(build_lang):
    assert pronounce_text(build_lang("yua"), "k'a") == ["kʼ a"]
    assert pronounce_text(build_lang("yua", letters="' ʔ\n"), "k'a") == ["k ʔ a"]


@pytest.mark.parametrize(
    ("language", "entry", "typed"),
    [
        ("es", "ka3", "¿ka3?"),
        ("es", "7a", "(7a)"),
        ("mix", "ka3", "ka³."),
        ("haw", "koʻu", "Ko’u"),
        ("und", "ka'a", "kaꞌa"),
        ("fa", "می\u200cرود", "میرود"),
        ("fa", "کتاب", "\u0643تاب"),
        ("ro", "și", "Şi"),
        ("th", "น้ำ", "น้ํา"),
        ("bo", "ཡིན་", "ཡིན།"),
    ],
)
def test_lexicon_entry_matches_typed_variant(build_lang, language, entry, typed):
    lang = build_lang(language, lexicon=f"{entry}\tʘ y\n")
    assert lang.normalise_text(typed) == [entry]
    assert [lang.pronounce([token])[token][0].phones for token in lang.tokenize(typed)] == [("ʘ", "y")]


def test_contrastive_characters_do_not_match_lexicon_entry(build_lang):
    assert pronounce_text(build_lang("und", letters="' ʔ\nʻ ʕ\n", lexicon="ka'a\tʘ y\n"), "kaʻa") == ["k a ʕ a"]
    assert pronounce_text(build_lang("naq", lexicon="an\tʘ y\n"), "!an an!") == ["ǃ a n", "ʘ y"]


@pytest.mark.parametrize(
    ("language", "entry", "text", "expected"),
    [("bo", "བོད་སྐད", "བོད་སྐད་ཡིན།", ["བོད་སྐད་", "ཡིན།"]), ("am", "ሰላም", "ሰላም፡ዓለም።", ["ሰላም፡", "ዓለም።"])],
)
def test_tokens_end_at_separators_outside_entries(build_lang, language, entry, text, expected):
    lang = build_lang(language, lexicon=f"{entry}\tʘ y\n")
    assert lang.tokenize(text) == expected
    assert pronounce_text(lang, text)[0] == "ʘ y"


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        ("tag\ttax\tday\nzug\ttsʊx\ttrain\n", ':1: "tag" has more than its phones'),
        ("tag\tn\ttax\nzug\tn\ttsʊx\n", ':1: "tag" has more than its phones'),
        ("hund\tdog\nzug\ttrain\ngehen\tto walk\n", "seems to have glosses"),
        ("/tax/\ttag\n/tsux/\tzug\n", "columns are swapped"),
        ("tag|t a x\nzug|ts ʊ x\n", "is not a word"),
        ("\\lx tag\n\\ph tax\n\\ge day\n", "is not a word"),
    ],
)
def test_lexicon_with_unusable_columns_is_rejected(build_lang, lexicon, message):
    with pytest.raises(InputError, match=message):
        build_lang("de", lexicon=lexicon)


@pytest.mark.parametrize(
    "lexicon",
    ["Wort\tLautschrift\ntag\tt a x", "IPA\tGerman\nt a x\ttag", "German\tEnglish\tIPA\ntag\tday\ttax", "tag\tt\ta\tx"],
)
def test_lexicon_column_layouts_are_read(build_lang, lexicon):
    assert pronounce_text(build_lang("de", lexicon=lexicon), "Tag") == ["t a x"]


def test_unspaced_ascii_phones_are_not_glosses(build_lang):
    assert pronounce_text(build_lang("de", lexicon="tag\ttak\nzug\ttsuk\nvier\tfir\n"), "vier") == ["f i r"]
