"""Porting of models to a new language."""
