import gzip
import io
import random
import zipfile

import pytest

from xenophone.files.errors import InputError
from xenophone.files.text import decode_text


@pytest.mark.parametrize("text", ["ja", "eins\nzwei\n", "Tür", "да", "привет мир\n", "नमस्ते दुनिया", "你好\n世界\n"])
@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
def test_utf16_requires_bom_or_explicit_encoding(text, encoding):
    with pytest.raises(InputError, match="words.txt: this is UTF-16 without a byte-order mark"):
        decode_text(text.encode(encoding), "words.txt")
    assert decode_text(f"\ufeff{text}".encode(encoding), "") == decode_text(text.encode(encoding), "", encoding) == text


def make_word_document():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "ja")
    return file.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize(
    ("data", "file_type"),
    [
        (make_word_document(), "Word"),
        (gzip.compress(b"ja"), "compressed"),
        (b"RIFF$\0\0\0WAVEfmt ", "a recording"),
        (rb"{\rtf1\ansi ja}", "RTF"),
        (b"%PDF-1.4\n", "PDF"),
        ("ja".encode("utf-32"), "UTF-32"),
        (random.Random(0).randbytes(5000), "binary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_text_file_error_names_file_type(data, file_type, encoding):
    with pytest.raises(InputError, match=f"this is .*{file_type}"):
        decode_text(data, "words.txt", encoding)
