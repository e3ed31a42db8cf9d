import random

import pysubs2
import pytest
from corpus_files import write_files

from xenophone.files.annotations.cues import split_into_cues
from xenophone.files.annotations.formats import read_annotations, write_annotations
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.errors import InputError
from xenophone.recognition.result import TimedWord
from xenophone.reporting.transcripts import write_transcript
from xenophone.segmentation.segment import Segment


def read_labels(directory, name, text):
    return [
        i.text for tier in read_annotations(write_files(directory, {name: text}) / name).tiers for i in tier.intervals
    ]


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize("word_seconds", [0.15, 0.4, 1.5])
def test_cues_have_two_short_lines_and_are_cut_at_word_times(tmp_path, suffix, word_seconds):
    rng = random.Random(0)
    words = [
        TimedWord("x" * rng.randint(1, 14), index * word_seconds, (index + 0.8) * word_seconds, 1)
        for index in range(80)
    ]
    text = " ".join(word.word for word in words)
    write_transcript(
        path := tmp_path / f"a{suffix}", tmp_path / "a.wav", 200, [Segment(0, words[-1].end, text, 1, words)]
    )
    cues, index = pysubs2.load(path), 0
    for cue in cues:
        lines = cue.plaintext.split("\n")
        assert len(lines) <= 2 and max(map(len, lines)) <= 42 and cue.duration <= 7000
        assert cue.start == round(1000 * words[index].start)
        index += len(cue.plaintext.split())
        assert cue.end == round(1000 * words[index - 1].end)
    assert " ".join(cue.plaintext for cue in cues).split() == text.split() and len(cues) < 30


def test_cue_boundary_prefers_a_pause():
    words = [Interval(index / 2 + (index > 7), (index + 1) / 2 + (index > 7), "wort") for index in range(20)]
    cues = split_into_cues(Interval(0, 11, " ".join(["wort"] * 20)), words)
    assert [cue[:2] for cue in cues] == [(0, 4), (5, 11)]


def test_unspaced_text_without_word_times_is_split():
    cues = split_into_cues(Interval(0, 20, "น้ำ" * 60))
    assert "".join(cue.text for cue in cues).replace(" ", "") == "น้ำ" * 60
    assert all(cue.end - cue.start <= 7 and max(map(len, cue.text.split())) <= 42 for cue in cues)


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize("text", ["<b>ja</b> <unk>", r"{\an8}a\Nb a\hb", "&amp; a --> b", "<v Bo> <br> <rt>x"])
def test_markup_in_words_is_escaped(tmp_path, suffix, text):
    write_annotations(path := tmp_path / f"a{suffix}", [Tier("a", [Interval(0, 1, text)])], 1, tmp_path / "a.wav")
    assert read_annotations(path).tiers[0].intervals == [(0, 1, text)]
    assert "<b>" not in path.read_text("utf-8") and path.read_text("utf-8").count("-->") == 1


@pytest.mark.parametrize("ruby", ["<rt>かん</rt>字<rt>じ</rt>", "<rp>(</rp><rt.x>かん</rt><rp>)</rp>字<rt>じ"])
def test_ruby_text_is_not_read(tmp_path, ruby):
    assert read_labels(tmp_path, "a.vtt", f"WEBVTT\n\n00:01.000 --> 00:02.000\n<ruby>漢{ruby}</ruby>だ\n") == ["漢字だ"]


def test_edited_subrip_keeps_numbers_and_times_out_of_the_text(tmp_path):
    first = "1\n00:00:00,500 --> 00:00:01,500\nguten<br>Tag\n"
    assert read_labels(tmp_path, "a.srt", f"{first}2\n00:00:02,000 --> 00:00:03,000\n12\n") == ["guten Tag", "12"]
    with pytest.raises(InputError, match="line of times"):
        read_labels(tmp_path, "a.srt", f"{first}\n2\n00:00:02 — 00:00:03\nja\n")


@pytest.mark.parametrize("columns", ["", "1", "1e-05", "NA", "0,9", "0.9 lex Ann", "NA lex Ann", "lex", "1 ;; checked"])
def test_ctm_columns_after_the_word_are_ignored(tmp_path, columns):
    lines = "".join(f"a 1 {start} 0.5 {word} {columns}\n" for start, word in enumerate(["na", "7", "route 66", "NA"]))
    assert read_labels(tmp_path, "a.ctm", lines) == ["na", "7", "route 66", "NA"]


@pytest.mark.parametrize("names", ["01", "12", "AB", "ab"])
def test_ctm_channels_count_from_their_first_name(tmp_path, names):
    path = write_files(tmp_path, {"a.ctm": f"a {names[1]} 0 1 nein\na {names[0]} 0 1 ja\n"}) / "a.ctm"
    assert {tier.intervals[0].text: tier.channel for tier in read_annotations(path).tiers} == {"ja": 0, "nein": 1}


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (
            [(0, 2, "a<00:00:00.500><c> b</c>"), (2, 2.01, "a b"), (2.01, 4, "a b\nc"), (4, 6, "c\nd")],
            ["a b", "c", "d"],
        ),
        ([(0, 1, "ja"), (1, 2, "ja"), (2, 3, "ja")], ["ja", "ja", "ja"]),
    ],
)
def test_scrolling_captions_are_read_once(tmp_path, cues, expected):
    text = "WEBVTT\n" + "".join(f"\n00:{start:06.3f} --> 00:{end:06.3f}\n{cue}\n" for start, end, cue in cues)
    assert read_labels(tmp_path, "talk.vtt", text) == expected


def test_ctm_variant_numbers_and_pauses_are_not_words(tmp_path):
    assert read_labels(tmp_path, "talk.ctm", "a 1 0 1 the(2)\na 1 1 1 <eps>\na 1 2 1 end\n") == ["the", "end"]
