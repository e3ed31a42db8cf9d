"""Timed transcripts in Praat, ELAN and subtitle formats, with one format-independent representation."""
