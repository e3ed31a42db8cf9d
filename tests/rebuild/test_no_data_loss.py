"""Tests that no writer loses data when it runs twice, on different inputs of the same names and after a user's edit.

The writers run end to end on the real file system. Native libraries cannot access a simulated one, so under the path
rules of Windows and macOS a small step with each type of output substitutes for the commands. test_overlap.py checks
that every command and script declares its outputs in one of these ways.
"""

import json
import random
import shutil
from functools import partial
from itertools import product
from pathlib import Path

import pytest

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.commands.main import dispatch_command
from xenophone.commands.step import Step
from xenophone.corpora.generate.datadir import tiny_corpus
from xenophone.files.atomic import write_text
from xenophone.language.arpa import write_arpa
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.reporting.sections import Text, write_sections

DAYS = ("monday", "tuesday")
EDITED_ENTRY = "zzz\tt a\t1.0\t\t\n"


def read_files(directory, include_hidden=False):
    files = (path for path in sorted(directory.rglob("*")) if path.is_file())
    return {file: file.read_bytes() for file in files if include_hidden or ".xenophone" not in file.parts}


def edit_file(path):
    if path.name == "model.json":
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"lm_weight": 7.25}))
    elif path.name == "lang.json":
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"learnt": True}, indent=9))
    else:
        path.write_bytes(path.read_bytes() + EDITED_ENTRY.encode())


def has_edit(path):
    markers = {"model.json": '"lm_weight": 7.25', "lang.json": '"learnt": true'}
    return markers.get(path.name, EDITED_ENTRY).encode() in path.read_bytes()


def assert_nothing_is_lost(write, rng, root):
    """`write(day, parent)` reads the inputs in the directory `day`, and writes its output under `parent`."""
    results, clean_results = root / "results", root / "clean"
    inputs = {day: read_files(Path(day)) for day in DAYS}
    write("monday", results)
    editable = [file for file in read_files(results) if file.suffix not in (".npz", ".wav", ".xen", ".scp")]
    edited_files = rng.sample(editable, min(rng.choice([0, 1, 1, 2, 3]), len(editable)))
    for file in edited_files:
        edit_file(file)
    for directory in filter(Path.is_dir, list(results.iterdir())):
        (directory / "notes.md").write_text("Asked Anna.")
    first_contents = read_files(results)

    write("tuesday", results)
    write("tuesday", clean_results)

    contents = set(read_files(results).values())
    assert not [file for file, content in first_contents.items() if content not in contents]
    assert all(map(has_edit, edited_files))
    contents = set(read_files(results, include_hidden=True).values())
    exempt = {"wav.scp", "words.csv", "doubtful.txt", "model.json"}  # these contain paths, names or checksums
    new_contents = {file: content for file, content in read_files(clean_results).items() if file.name not in exempt}
    assert new_contents and not [file for file, content in new_contents.items() if content not in contents]
    assert inputs == {day: read_files(Path(day)) for day in DAYS}
    assert not [*results.rglob("*.lock"), *results.rglob(".partial.*")]
    for summary in results.rglob("acoustic.npz"):
        Model.load(summary.parent)


def read_words(day):
    return Path(day, "words.txt").read_text("utf-8").split()


def write_words(rng, vocabulary):
    words = rng.sample(sorted(vocabulary), 6)
    for day, day_words in zip(DAYS, (words[:3], words[3:]), strict=True):
        Path(day).mkdir(exist_ok=True)
        Path(day, "words.txt").write_text("\n".join(day_words), "utf-8")


def save_ngram(day, parent):
    write_arpa(parent / "lm.arpa", estimate_ngram(read_words(day), 2))


def save_sections(day, parent):
    write_sections(parent / "sections.json", [Text("Words", " ".join(read_words(day)))])


