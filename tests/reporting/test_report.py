import csv
import json
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import numpy as np
import pytest

from xenophone.acoustic.training_record import TRAINING_RECORD_FILE, build_training_record
from xenophone.commands.main import dispatch_command
from xenophone.corpora.datadir import Utterance, write_data_dir, write_transcripts
from xenophone.files.audio import AudioSource, write_audio
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.reporting import page
from xenophone.reporting.report import write_report
from xenophone.reporting.results import collect_results, pivot
from xenophone.reporting.sections import (
    Curve,
    HeatMap,
    Table,
    Text,
    beside_published,
    read_published_table,
    read_sections,
    write_sections,
)

MARKUP = "<i>x</i>|*y*"
REFERENCES = {f"s{n % 2}_{n}": ("eins", "zwei") for n in range(10)}


def write_hypotheses(work_directory, system, name, error_count):
    hypotheses = {
        key: ("eins", MARKUP) if n < error_count else words for n, (key, words) in enumerate(REFERENCES.items())
    }
    write_transcripts(work_directory / "exp" / system / f"decode_{name}" / "text", hypotheses)


def read_output(work_directory, name):
    return (work_directory / name).read_text(encoding="utf-8")


def read_csv_rows(work_directory):
    return list(csv.DictReader(read_output(work_directory, "results.csv").splitlines()))


@pytest.fixture
def work_directory(tmp_path):
    write_audio(tmp_path / "a.wav", np.sin(np.arange(8000) * 0.3) / 2, 8000)
    audio = AudioSource(str(tmp_path / "a.wav"))
    for name in "test", "made":
        write_data_dir(tmp_path / "data" / name, [Utterance(u, u[:2], audio, w) for u, w in REFERENCES.items()])
    (tmp_path / "data/made/synthetic").touch()
    write_hypotheses(tmp_path, "mono", "test", 9)
    write_hypotheses(tmp_path, "tri", "test", 1)
    write_hypotheses(tmp_path, "tri", "test+open", 2)
    write_hypotheses(tmp_path, "=1+1", "made", 0)
    return tmp_path


def add_sections(work_directory):
    (work_directory / "paper.tsv").write_text('# Table 4\n# Telephone speech.\nSource\tI\tW\n"DE"\t36.27\r\n')
    names = [f"${n}" for n in range(20)]
    sections = [
        beside_published("Porting", pivot("Ours", collect_results(work_directory)), work_directory / "paper.tsv"),
        Text(MARKUP, MARKUP),
        Table("Map", ["phone", "count"], [[MARKUP, np.int64(3)], ["a", None]], synthetic=True),
        HeatMap("Small", ["de"], ["cs", "fr"], np.array([[1.25, np.nan]], np.float32)),
        HeatMap("Large", names, names, np.eye(20)),
        Curve("Adaptation", "minutes", "WER", {MARKUP: [(0, 40), (5, None), (25, 14.5)]}, log_x=True),
    ]
    write_sections(work_directory / "sections/1.json", sections)


def test_step_writes_all_three_files(work_directory):
    command = f"egs/monolingual/run.sh --train '{work_directory}/my corpus/an4' --work {work_directory}"
    subprocess.run([sys.executable, ROOT / "steps/report.py", "--command", command, work_directory], check=True)
    assert read_output(work_directory, "results.csv").startswith("system,test_set,words,sub,del,ins,wer,")
    assert [(r["system"], r["test_set"], r["sub"], r["wer"], r["speech"]) for r in read_csv_rows(work_directory)] == [
        ("'=1+1", "made", "0", "0.00", "synthetic"),
        ("mono", "test", "9", "45.00", "real"),
        ("tri", "test", "1", "5.00", "real"),
        ("tri", "test+open", "2", "10.00", "real"),
    ]
    markdown = read_output(work_directory, "RESULTS.md")
    assert f"    {command}\n" in markdown
    assert "## Test set made (synthetic speech)" in markdown and "## Test set test\n" in markdown
    assert re.search(r"\| mono \| 45.0 \| 3\d.0–50.0 .* <0.001 \* \|", markdown)
    assert re.search(r"\| tri \+open \| 10.0 .* 0.\d+ \|", markdown)
    assert "<audio" not in read_output(work_directory, "report.html")


