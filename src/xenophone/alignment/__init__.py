"""Forced alignment of imperfect transcripts, with times for words and phones."""
