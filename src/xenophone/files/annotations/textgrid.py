"""Reading and writing of Praat TextGrids, in the long and the short text format."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from praatio.utilities import errors, textgrid_io

from xenophone.files.annotations.tiers import (
    Annotations,
    Interval,
    Tier,
    TierOrigin,
    compute_label_fingerprint,
    make_names_unique,
    normalise_tier,
)
from xenophone.files.errors import InputError, format_located_message
from xenophone.files.text import read_text

_TIER_COUNT = re.compile(r"(<exists>\D*)(\d+)")
_TIER_START = re.compile(r'^(?=[ \t]*item ?\[\d+\]:?\s*class ?=|"(?:Interval|Text)Tier"[ \t]*$)', re.MULTILINE)
_ITEM_COUNT = re.compile(r'Tier"[^"]*"(?:[^"]|"")*+"(?:.*\n+){3}\D*(\d+)')
_SHORT_FORM_BLOCK = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|[-+.\deE]++)\s*+)*+')
_IN_LABEL = re.compile(r"((?:item|intervals|points) ?)\[(?!\d*\]:?[ \t]*$)", re.MULTILINE)
_EXPONENT = re.compile(r"^([ \t]*(?:xmin|xmax|number|time) ?= ?)([\d.]+e[-+]?\d+)", re.MULTILINE | re.IGNORECASE)
_TOKEN = re.compile(r'"(?:[^"]++|"")*+"\S?|(?<![^\s=])(?:!.*|<\w+>|[-+]?\d[-+.,\deE]*+)')

# Praat preserves only tiers, labels and times. So the aligner's tiers store their fingerprint as a stamp in
# insignificant digits of their times: the five below 10 microseconds, of which the first two are fixed.
_STAMP_UNIT_SECONDS = 1e-10
_STAMP_RANGE = range(7000, 8000)


def read_textgrid(path: Path, encoding: str) -> Annotations:
    """Read a TextGrid.

    Args:
        path: The file, in the long or the short text format.
        encoding: Its character encoding, which a byte-order mark overrides.

    Returns:
        The interval tiers. Point tiers are omitted.

    Raises:
        InputError: If the file is malformed or starts before 0 s.
    """
    return Annotations([tier for tier in _parse_textgrid(path, _read_normalised_text(path, encoding))[1] if tier])


def format_textgrid(
    tiers: Sequence[Tier], seconds: float, text_format: Any = "long_textgrid", start_seconds: float = 0
) -> str:
    """Format tiers as a TextGrid.

    Args:
        tiers: The tiers. Those of the aligner are stamped with their fingerprints.
        seconds: The end time of the grid.
        text_format: "long_textgrid" or "short_textgrid".
        start_seconds: The start time of the grid.

    Returns:
        The text of the file.
    """
    entries = [
        {"class": "IntervalTier", "name": tier.name, "xmin": start_seconds, "xmax": seconds, "entries": tier.intervals}
        for tier in (
            _apply_stamp(normalise_tier(tier, start_seconds, seconds), start_seconds, seconds) for tier in tiers
        )
    ]
    return textgrid_io.getTextgridAsStr({"xmin": start_seconds, "xmax": seconds, "tiers": entries}, text_format, True)


def add_tiers(base_path: Path, encoding: str, tiers: Sequence[Tier], seconds: float) -> str:
    """Add tiers to a user's TextGrid, replacing the aligner's earlier tiers.

    The user's tiers are copied as text, since praatio would trim their labels and reject duplicate names.

    Args:
        base_path: The user's TextGrid, which is not modified.
        encoding: Its character encoding.
        tiers: The tiers to add. One whose name is in use gets the suffix "(aligned)".
        seconds: The duration of the recording, used if the grid's end time is 0.

    Returns:
        The text of the new file, in the format of base_path.

    Raises:
        InputError: If base_path is malformed.
    """
    text = _read_normalised_text(base_path, encoding)
    (start_seconds, end_seconds), existing_tiers = _parse_textgrid(base_path, text)
    header, *blocks = _TIER_START.split(text.rstrip() + "\n")
    user_blocks = [
        (block, t) for block, t in zip(blocks, existing_tiers, strict=True) if not t or t.origin is TierOrigin.USER
    ]
    new_tiers = make_names_unique(tiers, (tier.name for _, tier in user_blocks if tier), "aligned")
    text_format = "short_textgrid" if blocks and blocks[0].startswith('"') else "long_textgrid"
    new_header, *new_blocks = _TIER_START.split(
        format_textgrid(new_tiers, end_seconds or seconds, text_format, start_seconds)
    )
    blocks = [block for block, _ in user_blocks] + new_blocks
    numbered_blocks = (re.sub(r"^(\s*item ?\[)\d+", rf"\g<1>{number}", block) for number, block in enumerate(blocks, 1))
    return _TIER_COUNT.sub(rf"\g<1>{len(blocks)}", header if existing_tiers else new_header, 1) + "".join(
        numbered_blocks
    )


def _read_normalised_text(path: Path, encoding: str) -> str:
    """Read the file, converted to the short form if it has `!` comments or decimal commas, which praatio rejects."""
    text = read_text(path, encoding, compose=False)
    tokens = _TOKEN.findall(text)
    is_standard = not any(token[0] == "!" or (token[0] != '"' and "," in token) for token in tokens)
    has_undoubled_quote = any(token[0] == '"' != token[-1] for token in tokens)
    if is_standard or has_undoubled_quote:
        return text
    values = [token if token[0] == '"' else token.replace(",", ".") for token in tokens if token[0] != "!"]
    header = "".join(f"{key} = {value}\n" for key, value in zip(("File type", "Object class"), values, strict=False))
    return "\n".join([header, *values[2:], ""])


def _parse_textgrid(path: Path, text: str) -> tuple[tuple[float, float], list[Tier | None]]:
    """Return the grid's start and end times, and its tiers with None for each point tier."""
    try:
        # praatio rejects exponents and old Praat's `time`, splits labels at `item [`, and accepts truncated files.
        text = _EXPONENT.sub(lambda match: f"{match[1]}{float(match[2]):.20f}", text.strip()) + "\n"
        text = _IN_LABEL.sub("\\1\0", re.sub(r"^([ \t]*)time =", r"\1number =", text, flags=re.MULTILINE))
        header, *blocks = _TIER_START.split(text)
        if '"TextGrid"' not in header or int(_TIER_COUNT.findall(header)[0][1]) != len(blocks):
            raise ValueError
        if any(block.startswith('"') and not _SHORT_FORM_BLOCK.fullmatch(block) for block in blocks):
            raise ValueError  # praatio would truncate a label at an undoubled quote
        grid = textgrid_io.parseTextgridStr(text, includeEmptyIntervals=True)
        if [len(tier["entries"]) for tier in grid["tiers"]] != [int(_ITEM_COUNT.findall(b)[0]) for b in blocks]:
            raise ValueError
        if grid["xmin"] < 0:
            raise InputError(
                format_located_message(
                    path, None, "it starts before 0 s. In Praat, shift its times to the recording's."
                )
            )
        tiers = [_parse_tier(tier) if tier["class"] == "IntervalTier" else None for tier in grid["tiers"]]
    except ValueError, IndexError, errors.PraatioException:
        raise InputError(
            format_located_message(path, None, "not a whole TextGrid. Save it from Praat as a text file.")
        ) from None
    return (grid["xmin"], grid["xmax"]), tiers


