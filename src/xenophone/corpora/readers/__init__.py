"""A module per corpus format. Each has `read_utterances(path, context)`, which yields unnormalised utterances."""
