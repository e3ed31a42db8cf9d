#!/usr/bin/env python3
"""Stream the same English recordings through xenophone and PocketSphinx on one core; print speed, errors and delay.

Example: benchmarks/against_pocketsphinx.py work/open/export/robust.xen data/test
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

if TYPE_CHECKING:
    from xenophone.corpora.datadir import Utterance
    from xenophone.recognition.streaming import Stream

RATE = 16000
ChunkedRecording = tuple["Utterance", list[bytes]]
Hypotheses = dict[str, list[str]]


def read_chunks(utterance: Utterance, milliseconds: int) -> list[bytes]:
    """Return the audio of utterance as 16-bit PCM at RATE, in chunks of milliseconds."""
    from xenophone.files.audio import read_audio

    data = (read_audio(utterance.audio, RATE)[0] * 32768).clip(-32768, 32767).astype("<i2").tobytes()
    chunk_bytes = 2 * RATE * milliseconds // 1000
    return [data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes)]


def decode_with_xenophone(stream: Stream, is_per_speaker: bool, recordings: Sequence[ChunkedRecording]) -> Hypotheses:
    """Return the words by utterance ID, resetting stream after each speaker if is_per_speaker, else each recording."""
    hypotheses = {}
    for _, group in groupby(recordings, lambda pair: pair[0].speaker if is_per_speaker else pair[0].id):
        for utterance, chunks in group:
            results = [result for chunk in chunks for result in stream.feed(chunk)] + stream.flush()
            hypotheses[utterance.id] = [word for result in results if result.final for word in result.words]
        stream.close()
    return hypotheses


def decode_with_pocketsphinx(
    decoder: Any, is_full_utterance: bool, recordings: Sequence[ChunkedRecording]
) -> Hypotheses:
    """Return the words by utterance ID, giving decoder each recording at once if is_full_utterance, else in chunks."""
    hypotheses = {}
    for utterance, chunks in recordings:
        decoder.start_utt()
        for chunk in [b"".join(chunks)] if is_full_utterance else chunks:
            decoder.process_raw(chunk, full_utt=is_full_utterance)
        decoder.end_utt()
        hypotheses[utterance.id] = hypothesis.hypstr.split() if (hypothesis := decoder.hyp()) else []
    return hypotheses


def iter_table_lines(
    recognisers: dict[str, Callable[[Sequence[ChunkedRecording]], Hypotheses]], recordings: list[ChunkedRecording]
) -> Iterator[str]:
    """Run each of recognisers on recordings, and yield a Markdown table of speed and errors."""
    from xenophone.scoring.error_rates import score_transcripts

    seconds = sum(len(chunk) for _, chunks in recordings for chunk in chunks) / 2 / RATE
    yield f"{len(recordings)} recordings, {seconds / 60:.1f} minutes\n"
    yield "| Recogniser | Times real time | Errors | WER % |\n|---|---:|---:|---:|"
    for name, recognise in recognisers.items():
        start = time.process_time()
        hypotheses = recognise(recordings)
        speed = seconds / (time.process_time() - start)
        counts = score_transcripts({utterance.id: utterance.words or () for utterance, _ in recordings}, hypotheses)
        yield f"| {name} | {speed:.0f} | {counts.errors} | {counts.rate or 0:.2f} |"


def measure_long_stream(stream: Stream, recordings: Sequence[ChunkedRecording], minutes: float) -> str:
    """Report delay and memory on one stream of minutes that repeats recordings, with a second of silence after each."""
    import numpy as np
    import psutil

    silence = [bytes(2 * RATE // 100)] * 100
    delays, memory, seconds, process = [], [], 0.0, psutil.Process()
    for _, chunks in cycle(recordings):
        for chunk in chunks + silence:
            start = time.process_time()
            if any(result.final for result in stream.feed(chunk)):
                delays.append(1000 * (time.process_time() - start))
            seconds += len(chunk) / 2 / RATE
        memory.append(process.memory_info().rss / 2**20)
        if seconds >= 60 * minutes:
            break
    return (
        f"\nOne stream of {seconds / 60:.0f} minutes, {len(memory)} recordings: {len(delays)} final results, after "
        f"{np.median(delays):.1f} ms (median) and at most {max(delays):.1f} ms from their end-points. "
        f"Memory: {memory[len(memory) // 10]:.1f} MiB after a tenth, {memory[-1]:.1f} MiB at the end."
    )


def run_comparison(args: argparse.Namespace) -> None:
    """Print the comparison for the parsed command line."""
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.datadir import read_data_dir
    from xenophone.language.constraints import restrict_to_one_language
    from xenophone.language.jsgf import read_jsgf
    from xenophone.recognition.streaming import Stream

    try:
        from pocketsphinx import Decoder
    except ImportError:
        raise InputError("PocketSphinx is not installed. Run pip install pocketsphinx.") from None
    model, utterances = Model.load(args.model), sorted(read_data_dir(args.data), key=lambda u: u.speaker)
    grammar = args.grammar or Path(__file__).with_name("digit.jsgf")
    english = [tag for tag in model.lang.languages if tag.startswith("en")]
    words = restrict_to_one_language(read_jsgf(grammar), model.lang, english)
    stream = Stream(model, words, RATE)
    decoder = Decoder(jsgf=str(grammar), samprate=RATE, loglevel="FATAL")
    recordings = [(utterance, read_chunks(utterance, args.chunk_ms)) for utterance in utterances]
    recognisers = {
        "xenophone, a stream for each speaker": partial(decode_with_xenophone, stream, True),
        "xenophone, a new stream for each recording": partial(decode_with_xenophone, stream, False),
        "xenophone, a stream for each speaker, rejecting nothing": partial(
            decode_with_xenophone, Stream(model, words, RATE, threshold=0), True
        ),
        "PocketSphinx, streaming": partial(decode_with_pocketsphinx, decoder, False),
        "PocketSphinx, whole recordings": partial(decode_with_pocketsphinx, decoder, True),
    }
    print(*iter_table_lines(dict(recognisers), recordings), sep="\n")
    if args.minutes:
        print(measure_long_stream(stream, recordings, args.minutes))


step = Step(__doc__)
step.input("--grammar", "a JSGF grammar that both can read; by default, one digit")
step.option("--chunk-ms", 100, "audio in each call", minimum=1)
step.option("--minutes", 60.0, "length of the one long stream that measures delay and memory", minimum=0)
step.input("model", "the xenophone model")
step.input("data", "a data directory of English speech")
with step.run() as args:
    run_comparison(args)
