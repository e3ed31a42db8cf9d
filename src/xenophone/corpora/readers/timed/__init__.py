"""Converts tiers of timed text to utterances: selects the speech tiers, and finds their speakers and channels."""
