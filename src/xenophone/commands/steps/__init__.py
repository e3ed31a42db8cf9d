"""The command lines that several steps share."""