def test_sections_are_escaped_and_output_is_deterministic(work_directory):
    add_sections(work_directory)
    files = "RESULTS.md", "report.html", "results.csv"
    write_report(work_directory)
    first = [read_output(work_directory, name) for name in files]
    write_report(work_directory)
    assert [read_output(work_directory, name) for name in files] == first
    assert r"| &lt;i>x&lt;/i>\|\*y\* | 3 |" in first[0]
    for expected in "| DE | 36.27 | – |", "| de | 1.2 | – |", "| 25 | 14.5 |", "## Map (synthetic speech)":
        assert expected in first[0]
    assert not any("<i>x" in text for text in first)


def test_synthetic_flag_labels_all_results(work_directory):
    write_report(work_directory, synthetic=True)
    assert {row["speech"] for row in read_csv_rows(work_directory)} == {"synthetic"}
    assert "These results are on synthetic speech" in read_output(work_directory, "report.html")
    assert "<audio" not in read_output(work_directory, "report.html")


def test_pivot_pools_words(work_directory):
    table = pivot("t", collect_results(work_directory), column=lambda result: result.data_directory.name)
    assert table.columns == ["System", "made (synthetic)", "test"]
    assert table.rows == [["=1+1", 0.0, None], ["mono", None, 45.0], ["tri", None, 7.5]]


def test_phone_decodes_are_scored_in_phones(work_directory):
    lexicon = {"eins": [Pronunciation(("aɪ", "n", "s"))], "zwei": [Pronunciation(("ts", "aɪ"))]}
    Lang("de", lexicon, False).save(work_directory / "exp/tri")
    write_transcripts(
        work_directory / "exp/tri/decode_test+phones/text", dict.fromkeys(REFERENCES, ["aɪ", "n", "ts", "aɪ"])
    )
    write_report(work_directory)
    assert [read_csv_rows(work_directory)[-1][column] for column in ("unit", "words", "wer")] == [
        "phone",
        "50",
        "20.00",
    ]


def test_report_handles_unreadable_audio_and_empty_references(work_directory):
    (work_directory / "a.wav").write_bytes(b"")
    write_transcripts(work_directory / "data/made/text", dict.fromkeys(REFERENCES, ()))
    write_report(work_directory, includes_audio=True)
    assert [read_csv_rows(work_directory)[0][column] for column in ("ins", "wer", "wer_low")] == ["20", "", ""]
    assert "The recording cannot be read." in read_output(work_directory, "report.html")


def test_page_size_is_bounded(work_directory, monkeypatch):
    monkeypatch.setattr(page, "MAX_AUDIO_BYTES", 20_000)
    for system in range(40):
        write_hypotheses(work_directory, f"s{system}", "test", system % 10 + 1)
    write_transcripts(work_directory / "exp/a/decode_made/text", {"s0_0": ["x"] * 5000})
    write_report(work_directory, includes_audio=True)
    assert "The best 8 of 43 systems" in read_output(work_directory, "report.html")
    assert (work_directory / "report.html").stat().st_size < 90_000


def test_errors_name_invalid_directories_and_files(work_directory):
    with pytest.raises(InputError, match="nothing to report"):
        write_report(work_directory / "data")
    (work_directory / "bad").write_text('[{"kind": "Table", "title": "t", "columns": ["a"], "rows": [[1, 2]]}]')
    with pytest.raises(InputError, match="bad: not a list of report sections"):
        read_sections(work_directory / "bad")
    (work_directory / "bad").write_text("Table 1\na\tb\n")
    with pytest.raises(InputError, match="bad:2: 2 cells under 1 headings"):
        read_published_table(work_directory / "bad")
    write_hypotheses(work_directory, "tri", "dev", 0)
    with pytest.raises(InputError, match="decode_dev: there is no"):
        write_report(work_directory)


