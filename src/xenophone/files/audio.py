"""Audio input as float32 samples, with the reason for any failure.

libsndfile reads WAV, FLAC, MP3, Ogg, Opus, AIFF and SPHERE, and FFmpeg's libraries read M4A, AAC, WMA, AMR and the
audio of videos. SPHERE files of μ-law samples compressed with Shorten need the program sph2pipe. Concatenated files are
read in full, and several audio streams count as further channels. Audio beyond full scale is scaled down.

All decodable audio is used, and a warning gives the length of what is missing. Gaps and damaged packets become silence.
In a corpus, a file that is truncated by more than half a second is skipped, since its transcript would not match.
"""

import gzip
import logging
import math
import shutil
import subprocess
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from xenophone.files.atomic import replace_file
from xenophone.files.audio_bytes import AudioBytes, split_concatenated_files
from xenophone.files.errors import InputError, format_located_message

if TYPE_CHECKING:
    from xenophone.arrays import Floats
    from xenophone.files.audio_readers import AudioReader

logger = logging.getLogger(__name__)

AUDIO_SUFFIXES = (  # in order of preference among files with the same stem: lossless first, video last
    *(".wav", ".flac", ".sph", ".nis", ".aiff", ".aif", ".aifc", ".au", ".caf", ".w64", ".rf64", ".bwf", ".wv", ".ape"),
    *(".opus", ".ogg", ".oga", ".mp3", ".m4a", ".m4b", ".aac", ".wma", ".mka", ".weba", ".ac3", ".mp2", ".amr", ".gsm"),
    *(
        ".webm",
        ".mp4",
        ".m4v",
        ".mov",
        ".mkv",
        ".3gp",
        ".3gpp",
        ".avi",
        ".wmv",
        ".mpg",
        ".mpeg",
        ".mts",
        ".m2ts",
        ".vob",
        ".ogv",
        ".flv",
    ),
    *(".wave", ".snd", ".shn", ".spx", ".mpga", ".m4r", ".3ga", ".awb", ".asf", ".3g2", ".f4v", ".qt", ".m2t", ".ts"),
    *(".dss", ".ds2", ".dvf", ".msv", ".mxf", ".dv"),  # not decoded, but reported and not passed over in a directory
)
# Limit: minimum seconds of a recording or segment.
MIN_AUDIO_SECONDS = 0.025  # one analysis window
# Limit: seconds of a recording or segment.
MAX_AUDIO_SECONDS = 12 * 3600
# Limit: seconds by which a segment may exceed its recording's end.
MAX_OVERSHOOT_SECONDS = 0.5  # as in Kaldi
_MAX_MISSING_FRACTION = 0.25  # of a short file, where MAX_OVERSHOOT could be a word
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class AudioError(InputError):
    """A recording cannot be read or used."""


class RawFormat(NamedTuple):
    """The format of a headerless audio file.

    Attributes:
        coding: A soundfile subtype.
        rate: The sample rate in Hz.
        channels: The channel count.
        big_endian: Whether samples are big-endian.
        reversed_bits: Whether the bits of each byte are in reverse order.
        gzipped: Whether the file is compressed with gzip.
    """

    coding: str = "ALAW"
    rate: int = 8000
    channels: int = 1
    big_endian: bool = False
    reversed_bits: bool = False
    gzipped: bool = False


@dataclass(frozen=True, slots=True)
class AudioSource:
    """A time range of a file. Without `channel`, read_audio mixes several channels as files.channels describes."""

    location: str  # a file path, or a shell command if is_command
    start: float = 0  # seconds
    end: float | None = None  # seconds; None is the end of the file
    channel: int | None = None  # from 0
    raw: RawFormat | None = None  # the format of a headerless file
    rate: int | None = None  # the rate in Hz that a wav.scp conversion resamples the file to
    conversion: str = field(default="", compare=False)  # that conversion's command, preserved for Kaldi
    is_command: bool = False  # `location` is a shell command that the user has allowed
    stream: int | None = None  # the audio stream of a container, from 0; None reads them all as consecutive channels
    allow_truncated: bool = False  # no transcript depends on the end of the file, so use whatever is present


