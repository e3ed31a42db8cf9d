import errno
import json
import ntpath
import os
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.commands.main import dispatch_command
from xenophone.commands.options.audio import list_recordings
from xenophone.files.atomic import remove_output, write_text
from xenophone.files.errors import InputError
from xenophone.files.locks import lock_outputs
from xenophone.files.paths import escape_windows_name, make_relative_path
from xenophone.rebuild.guard import guard_output
from xenophone.rebuild.merging import merge_edits
from xenophone.rebuild.shared import guard_shared_directory


@pytest.fixture(autouse=True)
def work_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def recogniser(tiny_system):
    return xenophone.load(tiny_system("mono"))


def list_names(directory):
    return sorted(path.name for path in Path(directory).iterdir() if not path.name.startswith("."))


def write_transcript(audio, content=None, suffix=".txt", writer="transcribe", **options):
    """Write a recording's content as its transcript in the directory T, and return the assigned name."""
    audio = Path(audio)
    if content:
        write_text(audio, content)
    with guard_shared_directory(Path("T"), writer) as outputs:
        name = outputs.assign_name(audio.stem, [suffix], str(audio), **options)
        write_text(Path("T", name + suffix), audio.read_text())
    return name


def test_recording_keeps_its_name_by_content():
    assert write_transcript("card/a.wav", "monday") == "a"
    shutil.move("card", "archive")
    assert write_transcript("card/a.wav", "tuesday") == "a~2"
    assert write_transcript("archive/a.wav") == "a"
    assert write_transcript("archive/a.wav", selection="channel=2") == "a~3"
    Path("T/a.txt").unlink()
    assert write_transcript("card/a.wav") == "a~2"
    assert write_transcript("other/a.wav", "wednesday", ".eaf") == "a"
    assert write_transcript("last/a.wav", "thursday", ".eaf") == "a~4"


def test_names_collide_regardless_of_case_and_normalisation_form():
    assert write_transcript("1/Čeh.wav", "monday") == "Čeh"
    decomposed = unicodedata.normalize("NFD", "čeh")
    assert write_transcript(f"2/{decomposed}.wav", "tuesday") == f"{decomposed}~2"
    assert write_transcript(f"3/{decomposed}.wav", "monday") == "Čeh"


def test_two_commands_use_same_name_only_for_different_formats():
    assert write_transcript("a.wav", "monday", ".eaf") == "a"
    assert write_transcript("a.wav", suffix=".TextGrid", writer="align") == "a"
    assert write_transcript("a.wav", suffix=".eaf", writer="align") == "a~2"


def test_corrected_transcript_is_same_source_and_another_transcript_is_not():
    write_text(Path("anna/a.lab"), "ja")
    write_text(Path("bert/a.lab"), "nein")
    assert write_transcript("a.wav", "monday", transcripts=["anna/a.lab"]) == "a"
    write_text(Path("anna/a.lab"), "ja ja")
    assert write_transcript("a.wav", transcripts=["anna/a.lab"]) == "a"
    assert write_transcript("a.wav", transcripts=["bert/a.lab"]) == "a~2"


def test_source_is_recorded_when_the_batch_fails():
    write_text(Path("a.wav"), "monday")
    with pytest.raises(InputError), guard_shared_directory(Path("T"), "transcribe") as outputs:
        write_text(Path("T", outputs.assign_name("a", [".txt"], "a.wav") + ".txt"), "monday")
        raise InputError("1 of 2 recordings could not be read.")
    assert write_transcript("a.wav") == "a"


def test_transcribe_continues_after_250_byte_file_name(tiny_system, tiny_test):
    stems = ["a", "é" * 123, "z"]
    Path("audio").mkdir()
    for stem in stems:
        shutil.copy(tiny_test[0].audio.location, f"audio/{stem}.wav")
    for _ in range(2):
        dispatch_command(
            "transcribe", ["--format", "txt,textgrid,json", "--out", "T", str(tiny_system("mono")), "audio"]
        )
        assert len(list_names("T")) == 9


def test_same_source_updates_its_output_after_an_edit_or_a_move():
    def copy_words(project):
        with guard_output(Path(project, "out"), [Path(project, "words.txt")]):
            write_text(Path(project, "out/copy"), Path(project, "words.txt").read_text())

    write_text(Path("first/words.txt"), "ja")
    copy_words("first")
    shutil.move("first", "moved")
    write_text(Path("moved/words.txt"), "nein")
    copy_words("moved")
    assert list_names("moved") == ["out", "words.txt"] and Path("moved/out/copy").read_text() == "nein"


