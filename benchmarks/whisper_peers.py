"""Whisper-base as its users run it, for against_whisper.py. It needs only the peer's packages.

Arguments: transformers or faster-whisper, the model, the numeric type, the cores, and a JSON file that gives each
recording's language. It prints each recording's path, a tab, and the text.
"""

import json
import sys
import wave
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

RATE = 16000
BATCH_SIZE = 8
MAX_TOKEN_COUNT = 64  # twice what a clip needs; in an unseen language, Whisper may repeat itself indefinitely


def read_samples(path: str) -> np.ndarray:
    """Return the samples of a mono 16-bit WAV file, from -1 to 1."""
    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(32768)


def run_transformers(
    model_name: str, precision: str, core_count: int, languages: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each recording's path and text, decoded by transformers in batches. languages is keyed by path."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    torch.set_num_threads(core_count)
    processor = WhisperProcessor.from_pretrained(model_name)
    model = WhisperForConditionalGeneration.from_pretrained(model_name, dtype=getattr(torch, precision))
    paths = sorted(languages, key=lambda path: Path(path).stat().st_size)  # so that a batch's texts end together
    for batch in (paths[start : start + BATCH_SIZE] for start in range(0, len(paths), BATCH_SIZE)):
        mel = processor([read_samples(path) for path in batch], sampling_rate=RATE, return_tensors="pt").input_features
        with torch.inference_mode():
            tokens = model.generate(
                mel.to(model.dtype), language=[languages[path] for path in batch], max_new_tokens=MAX_TOKEN_COUNT
            )
        yield from zip(batch, processor.batch_decode(tokens, skip_special_tokens=True), strict=True)


def run_faster_whisper(
    model_name: str, precision: str, core_count: int, languages: dict[str, str]
) -> Iterator[tuple[str, str]]:
    """Yield each recording's path and text, decoded by faster-whisper on core_count threads."""
    from faster_whisper import WhisperModel

    model = WhisperModel(model_name, "cpu", compute_type=precision, cpu_threads=1, num_workers=core_count)

    def transcribe_file(path: str) -> str:
        greedy = {"beam_size": 1, "temperature": 0.0, "without_timestamps": True, "max_new_tokens": MAX_TOKEN_COUNT}
        return "".join(segment.text for segment in model.transcribe(read_samples(path), languages[path], **greedy)[0])

    with ThreadPoolExecutor(core_count) as threads:
        yield from zip(languages, threads.map(transcribe_file, languages), strict=True)


if __name__ == "__main__":
    peer, name, precision, cores, listing = sys.argv[1:]
    recognise = {"transformers": run_transformers, "faster-whisper": run_faster_whisper}[peer]
    for path, text in recognise(name, precision, int(cores), json.loads(Path(listing).read_text())):
        sys.stdout.buffer.write(f"{path}\t{' '.join(text.split())}\n".encode())
