#!/usr/bin/env python3
"""Measure `xenophone search` at its default threshold, on Common Voice languages and with no speech to learn from.

In each language, the clips after the first 70 by speaker are searched for every word of seven letters or more that any
clip holds. A hit is correct if that clip's transcript has the word, and no more often than it has.

Example: benchmarks/word_search.py --languages rw,cnh,kab world corpora/commonvoice bench
"""

import subprocess
import time
from collections import Counter
from pathlib import Path

from measure import build_command, format_markdown_table
from unseen_languages import split_clips

from xenophone.commands.step import Step
from xenophone.files.atomic import write_lines
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.languages import resolve_language_tag

MIN_WORD_LETTERS = 7


def measure_language(model: Path, corpus: Path, word_list_path: Path) -> list[float]:
    """Return precision, recall and F1 in %, and the seconds of a first and a second search."""
    lang, (transcribed, test) = Lang(resolve_language_tag(corpus.name), {}), split_clips(corpus)
    transcripts = {clip.audio.location: lang.normalise_text(" ".join(clip.words or ())) for clip in transcribed + test}
    keywords = lang.pronounce(w for words in transcripts.values() for w in words if len(w) >= MIN_WORD_LETTERS)
    paths = [clip.audio.location for clip in test]
    write_lines(word_list_path, sorted(keywords))
    expected_hits = Counter((path, word) for path in paths for word in transcripts[path] if word in keywords)
    line = build_command(
        f"xenophone search --language {corpus.name} --words",
        word_list_path,
        "--cache",
        word_list_path.with_suffix(""),
        model,
        *paths,
    )
    seconds = []
    for _ in range(2):
        start = time.monotonic()
        output = subprocess.run(list(map(str, line)), check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
        seconds.append(time.monotonic() - start)
    hits = Counter((row[0], row[3]) for row in (row.split("\t") for row in output.splitlines()))
    correct_count = 100 * (hits & expected_hits).total()
    return [
        correct_count / max(hits.total(), 1),
        correct_count / expected_hits.total(),
        2 * correct_count / (hits + expected_hits).total(),
        *seconds,
    ]


step = Step(__doc__)
step.option("--languages", ("rw", "cnh", "kab", "eo", "cv", "or", "sl"), "Common Voice's codes, with commas")
step.input("model", "the model")
step.option("corpora", "", "a directory with a Common Voice release for each language, named by its code")
step.option("work", "", "a directory for the word lists")
with step.run() as args:
    rows = []
    for code in args.languages:
        figures = measure_language(args.model, Path(args.corpora) / code, Path(args.work) / f"{code}.txt")
        rows.append([code, *(f"{figure:.1f}" for figure in figures)])
    print(
        format_markdown_table(
            "Word search", ["Language", "Precision, %", "Recall, %", "F1, %", "Seconds", "Cached"], rows
        )
    )
