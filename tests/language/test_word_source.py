import gzip

import pytest

from xenophone.files.errors import InputError
from xenophone.language.word_source import WordSource

ARPA = "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.3 ja\n-0.3 </s>\n\\end\\\n"
GRAMMAR = "#JSGF V1.0;\ngrammar g;\npublic <r> = ja;\n"


@pytest.fixture
def read_words(tmp_path):
    def read_words(option, content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return WordSource(**{option: tmp_path / "file"}).read_graph().words

    return read_words


@pytest.mark.parametrize(
    ("options", "content", "message"),
    [
        ("words loop lm", GRAMMAR, "is a JSGF grammar"),
        ("words loop lm", "public <r> = ja;", "is a JSGF grammar"),
        ("words loop grammar", ARPA, "is an ARPA n-gram"),
        ("words loop lm grammar", 'File type = "ooTextFile"\n', "TextGrid"),
        ("words loop", "ja\nnein\n".encode("utf-16-le"), "UTF-16"),
        ("words loop", "да\nнет\n".encode("utf-16-be"), "UTF-16"),
        ("words loop", gzip.compress(ARPA.encode()), "compressed|gzip"),
        ("words loop", "ja\tj a\nnein\tn aɪ n\n", "lexicon"),
        ("grammar", "ja\nnein\n", "--words"),
        ("lm", "iARPA\n\n" + ARPA, "iARPA"),
    ],
)
def test_wrong_file_type_is_identified(read_words, options, content, message):
    for option in options.split():
        with pytest.raises(InputError, match=message):
            read_words(option, content)


def test_word_list_accepts_spreadsheet_export(read_words):
    assert read_words("words", '# towns\n"Ulm",,\r\n,,\nBad Tölz;\n') == ("Ulm", "Bad", "Tölz")


@pytest.mark.parametrize("word", ["10\u00a0000", "a\u3000b", "\u3000"])
def test_arpa_word_may_contain_non_ascii_spaces(read_words, word):
    assert read_words("lm", ARPA.replace("ja", word)) == (word,)


def test_oversized_files_are_rejected(read_words):
    with pytest.raises(InputError, match="limit"):
        read_words("lm", gzip.compress(b"\n" * (1 << 25)))
    with pytest.raises(InputError, match="10,000 characters"):
        read_words("words", "ja " * 4000)
