import subprocess
import sys

import pytest

from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.generate.settings import GenerationSettings, SpeechDatSettings
from xenophone.corpora.generate.speechdat import generate_speechdat
from xenophone.corpora.prepare import read_corpus
from xenophone.corpora.synthetic import is_synthetic
from xenophone.features.snr import estimate_snr
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.phonetics.phone_sets import load_phone_set
from xenophone.phonetics.symbols import is_non_speech_token

SMALL = SpeechDatSettings(
    1, ("A1", "Q2", "I1", "B1", "C1", "O1", "S1", "W2"), cities=10, rich_words=30, session_marks=0
)


@pytest.mark.parametrize(
    ("language", "charset", "digit", "sampa"),
    [
        ("de", "iso-8859-1", "fünf", "f Y n f"),
        ("es", "iso-8859-1", "ocho", "o tS o"),
        ("hu", "iso-8859-2", "kettő", "k E t t 2:"),
        ("sk", "iso-8859-2", "šesť", "S e s c"),
        ("sl", "iso-8859-2", "nič", "n i tS"),
    ],
)
def test_speechdat_reader_reads_generated_tree(tmp_path, language, charset, digit, sampa):
    generate_speechdat(tmp_path, GenerationSettings(language, 2, vocabulary=50, snr_range=(20,)), SMALL)
    utterances = read_corpus(tmp_path, "speechdat", language)
    assert len(utterances) == 30
    assert {u.corpus_code[0] for u in utterances} == set("AQIBCOSW")
    assert all(digit in u.words for u in utterances if u.corpus_code == "B1")
    samples, sample_rate = read_audio(next(u for u in utterances if u.corpus_code == "S1").audio)
    assert (sample_rate, estimate_snr(samples, sample_rate)) == (8000, pytest.approx(20, abs=3))
    _, *rows = next(tmp_path.glob("*/TABLE/LEXICON.TBL")).read_text(charset).splitlines()
    lexicon = {word: pronunciation for word, _, pronunciation, *_ in (row.split("\t") for row in rows)}
    assert lexicon[digit] == sampa
    assert {word for u in utterances for word in u.words if not is_non_speech_token(word)} <= lexicon.keys()
    assert all(map(load_phone_set("sampa", language).parse_pronunciation, lexicon.values()))
    assert is_synthetic(tmp_path)


def test_session_lists_split_speakers_into_train_and_test(tmp_path):
    def run_script(script, *arguments):
        options = ["--format", "speechdat", "--language", "sl"]
        subprocess.run([sys.executable, ROOT / "local" / script, *options, *arguments], check=True)

    options = ["--speakers", "3", "--test-speakers", "2", "--items", "W11", "--session-marks", "0.6"]
    run_script("generate_corpus.py", *options, tmp_path / "tree")
    speakers = []
    for split in "train", "test":
        run_script("prepare_corpus.py", "--part", split, tmp_path / "tree", tmp_path / split)
        speakers.append({u.speaker for u in read_data_dir(tmp_path / split)})
    assert [len(speakers[0]), len(speakers[1]), len(speakers[0] | speakers[1])] == [3, 2, 5]
    assert any("[spk]" in u.words for u in read_data_dir(tmp_path / "train"))
    assert is_synthetic(tmp_path / "train")


def test_generate_speechdat_rejects_invalid_input(tmp_path):
    with pytest.raises(InputError, match="conf/prompts/fi.txt"):
        generate_speechdat(tmp_path, GenerationSettings("fi"), SMALL)
    with pytest.raises(InputError, match='"X1"'):
        generate_speechdat(tmp_path, GenerationSettings("de"), SpeechDatSettings(items=("X1",)))
    with pytest.raises(InputError, match='"łódź" cannot be written in iso-8859-1'):
        generate_speechdat(tmp_path, GenerationSettings("de"), SMALL, [("nach", "łódź")])
    (tmp_path / "FIXED1DE").mkdir()
    with pytest.raises(InputError, match="real speech"):
        generate_speechdat(tmp_path, GenerationSettings("de"), SMALL)
