"""A copied recipe imports only documented names, and an outdated copy fails with the upgrade step."""

import logging
import re

import pytest

from xenophone.commands.new import copy_recipe
from xenophone.commands.recipe import run_recipe
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.recipe.upgrade import check_local_imports, find_internal_imports


@pytest.fixture
def recipe(tmp_path):
    copy_recipe(ROOT / "egs/world", tmp_path / "copy")
    (tmp_path / "copy/local").mkdir(exist_ok=True)
    return tmp_path / "copy"


def test_recipes_import_only_documented_names():
    scripts = sorted(ROOT.glob("egs/*/local/*.py"))
    assert scripts
    assert not [(script, name) for script in scripts for _, name in find_internal_imports(script)]


def test_manual_example_step_imports_only_documented_names(tmp_path):
    page = (ROOT / "docs/how-to/write-a-recipe.md").read_text(encoding="utf-8")
    script = tmp_path / "top_words.py"
    script.write_text(re.search(r"(?s)```text \S+top_words.py\n(.*?)```", page)[1], encoding="utf-8")
    assert not list(find_internal_imports(script))


@pytest.mark.parametrize(
    "statement, expected",
    [
        ("from xenophone import load; import xenophone, numpy; from . import sibling", []),
        ("from xenophone.files import atomic; import xenophone.api; from xenophone.api import *", []),
        (
            "from xenophone.files.errors import InputError, format_located_message",
            ["xenophone.files.errors.format_located_message"],
        ),
        ("def f():\n    import xenophone.simd", ["xenophone.simd"]),
        ("from xenophone import kernels", ["xenophone.kernels"]),
    ],
)
def test_find_internal_imports_covers_each_import_form(statement, expected, tmp_path):
    (tmp_path / "a.py").write_text(statement)
    assert [name for _, name in find_internal_imports(tmp_path / "a.py")] == expected


@pytest.mark.parametrize(
    "path, line",
    [
        ("local/old.py", "from xenophone.commands.steps.corpus import read_as"),
        ("local/old.py", "with open('x'):\n    from xenophone.removed_module import function"),
        ("conf/default.conf", "# [was: heading]\ncaption=x"),
        ("conf/default.conf", "# [unused]\nselect="),
    ],
)
def test_outdated_copy_fails_before_any_stage_with_the_upgrade_step(recipe, path, line):
    with (recipe / path).open("a", encoding="utf-8") as file:
        file.write(f"{line}\n")
    with pytest.raises(InputError, match=rf"^\S+{path}:\d+: .*xenophone new RECIPE DIR.*\Z"):
        run_recipe(recipe / "run.sh", [])
    assert not (recipe / "work").exists()


def test_existing_internal_import_logs_a_warning(recipe, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("xenophone"), "handlers", [])
    (recipe / "local/mine.py").write_text("from xenophone.files.resources import ROOT\n")
    check_local_imports(recipe)
    assert "mine.py:1: xenophone.files.resources.ROOT is not in the documented API" in caplog.text
