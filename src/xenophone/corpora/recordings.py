"""The recordings of a Kaldi data directory: wav.scp, reco2format and reco2file_and_channel.

This module runs no command. It parses common conversion commands, and replaces each by the file that it converts.
"""

import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from xenophone.files.annotations.listings import parse_channel_name
from xenophone.files.audio import AudioSource, RawFormat
from xenophone.files.errors import format_located_message

KaldiTable = dict[str, tuple[int, str]]  # key -> line number, rest of the line

_RAW_CODINGS = ("ALAW", "ULAW", "PCM_16", "PCM_U8", "GSM610")
_RAW_FLAGS = ("big_endian", "reversed_bits", "gzipped")
_NEEDS_URI = re.compile(r"[\x00-\x08\n-\x1f\ud800-\udfff]|[\s|]$")
_SHELL_SYNTAX = re.compile(r"[$`;&<>()*?\[{]")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*"|\\.""")
_STDERR_REDIRECT = re.compile(r"\s2> ?/dev/null")
# A command's words, with \0 for each space. Options that only change the coding, which we never need, are allowed.
_FILE_ARGUMENT = r"(?P<file>-|[^-\0][^\0]*)"
_CONVERSION_PATTERNS = {
    "cat": _FILE_ARGUMENT,
    "flac": rf"(?=.*(?:^| )(?:-[csf]*d|--decode))(?:(?:-[cdsf]+|--[a-z]+(?:-silent)?) )*{_FILE_ARGUMENT}(?: -[cdsf]+)*",
    "sph2pipe": rf"(?:(?:-f \w+|-[pua]|-c (?P<channel>[12])) )*{_FILE_ARGUMENT}",
    "sox": rf"(?:(?:-t (?!raw|[su]\d|[aus][lw])\w+|-[qDGR]|-V\d?|--ignore-length) )*{_FILE_ARGUMENT}"
    r"(?: (?:(?:-t ?|--type )\.?wav\w*|-b ?\d+|-e ?[a-z-]+|-c ?1|-[sL2]|-r ?(?P<rate>\d+k?)))* -"
    r"(?: (?:remix (?P<channel>\d)|remix -|channels 1|rate(?: -[a-z])* (?P<new_rate>\d+k?)|dither))*",
    "ffmpeg": r"(?:(?:(?:-loglevel|-v|-threads) \w+|-(?:nostdin|hide_banner|nostats|y|vn)|-i (?P<file>[^\0]+)"
    r"|-ar (?P<rate>\d+k?)|-ac 1|-ab \w+|(?:-acodec|-c:a) pcm_\w+|-f wav|-map_channel 0\.0\.(?P<from_0>\d)"
    r"|-af pan=(?:mono|1c)\|c0=c(?P<pan>\d)) )+(?:-|pipe:1?)",
}


def read_recordings(
    data_directory: Path,
    wav_scp: KaldiTable,
    format_table: KaldiTable,
    channel_table: KaldiTable,
    problems: list[str],
    allow_commands: bool,
) -> dict[str, tuple[int, AudioSource]]:
    """Build the audio source of each wav.scp entry.

    Args:
        data_directory: The directory of the tables, from which relative paths are resolved first.
        wav_scp: The lines of wav.scp.
        format_table: The lines of reco2format.
        channel_table: The lines of reco2file_and_channel.
        problems: A list to which error messages are appended.
        allow_commands: Whether shell commands may be run later. If False, any but a known conversion is a problem.

    Returns:
        The line number in wav.scp and the audio source of each recording key.
    """
    # Kaldi resolves relative paths from the current directory; published corpora expect their root directory.
    base_directories = [data_directory.resolve(), *data_directory.resolve().parents[:3], Path.cwd()]

    def resolve_path(location: str) -> str:
        if _is_absolute(location := os.path.expanduser(parse_scp_path(location))):  # noqa: PTH111 (never raises)
            return location
        # A published path may start with the name that the corpus's directory had on its author's machine.
        _, _, tail = location.partition("/")
        for relative_path, base in product([location, *[tail] * ("/" in tail)], base_directories):
            if os.path.exists(path := f"{base}/{relative_path}"):  # noqa: PTH110
                base_directories.sort(key=lambda other: other is not base)
                return path
        return f"{base_directories[0]}/{location}"

    recordings, command_line_numbers, channels = {}, [], _parse_channels(channel_table)
    for key, (line_number, entry) in wav_scp.items():
        if not entry.endswith("|"):
            audio = AudioSource(resolve_path(entry))
        elif allow_commands or not (converted := _parse_conversion(entry, resolve_path)):
            audio = AudioSource(entry, is_command=allow_commands)
            command_line_numbers += [] if allow_commands else [line_number]
        else:
            audio = converted
        if key in format_table:
            try:
                audio = _apply_audio_format(audio, format_table[key][1])
            except ValueError:
                message = "expected a channel or -, then for headerless audio its coding, rate and channels."
                problems.append(format_located_message(data_directory / "reco2format", format_table[key][0], message))
        elif audio.channel is None and key in channels:
            audio = replace(audio, channel=channels[key])
        recordings[key] = line_number, audio
    if command_line_numbers:
        message = (
            "this is a shell command"
            f"{f', the first of {len(command_line_numbers)}' * (len(command_line_numbers) > 1)}, "
            "and none is run without permission. "
            f"If you trust it, make a copy with local/prepare_corpus.py --allow-commands true {data_directory} COPY, "
            "or give that option to the command that reads this corpus."
        )
        problems.append(format_located_message(data_directory / "wav.scp", command_line_numbers[0], message))
    return recordings


