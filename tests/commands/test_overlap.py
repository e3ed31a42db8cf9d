"""Every step and command, with each output equal to, inside and above each input."""

import itertools
import os
import random
from pathlib import Path

import pytest

from xenophone.commands.main import dispatch_command, list_commands, list_steps, run_script
from xenophone.commands.step import Step
from xenophone.files.resources import ROOT

LOCAL_STEPS = {str(script.relative_to(ROOT)): script for script in sorted(ROOT.glob("egs/*/local/[!_]*.py"))}
NAMES = [
    name for name in [*list_commands(), *list_steps(), *LOCAL_STEPS] if name != "new"
]  # it requires an empty directory
DIRECTORY_LAYOUTS = [
    ("text", "wav.scp", "utt2spk"),
    ("model.json", "lang.json", "lexicon.tsv"),
    ("a.wav", "a.TextGrid", "text"),
]


class StepDeclaredError(Exception):
    pass


def run_by_name(name, argv):
    run_script(LOCAL_STEPS[name], argv) if name in LOCAL_STEPS else dispatch_command(name, argv)


def capture_step(name, monkeypatch):
    def raise_declared(step, *_):
        raise StepDeclaredError(step)

    with monkeypatch.context() as patch, pytest.raises(StepDeclaredError) as raised:
        patch.setattr(Step, "run", raise_declared)
        run_by_name(name, [])
    return raised.value.args[0]


def choose_equivalent_path(path, generator, link_directory):
    """Return one of the equivalent forms of a path: absolute, relative, with .. or through a symbolic link."""
    link = link_directory / str(generator.random())
    link.symlink_to(path)
    return generator.choice(
        [str(path), os.path.relpath(path), f"{path.parent}/../{path.parent.name}/{path.name}", link]
    )


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", NAMES)
def test_overlapping_output_never_modifies_input(name, tmp_path, monkeypatch):
    step, generator = capture_step(name, monkeypatch), random.Random(name)
    monkeypatch.chdir(tmp_path)
    actions = [action for action in step.parser._actions if action.dest != "help"]
    outputs = [output for output in [*step._outputs, step._shared_output] if output and output not in step._inputs]
    written = {action.dest for action in actions} & {"out", "output"}
    assert written <= set(outputs), "declare it with step.output or step.shared_output"
    cases = itertools.product(step._inputs, outputs, ["equal", "inside", "above"])
    for case_index, (source, output, relation) in enumerate(cases):
        root = tmp_path / str(case_index)
        values = {action.dest: root / "new" / action.dest for action in actions if not action.option_strings}
        for dest in {source, *values} - {*outputs}:
            values[dest] = root / "inputs" / dest / "it"
            values[dest].parent.mkdir(parents=True)
            if relation == "inside" or generator.random() < 0.6:
                values[dest].mkdir()
                for file in generator.choice(DIRECTORY_LAYOUTS):
                    (values[dest] / file).write_text(f"u1 {generator.random()}\n")
            else:
                values[dest].write_text("ja\n")
        input_path = values[source]
        inside = generator.choice(sorted(input_path.iterdir())) if relation == "inside" else None
        values[output] = choose_equivalent_path(
            {"equal": input_path, "inside": inside, "above": input_path.parent}[relation], generator, root
        )
        values[source] = choose_equivalent_path(input_path, generator, root)
        argv = [str(w) for a in actions if a.dest in values for w in [*a.option_strings[:1], values[a.dest]]]
        before = read_files(root / "inputs")
        with pytest.raises(SystemExit) as raised:
            run_by_name(name, argv)
        assert read_files(root / "inputs") == before, argv
        if output != step._shared_output or relation == "equal":  # a shared directory may hold an input
            assert "Choose another output path" in str(raised.value), argv


def test_output_is_rejected_inside_corpus_and_accepted_inside_model(tmp_path):
    def write_output_inside(directory):
        step = Step("", "copy")
        step.input("source", "")
        step.output("out", "")
        with step.run([str(directory), str(directory / "out")]) as args:
            args.out.mkdir()

    (tmp_path / "a.wav").touch()
    with pytest.raises(SystemExit, match="would be read as part of it"):
        write_output_inside(tmp_path)
    Path(tmp_path, "model.json").touch()
    write_output_inside(tmp_path)
    assert (tmp_path / "out").is_dir()
