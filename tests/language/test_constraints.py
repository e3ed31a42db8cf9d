import pytest

from xenophone.files.errors import InputError
from xenophone.language.constraint_settings import Constraints
from xenophone.language.constraints import constrained, restrict_to_one_language
from xenophone.language.jsgf import read_jsgf
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang

WORDS = {"eins@de": "aɪ n s", "radio@de": "ʁ a d j o", "un@fr": "œ̃", "radio@fr": "ʁ a d j o"}
LANG = Lang("de", {w: [Pronunciation(tuple(p.split()))] for w, p in WORDS.items()}, languages={"de": "de", "fr": "fr"})


@pytest.fixture
def grammar(tmp_path):
    def compile_rule(rule):
        (tmp_path / "g.jsgf").write_text(f"#JSGF V1.0;\ngrammar g;\npublic <g> = {rule};\n")
        return read_jsgf(tmp_path / "g.jsgf")

    return compile_rule


def list_sentence_costs(graph, state=0):
    costs = {"": float(graph.final[state])} if graph.final[state] < 1e9 else {}
    for arc in (graph.source == state).nonzero()[0]:
        word = graph.words[graph.word[arc]] if graph.word[arc] >= 0 else ""
        for suffix, cost in list_sentence_costs(graph, graph.target[arc]).items():
            costs[f"{word} {suffix}".strip()] = cost + graph.cost[arc]
    return costs


def test_language_restriction_preserves_costs(grammar):
    mixed_graph = grammar("radio (/3/ eins | /1/ un@fr)")
    costs = list_sentence_costs(mixed_graph)
    assert list_sentence_costs(restrict_to_one_language(mixed_graph, LANG)) == pytest.approx(
        {"radio@de eins@de": costs["radio eins"], "radio@fr un@fr": costs["radio un@fr"]}
    )
    assert list_sentence_costs(restrict_to_one_language(mixed_graph, LANG, ["de"])).keys() == {"radio@de eins@de"}


def test_language_changes_only_at_switch_tag(grammar):
    assert list_sentence_costs(restrict_to_one_language(grammar("eins {switch} (eins | un)"), LANG)).keys() == {
        "eins@de {switch} eins@de",
        "eins@de {switch} un@fr",
    }
    with pytest.raises(InputError, match=r'g.jsgf:3: "un" is only in sentences that mix.*\{switch\}'):
        restrict_to_one_language(grammar("eins [un]"), LANG)


def test_short_and_listed_word_penalties_add_up(grammar):
    graph = grammar("eins@de | un@fr")
    penalised_costs = list_sentence_costs(constrained(graph, LANG, Constraints(short_penalty=3, penalties=("Un=0.5",))))
    assert {key: penalised_costs[key] - cost for key, cost in list_sentence_costs(graph).items()} == pytest.approx(
        {"eins@de": 1, "un@fr": 3.5}
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Constraints(languages=("it",)), "Use one of de, fr"),
        (Constraints(languages=("de",)), "No sentence"),
        (Constraints(penalties=("un",)), "Cannot read"),
        (Constraints(penalties=("deux=1",)), "names no word"),
    ],
)
def test_invalid_constraints_are_rejected(grammar, settings, message):
    with pytest.raises(InputError, match=message):
        constrained(grammar("un@fr"), LANG, settings)
