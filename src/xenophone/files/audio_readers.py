"""Random access to the samples of an audio file: the reader interface and its libsndfile implementation."""

import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, override

import numpy as np
import soundfile

from xenophone.arrays import Floats
from xenophone.files.audio_bytes import (
    AudioBytes,
    is_mp3_length_exact,
    is_multiplexed_ogg,
    read_mp3_declared_size,
)

# Sizes that writers declare when they cannot seek back to the header.
_PLACEHOLDER_SIZES = (10**9, 2**30, 2 * 10**9, 0x7F000000, 2**31, 2**32)
_PLACEHOLDER_TOLERANCE_BYTES = 1 << 16  # bytes by which a declared size may differ from one of those
_MP3_ESTIMATE_TOLERANCE_SECONDS = 0.1  # by which an estimated length may exceed the audio
_DECLARED_SIZE = re.compile(r"^\s*(?:data|SSND|Data Size|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_SPHERE_COUNT = re.compile(rb"^sample_count -i (\d+)", re.MULTILINE)


class DecodeError(Exception):
    """Audio cannot be decoded. The message is the reason, without the file's name."""


class AudioReader(ABC):
    """An open audio file. A frame is one sample of every channel."""

    sample_rate: int  # Hz
    channel_count: int
    frame_count: int  # frames that are present in the file
    missing_seconds: float = 0.0  # declared by the file beyond frame_count; infinite if the length is unknown
    warnings: tuple[str, ...] = ()  # about other audio that was not read, without the file's name
    has_float_samples: bool = False  # float samples may be NaN

    @abstractmethod
    def read_frames(self, start: int, count: int) -> Floats:
        """Read a range of frames.

        Args:
            start: The index of the first frame.
            count: The number of frames.

        Returns:
            Shape (count, channel_count), or slightly fewer frames at the end of the file.

        Raises:
            DecodeError: If the frames cannot be decoded.
        """

    def check_frame(self, index: int) -> None:  # noqa: B027 (most readers have measured their frame_count)
        """Check that a frame that the header declares is present.

        Args:
            index: The frame index.

        Raises:
            DecodeError: If the frame is missing.
        """


class SndfileReader(AudioReader):
    """A reader for intact files. Any damage raises DecodeError, since libsndfile would stop or shift the times."""

    def __init__(self, audio: AudioBytes, stack: ExitStack, is_whole_file: bool = True, **raw_format: Any) -> None:
        """Open a file with libsndfile.

        Args:
            audio: The bytes of the file.
            stack: Closes the file on exit.
            is_whole_file: Whether audio covers all of its content, so that libsndfile can open a file by path.
            **raw_format: The soundfile.SoundFile arguments that describe a headerless file.

        Raises:
            DecodeError: If libsndfile cannot open the file.
        """
        is_path = is_whole_file and not isinstance(audio.content, bytes)
        # libsndfile takes wide names on Windows, and names that are not UTF-8 only as bytes elsewhere.
        name = (os.fspath if os.name == "nt" else os.fsencode)(audio.content) if is_path else None
        try:
            self._file = file = stack.enter_context(
                soundfile.SoundFile(name or stack.enter_context(audio.open()), **raw_format)
            )
        except soundfile.LibsndfileError as error:
            raise DecodeError(f"truncated or damaged ({error.error_string.rstrip('. ')})") from None
        self.sample_rate, self.channel_count, self.frame_count = file.samplerate, file.channels, file.frames
        self.has_float_samples = file.subtype in ("FLOAT", "DOUBLE")
        self.missing_seconds = self._count_missing_frames(audio) / file.samplerate
        self.declared_seconds = 0.0  # if the header is exact
        if file.frames < 2**62 and (file.format == "FLAC" or (file.format == "MP3" and read_mp3_declared_size(audio))):
            self.declared_seconds = file.frames / file.samplerate
        self.is_complete = (  # whether frame_count covers all the audio in the file
            0 < file.frames < 2**62
            and (file.format != "MP3" or is_mp3_length_exact(audio, file.frames, file.samplerate))
            and (file.format != "OGG" or not is_multiplexed_ogg(audio))
        )

    @override
    def read_frames(self, start: int, count: int) -> Floats:
        file = self._file
        try:
            if file.seekable() and start != file.tell():
                file.seek(start)
            elif not file.seekable():
                file.read(start, dtype="int16")
            if file.subtype == "PCM_16":  # numpy converts it several times as fast as libsndfile
                frames = file.read(count, dtype="int16", always_2d=True) * np.float32(2**-15)
            else:
                frames = file.read(count, dtype="float32", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise DecodeError(f"truncated or damaged ({error.error_string.rstrip('. ')})") from None
        is_estimate = file.format == "MP3" and not self.declared_seconds  # the estimate counts tags as audio
        min_count = max(1, count - is_estimate * _MP3_ESTIMATE_TOLERANCE_SECONDS * self.sample_rate)
        if len(frames) < min_count or (file.format == "OGG" and re.search("hole|re-sync", file.extra_info)):
            raise DecodeError("truncated or damaged")
        return frames

    @override
    def check_frame(self, index: int) -> None:
        if self._file.format == "FLAC":
            self.read_frames(index, 1)

    def _count_missing_frames(self, audio: AudioBytes) -> float:
        file, sndfile_log = self._file, self._file.extra_info
        if sizes := _DECLARED_SIZE.search(sndfile_log):
            declared_size, actual_size = map(int, sizes.groups())
            is_placeholder = any(
                abs(declared_size - size) <= _PLACEHOLDER_TOLERANCE_BYTES for size in _PLACEHOLDER_SIZES
            )
            if declared_size > actual_size + 1 and not is_placeholder:
                return (declared_size - actual_size) * file.frames / max(1, actual_size)
        # Some Ogg encoders omit the last page's flag, but none writes an incomplete page after it.
        if file.format == "OGG" and (
            file.frames >= 2**62 or ("lacks an end-of-stream" in sndfile_log and "Junk after" in sndfile_log)
        ):
            return math.inf
        if file.format == "NIST" and (count := _SPHERE_COUNT.search(audio.read_bytes(0, 1 << 12))):
            # Some old corpora count the samples of both channels.
            return 0 if int(count[1]) == file.frames * file.channels else max(0, int(count[1]) - file.frames)
        return 0


class ConcatenatedReader(AudioReader):
    """A reader for several consecutive files, at the sample rate of the first."""

    def __init__(self, readers: Sequence[AudioReader], warnings: Sequence[str]) -> None:
        """Concatenate readers.

        Args:
            readers: The reader of each file, in order.
            warnings: Messages about files that could not be opened.
        """
        self.warnings = tuple(warnings)
        self._readers, self.sample_rate = readers, readers[0].sample_rate
        self._lengths = [round(reader.frame_count * self.sample_rate / reader.sample_rate) for reader in readers]
        self.frame_count, self.channel_count = sum(self._lengths), max(reader.channel_count for reader in readers)
        self.missing_seconds = sum(reader.missing_seconds for reader in readers)
        self.has_float_samples = any(reader.has_float_samples for reader in readers)

    @override
    def read_frames(self, start: int, count: int) -> Floats:
        import soxr

        frames, offset = np.zeros((count, self.channel_count), np.float32), -start
        for reader, length in zip(self._readers, self._lengths, strict=True):
            output_start, output_stop, ratio = (
                max(0, offset),
                min(count, offset + length),
                reader.sample_rate / self.sample_rate,
            )
            reader_start, reader_stop = (
                min(reader.frame_count, round((index - offset) * ratio)) for index in (output_start, output_stop)
            )
            if reader_start < reader_stop:
                block = reader.read_frames(reader_start, reader_stop - reader_start)
                block = block if ratio == 1 else soxr.resample(block, reader.sample_rate, self.sample_rate)
                block = block[: output_stop - output_start, np.arange(self.channel_count) % reader.channel_count]
                frames[output_start : output_start + len(block)] = block
            offset += length
        self.warnings += tuple(warning for reader in self._readers for warning in reader.warnings)
        return frames
