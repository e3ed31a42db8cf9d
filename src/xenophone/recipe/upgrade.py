"""Checks, before any stage runs, that a copied recipe's scripts fit the installed version."""

import ast
import logging
import pkgutil
from collections.abc import Iterator
from pathlib import Path

import xenophone
from xenophone.files.errors import InputError, format_located_message
from xenophone.public_api import list_public_names

logger = logging.getLogger(__name__)


def format_upgrade_hint(recipe_directory: Path) -> str:
    """Return the upgrade step for the outdated copy of a recipe in the directory `recipe_directory`."""
    return (
        "This copy of the recipe is older than xenophone. Make a new one with `xenophone new RECIPE DIR`, "
        f"repeat your edits of {recipe_directory} there, and run it with the same --work."
    )


def find_internal_imports(script: Path) -> Iterator[tuple[int, str]]:
    """Find the imports of xenophone names that the API reference does not document.

    Args:
        script: A Python source file.

    Yields:
        The line number and the dotted name of each such import, including those inside blocks and functions.

    Raises:
        SyntaxError: If script is not valid Python.
    """
    for node in ast.walk(ast.parse(script.read_bytes(), script)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                dotted_name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                package, _, path = dotted_name.removesuffix(".*").partition(".")
                module, _, name = path.rpartition(".")
                is_public = path in ("", *xenophone.__all__) or list_public_names(path)
                if package == "xenophone" and not (is_public or name in list_public_names(module)):
                    yield node.lineno, f"{package}.{path}"


def check_local_imports(recipe_directory: Path) -> None:
    """Warn of each script in a recipe's local/ that imports internal names, and check that those still exist.

    Args:
        recipe_directory: The recipe.

    Raises:
        InputError: If a script imports a name that is missing from this version, or has a syntax error.
    """
    warnings = []
    for script in sorted(recipe_directory.glob("local/[!.]*.py")):
        try:
            imports = list(find_internal_imports(script))
        except SyntaxError as error:
            raise InputError(
                format_located_message(script, error.lineno, f"{error.msg}. Correct the script.")
            ) from None
        for line_number, name in imports:
            try:
                pkgutil.resolve_name(name)
            except ImportError, AttributeError:
                message = f"the internal name {name} does not exist. {format_upgrade_hint(recipe_directory)}"
                raise InputError(format_located_message(script, line_number, message)) from None
        for line_number, name in imports[:1]:
            message = f"{name} is not in the documented API, so an upgrade may break this script."
            warnings.append(format_located_message(script, line_number, message))
    for warning in warnings:
        logger.warning("%s", warning)
