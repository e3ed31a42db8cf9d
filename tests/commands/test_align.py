import csv
import json
import re
import shutil
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from corpus_files import write_files
from praatio import textgrid

from xenophone.alignment.corpus import AlignedRecording, assign_recording_names
from xenophone.alignment.result import Aligned, Phone, Word
from xenophone.commands import align
from xenophone.corpora.datadir import Utterance
from xenophone.files.annotations.formats import read_annotations, write_annotations
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.audio import AudioSource, read_audio, read_rate_and_duration, write_audio
from xenophone.reporting.alignments import write_aligned_recording


@pytest.fixture
def run_align(tiny_system, tmp_path):
    def run_align(corpus, *options, out=tmp_path / "out"):
        align.main([*options, str(tiny_system("sat")), str(corpus), str(out)])
        return out

    return run_align


@pytest.fixture
def first_recording(tiny_test):
    """A recording's bytes, and its words."""
    with open(tiny_test[0].audio.location, "rb") as file:  # noqa: PTH123
        return file.read(), list(tiny_test[0].words)


def read_tiers(path, seconds=None):
    """The labels of each tier, after checking that its intervals tile the recording."""
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True)
    for tier in grid.tiers:
        assert (tier.entries[0].start, tier.entries[-1].end) == (0, seconds or grid.maxTimestamp)
        assert all(left.end == right.start for left, right in pairwise(tier.entries))
        assert all(entry.end - entry.start > 5e-4 for entry in tier.entries)
    return {tier.name: [entry for entry in tier.entries if entry.label] for tier in grid.tiers}


def get_labels(entries):
    return [entry.label for entry in entries]


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_align_writes_every_format_for_directory_corpus(run_align, tiny_corpus, tiny_test):
    out = run_align(tiny_corpus, "--output-format", "textgrid,ctm,json")
    for utterance in tiny_test:
        stem = out / utterance.speaker / utterance.id
        grid = read_tiers(f"{stem}.TextGrid", read_rate_and_duration(utterance.audio)[1])
        assert list(grid) == ["words", "phones"]
        assert get_labels(grid["words"]) == list(utterance.words)
        starts = [entry.start for entry in grid["words"]]
        ctm = [line.split() for line in stem.with_name(f"{stem.name}.ctm").read_text(encoding="utf-8").splitlines()]
        assert [float(line[2]) for line in ctm] == pytest.approx(starts, abs=2e-3)
        (actual,) = json.loads(stem.with_name(f"{stem.name}.json").read_text(encoding="utf-8"))["utterances"]
        assert [word["start"] for word in actual["words"] if word["word"]] == pytest.approx(starts, abs=2e-3)
    words = [row for row in read_csv_rows(out / "words.csv") if row["word"]]
    assert len(words) == sum(len(utterance.words) for utterance in tiny_test)
    assert np.median([float(row["score"]) for row in words]) > 0.8
    assert len((out / "doubtful.txt").read_text().splitlines()) <= 2


def test_align_preserves_spelling_and_escapes_csv_formulas(run_align, first_recording, tmp_path):
    audio, words = first_recording
    typed = [f'"{words[0].upper()}', f"+{words[1]}'", *words[2:-1], f'{words[-1].title()}!"']
    out = run_align(write_files(tmp_path / "c", {"a.wav": audio, "a.txt": "\ufeff" + " – ".join(typed) + "\r\n"}))
    assert get_labels(read_tiers(out / "a.TextGrid")["words"])[::2] == typed[::2]
    assert read_csv_rows(out / "words.csv")[1]["word"] == f"'{typed[1]}"


