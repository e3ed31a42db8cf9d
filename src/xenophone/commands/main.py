"""The `xenophone` command: runs a command of the table below, or a step script of steps/, utils/ or local/."""

import ast
import gc
import re
import sys
import textwrap
import threading
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from xenophone import __version__
from xenophone.files.assignments import format_suggestion, normalise_setting_name
from xenophone.files.resources import ROOT

# Each command's module has main(argv). It is imported only when the command runs.
COMMANDS = {
    "align": "xenophone.commands.align",
    "new": "xenophone.commands.new",
    "port": "xenophone.commands.port",
    "pronounce": "xenophone.commands.pronounce",
    "search": "xenophone.commands.search",
    "transcribe": "xenophone.commands.transcribe",
}
STEP_DIRECTORIES = ("steps", "utils", "local")
STARTUP_SECONDS = 3.0  # enough to import the libraries and load the cached kernels
EXAMPLE_COMMAND = "xenophone new monolingual my-recipe"


class _ScriptLoader(SourceFileLoader):
    """Loads a script as Python itself runs one: without a bytecode cache."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def list_commands() -> dict[str, Path]:
    """Return each command's source file, by command name."""
    return {name: Path(__file__).with_name(f"{module.rpartition('.')[2]}.py") for name, module in COMMANDS.items()}


def list_steps() -> dict[str, Path]:
    """Return each shared step's script, by step name. steps/align.py is align_data, since align is a command."""
    scripts = [script for directory in STEP_DIRECTORIES for script in ROOT.glob(f"{directory}/*.py")]
    return dict(sorted((script.stem + "_data" * (script.stem in COMMANDS), script) for script in scripts))


def run_script(script: Path, argv: Sequence[str], program: str | None = None) -> None:
    """Run a step script in this process, as the module __main__.

    Args:
        script: The script's path.
        argv: Its command-line arguments.
        program: The name that its messages use; by default, the script's file name.
    """
    from xenophone.commands.arguments import CommandParser

    module = ModuleType("__main__")
    module.__file__ = str(script)
    sys.argv = [str(script), *argv]
    sys.path.insert(0, str(script.parent))
    CommandParser.program_name = program
    try:
        _ScriptLoader(module.__name__, str(script)).exec_module(module)
    finally:
        sys.path.remove(str(script.parent))
        CommandParser.program_name = None
        vars(module).clear()  # flushes the files that the script left open, which a forked process would not


def dispatch_command(name: str, argv: Sequence[str]) -> None:
    """Run a command or a shared step.

    Args:
        name: A command's name, a step's name, or a step's path as a recipe writes it.
        argv: The command-line arguments after name.

    Raises:
        SystemExit: With status 2 if name is unknown.
    """
    if name in COMMANDS:
        import_module(COMMANDS[name]).main(argv)
        return
    for step, script in list_steps().items():
        if normalise_setting_name(name).removesuffix(".py") in (step, f"{script.parent.name}/{script.stem}"):
            run_script(script, argv, f"xenophone {step}")
            return
    hint = format_suggestion(name, [*COMMANDS, *list_steps()])
    print(f"xenophone: unknown command {name}.{hint} xenophone --help lists them all.", file=sys.stderr)
    sys.exit(2)


def _format_listing(files: dict[str, Path]) -> str:
    """Format each name beside the first sentence of its file's docstring."""
    lines, width = [], max(map(len, files)) + 4
    for name, file in files.items():
        summary = re.split(r"\.\s|\n\n", ast.get_docstring(ast.parse(file.read_bytes())) or "")[0]
        lines += textwrap.wrap(summary, 100, initial_indent=f"  {name}".ljust(width), subsequent_indent=" " * width)
    return "\n".join(lines)


def _pause_garbage_collection(seconds: float) -> None:
    """Skip the collections during start-up, which take a tenth of a short run and free almost nothing."""
    gc.disable()
    timer = threading.Timer(seconds, gc.enable)
    timer.daemon = True
    timer.start()


def main() -> None:
    """Run the command line in sys.argv."""
    name, *argv = sys.argv[1:] or ["--help"]
    if name == "--version":
        print(f"xenophone {__version__}")
    elif name in ("-h", "--help"):
        print(
            "usage: xenophone [--version] COMMAND [--help] ...\n\nSpeech recognition across languages.\n\n"
            f"Commands:\n{_format_listing(list_commands())}\n\n"
            f"Steps, which recipes are made of:\n{_format_listing(list_steps())}\n\nExample: {EXAMPLE_COMMAND}"
        )
    else:
        _pause_garbage_collection(STARTUP_SECONDS)
        dispatch_command(name, argv)


if __name__ == "__main__":
    main()
