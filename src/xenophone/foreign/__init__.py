"""Foreign words in a native recogniser."""
