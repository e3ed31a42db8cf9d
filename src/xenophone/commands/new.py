"""Copy a recipe into a new directory, where it runs with this installation.

Example: xenophone new monolingual my-recipe && my-recipe/run.sh
"""

import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from xenophone.commands import arguments
from xenophone.commands.console import configure_logging, exit_on_user_errors
from xenophone.files.atomic import write_bytes
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.rebuild.contents import list_visible_files

LAUNCHER_TEMPLATE = """python={python}
[ -x "$python" ] || python=python3
exec "$python" -P -X utf8 -m xenophone.commands.recipe "$0" "$@"
"""


def copy_recipe(recipe_directory: Path, output_directory: Path) -> None:
    """Copy a recipe without its work directories, and make its run.sh start this Python interpreter.

    Permissions are not copied, since the installation may be read-only.

    Args:
        recipe_directory: The recipe to copy.
        output_directory: A directory that does not exist, or that holds only hidden files.

    Raises:
        InputError: If `output_directory` is not empty.
    """
    if output_directory.exists() and not (
        output_directory.is_dir() and all(p.name[0] == "." for p in output_directory.iterdir())
    ):
        raise InputError(f"{output_directory} is not an empty directory. Name a new one.")
    work_directories = {str(directory) for directory in recipe_directory.glob("work*")}
    for file in (
        Path(name)
        for name, _ in list_visible_files(str(recipe_directory), work_directories)
        if "__pycache__" not in name
    ):
        destination, content = output_directory / file.relative_to(recipe_directory), file.read_bytes()
        if file == recipe_directory / "run.sh":
            launcher = LAUNCHER_TEMPLATE.format(python=shlex.quote(sys.executable)).encode()
            content = launcher.join(re.split(rb"(?m)^(?:\.|source) .*/recipe\.sh.*\n?", content))
        write_bytes(destination, content)
        if content.startswith(b"#!"):
            destination.chmod(destination.stat().st_mode | 0o111)


def main(argv: Sequence[str]) -> None:
    """Run `xenophone new` with the command-line arguments `argv`."""
    parser = arguments.CommandParser(__doc__, "xenophone new")
    recipes = sorted(script.parent.name for script in ROOT.glob("egs/*/run.sh"))
    parser.add_argument("recipe", metavar="RECIPE", choices=recipes, help=f"one of: {' '.join(recipes)}")
    parser.add_argument("directory", metavar="DIR", type=arguments.parse_path, help="a new or empty directory")
    args = parser.parse_arguments(argv)
    configure_logging()
    with exit_on_user_errors(parser.prog):
        copy_recipe(ROOT / "egs" / args.recipe, args.directory)
        script = shlex.quote(str(args.directory.absolute() / "run.sh"))
        print(f"Run it with {script}. Its settings are in {args.directory / 'conf/default.conf'}.")