def test_report_shows_cer_oov_rate_and_closed_vocabulary(work_directory):
    write_transcripts(work_directory / "exp/tri/decode_test/text", dict.fromkeys(REFERENCES, ["eins", "zwo"]))
    (work_directory / "exp/tri/decode_test/vocabulary.txt").write_text("eins\nzwo\n")
    (work_directory / "exp/=1+1/decode_made/vocabulary.txt").write_text("eins\nzwei\n")
    write_report(work_directory)
    assert [(row["cer"], row["oov"]) for row in read_csv_rows(work_directory)[::2]] == [
        ("0.00", "0.00"),
        ("22.22", "50.00"),
    ]
    assert read_output(work_directory, "RESULTS.md").count("restricted to the words of the test set") == 1
    table = pivot(
        "t",
        collect_results(work_directory),
        column=lambda result: result.data_directory.name,
        intervals=True,
        characters=True,
    )
    assert table.rows[0] == ["=1+1", "0.0 (0.0–0.0)", 0.0, None, None]
    assert table.rows[2][3].startswith("30.0 (") and table.rows[2][4] == pytest.approx(100 * (20 + 2 * 11) / 180)
    assert "test: 20 words in 10 utterances by 2 speakers, 50.0 % unknown." in table.note


@pytest.mark.parametrize(
    "language, speaker, symbols, expected_footnote",
    [
        ("de-at", "x", " †", "† The pretrained model trained on this test's language: de (mine)."),
        ("fr", "s1", " ‡", "‡ The pretrained model trained on speakers of this test, going by their names, in: mine."),
        ("fr", "x", "", "trained on no test's language or speakers. Its encoder, base, was"),
    ],
)
def test_report_shows_training_overlap_of_pretrained_model(
    work_directory, language, speaker, symbols, expected_footnote
):
    write_transcripts(work_directory / "data/test/utt2lang", dict.fromkeys(REFERENCES, ["de"]))
    write_hypotheses(work_directory, "mono", "made", 0)
    training_utterances = [Utterance("u", speaker, AudioSource("u.wav"), language=language)]
    record = build_training_record("/home/ada/base", [("mine", training_utterances)])[TRAINING_RECORD_FILE]
    (work_directory / "exp/mono/decode_test" / TRAINING_RECORD_FILE).write_bytes(record)
    write_report(work_directory)
    report = read_output(work_directory, "RESULTS.md")
    assert f"| mono{symbols} | 90.0 |" in report and f"–100.0){symbols} |" in report and "| tri | 10.0 |" in report
    assert (
        expected_footnote in report
        and expected_footnote.split("'")[0] in read_output(work_directory, "report.html")
        and b"s1" not in record
    )
    assert [read_csv_rows(work_directory)[2][f"trained_on_{suffix}"] for suffix in ("language", "speakers")] == [
        "yes" * (symbol in symbols) for symbol in "†‡"
    ]


def test_report_preserves_user_written_results_page(work_directory):
    (work_directory / "RESULTS.md").write_text("my notes")
    dispatch_command("report", [str(work_directory)])
    assert read_output(work_directory, "RESULTS.md") == "my notes" and len(read_csv_rows(work_directory)) == 4


CHROMIUM_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"""
PROBE = """<iframe src="report.html" width="400"></iframe><pre id="seen"></pre><script>
onload = () => {
  const page = frames[0].document, all = (selector) => [...page.querySelectorAll(selector)];
  seen.textContent = encodeURIComponent(JSON.stringify({
    pictures: all("img").map((image) => image.naturalWidth > 0),
    seconds: all("audio").map((audio) => audio.duration),
    wrong: all(".utterance .sub span + span").map((word) => word.textContent),
    sources: all("[src]").map((element) => element.src.split(":")[0]),
    overflow: page.documentElement.scrollWidth > 400,
  }));
};
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_page_renders_in_chromium(work_directory):
    add_sections(work_directory)
    write_report(work_directory, includes_audio=True)
    (work_directory / "probe.html").write_text(PROBE)
    flags = CHROMIUM_FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={work_directory}/profile",
        (work_directory / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    page_state = json.loads(unquote(re.search(r'"seen">(.*?)</pre>', dom)[1]))
    assert page_state["pictures"] == [True, True]
    assert page_state["seconds"] == pytest.approx([1] * 9, abs=0.2)
    assert set(page_state["wrong"]) == {MARKUP} and set(page_state["sources"]) == {"data"}
    assert not page_state["overflow"]
