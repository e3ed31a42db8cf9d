#!/usr/bin/env python3
"""Time the entropy distances on an hour of generated speech, and the replacement of 5,000 titles.

RECIPE_WORK is a finished work directory of egs/fraenki with its default conf.

Example: benchmarks/foreign_words.py egs/fraenki/work bench
"""

import json
import os
import random
from pathlib import Path

from measure import (
    Recorder,
    build_command,
    call_in_subprocess,
    compute_speech_seconds,
    format_markdown_table,
    reset_directory,
)

from xenophone.commands.step import Step
from xenophone.files.atomic import write_lines


def write_titles(path: Path, count: int) -> None:
    """Write count titles of two to four common words, of which few are in the lexicon. A tenth end in a number."""
    from wordfreq import top_n_list

    rng, words = random.Random(0), [[w for w in top_n_list(code, 20_000) if w.isalpha()] for code in ("en", "de")]
    titles = (rng.sample(words[rng.random() < 0.38], rng.randint(2, 4)) for _ in range(count))
    write_lines(path, (" ".join(title).title() + f" {rng.randint(2, 9)}" * (rng.random() < 0.1) for title in titles))


def run_benchmark(recipe: Path, recorder: Recorder, speaker_count: int, title_count: int) -> str:
    """Return a table of the times for phone distances and title replacement with the models in recipe."""
    accented = "--language de --text-language en --telephone true --seed 3 --utterances 40"
    recorder.run_stage(
        "speech",
        build_command(f"local/generate_corpus.py {accented} --speakers {speaker_count} data"),
        build_command("steps/make_mfcc.py data"),
    )
    minutes, jobs = compute_speech_seconds(recorder.directory / "data") / 60, {}
    for system in "mixtures_separate", "semi_separate":
        recorder.run_stage(
            system, build_command("steps/phone_distances.py", recipe / "exp" / system, "data", f"{system}.json")
        )
        distances = json.loads((recorder.directory / f"{system}.json").read_text(encoding="utf-8"))
        jobs[system] = f"{len(distances['phones'])} x {len(distances['candidates'])} distances on {minutes:.0f} minutes"
    call_in_subprocess(write_titles, recorder.directory / "titles.txt", title_count)
    for system in "mixtures_mapping", "mixtures_soft":
        recorder.run_stage(
            system, build_command("steps/set_classes.py --members titles.txt", recipe / "exp" / system, system)
        )
        jobs[system] = f"replace {title_count:,} titles"
    rows = [
        [job, system, *(f"{value:.1f}" for value in (m.seconds, m.cpu_seconds, m.peak_mib))]
        for system, job in jobs.items()
        for m in [recorder.stages[system]]
    ]
    table = format_markdown_table("Foreign words", ["Job", "System", "Seconds", "CPU seconds", "Peak MiB"], rows)
    return f"{table}\nLoad average: {os.getloadavg()[0]:.1f}."


step = Step(__doc__)
step.option("--speakers", 36, "generated speakers, of about 100 seconds each", minimum=1)
step.option("--titles", 5000, "how many titles", minimum=1)
step.input("recipe_work", "the recipe's work directory")
step.option("work", "", "the directory for inputs and measurements")
with step.run() as args:
    recorder = Recorder(reset_directory(Path(args.work).absolute() / "foreign_words"), dict(os.environ))
    print(run_benchmark(args.recipe_work.absolute(), recorder, args.speakers, args.titles))
