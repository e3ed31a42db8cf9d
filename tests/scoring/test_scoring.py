import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.scoring.error_rates import (
    ErrorCounts,
    align_symbols,
    count_errors,
    score_transcripts,
    score_utterances,
)
from xenophone.scoring.files import score_files
from xenophone.scoring.significance import (
    compute_bootstrap_interval,
    count_errors_by_position,
    estimate_error_rate,
    estimate_error_ratio,
    run_matched_pairs_test,
)

needs_sctk = pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
WORDS = [f"w{n}" for n in range(200)]


def generate_references(seed):
    rng = random.Random(seed)
    return {f"s{n % 5}_{n:03}": rng.sample(WORDS, rng.randint(1, 15)) for n in range(200)}


def generate_hypotheses(references, error_probability, seed):
    rng = random.Random(seed)

    def corrupt_word(word):
        return [word] if rng.random() > error_probability else rng.choice([[], ["x"], [word, "y"]])

    return {name: [token for word in words for token in corrupt_word(word)] for name, words in references.items()}


def run_score_step(tmp_path, reference, hypothesis, *options):
    for name, text in ("ref", reference), ("hyp", hypothesis):
        (tmp_path / name).write_text(text, encoding="utf-8")
    command = [sys.executable, ROOT / "steps/score.py", *options, "ref", "hyp"]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")


def run_sclite(tmp_path, references, hypotheses, report, name="hyp"):
    for file, transcripts in ("ref", references), (name, hypotheses):
        (tmp_path / file).write_text("".join(f"{' '.join(w)} ({u})\n" for u, w in transcripts.items()))
    command = f"sctk sclite -r ref trn -h {name} trn -i rm -f 0 -o {report} stdout".split()
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout


def test_empty_references_are_scored(tmp_path):
    assert run_score_step(tmp_path, "u1\nu2 a b", "u1 x\nu2 a b").stdout.splitlines() == [
        "%WER 50.00 [ 1 / 2, 1 ins, 0 del, 0 sub ]",
        "%SER 50.00 [ 1 / 2 ]",
        "Scored 2 sentences, 0 not present in hyp.",
    ]
    assert run_score_step(tmp_path, "u1", "u1 x").stdout.startswith("%WER undefined [ 1 / 0, 1 ins, 0 del, 0 sub ]")


def test_utterances_are_matched_by_id(tmp_path):
    missing = run_score_step(tmp_path, "u1 a\nu2 b c", "u2 b c").stdout
    assert "[ 1 / 3, 0 ins, 1 del, 0 sub ]" in missing and "1 not present in hyp" in missing
    for hypothesis, message in ("u3 c\nu1 a", 'ref has no utterance "u3"'), ("u1 a\nu1 a", "hyp:2"):
        process = run_score_step(tmp_path, "u1 a\nu2 b", hypothesis)
        assert (process.returncode, process.stdout) == (1, "") and message in process.stderr
    with pytest.raises(InputError, match="u3"):
        score_transcripts({"u1": ["a"]}, {"u3": ["a"]})


def test_scoring_ignores_case_tags_and_non_speech_tokens():
    reference = ["[spk]", "Fu\u0308r", "l’eau", "six", "</s>"]
    hypothesis = ["für", "{turn", "on}", "L'eau", "{a b}", "six@fr", "[fil]"]
    assert score_transcripts({"u": reference}, {"u": hypothesis}) == ErrorCounts(words=3, sentences=1)


def test_typed_hypotheses_match_prepared_references(tmp_path):
    for name, text in (
        ("text", "u taste drei bitte"),
        ("utt2lang", "u de"),
        ("hyp", "u Taste 3, {key} bitte!"),
    ):
        (tmp_path / name).write_text(text)
    assert score_files(tmp_path, tmp_path / "hyp")["u"].counts == ErrorCounts(words=3, sentences=1)


def test_phone_scoring_is_case_sensitive(tmp_path):
    lexicon = {"schaf": [Pronunciation(("s",), 0.1), Pronunciation(("S", "aː", "f"))]}
    Lang("de", lexicon, False).save(tmp_path / "lang")
    process = run_score_step(tmp_path, "u Schaf [spk]", "u sil s aː@de f", "--phones", "lang")
    assert process.stdout.startswith("%WER 33.33 [ 1 / 3, 0 ins, 0 del, 1 sub ]")
    assert '"Wolf" is in the reference' in run_score_step(tmp_path, "u Wolf", "u v", "--phones", "lang").stderr


