"""PyAV reader for what libsndfile cannot read: .m4a, .webm, videos, several audio streams, and damaged files."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, override

import av
import numpy as np

from xenophone.arrays import Floats
from xenophone.files.audio_bytes import AudioBytes, cache_for_files
from xenophone.files.audio_readers import AudioReader, DecodeError

# Playlist and script demuxers are excluded, since they would let a file refer to other files or to URLs.
_DEMUXERS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,shn,w64,wav,wv"
_PRE_ROLL_SECONDS = 0.5  # of audio that a decoder needs to converge after a seek
_LENGTH_TOLERANCE_SECONDS = 0.25  # by which a declared length may differ from the audio
_MIN_GAP_SECONDS = 0.02  # a smaller gap in the timestamps is a rounding error
_MAX_OVERLAP_SECONDS = 0.25  # a larger backward step in the timestamps is a clock reset
_MAX_GAP_SECONDS = 3600.0  # a larger forward step in the timestamps is a clock reset
_ADTS_RATES = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350, *[np.inf] * 3)
_MP3_RATES = (44100, 48000, 32000, np.inf)


def open_container(file: IO[bytes], **options: str) -> Any:
    """Open a media file with PyAV.

    Args:
        file: The binary file.
        **options: Further FFmpeg demuxer options.

    Returns:
        The open input container.

    Raises:
        DecodeError: If the format is not supported, or no audio stream can be decoded.
    """
    try:
        container = av.open(file, "r", options={"format_whitelist": _DEMUXERS, **options})
    except av.FFmpegError, OSError:
        raise DecodeError("truncated, or not audio in a supported format") from None
    if not any(stream.codec_context for stream in container.streams.audio):
        container.close()
        raise DecodeError("it has no audio stream that can be decoded")
    return container


@dataclass
class _PacketClock:
    """Assigns increasing times to a stream's packets, even where timestamps restart in concatenated files."""

    end: float | None = None  # of the last packet, in seconds
    offset: float = 0.0  # added to the timestamps
    is_adjusted: bool = False

    def add_packet(self, packet: Any, format_name: str) -> float:
        """Advance the clock past packet, and return the packet's start time in seconds."""
        duration = float((packet.duration or 0) * packet.time_base)
        time = (self.end or 0.0) if packet.pts is None else float(packet.pts * packet.time_base) + self.offset
        tolerances = _MAX_OVERLAP_SECONDS, _MAX_GAP_SECONDS
        if frame_seconds := _parse_frame_seconds(memoryview(packet), format_name):
            duration, tolerances = frame_seconds, (1e-3, 1e-3)
        if self.end is not None and not -tolerances[0] <= time - self.end <= tolerances[1]:
            self.offset, time, self.is_adjusted = self.offset + self.end - time, self.end, True
        self.end = time + duration
        return time


def _parse_frame_seconds(header: memoryview, format_name: str) -> float:
    """Return the duration of an ADTS or MP3 frame, else 0. FFmpeg times them all by the first frame's rate."""
    if len(header) < 7 or header[0] != 0xFF:
        return 0.0
    if format_name == "aac":
        return 1024 * (1 + (header[6] & 3)) / _ADTS_RATES[header[2] >> 2 & 15]
    if format_name == "mp3" and header[1] & 6 == 2:  # MPEG-2 halves the rate and the length; MPEG-2.5 the rate again
        return (1152 if header[1] & 16 else 2304) / _MP3_RATES[header[2] >> 2 & 3]
    return 0.0


def _demux_packets(container: Any, streams: Any) -> Iterator[Any]:
    """Yield packets up to the end of the file, or up to damage that the demuxer cannot skip."""
    with suppress(av.FFmpegError, IndexError):  # PyAV raises IndexError for a stream that the header did not list
        yield from (packet for packet in container.demux(streams) if packet.size)


class DecodedBlock(NamedTuple):
    """A block of decoded audio. The block of a damaged packet has no frames."""

    time: float | None  # seconds, on the container's clock
    frames: Floats  # (frame_count, channel_count)


