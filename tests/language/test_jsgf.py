import itertools
import random
import re

import pytest
from language.graph_paths import assert_graph_invariants, compute_probability, find_best_path

from xenophone.files.errors import InputError
from xenophone.language import jsgf
from xenophone.language.jsgf import read_jsgf
from xenophone.phonetics.spelling import normalise_text


@pytest.fixture
def compile_grammar(tmp_path):
    def compile_text(text, encoding="utf-8", **imported_texts):
        for name, imported_text in imported_texts.items():
            (tmp_path / f"{name}.gram").write_text(imported_text, encoding="utf-8")
        (tmp_path / "main.gram").write_bytes(text.encode(encoding))
        graph = read_jsgf(tmp_path / "main.gram")
        assert_graph_invariants(graph)
        return graph

    return compile_text


def filter_accepted(graph, *sentences):
    return [sentence for sentence in sentences if compute_probability(graph, sentence) > 0]


def test_right_recursion_is_compiled(compile_grammar):
    graph = compile_grammar("public <n> = <d> | <d> und <n>; <d> = eins | zwei;")
    assert filter_accepted(graph, "eins", "eins und zwei", "eins und", "") == ["eins", "eins und zwei"]


def test_left_recursion_is_compiled(compile_grammar):
    graph = compile_grammar("public <l> = /1/ <l> zwei | /3/ eins;")
    assert filter_accepted(graph, "eins", "zwei", "eins eins", "") == ["eins"]
    assert compute_probability(graph, "eins zwei zwei") == pytest.approx(3 / 64)


def test_epsilon_cycle_is_removed(compile_grammar):
    graph = compile_grammar("public <e> = ([eins] {t})*;")
    assert filter_accepted(graph, "", "eins eins", "zwei") == ["", "eins eins"]
    assert find_best_path(graph, "eins eins")[1] == ["eins", "{t}", "eins", "{t}"]


def test_graph_has_weights_tags_quoted_words_and_origins(compile_grammar):
    graph = compile_grammar('public <c> = /3/ öffne <ziel> {open\\} it} | /1e0/ "New York" | /0/ nie;\n<ziel> = Tür;')
    assert compute_probability(graph, "öffne Tür") == pytest.approx(0.75)
    assert compute_probability(graph, "New York") == pytest.approx(0.25)
    assert find_best_path(graph, "öffne Tür")[1] == ["öffne", "Tür", "{open} it}"]
    assert "nie" not in graph.words
    assert graph.origins["Tür"].endswith("main.gram:2")


def test_parser_handles_comments_keywords_and_slashes(compile_grammar):
    graph = compile_grammar("#JSGF V1.0;\ngrammar a.b; /** c\n */ public <r> = public import km/h// no\n grammar;")
    assert compute_probability(graph, "public import km/h grammar") == 1


@pytest.mark.parametrize(
    ("header", "encoding"),
    [("UTF-8", "utf-8-sig"), ("UTF-8", "utf-16"), ("ISO8859-1", "latin-1"), ("ISO8859-1", "utf-8")],
)
def test_grammar_encoding_is_detected(compile_grammar, header, encoding):
    assert compile_grammar(f"#JSGF V1.0 {header} de;\r\ngrammar g;\r\npublic <r> = für;", encoding).words == ("für",)


@pytest.mark.parametrize(
    ("header", "encoding", "word"),
    [
        ("ISO8859_1", "latin-1", "für"),
        ("8859_2", "iso8859-2", "čaj"),
        ("JIS", "iso2022_jp", "はい"),
        ("EUC_KR", "euc-kr", "네"),
    ],
)
def test_header_accepts_java_encoding_names(compile_grammar, header, encoding, word):
    assert compile_grammar(f"#JSGF V1.0 {header};\npublic <r> = {word};", encoding).words == (word,)


