import pytest

from xenophone.commands.main import dispatch_command


@pytest.mark.parametrize("command", ["align", "transcribe"])
def test_lexicon_that_applies_to_no_word_gets_a_warning(command, tiny_system, tiny_corpus, tmp_path, caplog):
    (lexicon_path := tmp_path / "lexicon.txt").write_text("tatanata\tt a t a n a t a\n")
    arguments = ["--lexicon", lexicon_path, tiny_system("mono"), min(tiny_corpus.rglob("*.wav"))]
    dispatch_command(command, list(map(str, arguments + [tmp_path / "out"] * (command == "align"))))
    assert "none of its words" in caplog.text
