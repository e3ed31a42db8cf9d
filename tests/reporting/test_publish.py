import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.reporting.publish import make_command_portable, publish_results


def test_publish_joins_runs_and_preserves_edited_page(tmp_path):
    work_directories, page = [tmp_path / "a", tmp_path / "b"], tmp_path / "recipe/RESULTS.md"
    for work_directory in work_directories:
        work_directory.mkdir()
        (work_directory / "RESULTS.md").write_text(
            f"# Run {work_directory.name}\n\n    run.sh --lm {work_directory}/lm\n\n"
            "## Test set x\n\nsize\n\nrows\n\n† Note\n"
        )
    publish_results(work_directories, page.parent)
    assert "## Run b\n\n    run.sh --lm /path/to/lm\n\n### Test set" in page.read_text()
    publish_results(work_directories[:1], page.parent, includes_test_sets=False)
    assert "Test set" not in page.read_text() and "rows" not in page.read_text() and "† Note" in page.read_text()
    with pytest.raises(InputError, match="not a finished work directory"):
        publish_results([tmp_path], page.parent)
    page.write_text(edited := page.read_text().replace("Run a", "My run"))
    with pytest.raises(InputError, match="is kept"):
        publish_results(work_directories, page.parent)
    assert page.read_text() == edited


def test_portable_command_omits_local_directories():
    command = f"'{ROOT}/egs/x/run.sh' --lm=/home/ada/a.lm --train '/home/a b/one,/srv/two' --test ~/c/d --work /w"
    assert make_command_portable(command) == (
        "egs/x/run.sh --lm=/path/to/a.lm --train /path/to/one,/path/to/two --test /path/to/d"
    )


@pytest.mark.parametrize("page", sorted(ROOT.glob("egs/*/RESULTS.md")), ids=lambda page: page.parent.name)
def test_published_results_have_at_most_100_lines(page):
    assert len(page.read_text(encoding="utf-8").splitlines()) <= 100
