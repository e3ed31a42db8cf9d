"""Generates sentences from templates that hold word classes such as $city."""

import random
from collections.abc import Mapping
from pathlib import Path

from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError, format_located_message
from xenophone.language.classes import CLASS_PATTERN
from xenophone.language.wordgraph import read_word_list


def fill_templates(templates_path: Path, member_paths: Mapping[str, Path], count: int, output_path: Path) -> None:
    """Write randomly drawn templates, with a random member in place of each class. The seed is fixed.

    Args:
        templates_path: A text file with one template per line.
        member_paths: Each class's file of members, by class name without the $.
        count: The number of sentences to write.
        output_path: The text file to write.

    Raises:
        InputError: If a template uses a class that has no members.
    """
    members = {name: read_word_list(path) for name, path in member_paths.items()}
    templates, rng = read_word_list(templates_path), random.Random(0)
    if empty_classes := [
        name for template in templates for name in CLASS_PATTERN.findall(template) if not members.get(name)
    ]:
        raise InputError(
            format_located_message(templates_path, None, f"the class ${empty_classes[0]} has no members. Add some.")
        )
    selected_templates = rng.choices(templates, k=count)
    write_lines(
        output_path, (CLASS_PATTERN.sub(lambda match: rng.choice(members[match[1]]), t) for t in selected_templates)
    )
