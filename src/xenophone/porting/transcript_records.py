"""Records which transcripts of which recordings a model has counted, so that a correction replaces its original.

A recording is identified by its content, never by its name. Its record is encrypted with a key derived from that
content, so only someone who has the recording can read its transcripts out of the model.
"""

import hashlib
import json
import math
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.corpora.datadir import Utterance
from xenophone.files.audio import AudioError, AudioSource, read_audio, read_rate_and_duration

NONCE_BYTES = 16  # at the start of each encrypted record
MIN_REPLACED_FRACTION = 0.5  # of an earlier segment's duration, that new segments must cover to replace it

# The personalisation makes the key differ from any checksum of the recording that is stored elsewhere.
_create_key_hash = partial(hashlib.blake2b, person=b"xenophone record")


class TranscriptSegment(NamedTuple):
    """A transcript, with its channel and its start and end in seconds in the recording."""

    channel: int | None
    start: float
    end: float
    text: str


def locate_transcript(utterance: Utterance) -> tuple[bytes, TranscriptSegment] | None:
    """Return the content key of the utterance's recording and its segment, or None if the audio is unreadable."""
    audio = utterance.audio
    try:
        key = _compute_content_key(audio)
        end = audio.start + read_rate_and_duration(audio)[1] if audio.end is None else audio.end
    except AudioError, OSError:
        return None
    return key, TranscriptSegment(audio.channel, audio.start, end, " ".join(utterance.words or ()))


def group_by_recording(utterances: Iterable[Utterance]) -> tuple[dict[bytes, set[TranscriptSegment]], list[Utterance]]:
    """Return the distinct segments of each recording by its content key, and the utterances with unreadable audio."""
    segments, unreadable_utterances = defaultdict[bytes, set[TranscriptSegment]](set), []
    for utterance in utterances:
        if location := locate_transcript(utterance):
            segments[location[0]].add(location[1])
        else:
            unreadable_utterances.append(utterance)
    return segments, unreadable_utterances


def is_replaced(segment: TranscriptSegment, new_segments: Iterable[TranscriptSegment]) -> bool:
    """Return whether `new_segments` of the same recording cover half of `segment`, whose boundaries may have moved."""
    overlap_seconds = math.fsum(
        max(0, min(segment.end, other.end) - max(segment.start, other.start))
        for other in new_segments
        if other.channel == segment.channel or None in (other.channel, segment.channel)  # the mix has every channel
    )
    return overlap_seconds >= MIN_REPLACED_FRACTION * (segment.end - segment.start)


def read_record(records: Mapping[str, str], key: bytes) -> list[TranscriptSegment]:
    """Decrypt the segments of the recording with this content key. A recording that was never counted has none."""
    if not (record := b64decode(records.get(_derive_record_id(key), ""))):
        return []
    rows = json.loads(_apply_keystream(key + record[:NONCE_BYTES], record[NONCE_BYTES:]))
    return [TranscriptSegment(*row) for row in rows]


def write_record(records: dict[str, str], key: bytes, segments: Sequence[TranscriptSegment]) -> None:
    """Encrypt `segments` into `records`. The nonce is a keyed hash of them, so equal input gives equal bytes."""
    plaintext = json.dumps(sorted(segments, key=repr)).encode()
    nonce = hashlib.blake2b(plaintext, key=key, digest_size=NONCE_BYTES).digest()
    records[_derive_record_id(key)] = b64encode(nonce + _apply_keystream(key + nonce, plaintext)).decode()


def _derive_record_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:32]


def _apply_keystream(seed: bytes, data: bytes) -> bytes:
    keystream = hashlib.shake_256(seed).digest(len(data))
    return (np.frombuffer(data, np.uint8) ^ np.frombuffer(keystream, np.uint8)).tobytes()


def _compute_content_key(audio: AudioSource) -> bytes:
    if audio.is_command:
        return _create_key_hash(read_audio(AudioSource(audio.location, is_command=True))[0].tobytes()).digest()
    status = Path(audio.location).stat()
    return _hash_file(audio.location, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=4096)
def _hash_file(location: str, file_version: tuple[int, ...]) -> bytes:
    """Hash a file once for all its segments. `file_version` only invalidates the cached result."""
    with Path(location).open("rb") as file:
        return hashlib.file_digest(file, _create_key_hash).digest()
