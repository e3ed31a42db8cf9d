"""Cache the features of searched recordings in a directory that the user names, since encoding dominates a search."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from xenophone.components import pack_component
from xenophone.corpora.feature_extraction import UtteranceFeatures
from xenophone.features.frontend import FrontEnd
from xenophone.files.archive import open_array_archive, pack_arrays
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError, format_located_message
from xenophone.recognition.chunks import AnalysedSegment, RecordingChunk, analyse_chunk
from xenophone.segmentation.segment import Segment


def prepare_cache(cache_directory: Path | None) -> None:
    """Create the cache directory, readable only by its owner, and delete the features that release 0.2.0 cached.

    Args:
        cache_directory: The directory to create, or None for no cache.

    Raises:
        InputError: If cache_directory cannot be created.
    """
    from platformdirs import user_cache_path

    shutil.rmtree(user_cache_path("xenophone") / "frames", ignore_errors=True)
    try:
        if cache_directory:
            cache_directory.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        message = f"cannot create the cache directory: {error.strerror}. Name another directory."
        raise InputError(format_located_message(str(cache_directory), None, message)) from None


def compute_frontend_digest(frontend: FrontEnd) -> str:
    """Hash a front end and the package version, for use in cache keys.

    Args:
        frontend: Its settings and arrays are hashed.

    Returns:
        The SHA-256 digest in hexadecimal.
    """
    from xenophone import __version__

    return hashlib.sha256(__version__.encode() + pack_arrays(*pack_component(frontend))).hexdigest()


def analyse_chunk_with_cache(
    frontend: FrontEnd, digest: str, chunk: RecordingChunk, cache_directory: Path | None = None
) -> list[AnalysedSegment]:
    """Return the result of `analyse_chunk` rounded to half precision, from the cache if possible.

    Args:
        frontend: Computes the features.
        digest: From compute_frontend_digest(frontend).
        chunk: From plan_tasks. Only chunks of regular files are cached.
        cache_directory: Where entries are read and written; None stores nothing.

    Returns:
        The segments with their features, or one with an `error_message` if the chunk cannot be read.
    """
    audio, path = chunk.audio, None
    if cache_directory and isinstance(audio, AudioSource) and os.path.isfile(audio.location):  # noqa: PTH113
        status = Path(audio.location).stat()
        key = (digest, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        name = hashlib.sha256(repr((key, replace(audio, location=""))).encode()).hexdigest()
        path = cache_directory / f"{name}.npz"
        with suppress(InputError, OSError), open_array_archive(path) as (header, arrays):
            return [
                _round_to_half_precision(
                    frontend,
                    Segment(start, end, speaker=speaker, channel=channel, recording=chunk.recording),
                    UtteranceFeatures(arrays[str(index)], np.empty(0), is_narrowband=is_narrowband),
                )
                for index, (start, end, speaker, channel, is_narrowband) in enumerate(header["segments"])
            ]
    analysed = analyse_chunk(frontend, chunk)
    if any(analysis.error_message for _, analysis in analysed):
        return analysed
    if path:
        header = {
            "segments": [(s.start, s.end, s.speaker, s.channel, analysis.is_narrowband) for s, analysis in analysed]
        }
        frames = {str(index): analysis.frames.astype(np.float16) for index, (_, analysis) in enumerate(analysed)}
        # Two searches may write the same entry at once, so each uses a unique temporary file.
        with suppress(OSError):
            with NamedTemporaryFile(dir=path.parent, delete=False) as file:
                file.write(pack_arrays(header, frames))
            Path(file.name).replace(path)  # Windows renames only a closed file
    return [_round_to_half_precision(frontend, *entry) for entry in analysed]


def _round_to_half_precision(frontend: FrontEnd, segment: Segment, analysis: UtteranceFeatures) -> AnalysedSegment:
    frames = analysis.frames.astype(np.float16).astype(np.float32)
    return AnalysedSegment(
        segment, replace(analysis, frames=frames, frame_sums=frontend.compute_mean_statistics(frames))
    )
