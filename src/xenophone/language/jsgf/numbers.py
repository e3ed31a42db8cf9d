"""The built-in rule <number>: CLDR's rules for spelling numbers, read as a grammar."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby, pairwise

from unicode_rbnf.engine import PluralFormatPart, RbnfRule, ReplaceRulePart, SubRulePart, SubType, TextRulePart

from xenophone.language.jsgf.syntax import Alternation, Concatenation, Expansion, Terminal
from xenophone.phonetics.numbers import has_conflicting_readings, load_number_rules
from xenophone.phonetics.symbols import normalise_word

NUMBER_LIMIT = 1_000_000  # exclusive


def _build_uniform_choice(items: list[Expansion]) -> Expansion:
    return items[0] if len(items) == 1 else Alternation(items, [1 / len(items) for _ in items])


def build_number_expansion(language: str, line: int) -> Expansion | None:
    """Build the expansion of <number>, which accepts 0 to 999,999.

    Any plural form of "thousand" is accepted after any number.

    Args:
        language: The language code.
        line: The line of the reference in the grammar, for error messages.

    Returns:
        The expansion, or None if the CLDR has no rules for `language`.
    """
    if not (rules := load_number_rules(language)):
        return None
    engine, cardinal_ruleset = rules[0], rules[1]["cardinal"]

    def format_words(number: int, ruleset_name: str) -> str:
        return "".join(engine.iter_format_number(number, ruleset_name))

    def build_phrases(texts: Iterable[str]) -> Expansion:
        return build_prefix_tree(
            sorted({tuple(re.findall(r"[^\s,\-]+", normalise_word(text, language))) for text in texts})
        )

    def build_prefix_tree(rows: list[tuple[str, ...]]) -> Expansion:
        """Build a prefix tree of the sorted, equally likely `rows`."""
        groups = [(first, [row[1:] for row in group]) for first, group in groupby(rows, lambda row: row[:1])]
        items: list[Expansion] = [
            Concatenation(
                [Terminal(first[0], line), *([build_prefix_tree(suffixes)] if suffixes != [()] else [])]
                if first
                else []
            )
            for first, suffixes in groups
        ]
        return Alternation(items, [len(suffixes) / len(rows) for _, suffixes in groups])

    # Where hundreds form one word with what follows, the numbers below 1000 are enumerated.
    enumeration_limit = 100 if " " in format_words(321, cardinal_ruleset).strip() else 1000

    @cache
    def build_range(ruleset_name: str, first: int, stop: int) -> Expansion:
        enumerated = range(first, min(stop, enumeration_limit))
        # In digits, a number also has eSpeak's pronunciation.
        digit_strings = [str(n) for n in enumerated if n < 100 and has_conflicting_readings(str(n), language)]
        choices = (
            [build_phrases([*(format_words(number, ruleset_name) for number in enumerated), *digit_strings])]
            if enumerated
            else []
        )
        numeric_rules = engine.rulesets[ruleset_name].numeric_rules
        for base, next_base in pairwise([*sorted(numeric_rules), NUMBER_LIMIT]):
            if (low := max(base, first, enumeration_limit)) < (high := min(next_base, stop)):
                choices.append(
                    Concatenation(list(iter_rule_expansions(ruleset_name, numeric_rules[base], base, low, high)))
                )
        return _build_uniform_choice(choices)

    def iter_rule_expansions(ruleset_name: str, rule: RbnfRule, base: int, low: int, high: int) -> Iterator[Expansion]:
        divisor = max((rule.radix**power for power in range(8) if rule.radix**power <= base), default=1)
        for element in rule.parts:
            if isinstance(element, TextRulePart):
                yield build_phrases([element.text, *([""] if element.optional_of else [])])
            elif isinstance(element, PluralFormatPart):
                yield build_phrases(
                    [*re.findall(r"\{([^{}]*)\}", element.function_name), *([""] if element.optional_of else [])]
                )
            elif isinstance(element, ReplaceRulePart):
                yield (
                    build_range(element.ruleset_name, low, high)
                    if element.ruleset_name in engine.rulesets
                    else Alternation([], [])
                )
            elif isinstance(element, SubRulePart):
                has_one_quotient = low // divisor == (high - 1) // divisor
                first, last = (low % divisor, (high - 1) % divisor) if has_one_quotient else (0, divisor - 1)
                if element.type == SubType.QUOTIENT:
                    first, last = low // divisor, (high - 1) // divisor
                inner_range = build_range(
                    element.ruleset_name or ruleset_name, max(first, element.is_optional), last + 1
                )
                substitution = Concatenation(
                    [build_phrases([element.text_before]), inner_range, build_phrases([element.text_after])]
                )
                yield _build_uniform_choice(
                    [substitution, Concatenation([])] if element.is_optional and not first else [substitution]
                )

    return build_range(cardinal_ruleset, 0, NUMBER_LIMIT)
