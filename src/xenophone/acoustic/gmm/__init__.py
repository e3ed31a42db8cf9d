"""Gaussian mixtures: their scores, statistics and transforms."""
