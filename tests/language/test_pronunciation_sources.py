import json
import logging
import random
from itertools import product

import pytest

from xenophone.commands.main import dispatch_command
from xenophone.files.errors import InputError
from xenophone.language.lexicon import learnt
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import SETTINGS_FILE, Lang, merge_langs
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources
from xenophone.language.open_vocabulary import build_open_vocabulary

LETTERS = "a\ta\naa\taː\nc\tk\nc\ts\t/ _ e|i\ne\te\ne\t-\t/ C _ #\ni\ti\nn\tn\nng\tŋ\n'\tʔ\nz\tts\n"


def pronounce_token(lang, token):
    return [" ".join(variant.phones) for variant in lang.pronounce([token]).get(token, [])]


@pytest.fixture
def build_lang(tmp_path):
    def build_lang(language="", model_lang=None, **texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.txt").write_text(text, encoding="utf-8")
        return build_lang_from_sources(
            PronunciationSources(language, **{name: tmp_path / f"{name}.txt" for name in texts}), model_lang
        )

    return build_lang


@pytest.mark.parametrize(
    ("word", "phones"),
    [("caange", "k aː ŋ"), ("Cine,", "s i n"), ("za'", "ts a ʔ"), ("cáa", "k áː"), ("nashi", "n a ʃ i")],
)
def test_letter_rules_use_longest_match_and_context(build_lang, word, phones):
    assert pronounce_token(build_lang("de", letters=LETTERS), word) == [phones]


@pytest.mark.parametrize(
    "table",
    [
        "c s / _ i\nc k\nx\ni i\n",
        "letter,IPA,context\nc,s,_ i\nc,k,\nx,∅,\ni,i,\n",
        "Our alphabet\nSpelling;Sound\nC c;/s/ / _i\nC c;[k]\nx;-\nI;i\n",
        "Example\tIPA\tGrapheme\ncinq\ts\tc\t_ i\ncar\tk\tc\nici\ti\ti\ndeux\t\tx\n",
        "# letters\nc\tk\nc\ts\t_ V\nx\t\ni\ti # as in see\n",
    ],
)
def test_letter_table_format_variants_are_read(build_lang, table):
    assert pronounce_token(build_lang(letters=table), "cixc") == ["s i k"]


def test_capitals_digits_and_punctuation_can_be_letters(build_lang, tmp_path):
    lang = build_lang("es", letters="a a\nl l\nL ɬ\n: ː\n7 ʔ\n1 ˥\n! ǃ\n")
    assert [pronounce_token(lang, word) for word in ("La:", "la7", "!al1,")] == [["ɬ aː"], ["l a ʔ"], ["ǃ a˥ l"]]
    lang, graph = build_open_vocabulary(lang, ["la La 7A"])
    lang.save(tmp_path)
    assert {"la", "La", "7a"} < set(graph.words)
    assert [pronounce_token(Lang.load(tmp_path), word) for word in ("LA", "la", "7a")] == [["ɬ a"], ["l a"], ["ʔ a"]]


def test_invalid_letter_table_reports_every_line(build_lang):
    with pytest.raises(InputError, match=r'(?s)letters.txt:2: "S" is not IPA.*letters.txt:3'):
        build_lang(letters="a a\nsh S\nch tS\n")


def test_extra_column_without_heading_is_rejected(build_lang):
    with pytest.raises(InputError, match="letters.txt:1: Too many columns"):
        build_lang(letters="x\tk\ts\na\ta\n")


def test_lexicon_precedes_letters_and_sources_are_logged(build_lang, caplog):
    caplog.set_level(logging.INFO)
    lang = build_lang("German", lexicon="nein\tn ɔ\n", letters=LETTERS)
    assert (pronounce_token(lang, "nein"), pronounce_token(lang, "ein")) == (["n ɔ"], ["e i n"])
    assert caplog.messages == ["Pronunciations: lexicon.txt, then the letters in letters.txt."]


def test_short_lexicon_does_not_restrict_g2p_phones(build_lang):
    assert pronounce_token(build_lang("de", lexicon="ja\tj a\n"), "schule") == ["ʃ uː l ə"]


def test_lookup_prefers_closest_spelling(build_lang, tmp_path):
    build_lang("de", lexicon="ka:\tk aː\nka\tk a\nWeg\tv eː k\nweg\tv ɛ k\n").save(tmp_path)
    lang = Lang.load(tmp_path)
    tokens = ["ka:", "Ka:,", "(ka:)", "ka,", "ka:-ka", "Weg", "„Weg.“", "weg!", "WEG"]
    phones = ["k aː", "k aː", "k aː", "k a", "k aː k a", "v eː k", "v eː k", "v ɛ k", "v ɛ k"]
    assert [pronounce_token(lang, token) for token in tokens] == [[variant] for variant in phones]
    assert lang.normalise_text("Der Weg, ka:. Am 3. Mai") == ["der", "Weg", "ka:", "am", "dritten", "mai"]


def test_multi_word_entry_gives_entries_for_its_words(build_lang):
    lang = build_lang(lexicon="ice cream\taɪ s k ɹ iː m\nNew York City\tn uː j ɔ k s ɪ t i\n")
    assert pronounce_token(lang, "ice-cream") == ["aɪ s k ɹ iː m"]
    assert [pronounce_token(lang, word)[0] for word in ("new", "York", "city")] == ["n uː", "j ɔ k", "s ɪ t i"]


def test_turkish_capitals_match_their_entries(build_lang):
    lang = build_lang("tr", lexicon="ILIK\tɯ l ɯ k\nilik\ti l i k\n")
    assert [pronounce_token(lang, word) for word in ("ılık", "ILIK", "İLİK")] == [["ɯ l ɯ k"], ["ɯ l ɯ k"], ["i l i k"]]


def test_sources_override_model_lang(build_lang):
    model_lang = Lang("de", {"ein": [Pronunciation(("aɪ", "n"))], "zi": [Pronunciation(("i",))]}, origins={"zi": "a:1"})
    assert build_lang(model_lang=model_lang) is model_lang
    assert pronounce_token(build_lang("deu", model_lang, lexicon="an\tɑ n\n"), "ein") == ["aɪ n"]
    assert [pronounce_token(build_lang("", model_lang, letters=LETTERS), word) for word in ("ein", "zi")] == [
        ["e i n"],
        ["i"],
    ]
    assert build_lang("sl", model_lang).lexicon == {}


def pronounce_invented_word(word):
    """Pronounce `word` by an orthography that no language's rules match."""
    phones = word.replace("sh", "ɬ").replace("ci", "θi").replace("c", "q").replace("x", "ks").removesuffix("e")
    return " ".join(phones)


@pytest.fixture
def words():
    syllables = [onset + vowel for onset, vowel in product(["sh", "s", "c", "x", "h", "m"], "aie")]
    return random.Random(0).sample(["".join(word_syllables) for word_syllables in product(syllables, repeat=3)], 350)


@pytest.mark.parametrize("language", ["", "de"])
def test_oov_words_use_g2p_learnt_from_lexicon(build_lang, words, language, tmp_path):
    build_lang(language, lexicon="".join(f"{word}\t{pronounce_invented_word(word)}\n" for word in words[50:])).save(
        tmp_path
    )
    lang = Lang.load(tmp_path)
    assert sum(pronounce_token(lang, word) == [pronounce_invented_word(word)] for word in words[:50]) >= 48


def test_learnt_g2p_is_loaded_from_cache(words, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(learnt, "_MIN_EXAMPLES_TO_CACHE", 1)
    lexicon = {word: [Pronunciation(tuple(pronounce_invented_word(word).split()))] for word in words[1:]}
    first = learnt.learn_g2p(lexicon).predict_pronunciations(words[0])
    learnt._load_or_estimate_g2p.cache_clear()
    monkeypatch.setattr(learnt, "_estimate_g2p", None)
    assert (
        learnt.learn_g2p(lexicon).predict_pronunciations(words[0])
        == first
        == [tuple(pronounce_invented_word(words[0]).split())]
    )


def test_letters_are_preserved_by_save_pack_and_merge(build_lang, tmp_path):
    lang = build_lang("lg", lexicon="a\tɑ\n", letters=LETTERS)
    lang.save(tmp_path)
    assert Lang.load(tmp_path) == Lang.unpack(json.loads(json.dumps(lang.pack()))) == lang
    assert pronounce_token(merge_langs([lang, Lang("de", {})]), "a@lg") == ["ɑ"]
    assert merge_langs([lang, Lang("de", {})]).letters == {"lg": lang.letters[""]}


def test_first_format_settings_file_loads(tmp_path):
    Lang("zh", {}).save(tmp_path)
    old_settings = {"language": "zh", "g2p": True, "fixed_phones": False, "folds": {"m": ["n"]}, "languages": {}}
    (tmp_path / SETTINGS_FILE).write_text(json.dumps(old_settings))
    assert pronounce_token(Lang.load(tmp_path), "妈") == ["n ɑ˥"]


@pytest.mark.parametrize(
    ("language", "text"), [("vi", "Má, ma má!"), ("he", 'צה"ל 3'), ("hsb", "Dźěło a"), ("ja", "ねこ 猫")]
)
def test_pronounce_command_prints_valid_lexicon(build_lang, tmp_path, capsys, language, text):
    (tmp_path / "story.txt").write_text(text, encoding="utf-8")
    dispatch_command("pronounce", ["--language", language, str(tmp_path / "story.txt")])
    printed = capsys.readouterr().out
    g2p_lang = build_lang(language)
    assert build_lang(lexicon=printed).lexicon == g2p_lang.pronounce(g2p_lang.normalise_text(text)) != {}
