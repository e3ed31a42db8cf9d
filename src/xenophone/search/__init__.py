"""Search graphs, Viterbi beam search and the forward-backward algorithm."""
