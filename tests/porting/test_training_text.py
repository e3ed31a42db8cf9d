"""What a model stores of its training text, and how a later port builds on it."""

import io
import json
import logging
import random
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, READING_FILE, Model
from xenophone.commands.port import main as run_port
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.audio import AudioSource, write_audio
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.language.lexicon.lang import Lang
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.trigram_counts import COUNTS_FILE, SENTENCES_FILE, TrigramCounts
from xenophone.porting.port import port_to_language
from xenophone.porting.stored_reading import read_corpus_for_port
from xenophone.porting.target_speech import adapt_to_target_speech
from xenophone.porting.training_text import select_new_utterances
from xenophone.porting.transcript_records import TranscriptSegment, is_replaced
from xenophone.porting.word_graphs import attach_dictation_graph
from xenophone.training.adaptation import AdaptationData

PRIVATE_TEXT = ["zacharias schuldet kunigunde viel geld", "kunigunde verschweigt ihre krankheit", "geheimer treffpunkt"]
PRIVATE_WORDS = {word for sentence in PRIVATE_TEXT for word in sentence.split() if len(word) > 4}


@pytest.fixture(scope="module")
def base_model(tiny_model):
    return replace(tiny_model, words=EMPTY_WORD_GRAPH)


@pytest.fixture(scope="module")
def dictation_model(base_model):
    return port_to_language(base_model, PronunciationSources(), text=PRIVATE_TEXT)


