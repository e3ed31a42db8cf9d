import random

import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import CONF_DIRECTORY
from xenophone.foreign.rules import format_rules
from xenophone.foreign.words import read_rules_for_lang
from xenophone.language.lexicon.lang import Lang, merge_langs
from xenophone.phonetics.symbols import strip_language_tag

LANG = merge_langs([Lang(code, {}) for code in ("de", "en", "en-us")], tag_phones=True)


def parse_rule_texts(tmp_path, *texts):
    paths = [tmp_path / f"rules{index}.txt" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text, encoding="utf-8")
    return read_rules_for_lang(paths, LANG)


def apply_rules(rules, phones):
    variants = rules.generate_variants(phones.split(), "en", "de")
    return {" ".join(map(strip_language_tag, variant.phones)): round(variant.probability, 3) for variant in variants}


def test_bundled_rules_reproduce_published_example():
    rules = read_rules_for_lang(
        sorted((CONF_DIRECTORY / "rules").glob("*.txt"), key=lambda path: "variants" in path.name), LANG
    )
    assert next(iter(apply_rules(rules, "b l uː z"))) == "b l uː s"
    assert next(iter(apply_rules(rules, "b ɹ ʌ ð ə z"))) == "b ʁ a s ə s"


def test_contexts_match_foreign_phones_and_first_rule_applies(tmp_path):
    rules = parse_rule_texts(tmp_path, "from en\nt s -> ts\nw -> v\nv -> f\nə -> / w _\ng -> k / V _ #\nt -> d")
    assert apply_rules(rules, "w ə v t s ɪ ɡ") == {"v f ts ɪ k": 1}
    assert rules.generate_variants(["w", "ɪ"], "en", "de")[0].phones == ("v@de", "ɪ@en")


def test_alternatives_fall_through_to_later_files_and_round_trip(tmp_path):
    rules = parse_rule_texts(tmp_path, "from en\nθ -> = : 3\nθ -> f", "from en\nθ -> s : 2\nθ -> t :1")
    assert apply_rules(rules, "θ ɪ") == {"s ɪ": 0.5, "f ɪ": 0.25, "t ɪ": 0.25}
    assert apply_rules(rules.prune_alternatives(0.3), "θ ɪ") == {"s ɪ": 0.667, "t ɪ": 0.333}
    (tmp_path / "again.txt").write_text(format_rules(rules), encoding="utf-8")
    assert apply_rules(read_rules_for_lang([tmp_path / "again.txt"], LANG), "θ ɪ") == apply_rules(rules, "θ ɪ")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from en\nð -> θ", r'rules0.txt:2: "θ" is not a phone of de. Nearest: '),
        ("from en\nç -> s", r':2: "ç" is not a phone of en'),
        ("from en\nz -> s / _ ʁ", r'"ʁ" is not a phone of en'),
        ("from en\nT -> s", "Write IPA"),
        ("from en\nz s", "Write a rule as"),
        ("from en\nz -> s : 0", "not a positive number"),
        ("# nothing", "holds no rules"),
        ("z -> s", ":1: Start with a line .* from en or from en-us"),
        ("from fr\nz -> s", ":1: Start with a line"),
    ],
)
def test_invalid_rules_are_reported(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        parse_rule_texts(tmp_path, text)


def test_random_line_is_rejected_or_probabilities_sum_to_one(tmp_path):
    rng, fragments, parsed_count = (
        random.Random(0),
        ["z", "s", "V", "#", "_", "/", "=", ": 2", "z|s", "|", "spelling", "host"],
        0,
    )
    for _ in range(600):
        left, right = (" ".join(rng.choices(fragments, k=rng.randint(0, max_length))) for max_length in (2, 4))
        try:
            rules = parse_rule_texts(tmp_path, f"from en\n{left} -> {right}")
        except InputError:
            continue
        parsed_count += 1
        assert sum(v.probability for v in rules.generate_variants(["z", "ɪ", "s"], "en", "de")) == pytest.approx(1)
    assert parsed_count > 10
