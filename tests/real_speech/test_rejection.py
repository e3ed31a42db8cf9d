"""Rejection and word confidence of `world` on real speech that neither it nor its thresholds were fitted on.

Each limit is just above the measured figure. The music is synthetic.
"""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from rapidfuzz.distance import Levenshtein

import xenophone
from xenophone.acoustic.speech_detector import find_speech_detector
from xenophone.corpora.prepare import read_corpus
from xenophone.training.neural.fitting import FittingSettings, fit_head

SAMPLE_RATE = 16000
DIGITS = ["null", "eins", "zwei", "drei", "vier", "fünf", "sechs", "sieben", "acht", "neun"]


def read_samples(path):
    samples, sample_rate = soundfile.read(path, always_2d=True)
    return soxr.resample(samples.mean(axis=1), sample_rate, SAMPLE_RATE)


def synthesize_chords(seconds):
    """Return plucked triads, of which the detector's training has no synthetic example."""
    times = np.arange(int(0.4 * SAMPLE_RATE)) / SAMPLE_RATE
    roots = 196 * 2 ** (np.random.default_rng(3).integers(12, size=int(seconds / 0.4)) / 12)
    partials = [(ratio * harmonic, harmonic) for ratio in (1, 1.26, 1.5) for harmonic in range(1, 6)]
    chords = [
        sum(np.sin(2 * np.pi * root * ratio * times) * np.exp(-4 * n * times) / n for ratio, n in partials)
        for root in roots
    ]
    return 0.05 * np.concatenate(chords)


@pytest.fixture(scope="module")
def german():
    return xenophone.load("world").speaking("de")


@pytest.fixture(scope="module")
def digit_paths(real_corpora):
    name = "heidelberg-digits/lang-german_speaker-0{}_trial-0_digit-{}.opus"
    return [real_corpora / name.format(speaker, digit) for speaker in (6, 7, 8) for digit in range(10)]


@pytest.fixture(scope="module")
def angry_sentence(real_corpora):
    path = min(real_corpora.glob("emodb/*/?????W?.flac"))
    return read_samples(path), path.with_suffix(".lab").read_text(encoding="utf-8").split()


@pytest.fixture(scope="module", params=["music", "car"])
def non_speech(request, real_corpora):
    if request.param == "music":
        return synthesize_chords(4)
    return read_samples(real_corpora / "car-noise/electric_car_0.mp3")[: 4 * SAMPLE_RATE]


def test_two_word_list_rejects_other_words(german, digit_paths):
    results = german.listening_for(["ja", "nein"]).transcribe_each(digit_paths)
    assert sum(bool(result.words) for result in results) <= 3


def test_five_word_list_accepts_its_words_and_rejects_others(german, digit_paths):
    texts = [result.text for result in german.listening_for(DIGITS[1::2]).transcribe_each(digit_paths)]
    assert texts[1::2] == DIGITS[1::2] * 3
    assert sum(map(bool, texts[::2])) <= 2


def test_stored_tolerance_scales_the_allowed_loss(german, digit_paths):
    recogniser = german.listening_for(["nein"])
    lenient = replace(recogniser.model, weights=replace(recogniser.model.weights, tolerance=20.0))
    assert recogniser.transcribe(digit_paths[2]).rejected
    assert replace(recogniser, model=lenient).transcribe(digit_paths[2]).text == "nein"


def test_non_speech_gives_no_words(german, non_speech):
    for recogniser in (
        german,  # gives phones
        german.listening_for(["ja", "nein"]),
        german.listening_for(loop=["ja", "nein", "oh", "in"]),
        german.port("de", text=["Ja, nein, oh ja.", "In einem Jahr."]),
    ):
        assert recogniser.transcribe(non_speech, SAMPLE_RATE).words == ()


def test_non_speech_gives_no_search_hits(german, non_speech):
    assert german.search(["ja", "oh", "in", "nein"], [non_speech], SAMPLE_RATE, threshold=0) == [[]]


def test_stream_gives_only_the_word_after_music(german, digit_paths):
    samples = np.concatenate([synthesize_chords(4), np.zeros(SAMPLE_RATE), read_samples(digit_paths[3])])
    stream = german.listening_for(loop=["ja", "oh", "in", "drei"]).stream(SAMPLE_RATE)
    results = [*stream.feed(samples), *stream.close()]
    assert [word for result in results if result.final for word in result.words] == ["drei"]


