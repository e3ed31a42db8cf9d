import gzip
import math
import random
import re
from collections import Counter

import numpy as np
import pytest
from language.graph_paths import assert_graph_invariants, compute_probability, list_arcs

from xenophone.files.errors import InputError
from xenophone.language.arpa import read_arpa, write_arpa
from xenophone.language.kneser_ney import estimate_ngram

IRREGULAR_ARPA = (
    "see \\data\\ below\n\\data\\\nngram  1=  3\nngram 2=0\n  \n"
    "\\1-grams:\n-99 <s>\n-0.30103\tJa\n-3.0103e-1 </s>\n\\2-grams:\n\\end\\"
)


def generate_text(seed, sentence_count, vocabulary_size=30):
    rng = random.Random(seed)
    vocabulary, weights = (
        [f"w{n}" for n in range(vocabulary_size)],
        [1 / (n + 1) ** 1.5 for n in range(vocabulary_size)],
    )
    return [rng.choices(vocabulary, weights, k=rng.randint(1, 8)) for _ in range(sentence_count)]


def format_arpa(entries):
    orders = range(1, max(map(len, entries)) + 1)
    lines = ["\\data\\", *(f"ngram {n}={sum(len(gram) == n for gram in entries)}" for n in orders)]
    for n in orders:
        lines += [
            f"\\{n}-grams:",
            *(f"{p} {' '.join(g)} {b}" for g, (p, b) in entries.items() if len(g) == n),
        ]
    return "\n".join([*lines, "\\end\\"])


def load_arpa_content(tmp_path, content):
    (tmp_path / "lm.arpa").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_arpa(tmp_path / "lm.arpa")


def score_backoff_path(graph, sentence):
    """Return the log10 probability of the path that backs off only where there is no word arc."""
    arcs = {(source, word): (target, cost) for source, target, word, cost in list_arcs(graph)}
    state, total = 0, 0.0
    for word in sentence:
        while (state, word) not in arcs:
            state, cost = arcs[state, ""]
            total += cost
        state, cost = arcs[state, word]
        total += cost
    return -(total + graph.final[state]) / math.log(10)


@pytest.mark.parametrize(
    "content",
    [
        IRREGULAR_ARPA,
        IRREGULAR_ARPA.replace("\n", "\r\n").encode("utf-8-sig"),
        IRREGULAR_ARPA.encode("utf-16"),
        gzip.compress(IRREGULAR_ARPA.encode(), mtime=0),
    ],
    ids=["plain", "windows", "utf-16", "gzip"],
)
def test_irregular_arpa_files_load(tmp_path, content):
    ngram = load_arpa_content(tmp_path, content)
    assert ngram.log10_probability(["ja"]) == pytest.approx(-0.60206)
    assert ngram.log10_probability(["nein"]) == -math.inf
    assert ngram.perplexity([["JA", "nein"]]) == pytest.approx(2)
    assert compute_probability(ngram.to_graph(), "Ja") == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (IRREGULAR_ARPA[: IRREGULAR_ARPA.index("-3.0")], "cut off"),
        (IRREGULAR_ARPA.replace("-3.0103e-1 </s>\n", ""), "no unigram for </s>"),
        (IRREGULAR_ARPA.replace("1=  3", "1=2"), ":6: 3 1-grams, but the header declares 2"),
        (IRREGULAR_ARPA.replace("-0.30103", "-0,30103"), ":8: expected a log10 probability"),
        (IRREGULAR_ARPA.replace("-0.30103", "nan"), ":8: a log10 probability must be"),
        (IRREGULAR_ARPA.replace("-0.30103", "0.5"), ":8: a log10 probability must be"),
        (IRREGULAR_ARPA.replace("Ja", "</s>"), ":9: repeats the n-gram of line 8"),
        (IRREGULAR_ARPA.replace("\\end", "-1 Ja nein\n\\end"), ':11: "nein" has no unigram'),
        (IRREGULAR_ARPA.replace("2=0", "2=1").replace("\\2-grams:", ""), "2-grams are absent"),
        (IRREGULAR_ARPA.replace("Ja", "Tür").encode("latin-1"), ":8: byte 0xfc"),
        (gzip.compress(IRREGULAR_ARPA.encode())[:40], "damaged gzip"),
        ("ja\nnein\n", "no \\data\\ line"),
    ],
    ids=lambda value: "" if len(value) > 45 or isinstance(value, bytes) else value,
)
def test_invalid_arpa_files_report_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_arpa_content(tmp_path, content)


def test_graph_omits_impossible_arcs(tmp_path):
    entries = {
        **{("<s>",): (-99, -1), ("</s>",): (-1, -99), ("<UNK>",): (-1, 0), ("never",): ("-inf", 0)},
        **{("a",): (-1, -99), ("b",): (-1, -0.5), ("a", "b"): (-0.1, 0), ("<UNK>", "a"): (-1, 0)},
    }
    graph = load_arpa_content(tmp_path, format_arpa(entries)).to_graph()
    assert sorted(word for _, _, word, _ in list_arcs(graph)) == ["", "a", "b", "b"]
    assert len(graph.final) == 3  # <s>, a and the empty history
    assert compute_probability(graph, "a") == compute_probability(graph, "a a b") == 0
    assert compute_probability(graph, "a b") == pytest.approx(10**-3.6)


