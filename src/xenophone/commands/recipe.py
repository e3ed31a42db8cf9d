"""The command line of a recipe's run.sh, which starts this as `python -m … run.sh FLAGS`."""

import itertools
import shlex
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from xenophone.commands.console import configure_logging, exit_on_user_errors
from xenophone.files.assignments import normalise_setting_name
from xenophone.files.errors import InputError, quote_text
from xenophone.files.text import read_text
from xenophone.recipe.settings import EXECUTION_SETTINGS, PATH_LIST_TYPES, RecipeSettings
from xenophone.recipe.stages import list_stages, run_stages
from xenophone.recipe.upgrade import check_local_imports


def run_recipe(script: Path, argv: Sequence[str]) -> None:
    """Apply a recipe's command line to its settings, and run its stages or print its help.

    Args:
        script: The recipe's run.sh.
        argv: The arguments after the script's name.

    Raises:
        InputError: If a flag or conf is invalid, a local script needs upgrading, or a stage fails.
    """
    recipe_directory = script.absolute().parent.resolve()
    settings = RecipeSettings(recipe_directory)
    if "--help" in argv or "-h" in argv:
        print(_format_help(script, recipe_directory, settings))
        return
    flags = _parse_flags(argv)
    rerun_command = [str(recipe_directory / script.name)]
    for conf_path in map(Path, flags.pop("config", [])):
        conf_path = next(
            (
                path
                for path in (conf_path, recipe_directory / conf_path, recipe_directory / "conf" / conf_path)
                if path.exists()
            ),
            conf_path,
        )
        settings.read_conf(conf_path)
        rerun_command += ["--config", str(conf_path.absolute())]
    for name, texts in flags.items():
        settings.set_flag(name, texts)
    values = settings.resolve_values()
    for name in dict.fromkeys(name for name in [*flags, "work"] if name not in EXECUTION_SETTINGS):
        flag, value = "--" + name.replace("_", "-"), values.get(name)
        for text in [] if value is None else [value] if isinstance(value, str) else value or [""]:
            rerun_command += [f"{flag}={text}"] if text.startswith("--") else [flag, text]
    check_local_imports(recipe_directory)
    run_stages(recipe_directory, settings, " ".join(map(_quote_argument, rerun_command)))


def _quote_argument(argument: str) -> str:
    """Quote an argument for the shell. The home directory becomes ~, since the command appears in shared reports."""
    relative_path = argument.removeprefix(f"{Path.home()}/")
    return shlex.quote(argument) if relative_path == argument else f"~/{shlex.quote(relative_path)}"


def _parse_flags(argv: Sequence[str]) -> dict[str, list[str]]:
    """Return the values of each flag, in order, by setting name."""
    flags: dict[str, list[str]] = {}
    arguments = iter(argv)
    for argument in arguments:
        flag, separator, value = argument.partition("=")
        if not flag.startswith("--"):
            raise InputError(f"unexpected {quote_text(argument)}. Write --name value, and quote a value with spaces.")
        if not separator and (value := next(arguments, "--")).startswith("--"):
            raise InputError(f"{flag} needs a value. --help lists the settings.")
        flags.setdefault(normalise_setting_name(flag[2:]), []).append(value)
    return flags


def _format_help(script: Path, recipe_directory: Path, settings: RecipeSettings) -> str:
    header = itertools.takewhile(lambda line: line.startswith("#"), read_text(script).split("\n")[1:])
    lines = [line[2:] for line in header if "shellcheck" not in line]
    lines += ["", f"Usage: {script} [--config FILE] [--SETTING VALUE]...", "", "Stages:"]
    lines += [f"  {stage.number:2}  {stage.title}" for stage in list_stages(recipe_directory)]
    lines += [
        "",
        "Settings, with their defaults:",
        "  --config FILE",
        "      A conf that overrides the defaults.",
    ]
    for name, setting in settings.declared.items():
        flag = "--" + name.replace("_", "-").replace("*", "LANGUAGE")
        notes = f" Choices: {' '.join(setting.choices)}." if setting.choices else ""
        notes += " Repeat the flag for each path." if setting.value_type in PATH_LIST_TYPES else ""
        notes += (
            " The name of a preset in conf/corpora/presets.toml is accepted." if setting.value_type == "corpora" else ""
        )
        lines.append(f"  {flag} {quote_text(' '.join(setting.words))}")
        lines += textwrap.wrap(setting.help + notes, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


if __name__ == "__main__":
    configure_logging()
    with exit_on_user_errors(sys.argv[1]):
        run_recipe(Path(sys.argv[1]), sys.argv[2:])
