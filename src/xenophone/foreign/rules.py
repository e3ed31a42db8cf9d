"""Rules that rewrite a foreign pronunciation by position, in one way or several.

conf/rules/HOST-LANGUAGE.txt maps a language's phones, and HOST-LANGUAGE.variants.txt lists their other pronunciations.

    from en           the language of the rules below, by its tag
    ð -> s            foreign phones on the left, and host phones or nothing on the right, in IPA
    z -> s / V _ #|d  only in this context of foreign phones, written as in a table of letters
    θ -> f : 2        a weight; successive lines with the same left side and context are alternatives
    θ -> =            the alternative of leaving the phone to the rules below, or as it is
    spelling -> host  the alternative of reading the word as the host language spells; pair it with spelling -> =
    # text            a comment, on a separate line

The first matching rule applies. A phone that none rewrites keeps its model, or else takes the nearest. A word keeps
its 12 likeliest variants. A phone that the language does not have is an error.
"""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_rows
from xenophone.phonetics.chart import is_ipa
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.g2p import PhoneRewriteRule, is_phone_match, parse_rewrite_rule
from xenophone.phonetics.symbols import normalise_phone, set_language_tag, strip_language_tag

Phones = tuple[str, ...]
RuleApplication = tuple[int, Phones]  # a rule's index, and the selected replacement

FALL_THROUGH: Phones = ("=",)  # leaves the phones to the rules below
SPELLING = "spelling"  # as the left side: the whole word, which HOST_READING reads as a word of the host language
HOST_READING: Phones = ("host",)
MAX_RULE_VARIANTS = 12  # per word

_WEIGHT_PATTERN = re.compile(r"(.*?)(?: : ?(\S+))?")
_RULE_PATTERN = re.compile(r"[^>/_]+ ->[^>/_]*(/[^>/_]*_[^>/_]*)?")


@dataclass
class ForeignRule:
    """A rewrite rule with weighted alternatives: the successive lines with one left side and context.

    Attributes:
        language: The tag of the foreign language.
        left_side: The space-separated pattern of foreign phones to replace, or SPELLING.
        context: The context as "/ LEFT _ RIGHT", or "".
        weights: The weight of each replacement.
    """

    language: str
    left_side: str
    context: str
    weights: dict[Phones, float] = field(default_factory=dict)

    @cached_property
    def parsed_rule(self) -> PhoneRewriteRule:
        """The left side and the context as a G2P rule."""
        return parse_rewrite_rule([self.left_side, "->", self.context])

    def matches_context(self, padded_phones: Sequence[str], index: int) -> bool:
        """Return whether the left side and the context match at a position.

        Args:
            padded_phones: A word's untagged phones, with "#" at both ends.
            index: The position in `padded_phones` where the left side starts.
        """
        start, pattern = index - self.parsed_rule.left_length, self.parsed_rule.pattern
        return 0 <= start <= len(padded_phones) - len(pattern) and all(
            map(is_phone_match, padded_phones[start:], pattern, strict=False)
        )

    def iter_probabilities(self) -> Iterator[tuple[Phones, float]]:
        """Return an iterator of each replacement and its weight, normalised to sum to 1."""
        total = sum(self.weights.values())
        return ((replacement, weight / total) for replacement, weight in self.weights.items())


class RuleVariant(NamedTuple):
    """A rewritten pronunciation, its probability, and the rule applications that produced it."""

    phones: Phones
    probability: float
    applications: tuple[RuleApplication, ...]


