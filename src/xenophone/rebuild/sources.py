"""Identities of the inputs that an output was made from. Only digests are stored, since users distribute outputs."""

import heapq
import os
from collections.abc import Sequence

from xenophone.files.paths import make_relative_path
from xenophone.rebuild.digests import DigestCache, compute_text_digest

Identity = list[str]  # digests, any one of which identifies an input
Source = list[Identity]

RECORDING_SAMPLE_SIZE = 16  # the recordings of an input that are compared, selected by the digests of their names


def identify_input(
    path: str, files: Sequence[str], output_directory: str, digests: DigestCache, referenced_audio: Sequence[str] = ()
) -> Identity:
    """Identify an input by its content and by its location, so that it may be edited or moved.

    A recorder's memory card reuses its paths, so a location that holds recordings identifies the input only while it
    holds one of the same recordings.

    Args:
        path: The absolute path of the input file or directory.
        files: The files that make up the input.
        output_directory: The directory with which the input may move.
        digests: The cache of file digests.
        referenced_audio: The recordings that the input's wav.scp refers to.

    Returns:
        The digests of the content, of the absolute path and of the path relative to output_directory. Each path is
        combined with the content of each sampled recording, if there are any.
    """
    from xenophone.files.audio import AUDIO_SUFFIXES

    locations = [path, make_relative_path(path, output_directory)]
    recordings = (file for file in [*files, *referenced_audio] if os.path.splitext(file)[1].lower() in AUDIO_SUFFIXES)
    sample = heapq.nsmallest(RECORDING_SAMPLE_SIZE, recordings, lambda f: compute_text_digest(os.path.basename(f)))
    if recording_digests := [digests.get_file_digest(file, False) for file in sample]:
        locations = [f"{location} {digest}" for location in locations for digest in recording_digests]
    return [digests.get_content_digest(files), *map(compute_text_digest, locations)]


def identify_recording(location: str, selection: str, digests: DigestCache) -> Identity:
    """Identify a recording by its content alone, since a recorder's memory card reuses its paths.

    Args:
        location: The recording's path. If no such file exists, this text is used as the content.
        selection: The channel or stream that is read, or an empty string for the whole recording.
        digests: The cache of file digests.

    Returns:
        An identity of one digest.
    """
    content = digests.get_file_digest(location) if os.path.exists(location) else location
    return [compute_text_digest(f"{content} {selection}")]


def is_same_source(previous: Source, current: Source) -> bool:
    """Return whether every input of an earlier run is still an input of the current run.

    Args:
        previous: The earlier run's input identities.
        current: The current run's input identities, which may be more.
    """
    current_digests = {digest for identity in current for digest in identity}
    return not any(map(current_digests.isdisjoint, previous))
