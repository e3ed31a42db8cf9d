"""Parses one JSGF file into rules."""

import math
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args
from webencodings import LABELS

from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.text import decode_text, read_bytes
from xenophone.phonetics.user_tables import validate_file_type

# Limit: bytes of a grammar file.
MAX_GRAMMAR_BYTES = 10 << 20
# Limit: depth of a grammar's brackets.
MAX_NESTING_DEPTH = 1000
# Limit: arcs of a grammar, with each rule copied for each different continuation.
MAX_ARCS = 1_000_000

_SYNTAX = r"""
start: _HEADER? ("grammar" WORD ";")? (imported | rule)*
imported: "import" NAME ";"
rule: [PUBLIC] NAME "=" choice ";"
choice: [WEIGHT] chain ("|" [WEIGHT] chain)* -> build_alternation
chain: item+ -> build_concatenation
?item: WORD -> build_word
     | QUOTED -> build_phrase
     | NAME -> build_reference
     | TAG -> build_tag
     | "(" choice ")"
     | "[" choice "]" -> build_optional
     | item "*" -> build_star
     | item "+" -> build_plus

PUBLIC: "public"
_HEADER: /#JSGF[^;\n]*;?/i
NAME: /<[^<>\s]+>/
WORD: /[^\s;=|*+<>()\[\]{}"\/]([^\s;=|*+<>()\[\]{}"\/]|\/(?![\/*]))*/
QUOTED: /"([^"\\\n]|\\.)*"/
TAG: /\{([^}\\]|\\.)*\}/s
WEIGHT: /\/[^\/*\n][^\/\n]*\//
%ignore /\s+|\/\/[^\n]*|\/\*.*?\*\//s
"""
_DECLARED_ENCODING_PATTERN = re.compile(rb"\s*#JSGF[ \t]+[^\s;]+[ \t]+([\w-]+)", re.IGNORECASE)
_JAVA_ENCODING_NAMES = {
    **{"jis": "iso-2022-jp", "euccn": "gbk", "ms936": "gbk", "ms949": "euc-kr", "ms950": "big5", "ms874": "tis-620"},
    **{"macroman": "macintosh", "maccyrillic": "x-mac-cyrillic", "iso885915fdis": "iso-8859-15"},
}
_COMMENT_OR_LITERAL_PATTERN = re.compile(
    r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|\{(?:[^}\\]|\\.)*+\}?', re.DOTALL
)


@dataclass(eq=False, slots=True)
class Terminal:
    """A word or a tag, and its line number."""

    text: str  # a word, or a tag in its braces
    line: int


@dataclass(eq=False, slots=True)
class RuleReference:
    """A use or an import of a rule by name, and its line number."""

    name: str
    line: int


@dataclass(eq=False, slots=True)
class Concatenation:
    """A sequence of expansions. With no items it is <NULL>."""

    items: list[Expansion]


@dataclass(eq=False, slots=True)
class Alternation:
    """Alternative expansions and their probabilities. With no items it is <VOID>."""

    items: list[Expansion]
    probabilities: list[float]


@dataclass(eq=False, slots=True)
class Repetition:
    """An expansion that occurs once or more."""

    item: Expansion


Expansion = Terminal | RuleReference | Concatenation | Alternation | Repetition


@dataclass(eq=False)
class GrammarRule:
    """A rule definition, with its file and line number."""

    name: str
    is_public: bool
    body: Expansion
    path: Path
    line: int
    references: list[RuleReference]  # all references in `body`


@dataclass(eq=False)
class Grammar:
    """One parsed JSGF file, with its rules by name and its import statements."""

    path: Path
    name: str
    language: str  # the header's locale, or ""
    rules: dict[str, GrammarRule] = field(default_factory=dict)
    imports: list[RuleReference] = field(default_factory=list)


class _InvalidWeightsError(Exception):
    """Raised with a line number and a message. `_parse_statements` adds the file and the rule."""


def _unescape_words(token: Token) -> list[str]:
    """Return the words inside a quoted string or a tag, without backslash escapes."""
    return re.sub(r"\\(.)", r"\1", token[1:-1]).split()


def _parse_weight(token: Token) -> float:
    try:
        weight = float(token[1:-1].strip().rstrip("fF"))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise _InvalidWeightsError(
            token.line, f"{quote_text(token)} is not a weight. Write 0 or more, as in /3/ or /0.5/."
        )
    return weight


