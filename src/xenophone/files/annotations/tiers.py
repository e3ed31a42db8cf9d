"""The format-independent representation of annotations: tiers of timed intervals."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

ROUNDING_TOLERANCE_SECONDS = 1e-3  # the gap or overlap that rounding can cause between adjacent intervals


class Interval(NamedTuple):
    """A labelled time range."""

    start: float  # seconds from the start of the recording
    end: float  # seconds
    text: str


class TierOrigin(Enum):
    """Who created a tier, and whether it was edited since."""

    USER = auto()
    ALIGNED = auto()  # the aligner added the tier, and its labels are unchanged
    CORRECTED = auto()  # the aligner added it, and someone has changed its labels


@dataclass(frozen=True)
class Tier:
    """A named sequence of labelled intervals."""

    name: str
    intervals: list[Interval]  # only those with text
    speaker: str = ""
    linguistic_type: str = ""  # ELAN's linguistic type
    parent: str = ""  # the ELAN tier that it depends on
    channel: int | None = None  # from 0
    origin: TierOrigin = TierOrigin.USER
    has_controlled_vocabulary: bool = False
    # For an ELAN tier of symbolic subdivisions, whose times are interpolated: its labels joined per timed ancestor.
    joined_intervals: tuple[Interval, ...] = ()
    error: str = ""  # why the times are unreliable; a reader that selects the tier must raise it


class Annotations(NamedTuple):
    """The content of an annotation file."""

    tiers: list[Tier]
    media: tuple[Path, ...] = ()  # candidate paths of the linked recording, in order of likelihood


def compute_label_fingerprint(intervals: Iterable[Interval], origin: TierOrigin = TierOrigin.ALIGNED) -> int:
    """Compute the checksum that is stored with an aligner tier, to detect later corrections of its labels.

    Args:
        intervals: The tier's intervals. Times and differences in whitespace are ignored.
        origin: CORRECTED offsets the checksum, so that the tier is still read as corrected.

    Returns:
        The checksum.
    """
    labels = "\n".join(" ".join(interval.text.split()) for interval in intervals if interval.text.strip())
    return zlib.crc32(labels.encode(errors="replace")) + (origin is TierOrigin.CORRECTED)


def normalise_tier(tier: Tier, start_seconds: float, end_seconds: float) -> Tier:
    """Sort a tier's intervals, clip them to a time range, and remove overlaps.

    Gaps shorter than ROUNDING_TOLERANCE_SECONDS are closed. Intervals that are shorter, or have no text, are dropped.

    Args:
        tier: The tier.
        start_seconds: The start of the range.
        end_seconds: The end of the range.

    Returns:
        A copy of tier with the new intervals.
    """
    intervals, previous_end = [], start_seconds
    for start, end, text in sorted(tier.intervals, key=lambda interval: interval.start):
        start = previous_end if start < previous_end + ROUNDING_TOLERANCE_SECONDS else float(start)
        end = end_seconds if end > end_seconds - ROUNDING_TOLERANCE_SECONDS else float(end)
        if end - start >= ROUNDING_TOLERANCE_SECONDS and text.strip():
            intervals.append(Interval(start, previous_end := end, text))
    return replace(tier, intervals=intervals)


def make_names_unique(tiers: Iterable[Tier], reserved_names: Iterable[str], label: str = "") -> list[Tier]:
    """Rename tiers whose names are already in use.

    Args:
        tiers: The tiers to name.
        reserved_names: The names of other tiers in the file.
        label: Appended in parentheses to a name in use. A number is added if label is empty or that name is in use too.

    Returns:
        Copies of tiers with unique names.
    """
    used_names, renamed_tiers = set(reserved_names), []
    for tier in tiers:
        name, number = tier.name, 1
        while name in used_names:
            name = f"{tier.name} ({label if label and number == 1 else f'{label} {number + 1}'.strip()})"
            number += 1
        used_names.add(name)
        renamed_tiers.append(replace(tier, name=name))
    return renamed_tiers
