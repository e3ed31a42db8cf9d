#!/usr/bin/env python3
"""Time `xenophone transcribe` with world beside Whisper-base, on the same clips of unseen languages, and count errors.

Times are of whole processes, after a warm-up. xenophone starts once for each language, with a loop over the
words of its clips, padded with words made of their halves. A peer starts once, and takes no word list. It is given the
language, or a supported one with similar spelling, which saves language detection.
It decodes greedily, with no timestamps, no temperature fallback and at most 64 tokens: transformers in batches of 8,
faster-whisper a clip on each core. All text is scored in lower case, without punctuation.

Example: benchmarks/against_whisper.py --faster-python ~/faster/bin/python ~/corpora/commonvoice bench
"""

import json
import os
import random
import sys
import time
import unicodedata
from argparse import Namespace
from itertools import accumulate
from pathlib import Path

import numpy as np
from measure import Command, Recorder, build_command, call_in_subprocess, format_markdown_table, reset_directory

from xenophone.commands.step import Step
from xenophone.corpora.prepare import read_corpus
from xenophone.files.atomic import write_lines, write_text
from xenophone.files.audio import AudioSource, read_audio, read_rate_and_duration, write_audio
from xenophone.parallel.pool import get_job_count, map_shards
from xenophone.scoring.error_rates import score_transcripts

RATE = 16000
WHISPER_LANGUAGES = {"eo": "it", "cv": "tt", "or": "bn", "sl": "sl", "rw": "sw", "cnh": "id", "kab": "mt"}
PRECISIONS = ("float32", "bfloat16")
PEERS_SCRIPT = Path(__file__).absolute().with_name("whisper_peers.py")
Texts = dict[str, str]  # by the recording's path


