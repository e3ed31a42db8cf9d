"""Segments, voice activity detection and endpointing."""
