"""Steps for Gaussian mixtures either work with the pretrained phonological-feature model, or raise InputError."""

import pytest

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.training_record import TRAINING_RECORD_FILE
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.files.errors import InputError
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.foreign.classes import set_classes
from xenophone.foreign.files import add_foreign_words
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang, merge_langs
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.word_source import WordSource
from xenophone.phone_maps.methods import map_phones
from xenophone.phone_maps.phone_map import read_phone_map
from xenophone.phonetics.g2p import predict_pronunciations
from xenophone.porting.files import port_with_map_file
from xenophone.porting.joining import join_model_directories
from xenophone.porting.port import port_to_language
from xenophone.porting.settings import PortingSettings

RARE_PHONES = ("ʘ", "a̰˥˩", "q͡χʼ")


@pytest.fixture
def lang(tmp_path):
    Lang("und", {"word": [Pronunciation(RARE_PHONES)]}).save(tmp_path / "lang")
    return tmp_path / "lang"


def get_decoded_phones(model, word):
    model, entries = model.pronounce_words([word])
    return tuple(
        model.acoustic.phones[unit // POSITION_COUNT]
        for unit in model.acoustic.map_to_units(entries[word][0].phones)[0][0]
    )


def test_port_retains_acoustic_model_and_accepts_any_phone(tmp_path):
    (tmp_path / "letters.txt").write_text("p\tʘ\na\ta̰\n", encoding="utf-8")
    world = Model.load(WORLD_MODEL_DIRECTORY)
    ported = port_to_language(world, PronunciationSources(letters=tmp_path / "letters.txt"), ["pa"])
    assert ported.acoustic is world.acoustic and get_decoded_phones(ported, "apa") == ("a̰", "ʘ", "a̰")
    assert (
        port_to_language(ported, PronunciationSources("sl"), ["da"]).files[TRAINING_RECORD_FILE]
        == world.files[TRAINING_RECORD_FILE]
    )


def test_phone_map_is_identity_until_edited(lang, tmp_path):
    phones, file = Lang.load(lang).lexicon["word"][0].phones, tmp_path / "map.tsv"
    map_phones(WORLD_MODEL_DIRECTORY, lang, file, "ipa", "one")
    assert [read_phone_map(file).get_best_replacement(phone) for phone in phones] == [(phone,) for phone in phones]
    file.write_text(file.read_text(encoding="utf-8").replace("ʘ\tʘ", "ʘ\tǃ"), encoding="utf-8")
    port_with_map_file(WORLD_MODEL_DIRECTORY, lang, file, tmp_path / "ported", WordSource(), PortingSettings())
    assert get_decoded_phones(Model.load(tmp_path / "ported"), "word") == ("ǃ", *phones[1:])
    file.write_text(file.read_text(encoding="utf-8") + "ʘ\tp\t1\n", encoding="utf-8")
    with pytest.raises(InputError, match="Only Gaussian mixtures"):
        port_with_map_file(WORLD_MODEL_DIRECTORY, lang, file, tmp_path / "pooled", WordSource(), PortingSettings())


def test_pretrained_model_accepts_class_members(tmp_path):
    (tmp_path / "names.txt").write_text("Ljubljana\n")
    port_to_language(Model.load(WORLD_MODEL_DIRECTORY), PronunciationSources("sl"), ["da"]).save(tmp_path / "sl")
    set_classes(tmp_path / "sl", tmp_path / "names", members=tmp_path / "names.txt")
    assert get_decoded_phones(Model.load(tmp_path / "names"), "ljubljana")[:2] == ("l", "j")


def test_foreign_title_retains_phones_of_its_language(tmp_path):
    langs = [Lang(code, {"a": [Pronunciation(("a",))]}) for code in ("de", "pl")]
    merge_langs(langs, tag_phones=True).save(tmp_path / "lang")
    add_foreign_words(WORLD_MODEL_DIRECTORY, tmp_path / "lang", tmp_path / "both", [])
    (tmp_path / "titles.txt").write_text("Śledź@pl\n", encoding="utf-8")
    set_classes(tmp_path / "both", tmp_path / "titled", members=tmp_path / "titles.txt")
    polish_phones = predict_pronunciations("śledź", "pl")[0]
    assert get_decoded_phones(Model.load(tmp_path / "titled"), "śledź@pl") == polish_phones
    assert not Model.load(WORLD_MODEL_DIRECTORY).acoustic.lexicon_phones.issuperset(polish_phones)


def test_joining_requires_gaussian_mixtures(tmp_path):
    with pytest.raises(InputError, match="only a mono, tri or lda system"):
        join_model_directories([WORLD_MODEL_DIRECTORY, WORLD_MODEL_DIRECTORY], tmp_path)
