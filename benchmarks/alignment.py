#!/usr/bin/env python3
"""Measure `xenophone align`, run as a user would, against the reference times that a corpus has.

With word_onsets.tsv (utterance, position, word, onset): word onsets, file by file and in one long recording.
With speech/LANG, lexicons/LANG.txt and audited/LANG: phone boundaries. With neither: one long recording whose
transcript omits one segment of the speech, and includes another that is not in the audio.

Example: benchmarks/alignment.py --language de world ~/corpora/emodb bench
"""

import csv
import json
import os
import sys
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from measure import Recorder, build_command, call_in_subprocess, reset_directory
from numpy.typing import ArrayLike

from xenophone.commands import arguments
from xenophone.commands.console import exit_on_user_errors
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.prepare import read_corpus
from xenophone.files.annotations.formats import read_annotations
from xenophone.files.atomic import write_text
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError
from xenophone.files.text import read_text

LONG_SAMPLE_RATE = 44100
ERROR_INTERVAL_WORDS = 97  # between transcript errors in the long recording
SEGMENT_WORDS = 500  # in the omitted and in the inserted transcript segment
ADJACENT_WORDS = 50  # measured on each side of those segments
LIBRARY_PREAMBLE = """import sys, xenophone
from pathlib import Path
from xenophone.corpora.prepare import read_corpus
model = xenophone.load(sys.argv[1]).speaking(sys.argv[2])
pairs = [(u.audio.location, " ".join(u.words)) for u in read_corpus(Path(sys.argv[3]))]
"""

Onsets = dict[str, dict[int, float]]  # by utterance and position


def read_onsets(corpus: Path) -> Onsets:
    """Return the word onsets in seconds from word_onsets.tsv in corpus, by utterance and position."""
    onsets: Onsets = {}
    for row in csv.DictReader(read_text(corpus / "word_onsets.tsv").splitlines(), delimiter="\t"):
        onsets.setdefault(row["utterance"], {})[int(row["position"])] = float(row["onset"])
    return onsets


def read_aligned_words(path: Path) -> list[dict]:
    """Return each transcript word in a JSON alignment. An unaligned word starts where it was skipped."""
    (utterance,) = json.loads(read_text(path))["utterances"]
    return [word for word in utterance["words"] if word["word"]]


