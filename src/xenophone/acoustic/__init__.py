"""Acoustic models, their interface to the search, and the model directory."""
