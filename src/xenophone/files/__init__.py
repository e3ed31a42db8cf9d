"""Text and audio input, atomic writes, and the exception for invalid input."""