def copy_clips(corpus: Path, language: str, minutes: float, loop_size: int, work: Path) -> Texts:
    """Write LANGUAGE/*.wav and the word loop LANGUAGE.txt under work, and return the transcripts by path."""
    clips, rng, references = read_corpus(corpus, language=language), random.Random(0), Texts()
    rng.shuffle(clips)
    for clip, seconds in zip(clips, accumulate(read_rate_and_duration(clip.audio)[1] for clip in clips), strict=True):
        write_audio(path := work / language / f"{len(references):04}.wav", read_audio(clip.audio, RATE)[0], RATE)
        references[str(path)] = " ".join(clip.words or ())
        if seconds >= 60 * minutes:
            break
    corpus_words = list(dict.fromkeys(word for clip in clips for word in clip.words or ()))
    words = set(" ".join(references.values()).split())
    halves = (
        a[: len(a) // 2 + 1] + b[len(b) // 2 :] for a, b in (rng.sample(corpus_words, 2) for _ in range(9 * loop_size))
    )
    padding_words = [word for word in dict.fromkeys([*corpus_words, *halves]) if word not in words]
    write_lines(work / f"{language}.txt", sorted([*words, *padding_words[: max(0, loop_size - len(words))]]))
    return references


def normalise_words(text: str) -> list[str]:
    """Return the words of text in lower case, without punctuation."""
    characters = (
        character for character in text.casefold().replace("-", " ") if unicodedata.category(character)[0] in "LMNZ"
    )
    return unicodedata.normalize("NFC", "".join(characters)).split()


def format_word_error_rate(references: Texts, hypotheses: Texts) -> str:
    """Return the word error rate in % over the recordings in references."""
    counts = score_transcripts(
        *({path: normalise_words(texts[path]) for path in references} for texts in (references, hypotheses))
    )
    return f"{counts.rate:.1f}"


def build_recogniser_commands(
    args: Namespace, languages_path: Path, clips: dict[str, list[str]]
) -> dict[str, list[Command]]:
    """Write each clip's Whisper language to languages_path, and return the commands of each recogniser."""
    write_text(
        languages_path,
        json.dumps({path: WHISPER_LANGUAGES.get(name, name) for name, paths in clips.items() for path in paths}),
    )
    xenophone_line = "xenophone transcribe --nj {0} --language {1} --loop {1}.txt world"
    return {
        "xenophone": [
            build_command(xenophone_line.format(get_job_count(), name), *paths) for name, paths in clips.items()
        ],
        **{
            f"transformers, {precision}": [
                [
                    sys.executable,
                    PEERS_SCRIPT,
                    "transformers",
                    "openai/whisper-base",
                    precision,
                    get_job_count(),
                    languages_path,
                ]
            ]
            for precision in args.precisions
        },
        "faster-whisper, int8": [
            [
                args.faster_python,
                PEERS_SCRIPT,
                "faster-whisper",
                args.faster_model,
                "int8",
                get_job_count(),
                languages_path,
            ]
        ],
    }


def measure_peak_multiply_adds(size: int = 768, inner: int = 4096) -> float:
    """Return the best rate, in multiply-adds a second, of large 8-bit onnxruntime products on all cores.

    The default shape was the fastest tried. A square of 2,048 overflows the caches, and achieves two thirds of it.
    """
    from onnx import TensorProto, helper, numpy_helper

    from xenophone.acoustic.neural.encoders.onnx_encoder import import_onnxruntime

    left, right = np.random.default_rng(0).integers(0, 64, (2, size, inner), np.uint8)
    source = helper.make_tensor_value_info("a", TensorProto.UINT8, None)
    target = helper.make_tensor_value_info("c", TensorProto.INT32, None)
    node, weights = helper.make_node("MatMulInteger", ["a", "b"], ["c"]), right.T.astype(np.int8)
    graph = helper.make_graph([node], "product", [source], [target], [numpy_helper.from_array(weights, "b")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = import_onnxruntime().SessionOptions()
    options.intra_op_num_threads = 1
    session = import_onnxruntime().InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    times, count = [], 32 * get_job_count()
    for _ in range(5):
        start = time.perf_counter()
        list(map_shards(lambda _: len(session.run(None, {"a": left})), range(count)))
        times.append(time.perf_counter() - start)
    return count * size**2 * inner / min(times)


def measure_encoder_throughput(paths: list[str]) -> str:
    """Report the speed of the encoder alone, including the spectrogram, on every frame of the clips at paths."""
    import xenophone
    from xenophone.acoustic.neural.components import NeuralFrontEnd
    from xenophone.acoustic.neural.log_mel import BAND_COUNT

    frontend = xenophone.load("world").model.acoustic.frontend
    assert isinstance(frontend, NeuralFrontEnd)
    encoder = frontend.encoder
    clips = [read_audio(AudioSource(path))[0] for path in paths]
    width = list(map_shards(encoder.encode, clips[:1]))[0].shape[1] // len(encoder.layers)
    start = time.perf_counter()
    lengths = np.concatenate(
        list(map_shards(lambda clip: [len(out) for out, _ in encoder.encode_windows(clip)], clips))
    )
    seconds, peak = time.perf_counter() - start, measure_peak_multiply_adds()
    frame_multiply_adds = (
        6 * BAND_COUNT * width + 3 * width**2 + max(encoder.layers) * (12 * width**2 + 2 * lengths * width)
    )
    rate = lengths @ frame_multiply_adds / seconds
    return (
        f"The encoder alone runs at {sum(map(len, clips)) / RATE / seconds:.0f} times real time, or {rate / 1e9:.0f} "
        f"billion multiply-adds a second: {100 * rate / peak:.0f} % of the {peak / 1e9:.0f} of large 8-bit products."
    )


def run_comparison(args: Namespace) -> None:
    """Print the comparison for the parsed command line."""
    work, minutes = reset_directory(args.work.absolute()), args.minutes / len(args.languages)
    references = {
        name: copy_clips(args.commonvoice / name, name, minutes, args.loop_size, work) for name in args.languages
    }
    all_references = {path: text for texts in references.values() for path, text in texts.items()}
    speech_seconds = sum(read_rate_and_duration(AudioSource(path))[1] for path in all_references)
    recorder, rows = Recorder(work, environment), []
    warm_up = build_recogniser_commands(
        args, work / "first.json", {name: list(texts)[:1] for name, texts in references.items()}
    )
    for name, commands in build_recogniser_commands(
        args, work / "all.json", {name: list(texts) for name, texts in references.items()}
    ).items():
        for _ in range(2):  # the first may download or compile
            recorder.run_stage(f"{name}, start", *warm_up[name])
        recorder.run_stage(name, *commands)
        lines = recorder.get_log_path(name).read_text(encoding="utf-8").splitlines()
        hypotheses, measurement = dict(line.split("\t", 1) for line in lines if "\t" in line), recorder.stages[name]
        times = [
            f"{value:.1f}"
            for value in (
                measurement.seconds,
                recorder.stages[f"{name}, start"].seconds,
                measurement.cpu_seconds,
                speech_seconds / measurement.seconds,
            )
        ]
        errors = [format_word_error_rate(texts, hypotheses) for texts in (all_references, *references.values())]
        time_ratio = measurement.seconds / recorder.stages["xenophone"].seconds
        rows.append([name, *times, f"{time_ratio:.1f}", f"{measurement.peak_mib:.0f}", *errors])
    header = [
        "Recogniser",
        "Seconds",
        "One clip each",
        "CPU s",
        "Times real time",
        "Times xenophone's",
        "MiB",
        "Word errors, %",
        *references,
    ]
    print(
        format_markdown_table(
            f"{len(all_references)} clips, {speech_seconds / 60:.1f} minutes, {get_job_count()} cores", header, rows
        )
    )
    print(
        call_in_subprocess(measure_encoder_throughput, list(all_references)), f"Load average: {os.getloadavg()[0]:.1f}."
    )


if __name__ == "__main__":
    # xenophone limits the matrix libraries to one thread through these variables. The peers use their defaults.
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    step = Step(__doc__)
    step.option("--languages", tuple(WHISPER_LANGUAGES), "directories of COMMONVOICE")
    step.option("--minutes", 20.0, "of clips, divided equally among the languages", minimum=0)
    step.option("--loop-size", 1000, "words in xenophone's loop", minimum=1)
    step.option("--precisions", PRECISIONS, "of transformers; only some processors are fast at the second", PRECISIONS)
    step.option("--faster-python", sys.executable, "a Python that has faster-whisper")
    step.option("--faster-model", "base", "its name for Whisper-base, or the whole path of a converted copy")
    step.input("commonvoice", "holds a Common Voice corpus for each language")
    step.parser.add_argument("work", type=Path, help="a directory for the WAV copies and the hypotheses")
    with step.run() as args:
        run_comparison(args)
