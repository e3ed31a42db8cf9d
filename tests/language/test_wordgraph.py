import numpy as np
import pytest
from language.graph_paths import assert_graph_invariants, compute_probability, list_arcs

from xenophone.files.errors import InputError
from xenophone.language.wordgraph import (
    read_word_graph,
    read_word_list,
    word_list,
    word_loop,
    write_word_graph,
)


def test_word_list_accepts_one_phrase():
    graph = word_list(["New York", "New", "New York City", "Bonn", "Bonn"])
    assert_graph_invariants(graph)
    assert [compute_probability(graph, s) for s in ("New", "New York City", "Bonn")] == pytest.approx([0.25] * 3)
    assert [compute_probability(graph, s) for s in ("", "York", "Bonn Bonn")] == [0, 0, 0]


def test_word_loop_accepts_one_or_more_words():
    graph = word_loop(["a", "b", "{tag}"])
    assert_graph_invariants(graph)
    assert compute_probability(graph, "a b a") == pytest.approx(1 / 8)
    assert compute_probability(graph, "") == 0


def test_word_list_records_origin_lines(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes("\ufeffja\r\n\r\nfu\u0308r\u00a0 dich".encode())
    assert read_word_list(path) == ["ja", "für dich"]
    assert word_list(read_word_list(path)).origins["dich"] == f"{path}:3"
    path.write_text("\n")
    with pytest.raises(InputError, match="empty"):
        read_word_list(path)


def test_graph_file_round_trips(tmp_path):
    graph = word_loop(["für dich", "x"])
    write_word_graph(tmp_path / "a.npz", graph)
    loaded_graph = read_word_graph(tmp_path / "a.npz")
    assert (list_arcs(loaded_graph), loaded_graph.final.tolist()) == (list_arcs(graph), graph.final.tolist())
    write_word_graph(tmp_path / "b.npz", loaded_graph)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_damaged_and_pickled_files_are_rejected(tmp_path):
    path = tmp_path / "a.npz"
    write_word_graph(path, word_loop(["x"]))
    arrays = dict(np.load(path))
    for change in ({"target": arrays["target"] + 9}, {"words": np.array([object()])}):
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match="damaged"):
            read_word_graph(path)