@dataclass(frozen=True)
class ForeignRuleSet:
    """The rules of all foreign languages, in order of precedence."""

    rewrites: Sequence[ForeignRule] = ()

    @cached_property
    def _candidate_cache(self) -> dict[tuple[str, str], list[int]]:
        return {}

    def find_candidate_indices(self, language: str, phone: str) -> list[int]:
        """Find the rules whose left side can start with a phone.

        Args:
            language: The tag of the foreign language.
            phone: An untagged phone, or SPELLING for the spelling rules.

        Returns:
            The indices in `rewrites`, in order.
        """
        if (language, phone) not in self._candidate_cache:
            self._candidate_cache[language, phone] = [
                index
                for index, rewrite in enumerate(self.rewrites)
                if rewrite.language == language
                and (rewrite.left_side == SPELLING) == (phone == SPELLING)
                and is_phone_match(phone, rewrite.parsed_rule.pattern[rewrite.parsed_rule.left_length])
            ]
        return self._candidate_cache[language, phone]

    def prune_alternatives(self, min_probability: float) -> ForeignRuleSet:
        """Remove improbable alternatives, but never a rule's most probable one.

        Args:
            min_probability: The probability below which an alternative is removed.

        Returns:
            The pruned rules.
        """
        probabilities = (dict(rewrite.iter_probabilities()) for rewrite in self.rewrites)
        pruned_weights = (
            {replacement: p for replacement, p in row.items() if p >= min(min_probability, max(row.values()))}
            for row in probabilities
        )
        return ForeignRuleSet(
            [replace(rule, weights=row) for rule, row in zip(self.rewrites, pruned_weights, strict=True)]
        )

    def _iter_replacements(
        self, padded_phones: Sequence[str], index: int, language: str, host: str
    ) -> Iterator[tuple[int, RuleVariant]]:
        """Yield the number of phones consumed and the variant, for each replacement that starts at `index`."""
        probability, skipped_rules = 1.0, tuple[RuleApplication, ...]()
        for rule_index in self.find_candidate_indices(language, padded_phones[index]):
            if (rewrite := self.rewrites[rule_index]).matches_context(padded_phones, index):
                probabilities = dict(rewrite.iter_probabilities())
                for replacement in (replacement for replacement in probabilities if replacement != FALL_THROUGH):
                    phones = tuple(set_language_tag(phone, host) for phone in replacement)
                    yield (
                        rewrite.parsed_rule.target_length,
                        RuleVariant(
                            phones,
                            probability * probabilities[replacement],
                            (*skipped_rules, (rule_index, replacement)),
                        ),
                    )
                if FALL_THROUGH not in probabilities:
                    return
                probability, skipped_rules = (
                    probability * probabilities[FALL_THROUGH],
                    (*skipped_rules, (rule_index, FALL_THROUGH)),
                )
        yield 1, RuleVariant((set_language_tag(padded_phones[index], language),), probability, skipped_rules)

    def generate_variants(self, phones: Sequence[str], language: str, host: str) -> list[RuleVariant]:
        """Apply the rules to one pronunciation. Contexts match the foreign phones, never another rule's output.

        Args:
            phones: The foreign phones.
            language: The tag of the foreign language, which unchanged phones get.
            host: The tag of the host language, which replacement phones get.

        Returns:
            At most MAX_RULE_VARIANTS variants, the most probable first.
        """
        padded_phones = ["#", *map(strip_language_tag, phones), "#"]
        variants_by_index: dict[int, list[RuleVariant]] = {1: [RuleVariant((), 1.0, ())]}
        for index in range(1, len(phones) + 1):
            if prefixes := _select_best_variants(variants_by_index.pop(index, [])):
                for length, (replacement, probability, applications) in self._iter_replacements(
                    padded_phones, index, language, host
                ):
                    extended = variants_by_index.setdefault(index + length, [])
                    extended += [
                        RuleVariant(
                            prefix_phones + replacement,
                            prefix_probability * probability,
                            prefix_applications + applications,
                        )
                        for prefix_phones, prefix_probability, prefix_applications in prefixes
                    ]
        return _select_best_variants(variants_by_index[len(phones) + 1])


def _select_best_variants(variants: list[RuleVariant]) -> list[RuleVariant]:
    return variants if len(variants) < 2 else sorted(variants, key=lambda v: -v.probability)[:MAX_RULE_VARIANTS]


def _validate_phone(
    symbol: str, allowed_phones: Collection[str] | None, language: str, special_symbols: Collection[str] = ()
) -> str:
    """Return the canonical form of `symbol`. Raise ValueError unless it is special or an allowed phone."""
    if symbol in special_symbols or (symbol := normalise_phone(symbol)) in (allowed_phones or ()):
        return symbol
    if allowed_phones is None and is_ipa(symbol):
        return symbol
    nearest = (
        ", ".join(phone for phone, _ in find_nearest_phones(symbol, allowed_phones or ())) if is_ipa(symbol) else ""
    )
    hint = f"Nearest: {nearest}. Use one of these." if nearest else "Write IPA, with spaces between phones."
    raise ValueError(f"{quote_text(symbol)} is not a phone of {language}. {hint}")


