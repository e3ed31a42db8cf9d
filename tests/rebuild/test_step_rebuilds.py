import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError
from xenophone.files.locks import lock_outputs
from xenophone.rebuild.dependencies import PACKAGE_DIRECTORY
from xenophone.rebuild.shared import guard_shared_directory

SCRIPT_TEMPLATE = '''"""Runs a body."""
import os
from pathlib import Path
from xenophone.commands.step import Step
from xenophone.files.atomic import replace_file, use_staging_directory, write_text
step = Step(__doc__)
step.option("--value", "1", "a value")
step.input("source", "the input")
step.output({output!r}, "the output")
with step.run() as args:
    print("ran")
    {body}
'''
STEPS = {
    "copy": ("out", "write_text(args.out, args.source.read_text() + args.value)"),
    "words": ("out", "write_text(args.out / 'words', (args.source / 'text').read_text())"),
    "features": ("source", "write_text(args.source / 'frontend.json', args.value)"),
    "train": (
        "out",
        "[write_text(args.out / n, (args.source / 'frontend.json').read_text()) for n in ('model.npz', 'model.json')]",
    ),
    "decode": ("out", "write_text(args.out / 'text', (args.source / 'model.npz').read_text() + args.value)"),
    "collect": ("out", "write_text(args.out, str([p.read_text() for p in args.source.glob('*/*/text')]))"),
    "include": ("out", "write_text(args.out, Path(args.source.read_text()).read_text())"),
    "plain": (
        "out",
        "args.out.mkdir(exist_ok=True); [(args.out / n).write_text(args.value) for n in args.value]",
    ),
    "staged": (
        "out",
        "with use_staging_directory(args.out) as new: [write_text(new / n, args.value) for n in args.value]",
    ),
    "several": (
        "out",
        "for name in args.value:\n"
        "        with replace_file(args.out / name) as partial:\n"
        "            partial.write_text(args.value)\n"
        "            if os.environ.get('DIE_AT') == name: os._exit(9)",
    ),
}


@pytest.fixture(autouse=True)
def work_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (output, body) in STEPS.items():
        Path(f"{name}_step.py").write_text(SCRIPT_TEMPLATE.format(output=output, body=body))
    Path("data").mkdir()
    Path("data/text").write_text("u1 ja")
    Path("in").write_text("a")


