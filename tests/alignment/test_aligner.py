from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.rewrites import Rewrites
from xenophone.alignment.aligner import Aligner, pronounce_transcripts
from xenophone.alignment.path_reader import AlignmentInput
from xenophone.alignment.phone_spans import compute_phone_spans
from xenophone.corpora import feature_extraction
from xenophone.files.audio import AudioSource, read_audio, resample_audio, write_audio
from xenophone.language.lexicon.lang import Pronouncer

RATE = 16000


@pytest.fixture(scope="module")
def model(tiny_system):
    return xenophone.load(tiny_system("sat"))


@pytest.fixture(scope="module")
def sentences(tiny_test):
    """The samples and words of each utterance of one speaker."""
    return [(read_audio(u.audio)[0], list(u.words)) for u in tiny_test if u.speaker == tiny_test[0].speaker]


@pytest.fixture(scope="module")
def paragraph(sentences):
    return np.concatenate([samples for samples, _ in sentences]), [word for _, words in sentences for word in words]


@pytest.fixture(scope="module")
def baseline(model, paragraph):
    return model.align(paragraph[0], " ".join(paragraph[1]), RATE)


def get_starts(words):
    return np.array([word.start for word in words])


def find_longest_word_index(words):
    return max(range(2, len(words) - 2), key=lambda index: len(words[index]))


def test_words_lie_inside_their_sentences_and_phones_are_contiguous(baseline, sentences, paragraph):
    assert [word.word for word in baseline.words] == paragraph[1]
    assert not baseline.doubts
    edges, words = np.cumsum([0, *(len(samples) / RATE for samples, _ in sentences)]), iter(baseline.words)
    for (begin, end), (_, text) in zip(pairwise(edges), sentences, strict=True):
        assert all(begin < word.start < word.end < end for _, word in zip(text, words, strict=False))
    for word in baseline.words:
        assert [phone.start for phone in word.phones] + [word.end] == [word.start] + [p.end for p in word.phones]
        assert all(phone.end > phone.start for phone in word.phones)


def test_word_times_shift_with_half_frame_delay(model, paragraph, baseline):
    delayed = model.align(np.concatenate([paragraph[0][:80], paragraph[0]]), " ".join(paragraph[1]), RATE)
    assert np.median(get_starts(delayed.words) - get_starts(baseline.words)) == pytest.approx(0.005, abs=0.002)


@pytest.mark.parametrize("rate", [22050, 44100])
def test_word_times_agree_across_sample_rates(model, paragraph, baseline, rate):
    resampled = model.align(resample_audio(paragraph[0], RATE, rate), " ".join(paragraph[1]), rate)
    assert np.median(np.abs(get_starts(resampled.words) - get_starts(baseline.words))) < 0.002


def test_untranscribed_word_is_reported_without_shifting_other_words(model, paragraph, baseline):
    samples, words = paragraph
    index = find_longest_word_index(words)
    aligned = model.align(samples, " ".join(words[:index] + words[index + 1 :]), RATE)
    (gap,) = [entry for entry in aligned.entries if entry.status == "untranscribed"]
    assert baseline.words[index].start < (gap.start + gap.end) / 2 < baseline.words[index].end
    assert np.sum(np.abs(get_starts(aligned.words) - np.delete(get_starts(baseline.words), index)) > 0.05) <= 1
    assert "speech not in the transcript" in aligned.doubts[0]


@pytest.mark.parametrize(
    "inserted_words", [["Schokolade"], ["Schokolade", "schmeckt"], ["Schokolade", "schmeckt", "uns", "allen"]]
)
def test_inserted_words_are_reported_without_shifting_other_words(
    model, paragraph, sentences, baseline, inserted_words
):
    (samples, words), index = paragraph, len(sentences[0][1])
    aligned = model.align(samples, " ".join(words[:index] + inserted_words + words[index:]), RATE)
    assert [entry.word for entry in aligned.entries if entry.status == "unheard"] == inserted_words
    assert get_starts(aligned.words) == pytest.approx(get_starts(baseline.words), abs=0.03)
    assert aligned.doubts[0].startswith('not heard: "Schokolade" at ')


def test_strict_aligns_every_word_and_scores_inserted_word_lowest(model, paragraph):
    samples, words = paragraph
    aligned = model.align(samples, " ".join([*words[:5], "Schokolade", *words[5:]]), RATE, strict=True)
    assert len(aligned.words) == len(words) + 1
    assert min(aligned.words, key=lambda word: word.score).word == "Schokolade"


def test_mismatched_transcript_gets_warnings_and_lower_score(model, sentences):
    matched, mismatched = (model.align(sentences[0][0], " ".join(sentences[index][1]), RATE) for index in (0, 1))
    assert mismatched.doubts
    assert mismatched.score < matched.score - 0.2


def test_word_without_pronunciation_gets_garbage_phone(model, paragraph, baseline):
    samples, words = paragraph[0], list(paragraph[1])
    words[index := find_longest_word_index(words)] = "Reykjavik"
    without_g2p = xenophone.Recogniser(replace(model.model, lang=replace(model.model.lang, g2p=False)))
    aligned = without_g2p.align(samples, " ".join(words), RATE)
    word = aligned.words[index]
    assert (word.word, word.status, [phone.phone for phone in word.phones]) == ("Reykjavik", "unknown", ["spn"])
    assert baseline.words[index].start < (word.start + word.end) / 2 < baseline.words[index].end
    assert f'no pronunciation: "Reykjavik" at {word.start:.2f} s' in aligned.doubts