def decode_blocks(
    container: Any, stream: Any, sample_rate: int | None = None, start_time: float = -np.inf
) -> Iterator[DecodedBlock]:
    """Decode an audio stream from the container's current position, in the channel layout of its first block.

    Args:
        container: From open_container.
        stream: One of its audio streams.
        sample_rate: In Hz; by default that of the first block.
        start_time: Packets that end before this time, in seconds, are not decoded.

    Yields:
        The blocks in stream order.
    """
    clock, resampler, input_format, layout = _PacketClock(), None, None, None
    if stream.codec_context.name == "flac":  # a damaged frame would otherwise be decoded as high-energy noise
        stream.codec_context.options = {"err_detect": "crccheck+explode"}

    def decode_packet(packet: Any, time: float | None) -> Iterator[DecodedBlock]:
        nonlocal resampler, input_format, layout, sample_rate
        try:
            for frame in stream.codec_context.decode(packet):
                sample_rate, layout = sample_rate or frame.rate, layout or frame.layout
                if input_format != (input_format := (frame.rate, frame.layout.name, frame.format.name)):
                    yield from convert_frame(None, None)
                    resampler = av.AudioResampler("flt", layout, sample_rate)
                time = time if frame.pts is None else float(frame.pts * stream.time_base) + clock.offset
                yield from convert_frame(frame, time)
                time = None
        except av.FFmpegError:
            yield DecodedBlock(None, np.zeros((0, 1), np.float32))

    def convert_frame(frame: Any, time: float | None) -> Iterator[DecodedBlock]:
        for converted in resampler.resample(frame) if resampler else ():
            yield DecodedBlock(time, np.asarray(converted.to_ndarray(), np.float32).reshape(converted.samples, -1))

    for packet in _demux_packets(container, [stream]):
        packet_time = clock.add_packet(packet, container.format.name)
        if (clock.end or 0.0) >= start_time:
            yield from decode_packet(packet, packet_time if container.format.name == "flac" else None)
    yield from decode_packet(None, None)
    yield from convert_frame(None, None)


@dataclass
class _StreamInfo:
    sample_rate: int
    channel_count: int  # 0 if the stream cannot be decoded
    language: str
    start: float | None = None  # seconds, on the container's clock
    end: float = 0.0
    declared_end: float = 0.0
    clock: _PacketClock = field(default_factory=_PacketClock)


@contextmanager
def _open_bytes(audio: AudioBytes, ignore_length: bool) -> Iterator[Any]:
    with audio.open() as file, open_container(file, **({"ignore_length": "1"} if ignore_length else {})) as container:
        if container.format.name.startswith("mov"):  # its index lets the demuxer skip the video
            for stream in container.streams.video:
                stream.discard = av.stream.Discard.all
        yield container


