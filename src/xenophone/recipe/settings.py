"""A recipe's settings: declared by conf/default.conf, overridden by other confs, then by flags.

A conf is name=value lines and # comments, and is never executed. $name is another setting's final value, $recipe the
recipe's directory and $root the one that holds the shared conf/. Upper-case names come from the environment. Nothing
is expanded in single quotes or in a flag. A relative path starts at the conf's directory, or in a flag at the working
directory. train_* declares a setting for every language, such as train_en_us for en-us. In default.conf the comment
above a setting is its help, and may have annotations:

    [text]          text, like a setting with no annotation; it is not a member of a family of the same prefix
    [path]          one path or nothing, made absolute
    [list]          words, separated by spaces or commas
    [paths]         paths, as an array in a stage; quote them in a conf, or repeat the flag
    [corpora]       the same, or the names of presets
    [choices: a b]  only these; with [path], words that are not taken as paths
    [languages]     a family's * is a language, so that a name such as test_corpus_de is unknown
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from xenophone.corpora.presets import read_presets
from xenophone.files.assignments import Assignment, format_suggestion, read_assignments
from xenophone.files.errors import InputError, quote_text, raise_problems
from xenophone.files.resources import CONF_DIRECTORY, ROOT
from xenophone.recipe.upgrade import format_upgrade_hint

RESERVED_NAMES = ("data", "exp", "lang", "log", "recipe", "root", "items", "config")  # set by the runner
EXECUTION_SETTINGS = ("stage", "stop_stage", "nj", "cluster")  # these change no result
PATH_LIST_TYPES = ("paths", "corpora")  # the value types whose values are lists
_ANNOTATION_PATTERN = re.compile(r"\s*\[(text|paths?|corpora|list|languages|choices(?=:))(?::([^]]*))?\]")
_REMOVED_ANNOTATION_PATTERN = re.compile(r"\[(was:[^]]*|unused)\]")  # in copies of recipes that release 0.2.0 made
_LANGUAGE_PATTERN = re.compile(r"\*|[a-z0-9]+|[a-z]{2,3}(_[a-z0-9]+)+")  # only a code has subtags
_REFERENCE_PATTERN = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\}|[({])")

SettingValues = dict[str, str | list[str]]


@dataclass(frozen=True)
class RecipeSetting:
    """A setting's declaration and its current value."""

    help: str  # the comment above the declaration, without annotations
    value_type: str  # text, list, path, paths or corpora
    choices: tuple[str, ...]  # the allowed words; for a path, the words that are not paths
    words: tuple[str, ...]  # the value, with its $references not yet expanded
    base_directory: Path  # where its relative paths start
    origin: str  # the flag, or the file, line and name, that set the value; for error messages


