#!/usr/bin/env python3
r"""Run Kaldi's standard stages and xenophone's on the same WAV files and cores, and print time, memory and WER.

Each run's measurements are stored in WORK/NAME/RUN.json, so one run can be repeated alone.

It needs the test extra, Kaldi's programs in one directory (as conda-forge has them), the steps/ and utils/ of its
egs/wsj/s5, and paths without spaces. an4 needs etc/an4.dic and etc/an4.lm, and speechocean762 needs
resource/lexicon.txt and resource/bigram.arpa. Run it on an idle machine, with --run cold once before --run ours.

Example: benchmarks/against_kaldi.py --kaldi-programs ~/kaldi/bin --kaldi-scripts ~/kaldi/egs/wsj/s5 \
             an4 ~/corpora/an4 bench
"""

import argparse
from pathlib import Path

from kaldi_stages import run_kaldi
from kaldi_tables import iter_table_lines, sum_stages
from measure import MARKER_FILE, read_measurements, reset_directory
from wav_corpus import CORPORA, copy_corpus
from xenophone_stages import run_xenophone

from xenophone.commands.step import Step
from xenophone.files.errors import InputError
from xenophone.parallel.pool import get_job_count

RUN_NAMES = "kaldi", "cold", "ours", "apart"


def run_comparison(args: argparse.Namespace) -> None:
    """Measure the runs that args selects, and print tables of all stored measurements."""
    corpus, work, jobs = CORPORA[args.name], Path(args.work).absolute() / args.name, get_job_count()
    corpus_copy, xenophone_name = work / "corpus", f"ours_{args.size}_size"
    if "kaldi" in args.run and not (args.kaldi_programs and args.kaldi_scripts):
        raise InputError("Give --kaldi-programs and --kaldi-scripts, or --run ours.")
    copy_corpus(corpus, args.corpus, corpus_copy)
    if "kaldi" in args.run:
        programs, scripts = args.kaldi_programs.absolute(), args.kaldi_scripts.absolute()
        if unknown := set(args.kaldi_stages) - read_measurements(work / "kaldi.json").keys():
            raise InputError(f"Not measured before: {' '.join(sorted(unknown))}. Leave out --kaldi-stages.")
        kaldi_directory = work / "kaldi" if args.kaldi_stages else reset_directory(work / "kaldi")
        run_kaldi(corpus, corpus_copy, kaldi_directory, programs, scripts, jobs, args.kaldi_stages)
    kernel_cache_directory = work.parent / "kernels"
    setup = args.size == "kaldi", jobs
    cold_path = work / f"{xenophone_name}_cold.json"
    if "cold" in args.run:
        run_xenophone(
            corpus,
            corpus_copy,
            reset_directory(cold_path.with_suffix("")),
            *setup,
            reset_directory(kernel_cache_directory),
        )
    variants = {
        "ours": (xenophone_name, "as a recipe starts them"),
        "apart": (f"{xenophone_name}_apart", "each started by itself"),
    }
    for run_name, (name, description) in variants.items():
        if run_name in args.run:
            if not (kernel_cache_directory / MARKER_FILE).exists():
                raise InputError("No kernels are compiled yet. Add cold to --run.")
            run_xenophone(
                corpus, corpus_copy, reset_directory(work / name), *setup, kernel_cache_directory, run_name == "apart"
            )
        if stages := read_measurements(work / f"{name}.json"):
            print(f"## {args.name}, {jobs} jobs, {args.size} model size, steps {description}\n")
            print(*iter_table_lines(read_measurements(work / "kaldi.json"), stages), "", sep="\n")
    measured = read_measurements(work / f"{xenophone_name}.json")
    cold_total, warm_total = (
        sum_stages(measurements, list(measured)) for measurements in (read_measurements(cold_path), measured)
    )
    if cold_total and warm_total:
        print(f"Numba's first compilation: {cold_total.seconds - warm_total.seconds:.0f} s more on the cold run.")


step = Step(__doc__)
step.input("--kaldi-programs", "a directory with all of Kaldi's and OpenFst's programs")
step.input("--kaldi-scripts", "the directory that holds Kaldi's steps/ and utils/")
step.option(
    "--run",
    RUN_NAMES,
    "the runs to measure: ours is xenophone, cold adds compilation, apart starts each step alone; none only prints",
    choices=RUN_NAMES,
)
step.option("--kaldi-stages", (), "measure only these of its stages again, after a whole run")
step.option("--size", "default", "xenophone's model size", choices=("kaldi", "default"))
step.option("name", "", "the corpus", choices=tuple(CORPORA))
step.input("corpus", "its directory")
step.option("work", "", "the directory for copies, models and measurements")
with step.run() as args:
    run_comparison(args)