def _parse_rule_line(line: str, language: str, host: str, phones: Mapping[str, Collection[str] | None]) -> ForeignRule:
    """Parse one line as a rule with one alternative. Raise ValueError if it is invalid."""
    text, weight_text = _WEIGHT_PATTERN.fullmatch(line.replace("→", "->")).groups("1")  # type: ignore[union-attr]
    if not _RULE_PATTERN.fullmatch(text):
        raise ValueError("Write a rule as A -> B, or A -> B / LEFT _ RIGHT, and then optionally : WEIGHT.")
    weight = float(weight_text.replace(",", ".")) if re.fullmatch(r"\d*[.,]?\d+(e-?\d+)?", weight_text) else math.nan
    if not 0 < weight < 1e12:
        raise ValueError(f"The weight {quote_text(weight_text)} is not a positive number. Write one such as 0.5.")
    left_side, right_side, context = (side.split() for side in [*re.split("->|/", text.replace("_", " _ ")), ""][:3])
    if left_side == [SPELLING]:
        if context or tuple(right_side) not in (HOST_READING, FALL_THROUGH):
            raise ValueError("Write spelling -> host, or spelling -> =.")
        return ForeignRule(language, SPELLING, "", {tuple(right_side): weight})

    def format_pattern(items: list[str], special_symbols: str) -> str:
        alternatives = (
            (_validate_phone(p, phones[language], language, special_symbols.split()) for p in item.split("|"))
            for item in items
        )
        return " ".join(map("|".join, alternatives))

    replacement = (
        FALL_THROUGH
        if tuple(right_side) == FALL_THROUGH
        else tuple(_validate_phone(phone, phones[host], host) for phone in right_side)
    )
    context_text = f"/ {format_pattern(context, 'V C # _')}" if context else ""
    return ForeignRule(language, format_pattern(left_side, "V C"), context_text, {replacement: weight})


def read_rules(paths: Sequence[Path], host: str, phones: Mapping[str, Collection[str] | None]) -> ForeignRuleSet:
    """Read rule files.

    Args:
        paths: The files, in order of precedence.
        host: The tag of the host language.
        phones: The untagged phones of each language by tag, or None to allow any IPA phone.

    Returns:
        The rules.

    Raises:
        InputError: If a line is malformed, or names an unknown language or phone.
    """
    rewrites, problems = list[ForeignRule](), []
    foreign_tags = [tag for tag in phones if tag != host]
    for path in paths:
        language, previous_rule = "", None
        for line_number, fields in read_rows(path):
            try:
                if fields[0] == "from":
                    language, previous_rule = " ".join(fields[1:]).lower(), None
                if language not in foreign_tags:
                    message = f"Start with a line that names a foreign language: from {' or from '.join(foreign_tags)}."
                    problems.append(format_located_message(path, line_number, message))
                    break
                if fields[0] != "from":
                    rule = _parse_rule_line(" ".join(fields), language, host, phones)
                    if previous_rule and (previous_rule.left_side, previous_rule.context) == (
                        rule.left_side,
                        rule.context,
                    ):
                        previous_rule.weights |= rule.weights
                    else:
                        rewrites.append(previous_rule := rule)
            except ValueError as error:
                problems.append(format_located_message(path, line_number, str(error)))
    raise_problems(problems)
    return ForeignRuleSet(rewrites)


def format_rules(rules: ForeignRuleSet) -> str:
    """Format rules as `read_rules` reads them.

    Args:
        rules: The rules.

    Returns:
        The text of a rule file, with normalised weights.
    """
    lines, previous_rule = [], ForeignRule("", "", "")
    for rewrite in rules.rewrites:
        if rewrite.language != previous_rule.language or (rewrite.left_side, rewrite.context) == (
            previous_rule.left_side,
            previous_rule.context,
        ):
            lines.append(f"from {rewrite.language}")
        for replacement, probability in (previous_rule := rewrite).iter_probabilities():
            weight = f": {probability:.3g}" if len(rewrite.weights) > 1 else ""
            lines.append(" ".join(filter(None, (rewrite.left_side, "->", *replacement, rewrite.context, weight))))
    return "".join(f"{line}\n" for line in lines)
