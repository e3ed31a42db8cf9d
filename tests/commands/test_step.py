import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from xenophone.commands.step import Step
from xenophone.files.assignments import read_settings
from xenophone.files.errors import InputError
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.options import option


@dataclass(frozen=True)
class ToySettings:
    max_active: int = option(7, "states", minimum=1)
    beam: float = option(1.5, "100% of it")
    mode: str = option("a", "which", choices=("a", "b"))
    fast: bool = option(True, "whether")
    sizes: tuple[int, ...] = option((1, 2), "several")


def parse_flags(*argv):
    step = Step("Decodes.", "decode.py")
    step.settings("search", ToySettings)
    step.input("--lm", "models", many=True)
    step.input("--grammar", "a grammar")
    return step._parse_arguments(argv)


def test_flags_become_settings():
    args = parse_flags("--max_active=3", "--fast", "false", "--sizes", "4,5 6", "--beam", "", "--grammar", "")
    assert args.search == ToySettings(3, 1.5, "a", False, (4, 5, 6))
    assert (args.grammar, args.lm) == (None, [])
    assert parse_flags("--lm", "a", "--lm", "", "--lm", "b").lm == [Path("a"), Path("b")]


@pytest.mark.parametrize(
    "argv, message",
    [
        ("--bean 1", "Did you mean --beam?"),
        ("--max 1", "unknown option"),
        ("--max-active 0", "The minimum is 1"),
        ("--max-active 1.5", "not a whole number"),
        ("--beam nan", "not a number"),
        ("--mode c", "not one of: a b"),
        ("--fast 1", "neither true nor false"),
    ],
)
def test_invalid_flag_exits_with_message(argv, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse_flags(*argv.split())
    assert message in capsys.readouterr().err


def test_help_shows_defaults(capsys):
    with pytest.raises(SystemExit):
        parse_flags("--help")
    assert "100% of it (default: 1.5)" in capsys.readouterr().out


@pytest.mark.parametrize(
    "body, status, message",
    [
        ("raise InputError('x.txt:2: wrong')", 1, "x.txt:2: wrong"),
        ("raise KeyboardInterrupt", 130, "interrupted"),
        (
            "setrlimit(RLIMIT_FSIZE, (9, 9)); write_text(args.out, 'x' * 99)",
            1,
            "out: File too large. Free some",
        ),
        (
            "assert 'numpy' not in sys.modules; sys.exit(os.environ['OPENBLAS_NUM_THREADS'] + ' thread')",
            1,
            "1 thread",
        ),
    ],
)
def test_errors_exit_with_message_and_leave_no_output(tmp_path, body, status, message):
    script = f"""import os, sys
from resource import *
from xenophone.commands.step import Step, InputError
from xenophone.files.atomic import write_text
step = Step("")
step.output("out", "")
with step.run() as args:
    {body}"""
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], capture_output=True, text=True)
    assert result.returncode == status and message in result.stderr and "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_world_names_pretrained_model_unless_given_as_path():
    step = Step("", "join.py")
    step.input("models", "models", many=True)
    assert step._parse_arguments(["world", "./world", "world/"]).models == [
        WORLD_MODEL_DIRECTORY,
        Path("world"),
        Path("world"),
    ]


def test_conf_file_sets_same_fields_as_flags(tmp_path):
    (conf := tmp_path / "search.conf").write_text("--max-active = 3  # few\nsizes=4,5\nfast=False\n")
    assert read_settings(conf, ToySettings()) == ToySettings(3, 1.5, "a", False, (4, 5))
    conf.write_text("bean=1\nmode=c\nmax_active=0\n")
    with pytest.raises(InputError, match=r"(?s):1: .*Did you mean beam.*:2: mode: .*one of: a b.*:3: .*minimum is 1"):
        read_settings(conf, ToySettings())
