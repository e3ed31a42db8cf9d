import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from annotation_files import FIELDWORK_EAF, format_textgrid, validate_eaf
from corpus_files import load_test_corpus, write_files

from xenophone.corpora.datadir import read_data_dir, write_data_dir
from xenophone.corpora.prepare import read_speech
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.annotations.formats import write_alignment
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.audio import write_audio
from xenophone.files.errors import InputError
from xenophone.reporting.transcripts import TRANSCRIPT_FORMAT_SUFFIXES, write_transcript
from xenophone.segmentation.segment import Segment

FIRST, SECOND, THIRD = [(0.5, 1.5, "guten Tag")], [(2, 3, "ja & nein")], [(0.2, 2.5, "something else")]


def read_turns(path, **settings):
    utterances = sorted(load_test_corpus(path, **settings)[0], key=lambda u: u.audio.start)
    return [(u.speaker, u.audio.start, u.audio.end, " ".join(u.words)) for u in utterances]


def write_textgrid_corpus(root, *tiers):
    return write_files(root / "c", {"talk.wav": 3, "talk.TextGrid": format_textgrid(tiers)})


@pytest.mark.parametrize(
    "names",
    ["tx@A tx@B ft@A notes", "A B Translation Comments", "A_Transcription B_Transcription A-gls-en Bemerkungen"],
)
def test_translations_and_notes_are_not_speech(tmp_path, names):
    corpus = write_textgrid_corpus(
        tmp_path, *zip(names.split(), (FIRST, SECOND, [(0.5, 1.5, "good day")], THIRD), strict=True)
    )
    assert read_turns(corpus) == [("A", *FIRST[0]), ("B", *SECOND[0])]


@pytest.mark.parametrize(
    "tiers",
    [
        [("Ann", FIRST), ("käännös", [(0.5, 1.5, "hyvää päivää")])],
        [("Ann", FIRST), ("English", THIRD)],
        [("transcription", FIRST), ("Bob", SECOND)],
        [("x@A", FIRST), ("y@A", THIRD)],
        [("notes", FIRST), ("translation", THIRD)],
    ],
)
def test_ambiguous_tiers_are_listed_and_tier_setting_selects_one(tmp_path, tiers):
    with pytest.raises(InputError, match=f'--tier.*The tiers are 1 "{tiers[0][0]}", 2 "{tiers[1][0]}"'):
        load_test_corpus(write_textgrid_corpus(tmp_path, *tiers))
    for pattern in tiers[0][0], "1", f"{tiers[0][0][:2]}*,absent":
        assert [turn[1:] for turn in read_turns(tmp_path / "c", tier=pattern)] == FIRST


def test_dependent_elan_tier_is_not_speech(tmp_path, caplog):
    caplog.set_level("INFO")
    renamed = FIELDWORK_EAF.replace("tx@B", "Ana de Souza").replace("wd@B", "x").replace('"times"', '"text"')
    renamed = renamed.replace("tx@A", "gloss").replace('"ref"', '"default-lt"')
    assert read_turns(write_files(tmp_path, {"a.eaf": renamed, "a.wav": 3})) == [("Ana_de_Souza", *SECOND[0])]
    assert 'Tiers read as speech: "Ana de Souza". Not read: "ft@A"' in caplog.text


def test_two_tiers_of_one_name_are_both_read(tmp_path):
    corpus = write_textgrid_corpus(tmp_path, ("A", FIRST), ("A", [(0.5, 3, "ja nein")]))
    write_data_dir(tmp_path / "data", load_test_corpus(corpus)[0])
    assert [u.words for u in read_data_dir(tmp_path / "data")] == [("guten", "Tag"), ("ja", "nein")]


def test_elan_is_read_beside_its_recording_or_through_its_link(tmp_path):
    expected = [("Ann", *FIRST[0]), ("B", *SECOND[0])]
    assert read_turns(write_files(tmp_path / "a", {"x.eaf": FIELDWORK_EAF, "x.wav": 3})) == expected
    linked = FIELDWORK_EAF.replace("./talk.wav", "../sound/my%20talk.wav")
    write_files(tmp_path / "b", {"text/x.eaf": linked, "sound/my talk.wav": 3})
    assert (
        read_turns(tmp_path / "b")
        == read_turns(tmp_path / "b/text")
        == read_turns(tmp_path / "b/text/x.eaf")
        == expected
    )
    assert not load_test_corpus(tmp_path / "b")[1] and read_turns(tmp_path / "b", tier="ft@*") == [
        ("A", 0.5, 1.5, "good day")
    ]
    with pytest.raises(InputError, match='link to "talk.wav" leads nowhere'):
        load_test_corpus(write_files(tmp_path / "c", {"x.eaf": FIELDWORK_EAF}))


