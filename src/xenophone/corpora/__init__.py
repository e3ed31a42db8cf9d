"""Data directories, corpus readers and generated corpora."""
