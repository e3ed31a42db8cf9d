"""Synthetic corpora: prompts, speakers, recordings and output formats."""
