#!/usr/bin/env python3
"""Measure a model on Common Voice languages that it never trained on, with the commands that a linguist would type.

In each language the first 70 clips, by speaker, are the transcribed minutes and the others are the test. The model
recognises the test with no speech of the language, in a loop over the test's words; then it is ported with the 70
clips and no word list. Spaces count as characters.

Example: benchmarks/new_language.py --languages rw,cnh,kab world corpora/commonvoice bench
"""

import os
from collections.abc import Sequence
from pathlib import Path

from measure import Recorder, build_command, format_markdown_table, reset_directory
from unseen_languages import split_clips

from xenophone.commands.step import Step
from xenophone.corpora.datadir import Utterance
from xenophone.files.atomic import write_lines, write_text
from xenophone.files.text import read_text
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.languages import resolve_language_tag
from xenophone.porting.target_speech import PercentErrorRates


def link_recordings(utterances: Sequence[Utterance], directory: Path, with_transcripts: bool) -> None:
    """Link utterances into a subdirectory for each speaker, as a user would arrange them."""
    for utterance in utterances:
        recording = directory / utterance.speaker / Path(utterance.audio.location).name
        recording.parent.mkdir(parents=True, exist_ok=True)
        recording.symlink_to(utterance.audio.location)
        if with_transcripts:
            write_text(recording.with_suffix(".txt"), " ".join(utterance.words or ()) + "\n")


def compute_error_rates(test: Sequence[Utterance], lang: Lang, directory: Path) -> PercentErrorRates:
    """Score the transcripts under directory against the test utterances."""
    hypotheses = {path.stem: lang.normalise_text(read_text(path)) for path in directory.rglob("*.txt")}
    return PercentErrorRates.from_pairs(
        [(lang.normalise_text(" ".join(u.words or ())), hypotheses[Path(u.audio.location).stem]) for u in test]
    )


def measure_language(model: Path, corpus: Path, recorder: Recorder) -> list[float]:
    """Return the word loop's WER, the ported model's WER and CER, and the port's seconds, CPU seconds and peak MiB."""
    code, directory = corpus.name, recorder.directory
    lang, (transcribed, test) = Lang(resolve_language_tag(code), {}), split_clips(corpus)
    link_recordings(transcribed, directory / "transcribed", with_transcripts=True)
    link_recordings(test, directory / "test", with_transcripts=False)
    words = lang.pronounce(word for utterance in test for word in lang.normalise_text(" ".join(utterance.words or ())))
    write_lines(directory / "words.txt", sorted(words))
    recorder.run_stage(
        "loop", build_command(f"xenophone transcribe --language {code} --loop words.txt --out loop", model, "test")
    )
    recorder.run_stage("port", build_command(f"xenophone port --language {code} --data transcribed", model, "ported"))
    recorder.run_stage("open", build_command("xenophone transcribe --out open ported test"))
    loop, ported, port = (
        compute_error_rates(test, lang, directory / "loop"),
        compute_error_rates(test, lang, directory / "open"),
        recorder.stages["port"],
    )
    return [loop.words, ported.words, ported.characters, port.seconds, port.cpu_seconds, port.peak_mib]


step = Step(__doc__)
step.option("--languages", "rw,cnh,kab,eo,cv,sl", "Common Voice's codes, with commas")
step.input("model", "the model to start from")
step.option("corpora", "", "a directory with a Common Voice release for each language, named by its code")
step.option("work", "", "a directory for the models and transcripts")
with step.run() as args:
    rows = []
    for code in args.languages.split(","):
        recorder = Recorder(reset_directory(Path(args.work).absolute() / code), dict(os.environ))
        figures = measure_language(args.model.absolute(), Path(args.corpora).absolute() / code, recorder)
        rows.append([code, *(f"{figure:.1f}" for figure in figures)])
    columns = ["No speech: word errors, %", "70 clips: word errors, %", "70 clips: character errors, %"]
    print(
        format_markdown_table("New languages", ["Language", *columns, "Port: seconds", "CPU seconds", "Peak MiB"], rows)
    )
