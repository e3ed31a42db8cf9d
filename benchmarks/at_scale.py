#!/usr/bin/env python3
"""Time large inputs, long training, a large vocabulary, and every step. Prints Markdown tables.

CORPORA holds speechocean762, emodb and kerstin, and for `recipes` what their conf/open.conf names.

Its large n-grams have the size of real ones but predict less, so their error rate only shows that the search works.
Run any recipe first, so that the kernels are compiled.

Example: benchmarks/at_scale.py --parts inputs,vocabulary ~/corpora bench
"""

import argparse
import os
import sys
from pathlib import Path

import every_step
import large_inputs
from measure import (
    Measurement,
    Recorder,
    build_command,
    call_in_subprocess,
    compute_speech_seconds,
    format_markdown_table,
    reset_directory,
)

from xenophone.commands.step import Step
from xenophone.files.atomic import write_lines
from xenophone.parallel.pool import get_job_count

SECTIONS = ("inputs", "training", "vocabulary", "steps", "recipes")
SPEEDS = "0.9,0.92,0.94,0.96,0.98,1,1.02,1.04,1.06,1.08"
TRAINING_CHAIN = {"tri": ("mono", "train_tri"), "lda": ("tri", "train_lda_mllt"), "sat": ("lda", "train_sat")}


def format_cells(measurement: Measurement) -> list[str]:
    """Return the table cells for seconds and peak MiB."""
    return [f"{measurement.seconds:.1f}", f"{measurement.peak_mib:.0f}"]


def measure_large_inputs(recorder: Recorder, size_fraction: float) -> str:
    """Return a table of the time to prepare and load inputs of size_fraction times the full size."""
    utterance_count, entry_count = round(100_000 * size_fraction), round(200_000 * size_fraction)
    call_in_subprocess(large_inputs.write_corpus, recorder.directory / "corpus", utterance_count)
    call_in_subprocess(large_inputs.write_lexicon, recorder.directory / "big.dic", entry_count)
    words, ngrams = call_in_subprocess(
        large_inputs.write_trigram,
        recorder.directory / "big.arpa",
        round(50_000 * size_fraction),
        round(2_000_000 * size_fraction),
    )

    def build_load_command(module: str, reader: str, file: str) -> list[object]:
        return build_command(
            "python -c", f"import pathlib, xenophone.language.{module} as m; m.{reader}(pathlib.Path('{file}'))"
        )

    jobs = {
        f"prepare {utterance_count:,} utterances": build_command(
            "local/prepare_corpus.py --language en-us corpus data"
        ),
        "G2P for their words": build_command("utils/prepare_lang.py --language en-us --data data lang"),
        "validate them, without audio": build_command("utils/validate_data_dir.py --audio false --lang lang data"),
        f"load a lexicon of {entry_count:,} words": build_load_command("lexicon.formats", "read_lexicon", "big.dic"),
        f"load an ARPA file of {words:,} words and {ngrams:,} n-grams": build_load_command(
            "arpa", "read_arpa", "big.arpa"
        ),
    }
    for index, job in enumerate(jobs.values()):
        recorder.run_stage(str(index), job)
    rows = [
        [name, *format_cells(measurement)] for name, measurement in zip(jobs, recorder.stages.values(), strict=True)
    ]
    return format_markdown_table("Large inputs", ["Job", "Seconds", "Peak MiB"], rows)


def prepare_english(recorder: Recorder, corpora: Path, split: str, speeds: str, minutes: float) -> None:
    """Write data/SPLIT as WAV copies of speechocean762 at speeds, limited to minutes unless that is 0."""
    recorder.run_stage(
        f"copy_{split}",
        build_command(
            f"local/prepare_corpus.py --part {split} --minutes {minutes} speechocean762 source/{split} --corpora",
            corpora,
        ),
        build_command(f"steps/perturb_speed.py --factors {speeds} source/{split} data/{split}"),
    )


def train_english(recorder: Recorder, corpora: Path, speeds: str, size_fraction: float) -> dict[str, Measurement]:
    """Train from monophones to SAT on copies at speeds, and return the measurements by stage, with their total."""
    prepare_english(recorder, corpora, "train", speeds, 0 if size_fraction == 1 else 4)
    lexicon = corpora / "speechocean762/resource/lexicon.txt"
    recorder.run_stage("lang", build_command("utils/prepare_lang.py --data data/train lang --lexicon", lexicon))
    recorder.run_stage("features", build_command("steps/make_mfcc.py data/train"))
    recorder.run_stage("mono", build_command("steps/train_mono.py data/train lang exp/mono"))
    for system, (earlier, script) in TRAINING_CHAIN.items():
        align = build_command(f"steps/align.py exp/{earlier} data/train ali/{earlier}")
        recorder.run_stage(
            system, align, build_command(f"steps/{script}.py data/train lang ali/{earlier} exp/{system}")
        )
    stages = {name: recorder.stages[name] for name in ("features", "mono", *TRAINING_CHAIN)}
    seconds, peak = sum(m.seconds for m in stages.values()), max(m.peak_mib for m in stages.values())
    return stages | {"all": Measurement(seconds, peak_mib=peak)}


