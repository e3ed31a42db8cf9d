"""Streaming audio input from a pipe."""

import io
import logging
import re
import shutil
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import soundfile

from xenophone.arrays import Floats
from xenophone.files.audio import AudioError
from xenophone.files.audio_bytes import WAV_HEADER
from xenophone.files.audio_readers import DecodeError

logger = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 15  # maximum size of one read
_MAX_HEADER_BYTES = 1 << 24  # of the chunks before a WAV file's samples
_MIN_PLACEHOLDER_BYTES = 2_000_000_000  # a WAV data size from this on means that the writer did not know it
_TRAILING_CHUNK = re.compile(rb"\0?(LIST|id3 |ID3 |cue |smpl|bext|iXML|_PMX|JUNK|PEAK|fact)")
_OTHER_HEADER = re.compile(
    rb"fLaC|OggS|ID3[\x02-\x04]|FORM....AIF|\.snd|NIST_1A|\x1aE\xdf\xa3|caff|#!AMR|riff\.", re.DOTALL
)
_MPEG_SYNC = re.compile(rb"\xff[\xfb\xfa\xf3\xf2\xe3\xe2\xf1\xf9]")  # raw samples can also match
_CODINGS = {
    **{(1, 8): "PCM_U8", (1, 16): "PCM_16", (1, 24): "PCM_24", (1, 32): "PCM_32"},
    **{(3, 32): "FLOAT", (3, 64): "DOUBLE", (6, 8): "ALAW", (7, 8): "ULAW"},
}