@pytest.mark.parametrize(
    "configure",
    [
        lambda recogniser: recogniser.port(text="p/sentences.txt"),
        lambda recogniser: recogniser.port(words=["tag"], lexicon="p/lexicon.tsv"),
        lambda recogniser: recogniser.speaking(lexicon="p/lexicon.tsv").listening_for(["tag"]),
        lambda recogniser: recogniser.listening_for(loop="p/sentences.txt"),
    ],
)
def test_save_never_overwrites_an_input(configure, recogniser):
    inputs = {Path("p/sentences.txt"): "guten tag\n", Path("p/lexicon.tsv"): "tag\tt a\n"}
    for path, text in inputs.items():
        write_text(path, text)
    with pytest.raises(InputError, match="contains the input"):
        configure(recogniser).save("p")
    assert {path: path.read_text() for path in Path("p").iterdir()} == inputs


def test_save_does_not_replace_a_file_of_unknown_origin(recogniser):
    write_text(Path("p/lexicon.tsv"), "tag\tt a\n")
    with pytest.raises(InputError, match="lexicon.tsv was not written"):
        recogniser.save("p")
    assert list_names("p") == ["lexicon.tsv"] and Path("p/lexicon.tsv").read_text() == "tag\tt a\n"


def edit_model(directory):
    """Change a setting and a pronunciation, and delete two entries. Return the changed word and the deleted ones."""
    summary = directory / "model.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"reject": 0.4}))
    header, *lines = (directory / "lexicon.tsv").read_text("utf-8").splitlines()
    changed, *deleted = sorted({line.split("\t")[0] for line in lines if line[0].isalpha()})[:3]
    lines = [line for line in lines if line.split("\t")[0] not in (changed, *deleted)]
    (directory / "lexicon.tsv").write_bytes("\r\n".join([header, f"{changed}\tt a", *lines, ""]).encode("utf-8-sig"))
    return changed, deleted


@pytest.mark.parametrize("second_writer", ["port", "port --force", "save"])
@pytest.mark.parametrize("first_writer", ["port", "save"])
def test_edits_survive_in_a_model_that_loads(first_writer, second_writer, recogniser):
    def write_model(writer, words):
        write_text(Path("words.txt"), "\n".join(words))
        if writer == "save":
            recogniser.port(words="words.txt").save("model")
        else:
            dispatch_command("port", [*writer.split()[1:], "--words", "words.txt", str(recogniser.source), "model"])

    words = ["acht", "drei", "eins", "zwei"]
    write_model(first_writer, words)
    changed, deleted = edit_model(Path("model"))
    for added_word in "sieben", "vier":
        write_model(second_writer, words := [*words, added_word])
        model = Model.load(Path("model"))
        assert model.reject == 0.4 and added_word in model.words.words
        assert [variant.phones for variant in model.lang.lexicon[changed]] == [("t", "a")]
        assert not model.lang.lexicon.keys() & deleted


def test_retraining_keeps_edits_in_a_model_that_loads(tiny_data):
    arguments = ["--iterations", "2", str(tiny_data / "data/test"), str(tiny_data / "lang"), "model"]
    dispatch_command("train_mono", arguments)
    changed, _ = edit_model(Path("model"))
    dispatch_command("train_mono", ["--iterations", "3", *arguments[2:]])
    model = Model.load(Path("model"))
    assert model.reject == 0.4 and model.lang.lexicon[changed][0].phones == ("t", "a")


@pytest.mark.parametrize("content", ["{", '{"lm_weight": -1}'])
def test_port_fails_on_an_invalid_edit_and_recovers_when_it_is_deleted(content, recogniser):
    arguments = ["--words", "words.txt", str(recogniser.source), "model"]
    write_text(Path("words.txt"), "eins")
    dispatch_command("port", arguments)
    Path("model/model.json").write_text(content)
    with pytest.raises(SystemExit, match="model.json"):
        dispatch_command("port", arguments)
    Path("model/model.json").unlink()
    dispatch_command("port", arguments)
    Model.load(Path("model"))


def test_export_replaces_a_truncated_export(recogniser):
    dispatch_command("export_model", arguments := [str(recogniser.source), "model.xen"])
    os.truncate("model.xen", 1000)
    dispatch_command("export_model", arguments)
    Model.load(Path("model.xen"))


def test_batch_continues_after_a_file_that_another_program_has_open(monkeypatch):
    def write_batch(text):
        with guard_shared_directory(Path("T"), "transcribe") as outputs:
            for name in "ab":
                write_text(Path("T", outputs.assign_name(name, [".txt"], f"{name}.wav") + ".txt"), text)

    def replace_unless_open(partial, target):
        if Path(target).name == "a.txt":
            raise PermissionError(errno.EACCES, "Access is denied")
        os.replace(partial, target)  # noqa: PTH105

    write_batch("first")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="a.txt could not be replaced"):
        patch.setattr(Path, "replace", replace_unless_open)
        write_batch("second")
    assert [Path("T", name).read_text() for name in list_names("T")] == ["first", "second"]
    write_batch("third")
    assert [Path("T", name).read_text() for name in list_names("T")] == ["third", "third"]