def _parse_tier(tier: dict[str, Any]) -> Tier:
    labelled = (entry for entry in tier["entries"] if entry[2].strip())
    intervals = [Interval(float(start), float(end), text.replace("\0", "[")) for start, end, text in labelled]
    if not all(0 <= interval.start <= interval.end < math.inf for interval in intervals):
        raise ValueError
    boundary_stamps = [round(float(entry[0]) / _STAMP_UNIT_SECONDS) % 100_000 for entry in tier["entries"][1:]]
    stamp, count = Counter(boundary_stamps).most_common(1)[0] if boundary_stamps else (0, 0)
    origin = TierOrigin.USER
    if stamp in _STAMP_RANGE and count >= max(2, len(boundary_stamps) / 4) and re.search("words|phones", tier["name"]):
        origin = TierOrigin.ALIGNED if stamp == _compute_stamp(intervals) else TierOrigin.CORRECTED
    return Tier(tier["name"].strip(), intervals, origin=origin)


def _compute_stamp(intervals: Sequence[Interval], origin: TierOrigin = TierOrigin.ALIGNED) -> int:
    return _STAMP_RANGE[compute_label_fingerprint(intervals, origin) % len(_STAMP_RANGE)]


def _apply_stamp(tier: Tier, start_seconds: float, end_seconds: float) -> Tier:
    """Encode an aligner tier's fingerprint in its inner boundaries. A user's tier is returned unchanged."""
    if tier.origin is TierOrigin.USER:
        return tier
    shift = _compute_stamp(tier.intervals, tier.origin) * _STAMP_UNIT_SECONDS

    def stamp_time(time: float) -> float:
        return time if time in (start_seconds, end_seconds) else round(round(time, 5) + shift, 10)

    return replace(
        tier, intervals=[Interval(stamp_time(start), stamp_time(end), text) for start, end, text in tier.intervals]
    )
