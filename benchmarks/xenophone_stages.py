"""The xenophone steps that correspond to the stages in kaldi_stages.py."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
from measure import Command, Recorder
from wav_corpus import BenchmarkCorpus

from xenophone.files.resources import ROOT
from xenophone.recipe import call
from xenophone.recipe.warm import start_fork_server

TRAINERS = [("mono", "tri", "train_tri"), ("tri", "lda", "train_lda_mllt"), ("lda", "sat", "train_sat")]


def run_xenophone(
    corpus: BenchmarkCorpus,
    corpus_copy: Path,
    directory: Path,
    uses_kaldi_size: bool,
    jobs: int,
    kernel_cache_directory: Path,
    is_standalone: bool = False,
) -> None:
    """Train, decode and score with xenophone, and record each stage.

    Args:
        corpus: Gives the model size and the systems to decode.
        corpus_copy: Directory that `copy_corpus` wrote.
        directory: Working directory.
        uses_kaldi_size: Whether to use Kaldi's numbers of leaves and Gaussians instead of the defaults.
        jobs: Number of parallel jobs.
        kernel_cache_directory: Numba's cache. If it is empty, the times include compilation.
        is_standalone: Whether each step starts a new interpreter. Otherwise steps are forked, as in a recipe, from one
            process that has loaded the libraries.
    """
    recorder = Recorder(
        directory, os.environ | {"XENOPHONE_NJ": str(jobs), "NUMBA_CACHE_DIR": str(kernel_cache_directory)}
    )
    with ExitStack() as stack:
        launcher: list[object] = [sys.executable]
        if not is_standalone and (descriptors := stack.enter_context(start_fork_server(recorder.environment))):
            recorder.inherited_descriptors, recorder.server = descriptors, psutil.Process().children()[-1]
            launcher += ["-S", "-P", call.__file__]
        _run_stages(recorder, launcher, corpus, corpus_copy, uses_kaldi_size)


def _run_stages(
    recorder: Recorder, launcher: Command, corpus: BenchmarkCorpus, corpus_copy: Path, uses_kaldi_size: bool
) -> None:
    def build_step(name: str, *words: object) -> Command:
        return [*launcher, ROOT / f"{name}.py", *words]

    lm = ("--lm", corpus_copy / "lm.arpa")
    size = ("--leaves", corpus.leaves, "--gaussians", corpus.gaussians) if uses_kaldi_size else ()
    lexicon = ("--lexicon", corpus_copy / "lexicon.txt", "--phone-set", "arpabet", "--g2p", "false")
    # Kaldi is given its data directories, and the first step waits for the libraries.
    recorder.run_stage(
        "start",
        *(build_step("local/prepare_corpus", corpus_copy / split, f"data/{split}") for split in ("train", "test")),
    )
    recorder.run_stage("prepare", build_step("utils/prepare_lang", *lexicon, "--data", "data/train", "lang"))
    for split in ("train", "test"):
        recorder.run_stage(f"features_{split}", build_step("steps/make_mfcc", f"data/{split}"))

    def get_tuning_flags(system: str) -> tuple[object, ...]:
        return lm if system in corpus.decoded_systems else ()

    recorder.run_stage(
        "train_mono", build_step("steps/train_mono", *get_tuning_flags("mono"), "data/train", "lang", "exp/mono")
    )
    for source, system, script in TRAINERS:
        alignments = f"exp/{source}_ali"
        recorder.run_stage(f"align_{source}", build_step("steps/align", f"exp/{source}", "data/train", alignments))
        paths = ("data/train", "lang", alignments, f"exp/{system}")
        recorder.run_stage(f"train_{system}", build_step(f"steps/{script}", *size, *get_tuning_flags(system), *paths))
    for system in corpus.decoded_systems:
        output_directory = f"exp/{system}/decode_test"
        recorder.run_stage(
            f"decode_{system}", build_step("steps/decode", *lm, f"exp/{system}", "data/test", output_directory)
        )
        recorder.run_stage(f"score_{system}", build_step("steps/score", "data/test/text", f"{output_directory}/text"))
    output_directory, one_best_flags = "exp/tri/one_best", ("--consensus", "false", "--beam", 9, "--max-active", 500)
    recorder.run_stage(
        "one_best",
        build_step("steps/decode", *lm, *one_best_flags, "exp/tri", "data/test", output_directory),
        build_step("steps/score", "data/test/text", f"{output_directory}/text"),
    )