class AudioHeader(NamedTuple):
    """The format and length of an AudioSource."""

    sample_rate: int  # Hz
    seconds: float  # duration of the source's time range
    channel_count: int  # of the file, whichever channel the source selects


def read_audio(source: AudioSource, rate: int | None = None) -> tuple[Floats, int]:
    """Read a source as one channel.

    Args:
        source: The file and time range.
        rate: Sample rate to convert to, in Hz; by default the file's.

    Returns:
        Samples within [-1, 1], shape (sample_count,), and their rate in Hz.

    Raises:
        AudioError: If the source cannot be read.
    """
    import numpy as np

    from xenophone.files.channels import limit_peak, to_mono

    frames, file_rate = read_channels(source)
    source_rate = source.rate or file_rate
    samples = resample_audio(np.ascontiguousarray(to_mono(frames, file_rate)), file_rate, source_rate)
    return limit_peak(resample_audio(samples, source_rate, rate or source_rate)), rate or source_rate


def read_channels(source: AudioSource) -> tuple[Floats, int]:
    """Read a source's selected channel, or all its channels, without conversion.

    Args:
        source: The file and time range.

    Returns:
        Frames, shape (frame_count, channel_count), and their rate in Hz.

    Raises:
        AudioError: If the source cannot be read.
    """
    return _use_reader(source, lambda reader: (_read_frames(source, reader), reader.sample_rate))


def resample_audio(samples: Floats, rate: float, new_rate: float) -> Floats:
    """Convert audio to another sample rate.

    Args:
        samples: Shape (sample_count,) or (sample_count, channel_count).
        rate: The current sample rate in Hz.
        new_rate: The target sample rate in Hz.

    Returns:
        The resampled audio, or samples itself if the rates are equal.
    """
    if rate == new_rate:
        return samples
    import soxr

    return soxr.resample(samples, rate, new_rate)


def read_header(source: AudioSource) -> AudioHeader:
    """Read the format and the length of a source, decoding as little as possible.

    Args:
        source: The file and time range.

    Returns:
        The header, whose duration counts only audio that is present.

    Raises:
        AudioError: If the source cannot be opened or has no audio.
    """
    return _use_reader(source, lambda reader: _get_header(source, reader))


def read_rate_and_duration(source: AudioSource) -> tuple[int, float]:
    """Read the sample rate and the duration of a source.

    Args:
        source: The file and time range.

    Returns:
        The sample rate in Hz and the duration in seconds, as in read_header.

    Raises:
        AudioError: If the source cannot be opened or has no audio.
    """
    return read_header(source)[:2]


def read_channel_count(source: AudioSource) -> int:
    """Read the channel count of a source's file.

    Args:
        source: The file and time range.

    Returns:
        The number of channels, whichever channel source selects.

    Raises:
        AudioError: If the source cannot be opened or has no audio.
    """
    return read_header(source).channel_count


def check_audio(source: AudioSource) -> tuple[int, float]:
    """Check that read_audio can read a source, decoding as little as possible.

    Args:
        source: The file and time range.

    Returns:
        The sample rate in Hz and the duration in seconds.

    Raises:
        AudioError: If the source is unreadable, is truncated, or has samples that are not finite.
    """

    def check_reader(reader: AudioReader) -> tuple[int, float]:
        header = _get_header(source, reader)
        _check_truncation(source, reader)
        if reader.has_float_samples:
            _read_frames(source, reader)
        return header[:2]

    return _use_reader(source, check_reader)


def write_audio(path: Path, samples: Floats, rate: int) -> None:
    """Write an audio file atomically.

    Args:
        path: The output file, whose suffix selects the format. WAV and FLAC are 16-bit.
        samples: Shape (sample_count,) or (sample_count, channel_count). Values are clipped to [-1, 1].
        rate: The sample rate in Hz.
    """
    import soundfile

    with replace_file(path) as partial_path:
        soundfile.write(partial_path, samples.clip(-1, 1), rate)


def _build_error(source: AudioSource, reason: str) -> AudioError:
    return AudioError(format_located_message(source.location, None, f"{reason}."))


