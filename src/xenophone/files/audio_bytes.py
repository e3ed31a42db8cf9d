"""Byte ranges of audio files, and structural checks for what the decoding libraries do not report."""

import io
import mmap
import re
import struct
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, Self, override

type Bytes = bytes | mmap.mmap

WAV_HEADER = re.compile(rb"(RIFF|RF64|BW64)....WAVE", re.DOTALL)
_OGG_FIRST_PAGES = re.compile(rb"OggS\0\x02\0{8}....\0{4}", re.DOTALL)
_FLAC_HEADER = re.compile(rb"fLaC[\0\x80]\0\0\x22")
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_MP3_SYNC = re.compile(rb"\xff[\xe2\xe3\xf2\xf3\xfa\xfb]")
_MP3_SIZE = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f]....(....)", re.DOTALL)
_NEXT_MP3 = re.compile(rb"(?:TAG.{125})?(?=(?:ID3|%b).{1024})" % _MP3_SYNC.pattern, re.DOTALL)
_MAX_TRAILER_BYTES = 1024  # of tags or padding after the audio


@dataclass(frozen=True)
class AudioBytes:
    """A byte range of a file or of a buffer. Equal instances have equal content, so they can be cache keys.

    Attributes:
        content: The absolute path of the file, or the buffer.
        start: The offset of the first byte.
        stop: The offset after the last byte.
        version: The file's inode, modification time and change time; empty for a buffer.
    """

    content: Path | bytes = field(repr=False)
    start: int
    stop: int
    version: tuple[int, ...] = ()

    @classmethod
    def from_content(cls, content: Path | bytes) -> Self:
        """Create the range of a whole file or buffer.

        Args:
            content: A file path or a buffer.
        """
        if isinstance(content, bytes):
            return cls(content, 0, len(content))
        status = content.stat()
        return cls(content.absolute(), 0, status.st_size, (status.st_ino, status.st_mtime_ns, status.st_ctime_ns))

    def open(self) -> IO[bytes]:
        """Open the range as a binary file."""
        file = io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb", buffering=0)
        return io.BufferedReader(_FileRange(file, self.start, self.stop), 1 << 13)

    def read_bytes(self, offset: int, count: int) -> bytes:
        """Read bytes from the range.

        Args:
            offset: The offset from the start of the range.
            count: The maximum number of bytes.

        Returns:
            The bytes, which are fewer than count at the end of the range.
        """
        with self.map_content() as data:
            return data[self.start + offset : min(self.stop, self.start + offset + count)]

    @contextmanager
    def map_content(self) -> Iterator[Bytes]:
        """Yield the memory-mapped content of the whole file or buffer, not only of the range."""
        if isinstance(self.content, bytes):
            yield self.content
        else:
            with self.content.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data


class _FileRange(io.RawIOBase):
    """A seekable, read-only view of a byte range of a file."""

    def __init__(self, file: IO[bytes], start: int, stop: int) -> None:
        self._file, self._start, self._size, self._position = file, start, stop - start, 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    @override
    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        self._file.seek(self._start + min(self._position, self._size))
        data = self._file.read(max(0, min(len(view), self._size - self._position)))
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    @override
    def close(self) -> None:
        self._file.close()
        super().close()


def cache_for_files[Function](function: Function) -> Function:
    """Decorate a function with an LRU cache for files. Buffers bypass the cache, which would keep them in memory.

    Args:
        function: A function whose first argument is an AudioBytes and whose other arguments are positional.

    Returns:
        The caching wrapper.
    """
    uncached: Any = function
    cached = lru_cache(maxsize=64)(uncached)

    def call_function(audio: AudioBytes, *arguments: object) -> object:
        return (uncached if isinstance(audio.content, bytes) else cached)(audio, *arguments)

    wrapper: Any = call_function
    return wrapper