def write_long_recording(
    utterances: Sequence[Utterance], onsets: Onsets, path: Path, minutes: float
) -> dict[int, float]:
    """Write utterances repeatedly in stereo, and a transcript with omitted and inserted words.

    Args:
        utterances: The source recordings.
        onsets: Their reference word onsets.
        path: Output WAV file. The transcript is written beside it.
        minutes: Minimum duration.

    Returns:
        The expected onsets in seconds, by position in the transcript.
    """
    words: list[str] = []
    expected: dict[int, float] = {}
    word_count, clips = 0, [read_audio(utterance.audio, LONG_SAMPLE_RATE)[0] for utterance in utterances]
    with soundfile.SoundFile(path, "w", LONG_SAMPLE_RATE, 2) as file:
        for utterance, samples in cycle(zip(utterances, clips, strict=True)):
            if (start_seconds := file.frames / LONG_SAMPLE_RATE) >= 60 * minutes:
                break
            file.write(np.column_stack([samples, samples]))
            utterance_onsets = onsets.get(Path(utterance.audio.location).stem, {})
            for position, word in enumerate(utterance.words or ()):
                error_index, remainder = divmod(word_count := word_count + 1, ERROR_INTERVAL_WORDS)
                if remainder == 0 and error_index % 2 == 0:
                    continue
                if remainder == 0:
                    words.append(words[-ERROR_INTERVAL_WORDS // 2])
                if position in utterance_onsets:
                    expected[len(words)] = start_seconds + utterance_onsets[position]
                words.append(word)
    write_text(path.with_suffix(".txt"), " ".join(words) + "\n")
    return expected


def write_mismatched_recording(
    utterances: Sequence[Utterance], alignments: dict[str, list[dict]], path: Path, minutes: float
) -> tuple[np.ndarray, int, int]:
    """Write a recording whose transcript omits one segment and includes another that is not in the audio.

    Args:
        utterances: The source recordings.
        alignments: Their aligned words, by file stem.
        path: Output WAV file. The transcript is written beside it.
        minutes: Minimum duration.

    Returns:
        The expected onset in seconds of each transcript word, or NaN for an inserted one, and the word indices of the
        omission and the insertion.

    Raises:
        InputError: If the corpus is too small.
    """
    audio_words, extra_words = [], []
    with soundfile.SoundFile(path, "w", LONG_SAMPLE_RATE, 1) as file:
        for utterance in utterances:
            words = alignments.get(Path(utterance.audio.location).stem, [])
            if (start_seconds := file.frames / LONG_SAMPLE_RATE) >= 60 * minutes:
                extra_words += [(word["word"], np.nan) for word in words]
            elif words:
                file.write(read_audio(utterance.audio, LONG_SAMPLE_RATE)[0])
                audio_words += [(word["word"], start_seconds + word["start"]) for word in words]
    if min(len(extra_words), len(audio_words) / 4) < SEGMENT_WORDS:
        raise InputError("The corpus is too small for two such segments. Name a larger one, or give fewer --minutes.")
    third = len(audio_words) // 3
    transcript = (
        audio_words[:third]
        + audio_words[third + SEGMENT_WORDS : 2 * third]
        + extra_words[:SEGMENT_WORDS]
        + audio_words[2 * third :]
    )
    write_text(path.with_suffix(".txt"), " ".join(word for word, _ in transcript) + "\n")
    return np.array([onset for _, onset in transcript]), third, 2 * third - SEGMENT_WORDS


def format_errors(errors: ArrayLike) -> str:
    """Summarise boundary errors that are given in seconds."""
    errors_ms = 1000 * np.abs(errors)
    fractions = ", ".join(f"{np.mean(errors_ms <= limit):.1%} within {limit} ms" for limit in (20, 50, 200))
    return (
        f"{len(errors_ms)} times, mean error {errors_ms.mean():.1f} ms, "
        f"median {np.median(errors_ms):.1f} ms, {fractions}"
    )


class AlignmentBenchmark:
    """Runs and scores alignments with one model."""

    def __init__(self, model: str, language: str, work_directory: Path) -> None:
        """Prepare to run commands in work_directory."""
        self.model, self.language, self.work_directory = model, language, work_directory
        self.recorder = Recorder(work_directory, dict(os.environ))

    def measure_stage(self, stage: str, *commands: Sequence[object]) -> None:
        """Run commands as stage, and print their time and memory."""
        self.recorder.run_stage(stage, *commands)
        measurement = self.recorder.stages[stage]
        print(
            f"{stage}: {measurement.seconds:.1f} s, "
            f"{measurement.cpu_seconds:.1f} s of CPU, {measurement.peak_mib:.0f} MiB"
        )

    def build_align_command(self, corpus: object, output_name: str, *options: object) -> list[object]:
        """Return the command that aligns corpus to JSON files under output_name."""
        line = "xenophone align --output-format json --language"
        return build_command(line, self.language, *options, self.model, corpus, output_name)

    def read_alignments(self, output_name: str) -> dict[str, list[dict]]:
        """Return the aligned words under output_name, by file stem."""
        return {
            path.stem: read_aligned_words(path)
            for path in (self.work_directory / output_name).rglob("*.json")
            if ".xenophone" not in path.parts
        }

    def measure_onsets(self, corpus: Path, minutes: float) -> None:
        """Print the word onset errors, file by file and, unless minutes is 0, in one long recording."""
        utterances, onsets = read_corpus(corpus), read_onsets(corpus)
        self.measure_stage("corpus", self.build_align_command(corpus, "corpus"))
        alignments = self.read_alignments("corpus")
        errors = [
            alignments[name][k]["start"] - t for name in onsets.keys() & alignments for k, t in onsets[name].items()
        ]
        print(f"  {len(alignments)} of {len(utterances)} aligned; {format_errors(errors)}")
        if minutes:
            expected = call_in_subprocess(
                write_long_recording, utterances, onsets, self.work_directory / "long.wav", minutes
            )
            self.measure_stage("long", self.build_align_command("long.wav", "long"))
            words = self.read_alignments("long")["long"]
            errors = [words[position]["start"] - onset for position, onset in expected.items()]
            print(f"  all: {format_errors(errors)}\n  last tenth: {format_errors(errors[-len(errors) // 10 :])}")

    def measure_phones(self, corpus: Path) -> None:
        """Print the errors at the start of every phone and at the end of the last."""
        lexicons = sorted((corpus / "lexicons").glob("*.txt"))
        runs = [
            self.build_align_command(corpus / "speech" / path.stem, f"phones/{path.stem}", "--lexicon", path)
            for path in lexicons
        ]
        self.measure_stage("phones", *runs)
        alignments, errors, grids = (
            self.read_alignments("phones"),
            [],
            sorted((corpus / "audited").glob("*/*.TextGrid")),
        )
        for grid in grids:
            (reference,) = (tier.intervals for tier in read_annotations(grid).tiers if tier.name == "phones")
            phones = [phone for word in alignments.get(grid.stem, ()) for phone in word["phones"]]
            if len(phones) == len(reference):
                starts = [phone["start"] - interval.start for phone, interval in zip(phones, reference, strict=True)]
                errors.append([*starts, phones[-1]["end"] - reference[-1].end])
        print(f"  {len(errors)} of {len(grids)} aligned with all their phones; {format_errors(np.concatenate(errors))}")

    def measure_speed(self, corpus: Path) -> None:
        """Print the time that the step, the command and the library take to align corpus."""
        library = "python -c", LIBRARY_PREAMBLE + "model.align_each(pairs, strict=sys.argv[4] == 'true')"
        self.recorder.run_stage(
            "prepare", build_command("local/prepare_corpus.py --language", self.language, corpus, "data")
        )
        self.measure_stage("step", build_command("steps/align.py", self.model, "data", "ali"))
        for strict in "true", "false":
            self.measure_stage(
                f"command, strict {strict}", self.build_align_command(corpus, f"strict_{strict}", "--strict", strict)
            )
            self.measure_stage(
                f"library, strict {strict}", build_command(*library, self.model, self.language, corpus, strict)
            )

    def measure_mismatches(self, corpus: Path, minutes: float) -> None:
        """Print the onset errors around an omitted and an inserted transcript segment."""
        self.measure_stage("corpus", self.build_align_command(corpus, "corpus"))
        mismatches = call_in_subprocess(
            write_mismatched_recording,
            read_corpus(corpus),
            self.read_alignments("corpus"),
            self.work_directory / "long.wav",
            minutes,
        )
        self.measure_stage("long", self.build_align_command("long.wav", "long"))
        (expected, omission_index, insertion_start), words = mismatches, self.read_alignments("long")["long"]
        errors, insertion_end = np.array([word["start"] for word in words]) - expected, insertion_start + SEGMENT_WORDS
        unaligned_count = sum(word["status"] == "unheard" for word in words[insertion_start:insertion_end])
        print(
            f"  {unaligned_count} of {SEGMENT_WORDS} inserted words unaligned; "
            f"the others: {format_errors(errors[~np.isnan(errors)])}"
        )
        segments = {"omitted": (omission_index, omission_index), "inserted": (insertion_start, insertion_end)}
        for name, (start, stop) in segments.items():
            print(f"  before the {name} segment: {format_errors(errors[start - ADJACENT_WORDS : start])}")
            print(f"  after it: {format_errors(errors[stop : stop + ADJACENT_WORDS])}")


def main() -> None:
    """Run the measurements that the corpus has references for."""
    parser = arguments.CommandParser(__doc__)
    parser.add_argument("model", metavar="MODEL", type=lambda text: text if text == "world" else Path(text).absolute())
    for name in ("corpus", "work"):
        parser.add_argument(name, metavar=name.upper(), type=lambda text: Path(text).absolute())
    parser.add_argument("--language", default="", help="of the corpus, if the model has none or another")
    parser.add_argument("--minutes", type=float, default=60, help="length of the long recording; 0 leaves it out")
    parser.add_argument("--speed", action="store_true", help="also time the step, the command and the library")
    args = parser.parse_arguments(sys.argv[1:])
    with exit_on_user_errors(parser.prog):
        benchmark = AlignmentBenchmark(args.model, args.language, reset_directory(args.work / "alignment"))
        if (args.corpus / "audited").is_dir():
            benchmark.measure_phones(args.corpus)
        elif (args.corpus / "word_onsets.tsv").is_file():
            benchmark.measure_onsets(args.corpus, args.minutes)
        elif args.minutes:
            benchmark.measure_mismatches(args.corpus, args.minutes)
        if args.speed:
            benchmark.measure_speed(args.corpus)


if __name__ == "__main__":
    main()
