import subprocess
import sys
from collections import Counter

import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.language.lexicon.coverage import find_coverage_problems
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.folding import compute_folds
from xenophone.language.lexicon.lang import LEXICON_FILE, Lang, merge_langs
from xenophone.language.lexicon.prepare import prepare_lang
from xenophone.language.lexicon.settings import LangSettings

GERMAN = "fahre f a: r @\nnach n a: x\nfür f y: 6\nsie s i:\nlila l I l a\n"


def pronounce_token(lang, token):
    return [" ".join(variant.phones) for variant in lang.pronounce([token]).get(token, [])]


@pytest.fixture
def build_lang(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    def build_lang(text, lexicon=None, fold=None, language="de", **settings):
        prepare_lang(
            tmp_path / "lang",
            LangSettings(language=language, phone_set="sampa", **settings),
            lexicon and write_file("lexicon.txt", lexicon),
            [write_file("text", text)],
            fold=fold and write_file("folds.txt", fold),
        )
        return Lang.load(tmp_path / "lang")

    return build_lang


def read_word_rows(tmp_path, name):
    return [line.split("\t") for line in (tmp_path / "lang" / name).read_text("utf-8").splitlines()[1:]]


def test_unknown_words_are_listed_with_counts_and_utterances(build_lang, tmp_path):
    transcripts = {"u1": ["fahre", "nach", "Reykjavik"], "u2": ["63"], "u3": ["63", "63"]}
    lang = build_lang("\n".join(f"{id} {' '.join(words)}" for id, words in transcripts.items()), GERMAN, g2p=False)
    assert read_word_rows(tmp_path, "unknown_words.txt") == [["63", "3", "", "u2 u3"], ["Reykjavik", "1", "", "u1"]]
    assert pronounce_token(lang, "Reykjavik") == []
    assert '"63" (3), "Reykjavik" (1)' in find_coverage_problems(lang, transcripts)[0]


def test_g2p_words_are_listed_and_use_only_lexicon_phones(build_lang, tmp_path):
    lang = build_lang(
        "u1 Fahre nach Ulm!\nu2 ulm",
        GERMAN
        + "".join(
            f"{word}{n} {rest}"
            for n in range(3)
            for word, rest in (line.split(" ", 1) for line in GERMAN.splitlines(True))
        ),
    )
    ((word, count, phones, utterances),) = read_word_rows(tmp_path, "guessed_words.txt")
    assert (word, count, utterances, [phones]) == ("ulm", "2", "u1 u2", pronounce_token(lang, "Ulm"))
    assert "m" not in lang.phones and phones.endswith("l n")
    assert set(pronounce_token(lang, "Zoo")[0].split()) <= set(lang.phones)
    assert (lang.get_origin("Nach"), lang.get_origin("ulm")) == ("lexicon.txt:2", "G2P")


def test_typed_tokens_are_normalised_before_lookup(build_lang):
    lang = build_lang("u1 nach", GERMAN, g2p=False)
    assert pronounce_token(lang, "Fu\u0308r,") == ["f yː ɐ"]
    assert pronounce_token(lang, "fahre-nach") == ["f aː ʁ ə n aː x"]
    assert [pronounce_token(lang, token) for token in ("[spk]", "<UNK>", "–", "nach-ulm")] == [
        ["nsn"],
        ["spn"],
        [""],
        [],
    ]


def test_tagged_word_uses_g2p_of_its_language():
    lang = Lang("de", {})
    assert (pronounce_token(lang, "six@fr")[0], pronounce_token(lang, "three@en-us")) == ("s i s", ["θ ɹ i"])
    assert pronounce_token(lang, "foo@zzz") == []


def test_unused_phone_is_reported_with_word_line_and_nearest_phones(build_lang):
    lang = build_lang("u1 fahre", GERMAN + "Thriller T r I l 6\n")
    (problem,) = find_coverage_problems(lang, {"u1": ["fahre", "nach", "für", "sie", "lila"]})
    assert problem.startswith('lexicon.txt:6: "thriller" uses the phone θ') and "Nearest: s, f" in problem


def test_rare_phones_are_folded_in_lexicon_and_later_g2p(build_lang, caplog):
    lang = build_lang("".join(f"u{n} schön ist das haus\n" for n in range(300)) + "x engagieren")
    assert lang.folds["ʒ"] == ("ʃ",) and "ʒ" not in lang.phones and "Folding ʒ" in caplog.text
    assert "ʃ" in pronounce_token(lang, "engagiert")[0]
    assert "ʒ" in build_lang("u1 schön ist das haus engagieren").phones


def test_two_rare_phones_can_fold_into_one():
    counts = Counter({"a": 100, "s": 100, "ʃ": 6, "ʒ": 5})
    assert compute_folds([*counts, "z"], counts, 10) == {"z": ("s",), "ʒ": ("ʃ",)}


def test_folding_preserves_tones():
    counts = Counter({"a˥": 100, "a˩": 1, "ɑ˧˥": 2, "s": 50})
    assert compute_folds(counts, counts, 10) == {"ɑ˧˥": ("a˧˥",)}


def test_g2p_preserves_tones_with_toneless_inventory():
    lang = Lang("vi", {"na": [Pronunciation(("n", "a"))]}, fixed_phones=True)
    assert [pronounce_token(lang, word) for word in ("má", "mà")] == [["n a˧˥"], ["n a˨˩"]]


def test_fold_table_is_applied_and_validated(build_lang):
    lang = build_lang("u1 zwei", fold="ts t s\nh\n")
    assert (pronounce_token(lang, "zwei"), pronounce_token(lang, "herz")) == (["t s v aɪ"], ["ɛ ɐ t s"])
    with pytest.raises(InputError, match='folds.txt:1: "Z"'):
        build_lang("u1 zwei", fold="Z S")


def test_lang_round_trips_and_validates_edited_lexicon(tmp_path):
    lexicon = {"ja": [Pronunciation(("j", "aː"), 0.25, 0.1), Pronunciation(("j", "a@de"))]}
    lang = Lang("de", lexicon, False, True, {"ʒ": ("ʃ",)}, {"ja": "my words.txt:3"}, {"x": "de"})
    lang.save(tmp_path)
    assert Lang.load(tmp_path) == lang
    with (tmp_path / LEXICON_FILE).open("a", encoding="utf-8") as file:
        file.write("Gut\tg u: t\n")
    assert pronounce_token(Lang.load(tmp_path), "gut") == ["ɡ uː t"]
    with (tmp_path / LEXICON_FILE).open("a", encoding="utf-8") as file:
        file.write("nein n aɪ n\n")
    with pytest.raises(InputError, match=":5: .*tab"):
        Lang.load(tmp_path)
    with pytest.raises(InputError, match="prepare_lang"):
        Lang.load(tmp_path / "nothing")


@pytest.mark.parametrize("tag_phones", [False, True])
def test_merged_lang_uses_g2p_of_each_language(build_lang, tag_phones):
    german, french = build_lang("u1 sechs nein ja"), build_lang("u1 six non oui", language="fr")
    merged = merge_langs([german, french], tag_phones)
    suffix = "@fr" if tag_phones else ""
    assert pronounce_token(merged, "Non@fr") == pronounce_token(merged, "non") == [f"n{suffix} ɔ̃{suffix}"]
    assert set(pronounce_token(merged, "chaise@fr")[0].split()) <= {phone + suffix for phone in french.phones}
    assert pronounce_token(merged, "6@de") == pronounce_token(merged, "sechs")
    assert len(pronounce_token(merged, "saison")) == 2 and pronounce_token(merged, "[spk]") == ["nsn"]


def test_prepare_lang_step_reads_every_word_source(tmp_path):
    files = {
        "words.dic": "YES Y EH1 S\nNO N OW1\n",
        "lm.arpa": "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.3 nose\n-0.3 </s>\n\\end\\\n",
        "menu.gram": "#JSGF V1.0;\ngrammar menu;\npublic <c> = snow {tag} | yes;\n",
        "list.txt": "Say so\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    options = ["--lexicon", "words.dic", "--lm", "lm.arpa", "--grammar", "menu.gram", "--words", "list.txt"]
    subprocess.run([sys.executable, ROOT / "utils/prepare_lang.py", *options, "lang"], cwd=tmp_path, check=True)
    lang = Lang.load(tmp_path / "lang")
    assert (lang.language, sorted(lang.lexicon)) == ("en-us", ["no", "nose", "say", "snow", "so", "yes"])
    assert pronounce_token(lang, "snow") == ["s n oʊ"]
