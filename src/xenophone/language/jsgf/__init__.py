"""Compiles a JSGF grammar to a word graph.

A recording matches any one public rule. The header and the grammar line are optional.

    a | b               alternatives, equally likely
    /3/ a | /1/ b       probabilities 0.75 and 0.25; weight all alternatives or none; /0/ never matches
    [a]                 optional, with probability ½
    a+  a*              once or more, or any number of times; each further repeat has probability ½
    "New York"          these words in order; quotes also protect characters such as + and ;
    {open}              a tag, which is neither pronounced nor scored
    <number>            0 to 999,999 in the language of --language, the model or the header, if the CLDR has it
    <NULL>  <VOID>      matches silently; never matches
    import <a.b.rule>;  a public rule, or with * all, of a/b.gram, a.b.gram or b.gram (or .jsgf)
    // …  /* … */       comments

Imports are looked up beside the importing file, beside the main file and at the package's root. A local rule wins, and
a name that two imports offer needs its grammar's name. A rule may use itself only if the use always comes first or
always last; a tag counts as coming after. The header's character set is used unless --encoding names another or the
file is valid UTF-8.
"""

import math
from collections.abc import Iterator
from itertools import count, islice, pairwise
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message
from xenophone.language.jsgf.acceptor import (
    FINAL_STATE,
    START_STATE,
    Arc,
    find_cyclic_components,
    find_reachable_nodes,
    remove_dead_ends,
    remove_epsilon_cycles,
    to_word_graph,
)
from xenophone.language.jsgf.imports import LinkedGrammar
from xenophone.language.jsgf.syntax import (
    MAX_ARCS,
    Alternation,
    Concatenation,
    Expansion,
    GrammarRule,
    Repetition,
    RuleReference,
    Terminal,
)
from xenophone.language.wordgraph import WordGraph, is_tag
from xenophone.phonetics.user_tables import pause_garbage_collection

_REPEAT_COST = math.log(2)  # a repetition continues or stops with equal probability


def _find_edge_expansions(body: Expansion, edge: int) -> set[Expansion]:
    """Return the expansions in `body` that nothing can precede (`edge` 0) or follow (`edge` -1)."""
    expansions = [body]
    for expansion in expansions:
        if isinstance(expansion, Alternation):
            expansions += expansion.items
        elif isinstance(expansion, Concatenation) and expansion.items:
            expansions.append(expansion.items[edge])
    return set(expansions)


def _find_recursive_groups(grammar: LinkedGrammar, public_rules: list[GrammarRule]) -> list[list[GrammarRule]]:
    """Return the groups of mutually recursive rules that are reachable from `public_rules`."""
    rules = (rule for linked in grammar.grammars for rule in linked.rules.values())
    uses = [(rule, grammar.rules[reference]) for rule in rules for reference in rule.references]
    if not (groups := find_cyclic_components(uses)):
        return []
    reachable_rules = find_reachable_nodes(uses + [(public_rules[0], rule) for rule in public_rules], public_rules[0])
    return [group for group in groups if group[0] in reachable_rules]


def _find_left_recursive_rules(grammar: LinkedGrammar, recursive_groups: list[list[GrammarRule]]) -> set[GrammarRule]:
    """Return the left-recursive rules.

    Raise InputError for a group that is neither purely left- nor purely right-recursive, as it has no finite graph.
    """
    left_recursive_rules: set[GrammarRule] = set()
    for cycle in recursive_groups:
        members = set(cycle)
        recursive_uses = [(rule, use) for rule in cycle for use in rule.references if grammar.rules[use] in members]
        leading, trailing = (
            {expansion for rule in cycle for expansion in _find_edge_expansions(rule.body, edge)} for edge in (0, -1)
        )
        if all(use in trailing for _, use in recursive_uses):
            continue
        for rule, use in recursive_uses:
            if use not in trailing and not all(other in leading for _, other in recursive_uses):
                through = "" if grammar.rules[use] is rule else f" through <{use.name}>"
                message = (
                    f"rule <{rule.name}> uses itself{through}, but neither always last nor always first. "
                    f"Let no word, tag or repeat follow <{use.name}>, or write the rule with * or +."
                )
                raise InputError(format_located_message(rule.path, use.line, message))
        left_recursive_rules |= members
    return left_recursive_rules


