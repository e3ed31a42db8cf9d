"""The porting study from generated trees to its report, at its smallest."""

import shutil

import pytest
from recipe_runs import assert_up_to_date, read_error_rates, run_recipe

TINY = ["--sources=sk", "--tests=I BC", "--maps=", "--transcribed-minutes=1", "--untranscribed-minutes=0"]
TINY += ["--speakers=5", "--test-speakers=3", "--vocabulary=30"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("speech dat")
    run_recipe("speechdat", directory, *TINY)
    return directory


def test_every_system_is_scored_and_reported(work):
    rates = read_error_rates(work)
    systems = ("", "_sk_ipa", "_sk_confusion", "_multi_mixtures", "_1min_adapted", "_1min_specialised", "_1min_scratch")
    assert rates.keys() >= {(f"sl{system}", test) for system in systems for test in ("sl_I", "sl_BC")}
    digits = {system: rate for (system, test), rate in rates.items() if test == "sl_BC"}
    assert digits["sl"] < 10 and digits["sl_sk_ipa"] < 30
    assert digits["sl_1min_specialised"] < min(12, digits["sl_1min_scratch"], digits["sl_sk_ipa"])
    page = (work / "report.html").read_text()
    assert all(f"Published: Table {number}" in page for number in range(1, 6))
    assert "What sk recognises in sl, in % of each phone" in page
    assert_up_to_date("speechdat", work, *TINY)


def test_pretrained_model_is_an_additional_source(work, tmp_path):
    pretrained = shutil.copytree(work / "exp/multi", tmp_path / "model")
    run_recipe("speechdat", work, *TINY, "--ready", pretrained, "--stage", "6")
    rates = read_error_rates(work)
    assert rates["sl_1min_ready", "sl_BC"] <= rates["sl_ready", "sl_BC"] < 20
    assert "| The pretrained model |" in (work / "RESULTS.md").read_text()


def test_error_in_edited_map_names_its_line(work):
    path = work / "maps/sl_sk_ipa.tsv"
    lines = [*path.read_text().splitlines(), "a θ"]
    path.write_text("\n".join(lines))
    output = run_recipe("speechdat", work, *TINY, "--stage", "3", "--stop-stage", "3", status=1)
    assert f'sl_sk_ipa.tsv:{len(lines)}: "θ" is not a phone of the model' in output
