"""Defaults for the steps' help texts, separate from the kernel modules, which are slow to import."""

ALIGNMENT_BEAM = 16.0