@cache_for_files
def _scan_streams(audio: AudioBytes, ignore_length: bool) -> tuple[float, list[_StreamInfo]]:
    """Return the time of the file's start, and its audio streams as measured from the packets.

    Most headers only estimate the length, and a browser's recordings omit it.
    """
    with _open_bytes(audio, ignore_length) as container:
        format_name, streams, last_time = container.format.name, dict[int, _StreamInfo](), 0.0
        for stream in container.streams.audio:
            codec, language = stream.codec_context, (stream.language or "").replace("und", "")
            rate, channel_count = (codec.sample_rate, codec.layout.nb_channels) if codec else (0, 0)
            streams[stream.index] = info = _StreamInfo(rate, channel_count if rate else 0, language)
            if stream.duration and format_name.startswith(("mov", "nistsphere")):
                info.declared_end = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        for packet in _demux_packets(container, list(container.streams)):
            if packet_info := streams.get(packet.stream.index):
                time = packet_info.clock.add_packet(packet, format_name)
                packet_info.start = time if packet_info.start is None else packet_info.start
            if packet.pts is not None:
                last_time = max(last_time, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        for stream in container.streams.audio:
            info = streams[stream.index]
            info.end = info.clock.end or 0.0
            is_close = abs(info.end - info.declared_end) <= _LENGTH_TOLERANCE_SECONDS
            if info.declared_end and (is_close or format_name == "nistsphere"):  # Shorten packets have no timestamps
                info.end = info.declared_end
            elif format_name.startswith("matroska") and stream.duration is None:
                info.declared_end = info.end + (container.duration or 0) / av.time_base - last_time
        start = (container.start_time or 0) / av.time_base
        return start if start > _MIN_GAP_SECONDS else 0.0, list(streams.values())  # less is codec delay


class ContainerReader(AudioReader):
    """A reader that presents a file's audio streams as consecutive channels.

    Times count from the file's start, as in a player. Gaps in the timestamps and damaged packets are read as silence,
    and listed in `warnings`.
    """

    def __init__(self, audio: AudioBytes, stream_index: int | None, ignore_length: bool = False) -> None:
        """Scan a file and select its audio streams.

        Args:
            audio: The bytes of the file.
            stream_index: The audio stream to read, from 0. None selects all streams except those tagged with a
                different language from the first.
            ignore_length: Whether to read past the length that a WAV header declares.

        Raises:
            DecodeError: If no requested stream can be decoded.
        """
        self._audio, self._ignore_length = audio, ignore_length
        self._origin, streams = _scan_streams(audio, ignore_length)
        candidates = {index: info for index, info in enumerate(streams) if stream_index in (None, index)}
        decodable = {index: info for index, info in candidates.items() if info.channel_count}
        if not decodable:
            raise DecodeError(f"it has no audio stream {stream_index or 0} that can be decoded, counting from 0")
        first_stream = next(iter(decodable.values()))
        self._streams = {
            index: info
            for index, info in decodable.items()
            if not first_stream.language or info.language in ("", first_stream.language)
        }
        self.warnings = tuple(
            f"audio stream {index} ({max(0.0, info.end - self._origin):.1f} s) is not read, since "
            + (
                f"its language is {info.language}, not {first_stream.language}"
                if index in decodable
                else "it cannot be decoded"
            )
            for index, info in candidates.items()
            if index not in self._streams
        )
        selected = self._streams.values()
        self.sample_rate = max(info.sample_rate for info in selected)
        self.channel_count = sum(info.channel_count for info in selected)
        self.frame_count = max(0, round((max(info.end for info in selected) - self._origin) * self.sample_rate))
        self._set_missing_seconds(max(info.declared_end - info.end for info in selected))

    def set_declared_seconds(self, seconds: float) -> None:
        """Update missing_seconds from a header's exact length, which FFmpeg does not report as exact.

        Args:
            seconds: The declared duration.
        """
        self._set_missing_seconds(seconds - self.frame_count / self.sample_rate, tolerance=_MIN_GAP_SECONDS)

    def _set_missing_seconds(self, seconds: float, tolerance: float = _LENGTH_TOLERANCE_SECONDS) -> None:
        self.missing_seconds = max(self.missing_seconds, seconds if seconds > tolerance else 0.0)

    @override
    def read_frames(self, start: int, count: int) -> Floats:
        frames, column = np.zeros((count, self.channel_count), np.float32), 0
        for index, info in self._streams.items():
            gaps = self._read_stream(index, start, frames[:, column : (column := column + info.channel_count)])
            gap_frames = sum(gap_stop - gap_start for gap_start, gap_stop in gaps)
            if gap_frames >= self.frame_count and len(self._streams) == 1:
                raise DecodeError("truncated or damaged: no packet can be decoded")
            if gaps:
                self.warnings += (
                    f"{gap_frames / self.sample_rate:.3f} s of audio are missing or damaged "
                    f"{'at' if len(gaps) == 1 else f'in {len(gaps)} gaps from'} "
                    f"{(start + gaps[0][0]) / self.sample_rate:.2f} s, and are read as silence",
                )
        return frames

    def _read_stream(self, index: int, start: int, frames: Floats) -> list[tuple[int, int]]:
        """Fill frames from frame start on, and return the index ranges of frames that no packet covers."""
        info, rate, count = self._streams[index], self.sample_rate, len(frames)

        def get_frame_index(time: float) -> int:
            return round((time - self._origin) * rate) - start

        position, is_synchronized, gaps = get_frame_index(info.start or 0.0), False, []
        for time, block in self._decode_from_time(index, self._origin + start / rate):
            if not len(block):
                is_synchronized = False
                continue
            timestamp_position = position if time is None else get_frame_index(time)
            if not is_synchronized or abs(timestamp_position - position) > _MIN_GAP_SECONDS * rate:
                # A codec's delay at the start of the stream is no gap.
                is_delay = (time or 0.0) < (info.start or 0.0) + _LENGTH_TOLERANCE_SECONDS and not is_synchronized
                gaps += [] if is_delay else [(position, timestamp_position)]
                position, is_synchronized = timestamp_position, True
            in_range = block[max(0, -position) : max(0, count - position)]
            columns = np.arange(frames.shape[1]) % block.shape[1] if block.shape[1] != frames.shape[1] else slice(None)
            frames[max(0, position) : max(0, position) + len(in_range)] = in_range[:, columns]
            if (position := position + len(block)) >= count:
                break
        if (end := min(count, get_frame_index(info.end))) - position > min(_LENGTH_TOLERANCE_SECONDS * rate, count - 1):
            gaps.append((position, end))
        clipped = [(max(0, gap_start), min(count, gap_stop)) for gap_start, gap_stop in gaps]
        return [(gap_start, gap_stop) for gap_start, gap_stop in clipped if gap_stop - gap_start > rate // 500]

    def _decode_from_time(self, index: int, time: float) -> Iterator[DecodedBlock]:
        """Decode stream index from before time. A seek that fails or overshoots is retried from an earlier position."""
        info, seek_margin = self._streams[index], _PRE_ROLL_SECONDS
        while True:
            with _open_bytes(self._audio, self._ignore_length) as container:
                stream, has_timestamps = container.streams.audio[index], container.format.name != "nistsphere"
                start_time = time - _PRE_ROLL_SECONDS if has_timestamps else -np.inf
                if (
                    time - seek_margin <= max(self._origin, info.start or 0.0)
                    or info.clock.is_adjusted
                    or not has_timestamps
                ):
                    yield from decode_blocks(container, stream, self.sample_rate, start_time)
                    return
                with suppress(av.FFmpegError):
                    container.seek(round((time - seek_margin) / stream.time_base), stream=stream)
                    blocks = decode_blocks(container, stream, self.sample_rate, time - 4 * seek_margin)
                    first_block = next((block for block in blocks if block.time is not None), None)
                    if first_block and (first_block.time or 0.0) <= time - _PRE_ROLL_SECONDS / 2:
                        yield first_block
                        yield from blocks
                        return
            seek_margin *= 4
