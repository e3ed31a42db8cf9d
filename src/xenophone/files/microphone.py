"""Streaming audio input from the microphone."""

import logging
import queue
from collections.abc import Iterator

import numpy as np

from xenophone.arrays import Floats
from xenophone.files.errors import InputError

logger = logging.getLogger(__name__)


def record_microphone() -> tuple[int, Iterator[Floats]]:
    """Open the default input device. Recording starts when the first chunk is requested.

    Returns:
        The device's sample rate in Hz, and an endless iterator of chunks of shape (frame_count, 1). Chunks are queued
        while the caller is busy.

    Raises:
        InputError: If sounddevice or PortAudio is not installed, or no microphone can be opened.
    """
    try:
        import sounddevice
    except ImportError:
        raise InputError("The microphone needs one more package. Run: pip install sounddevice") from None
    except OSError:
        raise InputError("The microphone needs PortAudio. On Debian or Ubuntu, install libportaudio2.") from None
    chunks = queue.SimpleQueue[bytes]()
    try:
        device = sounddevice.RawInputStream(
            channels=1, dtype="int16", callback=lambda data, *_: chunks.put(bytes(data))
        )
    except sounddevice.PortAudioError as error:
        raise InputError(f"No microphone could be opened ({error}). Check the system's audio settings.") from None

    def iter_chunks() -> Iterator[Floats]:
        with device:
            logger.info("Recording. Press Ctrl-C to stop.")
            while True:
                yield np.frombuffer(chunks.get(), np.int16)[:, None] / np.float32(1 << 15)

    return round(device.samplerate), iter_chunks()