def test_align_handles_speech_up_to_last_sample_at_22050_hz(run_align, first_recording, tiny_test, tmp_path):
    grid = read_tiers(
        run_align(write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": " ".join(first_recording[1])}))
        / "a.TextGrid"
    )
    initial_words = [entry for entry in grid["words"] if entry.end < grid["words"][0].start + 0.95]
    end = round((initial_words[-1].end - 0.02) * 22050)
    samples = np.pad(read_audio(tiny_test[0].audio, 22050)[0], (22138, 0), mode="wrap")[end : end + 22138]
    write_audio(tmp_path / "d/b.wav", samples, 22050)
    write_files(tmp_path / "d", {"b.lab": " ".join(get_labels(initial_words))})
    words = read_tiers(run_align(tmp_path / "d") / "b.TextGrid", 22138 / 22050)["words"]
    assert get_labels(words) == get_labels(initial_words)
    assert words[-1].end > 0.98
    assert (tmp_path / "out/a.TextGrid").exists()


def test_textgrid_round_trips_one_hour_with_quoted_labels(tmp_path):
    seconds, names = 3600 + 1 / 22050, ["hab'", '"a:', 'a""b'] * 1200
    edges = [*np.arange(len(names)).tolist(), seconds]
    words = [Word(n, *span, 1, "known", (Phone(n, *span),)) for n, span in zip(names, pairwise(edges), strict=True)]
    segment = Utterance("u", "s", AudioSource("u.wav")), Aligned(0, seconds, tuple(words))
    write_aligned_recording(tmp_path / "u.TextGrid", AlignedRecording("u", seconds, [segment]))
    assert [get_labels(tier) for tier in read_tiers(tmp_path / "u.TextGrid", seconds).values()] == [names, names]


def test_align_reports_bad_files_and_aligns_the_rest(run_align, first_recording, tmp_path):
    audio, words = first_recording
    files = {"good.wav": audio, "empty.wav": b"", "cut.wav": audio[: len(audio) // 2], "tiny.wav": 0.2}
    texts = {name.replace("wav", "txt"): " ".join(words * 3 if name == "tiny.wav" else words) for name in files}
    out = run_align(write_files(tmp_path / "c", files | texts | {"alone.wav": audio}))
    assert [path.name for path in out.glob("*.TextGrid")] == ["good.TextGrid"]
    listed = (out / "doubtful.txt").read_text().splitlines()
    reasons = {"alone": "no .lab", "cut": "truncated", "empty": "empty", "tiny": "too few frames"}
    for line, (name, reason) in zip(listed[:4], reasons.items(), strict=True):
        assert re.search(f"{name}.*{reason}", line)


def test_align_fails_and_removes_stale_result_if_nothing_aligns(run_align, first_recording, tmp_path):
    out = run_align(
        corpus := write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": " ".join(first_recording[1])})
    )
    with pytest.raises(SystemExit, match="No recording could be aligned"):
        run_align(write_files(corpus, {"a.txt": " ".join(first_recording[1] * 12)}), "--strict", "true")
    assert not (out / "a.TextGrid").exists()


def test_unreadable_recording_retains_result_of_another_with_its_name(run_align, first_recording, tmp_path):
    out = run_align(
        corpus := write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": " ".join(first_recording[1])})
    )
    with pytest.raises(SystemExit, match="No recording could be aligned"):
        run_align(write_files(corpus, {"a.wav": b""}))
    assert (out / "a.TextGrid").exists()


def test_align_lists_oov_words_with_counts_and_utterances(run_align, first_recording, tiny_data, tmp_path):
    corpus = write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": "Reykjavik 63 Reykjavik"})
    listed = [
        (row["word"], row["count"], row["status"], row["utterances"])
        for row in read_csv_rows(run_align(corpus) / "new_words.csv")
    ]
    assert listed == [("Reykjavik", "2", "guessed", "c-a"), ("63", "1", "guessed", "c-a")]
    settings = shutil.copytree(tiny_data / "lang", tmp_path / "lang") / "lang.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"g2p": False}))
    out = run_align(corpus, "--lang", str(settings.parent))
    assert {row["status"] for row in read_csv_rows(out / "new_words.csv")} == {"unknown"}
    assert get_labels(read_tiers(out / "a.TextGrid")["words"]) == ["Reykjavik", "63", "Reykjavik"]


def test_segments_of_one_recording_write_one_textgrid_inside_output_directory(run_align, tiny_test, tmp_path):
    signals, texts = zip(*((read_audio(u.audio)[0], " ".join(u.words)) for u in tiny_test[:2]), strict=True)
    write_audio(tmp_path / "talk.wav", np.concatenate([*signals, np.zeros(8000)]), 16000)
    middle, end = np.cumsum([len(samples) / 16000 for samples in signals])
    spans = {"a": (0, middle), "b": (middle, end), "c": (middle - 0.05, end), "d": (middle, end)}
    tables = {
        "wav.scp": f"../../talk {tmp_path / 'talk.wav'}\n",
        "segments": "".join(f"{key} ../../talk {start} {stop}\n" for key, (start, stop) in spans.items()),
        "text": f"a {texts[0]}\n" + "".join(f"{key} {texts[1]}\n" for key in "bcd"),
        "utt2spk": "a ann\nb ann\nc ann\nd bo\n",
    }
    (path,) = run_align(write_files(tmp_path / "data", tables)).rglob("*.TextGrid")
    assert path.parent == tmp_path / "out"
    grid = read_tiers(path, read_rate_and_duration(AudioSource(str(tmp_path / "talk.wav")))[1])
    assert list(grid)[::2] == ["ann - words", "ann (2) - words", "bo - words"]
    assert get_labels(grid["ann - words"]) == " ".join(texts).split()
    assert middle < grid["bo - words"][0].start


def test_output_names_are_unique_and_inside_output_directory(tmp_path):
    paths = ["a/1.wav", "b/1.wav", "A/1.flac", "../1.wav", "/elsewhere/1.wav", "a/.x\n.wav", "é" * 300 + ".wav"]
    utterances = [Utterance(str(n), "s", AudioSource(str(tmp_path / path))) for n, path in enumerate(paths)]
    names = list(assign_recording_names(utterances, tmp_path).values())
    assert names == ["a/1", "b/1", "A/1~2", "1", "1~2", "a/_x_", "é" * 100]


def test_rerun_preserves_edited_textgrid_also_in_copied_directory(run_align, first_recording, tmp_path):
    corpus = write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": " ".join(first_recording[1])})
    grid = run_align(corpus) / "a.TextGrid"
    grid.write_bytes(edited := grid.read_bytes().replace(b'text = ""', b'text = "breath"', 1))
    copy = shutil.copytree(grid.parent, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert [(run_align(corpus, out=out) / grid.name).read_bytes() for out in (grid.parent, copy)] == [edited, edited]


@pytest.mark.parametrize("inside", ["", "aligned"])
def test_align_rejects_output_inside_corpus(run_align, first_recording, tmp_path, inside):
    corpus = write_files(tmp_path / "c", {"a.wav": first_recording[0], "a.txt": " ".join(first_recording[1])})
    with pytest.raises(SystemExit, match="input"):
        run_align(corpus, out=corpus / inside)
    assert sorted(path.name for path in corpus.iterdir()) == ["a.txt", "a.wav"]


def test_lexicon_entries_are_matched_by_exact_spelling(run_align, first_recording, tiny_model, tmp_path):
    audio, words = first_recording
    expected_phones = [variants[0].phones for variants in map(tiny_model.lang.lexicon.get, words[:4])]
    typed = ["ka:", "ka", "Weg", "weg"]
    lexicon = "".join(f"{word}\t{' '.join(phones)}\n" for word, phones in zip(typed, expected_phones, strict=True))
    write_files(tmp_path, {"lexicon.txt": lexicon, "c/a.wav": audio, "c/a.txt": " ".join(typed + words[4:])})
    out = run_align(tmp_path / "c", "--lexicon", str(tmp_path / "lexicon.txt"), "--output-format", "json")
    actual = [word for word in json.loads((out / "a.json").read_text())["utterances"][0]["words"] if word["word"]]
    assert [tuple(phone["phone"] for phone in word["phones"]) for word in actual[:4]] == expected_phones
    assert [(word["word"], word["status"]) for word in actual[:4]] == [(word, "known") for word in typed]


@pytest.fixture
def interview(tiny_test, tmp_path):
    """Create two overlapping speakers, each on one channel, and return a linguist's tiers and the duration."""
    utterances = {"A": tiny_test[0], "B": tiny_test[-1]}
    signals = [read_audio(utterance.audio)[0] for utterance in utterances.values()]
    offset, sample_count = len(signals[0]) // 2, len(signals[0]) + len(signals[1])
    stereo = np.random.default_rng(0).normal(0, 1e-4, (sample_count, 2))
    stereo[: len(signals[0]), 0], stereo[offset : offset + len(signals[1]), 1] = signals
    (tmp_path / "c").mkdir()
    soundfile.write(tmp_path / "c/talk.wav", stereo, 16000)
    spans = (0, len(signals[0]) / 16000), (offset / 16000, (offset + len(signals[1])) / 16000)
    user_tiers = [
        Tier(f"tx@{name}", [Interval(*span, " ".join(utterance.words))], name)
        for (name, utterance), span in zip(utterances.items(), spans, strict=True)
    ]
    return [*user_tiers, Tier("ft@A", [Interval(*spans[0], "what it means")], "A")], sample_count / 16000


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
def test_align_copies_user_tiers_and_adds_word_and_phone_tiers(run_align, interview, tmp_path, suffix):
    write_annotations(source := tmp_path / f"c/talk{suffix}", *interview, tmp_path / "c/talk.wav")
    user_tiers = read_annotations(source).tiers
    out = run_align(tmp_path / "c", "--tier", "tx@*")
    assert [path.name for path in out.glob("talk.*")] == [source.name]
    actual = read_annotations(out / source.name).tiers
    assert actual[:3] == user_tiers
    assert [tier.name for tier in actual[3:]] == ["A - words", "A - phones", "B - words", "B - phones"]
    for user_tier, words in zip(user_tiers, actual[3::2], strict=False):
        (turn,) = user_tier.intervals
        assert [word.text for word in words.intervals] == turn.text.split()
        assert turn.start < words.intervals[0].start < words.intervals[-1].end < turn.end
    shutil.copyfile(out / source.name, source)
    realigned_tiers = read_annotations(run_align(tmp_path / "c", out=tmp_path / "again") / source.name).tiers
    assert [tier.name for tier in realigned_tiers] == [tier.name for tier in actual]


def test_ctm_names_channel_of_each_speaker(run_align, interview, tmp_path):
    write_annotations(tmp_path / "c/talk.eaf", *interview, tmp_path / "c/talk.wav")
    out = run_align(tmp_path / "c", "--output-format", "ctm,textgrid")
    lines = [line.split() for line in (out / "talk.ctm").read_text().splitlines()]
    expected = [("talk", tier.speaker, word) for tier in interview[0][:2] for word in tier.intervals[0].text.split()]
    assert [(line[0], line[1], line[4]) for line in lines] == expected
    assert list(read_tiers(out / "talk.TextGrid"))[:4] == ["tx@A", "tx@B", "ft@A", "A - words"]