COMMAND_LINES = [
    "transcribe --format txt,textgrid --out {out}/drafts {model} {day}/audio",
    "align --output-format textgrid {model} {day}/audio {out}/aligned",
    "port --words {day}/words.txt {model} {out}/model",
    "export_model --words {day}/words.txt {model} {out}/model.xen",
    "train_lm {day}/words.txt {out}/lm.arpa",
    "prepare_lang --language de --words {day}/words.txt {out}/lang",
    "prepare_corpus {day}/audio {out}/data",
]
LIBRARY_WRITERS = {
    "save": lambda model, day, parent: model.port(words=f"{day}/words.txt").save(parent / "model"),
    "save_phrases": lambda model, day, parent: model.listening_for(read_words(day)).save(parent / "model"),
    "export": lambda model, day, parent: model.listening_for(read_words(day)).model.export(parent / "model.xen"),
    "write_arpa": lambda model, day, parent: save_ngram(day, parent),
    "write_sections": lambda model, day, parent: save_sections(day, parent),
    "tiny_corpus": lambda model, day, parent: tiny_corpus(parent / "data", "de", read_words(day), "train", 1, 2),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("writer", [*COMMAND_LINES, *LIBRARY_WRITERS], ids=lambda writer: writer.split()[0])
def test_writer_loses_nothing(writer, seed, tiny_system, tiny_test, tmp_path, monkeypatch):
    rng, model_directory = random.Random(f"{writer} {seed}"), tiny_system("mono")
    monkeypatch.chdir(tmp_path)
    write_words(rng, {word for utterance in tiny_test for word in utterance.words})
    for day, utterance in zip(DAYS, rng.sample(tiny_test, 2), strict=True):
        Path(day, "audio").mkdir()
        shutil.copy(utterance.audio.location, f"{day}/audio/ZOOM0001.wav")
        Path(day, "audio/ZOOM0001.lab").write_text(" ".join(utterance.words), "utf-8")

    def run_command(day, parent):
        name, *arguments = (word.format(day=day, out=parent, model=model_directory) for word in writer.split())
        dispatch_command(name, ["--force"] * seed + arguments)

    if writer in LIBRARY_WRITERS:
        assert_nothing_is_lost(partial(LIBRARY_WRITERS[writer], xenophone.load(model_directory)), rng, tmp_path)
    else:
        assert_nothing_is_lost(run_command, rng, tmp_path)


def run_step(output_type, force, day, parent):
    """Run a step that writes the day's words to a "file", to a "directory" and a file, or to a "shared" directory."""
    step, output_names = Step("", "copy"), ["out", "table"] if output_type == "directory" else ["out"]
    step.input("source", "")
    for name in output_names:
        (step.shared_output if output_type == "shared" else step.output)(name, "")
    with step.run(["--force"] * force + [day, *(str(parent / name) for name in output_names)]) as args:
        if output_type == "shared":
            name = step.shared.assign_name("Anna/ZOOM0001", [".txt"], f"{day}/words.txt")
            files = [args.out / f"{name}.txt", args.out / "summary.csv"]
        else:
            files = [args.out] if output_type == "file" else [args.out / "text", args.out / "a/b.tsv", args.table]
        for index, file in enumerate(files):
            write_text(file, f"{index} {read_words(day)}\n")


@pytest.mark.parametrize("platform", ["macos", "windows"])
def test_writers_lose_nothing_under_other_path_rules(platform, use_file_system, tiny_system, tmp_path):
    rng, vocabulary = random.Random(platform), ["ja", "nein", "eins", "zwei", "drei", "vier"]
    recogniser = xenophone.load(tiny_system("mono"))
    recognisers = {day: recogniser.listening_for(rng.sample(vocabulary, 3 + index)) for index, day in enumerate(DAYS)}
    writers = [partial(run_step, *case) for case in product(["file", "directory", "shared"], [False, True])]
    writers += [save_ngram, save_sections, lambda day, parent: recognisers[day].save(parent / "model")]
    for day in DAYS:
        recognisers[day].save(tmp_path / day)  # reads the installation's tables, which are then cached
    use_file_system(platform)
    write_words(rng, vocabulary)
    for index, write in enumerate(writers):
        drive = rng.choice(["C:", "D:"]) if platform == "windows" else ""
        assert_nothing_is_lost(write, rng, Path(f"{drive}/Field Work/{index}"))
