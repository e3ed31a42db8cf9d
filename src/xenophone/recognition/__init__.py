"""Speech recognition of files, data directories and streams."""
