import os
import pty
import random
import shlex
import shutil
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from loopback_cluster import start_loopback_cluster

from xenophone.commands.new import copy_recipe
from xenophone.files.assignments import read_assignments
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.recipe.settings import RecipeSettings

RECIPE_LAUNCHER = shlex.quote(str(ROOT / "utils/recipe.sh"))
RECIPE_FILES = {
    "run.sh": f"#!/usr/bin/env bash\n# A toy.\n#\n# Example: run.sh\n. {RECIPE_LAUNCHER}\n",
    "conf/default.conf": """
# Where corpora are. [path]
corpora=corpora
# A language's corpus. [path] [choices: synthetic]
corpus_*=synthetic
corpus_de=$corpora/de
languages=de en-us  # To train. [list]
# [list] [choices: mono tri]
systems=mono
# [paths]
extra=
greeting_text=hello
pause=0
""",
    "stages/01_write.sh": """# Write the settings.
for language in $languages; do
  local/write_text.py --text "$greeting_text $(setting corpus "$language")" --pause "$pause" "$data/$language"
done
""",
    "stages/02_join.sh": '# Join them.\ncat "$data"/* >"$work/all"\necho "${#extra[@]}" >"$work/extra"\n',
    "local/write_text.py": '''"""Write the text to a file."""
import time
from xenophone.commands.step import Step
from xenophone.files.atomic import write_lines
from xenophone.parallel.pool import map_shards
step = Step(__doc__)
step.option("--text", "", "text")
step.option("--pause", 0.0, "seconds", minimum=0)
step.output("out", "file")
with step.run() as args:
    print("started", flush=True)
    list(map_shards(time.sleep, [args.pause] * 2, "Pausing"))
    write_lines(args.out, [args.text])
''',
}


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    directory = tmp_path / "my recipe"
    for name, text in RECIPE_FILES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    (directory / "run.sh").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return directory


def run_recipe(recipe, *argv):
    return subprocess.run([recipe / "run.sh", *argv], capture_output=True, text=True)


def resolve_conf(recipe, conf):
    Path("my.conf").write_bytes(conf if isinstance(conf, bytes) else conf.encode())
    settings = RecipeSettings(recipe)
    settings.read_conf(Path("my.conf"))
    return settings.resolve_values()


def test_run_passes_settings_verbatim_and_rerun_skips_unchanged_steps(recipe):
    shell_syntax = 'it\'s $(touch made) `touch made` "x" $HOME'
    argv = [
        "--work",
        "w 1",
        f"--greeting_text={shell_syntax}",
        "--corpora",
        "a b",
        "--extra",
        "x y",
        "--extra",
        "z",
    ]
    first = run_recipe(recipe, *argv)
    assert first.returncode == 0, first.stderr
    assert Path("w 1/all").read_text() == f"{shell_syntax} {Path.cwd()}/a b/de\n{shell_syntax} synthetic\n"
    assert Path("w 1/extra").read_text() == "2\n"
    assert "+ local/write_text.py --text" in Path("w 1/log/01_write.log").read_text()
    assert sorted(path.name for path in recipe.iterdir()) == ["conf", "local", "run.sh", "stages"]
    second = run_recipe(recipe, *argv, "--corpus-en-us", "mine", "--stop-stage", "1")
    assert second.stderr.count("up to date") == 1 and "Stage 2" not in second.stderr
    assert Path("w 1/data/en-us").read_text().endswith(f"{Path.cwd()}/mine\n")


def test_stage_of_only_steps_is_skipped_when_up_to_date(recipe):
    assert run_recipe(recipe).returncode == 0
    second = run_recipe(recipe).stderr
    assert "Stage 1 is up to date" in second and "Stage 2 is up" not in second and "write_text.py: " not in second
    (recipe / "work/data/de").unlink()
    assert run_recipe(recipe, "--stop-stage", "1").stderr.count("started") == 1
    assert run_recipe(recipe, "--languages", "de").returncode == 0
    assert (recipe / "work/log/superseded.txt").read_text() == "data/en-us\n"


@pytest.mark.parametrize("line", ['x=$(cat "$0")', 'echo 1 >"$work/x"', "X=1 sleep 0", 'f() { ls; }; x="$(f)"'])
def test_stage_with_other_commands_always_runs(recipe, line):
    (recipe / "stages/03_more.sh").write_text(line)
    assert run_recipe(recipe, "--stage", "3").returncode == 0
    assert "up to date" not in run_recipe(recipe, "--stage", "3").stderr


@pytest.mark.parametrize("corpus, work", [("data", "."), ("data/train", "."), ("data", "data/work")])
def test_work_directory_overlapping_corpus_is_rejected(recipe, corpus, work):
    Path(corpus).mkdir(parents=True)
    assert "--work" in run_recipe(recipe, "--extra", corpus, "--work", work).stderr
    assert not list(Path(corpus).iterdir()) and not Path(".xenophone").exists()


def test_stage_waits_for_background_job_and_propagates_its_failure(recipe):
    (recipe / "stages/03_more.sh").write_text(
        'f() { local/write_text.py --pause "$pause" "$work/x"; }\nmeanwhile f\ntrue'
    )
    assert run_recipe(recipe, "--stage", "3", "--pause", "0.2").returncode == 0 and (recipe / "work/x").exists()
    assert "Stage 3 is up to date" in run_recipe(recipe, "--stage", "3", "--pause", "0.2").stderr
    assert "stage 3 failed" in run_recipe(recipe, "--stage", "3", "--pause", "-1").stderr


def test_help_lists_stages_and_settings(recipe):
    text = run_recipe(recipe, "--help").stdout
    for fragment in ("Example: run.sh", "2  Join them.", "--corpus-LANGUAGE", "To train.", "--stop-stage"):
        assert fragment in text


