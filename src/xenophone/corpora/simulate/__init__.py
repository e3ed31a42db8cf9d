"""Derived data directories: other channels, other speeds, and strings from isolated words."""