@cache_for_files
def split_concatenated_files(audio: AudioBytes) -> tuple[tuple[AudioBytes, ...], bool]:
    """Split concatenated WAV, FLAC, MP3 or Ogg files, of which libsndfile reads only the first.

    Args:
        audio: A whole file or buffer.

    Returns:
        The byte range of each file, and whether the last is a WAV file with more samples than its header declares.
    """
    starts, has_undeclared_samples = [0], False
    with audio.map_content() as data:
        if WAV_HEADER.match(data):
            while (end := _find_wav_end(data, starts[-1])) and WAV_HEADER.match(data, end):
                starts.append(end)
            has_undeclared_samples = end is None
        elif _FLAC_HEADER.match(data):
            starts = [match.start() for match in _FLAC_HEADER.finditer(data)]
        elif _OGG_FIRST_PAGES.match(data):
            # The first pages of multiplexed streams are adjacent; those of a chained file follow other pages.
            pages = [match.start() for match in _OGG_FIRST_PAGES.finditer(data)]
            starts += [page for previous, page in pairwise(pages) if data.find(b"OggS", previous + 1) != page]
        elif data[:3] == b"ID3" or _MP3_SYNC.match(data):
            while (end := _find_mp3_end(data, starts[-1])) and (match := _NEXT_MP3.match(data, end)):
                starts.append(match.end())
    ranges = pairwise([*starts, audio.stop])
    return tuple(replace(audio, start=start, stop=stop) for start, stop in ranges), has_undeclared_samples


def _find_wav_end(data: Bytes, start: int) -> int | None:
    """Return the offset after the last chunk of the WAV file at start, or None if samples follow its data chunk."""
    position, name, data_size = start + 12, b"", 0
    while position + 8 <= len(data) and not WAV_HEADER.match(data, position):
        follows_data = name == b"data"
        name, size = struct.unpack_from("<4sI", data, position)
        if follows_data and not (_CHUNK_NAME.match(name) and position + size <= len(data)):
            is_declared = position + _MAX_TRAILER_BYTES > len(data) and data_size > 0
            return len(data) if is_declared or name.startswith(b"ID3") or _has_unpadded_chunk(data, position) else None
        if name == b"ds64":
            data_size = int.from_bytes(data[position + 16 : position + 24], "little")
        elif name == b"data":
            size = data_size = data_size if size == 0xFFFFFFFF and data[start : start + 4] != b"RIFF" else size
        position += 8 + size + size % 2
    return position


def _has_unpadded_chunk(data: Bytes, position: int) -> bool:
    """Return whether a chunk starts one byte before position, because the writer omitted the pad byte."""
    name, size = struct.unpack_from("<4sI", data, position - 1)
    return bool(_CHUNK_NAME.match(name)) and position + size <= len(data)


def is_multiplexed_ogg(audio: AudioBytes) -> bool:
    """Return whether an Ogg file has several simultaneous streams.

    Args:
        audio: The bytes of the file.
    """
    return len(_OGG_FIRST_PAGES.findall(audio.read_bytes(0, 1 << 12))) > 1


def _find_mp3_end(data: Bytes, start: int) -> int | None:
    """Return the end offset that the Xing header of the MP3 file at start declares, or None without that header."""
    if (header := data[start : start + 10]).startswith(b"ID3"):
        start += 10 + sum(byte << 7 * (3 - index) for index, byte in enumerate(header[6:]))
    sync = _MP3_SYNC.search(data, start, start + _MAX_TRAILER_BYTES)
    match = sync and _MP3_SIZE.search(data, sync.start(), sync.start() + 64)
    return sync.start() + size if sync and match and (size := int.from_bytes(match[1])) else None


def read_mp3_declared_size(audio: AudioBytes) -> int | None:
    """Read the file size that an MP3 file's ID3 and Xing headers imply.

    Args:
        audio: The bytes of the file.

    Returns:
        The size in bytes, or None without a Xing header.
    """
    with audio.map_content() as data:
        end = _find_mp3_end(data, audio.start)
    return end and end - audio.start


def is_mp3_length_exact(audio: AudioBytes, frame_count: int, sample_rate: int) -> bool:
    """Return whether libsndfile's length for an MP3 file covers the whole file.

    Args:
        audio: The bytes of the file.
        frame_count: The length in samples per channel, which libsndfile takes from a header or the first bit rate.
        sample_rate: In Hz.
    """
    size = audio.stop - audio.start
    if (declared_size := read_mp3_declared_size(audio)) is not None:
        return abs(size - declared_size) <= _MAX_TRAILER_BYTES
    # The estimate is right at a constant bit rate, where MP3 frames are as far apart as it implies.
    frame_bytes = size * (1152 if sample_rate >= 32000 else 576) // max(1, frame_count)
    for offset in (size // 2, max(0, size - (1 << 14))):
        excerpt = audio.read_bytes(offset, 1 << 14)
        starts = {match.start() for match in _MP3_SYNC.finditer(excerpt)}
        regular_count = sum(
            not starts.isdisjoint(range(start + frame_bytes - 1, start + frame_bytes + 2)) for start in starts
        )
        if not 0.9 * len(excerpt) <= regular_count * frame_bytes <= 1.1 * len(excerpt):
            return False
    return True