def test_alignment_minimises_errors_then_substitutions():
    rng = random.Random(0)
    for _ in range(500):
        reference, hypothesis = (rng.choices("abcd", k=rng.randint(0, 9)) for _ in range(2))
        row = [(n, 0) for n in range(len(hypothesis) + 1)]
        for word in reference:
            previous_row, row = row, [(row[0][0] + 1, 0)]
            for n, hypothesis_word in enumerate(hypothesis):
                gap, is_mismatch = min(row[-1], previous_row[n + 1]), word != hypothesis_word
                row.append(
                    min((gap[0] + 1, gap[1]), (previous_row[n][0] + is_mismatch, previous_row[n][1] + is_mismatch))
                )
        alignment = align_symbols(reference, hypothesis)
        counts = count_errors(alignment)
        assert (counts.errors, counts.substitutions) == row[-1]
        assert [[pair[side] for pair in alignment if pair[side]] for side in (0, 1)] == [
            reference,
            hypothesis,
        ]


@needs_sctk
def test_counts_match_sclite(tmp_path):
    references = generate_references(0)
    hypotheses = generate_hypotheses(references, 0.3, 1)
    report = run_sclite(tmp_path, references, hypotheses, "pralign")
    expected = re.findall(r"id: \((\S+)\)\nScores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", report)
    actual = {name: score.counts for name, score in score_utterances(references, hypotheses).items()}
    assert {name: tuple(map(int, counts)) for name, *counts in expected} == {
        name: (counts.substitutions, counts.deletions, counts.insertions) for name, counts in actual.items()
    }


def compute_position_errors(references, hypotheses):
    return count_errors_by_position(score.alignment for score in score_utterances(references, hypotheses).values())


@needs_sctk
@pytest.mark.parametrize("errors", [(0.1, 0.12), (0.3, 0.1), (0.03, 0.05)])
def test_matched_pairs_match_sc_stats(tmp_path, errors):
    references = generate_references(1)
    systems = [generate_hypotheses(references, error, seed) for seed, error in enumerate(errors)]
    alignments = "".join(run_sclite(tmp_path, references, s, "sgml", f"sys{n}") for n, s in enumerate(systems))
    command = ["sctk", "sc_stats", "-p", "-t", "mapsswe", "-v", "-n", "-"]
    report = subprocess.run(command, input=alignments, cwd=tmp_path, capture_output=True, text=True).stdout
    segments, z = re.search(r"# segs: *(\d+).*?Z Stat: *(\S+)\)", report, re.DOTALL).groups()
    actual = run_matched_pairs_test(*(compute_position_errors(references, system) for system in systems))
    assert (actual.segment_count, actual.z) == (int(segments), pytest.approx(float(z), abs=0.002))


def test_system_that_loses_every_segment_is_significantly_worse():
    references = {f"u{n}": ["ja"] for n in range(8)}
    no_errors, all_errors = (
        compute_position_errors(references, references),
        compute_position_errors(references, dict.fromkeys(references, ["nein"])),
    )
    assert run_matched_pairs_test(all_errors, no_errors).p == 1 / 128
    assert run_matched_pairs_test(all_errors, all_errors).p == run_matched_pairs_test(no_errors, no_errors).p == 1


def test_interval_matches_naive_resampling():
    rng = np.random.default_rng(5)
    words = rng.integers(0, 20, 300)
    errors = rng.binomial(words + 1, rng.beta(1, 4, 300))
    sample_indices = rng.integers(0, 300, (5000, 300))
    expected = np.percentile(100 * errors[sample_indices].sum(1) / words[sample_indices].sum(1), [2.5, 97.5])
    assert compute_bootstrap_interval(errors, words) == pytest.approx(expected, abs=0.2)
    assert compute_bootstrap_interval(np.array([1, 1]), np.array([3, 0])) is None


def test_ratio_interval_matches_naive_resampling():
    rng = np.random.default_rng(1)
    baseline = rng.poisson(1.0, 300)
    errors = baseline + rng.poisson(0.3, 300)
    sample_indices = rng.integers(0, 300, (5000, 300))
    expected = np.percentile(errors[sample_indices].sum(1) / baseline[sample_indices].sum(1), [2.5, 97.5])
    ratio = estimate_error_ratio(errors, baseline)
    assert ratio.value == errors.sum() / baseline.sum()
    assert ratio.interval == pytest.approx(expected, abs=0.015)


def test_speaker_resampling_widens_interval_for_clustered_errors():
    errors, words, speakers = np.repeat([1, 0, 0], 100), np.full(300, 10), [*"a" * 100, *"b" * 100, *"c" * 100]
    assert estimate_error_rate(errors, words).format_cell(0) == "3 (3–4)"
    assert estimate_error_rate(errors, words, speakers).format_cell(0) == "3 (0–10)"
    assert estimate_error_ratio(words, errors, speakers).format_cell(0) == "30 (10–∞)"
    assert estimate_error_rate(errors, words, ["a"] * 300).format_cell() == "3.3"
    assert estimate_error_ratio(errors, 0 * errors).format_cell() == "–"