@v_args(inline=True)
class _ExpansionBuilder(Transformer):
    """Builds expansions during the parse, so deep nesting needs no recursion.

    Lark calls each method by its alias in _SYNTAX.
    """

    def build_word(self, token: Token) -> Expansion:
        return Terminal(str(token), token.line or 0)

    def build_phrase(self, token: Token) -> Expansion:
        return Concatenation([Terminal(word, token.line or 0) for word in _unescape_words(token)])

    def build_tag(self, token: Token) -> Expansion:
        return Terminal("{" + " ".join(_unescape_words(token)) + "}", token.line or 0)

    def build_reference(self, token: Token) -> Expansion:
        name = token[1:-1]
        if name == "NULL":
            return Concatenation([])
        return Alternation([], []) if name == "VOID" else RuleReference(name, token.line or 0)

    def build_optional(self, item: Expansion) -> Expansion:
        return Alternation([item, Concatenation([])], [0.5, 0.5])

    def build_plus(self, item: Expansion) -> Expansion:
        return Repetition(item)

    def build_star(self, item: Expansion) -> Expansion:
        return self.build_optional(Repetition(item))

    def build_concatenation(self, *items: Expansion) -> Expansion:
        non_null_items = [item for item in items if not (isinstance(item, Concatenation) and not item.items)]
        return non_null_items[0] if len(non_null_items) == 1 else Concatenation(non_null_items)

    def build_alternation(self, *children: Any) -> Expansion:
        weight_tokens, items = [token for token in children[::2] if token], list(children[1::2])
        if weight_tokens and len(weight_tokens) < len(items):
            raise _InvalidWeightsError(
                weight_tokens[0].line, "only some alternatives have weights. Weight all or none."
            )
        weights = [_parse_weight(token) for token in weight_tokens] or [1.0] * len(items)
        if not (max_weight := max(weights)):
            raise _InvalidWeightsError(weight_tokens[0].line, "every weight is 0. Make at least one positive.")
        total = sum(weight / max_weight for weight in weights)
        return items[0] if len(items) == 1 else Alternation(items, [w / max_weight / total for w in weights])


@cache
def _build_parser() -> Lark:
    return Lark(_SYNTAX, parser="lalr", transformer=_ExpansionBuilder())


def _find_references(body: Expansion) -> list[RuleReference]:
    expansions = [body]
    for expansion in expansions:
        if isinstance(expansion, Concatenation | Alternation):
            expansions += expansion.items
        elif isinstance(expansion, Repetition):
            expansions.append(expansion.item)
    return [expansion for expansion in expansions if isinstance(expansion, RuleReference)]


def _to_web_encoding_name(java_name: str) -> str:
    """Convert Java's name for a character set to the WHATWG label. Most differ only in punctuation."""
    stripped_name = re.sub("[-_]", "", java_name.lower())
    return _JAVA_ENCODING_NAMES.get(stripped_name) or next(
        (name for name in LABELS if re.sub("[-_]", "", name) in (stripped_name, f"iso{stripped_name}")), java_name
    )


def _read_grammar_text(path: Path, encoding: str) -> str:
    """Decode a grammar file. Raise InputError if it is too large or is not a grammar."""
    if path.is_file() and path.stat().st_size > MAX_GRAMMAR_BYTES:
        message = f"over the limit of {MAX_GRAMMAR_BYTES >> 20} MiB for a grammar. Use a word list or an n-gram."
        raise InputError(format_located_message(path, None, message))
    data = read_bytes(path)
    if encoding_match := _DECLARED_ENCODING_PATTERN.match(data):
        # Valid UTF-8 overrides the header, which is often copied from an older grammar.
        is_non_ascii_utf8 = not data.isascii() and data.decode(errors="ignore").encode() == data
        encoding = (
            "utf-8"
            if is_non_ascii_utf8
            else _to_web_encoding_name(encoding_match[1].decode())
            if encoding == "utf-8"
            else encoding
        )
    text = decode_text(data, path, encoding)
    validate_file_type(text, path, "a JSGF grammar")
    if "=" not in text and "#JSGF" not in text.upper():
        message = "no public rule. Write one as: public <name> = words; or give a plain list as --words."
        raise InputError(format_located_message(path, None, message))
    return text


