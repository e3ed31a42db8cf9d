"""The printed and written output of the commands."""