def test_angry_speech_over_music_keeps_its_words(german, angry_sentence):
    speech, words = angry_sentence
    music = synthesize_chords(8)
    music[2 * SAMPLE_RATE :][: len(speech)] += speech * (2 * music.std() / speech.std())  # 6 dB
    result = german.listening_for(loop=[*words, "ja", "oh"]).transcribe(music, SAMPLE_RATE)
    assert Levenshtein.distance(result.words, words) <= 1


@pytest.mark.parametrize("strict", [False, True])
def test_no_word_is_aligned_to_music(german, angry_sentence, strict):
    speech, words = angry_sentence
    music = synthesize_chords(8)
    aligned = german.align(np.concatenate([music, speech, music]), " ".join(words), SAMPLE_RATE, strict=strict)
    entries = [entry for entry in aligned.entries if entry.word]
    assert entries[0].start >= 7.9 and entries[-1].end <= 8.1 + len(speech) / SAMPLE_RATE


def test_reject_zero_accepts_a_stationary_signal(german):
    noise = np.random.default_rng(0).normal(0, 0.01, SAMPLE_RATE)
    assert german.listening_for(["ja"]).transcribe(noise, SAMPLE_RATE).rejected
    assert german.listening_for(["ja"], reject=0).transcribe(noise, SAMPLE_RATE).text == "ja"


def test_fine_tuned_head_gives_words_for_speech_only(german, real_corpora, angry_sentence):
    utterances = read_corpus(real_corpora / "emodb/08")[:4]
    tuned = replace(german, model=fit_head(german.model, utterances, FittingSettings(augmented_copy_count=0)))
    (speech, words), music = angry_sentence, synthesize_chords(4).astype(np.float32)
    frontends = [recogniser.model.acoustic.frontend for recogniser in (german, tuned)]
    base_frames, tuned_frames = (frontend.compute_features(music) for frontend in frontends)
    assert not np.allclose(base_frames, tuned_frames, atol=0.1)
    np.testing.assert_array_equal(*map(frontends[0].select_detector_columns, (base_frames, tuned_frames)))
    assert tuned.transcribe(music, SAMPLE_RATE).words == ()
    assert Levenshtein.distance(tuned.listening_for(loop=words).transcribe(speech, SAMPLE_RATE).words, words) <= 1


def test_detector_is_looked_up_by_the_input_projection(german):
    frontend = german.model.acoustic.frontend
    fine_tuned, retrained = (
        replace(frontend, conv_stack=replace(frontend.conv_stack, **{name: getattr(frontend.conv_stack, name) / 2}))
        for name in ("up_projections", "projection")
    )
    assert find_speech_detector(fine_tuned, {}) is not None
    assert find_speech_detector(retrained, {}) is None


@pytest.mark.parametrize(("graph", "min_auc", "max_bias"), [("loop", 0.85, 0.13), ("text", 0.85, 0.05)])
def test_word_confidence_is_calibrated(real_corpora, graph, min_auc, max_bias):
    directory = real_corpora / "commonvoice/sl"
    with (directory / "validated.tsv").open(encoding="utf-8", newline="") as file:
        rows = sorted(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE), key=lambda row: row["path"])
    sentences = [re.findall(r"[^\W\d]+", row["sentence"].lower()) for row in rows]
    recogniser, text = xenophone.load("world"), sentences[16:] + sentences[:16:2]
    if graph == "loop":
        recogniser = recogniser.speaking("sl").listening_for(loop=sorted({word for words in text for word in words}))
    else:
        recogniser = recogniser.port("sl", text=[" ".join(words) for words in text])
    correct, incorrect = [], []
    results = recogniser.transcribe_each(directory / "clips" / row["path"] for row in rows[:16])
    for result, reference in zip(results, sentences, strict=False):
        for opcode in Levenshtein.opcodes([word.lower() for word in result.words], reference):
            words = result.timed[opcode.src_start : opcode.src_end]
            (correct if opcode.tag == "equal" else incorrect).extend(word.confidence for word in words)
    assert np.mean(np.subtract.outer(correct, incorrect) > 0) >= min_auc
    assert abs(np.mean(correct + incorrect) - len(correct) / len(correct + incorrect)) <= max_bias