def _is_absolute(location: str) -> bool:
    return location.startswith("/") or os.path.isabs(location)  # noqa: PTH117 (pathlib is slow for many paths)


def parse_scp_path(entry: str) -> str:
    """Convert a wav.scp entry to a path.

    Args:
        entry: A path, or the file:// URI of a path that a line cannot represent.

    Returns:
        The path.
    """
    return str(Path.from_uri(entry)) if entry.startswith("file:///") else entry


def format_scp_entry(audio: AudioSource) -> str:
    """Format an audio source as the value of a wav.scp line.

    Args:
        audio: The audio source.

    Returns:
        Its command or its absolute path, the latter as a file:// URI if a line cannot represent it.
    """
    if audio.is_command or audio.conversion:
        return audio.conversion or audio.location
    path = audio.location if _is_absolute(audio.location) else str(Path(audio.location).absolute())
    return Path(path).as_uri() if _NEEDS_URI.search(path) else path


def format_audio_format(audio: AudioSource) -> str:
    """Format an audio source's channel and raw coding as the value of a reco2format line.

    Args:
        audio: The audio source.

    Returns:
        The value, or "" if the source has a header and no selected channel.
    """
    channel = "-" if audio.channel is None else str(audio.channel)
    if not (raw := audio.raw):
        return channel.strip("-")
    flags = [flag for flag in _RAW_FLAGS if getattr(raw, flag)]
    return " ".join([channel, raw.coding, str(raw.rate), str(raw.channels), *flags])


def _apply_audio_format(audio: AudioSource, line: str) -> AudioSource:
    """Return audio with the channel and raw coding of a reco2format value. Raise ValueError if it is invalid."""
    channel, *fields = line.split()
    raw = None
    if fields:
        coding, rate, channels, *flags = fields
        raw = RawFormat(coding, int(rate), int(channels), *(flag in flags for flag in _RAW_FLAGS))
        if coding not in _RAW_CODINGS or not (0 < raw.rate < 10**6 and 0 < raw.channels < 256):
            raise ValueError
    return replace(audio, channel=None if channel == "-" else int(channel), raw=raw)


def _parse_channels(channel_table: Mapping[str, tuple[int, str]]) -> dict[str, int | None]:
    """Return the channel of each recording. A file's only line `NAME NAME A` is scripts' default, and is ignored."""
    rows = {key: row for key, (_, value) in channel_table.items() if len(row := value.split()) == 2}
    line_counts = Counter(file for file, _ in rows.values())
    channels = {key: parse_channel_name(channel_label) for key, (_, channel_label) in rows.items()}
    return {
        key: channels[key] for key, (file, _) in rows.items() if key != file or line_counts[file] > 1 or channels[key]
    }


def _parse_conversion(entry: str, resolve_path: Callable[[str], str]) -> AudioSource | None:
    """Return the source of a pipeline that only recodes, resamples or selects a channel of one file, or else None."""
    command = _STDERR_REDIRECT.sub("", entry)
    if _SHELL_SYNTAX.search(_QUOTED.sub("", command)):
        return None
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        stages = [stage.split("\0") for stage in "\0".join([*lexer, ""]).split("\0|\0")]
    except ValueError:
        return None
    audio, conversion = AudioSource(""), ""
    for program, *words in stages[:-1]:
        pattern = _CONVERSION_PATTERNS.get(program.rpartition("/")[2], "(?!)").replace(" ", "\0")
        if not (match := re.fullmatch(pattern, "\0".join(words), re.DOTALL)) or words.count("-i") > 1:
            return None
        options = {name: value for name, value in match.groupdict().items() if value}
        if "file" not in options or (options["file"] in ("-", "pipe:", "pipe:0")) != bool(audio.location):
            return None
        audio = replace(audio, location=audio.location or resolve_path(options["file"]))
        if rate := options.get("new_rate") or options.get("rate"):
            audio = replace(audio, rate=int(rate.replace("k", "000")))
        if channel := options.get("channel") or options.get("from_0") or options.get("pan"):
            audio = replace(audio, channel=int(channel) - ("channel" in options))
        resolved_words = [audio.location if word == options["file"] and not conversion else word for word in words]
        conversion += f"{shlex.join([program, *resolved_words])} | "
    is_usable = audio.location and stages[-1] == [""] and (audio.rate is None or 1000 <= audio.rate < 10**6)
    return replace(audio, conversion=conversion.strip()) if is_usable else None