@pytest.mark.parametrize("seed", range(20))
def test_pruned_models_follow_arpa_definition(tmp_path, seed):
    rng, order = random.Random(seed), seed % 5 + 1
    padded = [("<s>", *sentence, "</s>") for sentence in generate_text(seed, 30, 4)]
    grams = sorted({s[i : i + n + 1] for s in padded for n in range(order) for i in range(len(s))})
    rng.shuffle(grams)
    retained_grams = [gram for gram in grams if len(gram) == 1 or rng.random() < 0.6]
    entries = {gram: (-rng.random(), rng.uniform(-1, 0.2)) for gram in retained_grams}

    def compute_log10(gram):
        return entries[gram][0] if gram in entries else entries.get(gram[:-1], (0, 0))[1] + compute_log10(gram[1:])

    ngram = load_arpa_content(tmp_path, format_arpa(entries))
    graph = ngram.to_graph()
    assert_graph_invariants(graph)
    for sentence in generate_text(seed + 1, 20, 4):
        words = ("<s>", *sentence, "</s>")
        expected = sum(compute_log10(words[max(0, end - order) : end]) for end in range(2, len(words) + 1))
        assert ngram.log10_probability(sentence) == pytest.approx(expected, abs=1e-4)
        assert score_backoff_path(graph, sentence) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", [1, 2, 3, 7])
@pytest.mark.parametrize("text", [[["a"]], [["a", "a"]] * 9, generate_text(0, 300)], ids=len)
def test_estimates_sum_to_one(text, order):
    ngram = estimate_ngram(text, order, ["unseen"])
    histories = np.arange(ngram.bounds[-2])
    words = range(len(ngram.words))
    total = sum(10 ** ngram.follow(histories, np.full(len(histories), word))[1] for word in words)
    assert total == pytest.approx(1, abs=1e-5)
    assert compute_probability(ngram.to_graph(), "unseen") > 0


def test_estimate_matches_textbook_formula():
    text = generate_text(1, 3000, 400)
    padded = [("<s>", *sentence, "</s>") for sentence in text]
    raw_counts = Counter(s[i : i + n] for s in padded for n in (1, 2, 3) for i in range(len(s) - n + 1))
    continuation_counts = Counter(gram[1:] for gram in raw_counts)
    counts = {
        g: c if len(g) == 3 or g[0] == "<s>" else continuation_counts[g] for g, c in raw_counts.items() if g != ("<s>",)
    }
    vocabulary_size = sum(len(gram) == 1 for gram in counts) + 1
    count_of_counts = Counter((len(gram), count) for gram, count in counts.items())

    def compute_discount(n, count):
        y, k = count_of_counts[n, 1] / (count_of_counts[n, 1] + 2 * count_of_counts[n, 2]), min(count, 3)
        return k and k - (k + 1) * y * count_of_counts[n, k + 1] / count_of_counts[n, k]

    def compute_kneser_ney(gram):
        if not gram:
            return 1 / vocabulary_size
        siblings, gram_count = [c for g, c in counts.items() if g[:-1] == gram[:-1]], counts.get(gram, 0)
        if not siblings:
            return compute_kneser_ney(gram[1:])
        discounted_mass = sum(compute_discount(len(gram), count) for count in siblings)
        return (
            gram_count - compute_discount(len(gram), gram_count) + discounted_mass * compute_kneser_ney(gram[1:])
        ) / sum(siblings)

    ngram = estimate_ngram(text, 3)
    for sentence in generate_text(2, 10):
        words = ("<s>", *sentence, "</s>")
        expected = sum(math.log10(compute_kneser_ney(words[max(0, end - 3) : end])) for end in range(2, len(words) + 1))
        assert ngram.log10_probability(sentence) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("order", [2, 3, 5])
def test_scores_match_kenlm_on_written_file(tmp_path, order):
    kenlm = pytest.importorskip("kenlm")
    write_arpa(tmp_path / "lm.arpa.gz", estimate_ngram(generate_text(3, 400), order))
    (tmp_path / "lm.arpa").write_bytes(gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes()))
    ngram, kenlm_model = read_arpa(tmp_path / "lm.arpa.gz"), kenlm.Model(str(tmp_path / "lm.arpa"))
    held_out = [" ".join(sentence) for sentence in generate_text(4, 60, 40)]
    assert list(map(ngram.log10_probability, held_out)) == pytest.approx(list(map(kenlm_model.score, held_out)), 1e-5)
    scores = [entry for sentence in held_out for entry in kenlm_model.full_scores(sentence)]
    known_scores = [log10 for log10, _, is_oov in scores if not is_oov]
    assert len(known_scores) < len(scores)
    assert ngram.perplexity(held_out) == pytest.approx(10 ** -np.mean(known_scores), 1e-5)


def test_case_and_non_speech_tokens_do_not_split_counts():
    ngram = estimate_ngram([["Haus", "[spk]", "ja"], ["<s>", "haus", "Haus", "</s>"], []], 2, ["JA"])
    assert ngram.words == ("<s>", "</s>", "<unk>", "Haus", "ja")
    assert ngram.log10.tolist() == estimate_ngram(["haus ja", "haus haus"], 2).log10.tolist()
    with pytest.raises(InputError, match="no words"):
        estimate_ngram([[], ["[spk]"]], 3)
