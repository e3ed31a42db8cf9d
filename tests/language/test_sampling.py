from collections import Counter

import pytest

from xenophone.language.jsgf import read_jsgf
from xenophone.language.sampling import sample_sentences


def test_samples_follow_weights_and_omit_tags(tmp_path):
    path = tmp_path / "lamp.gram"
    path.write_text("#JSGF V1.0;\ngrammar lamp;\npublic <c> = /3/ lamp on {on} | /1/ off;\n")
    graph = read_jsgf(path)
    counts = Counter(sample_sentences(graph, 2000, seed=1))
    assert set(counts) == {("lamp", "on"), ("off",)}
    assert counts["off",] == pytest.approx(500, abs=60)
    assert sample_sentences(graph, 20, "a") == sample_sentences(graph, 20, "a") != sample_sentences(graph, 20, "b")