def _describe_syntax_error(error: UnexpectedCharacters | UnexpectedToken) -> str:
    if isinstance(error, UnexpectedCharacters):
        return f"stray {quote_text(error.char)}. Close the quote, tag, weight, comment or <name>, or quote it."
    description = (
        "the file ends too early" if error.token.type == "$END" else f"unexpected {quote_text(error.token[:40])}"
    )
    if "PUBLIC" in error.expected or "EQUAL" in error.expected or error.expected == {"NAME"}:
        return f"{description}. Write each rule as: public <name> = words;"
    if "WORD" in error.expected and "VBAR" not in error.expected:
        return f"{description}. Write a word here, or <NULL> for nothing."
    return f"{description}. Close each bracket, and end each statement with a semicolon."


def _validate_size(path: Path, text: str) -> None:
    """Check the nesting depth and the word count before parsing, which takes a second per 100,000 words."""
    stripped_text = _COMMENT_OR_LITERAL_PATTERN.sub(lambda skipped: "\n" * skipped[0].count("\n"), text)
    data = np.frombuffer(stripped_text.encode(), np.uint8)
    depth = np.cumsum(np.isin(data, list(b"([")).astype(np.int8) - np.isin(data, list(b")]")), dtype=np.int32)
    if depth.max(initial=0) > MAX_NESTING_DEPTH:
        line = 1 + int((data[: np.argmax(depth > MAX_NESTING_DEPTH)] == ord("\n")).sum())
        raise InputError(
            format_located_message(path, line, f"brackets nest over {MAX_NESTING_DEPTH} deep. Split the rule.")
        )
    if np.count_nonzero(np.diff(np.isin(data, list(b" \t\n|;=()[]*+")))) > 2 * MAX_ARCS:
        raise InputError(
            format_located_message(path, None, f"over the limit of {MAX_ARCS:,} words. Use a word list or an n-gram.")
        )


def _parse_statements(path: Path, text: str) -> list[Any]:
    """Return the grammar's name token, if any, and the parse trees of its imports and rules."""
    _validate_size(path, text)
    parser = _build_parser().parse_interactive(text)
    rule_prefix, previous_token = "", Token("SEMICOLON", ";", line=1)
    try:
        for token in parser.iter_parse():
            if previous_token.type == "SEMICOLON":
                rule_prefix = ""
            if token.type == "EQUAL" and previous_token.type == "NAME":
                rule_prefix = rule_prefix or f"in rule {previous_token}: "
            previous_token = token
        return parser.feed_eof(previous_token).children
    except (UnexpectedCharacters, UnexpectedToken) as error:
        rule_prefix = (
            ""
            if previous_token.type == "SEMICOLON" and getattr(error, "token", None) is not previous_token
            else rule_prefix
        )
        raise InputError(
            format_located_message(path, error.line, rule_prefix + _describe_syntax_error(error))
        ) from None
    except _InvalidWeightsError as error:
        raise InputError(format_located_message(path, error.args[0], rule_prefix + error.args[1])) from None


def parse_grammar(path: Path, encoding: str) -> Grammar:
    """Parse one JSGF file, without resolving its references.

    Args:
        path: The grammar file.
        encoding: Its character encoding. With "utf-8", the header's applies unless the file is valid UTF-8.

    Returns:
        The grammar.

    Raises:
        InputError: If the file is unreadable, malformed or too large, or defines a rule twice.
    """
    text = _read_grammar_text(path, encoding)
    locale = re.match(r"\s*#JSGF[ \t]+[^\s;]+[ \t]+[^\s;]+[ \t]+([\w-]+)", text, re.IGNORECASE)
    grammar, problems = Grammar(path, path.stem, locale[1] if locale else ""), []
    for statement in _parse_statements(path, text):
        if isinstance(statement, Token):
            grammar.name = str(statement)
        elif statement.data == "imported":
            grammar.imports.append(RuleReference(statement.children[0][1:-1], statement.children[0].line))
        else:
            public_token, token, body = statement.children
            name = token[1:-1]
            if name in grammar.rules or name in ("NULL", "VOID"):
                location = f"on line {grammar.rules[name].line}" if name in grammar.rules else "by JSGF"
                problems.append(
                    format_located_message(path, token.line, f"{token} is already defined {location}. Rename it.")
                )
            grammar.rules[name] = GrammarRule(name, bool(public_token), body, path, token.line, _find_references(body))
    raise_problems(problems)
    return grammar