class _PeekablePipe:
    """A pipe whose bytes can be inspected before they are consumed."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._read_available = getattr(pipe, "read1", pipe.read)  # read1 returns without waiting for more
        self._buffer = b""

    def peek(self, count: int) -> bytes:
        while len(self._buffer) < count and (data := self._read_available(_CHUNK_BYTES)):
            self._buffer += data
        return self._buffer[:count]

    def read(self, max_bytes: int = _CHUNK_BYTES) -> bytes:
        self.peek(1)
        data, self._buffer = self._buffer[:max_bytes], self._buffer[max_bytes:]
        return data

    def read_exact_bytes(self, count: int) -> bytes:
        return self.read(len(self.peek(count)))


def read_pipe(
    pipe: IO[bytes], rate: int, channel: int | None = None, stream: int | None = None
) -> tuple[int, Iterator[Floats]]:
    """Read audio from a pipe as it arrives.

    Args:
        pipe: An audio file, or headerless mono little-endian int16 samples.
        rate: The sample rate of headerless samples, in Hz.
        channel: The channel to read, from 0; by default all.
        stream: The audio stream of a container to read, from 0; by default the first.

    Returns:
        The sample rate in Hz, and chunks of audio, each of shape (frame_count, channel_count).

    Raises:
        AudioError: If the audio cannot be decoded, or has no such channel or stream.
    """
    source = _PeekablePipe(pipe)
    head = source.peek(12)
    if not stream and WAV_HEADER.match(head) and (layout := _peek_wav_layout(source)) and layout[0]:
        coding, rate, channel_count, frame_bytes = layout
        chunks = _decode_samples(_iter_wav_data(source, layout), coding, channel_count, frame_bytes)
    elif stream or WAV_HEADER.match(head) or _OTHER_HEADER.match(head) or head[4:8] == b"ftyp" or _is_mpeg(source):
        blocks = _decode_pipe(source, stream)
        rate, first_block = next(blocks, (rate, np.zeros((0, 1), np.float32)))
        chunks = chain([first_block], (block for _, block in blocks))
    else:
        chunks = _decode_samples(iter(source.read, b""), "PCM_16", 1, 2)
    return rate, chunks if channel is None else _select_channel(chunks, channel)


def _peek_wav_header(source: _PeekablePipe) -> tuple[bytes, int]:
    """Return the format chunk and the offset of the data chunk, without consuming any bytes."""
    format_chunk, position = b"", 12
    while position < _MAX_HEADER_BYTES and len(chunk := source.peek(position + 8)[position:]) == 8:
        name, size = struct.unpack("<4sI", chunk)
        if name == b"data" and len(format_chunk) >= 16:
            return format_chunk, position
        if name == b"fmt ":
            format_chunk = source.peek(position + 8 + min(size, 40))[position + 8 :]
        position += 8 + size + size % 2
    raise AudioError("standard input: its WAV header is truncated or damaged. Send the whole file.")


def _peek_wav_layout(source: _PeekablePipe) -> tuple[str, int, int, int]:
    """Return the soundfile subtype (empty if compressed), sample rate, channel count and bytes per frame."""
    format_chunk = _peek_wav_header(source)[0]
    format_tag, channel_count, rate, _, _, sample_bits = struct.unpack_from("<HHIIHH", format_chunk)
    if not (0 < channel_count < 256 and 0 < rate < 10**6):
        raise AudioError(
            f"standard input: its WAV header gives {channel_count} channels at {rate} Hz, which is invalid."
        )
    format_tag = int.from_bytes(format_chunk[24:26], "little") if format_tag == 0xFFFE else format_tag
    return _CODINGS.get((format_tag, sample_bits), ""), rate, channel_count, channel_count * sample_bits // 8


def _iter_wav_data(source: _PeekablePipe, layout: tuple[str, int, int, int]) -> Iterator[bytes]:
    """Yield the sample bytes of consecutive WAV files.

    A program that writes to a pipe cannot know the data size, so it applies only if another chunk or file follows.
    """
    _, sample_rate, _, frame_bytes = layout
    while True:
        data_bytes = int.from_bytes(source.read_exact_bytes(_peek_wav_header(source)[1] + 8)[-4:], "little")
        remaining_bytes = data_bytes
        while remaining_bytes and (data := source.read(min(remaining_bytes, _CHUNK_BYTES))):
            remaining_bytes -= len(data)
            yield data
        if remaining_bytes >= frame_bytes and data_bytes < _MIN_PLACEHOLDER_BYTES:
            seconds = [size / (sample_rate * frame_bytes) for size in (remaining_bytes, data_bytes)]
            logger.warning("standard input: truncated: %.3f s of the declared %.2f s are missing.", *seconds)
        while chunk := _TRAILING_CHUNK.match(head := source.peek(13)):
            size = int.from_bytes(head[chunk.end() : chunk.end() + 4], "little")
            source.read_exact_bytes(min(chunk.end() + 4 + size + size % 2, _MAX_HEADER_BYTES))
        if not WAV_HEADER.match(head):
            yield from iter(source.read, b"")
            return
        if _peek_wav_layout(source) != layout:
            raise AudioError("standard input: a WAV file of another rate or coding follows. Send each by itself.")


def _decode_samples(
    byte_chunks: Iterator[bytes], coding: str, channel_count: int, frame_bytes: int
) -> Iterator[Floats]:
    data = b""
    for chunk in byte_chunks:
        data += chunk
        if complete_bytes := len(data) // frame_bytes * frame_bytes:
            file, data = io.BytesIO(data[:complete_bytes]), data[complete_bytes:]
            layout = {"samplerate": 1, "channels": channel_count, "subtype": coding, "endian": "LITTLE"}
            yield soundfile.read(file, dtype="float32", always_2d=True, format="RAW", **layout)[0]


def _is_mpeg(source: _PeekablePipe) -> bool:
    if _MPEG_SYNC.match(source.peek(2)):
        from xenophone.files.containers import decode_blocks, open_container

        with suppress(DecodeError), open_container(io.BytesIO(source.peek(1 << 13))) as container:
            blocks = islice(decode_blocks(container, container.streams.audio[0]), 4)
            return sum(len(block.frames) > 0 for block in blocks) == 4
    return False


def _decode_pipe(source: _PeekablePipe, stream_index: int | None) -> Iterator[tuple[int, Floats]]:
    """Yield each block of frames with its sample rate."""
    from xenophone.files.containers import decode_blocks, open_container

    with TemporaryFile() as spool:
        file: Any = source
        if source.peek(8)[4:] == b"ftyp":  # an MP4 file's index may be at its end
            shutil.copyfileobj(file, spool)
            (file := spool).seek(0)
        try:
            with open_container(file, probesize="4096", analyzeduration="100000") as container:
                streams, damaged_count = container.streams.audio, 0
                if stream_index is None and len(streams) > 1:
                    logger.warning("standard input: only audio stream 0 of %d is read. Give --stream.", len(streams))
                if (index := stream_index or 0) >= len(streams) or not streams[index].codec_context:
                    raise DecodeError(f"it has no audio stream {index} that can be decoded, counting from 0")
                for block in decode_blocks(container, streams[index]):
                    if len(block.frames):
                        yield streams[index].codec_context.sample_rate, block.frames
                    damaged_count += not len(block.frames)
                if damaged_count:
                    logger.warning("standard input: %d damaged packets were skipped.", damaged_count)
        except DecodeError as error:
            raise AudioError(f"standard input: {error}.") from None


def _select_channel(chunks: Iterator[Floats], channel: int) -> Iterator[Floats]:
    for chunk in chunks:
        if channel >= chunk.shape[1]:
            raise AudioError(f"standard input: has no channel {channel}; its {chunk.shape[1]} count from 0.")
        yield chunk[:, channel, None]
