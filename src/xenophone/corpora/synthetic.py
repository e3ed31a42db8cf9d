"""The marker file that labels generated speech, and anything made from it, as synthetic."""

from pathlib import Path

from xenophone.files.atomic import remove_output, write_text

SYNTHETIC_MARKER_FILE = "synthetic"


def is_synthetic(directory: Path) -> bool:
    """Check for the marker file.

    Args:
        directory: A data directory or a corpus.

    Returns:
        Whether its speech is labelled as generated.
    """
    return (directory / SYNTHETIC_MARKER_FILE).is_file()


def set_synthetic_marker(directory: Path, synthetic: bool = True) -> None:
    """Write or remove the marker file.

    Args:
        directory: A data directory or a corpus.
        synthetic: Whether its speech is generated.
    """
    if synthetic:
        write_text(directory / SYNTHETIC_MARKER_FILE, "This speech was generated with eSpeak NG. No person spoke it.\n")
    elif is_synthetic(directory):
        remove_output(directory / SYNTHETIC_MARKER_FILE)