def test_align_reports_too_few_frames(model, paragraph):
    with pytest.raises(xenophone.InputError, match="too few frames for 10 words"):
        model.align(paragraph[0][:3200], " ".join(paragraph[1][:10]), RATE)


def test_zero_padding_is_aligned_as_silence(model, sentences):
    samples, words = sentences[0]
    aligned = model.align(np.pad(samples, RATE), " ".join(words), RATE)
    assert [entry.word for entry in aligned.entries] == words
    assert 1 < aligned.words[0].start < aligned.words[-1].end < aligned.end - 1


def test_alignment_of_600_repetitions_does_not_drift(model, sentences):
    samples, words = min(sentences, key=lambda sentence: len(sentence[0]))
    features = feature_extraction.extract_sample_features(
        samples[: len(samples) // 160 * 160], RATE, model.model.acoustic.frontend
    )
    period = len(features.frames) / 100
    repeated = replace(features, frames=np.tile(features.frames, (600, 1)), duration_seconds=600 * period)
    (aligned,) = Aligner.build(model.model).align(
        [AlignmentInput(repeated, words * 600)], pronounce_transcripts(model.model, [words])[1]
    )
    relative_starts = get_starts(aligned.entries).reshape(600, -1) - period * np.arange(600)[:, None]
    assert np.abs(relative_starts - get_starts(model.align(samples, " ".join(words), RATE).words)).max() < 0.1


def test_narrowband_audio_shifts_few_boundaries(model, paragraph, baseline):
    narrowband = model.align(resample_audio(paragraph[0], RATE, 8000), " ".join(paragraph[1]), 8000)
    assert np.mean(np.abs(get_starts(narrowband.words) - get_starts(baseline.words)) < 0.02) > 0.9
    assert narrowband.score > baseline.score - 0.1


def test_overlong_transcript_is_rejected_before_g2p(model, sentences, monkeypatch):
    samples, words = sentences[0]
    requested_words, pronounce_token = [], Pronouncer.pronounce_token
    monkeypatch.setattr(
        Pronouncer, "pronounce_token", lambda self, word: requested_words.append(word) or pronounce_token(self, word)
    )
    overlong, normal = model.align_each([(samples, "Schokolade " * 100_000), (samples, " ".join(words))], RATE)
    assert "the transcript is too long" in overlong.failure
    assert [word.word for word in normal.words] == words
    assert set(requested_words) == set(words)


def test_chunked_feature_extraction_matches_whole_file(model, paragraph, tmp_path, monkeypatch):
    write_audio(tmp_path / "long.flac", resample_audio(paragraph[0], RATE, 22050), 22050)
    source, frontend = AudioSource(str(tmp_path / "long.flac"), start=1.0), model.model.acoustic.frontend
    expected = feature_extraction.extract_source_features(frontend, source)
    monkeypatch.setattr(feature_extraction, "CHUNK_SECONDS", 3.0)
    monkeypatch.setattr(feature_extraction, "MAX_SMALL_FILE_BYTES", 0)
    actual = feature_extraction.extract_source_features(frontend, source)
    assert actual.duration_seconds == expected.duration_seconds
    assert actual.frames == pytest.approx(expected.frames, abs=0.2)


def test_model_with_phone_mapper_outputs_lexicon_phones(model, paragraph, baseline):
    """The lexicon has one phone for a vowel with its ɐ, which the model maps to two."""
    acoustic, lang = model.model.acoustic, model.model.lang

    def merge_vowels(phones):
        return tuple(" ".join(phones).replace(" ɐ", "ɐ").split())

    lexicon = {
        word: [v._replace(phones=merge_vowels(v.phones)) for v in variants] for word, variants in lang.lexicon.items()
    }
    lang = replace(lang, lexicon=lexicon)
    rules = {phone: [(tuple(phone.replace("ɐ", " ɐ").split()), 1.0)] for phone in lang.phones}
    mapped_model = xenophone.Recogniser(
        replace(model.model, lang=lang, acoustic=replace(acoustic, unit_mapper=Rewrites(rules)))
    )
    aligned = mapped_model.align(paragraph[0], " ".join(paragraph[1]), RATE)
    assert len(aligned.phones) < len(baseline.phones)
    assert [tuple(p.phone for p in w.phones) for w in aligned.words] == [
        merge_vowels(p.phone for p in w.phones) for w in baseline.words
    ]
    assert get_starts(aligned.phones) == pytest.approx(
        get_starts(p for p in baseline.phones if p.phone != "ɐ"), abs=1e-3
    )


@pytest.mark.parametrize(
    ("lexicon_phones", "model_phones", "expected"),
    [
        ("ts aɪ t", "t s a ɪ t", [0, 2, 4, 5]),
        ("t s a", "ts a", [0, 0.5, 1, 2]),
        ("ʁ oː t", "ɹ oʊ t", [0, 1, 2, 3]),
        ("ts a ɪ", "t s aɪ", [0, 2, 2.5, 3]),
    ],
)
def test_compute_phone_spans_locates_lexicon_phones(lexicon_phones, model_phones, expected):
    assert compute_phone_spans(tuple(lexicon_phones.split()), tuple(model_phones.split())) == expected
