"""Accuracy of `world` on real speech that it was not trained on, through the documented API alone.

Each limit is just above the measured figure, with a margin for another processor's rounding.
"""

import csv
import re
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
import soxr
from rapidfuzz.distance import Levenshtein

import xenophone

DIGITS = ["null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"]
TEST_CLIP_COUNT = 30


def read_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def split_words(text):
    return re.findall(r"[^\W\d]+", text.lower())


def read_clips(corpora, language):
    """Return the training clips and the test clips, each as (path, words), in the order of their speakers."""
    directory = corpora / "commonvoice" / language
    rows = sorted(read_table(directory / "validated.tsv"), key=lambda row: (row["client_id"], row["path"]))
    clips = [(directory / "clips" / row["path"], split_words(row["sentence"])) for row in rows]
    return clips[:-TEST_CLIP_COUNT], clips[-TEST_CLIP_COUNT:]


def compute_error_percent(references, hypotheses):
    return 100 * sum(map(Levenshtein.distance, references, hypotheses, strict=True)) / sum(map(len, references))


def list_digit_clips(corpora, speaker, trial):
    name = f"lang-german_speaker-{speaker:02}_trial-{trial}_digit-{{}}.opus"
    return [corpora / "heidelberg-digits" / name.format(digit) for digit in range(10)]


@pytest.fixture(scope="module")
def world():
    return xenophone.load("world")


@pytest.fixture(scope="module")
def digit_recogniser(world):
    return world.speaking("de").listening_for(DIGITS)


@pytest.mark.parametrize(("language", "max_error_percent"), [("sl", 5.8), ("cv", 9.5), ("rw", 32.5)])
def test_word_loop_error_rate(real_corpora, world, language, max_error_percent):
    paths, references = zip(*read_clips(real_corpora, language)[1], strict=True)
    recogniser = world.speaking(language).listening_for(loop=sorted({word for words in references for word in words}))
    hypotheses = [result.words for result in recogniser.transcribe_each(paths)]
    assert compute_error_percent(references, hypotheses) <= max_error_percent


def test_word_list_recognises_digits(real_corpora, digit_recogniser):
    paths = [
        path for speaker in (6, 7, 8) for trial in (0, 1) for path in list_digit_clips(real_corpora, speaker, trial)
    ]
    hypotheses = [result.words for result in digit_recogniser.transcribe_each(paths)]
    assert compute_error_percent([[digit] for digit in DIGITS * 6], hypotheses) <= 5.1


def test_word_list_rejects_unrelated_sentences(real_corpora, digit_recogniser):
    results = digit_recogniser.transcribe_each(sorted(real_corpora.glob("emodb/*/*.flac"))[::7])
    assert len(results) == 21 and [result.text for result in results if not result.rejected] == []


def test_alignment_word_onset_error(real_corpora, world):
    paths = sorted(real_corpora.glob("emodb/*/*.flac"))[::3]
    pairs = [(path, path.with_suffix(".lab").read_text(encoding="utf-8")) for path in paths]
    alignments = world.speaking("de").align_each(pairs)
    words = {
        path.stem: [word for word in aligned.entries if word.word]
        for path, aligned in zip(paths, alignments, strict=True)
    }
    errors = [
        abs(words[row["utterance"]][int(row["position"])].start - float(row["onset"]))
        for row in read_table(real_corpora / "emodb/word_onsets.tsv")
        if row["utterance"] in words
    ]
    assert len(errors) > 400 and 1000 * np.mean(errors) <= 15


def test_search_f1(real_corpora, world):
    train_clips, test_clips = read_clips(real_corpora, "eo")
    queries = {word for _, words in train_clips + test_clips for word in words if len(word) >= 7}
    expected = Counter(
        (index, word) for index, (_, words) in enumerate(test_clips) for word in words if word in queries
    )
    hits = world.speaking("eo").search(sorted(queries), [path for path, _ in test_clips])
    actual = Counter((index, hit.word) for index, clip_hits in enumerate(hits) for hit in clip_hits)
    assert 200 * (expected & actual).total() / (expected + actual).total() >= 91


def test_stream_error_rate(real_corpora, digit_recogniser):
    sample_rate, signals = 16000, []
    for path in list_digit_clips(real_corpora, 6, 2) + list_digit_clips(real_corpora, 8, 2):
        signals += [np.zeros(sample_rate), soxr.resample(*soundfile.read(path), sample_rate)]
    samples = np.concatenate(signals)
    samples += np.random.default_rng(0).normal(0, 3e-4, len(samples))
    stream = digit_recogniser.stream(sample_rate)
    results = [
        result for start in range(0, len(samples), 1600) for result in stream.feed(samples[start : start + 1600])
    ]
    hypothesis = [word for result in [*results, *stream.close()] if result.final for word in result.words]
    assert compute_error_percent([DIGITS * 2], [hypothesis]) <= 5


def test_port_with_transcribed_speech_character_error_rate(real_corpora, world, tmp_path):
    train_clips, test_clips = read_clips(real_corpora, "eo")
    corpus = tmp_path / "transcribed"
    shutil.copytree(real_corpora / "commonvoice/eo", corpus, copy_function=shutil.copyfile)
    header, *lines = (corpus / "validated.tsv").read_text(encoding="utf-8").splitlines()
    train_names = {path.name for path, _ in train_clips}
    train_lines = [line for line in lines if line.split("\t")[1] in train_names]
    (corpus / "validated.tsv").write_text("\n".join([header, *train_lines, ""]), encoding="utf-8")
    results = world.port("eo", data=corpus).transcribe_each(path for path, _ in test_clips)
    references = [" ".join(words) for _, words in test_clips]
    assert compute_error_percent(references, [result.text.lower() for result in results]) <= 12.3
