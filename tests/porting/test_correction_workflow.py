"""Runs docs/how-to/new-language.md on generated speech. eSpeak's Swahili voices read Luganda words."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from annotation_files import validate_eaf
from corpus_files import encode_audio
from pympi.Elan import Eaf

from xenophone.files.annotations.formats import read_annotations
from xenophone.files.resources import ROOT
from xenophone.phonetics.espeak import SAMPLE_RATE, reset_engine, synthesise_speech
from xenophone.porting.target_speech import PercentErrorRates

TRAIN_TEXT = "omuntu abantu ekitabo amazzi emmere omwana webale olunaku ekyalo omukazi embwa ente amata wano naye"
TRAIN_WORDS = TRAIN_TEXT.split()
NEW_WORDS = "omusomesa ennyumba essomero omusajja enkoko akatale okugenda okulya bulungi leero kubanga".split()  # noqa: SIM905
VOICES = {"A": ("m3", 150, 40), "B": ("f2", 160, 65)}


def synthesise_conversation(path, words, turn_count):
    """Write an m4a file, and return each turn's speaker, start, end and text."""
    generator, signals, reference_turns = random.Random(path.stem), [np.zeros(SAMPLE_RATE // 2)], []
    for speaker in "AB" * (turn_count // 2):
        text, start = " ".join(generator.sample(words, 4)), sum(map(len, signals)) / SAMPLE_RATE
        with reset_engine():
            signals += [
                np.frombuffer(synthesise_speech(text, "sw", *VOICES[speaker]), np.int16) / 2**15,
                np.zeros(SAMPLE_RATE),
            ]
        reference_turns.append((speaker, start, start + len(signals[-2]) / SAMPLE_RATE, text))
    samples = np.concatenate(signals)
    encode_audio(path, samples + np.random.default_rng(0).normal(0, 0.002, len(samples)), SAMPLE_RATE, "aac")
    return reference_turns


def write_manual_eaf(path, reference_turns):
    document = Eaf()
    document.remove_tier("default")
    document.add_linked_file(path.with_suffix(".m4a").name, f"./{path.stem}.m4a", "audio/mp4")
    document.add_linguistic_type("translation", "Symbolic_Association", timealignable=False)
    for speaker in VOICES:
        document.add_tier(f"tx@{speaker}", part=speaker)
    document.add_tier("ft@A", "translation", "tx@A", part="A")
    for speaker, start, end, text in reference_turns:
        document.add_annotation(f"tx@{speaker}", round(1000 * start) - 100, round(1000 * end) + 100, text)
        if speaker == "A":
            document.add_ref_annotation("ft@A", "tx@A", round(1000 * start), "what this means in English")
    document.to_file(path)


def correct_eaf(path, reference_turns):
    """Retype each annotation, as a user would in ELAN."""
    tree = ElementTree.parse(path)
    times = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) / 1000 for slot in tree.iter("TIME_SLOT")}
    for annotation in tree.iter("ALIGNABLE_ANNOTATION"):
        first, last = (times[annotation.get(f"TIME_SLOT_REF{side}")] for side in (1, 2))
        annotation[0].text = " ".join(
            text for _, start, end, text in reference_turns if first < (start + end) / 2 < last
        )
    tree.write(path, encoding="UTF-8", xml_declaration=True)


def read_tiers(path):
    validate_eaf(path)
    return {tier.name: tier.intervals for tier in read_annotations(path, "utf-8").tiers}


def compute_error_rates(path, reference_turns):
    (intervals,) = read_tiers(path).values()
    return PercentErrorRates.from_pairs(
        [
            (
                " ".join(turn[-1] for turn in reference_turns).split(),
                " ".join(interval.text for interval in intervals).split(),
            )
        ]
    )


def test_port_transcribe_correct_workflow_reduces_errors(tmp_path):
    page = (ROOT / "docs/how-to/new-language.md").read_text(encoding="utf-8")
    letters, port, transcribe, move, port_again, align_and_search = re.findall(r"```.*?\n(.*?)```", page, re.DOTALL)
    (tmp_path / "letters.txt").write_text(letters, encoding="utf-8")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run_shell(*blocks):
        command = ["bash", "-ec", "".join(blocks)]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr
        return result.stdout

    sunday = synthesise_conversation(tmp_path / "transcribed/sunday.m4a", TRAIN_WORDS, 10)
    write_manual_eaf(tmp_path / "transcribed/sunday.eaf", sunday)
    monday = synthesise_conversation(tmp_path / "recordings/monday.m4a", NEW_WORDS, 14)
    tuesday = synthesise_conversation(tmp_path / "recordings/tuesday.m4a", TRAIN_WORDS[:5] + NEW_WORDS, 10)

    assert re.search(r"before adapting: .* word errors, .* character errors\n  after adapting", run_shell(port))
    assert "english" not in (tmp_path / "first/lexicon.tsv").read_text(encoding="utf-8")
    run_shell(transcribe)
    draft = compute_error_rates(tmp_path / "drafts/tuesday.eaf", tuesday)
    correct_eaf(tmp_path / "drafts/monday.eaf", monday)
    run_shell(move, port_again)
    final = compute_error_rates(tmp_path / "transcripts/tuesday.eaf", tuesday)
    assert draft.characters < 35  # its new words, the majority, are decoded as subword units
    assert final.words < min(draft.words / 2, 15) and final.characters < draft.characters

    run_shell(align_and_search)
    user_tiers, aligned = (read_tiers(tmp_path / directory / "sunday.eaf") for directory in ("transcribed", "aligned"))
    assert aligned.items() >= user_tiers.items() and "A - phones" in aligned
    for speaker, start, end, text in sunday:
        assert " ".join(w.text for w in aligned[f"{speaker} - words"] if start < (w.start + w.end) / 2 < end) == text
    hits = [line.split("\t") for line in (tmp_path / "hits.tsv").read_text(encoding="utf-8").splitlines()]
    actual_hits = {
        (Path(path).stem, word, turn)
        for path, start, _, word, _ in hits
        for turn in {"monday": monday, "tuesday": tuesday}[Path(path).stem]
        if turn[1] - 0.3 < float(start) < turn[2]
    }
    expected_hits = {
        (day, word, turn)
        for day, reference_turns in (("monday", monday), ("tuesday", tuesday))
        for turn in reference_turns
        for word in {"omusomesa", "ennyumba"} & set(turn[-1].split())
    }
    assert len(actual_hits & expected_hits) >= 0.8 * max(len(expected_hits), len(hits))