@lru_cache(maxsize=4096)
def _warn_once(message: str, version: object) -> None:
    """Log message once for each version of a file, which is opened for each of its segments and in each pass."""
    logger.warning("%s", message)


def _use_reader[Value](source: AudioSource, action: Callable[[AudioReader], Value]) -> Value:
    """Call action with the source's reader. If libsndfile fails on damage, retry with FFmpeg, which skips it."""
    from xenophone.files.audio_readers import DecodeError

    def run_action(audio: AudioBytes, is_damaged: bool) -> Value:
        with ExitStack() as stack:
            reader = _open_reader(source, audio, stack, is_damaged)
            value = action(reader)
        is_truncated = reader.missing_seconds and not source.is_command
        for warning in (*reader.warnings, *([_describe_truncation(reader)] if is_truncated else [])):
            _warn_once(format_located_message(source.location, None, f"{warning}."), audio.version)
        return value

    try:
        if not (audio := AudioBytes.from_content(_get_content(source))).stop:
            raise _build_error(source, "the file is empty")
        try:
            return run_action(audio, is_damaged=False)
        except DecodeError:
            return run_action(audio, is_damaged=True)
    except DecodeError as error:
        raise _build_error(source, str(error)) from None
    except OSError as error:
        raise _build_error(source, f"{error.strerror or error}. Check the path") from None
    except EOFError, zlib.error:
        raise _build_error(source, "truncated or damaged gzip data") from None


def _get_content(source: AudioSource) -> Path | bytes:
    if source.is_command:
        return _read_command_output(source, "bash", "-c", source.location.rstrip().removesuffix("|"))
    if "\0" in source.location:
        raise _build_error(source, "no file can have this name")
    path = Path(source.location)
    if raw := source.raw:
        data = gzip.decompress(path.read_bytes()) if raw.gzipped else path.read_bytes()
        return data.translate(_REVERSED_BITS) if raw.reversed_bits else data
    if path.suffix.lower() == ".raw":
        raise _build_error(source, "headerless audio of unknown coding. Convert it to WAV")
    return path if path.is_file() else path.read_bytes()


def _open_reader(source: AudioSource, audio: AudioBytes, stack: ExitStack, is_damaged: bool) -> AudioReader:
    from xenophone.files.audio_readers import ConcatenatedReader, DecodeError, SndfileReader

    if raw := source.raw:
        layout = {"samplerate": raw.rate, "channels": raw.channels, "endian": "BIG" if raw.big_endian else "LITTLE"}
        return SndfileReader(audio, stack, True, format="RAW", subtype=raw.coding, **layout)
    files, has_undeclared_samples = split_concatenated_files(audio)

    def open_file(file: AudioBytes) -> AudioReader:
        ignore_length = has_undeclared_samples and file is files[-1]
        try:
            sndfile = SndfileReader(file, stack, is_whole_file=len(files) == 1)
        except DecodeError:
            sndfile = None
        if sndfile and sndfile.is_complete and not (is_damaged or ignore_length or source.stream):
            return sndfile
        header = file.read_bytes(0, 1 << 12)
        # PyAV cannot decode Shorten-compressed μ-law, which most SPHERE corpora of telephone speech use.
        if b"ulaw,embedded-shorten" in header and shutil.which("sph2pipe"):
            wav = _read_command_output(source, "sph2pipe", "-f", "wav", "-p", str(Path(source.location).absolute()))
            return SndfileReader(AudioBytes.from_content(wav), stack)
        from xenophone.files.containers import ContainerReader

        try:
            reader = ContainerReader(file, source.stream, ignore_length)
        except DecodeError:
            if header.startswith(b"NIST_1A") and b"shorten" in header:
                raise DecodeError(
                    "SPHERE audio in a Shorten coding that needs sph2pipe. Put that on the PATH"
                ) from None
            if sndfile and not sndfile.frame_count:
                return sndfile
            raise
        if sndfile:
            reader.missing_seconds = sndfile.missing_seconds
            reader.set_declared_seconds(sndfile.declared_seconds)
        return reader

    readers, warnings = [open_file(files[0])], []
    for file in files[1:]:
        try:
            readers.append(open_file(file))
        except DecodeError as error:
            warnings.append(f"the {file.stop - file.start} bytes from byte {file.start} on are not read: {error}")
    return readers[0] if len(files) == 1 else ConcatenatedReader(readers, warnings)