def measure_training(base_recorder: Recorder, tenfold_recorder: Recorder, corpora: Path, size_fraction: float) -> str:
    """Return a table of training times on one copy and on ten copies of the speech."""
    small, large = (
        train_english(base_recorder, corpora, "1", size_fraction),
        train_english(tenfold_recorder, corpora, SPEEDS, size_fraction),
    )
    hours = [
        f"{compute_speech_seconds(recorder.directory / 'data/train') / 3600:.1f} h"
        for recorder in (base_recorder, tenfold_recorder)
    ]
    header = ["Stage", *(f"{amount}, {unit}" for amount in hours for unit in ("s", "MiB")), "Times as long"]
    rows = [
        [n, *format_cells(small[n]), *format_cells(large[n]), f"{large[n].seconds / small[n].seconds:.1f}"]
        for n in small
    ]
    return format_markdown_table("Training on ten times the speech", header, rows)


def measure_large_vocabulary(recorder: Recorder, corpora: Path, model: Path, size_fraction: float) -> str:
    """Return a table of decoding speed with a large trigram. A run on one short utterance gives the start-up time."""
    prepare_english(recorder, corpora, "dev", "1", 10 if size_fraction == 1 else 1)
    recorder.run_stage(
        "text", build_command("local/prepare_corpus.py --part train speechocean762 source/train --corpora", corpora)
    )
    words, ngrams = call_in_subprocess(
        large_inputs.write_trigram,
        recorder.directory / "big.arpa",
        round(50_000 * size_fraction),
        round(1_000_000 * size_fraction),
        recorder.directory / "source/train",
    )
    recorder.run_stage("subset", build_command("utils/subset_data.py --minutes 0.001 data/dev data/one"))
    seconds, rows = compute_speech_seconds(recorder.directory / "data/dev"), []
    full_runs = [(str(jobs), jobs, "dev") for jobs in sorted({1, get_job_count()})]
    for run, jobs, name in [("compiling", 1, "one"), ("startup", 1, "one"), *full_runs]:
        decode = build_command(f"steps/decode.py --nj {jobs} --lm big.arpa", model, f"data/{name}", f"decode_{run}")
        recorder.run_stage(run, decode, build_command(f"steps/score.py data/{name}/text decode_{run}/text"))
        if name == "dev":
            startup_seconds, full_run = recorder.stages["startup"].seconds, recorder.stages[run]
            speed = seconds / max(full_run.seconds - startup_seconds, 0.01)
            rows.append([run, f"{startup_seconds:.1f}", *format_cells(full_run), f"{speed:.0f}", f"{full_run.wer}"])
    header = ["Jobs", "Start-up, s", "In all, s", "Peak MiB", "Times real time, after start-up", "WER, %"]
    return format_markdown_table(f"{words:,} words and {ngrams:,} n-grams, on {seconds:.0f} s of speech", header, rows)


def run_benchmark(args: argparse.Namespace) -> None:
    """Print the tables that args selects, and write them to at_scale.md."""
    work, corpora, size_fraction = (
        Path(args.work).absolute(),
        args.corpora.absolute(),
        1 if args.size == "full" else 0.02,
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"  # so that recipes use this Python

    def create_recorder(name: str) -> Recorder:
        return Recorder(reset_directory(work / name), os.environ | {"XENOPHONE_NJ": str(get_job_count()), "PATH": path})

    def add_table(table: str) -> None:
        tables.append(f"{table}\nLoad average: {os.getloadavg()[0]:.1f}.\n")
        write_lines(work / "at_scale.md", tables)
        print(tables[-1], flush=True)

    tables = [f"# {get_job_count()} jobs, {args.size} size\n"]
    print(tables[0])
    if "inputs" in args.parts:
        add_table(measure_large_inputs(create_recorder("inputs"), size_fraction))
    if "training" in args.parts:
        add_table(measure_training(create_recorder("once"), create_recorder("tenfold"), corpora, size_fraction))
    if "vocabulary" in args.parts:
        if not args.model and "training" not in args.parts:
            train_english(create_recorder("once"), corpora, "1", size_fraction)
        add_table(
            measure_large_vocabulary(
                create_recorder("vocabulary"), corpora, (args.model or work / "once/exp/sat").absolute(), size_fraction
            )
        )
    if "steps" in args.parts:
        add_table(
            every_step.measure_steps(
                {name: create_recorder(name) for name in every_step.CORPORA}, corpora, size_fraction
            )
        )
    if "recipes" in args.parts:
        add_table(every_step.measure_recipes(create_recorder("recipes"), corpora if size_fraction == 1 else None))


step = Step(__doc__)
step.option("--parts", SECTIONS, "what to measure", choices=SECTIONS)
step.option("--size", "full", "small only shows that the benchmark runs", choices=("full", "small"))
step.input("--model", "an English model for the large vocabulary, instead of training one")
step.input("corpora", "the directory that holds the corpora")
step.option("work", "", "the directory for inputs, models and measurements; the full size takes 6 GB")
with step.run() as args:
    run_benchmark(args)
