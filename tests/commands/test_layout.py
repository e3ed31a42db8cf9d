import ast
import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from xenophone.commands.main import COMMANDS, dispatch_command, list_commands, list_steps, run_script
from xenophone.files.resources import ROOT

# From the bottom up. A package imports from the rows below it, and from the same row where that makes no cycle.
LAYERS = [
    "files parallel",
    "rebuild",
    "features corpora phonetics",
    "segmentation",
    "acoustic language",
    "search",
    "recognition alignment scoring",
    "training",
    "porting foreign phone_maps",
    "reporting",
    "commands recipe",
]
PACKAGE = ROOT / "src/xenophone"
MODULES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
    if file != PACKAGE / "__init__.py"
}
LOCAL_STEPS = sorted(ROOT.glob("egs/*/local/[!_]*.py"))
SLOW_IMPORTS = {
    "numpy",
    "numba",
    "scipy",
    "pandas",
    "matplotlib",
    "panphon",
    "lark",
    "dask",
    "onnxruntime",
    "torch",
    "av",
}


def iter_imports(file):
    """Yield the xenophone modules that a file imports, also inside its functions."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                if name != (relative_name := name.removeprefix("xenophone.")):
                    yield from [
                        module for module in (relative_name, relative_name.rpartition(".")[0]) if module in MODULES
                    ][:1]


IMPORTS = {module: set(iter_imports(file)) - {module} for module, file in MODULES.items()}


def test_packages_import_downwards():
    rank = {name: index for index, layer in enumerate(LAYERS) for name in layer.split()}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == rank.keys()
    rank["api"] = rank["commands"]
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert not [pair for pair in pairs if rank.get(pair[0].split(".")[0], -1) < rank.get(pair[1].split(".")[0], -1)]


@pytest.mark.parametrize("depth", [1, None], ids=["packages", "modules"])
def test_no_import_cycle(depth):
    order = graphlib.TopologicalSorter()
    for module, others in IMPORTS.items():
        name, *used = (".".join(dotted_name.split(".")[:depth]) for dotted_name in [module, *others])
        order.add(name, *set(used) - {name})
    order.prepare()  # raises a CycleError, which names the cycle


def test_help_has_example_and_imports_no_slow_library():
    """One process shows every help in turn."""
    program = f"""
import contextlib, io, pathlib, re, sys
from xenophone.commands import main
calls = {{name: (main.dispatch_command, name) for name in [*main.list_commands(), *main.list_steps()]}}
calls |= {{script: (main.run_script, pathlib.Path(script)) for script in sys.argv[1:]}}
for name, (function, target) in calls.items():
    with contextlib.redirect_stdout(io.StringIO()) as help, contextlib.suppress(SystemExit):
        function(target, ["--help"])
    assert re.search(r"Examples?:\\s+\\S", help.getvalue()), f"{{name}} shows no example"
    assert not {SLOW_IMPORTS} & sys.modules.keys(), f"{{name}} imports {{ {SLOW_IMPORTS} & sys.modules.keys() }}"
"""
    result = subprocess.run([sys.executable, "-c", program, *LOCAL_STEPS], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert all(os.access(script, os.X_OK) for script in [*list_steps().values(), *LOCAL_STEPS])


def read_help(*command):
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([*command, "--help"], capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0 and re.search(r"Examples?:\s+\S", result.stdout)
    assert not SLOW_IMPORTS & set(re.findall(r"\| +(\w+)$", result.stderr, re.MULTILINE))
    return result.stdout


@pytest.mark.parametrize("script", sorted(ROOT.glob("egs/*/run.sh")), ids=lambda script: script.parent.name)
def test_recipe_help_lists_settings(script):
    assert "--stop-stage" in read_help(script)


def test_command_table_has_every_module_with_a_main_function():
    modules = {
        f"xenophone.commands.{file.stem}"
        for file in (PACKAGE / "commands").glob("*.py")
        if any(getattr(node, "name", "") == "main" for node in ast.parse(file.read_bytes()).body)
    }
    assert modules - {"xenophone.commands.main"} == set(COMMANDS.values())


def test_run_script_flushes_open_files_and_writes_no_bytecode(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    script = tmp_path / "script.py"
    script.write_text("import sys\ndef cycle(): pass\nfile = open(sys.argv[1], 'w')\nfile.write(__name__)\n")
    run_script(script, [str(tmp_path / "out")])
    assert (tmp_path / "out").read_text() == "__main__" and not (tmp_path / "__pycache__").exists()


def test_top_level_help_lists_every_step():
    listed = set(re.findall(r"^  (\w+) +\S", read_help(sys.executable, "-m", "xenophone.commands.main"), re.MULTILINE))
    assert (
        listed
        == {*list_commands(), *list_steps()}
        >= {"align", "align_data", "transcribe", "prepare_lang", "prepare_corpus"}
    )
    assert len(list_steps()) == sum(
        len(list(ROOT.glob(f"{directory}/*.py"))) for directory in ("steps", "utils", "local")
    )


@pytest.mark.parametrize("name", ["align_data", "align-data", "steps/align.py"])
def test_step_is_dispatched_by_name_or_path(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        dispatch_command(name, ["--help"])
    assert "Example: xenophone align_data exp/mono" in capsys.readouterr().out