def test_transcript_uses_media_link_of_elan_file_with_same_stem(tmp_path):
    audio = write_files(tmp_path, {"in/talk.wav": 50}) / "in/talk.wav"
    for name in "talk.eaf", "talk.srt":
        write_transcript(tmp_path / "out" / name, audio, 50, SEGMENTS)
    replace_in_file(tmp_path / "out/talk.srt", "gutten", "guten")
    with pytest.raises(InputError, match="its words differ"):
        load_test_corpus(tmp_path / "out")
    assert read_turns(tmp_path / "out", transcripts="srt")[0][3] == "guten tag"


def write_stereo_audio(path, left, right):
    rng, time = np.random.default_rng(0), np.arange(24000) / 8000
    channels = [
        rng.normal(0, 0.1, 24000) * sum((start < time) & (time < end) for start, end, _ in intervals)
        for intervals in (left, right)
    ]
    write_audio(path, np.c_[channels[0] + 0.2 * channels[1], channels[1] + 0.2 * channels[0]], 8000)


def test_each_speaker_is_assigned_dominant_channel(tmp_path):
    corpus = write_textgrid_corpus(tmp_path, ("tx@A", FIRST), ("tx@B", SECOND))
    write_stereo_audio(corpus / "talk.wav", SECOND, FIRST)
    write_data_dir(tmp_path / "data", load_test_corpus(corpus)[0])
    actual = [(u.speaker, u.audio.channel, u.ctm_names) for u in read_data_dir(tmp_path / "data")]
    assert actual == [("A", 1, ("talk", "B")), ("B", 0, ("talk", "A"))]
    assert [u.audio.channel for u in load_test_corpus(corpus, tier="tx@A")[0]] == [1]
    write_stereo_audio(corpus / "talk.wav", FIRST + SECOND, [(0, 0, "")])
    assert [u.audio.channel for u in load_test_corpus(corpus)[0]] == [None, None]


def test_simultaneous_speakers_get_channels_in_tier_order(tmp_path):
    corpus = write_textgrid_corpus(tmp_path, ("A", FIRST), ("B", [(0.5, 1.5, "ja")]))
    write_stereo_audio(corpus / "talk.wav", FIRST, FIRST)
    assert [u.audio.channel for u in load_test_corpus(corpus)[0]] == [0, 1]


WORDS = {"A": [(0.6, 1, "guten"), (1, 1.4, "Tag"), (2.7, 2.9, "so")], "B": [(1.6, 2, "ja"), (2.1, 2.5, "nein")]}


def write_aligned_tiers(path, base=None):
    levels = {"words": lambda word: word, "phones": lambda word: "x"}
    tiers = [
        Tier(f"{speaker} - {level}", [Interval(start, end, label(word)) for start, end, word in words], speaker)
        for speaker, words in WORDS.items()
        for level, label in levels.items()
    ]
    write_alignment(path, tiers, 3, write_files(path.parent, {"talk.wav": 3}) / "talk.wav", base)


def replace_in_file(path, old, new, count=-1):
    path.write_text(path.read_text("utf-8").replace(old, new, count), "utf-8")


@pytest.mark.parametrize("name", ["talk.TextGrid", "talk.eaf"])
def test_aligned_words_are_segmented_into_speaker_turns(tmp_path, name):
    write_aligned_tiers(tmp_path / name)
    assert read_turns(tmp_path) == [("A", 0.4, 1.5, "guten Tag"), ("B", 1.5, 2.6, "ja nein"), ("A", 2.6, 3.1, "so")]


