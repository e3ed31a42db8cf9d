"""Kaldi's standard stages, run from the user's installation."""

import gzip
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from measure import Command, Recorder, read_measurements
from wav_corpus import BenchmarkCorpus

from xenophone.files.atomic import write_lines, write_text
from xenophone.files.text import read_rows

ONE_BEST_BEAM = 9  # wider ones are several times slower and no more accurate


def run_kaldi(
    corpus: BenchmarkCorpus,
    corpus_copy: Path,
    directory: Path,
    program_directory: Path,
    script_directory: Path,
    job_count: int,
    selected_stages: Sequence[str] = (),
) -> None:
    """Train, decode and score with Kaldi, and record each stage.

    Args:
        corpus: Gives the model size and the systems to decode.
        corpus_copy: Directory that `copy_corpus` wrote.
        directory: Working directory.
        program_directory: Holds Kaldi's and OpenFst's programs.
        script_directory: Holds Kaldi's steps/ and utils/.
        job_count: Number of parallel jobs.
        selected_stages: If not empty, measure only these stages again, in an existing directory.
    """
    if not selected_stages:
        _prepare_directory(corpus_copy, directory, script_directory)
    search_path = [program_directory, directory / "utils", Path(sys.executable).parent, os.environ["PATH"]]
    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    environment = {**os.environ, **one_thread, "PATH": os.pathsep.join(map(str, search_path)), "LC_ALL": "C"}
    recorder = Recorder(
        directory,
        environment,
        read_measurements(directory.with_suffix(".json")) if selected_stages else {},
        selected_stages,
    )
    nj = ("--nj", job_count)
    recorder.run_stage(
        "prepare",
        ["utils/prepare_lang.sh", "data/dict", "<UNK>", "data/lang_tmp", "data/lang"],
        ["utils/format_lm.sh", "data/lang", "data/lm.arpa.gz", "data/dict/lexicon.txt", "data/lang_test"],
    )
    for split in ("train", "test"):
        data = f"data/{split}"
        recorder.run_stage(
            f"features_{split}", ["steps/make_mfcc.sh", *nj, data], ["steps/compute_cmvn_stats.sh", data]
        )
    training = ("data/train", "data/lang")
    recorder.run_stage("train_mono", ["steps/train_mono.sh", *nj, *training, "exp/mono"])
    for source, system, script in [
        ("mono", "tri", "deltas"),
        ("tri", "lda", "lda_mllt"),
        ("lda", "sat", "sat"),
    ]:
        alignments = f"exp/{source}_ali"
        recorder.run_stage(f"align_{source}", ["steps/align_si.sh", *nj, *training, f"exp/{source}", alignments])
        size = (corpus.leaves, corpus.gaussians)
        recorder.run_stage(
            f"train_{system}", [f"steps/train_{script}.sh", *size, *training, alignments, f"exp/{system}"]
        )
    for system in corpus.decoded_systems:
        graph, decode_directory = f"exp/{system}/graph", f"exp/{system}/decode"
        decoder = "steps/decode_fmllr.sh" if system == "sat" else "steps/decode.sh"
        recorder.run_stage(f"graph_{system}", ["utils/mkgraph.sh", "data/lang_test", f"exp/{system}", graph])
        recorder.run_stage(
            f"decode_{system}", [decoder, *nj, "--skip-scoring", "true", graph, "data/test", decode_directory]
        )
        recorder.run_stage(
            f"score_{system}",
            ["steps/score_kaldi.sh", "--stats", "false", "data/test", graph, decode_directory],
            ["cat", f"{decode_directory}/scoring_kaldi/best_wer"],
        )
    best_wer_line = (directory / "exp/tri/decode/scoring_kaldi/best_wer").read_text()
    recorder.run_stage(
        "one_best", *_build_one_best_commands(int(re.findall(r"wer_(\d+)_", best_wer_line)[0]), job_count)
    )


def _build_one_best_commands(lm_weight: int, job_count: int) -> list[Command]:
    """Return the commands that run and score gmm-decode-faster on the triphone system at lm_weight."""
    output_directory, job_data, graph = "exp/tri/one_best", f"data/test/split{job_count}/JOB", "exp/tri/graph"
    features = (
        f"ark,s,cs:apply-cmvn --utt2spk=ark:{job_data}/utt2spk scp:{job_data}/cmvn.scp scp:{job_data}/feats.scp ark:- "
        "| add-deltas ark:- ark:- |"
    )
    decoder = [
        "gmm-decode-faster",
        f"--beam={ONE_BEST_BEAM}",
        "--max-active=7000",
        f"--acoustic-scale={1 / lm_weight}",
    ]
    files = ["exp/tri/final.mdl", f"{graph}/HCLG.fst", features, f"ark,t:{output_directory}/words.JOB"]
    hypotheses = f"ark:cat {output_directory}/words.* | int2sym.pl -f 2- {graph}/words.txt |"
    return [
        ["run.pl", f"JOB=1:{job_count}", f"{output_directory}/log/JOB.log", *decoder, *files],
        ["compute-wer", "--text", "--mode=all", "ark:data/test/text", hypotheses],
    ]


def _prepare_directory(corpus_copy: Path, directory: Path, script_directory: Path) -> None:
    """Create the working directory that Kaldi's scripts expect."""
    write_text(directory / "path.sh", "")
    write_text(directory / "conf/mfcc.conf", "--use-energy=false\n")
    for name in ("steps", "utils"):
        (directory / name).symlink_to(script_directory / name)
    for split in ("train", "test"):
        shutil.copytree(corpus_copy / split, directory / "data" / split, ignore=shutil.ignore_patterns("wav"))
    entries = [fields for _, fields in read_rows(corpus_copy / "lexicon.txt")]
    dictionary = directory / "data/dict"
    write_lines(dictionary / "lexicon.txt", ["<UNK> SPN", *map(" ".join, entries)])
    write_lines(dictionary / "nonsilence_phones.txt", sorted({p for entry in entries for p in entry[1:]}))
    write_lines(dictionary / "silence_phones.txt", ["SIL", "SPN"])
    write_lines(dictionary / "optional_silence.txt", ["SIL"])
    (directory / "data/lm.arpa.gz").write_bytes(gzip.compress((corpus_copy / "lm.arpa").read_bytes()))
