"""Decision trees that tie states."""