def test_threads_write_complete_outputs_with_separate_guards():
    def write_pair(index):
        with guard_output(directory := Path(f"out{index % 2}")):
            for name in "ab":
                write_text(directory / name, str(index))

    with ThreadPoolExecutor(8) as executor:
        list(executor.map(write_pair, range(8)))
    pairs = [[Path(directory, name).read_text() for name in "ab"] for directory in list_names(".")]
    assert sorted(pairs) == [[str(index)] * 2 for index in range(8)]


def test_obsolete_file_is_deleted_only_if_unedited():
    with guard_output(Path("data"), values=["same"]):
        for name in "ab":
            write_text(Path("data", name), "generated")
    Path("data/b").write_text("edited")
    with guard_output(Path("data"), values=["same"]):
        for name in "ab":
            remove_output(Path("data", name))
    assert list_names("data") == ["b"]


def test_next_run_deletes_partial_files_of_a_killed_run():
    write_transcript("a.wav", "monday")
    write_text(Path("T/.partial.files/1.wav"), "")
    write_text(Path("T/.partial.b.txt"), "")
    for partial in Path("T").glob(".partial.*"):
        os.utime(partial, (1, 1))
    write_transcript("a.wav")
    assert not list(Path("T").glob(".partial.*"))


def test_windows_deletes_lock_file_after_closing_it(use_file_system):
    use_file_system("windows")
    with lock_outputs([Path("out").absolute()]), pytest.raises(OSError) as raised:
        Path(".out.lock").unlink()
    assert raised.value.errno == errno.EACCES and not list(Path().iterdir())


def test_windows_keeps_a_corrected_transcript(use_file_system):
    use_file_system("windows")
    write_transcript("a.wav", "monday")
    Path("t/A.TXT").write_text("corrected")
    write_transcript("a.wav")
    assert Path("T/a.txt").read_text() == "corrected"


def test_windows_names_recordings_on_several_drives_and_expands_wildcards(use_file_system):
    use_file_system("windows")
    for path in "C:/work/a.wav", "D:/day [1]/a.wav", "D:/day [1]/b.wav":
        write_text(Path(path), "")
    assert [recording.name for recording in list_recordings(["D:\\day [1]\\*.wav"])] == ["a", "b"]
    assert [recording.name for recording in list_recordings(["a.wav", "D:\\day [1]"])] == ["C/a", "D/a", "D/b"]
    assert make_relative_path("D:\\audio\\a.wav", "C:\\work") == "D:/audio/a.wav"


@pytest.mark.parametrize("name", ["aux", "COM1.take2", "nul ", "12:30", "why?", "end."])
def test_escaped_name_is_legal_on_windows(name):
    assert ntpath.isreserved(f"x/{name}") and not ntpath.isreserved(escape_windows_name(name))


def test_directory_is_another_source_once_all_its_recordings_are_different():
    def write_summary(**contents):
        for name, content in contents.items():
            write_text(Path("card", f"{name}.wav"), content)
        with guard_output(Path("out"), [Path("card")]):
            write_text(Path("out/summary"), " ".join(contents.values()))

    write_summary(a="monday")
    write_summary(b="monday evening")
    assert list_names(".") == ["card", "out"]
    write_summary(a="tuesday", b="tuesday evening")
    assert Path("out~1/summary").read_text() == "monday evening"


@pytest.mark.parametrize("next_recording", ["a.wav", "b.wav"])
def test_diverted_transcript_does_not_outlive_the_transcript(next_recording):
    write_transcript("a.wav", "private speech")
    Path("T/a.txt").write_text("corrected")
    write_transcript("a.wav")
    assert Path("T/.xenophone/new/a.txt").exists()
    Path("T/a.txt").unlink()
    write_transcript(next_recording, "other speech")
    assert not Path("T/.xenophone/new/a.txt").exists()


def test_reformatted_lexicon_does_not_override_a_new_pronunciation():
    base, generated = b"ja\tj a\t1.0\t\t\nnein\tn a n\t1.0\t\t\n", b"ja\tj o\t1.0\t\t\nnein\tn o n\t1.0\t\t\n"
    merged = merge_edits("lexicon.tsv", base, b"ja\tj a\t1\r\nnein\tn e\t1\r\n", generated)
    assert merged == b"ja\tj o\t1.0\t\t\nnein\tn e\t1\n"