@pytest.mark.parametrize("name", ["talk.TextGrid", "talk.eaf"])
def test_correction_is_read_from_user_tier_or_aligned_tier(tmp_path, name):
    base = write_textgrid_corpus(tmp_path, ("tx@A", FIRST), ("tx@B", SECOND), ("ft@A", FIRST)) / "talk.TextGrid"
    write_aligned_tiers(path := tmp_path / "out" / name, base)
    replace_in_file(path, "guten Tag", "guten Abend", 1)
    assert read_turns(path.parent) == [("A", 0.5, 1.5, "guten Abend"), ("B", *SECOND[0])]
    replace_in_file(path, *((">ja<", ">na<") if name.endswith("eaf") else ('"ja"', '"na"')))
    assert [(turn[0], turn[3]) for turn in read_turns(path.parent)] == [("A", "guten Abend"), ("B", "na nein")]
    write_aligned_tiers(realigned_path := tmp_path / "again" / name, path)
    assert [(turn[0], turn[3]) for turn in read_turns(realigned_path.parent)] == [
        ("A", "guten Abend"),
        ("B", "ja nein"),
    ]


class StubTimedWord(NamedTuple):
    word: str
    start: float
    end: float
    confidence: float = 0.9


SEGMENTS = [
    Segment(1, 2, "gutten tag", 0.8, [StubTimedWord("gutten", 1.2, 1.5), StubTimedWord("tag", 1.5, 1.8)]),
    Segment(3, 4, ""),
    Segment(45, 46, "ja", 0.7, [StubTimedWord("ja", 45.2, 45.8)]),
]


@pytest.mark.parametrize("suffix", TRANSCRIPT_FORMAT_SUFFIXES.values())
def test_every_transcript_format_is_readable_after_correction(tmp_path, suffix):
    audio, path = write_files(tmp_path, {"s/talk.wav": 50}) / "s/talk.wav", tmp_path / f"s/talk{suffix}"
    assert read_speech(tmp_path, ReaderSettings())[0].words is None
    write_transcript(path, audio, 50, SEGMENTS)
    replace_in_file(path, "gutten", "guten")
    expected = [("s", 0, None, "guten tag ja")] if suffix == ".txt" else [("s", 1, 2, "guten tag"), ("s", 45, 46, "ja")]
    assert read_turns(tmp_path) == expected and read_speech(tmp_path, ReaderSettings())[0].words
    write_transcript(path, audio, 50, [])
    if suffix == ".eaf":
        validate_eaf(path)


@pytest.mark.parametrize("suffix", [".json", ".vtt", ".TextGrid", ".eaf"])
def test_speakers_round_trip_in_formats_with_speaker_fields(tmp_path, suffix):
    segments = [Segment(0, 2, "ja so", speaker="Ann"), Segment(1, 3, "nein", speaker="Bo")]
    write_transcript(tmp_path / f"a{suffix}", write_files(tmp_path, {"a.wav": 3}) / "a.wav", 3, segments)
    assert read_turns(tmp_path) == [("Ann", 0, 2, "ja so"), ("Bo", 1, 3, "nein")]


def test_ctm_and_json_name_channels_and_confidences(tmp_path):
    audio, segments = write_files(tmp_path, {"my talk.wav": 50}) / "my talk.wav", [replace(SEGMENTS[2], channel=1)]
    for suffix in ".ctm", ".json":
        write_transcript(audio.with_suffix(suffix), audio, 50, segments)
    assert audio.with_suffix(".ctm").read_text() == "my_talk B 45.200 0.600 ja 0.900\n"
    (utterance,) = json.loads(audio.with_suffix(".json").read_text())["utterances"]
    assert (utterance["confidence"], utterance["words"]) == (0.7, [SEGMENTS[2].words[0]._asdict()])
    assert [
        load_test_corpus(tmp_path, transcripts=suffix_name)[0][0].audio.channel for suffix_name in ("ctm", "json")
    ] == [1, 1]


def test_conflicting_transcripts_require_transcripts_setting(tmp_path):
    audio = write_files(tmp_path, {"talk.wav": 50}) / "talk.wav"
    for suffix in TRANSCRIPT_FORMAT_SUFFIXES.values():
        write_transcript(audio.with_suffix(suffix), audio, 50, SEGMENTS)
    assert [turn[1:] for turn in read_turns(tmp_path)] == [(1, 2, "gutten tag"), (45, 46, "ja")]
    replace_in_file(tmp_path / "talk.eaf", "gutten", "guten")
    with pytest.raises(InputError, match="talk.eaf: its words differ from those of talk.txt.*--transcripts eaf"):
        load_test_corpus(tmp_path)
    assert read_turns(tmp_path, transcripts="eaf")[0][3] == "guten tag"