@pytest.mark.parametrize(
    ("language", "numbers", "invalid_numbers"),
    [
        (
            "en",
            ["zero", "forty two", "one hundred and one", "nine hundred and ninety nine thousand and five"],
            ["two forty", "one million"],
        ),
        ("de", ["eins", "dreiundzwanzig", "zwei tausend einhundertfünf"], ["tausend drei zwei"]),
        ("ru", ["двадцать одна тысяча сто", "пять тысяч"], ["тысяч"]),
    ],
)
def test_builtin_number_accepts_only_valid_numbers(compile_grammar, language, numbers, invalid_numbers):
    graph = compile_grammar(f"#JSGF V1.0 UTF-8 {language};\npublic <r> = <number> ok;")
    assert len(graph.cost) < 4000
    assert filter_accepted(graph, *(f"{text} ok" for text in numbers + invalid_numbers)) == [
        f"{text} ok" for text in numbers
    ]


@pytest.mark.parametrize("language", ["fr", "hi", "sw"])
def test_builtin_number_accepts_normalised_transcripts(tmp_path, language):
    (tmp_path / "a.gram").write_text("#JSGF V1.0 UTF-8 en;\npublic <r> = <number>;")
    graph, rng = read_jsgf(tmp_path / "a.gram", language=language), random.Random(0)
    sentences = [" ".join(normalise_text(str(rng.randrange(10**digits)), language)) for digits in range(1, 7)]
    assert filter_accepted(graph, *sentences) == sentences


def test_builtin_number_accepts_conflicting_number_in_digits(compile_grammar):
    graph = compile_grammar("#JSGF V1.0 UTF-8 sl;\npublic <r> = <number>;")
    assert filter_accepted(graph, "21", "sto 21", "dvajset ena", "20") == ["21", "sto 21", "dvajset ena"]


def test_local_number_rule_overrides_builtin_which_needs_cldr_rules(compile_grammar):
    assert compile_grammar("public <r> = <number>; <number> = one;").words == ("one",)
    for header, message in (("", "needs a language"), ("#JSGF V1.0 UTF-8 lg;", "no rules for the numbers")):
        with pytest.raises(InputError, match=message):
            compile_grammar(f"{header} public <r> = <number>;")


