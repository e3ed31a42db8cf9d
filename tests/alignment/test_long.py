"""Long synthetic recordings whose transcripts omit a section, or contain one that is not in the audio."""

from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.alignment.aligner import Aligner
from xenophone.alignment.anchors import match_words
from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.feature_extraction import extract_source_features


@pytest.fixture(scope="module")
def aligner(tiny_system):
    return Aligner.build(xenophone.load(tiny_system("sat")).model)


@pytest.fixture(scope="module")
def sentences(aligner, tiny_data):
    """The features and words of each training utterance."""
    utterances = read_data_dir(tiny_data / "data/train")
    return [(extract_source_features(aligner.model.frontend, u.audio), list(u.words)) for u in utterances]


def align_plan(aligner, sentences, plan):
    """Align a plan of (sentence index, in_audio, in_transcript). Return the result and which words are correct."""
    frames, words, spans, seconds = [], [], [], 0.0
    for index, in_audio, in_transcript in plan:
        features, text = sentences[index]
        frames += [features.frames] * in_audio
        words += text * in_transcript
        spans += [(seconds, seconds + len(features.frames) / 100) if in_audio else None] * len(text) * in_transcript
        seconds += in_audio * len(features.frames) / 100
    all_frames = np.concatenate(frames)
    recording = replace(
        features,
        frames=all_frames,
        frame_sums=aligner.model.frontend.compute_mean_statistics(all_frames),
        duration_seconds=seconds,
    )
    (aligned,) = aligner.align_texts([recording], [" ".join(words)])
    entries = [entry for entry in aligned.entries if entry.word]
    correct_mask = [
        entry.status != "unheard" and span[0] < entry.start < span[1] if span else entry.status == "unheard"
        for entry, span in zip(entries, spans, strict=True)
    ]
    return aligned, np.array(correct_mask)


@pytest.mark.parametrize("separation", [4, 25])
def test_words_around_omitted_and_inserted_sections_are_aligned(aligner, sentences, separation):
    """Each section has over 500 words. Minimum edit distance alone would lose the few words between them."""
    unused_indices, repeat_count = range(70, len(sentences)), 3
    assert repeat_count * sum(len(sentences[index][1]) for index in unused_indices[::2]) > 500
    plan = [(index, True, True) for index in range(45 + separation)]
    plan[20 + separation : 20 + separation] = [(index, False, True) for index in unused_indices[::2]] * repeat_count
    plan[20:20] = [(index, True, False) for index in unused_indices[1::2]] * repeat_count
    aligned, correct_mask = align_plan(aligner, sentences, plan)
    assert np.sum(~correct_mask) <= 3
    omitted_seconds = sum(
        len(sentences[index][0].frames) / 100 for index, _, in_transcript in plan if not in_transcript
    )
    gap = max((entry for entry in aligned.entries if not entry.word), key=lambda entry: entry.end - entry.start)
    assert gap.end - gap.start == pytest.approx(omitted_seconds, abs=2)


@pytest.mark.parametrize(("in_audio", "in_transcript"), [(True, False), (False, True)])
def test_omitted_or_inserted_sections_at_both_ends_are_skipped(aligner, sentences, in_audio, in_transcript):
    plan = [(index, True, True) if 30 <= index < 60 else (index, in_audio, in_transcript) for index in range(90)]
    assert np.sum(~align_plan(aligner, sentences, plan)[1]) <= 2


def test_strict_aligns_words_missing_from_audio(aligner, sentences):
    aligned, correct_mask = align_plan(
        replace(aligner, strict=True), sentences, [(n, n != 20, True) for n in range(40)]
    )
    assert len(aligned.words) == len(correct_mask)
    assert correct_mask[:80].all() and correct_mask[-80:].all()


@pytest.mark.parametrize("seed", range(5))
def test_match_words_returns_true_reference_indices(seed):
    rng = np.random.default_rng(seed)
    reference = rng.integers(300, size=1500)
    expected = np.concatenate([np.arange(300), np.full(400, -1), np.arange(300, 400), np.arange(900, 1500)])
    expected[rng.random(len(expected)) < 0.1] = -1
    hypothesis = np.where(expected < 0, 300 + rng.integers(300, size=len(expected)), reference[expected])
    actual = match_words(hypothesis.tolist(), reference.tolist())
    assert (actual[actual >= 0] == expected[actual >= 0]).all()
    assert np.mean(actual[700:800] >= 0) > 0.6 and np.mean(actual[expected >= 0] >= 0) > 0.9


def test_match_words_discards_repetitions_if_one_is_missing():
    before, sentence, after = list(range(10)), list(range(10, 16)), list(range(20, 30))
    actual = match_words(before + sentence * 3 + after, before + sentence * 4 + after)
    assert actual[:10].tolist() == before and actual[-10:].tolist() == list(range(34, 44))
    assert (actual[13:25] == -1).all()
    reference_with_error = before + sentence * 3 + sentence[:-2] + sentence[-1:] + after
    assert (match_words(before + sentence * 3 + after, reference_with_error)[13:25] == -1).all()
