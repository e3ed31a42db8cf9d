"""A small timing model, trained on synthetic speech with phone boundaries from a monophone model."""

from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.neural import timing
from xenophone.alignment.result import Aligned, Phone, Word
from xenophone.commands.main import dispatch_command
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError
from xenophone.training.neural.timing import attach_timing_model
from xenophone.training.neural.timing_examples import SpectrogramAugmenter, TimedClip

RATE = 16000


@pytest.fixture(scope="module")
def timing_directory(tiny_system, tiny_data, tmp_path_factory):
    pytest.importorskip("torch")
    output_directory, size_options = (
        tmp_path_factory.mktemp("timing") / "model",
        ["--width", "48", "--blocks", "2", "--updates", "120"],
    )
    dispatch_command(
        "train_timing",
        [*size_options, "--nj", "1", str(tiny_system("mono")), str(tiny_data / "data/train"), str(output_directory)],
    )
    return output_directory


@pytest.fixture(scope="module")
def pairs(tiny_test):
    return [(read_audio(utterance.audio)[0], " ".join(utterance.words)) for utterance in tiny_test]


def get_word_boundaries(model, pairs):
    actual = model.align_each(pairs, RATE)
    return np.array([(word.start, word.end) for aligned in actual for word in aligned.entries if word.word])


def test_word_boundaries_match_teacher_on_unseen_speakers(timing_directory, pairs, tiny_system):
    student, teacher = xenophone.load(timing_directory).speaking("de"), xenophone.load(tiny_system("mono"))
    errors = get_word_boundaries(student, pairs) - get_word_boundaries(teacher, pairs)
    assert abs(np.median(errors)) < 0.004
    assert np.mean(np.abs(errors) < 0.02) > 0.75


def test_attached_timing_model_is_used_also_after_export(timing_directory, pairs, tiny_system, tmp_path):
    dispatch_command("add_timing", [str(tiny_system("mono")), str(timing_directory), str(tmp_path / "both")])
    Model.load(tmp_path / "both").export(tmp_path / "file")
    standalone = xenophone.Recogniser(replace(Model.load(timing_directory), lang=Model.load(tmp_path / "both").lang))
    for name in "both", "file":
        assert get_word_boundaries(xenophone.load(tmp_path / name), pairs[:3]) == pytest.approx(
            get_word_boundaries(standalone, pairs[:3])
        )


def test_unseen_phones_are_timed_like_similar_phones(timing_directory, pairs, tmp_path):
    model = xenophone.load(timing_directory).speaking("de")
    expected = model.align(*pairs[0], RATE)
    unseen_phones = {"ɪ": "ɪ̱˥", "n": "ɳ", "t": "t̪ʼ", "z": "zʲ", "ç": "çʷ"}
    lines = {f"{w.word}\t{' '.join(unseen_phones.get(p.phone, p.phone) for p in w.phones)}\n" for w in expected.words}
    (tmp_path / "lexicon.txt").write_text("".join(lines), encoding="utf-8")
    actual = xenophone.load(timing_directory).speaking(lexicon=tmp_path / "lexicon.txt").align(*pairs[0], RATE)
    assert len({phone.phone for phone in actual.phones} & set(unseen_phones.values())) >= 3
    assert [phone.start for phone in actual.phones] == pytest.approx(
        [phone.start for phone in expected.phones], abs=0.025
    )


def test_frames_are_robust_to_gain_and_window_size(timing_directory, pairs, monkeypatch):
    frontend, samples = Model.load(timing_directory).acoustic.frontend, np.tile(pairs[0][0], 4)
    original, attenuated = frontend.compute_features(samples), frontend.compute_features(samples / 1000)
    assert frontend.compute_levels(attenuated) == pytest.approx(frontend.compute_levels(original) - 60, abs=0.01)
    assert attenuated[:, : -timing.CEPSTRUM_COUNT] == pytest.approx(original[:, : -timing.CEPSTRUM_COUNT], abs=0.01)
    monkeypatch.setattr(timing, "_WINDOW_FRAMES", len(original) // 3)
    assert np.corrcoef(frontend.compute_features(samples)[:, 0], original[:, 0])[0, 1] > 0.99


def test_alignment_recovers_after_segments_missing_from_audio_or_transcript(timing_directory, pairs):
    model = xenophone.load(timing_directory).speaking("de")
    audio_pairs, transcript_pairs = pairs[:16] + pairs[20:] + pairs[:3], pairs[:4] + pairs[10:] + pairs[:3]
    actual = model.align(
        np.concatenate([samples for samples, _ in audio_pairs]), " ".join(text for _, text in transcript_pairs), RATE
    )
    assert actual.end > 40
    boundaries = np.cumsum([0, *(len(samples) / RATE for samples, _ in audio_pairs)])
    utterance_indices = [
        -1 if e.status == "unheard" else np.searchsorted(boundaries, e.start) - 1 for e in actual.entries if e.word
    ]
    expected = [*range(4), *range(10, 16), *[-1] * 4, *range(16, 23)]
    assert np.sum(utterance_indices != np.repeat(expected, [len(text.split()) for _, text in transcript_pairs])) <= 2


def test_align_without_language_raises(timing_directory, pairs):
    with pytest.raises(InputError, match="The model has no language"):
        xenophone.load(timing_directory).align(*pairs[0], RATE)


def test_attach_timing_model_rejects_other_model_types(tiny_model, tiny_system):
    with pytest.raises(InputError, match="not a timing model"):
        attach_timing_model(tiny_model, tiny_system("tri"))


def test_augmentation_keeps_state_labels_aligned_with_spectrogram():
    """The clip has two words, each a low-frequency noise followed by a high-frequency one."""
    times, rng = [0.3, 0.42, 0.5, 0.8, 0.87, 1.0], np.random.default_rng(0)
    words = [
        Word("w", start, end, 1, "known", (Phone("u", start, middle), Phone("i˥", middle, end)))
        for start, middle, end in (times[:3], times[3:])
    ]
    phone_indices = np.array([0, 1, 2, 0, 1, 2, 0])[np.searchsorted(times, np.arange(140) / 100 + 1e-6)]
    mel = np.full((len(phone_indices), timing.BAND_COUNT), -1.0)
    mel[phone_indices == 1, 15:25] = mel[phone_indices == 2, 35:45] = 1
    clip = TimedClip.from_alignment(mel, Aligned(0, 1.4, tuple(words)))
    assert clip.phones == ["", "u", "i", "", "u", "i", ""]
    augmenter, matches = SpectrogramAugmenter(rng), []
    for _ in range(40):
        augmented, states = augmenter.draw_example(clip, [0, 1, 2, 0, 1, 2, 0], rng)
        assert states[np.flatnonzero(np.diff(states, prepend=0))][:6].tolist() == [1, 2, 3, 4, 5, 6]
        matches += ((augmented[:, 20] > augmented[:, 40]) == (states < 4))[states > 0].tolist()
    assert np.mean(matches) > 0.95
