"""The whole recipe on a little generated speech."""

import pytest
from recipe_runs import assert_up_to_date, read_error_rates, run_recipe

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import read_transcripts
from xenophone.reporting.sections import read_sections

TINY = (
    "--speakers 10 --foreign-speakers 2 --test-speakers 2 --utterances 10 --title-count 30 --codebook 48 "
    "--iterations 4 --thresholds=-4,0.5,10"
)


def test_default_conf_produces_every_table(tmp_path):
    run_recipe("fraenki", tmp_path, *TINY.split())
    assert_up_to_date("fraenki", tmp_path, *TINY.split())
    rates = {system: rate for (system, test), rate in read_error_rates(tmp_path).items() if test == "requests"}
    assert len(rates) == 14
    assert rates["mixtures_soft"] < min(36, rates["mixtures_separate"]) and rates["mixtures_variants"] < 38

    sections = {section.title: section for section in read_sections(tmp_path / "sections/10_foreign_words.json")}
    by_language = {row[0]: row[1] for row in sections["Foreign and native words: requests"].rows}
    assert by_language == pytest.approx(rates, abs=0.01)
    assert sections["Figure 1: data-driven merging"].lines["requests, semi"][0][1] == by_language["semi_separate"]
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    for expected in "Table 1: nearest host models, semi", "Table 2", "Table 3", "49.80", "Perplexities", "ynthetic":
        assert expected in report

    for phones, expected in ("separate", {"n@en", "ɹ@en"}), ("merged", {"ɹ@en"}), ("merged_same", set()):
        start = Model.load(tmp_path / f"trained/mono_{phones}").acoustic
        assert {"n@en", "ɹ@en"}.intersection(start.phones) == expected
    start = Model.load(tmp_path / "trained/mono_separate").acoustic
    assert set(start.tree.roots[start.phone_indices["n@en"]]).isdisjoint(start.tree.roots[start.phone_indices["n@de"]])

    training_text = " | ".join(
        " ".join(words) for words in read_transcripts(tmp_path / "data/both_native/text").values()
    )
    titles = (tmp_path / "cinema/tagged.txt").read_text(encoding="utf-8").splitlines()
    assert not [title for title in titles if f" {title} " in f" {training_text} "]