def _read_command_output(source: AudioSource, *command: str) -> bytes:
    is_segment = source.start or source.end is not None
    process = (_run_cached_command if is_segment else _run_command)(command)
    if process.returncode or not process.stdout:
        stderr_text = process.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "no audio"
        raise _build_error(source, f"the command ended with status {process.returncode}: {stderr_text}")
    return process.stdout


def _run_command(command: tuple[str, ...]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


# The segments of a recording are read consecutively, so a small cache avoids running its command for each.
_run_cached_command = lru_cache(maxsize=4)(_run_command)


def _get_header(source: AudioSource, reader: AudioReader) -> AudioHeader:
    start, frame_count = _get_frame_range(source, reader)
    reader.check_frame(start + frame_count - 1)
    return AudioHeader(source.rate or reader.sample_rate, frame_count / reader.sample_rate, reader.channel_count)


def _read_frames(source: AudioSource, reader: AudioReader) -> Floats:
    import numpy as np

    start, frame_count = _get_frame_range(source, reader)
    _check_truncation(source, reader)
    frames = reader.read_frames(start, frame_count)
    if source.channel is not None and reader.channel_count > 1:
        frames = frames[:, source.channel, None]
    if not np.isfinite(frames).all():
        raise _build_error(source, "contains samples that are not finite (NaN or infinity)")
    return frames


def _describe_truncation(reader: AudioReader) -> str:
    seconds, missing_seconds = reader.frame_count / reader.sample_rate, reader.missing_seconds
    if math.isinf(missing_seconds):
        return f"truncated: the stream has no end, so an unknown length is missing after {seconds:.2f} s"
    return f"truncated: {missing_seconds:.3f} s of the declared {seconds + missing_seconds:.2f} s are missing"


def _check_truncation(source: AudioSource, reader: AudioReader) -> None:
    """Raise AudioError if source extends to the end of a file whose missing audio could contain transcribed words."""
    max_missing_seconds = min(MAX_OVERSHOOT_SECONDS, _MAX_MISSING_FRACTION * reader.frame_count / reader.sample_rate)
    if (
        reader.missing_seconds > max_missing_seconds
        and source.end is None
        and not (source.allow_truncated or source.is_command)
    ):
        raise _build_error(source, _describe_truncation(reader))


def _get_frame_range(source: AudioSource, reader: AudioReader) -> tuple[int, int]:
    """Return the first frame of source and its frame count, after every check that the header allows."""
    rate, total_frames = reader.sample_rate, reader.frame_count
    if not total_frames:
        raise _build_error(source, _describe_truncation(reader) if reader.missing_seconds else "contains no samples")
    # A two-channel call that was split into mono files keeps its channel numbers, so 0 and 1 are always valid.
    if source.channel is not None and not 0 <= source.channel < max(2, reader.channel_count):
        raise _build_error(source, f"has no channel {source.channel}; its {reader.channel_count} count from 0")
    start, stop = round(source.start * rate), total_frames if source.end is None else round(source.end * rate)
    if start >= total_frames or stop > total_frames + MAX_OVERSHOOT_SECONDS * rate:
        cause = f" ({_describe_truncation(reader)})" if reader.missing_seconds else ""
        raise _build_error(
            source, f"ends at {total_frames / rate:.2f} s, before its segment from {source.start} s does{cause}"
        )
    frame_count = min(stop, total_frames) - start
    if frame_count < MIN_AUDIO_SECONDS * rate:
        raise _build_error(source, f"too short: {frame_count} samples are less than one frame")
    if frame_count > MAX_AUDIO_SECONDS * rate:
        raise _build_error(source, f"longer than {MAX_AUDIO_SECONDS // 3600} hours. Cut it with a segments file")
    return start, frame_count
