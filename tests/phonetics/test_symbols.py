from xenophone.phonetics.symbols import (
    get_language_tag,
    is_non_speech_token,
    normalise_phone,
    normalise_word,
    set_language_tag,
    strip_language_tag,
)


def test_composed_and_decomposed_letters_match():
    assert normalise_word("Fu\u0308r") == normalise_word("f\u00fcr") == "für"
    assert normalise_phone("c\u0327") == normalise_phone("\u00e7")
    assert normalise_word("DON’T") == "don't"


def test_normalise_phone_unifies_only_aliases():
    assert normalise_phone("g") == "\u0261"
    assert normalise_phone("ˈt͡ʃ") == normalise_phone("ʧ") == "tʃ"
    assert normalise_phone("tʰ") != normalise_phone("th")
    assert normalise_phone("g@bg") == "\u0261@bg"


def test_language_tags_are_set_read_and_stripped():
    assert set_language_tag("a@de", "en-us") == "a@en-us"
    assert (strip_language_tag("a@en-us"), get_language_tag("a@en-us")) == ("a", "en-us")
    assert (strip_language_tag("@"), get_language_tag("e@")) == ("@", "")
    assert set_language_tag("sil", "de") == "sil"


def test_is_non_speech_token_excludes_unknown_word():
    assert all(map(is_non_speech_token, ["[spk]", "<NOISE>", "++breath++"]))
    assert not any(map(is_non_speech_token, ["<unk>", "<UNK>", "spk", "[", ""]))
