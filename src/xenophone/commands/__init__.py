"""The `xenophone` command, and the command-line code that it shares with the steps."""