class _RuleExpander:
    """Expands rules into arcs. An expansion never adds an arc into its source state or out of its target state."""

    def __init__(self, grammar: LinkedGrammar, public_rules: list[GrammarRule]) -> None:
        self.new_states = count(2)
        self.origins: dict[str, str] = {}
        self._grammar, self._public_rules = grammar, public_rules
        recursive_groups = _find_recursive_groups(grammar, public_rules)
        self._left_recursive_rules = _find_left_recursive_rules(grammar, recursive_groups)
        self.may_have_dead_ends = bool(recursive_groups)
        self._shared_states: dict[tuple[GrammarRule, int], int] = {}
        self._pending: list[tuple[Expansion, int, int, float, GrammarRule]] = []

    def iter_arcs(self) -> Iterator[Arc]:
        """Yield the arcs of all public rules, between START_STATE and FINAL_STATE."""
        for rule in self._public_rules:
            yield self._build_rule_arc(rule, START_STATE, FINAL_STATE, math.log(len(self._public_rules)))
        for _ in range(3 * MAX_ARCS):
            if not self._pending:
                return
            expansion, source, target, cost, rule = self._pending.pop()
            match expansion:
                case Terminal(text, line):
                    if text not in self.origins:
                        self.origins[text] = f"{rule.path}:{line}"
                    yield Arc(source, target, text, cost)
                case RuleReference():
                    yield self._build_rule_arc(self._grammar.rules[expansion], source, target, cost)
                case Concatenation([]):
                    yield Arc(source, target, "", cost)
                case Concatenation(items):
                    states = pairwise([source, *islice(self.new_states, len(items) - 1), target])
                    for item, (item_source, item_target) in zip(items, states, strict=True):
                        self._pending.append((item, item_source, item_target, cost, rule))
                        cost = 0.0
                case Alternation([]):
                    self.may_have_dead_ends = True
                case Alternation(items, probabilities):
                    for item, probability in zip(items[::-1], probabilities[::-1], strict=True):
                        if probability:
                            self._pending.append((item, source, target, cost - math.log(probability), rule))
                case Repetition(item):
                    item_source, item_target = islice(self.new_states, 2)
                    self._pending.append((item, item_source, item_target, 0.0, rule))
                    yield Arc(source, item_source, "", cost)
                    yield Arc(item_target, item_source, "", _REPEAT_COST)
                    yield Arc(item_target, target, "", _REPEAT_COST)
        raise _build_size_error(self._public_rules[0])

    def _build_rule_arc(self, rule: GrammarRule, source: int, target: int, cost: float) -> Arc:
        """Return the epsilon arc for one use of `rule`, and queue the rule's body if it needs a new copy.

        Uses with the same target state (source state, if left-recursive) share a copy, which closes a recursion.
        """
        is_left_recursive = rule in self._left_recursive_rules
        key = rule, source if is_left_recursive else target
        if key not in self._shared_states:
            shared_state = self._shared_states[key] = next(self.new_states)
            self._pending.append(
                (
                    rule.body,
                    source if is_left_recursive else shared_state,
                    shared_state if is_left_recursive else target,
                    0.0,
                    rule,
                )
            )
        shared_state = self._shared_states[key]
        return Arc(shared_state, target, "", cost) if is_left_recursive else Arc(source, shared_state, "", cost)


def _build_size_error(rule: GrammarRule) -> InputError:
    message = (
        f"with the rules that it uses written out, the grammar of <{rule.name}> is over the limit of "
        f"{MAX_ARCS:,} arcs. Use * or + instead of copies of a rule, or use an n-gram."
    )
    return InputError(format_located_message(rule.path, rule.line, message))


def _collect_arcs(arcs: Iterator[Arc], rule: GrammarRule) -> list[Arc]:
    """Return `arcs` as a list. Raise InputError at the line of `rule` if there are more than MAX_ARCS."""
    collected_arcs = list(islice(arcs, MAX_ARCS + 1))
    if len(collected_arcs) > MAX_ARCS:
        raise _build_size_error(rule)
    return collected_arcs


@pause_garbage_collection()
def read_jsgf(path: Path, encoding: str = "utf-8", language: str = "") -> WordGraph:
    """Compile a JSGF grammar to a word graph.

    Args:
        path: The grammar file.
        encoding: Its character encoding. With "utf-8", the header's applies unless the file is valid UTF-8.
        language: The language of <number>. By default, that of the header.

    Returns:
        A graph that accepts any one of the file's public rules.

    Raises:
        InputError: If the grammar is malformed, too large or matches no words, or an import cannot be resolved.
    """
    grammar = LinkedGrammar(path, encoding, language)
    public_rules = [rule for rule in grammar.main.rules.values() if rule.is_public]
    if not public_rules:
        raise InputError(
            format_located_message(path, None, "no public rule. Write at least one: public <name> = words;")
        )
    expander = _RuleExpander(grammar, public_rules)
    arcs = _collect_arcs(expander.iter_arcs(), public_rules[0])
    arcs = remove_dead_ends(arcs) if expander.may_have_dead_ends else arcs
    if all(not arc.word or is_tag(arc.word) for arc in arcs):
        message = f"rule <{public_rules[0].name}> can match no words. Check for <VOID>, or recursion that never ends."
        raise InputError(format_located_message(path, public_rules[0].line, message))
    arcs = _collect_arcs(remove_epsilon_cycles(arcs, expander.new_states), public_rules[0])
    return to_word_graph(arcs, expander.origins)
