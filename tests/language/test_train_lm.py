import subprocess
import sys

from xenophone.files.resources import ROOT
from xenophone.language.arpa import read_arpa


def run_step(directory, step, *arguments):
    command = [sys.executable, ROOT / "steps" / step, *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8")


def test_train_lm_reads_data_directory_and_typed_text(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/text").write_text("u1 ja bitte [spk]\nu2 nein\n")
    (tmp_path / "more.txt").write_text("Ja, 3 bitte!\n")
    (tmp_path / "words.txt").write_text("danke\n")
    (tmp_path / "held.txt").write_text("Nein, danke.\nVielleicht\n")
    options = ["--order", "2", "--language", "de", "--vocabulary", "words.txt", "--held-out", "held.txt"]
    process = run_step(tmp_path, "train_lm.py", *options, "data", "more.txt", "lm.arpa")
    ngram = read_arpa(tmp_path / "lm.arpa")
    assert (ngram.order, ngram.words[3:]) == (2, ("bitte", "danke", "drei", "ja", "nein"))
    perplexity = ngram.perplexity(["nein danke", "vielleicht"])
    assert process.stdout == f"Perplexity {perplexity:.2f} [ 2 sentences, 3 words, 1 unknown and left out ]\n"
    assert run_step(tmp_path, "perplexity.py", "--language", "de", "lm.arpa", "held.txt").stdout == process.stdout


def test_empty_text_is_reported(tmp_path):
    (tmp_path / "empty.txt").write_text("\n")
    process = run_step(tmp_path, "train_lm.py", "empty.txt", "lm.arpa")
    assert process.returncode == 1 and "empty.txt: no words" in process.stderr