@pytest.mark.parametrize(
    "argv, message",
    [
        (["--langauges", "de"], "Did you mean languages?"),
        (["--systems", "mono,quad"], '"quad" is not one of: mono tri'),
        (["--languages", "de", "fr"], "quote a value with spaces"),
        (["--nj"], "--nj needs a value"),
        (["--stage", "9"], "no stage"),
        (["--config", "absent.conf"], "absent.conf: No such file"),
        (["--cluster", "slrum"], "Unknown cluster"),
        (["--pause", "-1"], "stage 1 failed"),
    ],
)
def test_invalid_flag_gives_message_without_traceback(recipe, argv, message):
    result = run_recipe(recipe, *argv)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def test_conf_accepts_windows_encodings_and_punctuation(recipe):
    expected = resolve_conf(recipe, "corpora=my corpora\nsystems=mono tri\ngreeting_text=l'eau#1\n")
    assert expected["corpus_de"] == f"{Path.cwd()}/my corpora/de" and expected["greeting_text"] == "l'eau#1"
    windows_conf = "export corpora = “my corpora”\r\nSystems='mono, tri' # both\r\ngreeting-text=\"l'eau#1\""
    for encoding in ("utf-8-sig", "utf-16"):
        assert resolve_conf(recipe, windows_conf.encode(encoding)) == expected


@pytest.mark.parametrize(
    "conf, message",
    [
        ("\nsystem=tri", "my.conf:2: unknown setting system. Did you mean systems"),
        ("pause=1\npause=2", "my.conf:2: pause is already set on line 1"),
        ("pause: 1", "my.conf:1: cannot read"),
        ('corpora="a', "Close the quote"),
        ("corpora=$corpus_de", "refers to itself"),
        ("corpora=$(pwd)", "not executed"),
        ("corpus_fr=$corpra/fr", "Did you mean corpora"),
        ("corpora=", "which is empty"),
    ],
)
def test_invalid_conf_raises_input_error(recipe, conf, message):
    with pytest.raises(InputError, match=message):
        resolve_conf(recipe, conf)


def test_random_conf_line_parses_or_raises_input_error(tmp_path):
    generator, path = random.Random(0), tmp_path / "a.conf"
    for _ in range(200):
        text = "".join(generator.choices("ab ü$#\\=/", k=generator.randint(1, 9)))
        path.write_text(f"x='{text}' # note", encoding="utf-8")
        assert read_assignments(path)[0].words == (text.replace("$", "$$"),)
        path.write_text("x=" + "".join(generator.choices("a '\"#\\", k=8)))
        try:
            assert read_assignments(path)[0].name == "x"
        except InputError as error:
            assert "Close the quote" in str(error)


def test_concurrent_run_is_rejected_and_killed_run_releases_lock(recipe):
    first = subprocess.Popen([recipe / "run.sh", "--pause", "60"], stderr=subprocess.PIPE, text=True)
    try:
        assert any("started" in line for line in first.stderr)
        assert "another run is using" in run_recipe(recipe).stderr
    finally:
        first.send_signal(signal.SIGKILL)
        first.wait()
    assert run_recipe(recipe).returncode == 0


def test_interrupt_stops_step_and_run(recipe):
    command = [recipe / "run.sh", "--pause", "60", "--nj", "1"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    assert any("started" in line for line in process.stderr)
    os.killpg(process.pid, signal.SIGINT)
    stderr_text = process.stderr.read()
    assert process.wait() == 130 and "interrupted" in stderr_text and "Traceback" not in stderr_text


def test_steps_run_on_dask_scheduler(recipe, tmp_path):
    pytest.importorskip("distributed")
    with start_loopback_cluster(tmp_path, workers=1) as (address, _):
        completed = run_recipe(recipe, "--cluster", address, "--languages", "de")
    assert completed.returncode == 0 and "Traceback" not in completed.stderr, completed.stderr


def test_progress_bars_go_to_terminal_and_not_to_log(recipe):
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([recipe / "run.sh", "--pause", "0.4", "--languages", "de"], stderr=terminal, check=True)
    assert b"Pausing" in os.read(master, 65536)
    assert "Pausing" not in (recipe / "work/log/01_write.log").read_text()


def test_copied_recipe_runs_standalone_and_overwrites_nothing(recipe, monkeypatch):
    (recipe / "work").mkdir()
    (recipe / "work/old").touch()
    copy = Path("a copy").absolute()
    copy_recipe(recipe, copy)
    with pytest.raises(InputError, match="not an empty directory"):
        copy_recipe(recipe, copy)
    shutil.rmtree(recipe)
    monkeypatch.setenv("PATH", os.defpath)
    assert run_recipe(copy).returncode == 0
    assert (copy / "work/all").exists() and not (copy / "work/old").exists()


def test_path_lists_reach_stages_without_word_splitting(recipe):
    with (recipe / "conf/default.conf").open("a") as conf:
        conf.write('# [paths]\nnoise_*=\nnoise_de="/a b" /c\n')
    (recipe / "stages/common.sh").write_text("show() { printf '<%s>' \"$@\"; }")
    (recipe / "stages/03_lists.sh").write_text(
        'for x in de fr; do setting_items noise "$x"\n'
        'each_as --noise "${items[@]}"; show "$x" "${items[@]}"; done\n'
        "die stopped\nshow more"
    )
    assert "<de><--noise></a b><--noise></c><fr>stopped\n" in (result := run_recipe(recipe, "--stage", "3")).stderr
    assert result.returncode == 1 and "more" not in result.stderr
