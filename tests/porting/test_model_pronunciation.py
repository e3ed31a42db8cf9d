import logging
from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.porting.pronunciation import apply_pronunciation_sources


def write_file(directory, name, text):
    (directory / name).write_text(text, encoding="utf-8")
    return directory / name


def test_same_language_leaves_model_unchanged(tiny_model):
    same = apply_pronunciation_sources(
        replace(tiny_model, reject=0.9, files={"rules.txt": b""}), PronunciationSources("German")
    )
    assert same.acoustic is tiny_model.acoustic and same.words is tiny_model.words
    assert (same.reject, same.files) == (0.9, {"rules.txt": b""})


def test_new_language_ports_mixtures_and_logs_it(tiny_model, tiny_test, caplog):
    with caplog.at_level(logging.INFO):
        dutch = xenophone.Recogniser(tiny_model).speaking("nl")
    assert caplog.text.count("Ported the model to") == 1
    assert not dutch.model.words.words and not dutch.model.lang.lexicon
    sentences = [" ".join(utterance.words) for utterance in tiny_test[:8]]
    results = dutch.listening_for(sentences, reject=0).transcribe_each(u.audio.location for u in tiny_test[:8])
    assert sum(result.text == sentence for result, sentence in zip(results, sentences, strict=True)) >= 7


@pytest.mark.parametrize("option", ["lexicon", "letters"])
def test_missing_phone_is_decoded_as_nearest_phone(tiny_model, tmp_path, caplog, option):
    path = write_file(tmp_path, "pronunciations.txt", {"lexicon": "qa\tʈ a\n", "letters": "q\tʈ\na\ta\n"}[option])
    with caplog.at_level(logging.INFO):
        model, entries = apply_pronunciation_sources(
            tiny_model, PronunciationSources(**{option: path})
        ).pronounce_words(["qa"])
    assert "ʈ as t" in caplog.text and entries["qa"][0].phones == ("ʈ", "a")
    assert model.acoustic.map_to_units(["ʈ", "a"]) == tiny_model.acoustic.map_to_units(["t", "a"])
    assert np.array_equal(get_mixtures(model.acoustic).means, get_mixtures(tiny_model.acoustic).means)


def test_tones_remain_distinct_in_ported_model(tiny_model, tiny_test, tmp_path):
    letters = write_file(tmp_path, "letters.txt", "m\tm\nn\tn\na\ta\ni\ti\n1\t˥\n2\t˩\n")
    xenophone.Recogniser(tiny_model).port(words=["ma1", "ma2"], letters=letters).save(tmp_path / "tonal")
    aligned = xenophone.load(tmp_path / "tonal").align(tiny_test[0].audio.location, "ma1 ma2 ni2", strict=True)
    assert [phone.phone for phone in aligned.phones] == ["m", "a˥", "m", "a˩", "n", "i˩"]


def test_letters_missing_from_table_get_separate_states(tiny_model, tmp_path):
    ported = apply_pronunciation_sources(
        tiny_model, PronunciationSources("lg", letters=write_file(tmp_path, "letters.txt", "ny\tɲ\n"))
    )
    assert {"ɲ", "s", "m", "u"} <= set(ported.acoustic.phones)