class RecipeSettings:
    """The settings of one run of a recipe.

    Attributes:
        builtin_variables: The values of $recipe and $root.
        declared: Each setting by name, including families such as train_*.
        language_families: The families whose * must be a language.
    """

    def __init__(self, recipe_directory: Path) -> None:
        """Declare the settings that all recipes share, and those of conf/default.conf in `recipe_directory`."""
        self.builtin_variables = {"recipe": str(recipe_directory), "root": str(ROOT)}
        self.declared: dict[str, RecipeSetting] = {}
        self.language_families: set[str] = set()
        for entry in read_assignments(CONF_DIRECTORY / "recipe.conf") + read_assignments(
            recipe_directory / "conf/default.conf"
        ):
            self._declare_setting(entry)

    def read_conf(self, conf_path: Path) -> None:
        """Override settings with those of a conf file.

        Args:
            conf_path: The file. Its relative paths start at its directory.

        Raises:
            InputError: If the file is unreadable or invalid, or names an undeclared setting.
        """
        entries = read_assignments(conf_path)
        raise_problems(
            [e.format_problem(self._format_unknown_message(e.name)) for e in entries if not self._find_setting(e.name)]
        )
        for entry in entries:
            self._assign_setting(entry.name, entry.words, conf_path.absolute().parent, entry.format_problem(entry.name))

    def set_flag(self, name: str, texts: list[str]) -> None:
        """Override a setting from the command line.

        Args:
            name: The setting's name, with underscores.
            texts: The value of each use of its flag. The last one applies, except that a list of paths takes all.

        Raises:
            InputError: If `name` is not declared.
        """
        flag, setting = "--" + name.replace("_", "-"), self._find_setting(name)
        if not setting:
            raise InputError(self._format_unknown_message(name))
        words = [
            text.replace("$", "$$") for text in (texts if setting.value_type in PATH_LIST_TYPES else texts[-1:]) if text
        ]
        self._assign_setting(name, tuple(words), Path.cwd(), flag)

    def resolve_values(self) -> SettingValues:
        """Return every setting's final value by name, as `resolve_value` gives it."""
        return {name: self.resolve_value(name) for name in self.declared}

    def resolve_value(self, name: str, reference_chain: tuple[str, ...] = ()) -> str | list[str]:
        """Compute a setting's final value, with references expanded and paths made absolute.

        Args:
            name: A declared setting.
            reference_chain: The settings whose expansion led to this one, for detecting cycles.

        Returns:
            A list for a setting that takes several paths, and a string for any other.

        Raises:
            InputError: If a reference is circular or undefined, or a word is not among the setting's choices.
        """
        if name in reference_chain:
            raise InputError(f"{self.declared[name].origin} refers to itself. Write its value out.")
        words = self._expand_words(self.declared[name], (*reference_chain, name))
        return words if self.declared[name].value_type in PATH_LIST_TYPES else " ".join(words)

    def iter_paths(self) -> Iterator[tuple[str, Path]]:
        """Yield the name and path of each file or directory that a setting names, except the work directory."""
        for name, value in self.resolve_values().items():
            if self.declared[name].value_type in ("path", *PATH_LIST_TYPES) and name != "work":
                words = [value] if isinstance(value, str) else value
                yield from ((name, Path(word)) for word in words if os.path.isabs(word))

    def _declare_setting(self, entry: Assignment) -> None:
        if entry.name in RESERVED_NAMES:
            raise InputError(entry.format_problem(f"stages already use the name {entry.name}. Choose another."))
        if removed_annotation := _REMOVED_ANNOTATION_PATTERN.search(entry.comment):
            hint = format_upgrade_hint(Path(self.builtin_variables["recipe"]))
            raise InputError(
                entry.format_problem(f"the annotation {removed_annotation[0]} is no longer supported. {hint}")
            )
        annotations = {
            annotation: text.replace(",", " ").split()
            for annotation, text in _ANNOTATION_PATTERN.findall(entry.comment)
        }
        if "languages" in annotations:
            self.language_families.add(entry.name)
        if annotations or not self._find_setting(entry.name):
            value_type = next(
                (annotation for annotation in annotations if annotation not in ("choices", "languages")), "text"
            )
            choices = tuple(annotations.get("choices", ()))
            if value_type == "text" and not choices and entry.words in (("true",), ("false",)):
                choices = ("true", "false")
            self.declared[entry.name] = RecipeSetting(
                _ANNOTATION_PATTERN.sub("", entry.comment), value_type, choices, (), Path(), ""
            )
        self._assign_setting(entry.name, entry.words, entry.path.absolute().parent, entry.format_problem(entry.name))

    def _assign_setting(self, name: str, words: tuple[str, ...], base_directory: Path, origin: str) -> None:
        if setting := self._find_setting(name):
            self.declared[name] = replace(setting, words=words, base_directory=base_directory, origin=origin)

    def _find_setting(self, name: str) -> RecipeSetting | None:
        declared_name = _find_declared_name(name, self.declared)
        if declared_name in self.language_families and not _LANGUAGE_PATTERN.fullmatch(name[len(declared_name) - 1 :]):
            return None
        return self.declared.get(declared_name)

    def _format_unknown_message(self, name: str) -> str:
        known_names = [other.replace("*", name.rpartition("_")[2]) for other in [*self.declared, "config"]]
        return f"unknown setting {name}.{format_suggestion(name, known_names)} --help lists them all."

    def _expand_words(self, setting: RecipeSetting, reference_chain: tuple[str, ...]) -> list[str]:
        words = [
            _REFERENCE_PATTERN.sub(lambda match: self._expand_reference(match, setting, reference_chain), word)
            for word in setting.words
        ]
        text = " ".join(words)
        items = text.replace(",", " ").split()
        if setting.value_type == "list" or (setting.value_type == "corpora" and read_presets().keys() >= set(items)):
            words = items
        elif setting.value_type not in PATH_LIST_TYPES:
            words = [text] if text else []
        if setting.value_type in ("path", *PATH_LIST_TYPES):
            words = [
                w
                if self._is_symbolic_name(w, setting, reference_chain)
                else _make_absolute_path(w, setting.base_directory)
                for w in words
                if w
            ]
        elif setting.choices and (invalid_words := [word for word in words if word not in setting.choices]):
            raise InputError(
                f"{setting.origin}: {quote_text(invalid_words[0])} is not one of: {' '.join(setting.choices)}."
            )
        return words

    def _is_symbolic_name(self, word: str, setting: RecipeSetting, reference_chain: tuple[str, ...]) -> bool:
        """Return whether `word` is a choice or a preset's name, and not a path.

        An existing directory takes precedence over the preset of its name, unless the setting corpora is set.
        """
        if setting.value_type != "corpora" or word not in read_presets():
            return word in setting.choices
        return not (setting.base_directory / word).exists() or bool(
            "corpora" in self.declared and self.resolve_value("corpora", reference_chain)
        )

    def _expand_reference(self, match: re.Match[str], setting: RecipeSetting, reference_chain: tuple[str, ...]) -> str:
        name = match[2] or match[3]
        if match[1]:
            return "$"
        if not name:
            raise InputError(f"{setting.origin}: a conf is not executed. Only $name and ${{name}} are replaced.")
        if referenced_setting := self.declared.get(name):
            value = self.resolve_value(name, reference_chain)
            if not value and referenced_setting.value_type == "path" and match.string[match.end() :][:1] == "/":
                raise InputError(f"{setting.origin} starts at ${name}, which is empty. Give --{name} PATH.")
            return value if isinstance(value, str) else " ".join(value)
        if name in self.builtin_variables or (name.isupper() and name in os.environ):
            return self.builtin_variables.get(name) or os.environ[name]
        raise InputError(f"{setting.origin}: ${name} is not set.{format_suggestion(name, self.declared)}")


def _find_declared_name(name: str, declared_names: Collection[str]) -> str:
    """Return `name` if it is declared, else the longest family such as train_* that it belongs to, else ""."""
    families = [
        family
        for family in declared_names
        if family[-1] == "*" and re.fullmatch(rf"{family[:-1]}([a-z0-9_]+|\*)", name)
    ]
    return name if name in declared_names else max(families, key=len, default="")


def _make_absolute_path(path: str, base_directory: Path) -> str:
    absolute_path = base_directory / os.path.expanduser(path)
    return str(absolute_path.resolve() if ".." in absolute_path.parts else absolute_path)
