"""Lexicons, n-grams and grammars."""
