import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.phonetics.classes import build_phone_classes

PHONES = ["sil", "p", "b", "ts", "s", "m", "ʁ", "iː", "ʊ", "aɪ", "aʊ", "a@de"]


def test_phone_classes_use_first_and_last_segments():
    classes = build_phone_classes(PHONES)
    assert classes["first:stop"] == {"p", "b", "ts"}
    assert classes["last:sibilant"] == {"ts", "s"}
    assert classes["first:open"] == {"aɪ", "aʊ", "a@de"}
    assert classes["last:close-front"] == {"iː", "aɪ"}
    assert classes["last:rounded"] == {"ʊ", "aʊ"}
    assert (classes["affricate"], classes["long-vowel"], classes["non-speech"]) == ({"ts"}, {"iː"}, {"sil"})
    assert classes["language:de"] == {"a@de"}


@pytest.mark.parametrize("table", [None, CONF_DIRECTORY / "classes" / "broad.txt"])
def test_class_membership_is_independent_of_inventory(table):
    all_classes = build_phone_classes(PHONES, table)
    for phone in PHONES:
        assert set(build_phone_classes([phone], table)) == {name for name in all_classes if phone in all_classes[name]}


def test_unlisted_phone_gets_classes_of_nearest_phone(tmp_path):
    table = tmp_path / "classes.txt"
    table.write_text("# mine\nhiss s z\nhum m n\nback g\n", encoding="utf-8")
    classes = build_phone_classes(["ʂ", "ɲ@cs", "ɡ", "sil"], table)
    assert (classes["hiss"], classes["hum"], classes["back"]) == ({"ʂ"}, {"ɲ@cs"}, {"ɡ"})


def test_class_table_rejects_sampa(tmp_path):
    table = tmp_path / "classes.txt"
    table.write_text("hum m n\nhiss s S\n", encoding="utf-8")
    with pytest.raises(InputError, match='classes.txt:2: "S"'):
        build_phone_classes(["s"], table)


def test_empty_class_table_raises_input_error(tmp_path):
    (tmp_path / "classes.txt").write_text("# none\n")
    with pytest.raises(InputError, match="empty"):
        build_phone_classes(["a"], tmp_path / "classes.txt")
