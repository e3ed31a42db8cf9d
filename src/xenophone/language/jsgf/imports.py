"""Resolves the rule references of a JSGF grammar, loading imported grammars as needed."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message, raise_problems
from xenophone.language.jsgf.syntax import Grammar, GrammarRule, RuleReference, parse_grammar

_GRAMMAR_NAME_PATTERN = re.compile(r"[\w$-]{1,200}(\.[\w$-]{1,200})*")
_MAX_SUGGESTIONS = 5  # each compares against every rule
_SUFFIXES = (".gram", ".jsgf")


def _has_name(grammar: Grammar, name: str) -> bool:
    """Return whether `name` is the grammar's full name, its last component or its file's stem."""
    return name in (grammar.name, grammar.name.rpartition(".")[2], grammar.path.stem)


class LinkedGrammar:
    """A grammar and its imports, with every rule reference resolved.

    Attributes:
        main: The main grammar.
        grammars: The main grammar and all that were loaded for it.
        rules: The rule that each reference resolves to.
    """

    def __init__(self, path: Path, encoding: str, language: str = "") -> None:
        """Parse and link a grammar.

        Args:
            path: The main grammar file.
            encoding: The character encoding of the grammar files.
            language: The language of <number>. By default, that of the main grammar's header.

        Raises:
            InputError: If a grammar is missing or malformed, or a reference is undefined or ambiguous.
        """
        self.main = parse_grammar(path, encoding)
        self._language = language or self.main.language
        self._number_rule: GrammarRule | None = None
        self.grammars = [self.main]
        self.rules: dict[RuleReference, GrammarRule] = {}
        self._encoding = encoding
        self._grammars_by_path = {path.resolve(): self.main}
        self._problems: list[str] = []
        for grammar in self.grammars:  # the list grows as imports are loaded
            self._link_references(grammar)
        raise_problems(self._problems)

    def _load_grammar(self, name: str, importer: Grammar, line: int) -> Grammar:
        """Load grammar a.b from a/b.gram, a.b.gram or b.gram, beside the importer, the main file or the package."""
        directories = [importer.path.parent, self.main.path.parent]
        directories += importer.path.absolute().parents[1 : importer.name.count(".") + 1]
        stems = [name.replace(".", "/"), name, name.rpartition(".")[2]] if _GRAMMAR_NAME_PATTERN.fullmatch(name) else []
        for path in (
            directory / (stem + suffix) for stem in stems for directory in directories for suffix in _SUFFIXES
        ):
            if path.is_file():
                if path.resolve() not in self._grammars_by_path:
                    self.grammars.append(parse_grammar(path, self._encoding))
                    self._grammars_by_path[path.resolve()] = self.grammars[-1]
                return self._grammars_by_path[path.resolve()]
        message = f"cannot find the grammar {name}. Put {name.rpartition('.')[2]}.gram beside this file."
        raise InputError(format_located_message(importer.path, line, message))

    def _resolve_imports(self, grammar: Grammar) -> tuple[list[Grammar], dict[str, set[GrammarRule]]]:
        """Return the grammars that `grammar` imports, and the imported rules by name."""
        imported_grammars: list[Grammar] = []
        imported_rules: dict[str, set[GrammarRule]] = {}
        for statement in grammar.imports:
            qualifier, _, name = statement.name.rpartition(".")
            if not qualifier:
                message = f"<{name}> names no rule to import. Write <{name}.RULE>, or <{name}.*> for all."
                raise InputError(format_located_message(grammar.path, statement.line, message))
            imported_grammars.append(self._load_grammar(qualifier, grammar, statement.line))
            rules = [
                rule for rule in imported_grammars[-1].rules.values() if rule.is_public and name in ("*", rule.name)
            ]
            if not rules:
                message = f"{imported_grammars[-1].path} has no public rule <{name}>. Define it there as public."
                raise InputError(format_located_message(grammar.path, statement.line, message))
            for rule in rules:
                imported_rules.setdefault(rule.name, set()).add(rule)
        return imported_grammars, imported_rules

    def _link_references(self, grammar: Grammar) -> None:
        """Resolve the references in `grammar`, and record an error for each undefined or ambiguous one."""
        imported_grammars, imported_rules = self._resolve_imports(grammar)
        for rule in grammar.rules.values():
            for reference in rule.references:
                qualifier, _, name = reference.name.rpartition(".")
                if reference.name in grammar.rules:
                    matches = {grammar.rules[reference.name]}
                elif qualifier:
                    candidates = [other for other in (grammar, *imported_grammars) if _has_name(other, qualifier)]
                    candidates = candidates or [self._load_grammar(qualifier, grammar, reference.line)]
                    named_rules = [
                        (candidate, candidate.rules[name]) for candidate in candidates if name in candidate.rules
                    ]
                    matches = {target for candidate, target in named_rules if target.is_public or candidate is grammar}
                elif name == "number" and name not in imported_rules:
                    matches = {self._get_number_rule(grammar, reference)}
                else:
                    matches = imported_rules.get(name, set())
                if len(matches) == 1:
                    (self.rules[reference],) = matches
                else:
                    problem = self._describe_unresolved_reference(
                        reference, matches, chain(grammar.rules, imported_rules)
                    )
                    message = f"rule <{rule.name}> uses <{reference.name}>, which {problem}"
                    self._problems.append(format_located_message(grammar.path, reference.line, message))

    def _get_number_rule(self, grammar: Grammar, reference: RuleReference) -> GrammarRule:
        """Return the built-in rule <number>, which is built at its first reference."""
        from xenophone.language.jsgf.numbers import build_number_expansion
        from xenophone.phonetics.languages import resolve_language_tag

        if not self._number_rule:
            if not self._language:
                message = "<number> needs a language. Give --language, or begin the grammar as in: #JSGF V1.0 UTF-8 en;"
                raise InputError(format_located_message(grammar.path, reference.line, message))
            if not (body := build_number_expansion(resolve_language_tag(self._language), reference.line)):
                message = f"there are no rules for the numbers of {self._language}. Define <number> in the grammar."
                raise InputError(format_located_message(grammar.path, reference.line, message))
            self._number_rule = GrammarRule(reference.name, False, body, grammar.path, reference.line, [])
        return self._number_rule

    def _describe_unresolved_reference(
        self, reference: RuleReference, matches: set[GrammarRule], rule_names: Iterable[str]
    ) -> str:
        """Return the end of the error message for a reference with no or several `matches`."""
        if matches:
            files = " and ".join(sorted(rule.path.name for rule in matches))
            return f"is in {files}. Put the grammar's name first, as in <GRAMMAR.{reference.name}>."
        suggestions = get_close_matches(reference.name, rule_names, 1) if len(self._problems) < _MAX_SUGGESTIONS else []
        return "is not defined. " + (f"Did you mean <{suggestions[0]}>?" if suggestions else "Define or import it.")
