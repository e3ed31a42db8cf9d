"""A German recogniser gets a foreign language: German again, with three phones under other symbols."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from corpus_files import compute_wer, run_script

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.shards import load_speech
from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.foreign.classes import set_classes
from xenophone.foreign.files import add_foreign_words
from xenophone.foreign.members import read_members
from xenophone.foreign.merging import (
    build_same_symbol_map,
    build_threshold_map,
    merge_phones,
    read_distances,
    write_distances,
)
from xenophone.foreign.soft_sharing import add_phone_copies, apply_soft_sharing
from xenophone.foreign.variants import estimate_rule_weights
from xenophone.foreign.words import read_rules_for_lang
from xenophone.language.arpa import write_arpa
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang, merge_langs
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.phone_maps.entropy import EntropyDistances
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.symbols import set_language_tag, strip_language_tag
from xenophone.porting.joining import join_models
from xenophone.porting.port import port_to_language
from xenophone.recognition.decoder import Decoder
from xenophone.reporting.foreign_words import compute_error_breakdown
from xenophone.training.adaptation import adapt_model
from xenophone.training.settings import AdaptationSettings

ENGLISH = Lang(
    "en", {word: [Pronunciation(tuple(phones.split()))] for word, phones in {"thin": "θ ɪ n", "in": "ɪ n"}.items()}
)


@pytest.fixture(scope="module")
def mapped_model_directory(tiny_system, tiny_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mapping")
    merge_langs([tiny_model.lang, ENGLISH], tag_phones=True).save(directory / "lang")
    add_foreign_words(tiny_system("tri"), directory / "lang", directory / "model", [CONF_DIRECTORY / "rules/de-en.txt"])
    return directory / "model"


@pytest.fixture(scope="module")
def relabelled_corpus(tiny_model, tiny_data):
    """The merged lang, and the training speech with every word tagged as foreign."""
    relabelled_lang = PhoneMap.from_weights({"n": {("θ",): 1}, "ɪ": {("ɒ",): 1}, "d": {("w",): 1}}).map_lang(
        tiny_model.lang
    )
    lang = merge_langs([tiny_model.lang, replace(relabelled_lang, language="en", folds={})], tag_phones=True)
    speech = load_speech(tiny_data / "data/train")
    utterances = [replace(u, words=tuple(set_language_tag(word, "en") for word in u.words)) for u in speech.utterances]
    return lang, replace(speech, utterances=utterances)


def set_titles(model_directory, directory, text, **options):
    directory.mkdir(exist_ok=True)
    (directory / "titles.txt").write_text(text, encoding="utf-8")
    set_classes(model_directory, directory / "model", members=directory / "titles.txt", **options)
    return Model.load(directory / "model")


def test_native_error_rate_is_unchanged_and_later_words_use_stored_rules(
    mapped_model_directory, tiny_model, tiny_data, tmp_path
):
    assert compute_wer(Model.load(mapped_model_directory), tiny_data / "data/test") == compute_wer(
        tiny_model, tiny_data / "data/test"
    )
    set_titles(mapped_model_directory, tmp_path / "first", "Thin\n")
    lexicon = set_titles(tmp_path / "first/model", tmp_path / "second", "Sons@en\n").lang.lexicon
    assert [lexicon[word][0].phones for word in ("thin@en", "sons@en")] == [("s", "ɪ", "n"), ("s", "a", "n", "s")]


def test_host_language_must_be_first(tiny_system, tiny_model, tmp_path):
    merge_langs([ENGLISH, tiny_model.lang], tag_phones=True).save(tmp_path)
    with pytest.raises(InputError, match="Merge de first"):
        add_foreign_words(tiny_system("tri"), tmp_path, tmp_path / "out", [])


def test_word_languages_come_from_lexicons_or_overrides(mapped_model_directory, tmp_path):
    (tmp_path / "titles.txt").write_text("Die Thin in Oslo!\n\n  die thin, in OSLO\nRocky II\n[REC] 3\nThin@de\n")
    members = read_members(tmp_path / "titles.txt", Model.load(mapped_model_directory).lang, {"rocky": "en"})
    assert [member.readings for member in members] == [
        (("die@de", "thin@en", "in", "oslo"),),
        (("rocky@en", "zwei@de"), ("rocky@en", "two@en")),
        (("rec", "drei@de"), ("rec", "three@en")),
        (("thin@de",),),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("Thin\n???\n", r'titles.txt:2: "\?\?\?" must have 1 to'), ("\n \n", "is empty"), ("Eau@fr", ":1: .* tag @fr")],
)
def test_invalid_titles_are_reported(mapped_model_directory, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        set_titles(mapped_model_directory, tmp_path, text)


def test_titles_are_replaced_and_recognised(mapped_model_directory, tiny_test, tiny_data, tmp_path):
    titles = [" ".join(utterance.words).title() for utterance in tiny_test]
    assert (
        compute_wer(set_titles(mapped_model_directory, tmp_path / "old", "Thin\nOslo\n"), tiny_data / "data/test") > 90
    )
    (tmp_path / "new.txt").write_text("\n".join(titles), encoding="utf-8")
    assert not run_script(
        "steps/set_classes.py", "--members", tmp_path / "new.txt", tmp_path / "old/model", tmp_path / "new"
    ).returncode
    model = Model.load(tmp_path / "new")
    assert compute_wer(model, tiny_data / "data/test") == 0
    assert f"{{title={titles[0]}}}" in model.words.words
    assert "oslo" not in model.words.words


def test_phones_merge_by_symbol_and_by_threshold(tiny_model):
    french = Lang("fr", {"x": [Pronunciation(("θ", "y"))]})
    phone_map = build_same_symbol_map(merge_langs([tiny_model.lang, ENGLISH, french], tag_phones=True))
    assert {p: phone_map.get_best_replacement(p) for p in phone_map.replacements} == {
        "n@en": ("n@de",),
        "ɪ@en": ("ɪ@de",),
        "θ@fr": ("θ@en",),
    }
    distances = EntropyDistances(
        ["θ@en", "m@en"], [("n@de",), ("t@de", "s@de")], np.array([[2, 1], [-1, 5.0]]), None, 9
    )
    assert [len(build_threshold_map(distances, threshold).replacements) for threshold in (-1, 0, 1, 1.1)] == [
        0,
        1,
        1,
        2,
    ]
    assert build_threshold_map(distances, 9).get_best_replacement("θ@en") == ("t@de", "s@de")


def test_different_symbols_merge_only_if_declared_equivalent():
    langs = [Lang(code, {"r": [Pronunciation((phone,))]}) for code, phone in (("de", "ʁ"), ("en", "ɹ"), ("it", "r"))]
    lang = merge_langs(langs, tag_phones=True)
    assert not build_same_symbol_map(lang).replacements
    phone_map = build_same_symbol_map(lang, ["ɹ", "ʁ"])
    assert {phone: phone_map.get_best_replacement(phone) for phone in phone_map.replacements} == {"ɹ@en": ("ʁ@de",)}


def test_rule_weights_favour_alternative_in_speech(tiny_model, relabelled_corpus, tmp_path):
    (tmp_path / "rules.txt").write_text("from en\nθ -> s : 3\nθ -> n\nɒ -> ɪ\nw -> d\n", encoding="utf-8")
    lang, speech = relabelled_corpus
    estimated_rules = estimate_rule_weights(
        tiny_model, lang, read_rules_for_lang([tmp_path / "rules.txt"], lang), speech
    )
    assert dict(estimated_rules.rewrites[0].iter_probabilities())["n",] > 0.9


def test_phone_copies_equal_their_source_phones(tiny_model):
    original = tiny_model.acoustic
    extended, root_indices = add_phone_copies(original, {"ɲ@en": "n"})
    contexts = np.random.default_rng(0).integers(0, len(original.phones), (50, 3))
    contexts[:, 1] = POSITION_COUNT * original.phone_indices["n"]
    source_states = original.tree.find_tied_states(contexts).ravel()
    contexts[:, 1] = POSITION_COUNT * extended.phone_indices["ɲ@en"]
    copied_states = extended.tree.find_tied_states(contexts).ravel()
    assert (root_indices[copied_states].reshape(-1, 3) == [0, 1, 2]).all()
    assert (
        get_mixtures(extended).select_states(copied_states).means
        == get_mixtures(original).select_states(source_states).means
    ).all()


def test_soft_sharing_adapts_foreign_phones_and_preserves_host_phones(tiny_model, relabelled_corpus):
    original_mixtures = get_mixtures(tiny_model.acoustic)
    model = apply_soft_sharing(tiny_model, *relabelled_corpus).acoustic
    means = get_mixtures(model).collapsed.means

    def compute_distance(first, second):
        rows = np.array([[0, POSITION_COUNT * model.phone_indices[phone], 0] for phone in (first, second)])
        return math.dist(*means[model.tree.find_tied_states(rows)[:, 1]])

    assert np.allclose(get_mixtures(model).means[: len(original_mixtures.means)], original_mixtures.means)
    assert compute_distance("θ@en", "n") < 0.6 * compute_distance("s", "n")
    assert compute_distance("s@en", "s") < 0.3 * compute_distance("s", "n")


def test_errors_are_counted_by_language(tiny_model):
    lang = merge_langs([tiny_model.lang, ENGLISH])
    references = {"a": "in thin ice@en", "b": "die [spk] thin"}
    utterances = [
        Utterance(id=key, speaker="s", audio=None, words=tuple(text.split())) for key, text in references.items()
    ]
    hypotheses = {"a": ["in", "thin", "ice", "oh"], "b": ["wie", "thin", "ice"]}
    members = {tuple(map(strip_language_tag, text.split())): text for text in ("thin ice", "thin")}
    breakdown = compute_error_breakdown(utterances, hypotheses, lang, members, ["ice"])
    assert breakdown.totals == {"all": 5, "foreign": 3, "native": 2, "singled_out": 1, "members": 2}
    assert breakdown.errors == {"all": 3, "foreign": 2, "native": 1, "singled_out": 1, "members": 1}


def test_classes_rules_and_threshold_are_preserved_by_adaptation_and_export(
    mapped_model_directory, tiny_data, tmp_path
):
    (tmp_path / "first.txt").write_text("Der Thriller\n")
    set_classes(mapped_model_directory, tmp_path / "titled", members=tmp_path / "first.txt")
    titled_model = replace(Model.load(tmp_path / "titled"), reject=0.9)
    assert titled_model.files.keys() == {"rules.txt", "overrides.txt", "template.npz", "classes/title.txt"}
    adapt_model(titled_model, load_speech(tiny_data / "data/test"), AdaptationSettings(iterations=1)).export(
        tmp_path / "small"
    )
    set_classes(tmp_path / "small", tmp_path / "again")
    rebuilt_model = Model.load(tmp_path / "again")
    assert (rebuilt_model.files, rebuilt_model.words.words, rebuilt_model.reject) == (
        titled_model.files,
        titled_model.words.words,
        0.9,
    )


def test_distances_file_has_fixed_keys(tmp_path):
    stored = {
        "phones": ["θ@en"],
        "candidates": [["s@de"], ["t@de", "s@de"]],
        "values": [[0.25, 0.5]],
        "counts": [3],
        "length": 40,
    }
    (tmp_path / "stored.json").write_text(json.dumps(stored))
    distances = read_distances(tmp_path / "stored.json")
    assert distances.rank_candidates("θ@en")[0] == (("s@de",), 0.25) and distances.total_phone_count == 40
    write_distances(tmp_path / "written.json", distances)
    assert json.loads((tmp_path / "written.json").read_text("utf-8")) == stored


def test_rules_for_a_second_language_retain_those_of_the_first(mapped_model_directory, tiny_model, tmp_path):
    merge_langs([tiny_model.lang, Lang("fr", {"jour": [Pronunciation(("ʒ", "u", "ʁ"))]})], True).save(tmp_path / "lang")
    (tmp_path / "french.txt").write_text("from fr\nʒ -> s\n", encoding="utf-8")
    add_foreign_words(mapped_model_directory, tmp_path / "lang", tmp_path / "both", [tmp_path / "french.txt"])
    rules = Model.load(tmp_path / "both").files["rules.txt"]
    assert rules.startswith(b"from fr") and Model.load(mapped_model_directory).files["rules.txt"] in rules


@pytest.mark.parametrize("step", ["add_foreign_words", "share_softly", "merge_phones", "join_models", "dictation"])
def test_classes_can_be_set_again_after_another_step(step, tiny_model, relabelled_corpus, tmp_path):
    lang, speech = relabelled_corpus
    lang.save(tmp_path / "lang")
    model, titled, output = tiny_model, tmp_path / "first/model", tmp_path / "output"
    if step == "merge_phones":
        model = replace(model, lang=lang)
    elif step == "dictation":
        model = port_to_language(model, PronunciationSources(), text=["guten morgen"])
    model.save(tmp_path / "source")
    write_arpa(tmp_path / "lm.arpa", estimate_ngram(["spiele $title"], 2))
    titled_model = set_titles(tmp_path / "source", titled.parent, "Der Mann\n", lm=tmp_path / "lm.arpa")
    if step == "add_foreign_words":
        add_foreign_words(titled, tmp_path / "lang", output, [])
    elif step == "share_softly":
        apply_soft_sharing(titled_model, lang, replace(speech, utterances=speech.utterances[::8])).save(output)
    elif step == "merge_phones":
        merge_phones(titled, output, None, 0)
    elif step == "join_models":
        join_models([titled_model, replace(model, lang=replace(model.lang, language="nl"))]).save(output)
    else:
        titled_model.save(output)
    assert Model.load(output).files["classes/title.txt"] == b"Der Mann\n"
    updated_model = set_titles(output, tmp_path / "second", "Das Boot\n")
    assert {"spiele", "boot"} <= set(map(strip_language_tag, updated_model.words.words))
    assert step != "join_models" or {f"{word}@nl" for word in model.words.words} <= set(updated_model.words.words)
    assert step == "merge_phones" or Decoder.build(updated_model)
