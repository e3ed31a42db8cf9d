"""Reading and writing of annotation files, in the format of their suffix."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from xenophone.files.annotations.tiers import Annotations, Tier, TierOrigin, make_names_unique
from xenophone.files.atomic import write_text
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import validate_file_size

# Limit: megabytes of an annotation file.
MAX_ANNOTATION_MEGABYTES = 128  # twelve hours of words and phones are less than half of it
# Limit: tiers of an annotation file.
MAX_TIERS = 500
TIERED_SUFFIXES = (".textgrid", ".eaf")  # the formats in which users name tiers
READERS = {  # module and function, imported when needed
    ".eaf": ("elan", "read_eaf"),
    ".textgrid": ("textgrid", "read_textgrid"),
    ".json": ("listings", "read_json"),
    ".vtt": ("subtitles", "read_subtitles"),
    ".srt": ("subtitles", "read_subtitles"),
    ".ctm": ("listings", "read_ctm"),
}


def read_annotations(path: Path, encoding: str = "utf-8", media: Path | None = None) -> Annotations:
    """Read an annotation file in the format of its suffix.

    Args:
        path: The annotation file.
        encoding: Its character encoding, unless the file declares one.
        media: The recording that times refer to. An ELAN file has a time offset for each linked recording.

    Returns:
        The tiers, and the candidate paths of the recording.

    Raises:
        InputError: If the file is malformed, too large or of an unknown format.
    """
    if path.suffix.lower() not in READERS:
        raise InputError(
            format_located_message(path, None, f"not an annotation file. Use one of {', '.join(READERS)}.")
        )
    validate_file_size(path, MAX_ANNOTATION_MEGABYTES)
    module, function = READERS[path.suffix.lower()]
    arguments = (path, encoding, media) if module == "elan" else (path, encoding)
    annotations: Annotations = getattr(import_module(f"{__package__}.{module}"), function)(*arguments)
    if len(annotations.tiers) > MAX_TIERS:
        raise InputError(format_located_message(path, None, f"more than {MAX_TIERS} tiers or speakers. Divide it."))
    return annotations


def write_annotations(path: Path, tiers: Sequence[Tier], seconds: float, media: Path) -> None:
    """Write a new annotation file.

    Args:
        path: The output file, with the suffix .TextGrid, .eaf, .srt or .vtt.
        tiers: The tiers to write.
        seconds: The duration of the recording.
        media: The recording, which an ELAN file links to.
    """
    match path.suffix.lower():
        case ".textgrid":
            from xenophone.files.annotations import textgrid

            write_text(path, textgrid.format_textgrid(tiers, seconds))
        case ".eaf":
            from xenophone.files.annotations import elan

            write_text(path, elan.format_eaf(tiers, seconds, media, path))
        case suffix:
            from xenophone.files.annotations import subtitles

            write_text(path, subtitles.format_subtitles(tiers, suffix[1:]))


def write_alignment(
    path: Path, tiers: Sequence[Tier], seconds: float, media: Path, base: Path | None = None, encoding: str = "utf-8"
) -> None:
    """Write the user's tiers followed by the aligner's, which replace any that the aligner added before.

    Args:
        path: The output file, with the suffix .TextGrid or .eaf.
        tiers: The aligner's tiers.
        seconds: The duration of the recording.
        media: The recording that times refer to.
        base: The transcript file. If it is a TextGrid or an ELAN file, the user's tiers are copied from it.
        encoding: The character encoding of base.

    Raises:
        InputError: If base is malformed.
    """
    from xenophone.files.annotations import elan, textgrid

    existing_tiers = (
        read_annotations(base, encoding, media).tiers if base and base.suffix.lower() in TIERED_SUFFIXES else []
    )
    # An aligner tier that the user corrected keeps its precedence over the user's tiers when it is aligned again.
    corrected_names = {tier.name for tier in existing_tiers if tier.origin is TierOrigin.CORRECTED}
    new_tiers = [
        replace(t, origin=TierOrigin.CORRECTED if t.name in corrected_names else TierOrigin.ALIGNED) for t in tiers
    ]
    if not base or base.suffix.lower() != path.suffix.lower():
        user_tiers = [tier for tier in existing_tiers if tier.origin is TierOrigin.USER]
        write_annotations(
            path,
            user_tiers + make_names_unique(new_tiers, (tier.name for tier in user_tiers), "aligned"),
            seconds,
            media,
        )
    elif base.suffix.lower() == ".eaf":
        write_text(path, elan.add_tiers(base, existing_tiers, new_tiers, seconds, media, path))
    else:
        write_text(path, textgrid.add_tiers(base, encoding, new_tiers, seconds))
