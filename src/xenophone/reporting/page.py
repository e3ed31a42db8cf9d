"""Writes report.html, a self-contained file without scripts."""

import base64
import io
import math
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2

from xenophone.files.atomic import write_text
from xenophone.files.audio import AudioError, AudioSource, read_audio, read_rate_and_duration
from xenophone.reporting.analysis import SetAnalysis, WorstUtterance
from xenophone.reporting.contents import METHOD_NOTE, ReportContents
from xenophone.reporting.figures import render_svg
from xenophone.reporting.sections import HeatMap
from xenophone.scoring.error_rates import SymbolAlignment

MAX_WORST_PER_SET = 10  # utterances
MAX_WORST_PER_PAGE = 100  # utterances
MAX_ALIGNED_PAIRS = 60  # of a reference word and a hypothesis word, per utterance
MAX_CLIP_SECONDS = 15
MAX_AUDIO_BYTES = 4_000_000  # of all clips on the page, after base64 encoding
_CLIP_RATE_HZ = 16000


@dataclass
class AudioClip:
    """An utterance's audio, embedded in the page."""

    data_uri: str = ""  # empty if there is no audio
    note: str = ""  # why the audio is missing or truncated


def _build_data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _encode_clip(source: AudioSource) -> AudioClip:
    """Encode audio as MP3, which every browser plays and which, unlike Ogg, has no random serial number."""
    import soundfile

    try:
        is_long = read_rate_and_duration(source)[1] > MAX_CLIP_SECONDS
        excerpt = replace(source, end=source.start + MAX_CLIP_SECONDS) if is_long else source
        samples, rate = read_audio(excerpt, _CLIP_RATE_HZ)
    except AudioError:
        return AudioClip(note="The recording cannot be read.")
    encoded = io.BytesIO()
    soundfile.write(encoded, samples, rate, format="MP3")
    note = f"First {MAX_CLIP_SECONDS} s." if is_long else ""
    return AudioClip(_build_data_uri("audio/mpeg", encoded.getvalue()), note)


def _list_worst_with_clips(
    analysis: SetAnalysis, set_count: int, includes_audio: bool
) -> list[tuple[WorstUtterance, AudioClip]]:
    """Return a test set's worst utterances with their clips. MAX_AUDIO_BYTES is divided equally among the sets."""
    remaining_bytes = MAX_AUDIO_BYTES // set_count
    entries = []
    for worst in analysis.find_worst_utterances(max(1, min(MAX_WORST_PER_SET, MAX_WORST_PER_PAGE // set_count))):
        clip = (
            _encode_clip(worst.utterance.audio)
            if includes_audio and worst.utterance and remaining_bytes > 0
            else AudioClip()
        )
        remaining_bytes -= len(clip.data_uri)
        entries.append(
            (worst, clip if remaining_bytes > 0 else AudioClip(note="The page's size limit allows no more audio."))
        )
    return entries


def _truncate_alignment(alignment: SymbolAlignment) -> SymbolAlignment:
    """Cut a long alignment to MAX_ALIGNED_PAIRS, starting just before its first error."""
    if len(alignment) <= MAX_ALIGNED_PAIRS:
        return alignment
    start = max(
        0, next((index for index, (reference, hypothesis) in enumerate(alignment) if reference != hypothesis), 0) - 5
    )
    ellipsis: SymbolAlignment = [("…", "…")]
    return (
        ellipsis * (start > 0)
        + alignment[start : start + MAX_ALIGNED_PAIRS]
        + ellipsis * (start + MAX_ALIGNED_PAIRS < len(alignment))
    )


def _compute_opacities(heat_map: HeatMap) -> list[list[float]]:
    """Return the opacity of each cell, at most 0.6 so that black text stays legible."""
    rows = [[value if value is not None and math.isfinite(value) else None for value in r] for r in heat_map.values]
    finite_values = [value for row in rows for value in row if value is not None] or [0]
    min_value, value_range = min(finite_values), max(finite_values) - min(finite_values) or 1
    return [
        [0 if value is None else round(0.05 + 0.55 * (value - min_value) / value_range, 2) for value in r] for r in rows
    ]


def write_page(path: Path, contents: ReportContents, includes_audio: bool) -> None:
    """Write the HTML report.

    Args:
        path: The output file.
        contents: The report.
        includes_audio: Whether to embed the audio of the worst utterances.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "type_name": lambda section: type(section).__name__,
        "svg_uri": lambda section: (svg := render_svg(section)) and _build_data_uri("image/svg+xml", svg.encode()),
        "opacities": _compute_opacities,
        "truncate_alignment": _truncate_alignment,
        "worst_with_clips": lambda analysis: _list_worst_with_clips(
            analysis, len(contents.set_analyses), includes_audio
        ),
    }
    write_text(path, environment.get_template("page.html.jinja").render(report=contents, method=METHOD_NOTE))