def unpack_bytes(content):
    """The content and, recursively, that of the members of a zip archive."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"\n".join([content, *(unpack_bytes(archive.read(name)) for name in archive.namelist())])


def read_all_text(path):
    files = [file for file in (path, *path.rglob("*")) if file.is_file()]
    return "\n".join(unpack_bytes(file.read_bytes()).decode(errors="replace") for file in files)


def get_sentences(model):
    return Counter(map(" ".join, TrigramCounts.from_files(model.files).generate_sentences()))


def create_utterance(path, seed, text, start=0, end=None):
    write_audio(path, np.random.default_rng(seed).uniform(-0.1, 0.1, 32000), 8000)
    return Utterance(path.stem, "speaker", AudioSource(str(path), start, end), tuple(text.split()))


@pytest.mark.parametrize("seed", range(5))
def test_counts_give_the_same_ngram_as_their_text(seed):
    generator = random.Random(seed)
    sentences = [generator.choices("abcde", k=generator.randint(1, 12)) for _ in range(60)]
    counts = TrigramCounts()
    counts.add_sentences(sentences)
    restored = TrigramCounts.from_files(counts.replace_in_files({}))
    expected, actual = estimate_ngram(sentences, 3), estimate_ngram(restored.generate_sentences(), 3)
    assert expected.words == actual.words
    assert np.array_equal(expected.keys, actual.keys) and np.array_equal(expected.log10, actual.log10)


@pytest.mark.parametrize("writer", ["port", "port_command", "words", "loop", "grammar", "export"])
def test_word_list_model_holds_no_word_of_the_training_text(dictation_model, writer, tmp_path):
    dictation_model.save(tmp_path / "dictation")
    recogniser, output = xenophone.load(tmp_path / "dictation"), tmp_path / "output"
    (tmp_path / "words.txt").write_text("ja\nnein\n")
    (tmp_path / "grammar.jsgf").write_text("#JSGF V1.0;\ngrammar g;\npublic <g> = (ja | nein)+;\n")
    match writer:
        case "port":
            recogniser.port(words=["ja", "nein"]).save(output)
        case "port_command":
            run_port(["--words", *map(str, (tmp_path / "words.txt", tmp_path / "dictation", output))])
        case "grammar":
            recogniser.listening_for(grammar=tmp_path / "grammar.jsgf").save(output)
        case "export":
            recogniser.listening_for(["ja", "nein"]).model.export(output)
        case _:
            recogniser.listening_for(**{writer: ["ja", "nein"]}).save(output)
    content, model = read_all_text(output), Model.load(output)
    assert all(word in read_all_text(tmp_path / "dictation") for word in PRIVATE_WORDS)
    assert not [word for word in {*PRIVATE_WORDS, "┄"} if word in content]
    assert set(model.words.words) == {"ja", "nein"} and not model.files


def test_list_model_of_a_trained_model_omits_its_vocabulary_and_pronounces_alike(tiny_model, tiny_test, tmp_path):
    phrases, later_words = [" ".join(tiny_test[0].words).title() + "!"], ["dschungel", "pfütze", "rhythmus"]
    recogniser = xenophone.Recogniser(tiny_model).listening_for(phrases, reject=0)
    recogniser.save(tmp_path)
    loaded = xenophone.load(tmp_path)
    assert set(loaded.model.lang.lexicon) & set(tiny_model.words.words) == set(tiny_test[0].words)
    words = [*phrases[0].split(), *later_words]
    assert loaded.model.lang.pronounce(words) == tiny_model.lang.pronounce(words)
    assert loaded.transcribe(tiny_test[0].audio.location).text == phrases[0]


def test_list_model_omits_class_members_and_lexicon_entries_of_the_text(base_model, tmp_path):
    (tmp_path / "lexicon.txt").write_text(
        "hausboot\th aʊ s b oː t\nkunigunde\tk u n i\ngeld\tk ɛ l\n", encoding="utf-8"
    )
    model = port_to_language(
        base_model, PronunciationSources("de", lexicon=tmp_path / "lexicon.txt"), text=PRIVATE_TEXT
    )
    model = replace(model, files=model.files | {"classes/name.txt": b"Kunigunde\n", "rules.txt": b""})
    xenophone.Recogniser(model).listening_for(["ja", "Geld"]).save(tmp_path / "list")
    loaded = Model.load(tmp_path / "list")
    assert set(loaded.files) == {"rules.txt"} and set(loaded.lang.user_entries) == {"hausboot", "geld"}
    assert "kunigunde" not in read_all_text(tmp_path / "list").lower()


def test_dictation_model_holds_no_sentence_and_no_text_order(base_model, tmp_path):
    model = attach_dictation_graph(
        base_model, [create_utterance(tmp_path / "a.wav", 0, PRIVATE_TEXT[0])], text=PRIVATE_TEXT
    )
    model.save(tmp_path / "model")
    model.export(tmp_path / "model.xen")
    for name in "model", "model.xen":
        assert not [sentence for sentence in PRIVATE_TEXT if sentence in read_all_text(tmp_path / name)]
        assert list(lexicon := Model.load(tmp_path / name).lang.lexicon) == sorted(lexicon)


def test_text_given_again_is_counted_once(dictation_model):
    model = port_to_language(dictation_model, PronunciationSources(), text=[*PRIVATE_TEXT, "Guten Tag!", "Guten Tag!"])
    assert get_sentences(model) == Counter([*PRIVATE_TEXT, "guten tag", "guten tag"])


@pytest.mark.parametrize(
    ("name", "seed", "text", "expected"),
    [
        ("a", 1, "guten abend", ["hallo welt", "guten abend"]),  # the same name with other speech
        ("b", 0, "hallo welt", ["hallo welt"]),  # renamed
        ("b", 0, "guten abend", ["guten abend"]),  # renamed and corrected
        ("a", 1, "hallo welt", ["hallo welt", "hallo welt"]),  # the same sentence in another recording
    ],
)
def test_recordings_are_identified_by_content(base_model, tmp_path, name, seed, text, expected):
    first = attach_dictation_graph(base_model, [create_utterance(tmp_path / "january/a.wav", 0, "hallo welt")])
    utterance = create_utterance(tmp_path / f"february/{name}.wav", seed, text)
    second = attach_dictation_graph(first, [utterance])
    assert get_sentences(second) == Counter(expected)
    assert ("welt" in second.lang.lexicon) == ("welt" in second.words.words) == ("hallo welt" in expected)
    assert bool(select_new_utterances(first, [utterance])) == (expected != ["hallo welt"])


def test_correction_with_moved_boundaries_replaces_only_its_segment(base_model, tmp_path):
    path = tmp_path / "a.wav"
    segments = [create_utterance(path, 0, "hallo welt", 0, 1.5), create_utterance(path, 0, "guten abend", 2, 3.5)]
    first = attach_dictation_graph(base_model, segments)
    second = attach_dictation_graph(first, [create_utterance(path, 0, "guten morgen", 1.4, 3.3)])
    assert get_sentences(second) == Counter(["hallo welt", "guten morgen"])
    assert get_sentences(attach_dictation_graph(first, [], held_out=segments[:1])) == Counter(["guten abend"])


def test_port_builds_on_sentences_file_of_release_0_2(dictation_model, tmp_path):
    rows = [f"{zlib.crc32(b'a'):08x}\thallo welt", f"{zlib.crc32(b'b'):08x}\tguten abent", "\tEin Satz."]
    old_model = replace(dictation_model, files={SENTENCES_FILE: "\n".join(rows).encode()})
    utterances = [
        create_utterance(tmp_path / "a.wav", 0, "gute nacht"),
        create_utterance(tmp_path / "b.wav", 1, "guten abend"),
    ]
    model = attach_dictation_graph(old_model, utterances)
    assert get_sentences(model) == Counter(["hallo welt", "ein satz", "gute nacht", "guten abend"])
    assert set(model.files) == {COUNTS_FILE}


def test_model_loads_without_its_counts_and_port_warns(dictation_model, tmp_path, caplog):
    dictation_model.save(tmp_path)
    (tmp_path / COUNTS_FILE).unlink()
    model = port_to_language(Model.load(tmp_path), PronunciationSources(), text=["guten tag"])
    assert {*PRIVATE_WORDS, "guten"} <= set(model.words.words) and "retains only the vocabulary" in caplog.text


def test_port_warns_when_it_replaces_and_not_when_it_adds(dictation_model, tmp_path, caplog):
    def collect_warnings(model, sources=None, **arguments):
        caplog.clear()
        new_model = port_to_language(model, sources or PronunciationSources(), **arguments)
        return new_model, " ".join(r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING)

    assert collect_warnings(dictation_model, text=["kühlschrank"])[1] == ""
    list_model, warnings = collect_warnings(dictation_model, words=["ja", "nein"])
    assert "no longer transcribes sentences" in warnings
    assert collect_warnings(list_model, words=["ja", "nein", "halt"])[1] == ""
    assert 'no longer recognises "nein"' in collect_warnings(list_model, words=["ja", "halt"])[1]
    assert "no longer rejects other speech" in collect_warnings(list_model, text=["guten tag"])[1]
    (tmp_path / "first.txt").write_text("a a\nm m\nsch ʃ\n", encoding="utf-8")
    (tmp_path / "second.txt").write_text("a a\nm m\n", encoding="utf-8")
    model, warnings = collect_warnings(
        dictation_model, PronunciationSources(letters=tmp_path / "first.txt"), text=["mama masch"]
    )
    assert "no longer has the source model's words" in warnings
    assert (
        'also had "sch"'
        in collect_warnings(model, PronunciationSources(letters=tmp_path / "second.txt"), text=["mama"])[1]
    )


def write_textgrid(path, tiers):
    create_utterance(path.with_suffix(".wav"), 0, "")
    items = "".join(f'"IntervalTier"\n"{name}"\n0\n4\n1\n0\n4\n"{text}"\n' for name, text in tiers.items())
    path.write_text(f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n4\n<exists>\n{len(tiers)}\n{items}')


def test_second_port_reads_the_tier_of_the_first(base_model, tmp_path):
    write_textgrid(tmp_path / "corpus/a.TextGrid", {"one": "hallo welt", "two": "guten abend"})
    write_textgrid(tmp_path / "other/a.TextGrid", {"words": "gute nacht"})
    port_to_language(
        base_model, PronunciationSources(), data=tmp_path / "corpus", reading=ReaderSettings(tier="two")
    ).save(tmp_path / "first")
    first = Model.load(tmp_path / "first")

    def read_words(directory, **options):
        utterances, stored = read_corpus_for_port(first, tmp_path / directory, ReaderSettings(**options), first.lang)
        return [u.words for u in utterances], stored and json.loads(stored)["options"]

    assert read_words("corpus") == ([("guten", "abend")], {"tier": "two"})
    assert read_words("corpus", tier="one") == ([("hallo", "welt")], {"tier": "one"})
    assert read_words("other") == ([("gute", "nacht")], b"")
    first.export(tmp_path / "first.xen")
    assert READING_FILE not in Model.load(tmp_path / "first.xen").files


def test_stored_encoding_does_not_apply_to_a_utf8_corpus(base_model, tmp_path):
    model, lang = base_model, Lang("de", {})
    for name, encoding, reading in [
        ("a", "cp1252", ReaderSettings(encoding="cp1252")),
        ("b", "cp1252", ReaderSettings()),
        ("c", "utf-8", ReaderSettings()),
    ]:
        create_utterance(tmp_path / name / "1.wav", 0, "")
        (tmp_path / name / "1.txt").write_text("grüße", encoding=encoding)
        utterances, stored = read_corpus_for_port(model, tmp_path / name, reading, lang)
        assert utterances[0].words == ("grüße",)
        model = replace(model, files={READING_FILE: stored})


def test_port_reports_the_final_fit_after_it_has_run(tiny_model, tiny_test, monkeypatch):
    events = []
    monkeypatch.setattr("xenophone.porting.target_speech._is_adaptation_beneficial", lambda *_: True)
    monkeypatch.setattr(AdaptationData, "adapt_model", lambda *_: events.append("fit"))
    adapt_to_target_speech(tiny_model, AdaptationData.from_utterances(tiny_model, tiny_test[:3]), report=events.append)
    assert "Now adapting to all 3" in events[-3] and events[-2] == "fit" and "fitted it to all 3" in events[-1]


@pytest.mark.parametrize(("first_writer", "second_writer"), [("port", "port"), ("save", "port"), ("port", "save")])
def test_list_model_written_over_a_dictation_model_holds_none_of_its_text(
    base_model, first_writer, second_writer, tmp_path, monkeypatch
):
    def write_model(writer, option, content):
        (tmp_path / f"{option}.txt").write_text(content, encoding="utf-8")
        if writer == "save":
            xenophone.load("base").port(**{option: f"{option}.txt"}).save("model")
        else:
            run_port([f"--{option}", f"{option}.txt", "base", "model"])

    monkeypatch.chdir(tmp_path)
    base_model.save(tmp_path / "base")
    write_model(first_writer, "text", "frau quasselbach hat schulden")
    lexicon_path = tmp_path / "model/lexicon.tsv"  # as a spreadsheet saves it
    lexicon_path.write_text(re.sub(r"\t1\.0\t*$", "\t1", lexicon_path.read_text("utf-8"), flags=re.M), "utf-8")
    lexicon = re.sub(r"^quasselbach\t[^\t]*", "quasselbach\tt a", lexicon_path.read_text("utf-8"), flags=re.M)
    lexicon_path.write_text(re.sub(r"^hat\t.*\n", "", lexicon, flags=re.M), "utf-8")
    write_model(second_writer, "words", "ja\nnein")
    assert "quasselbach" not in read_all_text(tmp_path / "model")
    assert Model.load(tmp_path / "model~1").lang.lexicon["quasselbach"][0].phones == ("t", "a")


def test_dictation_model_with_an_edited_threshold_still_takes_transcripts(dictation_model, tmp_path):
    (tmp_path / "corpus").mkdir()
    create_utterance(tmp_path / "corpus/a.wav", 0, "")
    (tmp_path / "corpus/a.txt").write_text("der zug kommt")
    model = port_to_language(replace(dictation_model, reject=0.3), PronunciationSources(), data=tmp_path / "corpus")
    assert get_sentences(model) == get_sentences(dictation_model) + Counter(["der zug kommt"]) and model.reject == 0.3


def test_text_replaces_the_classes_of_a_model(base_model):
    files = {"template.npz": b"", "classes/title.txt": b"Das Boot\n"}
    model = port_to_language(replace(base_model, files=files), PronunciationSources(), text=["guten tag"])
    assert model.files.keys() == {COUNTS_FILE}


def test_corrected_and_added_entries_survive_a_port_with_new_letters(dictation_model, tmp_path):
    port_to_language(dictation_model, PronunciationSources(), text=["tanne matte"]).save(tmp_path / "model")
    lexicon_path = tmp_path / "model/lexicon.tsv"
    lexicon = re.sub(r"^tanne\t[^\t]*", "tanne\tn a t", lexicon_path.read_text("utf-8"), flags=re.M)
    lexicon_path.write_text(lexicon + "Otto\tt a t\n", "utf-8")
    (tmp_path / "letters.txt").write_text("a\ti\n")
    sources = PronunciationSources(language="de", letters=tmp_path / "letters.txt")
    model = port_to_language(Model.load(tmp_path / "model"), sources, text=["matte"])
    phones = {word: model.lang.lexicon[word][0].phones for word in ("tanne", "otto", "matte")}
    assert phones["tanne"] == ("n", "a", "t") and phones["otto"] == ("t", "a", "t") and "i" in phones["matte"]
    assert "otto" in model.words.words


def test_letters_given_for_recognition_warn_when_they_replace_the_table(base_model, tmp_path, caplog):
    (tmp_path / "first.txt").write_text("x\tn\n")
    (tmp_path / "second.txt").write_text("q\tt\n")
    xenophone.Recogniser(base_model).speaking(letters=tmp_path / "first.txt").speaking(letters=tmp_path / "second.txt")
    assert "replaces the model's table" in caplog.text


def test_port_rejects_a_second_path_for_one_option(capsys):
    with pytest.raises(SystemExit):
        run_port(["--text", "january.txt", "--text", "february.txt", "world", "model"])
    assert "january.txt and february.txt" in capsys.readouterr().err


def test_texts_with_the_same_file_name_are_both_counted(base_model, tmp_path):
    recogniser = xenophone.Recogniser(base_model)
    for sentence in "guten tag", "gute nacht":
        (tmp_path / "text.txt").write_text(sentence)
        recogniser = recogniser.port(text=tmp_path / "text.txt")
    assert get_sentences(recogniser.model).keys() == {"guten tag", "gute nacht"}


def test_correction_replaces_a_transcript_that_was_counted_for_the_mix_of_channels():
    assert is_replaced(TranscriptSegment(None, 0, 2, "guten tak"), [TranscriptSegment(1, 0, 2, "guten tag")])
    assert not is_replaced(TranscriptSegment(0, 0, 2, "hallo"), [TranscriptSegment(1, 0, 2, "guten tag")])