def run_step(command, **environment):
    name, *arguments = command.split()
    return subprocess.run(
        [sys.executable, f"{name}_step.py", *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )


def did_step_run(command):
    result = run_step(command)
    assert result.returncode == 0, result.stderr
    assert ("up to date" in result.stderr) != ("ran" in result.stdout)
    return "ran" in result.stdout


def read_directory(directory):
    return {path.name: path.read_text() for path in Path(directory).iterdir() if path.is_file()}


def test_rebuild_depends_on_content_not_timestamps():
    assert did_step_run("copy in out")
    Path("in").write_text("a")
    assert not did_step_run("copy --nj 3 in out")
    initial_status = Path("in").stat()
    Path("in").write_text("b")
    os.utime("in", ns=(initial_status.st_atime_ns, initial_status.st_mtime_ns))
    assert did_step_run("copy in out")
    assert did_step_run("copy --value 2 in out")
    assert Path("out").read_text() == "b2"
    assert did_step_run("copy --value 2 --force in out")


def test_different_script_with_same_name_rebuilds():
    did_step_run("copy in out")
    Path("other").mkdir()
    shutil.copy("copy_step.py", "other")
    assert did_step_run("other/copy in out")


def test_changed_code_and_missing_output_rebuild():
    did_step_run("copy in out")
    Path("out").unlink()
    assert did_step_run("copy in out")
    Path("copy_step.py").write_text(Path("copy_step.py").read_text() + "\n# changed")
    assert did_step_run("copy in out")


@pytest.mark.parametrize("entry", ["{}/a b.wav", "a b.wav", "sox '{}/a b.wav' -t wav - |"])
def test_changed_audio_in_wav_scp_rebuilds(entry):
    Path("a b.wav").write_text("one")
    Path("data/wav.scp").write_text(f"u1 {entry.format(Path.cwd())}\r\n")
    did_step_run("words data lang")
    assert not did_step_run("words data lang")
    Path("a b.wav").write_text("two")
    assert did_step_run("words data lang")


def test_files_added_by_later_steps_rebuild_only_their_readers():
    def run_recipe(front_end):
        steps = ["words data lang", f"features --value {front_end} data", "train data exp/m"]
        return [did_step_run(step) for step in [*steps, "decode exp/m exp/m/decode_a", "decode exp/m exp/m/decode_b"]]

    assert all(run_recipe(1))
    assert not any(run_recipe(1))
    Path("data/text").write_text("u1 nein")
    assert run_recipe(1) == [True, True, True, False, False]
    assert run_recipe(2) == [False, True, True, True, True]
    assert did_step_run("collect exp results")
    assert not did_step_run("collect exp results")
    did_step_run("decode exp/m exp/m/decode_c")
    assert did_step_run("collect exp results")


def test_changed_implicit_dependency_rebuilds():
    Path("a").write_text("imported")
    did_step_run("include in out")
    assert not did_step_run("include in out")
    Path("a").write_text("changed")
    assert did_step_run("include in out")


def test_user_edit_is_preserved_and_rebuilds_downstream_steps():
    did_step_run("copy in map"), did_step_run("copy map ported")
    Path("map").write_text("edited")
    assert "edited by hand" in run_step("copy in map").stderr
    assert did_step_run("copy map ported")
    Path("in").write_text("b")
    assert "although it is out of date" in run_step("copy in map").stderr
    assert not did_step_run("copy in map")
    assert Path("map").read_text() == "edited"
    assert Path(".xenophone/new/map").read_text() == "b1"


def test_damaged_model_is_rebuilt():
    did_step_run("features data"), did_step_run("train data model")
    Path("model/model.npz").write_text("")
    assert did_step_run("train data model")
    assert read_directory("model") == {"model.npz": "1", "model.json": "1"}


def test_obsolete_files_from_non_atomic_writes_are_deleted():
    did_step_run("plain --value ab in out")
    assert not did_step_run("plain --value ab in out")
    did_step_run("plain --value a in out")
    assert read_directory("out") == {"a": "a"}


@pytest.mark.parametrize("step", ["several", "staged"])
def test_only_unedited_generated_stale_files_are_deleted(step):
    did_step_run(f"{step} --value abc in out")
    Path("out/notes").write_text("mine")
    Path("out/c").write_text("edited")
    did_step_run(f"{step} --value a in out")
    assert read_directory("out") == {"a": "a", "c": "edited", "notes": "mine"}


def test_unrecorded_directory_is_preserved_unless_content_is_identical():
    did_step_run("several --value ab in out")
    shutil.copytree("out", "copy", ignore=shutil.ignore_patterns(".*"))
    result = run_step("several --value xab in copy")
    assert result.returncode == 1 and "copy/a was not written by this step and is kept" in result.stderr
    assert read_directory("copy") == read_directory("out") and read_directory("copy/.xenophone/new") == dict.fromkeys(
        "xab", "xab"
    )
    assert did_step_run("several --value ab in copy") and not did_step_run("several --value ab in copy")


def test_output_containing_referenced_recording_is_rejected():
    Path("out").mkdir()
    Path("out/a.wav").write_text("one")
    Path("data/wav.scp").write_text(f"u1 {Path.cwd()}/out/a.wav")
    assert "out/a.wav, which" in run_step("words data out").stderr


def test_second_writer_waits_for_output_lock():
    with lock_outputs([str(Path("out").absolute())]):
        second_writer = subprocess.Popen(
            [sys.executable, "copy_step.py", "in", "out"], stderr=subprocess.PIPE, text=True
        )
        assert "Waiting for another run" in second_writer.stderr.readline()
        assert not Path("out").exists()
    assert second_writer.wait() == 0 and Path("out").read_text() == "a1"
    assert not list(Path().glob(".*.lock"))


def test_package_or_dependency_upgrade_rebuilds(monkeypatch):
    """A change to any module of the package, imported or not, or to a dependency's version triggers a rebuild."""
    shutil.copytree(PACKAGE_DIRECTORY, "site/xenophone", ignore=shutil.ignore_patterns("__pycache__", "world"))
    for name in "xenophone-1.0", "numpy-0.1", "other-1.0":
        Path(f"site/{name}.dist-info").mkdir()
    Path("site/xenophone-1.0.dist-info/METADATA").write_text("Requires-Dist: numpy>=0\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    assert did_step_run("copy in out")
    for old, new, expected_run in ("other-1.0", "other-2.0", False), ("numpy-0.1", "numpy-0.2", True):
        Path(f"site/{old}.dist-info").rename(f"site/{new}.dist-info")
        assert did_step_run("copy in out") == expected_run
    Path("site/xenophone/arrays.py").write_text("# changed")
    assert did_step_run("copy in out")


def test_shared_directory_replaces_only_unedited_generated_files():
    output_directory = Path("out")
    with guard_shared_directory(output_directory, "job"):
        for name in "abc":
            write_text(output_directory / name, "first")
    for name in "bd":
        (output_directory / name).write_text("a person's")
    with guard_shared_directory(output_directory, "job") as guard:
        for name in "abd":
            write_text(output_directory / name, "second")
        guard.remove_stale("b")
    assert read_directory(output_directory) == {"a": "second", "b": "a person's", "c": "first", "d": "a person's"}
    with guard_shared_directory(Path(), "job", [Path("data")]), pytest.raises(InputError, match="part of an input"):
        write_text(Path("data/new"), "")


@pytest.mark.parametrize("kill_at", "xab")
@pytest.mark.parametrize("next_value", ["ab", "xab"])
def test_rerun_repairs_output_of_killed_step(kill_at, next_value):
    did_step_run("several --value ab in out")
    assert run_step("several --value xab in out", DIE_AT=kill_at).returncode == 9
    assert "Warning" not in run_step(f"several --value {next_value} in out").stderr
    assert read_directory("out") == dict.fromkeys(next_value, next_value)


def test_output_of_another_step_is_not_treated_as_user_edit():
    Path("a").write_text("imported")
    did_step_run("copy in out"), did_step_run("include in out")
    assert did_step_run("copy in out")
    assert Path("out").read_text() == "a1"