def test_imports_are_resolved(compile_grammar):
    graph = compile_grammar(
        "import <com.polite.please>; import <rooms.*>;public <r> = <please> <room> <rooms.x> <x>; <x> = own;",
        polite="grammar com.polite; import <main.r>; public <please> = bitte <x>; <x> = sehr;",
        rooms="public <room> = Flur; public <x> = dort;",
    )
    assert compute_probability(graph, "bitte sehr Flur dort own") == 1
    assert graph.origins["Flur"].endswith("rooms.gram:1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("public <c> =\n öffne <ziel>;", ":2: rule <c> uses <ziel>, which is not defined"),
        ("public <c> = <Ziel>; <ziel> = a;", "Did you mean <ziel>?"),
        ("public <c> = a\n<d> = b;", ':2: in rule <c>: unexpected "=". Close each bracket'),
        ("public <c> = (a | b;", ':1: in rule <c>: unexpected ";"'),
        ("public <c> = a | ;", 'in rule <c>: unexpected ";". Write a word here'),
        ("public <c> = a", "in rule <c>: the file ends too early"),
        ('public <c> = a;\n<d> = "b;', ':2: in rule <d>: stray """'),
        ("public <c> = a;\nja nein", ':2: unexpected "ja". Write each rule as'),
        ("public <c> = /1/ a | b;", ":1: in rule <c>: only some alternatives"),
        ("public <c> = /0/ a | /0/ b;", "every weight is 0"),
        ("public <c> = /-1/ a | /1/ b;", '"/-1/" is not a weight'),
        ("public <c> = /nan/ a | /0,5/ b;", '"/nan/" is not a weight'),
        ("public <c> = a;\n<c> = b;", ":2: <c> is already defined on line 1"),
        ("public <c> = a <d> | a;\n<d> = <c> b;", ":2: rule <d> uses itself through <c>"),
        ("public <c> = a <c>;", "rule <c> can match no words"),
        ("public <c> = a <VOID>;", "rule <c> can match no words"),
        ("<c> = a;", "no public rule"),
        ("", "no public rule"),
        ("import <gone.*>; public <c> = a;", ":1: cannot find the grammar gone"),
        ("import </etc/one.*>; public <c> = a;", "cannot find the grammar"),
        ("import <one.hidden>; public <c> = a;", "has no public rule <hidden>"),
        ("public <c> = <one.hidden>;", "<one.hidden>, which is not defined"),
        ("import <one.*>; import <two.*>; public <c> = <x>;", "is in one.gram and two.gram"),
        pytest.param(f"public <c> = {'(' * 1001}a{')' * 1001};", ":1: brackets nest", id="deep"),
    ],
)
def test_errors_report_line_and_rule(compile_grammar, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        compile_grammar(text, one="public <x> = a; <hidden> = b;", two="public <x> = b;")


def test_deep_grammars_need_no_recursion(compile_grammar):
    rules = "".join(f"<r{n}> = <r{n + 1}>;" for n in range(3000))
    assert compile_grammar(f"public <c> = {'[' * 1000}<r0>{']' * 1000}; {rules} <r3000> = a;").words == ("a",)


def test_exponential_grammar_is_rejected(compile_grammar, monkeypatch):
    monkeypatch.setattr(jsgf, "MAX_ARCS", 5000)
    rules = "".join(f"<r{n}> = <r{n + 1}> <r{n + 1}>;" for n in range(60))
    with pytest.raises(InputError, match="<r0> is over the limit"):
        compile_grammar(f"public {rules} <r60> = a;")


MAX_SENTENCE_WORDS = 3


def concatenate_languages(first, second):
    """A language maps each sentence of up to MAX_SENTENCE_WORDS words to its best derivation's probability."""
    return unite_languages(
        *({a + b: p * q} for a, p in first.items() for b, q in second.items() if len(a + b) <= MAX_SENTENCE_WORDS)
    )


def unite_languages(*languages, weight=1.0):
    best = {}
    for sentence, p in itertools.chain.from_iterable(language.items() for language in languages):
        best[sentence] = max(best.get(sentence, 0), p * weight)
    return best


def repeat_language(language):
    result = once = unite_languages(language, weight=0.5)
    for _ in range(MAX_SENTENCE_WORDS):
        result = unite_languages(once, concatenate_languages(once, result))
    return result


def generate_expansion(rng, depth):
    """JSGF text, and a function from the languages of the rules to the language of that text."""
    if depth == 0 or rng.random() < 0.2:
        leaves = {"a": {"a": 1}, "b": {"b": 1}, "<NULL>": {"": 1}, "<VOID>": {}, "{t}": {"": 1}}
        text = rng.choice([*leaves, "a", "b", "a", "b", "<r0>", "<r1>", "<r2>"])
        return text, lambda rules: (leaves | rules)[text]
    (x, f), (y, g) = generate_expansion(rng, depth - 1), generate_expansion(rng, depth - 1)
    return rng.choice(
        [
            *[(f"({x} {y})", lambda r: concatenate_languages(f(r), g(r)))] * 3,
            *[(f"({x} | {y})", lambda r: unite_languages(f(r), g(r), weight=0.5))] * 2,
            (
                f"(/1/ {x} | /3/ {y})",
                lambda r: unite_languages(unite_languages(f(r), weight=0.25), unite_languages(g(r), weight=0.75)),
            ),
            (f"[{x}]", lambda r: unite_languages(f(r), {"": 1}, weight=0.5)),
            (f"{x}+", lambda r: repeat_language(f(r))),
            (f"{x}*", lambda r: unite_languages(repeat_language(f(r)), {"": 1}, weight=0.5)),
        ]
    )


def test_random_grammars_match_reference_implementation(compile_grammar):
    sentences = ["".join(s) for n in range(MAX_SENTENCE_WORDS + 1) for s in itertools.product("ab", repeat=n)]
    checked_count = 0
    for seed in range(500):
        rng = random.Random(seed)
        rules = {f"<r{n}>": generate_expansion(rng, rng.randint(2, 3)) for n in range(3)}
        text = "public " + "\n".join(f"{name} = {body};" for name, (body, _) in rules.items())
        languages, previous = {name: {} for name in rules}, None
        while languages != previous:
            previous, languages = languages, {name: rule(languages) for name, (_, rule) in rules.items()}
        try:
            graph = compile_grammar(text)
        except InputError as error:
            assert "uses itself" in str(error) or not any(languages["<r0>"]), text
            continue
        checked_count += 1
        for sentence in sentences:
            expected = languages["<r0>"].get(sentence, 0)
            assert compute_probability(graph, " ".join(sentence)) == pytest.approx(expected, rel=1e-4), text
    assert checked_count > 250
