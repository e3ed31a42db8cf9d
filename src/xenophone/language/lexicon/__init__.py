"""Lexicons and lang directories."""
