"""Each recipe with other corpora and languages: the report tells of that run, and its own command repeats it."""

import re
import shutil

import pytest
from recipe_runs import read_error_rates, run_command, run_recipe

from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.recipe.settings import RecipeSettings

DIGITS = {
    "it": "zero uno due tre quattro cinque sei sette otto nove",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve",
}
SWAPS = {
    "monolingual": "--train=it_digits|--language=it|--systems=mono",
    "speechdat": "--sources=it|--targets=es|--train-it=it_digits|--train-es=es_digits|--confusion-percent=100|--maps=|"
    "--untranscribed-minutes=0|--transcribed-minutes=10",
    "fraenki": "--host=it|--foreign=es|--train-it=it_digits|--train-es=es_digits|--test-requests=es_digits|"
    "--titles=titles.txt|--states=|--word-classes=|--models=mixtures|--mixtures=tri|--methods=|--thresholds=0|"
    "--iterations=3|--telephone=",
    "incar": f"--languages=it es|--train-it=it_digits|--train-es=es_digits|--digits-it={DIGITS['it']}|"
    f"--digits-es={DIGITS['es']}|--conditions=|--methods=|--iterations=4|--leaves=150|--gaussians=200",
    "world": "--train=it|--test=es|--corpus-it=it_digits|--corpus-es=es_digits|--copies-it=0|--width=32|--inner=32|"
    "--updates=60|--timing-updates=2|--nj=1",
}


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    directory = tmp_path_factory.mktemp("my corpora")
    for language in DIGITS:
        generation = GenerationSettings(language=language, speakers=5, variability=0.3, noise=())
        generate_data_dir(directory / f"{language}_digits", generation, DataSetSettings(prompts="digits", utterances=6))
    (directory / "titles.txt").write_text("\n".join(sorted(set(" ".join(DIGITS.values()).split()))))
    return directory


@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROOT.glob("egs/*/run.sh")))
def test_command_in_report_repeats_run_with_swapped_corpora(name, corpora, tmp_path, monkeypatch):
    work = tmp_path / "my work"
    monkeypatch.chdir(corpora)
    run_recipe(name, work, *SWAPS[name].split("|"))
    rates, report = read_error_rates(work), (work / "RESULTS.md").read_text(encoding="utf-8")
    title, _, note = report.splitlines()[:3]
    assert name == "world" or re.search(r"\bit\b", title)
    assert not re.search(r"\b(de|en|fr|sl|German)\b", title + note)
    assert "Trained on it_digits" in note and len(report.splitlines()) <= 40
    assert re.search(r"\d % unknown", report) and "CER" in report
    closed_grammar_note = "the test's own lengths" if name == "incar" else "restricted to the words of the test set"
    assert name in ("monolingual", "fraenki") or closed_grammar_note in report  # those two have a larger vocabulary
    if name == "speechdat":
        assert "10 min" not in report and re.search(r"\| [01]\.\d min with transcripts", report)

    shutil.rmtree(work)
    run_command(re.search(r"To repeat:\n\n    (.*)", report)[1], shell=True, cwd=tmp_path)
    assert read_error_rates(work) == rates
    assert (work / "RESULTS.md").read_text(encoding="utf-8") == report


@pytest.mark.parametrize("conf", sorted(ROOT.glob("egs/*/conf/*.conf")), ids=lambda conf: "/".join(conf.parts[-3::2]))
def test_each_conf_is_valid(conf):
    settings = RecipeSettings(conf.parent.parent)
    settings.read_conf(conf)
    if "corpora" in settings.declared:
        settings.set_flag("corpora", ["/corpora"])
    assert settings.resolve_values()["work"]


REMOVED_SETTINGS = {
    "fraenki": "heading corpus_de host_minutes held_out_minutes classes extras host_speakers request_speakers command",
    "incar": "scored_kinds scored_speakers select",
    "speechdat": "corpus_de presets_de test_corpus_de test_presets_en_us speakers_de folds_de generated_speakers "
    "generated_test_speakers generated_words",
}


@pytest.mark.parametrize("recipe", REMOVED_SETTINGS)
def test_removed_setting_names_raise_unknown_setting_error(recipe):
    settings = RecipeSettings(ROOT / "egs" / recipe)
    for name in REMOVED_SETTINGS[recipe].split():
        with pytest.raises(InputError, match=f"unknown setting {name}[.]"):
            settings.set_flag(name, ["1"])
    settings.set_flag("test_speakers", ["3"])
    settings.set_flag("test_en_us", ["fsdd"])
    assert settings.resolve_value("test_speakers") == "3" and settings.resolve_value("test_en_us") == ["fsdd"]
