#!/usr/bin/env python3
"""Measure a neural model through `xenophone transcribe`, each file alone, on speech that it was not trained on.

Example: benchmarks/world.py --corpora ~/corpora world work/world
"""

import subprocess
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from measure import build_command, format_markdown_table

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

Row = tuple[str, str]  # what was measured, and the figure in %


def run_command(line: str, *extra_arguments: object) -> str:
    """Return the standard output of a command line, or raise InputError if it fails."""
    process = subprocess.run(
        [str(word) for word in build_command(line, *extra_arguments)], capture_output=True, encoding="utf-8"
    )
    if process.returncode:
        raise InputError(f"{line} failed:\n{process.stderr}")
    return process.stdout


def prepare_data(args: Namespace, name: str, *corpus: object) -> Path:
    """Write the data directory name from the prepare_corpus arguments in corpus, and return its path."""
    run_command("local/prepare_corpus.py --corpora", args.corpora, *corpus, args.work / "data" / name)
    return args.work / "data" / name


def write_word_list(args: Namespace, data_directory: Path) -> Path:
    """Write the words of data_directory to a file, and return its path."""
    run_command(
        "utils/list_words.py --data", data_directory, words := args.work / "words" / f"{data_directory.name}.txt"
    )
    return words


def transcribe_data(args: Namespace, data_directory: Path, *options: object) -> dict[str, list[str]]:
    """Transcribe data_directory with the command-line options, and return the words by utterance ID."""
    from xenophone.corpora.datadir import read_data_dir

    ids = {utterance.audio.location: utterance.id for utterance in read_data_dir(data_directory)}
    lines = run_command("xenophone transcribe --nj", args.nj, *options, args.model, *ids).splitlines()
    return {ids[path]: words.split() for path, _, words in (line.partition("\t") for line in lines)}


def measure_error_rate(args: Namespace, data_directory: Path, *options: object) -> str:
    """Return the word error rate in %. The words of a rejected recording count as deletions."""
    from xenophone.corpora.datadir import write_transcripts

    write_transcripts(
        text := args.work / "hypotheses" / f"{data_directory.name}.txt", transcribe_data(args, data_directory, *options)
    )
    return run_command("steps/score.py", data_directory / "text", text).split()[1]


def measure_word_loops(args: Namespace) -> Iterator[Row]:
    """Yield the error rate of each Common Voice language under a loop over its words."""
    for language in args.languages:
        data = prepare_data(args, language, "--language", language, args.corpora / "commonvoice" / language)
        yield (
            f"`{language}`, a loop over its words",
            measure_error_rate(args, data, "--language", language, "--loop", write_word_list(args, data)),
        )


def measure_digits(args: Namespace) -> Iterator[Row]:
    """Yield the error rates on clean, noisy and telephone digits, and the false acceptance rate on sentences."""
    clean = prepare_data(args, "digits", "heidelberg-de")
    options = ("--language", "de", "--words", write_word_list(args, clean))
    yield "German digits", measure_error_rate(args, clean, *options)
    channels = {
        "in a car at 5 dB": ("--snr", 5, "--noise-files", args.corpora / "car-noise"),
        "by telephone": ("--telephone", "true"),
    }
    for name, flags in channels.items():
        run_command(
            "steps/simulate_channel.py --nj",
            args.nj,
            *flags,
            clean,
            data := clean.with_name(f"digits {name}".replace(" ", "-")),
        )
        yield f"German digits {name}", measure_error_rate(args, data, *options)
    unrelated = transcribe_data(args, prepare_data(args, "emodb", "emodb"), *options)
    yield "German sentences taken for a digit", f"{100 * sum(map(bool, unrelated.values())) / len(unrelated):.2f}"


def measure_learners(args: Namespace) -> Iterator[Row]:
    """Yield the error rates on speechocean762, with G2P pronunciations and with its lexicon."""
    corpus = args.corpora / "speechocean762"
    data = prepare_data(args, "speechocean762", "--language", "en-us", corpus / "dev")
    options = ("--language", "en-us", "--lm", corpus / "resource/bigram.arpa")
    yield "`speechocean762/dev`, its bigram", measure_error_rate(args, data, *options)
    yield (
        "the same with its lexicon",
        measure_error_rate(args, data, *options, "--lexicon", corpus / "resource/lexicon.txt"),
    )


TESTS = {"loops": measure_word_loops, "digits": measure_digits, "learners": measure_learners}

if __name__ == "__main__":
    step = Step(__doc__)
    step.option("--tests", tuple(TESTS), "what to measure", tuple(TESTS))
    step.option(
        "--languages", ("eo", "cv", "or", "sl", "rw", "cnh", "kab"), "directories of commonvoice, for the loops"
    )
    step.input("--corpora", "holds commonvoice, heidelberg-digits, car-noise, emodb and speechocean762")
    step.input("model", "world, or a model directory")
    step.parser.add_argument("work", type=Path, help="a directory for the prepared sets and the hypotheses")
    with step.run() as args:
        if not args.corpora:
            raise InputError("Give --corpora DIRECTORY.")
        rows = [row for name in args.tests for row in TESTS[name](args)]
        print(format_markdown_table("Errors", ("Test", "%"), rows))
