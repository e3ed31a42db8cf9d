from xenophone.language.noise_tokens import NOISE_TOKEN, add_noise_loops
from xenophone.language.wordgraph import word_list


def test_noise_loops_are_only_at_start_and_final_states():
    graph = add_noise_loops(word_list(["good day", "thanks"]))
    noise_mask = graph.word == graph.words.index(NOISE_TOKEN)
    assert graph.source[noise_mask].tolist() == graph.target[noise_mask].tolist() == [0, 1]
    assert graph.cost[~noise_mask].tolist() == [0, 0, 0]
