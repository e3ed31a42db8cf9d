import random
import shutil
from xml.etree import ElementTree

import pympi
import pytest
from annotation_files import FIELDWORK_EAF, format_textgrid, validate_eaf
from corpus_files import write_files
from praatio import textgrid

from xenophone.files.annotations.formats import read_annotations, write_alignment, write_annotations
from xenophone.files.annotations.tiers import Interval, Tier, TierOrigin
from xenophone.files.errors import InputError

TEXTGRID_FORMATS = ["long_textgrid", "short_textgrid"]


def read_labels(path):
    tiers = read_annotations(path).tiers
    return [(t.name, [(round(a, 3), round(b, 3), text) for a, b, text in t.intervals]) for t in tiers]


def make_aligned_tiers(word, speaker="Ann"):
    return [Tier(f"{speaker} - {level}", [Interval(0.6, 1.1, word)], speaker) for level in ("words", "phones")]


def test_times_are_resolved_for_every_elan_tier_type(tmp_path):
    tiers = dict(read_labels(write_files(tmp_path, {"a.eaf": FIELDWORK_EAF}) / "a.eaf"))
    assert tiers["tx@A"] == [(0.5, 1.5, "guten Tag")] and tiers["ft@A"] == [(0.5, 1.5, "good day")]
    assert tiers["wd@A"] == [(0.5, 1, "guten"), (1, 1.5, "Tag")] and tiers["ps@A"] == [(1, 1.5, "N")]
    assert tiers["wd@B"] == [(2, 2.5, "ja"), (2.5, 3, "nein")]


def test_media_time_origin_applies_to_read_and_added_tiers(tmp_path):
    write_files(tmp_path, {"a.eaf": FIELDWORK_EAF.replace("MIME_TYPE=", 'TIME_ORIGIN="250" MIME_TYPE=')})
    write_alignment(tmp_path / "b.eaf", make_aligned_tiers("guten"), 4, tmp_path / "talk.wav", tmp_path / "a.eaf")
    tiers = dict(read_labels(tmp_path / "b.eaf"))
    assert tiers["tx@A"] == [(0.75, 1.75, "guten Tag")] and tiers["Ann - words"] == [(0.6, 1.1, "guten")]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("suffix", [".TextGrid", ".eaf", ".vtt", ".srt"])
def test_annotations_round_trip(tmp_path, suffix, seed):
    rng = random.Random(seed)
    tokens = ['"', '""', "hab'", "<unk>", "&", "Tür", "7", "{x}", "!", "=", "नमस्ते", "a,b", "item [1]", "intervals [x]"]
    boundaries_ms = sorted(rng.sample(range(4_000_000), 40))
    intervals = [
        Interval(start / 1000, end / 1000, " ".join(rng.choices(tokens, k=3)))
        for start, end in zip(boundaries_ms[::2], boundaries_ms[1::2], strict=True)
    ]
    write_annotations(path := tmp_path / f"a{suffix}", [Tier("transcription", intervals)], 4000, tmp_path / "a.wav")
    assert read_labels(path) == [("transcription", intervals)]


def test_new_elan_file_is_valid_and_resolves_media_after_move(tmp_path):
    media = write_files(tmp_path, {"old/in/50% #1 ü.m4a": 1}) / "old/in/50% #1 ü.m4a"
    tiers = [Tier("A", [Interval(0, 0.5, "a\x01")], "Ann"), Tier("A", []), *make_aligned_tiers("b")]
    write_annotations(tmp_path / "old/out/a.eaf", tiers, 2, media)
    shutil.move(tmp_path / "old", tmp_path / "new")
    validate_eaf(path := tmp_path / "new/out/a.eaf")
    assert next(p for p in read_annotations(path).media if p.exists()).resolve() == tmp_path / "new/in" / media.name
    assert pympi.Eaf(str(path)).get_annotation_data_for_tier("Ann - words") == [(600, 1100, "b")]


def test_realignment_preserves_user_elan_document_and_replaces_aligner_tiers(tmp_path):
    write_files(tmp_path, {"in/a.eaf": FIELDWORK_EAF, "in/talk.wav": 3})
    write_alignment(
        tmp_path / "1/a.eaf", make_aligned_tiers("one", "B"), 3, tmp_path / "in/talk.wav", tmp_path / "in/a.eaf"
    )
    write_alignment(tmp_path / "2/a.eaf", make_aligned_tiers("two"), 3, tmp_path / "in/talk.wav", tmp_path / "1/a.eaf")
    before, after = validate_eaf(tmp_path / "in/a.eaf"), validate_eaf(tmp_path / "2/a.eaf")

    def canonicalise_elements(elements):
        return [ElementTree.canonicalize(ElementTree.tostring(e), strip_text=True) for e in elements]

    user_elements = [e for e in after[2:] if "xenophone-alignment" not in e.attrib.values()]
    assert (
        canonicalise_elements(user_elements) == canonicalise_elements(before[2:])
        and canonicalise_elements(after[1][:5]) == canonicalise_elements(before[1])
        and len(after[1]) == 9
    )
    assert read_labels(tmp_path / "2/a.eaf")[8:] == [
        (tier.name, [(0.6, 1.1, "two")]) for tier in make_aligned_tiers("two")
    ]
    assert after.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL") == "../in/talk.wav"


@pytest.mark.parametrize("text_format", TEXTGRID_FORMATS)
def test_realignment_preserves_user_textgrid_and_replaces_aligner_tiers(tmp_path, text_format):
    user_tiers = [("A", [(0.5, 1, " fu\u0308r\n2 ")]), ("A", [(1, 2, "b")]), ("beats", [(1, 'x "y"')])]
    text = format_textgrid([*user_tiers, ("Ann - words", [(0, 1 / 3, "mine")])], form=text_format)
    write_files(tmp_path, {"0.TextGrid": text.replace("\n", "\r\n").encode("utf-16")})
    for number, word in enumerate(["one", "two"]):
        write_alignment(
            tmp_path / f"{number + 1}.TextGrid", make_aligned_tiers(word), 3, tmp_path, tmp_path / f"{number}.TextGrid"
        )
    assert text[text.index('"IntervalTier"') :].rstrip() in (tmp_path / "2.TextGrid").read_text("utf-8")
    names = textgrid.openTextgrid(str(tmp_path / "2.TextGrid"), False, duplicateNamesMode="rename").tierNames
    assert names == ("A", "A_2", "beats", "Ann - words", "Ann - words (aligned)", "Ann - phones")
    assert read_labels(tmp_path / "2.TextGrid")[-2] == ("Ann - words (aligned)", [(0.6, 1.1, "two")])


@pytest.mark.parametrize("suffix", [".TextGrid", ".eaf"])
def test_corrected_aligner_tier_is_detected(tmp_path, suffix):
    write_files(tmp_path, {"in.eaf": FIELDWORK_EAF})
    write_alignment(path := tmp_path / f"a{suffix}", make_aligned_tiers("gutten"), 3, tmp_path, tmp_path / "in.eaf")
    path.write_text(path.read_text("utf-8").replace("gutten", "guten", 1), "utf-8")
    origins = [tier.origin for tier in read_annotations(path).tiers]
    assert origins == [TierOrigin.USER] * 8 + [TierOrigin.CORRECTED, TierOrigin.ALIGNED]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.eaf", FIELDWORK_EAF),
        *(("a.TextGrid", format_textgrid([("A", [(1, 2, "a")])] * 2, form=form)) for form in TEXTGRID_FORMATS),
    ],
    ids=["eaf", *TEXTGRID_FORMATS],
)
def test_truncated_annotation_file_is_rejected(tmp_path, name, text):
    for end in range(0, len(text.rstrip()) - 1, 7):
        with pytest.raises(InputError, match="not a whole"):
            read_annotations(write_files(tmp_path, {name: text[:end]}) / name)


@pytest.mark.parametrize(
    ("old", "new"),
    [('TIER_ID="ref@A"', 'TIER_ID="ref@A" PARENT_REF="tx@A"'), ('"500"', '"soon"')],
)
def test_damaged_elan_file_is_rejected(tmp_path, old, new):
    with pytest.raises(InputError, match="a.eaf: a damaged ELAN file"):
        read_annotations(write_files(tmp_path, {"a.eaf": FIELDWORK_EAF.replace(old, new)}) / "a.eaf")


def test_subtitle_markup_is_parsed_and_malformed_timing_is_rejected(tmp_path):
    vtt = "WEBVTT\n\nintro\n00:01.000 --> 00:02.000 align:start\n<v.loud Ann>ja,\n<i>gut</i></v>\n\nNOTE check\n\n"
    write_files(tmp_path, {"a.vtt": vtt + "two\n00:02.000 --> 00:03.000\n<v Bo>a &amp; <00:02.500>b\n"})
    actual = [(tier.speaker, tier.intervals) for tier in read_annotations(tmp_path / "a.vtt").tiers]
    assert actual == [("Ann", [(1, 2, "ja, gut")]), ("Bo", [(2, 3, "a & b")])]
    write_files(tmp_path, {"a.srt": "1\n00:00:01,000 --> 00:00:02,000\nja\n\n2\n00:02 --> 00:03\nnein\n"})
    with pytest.raises(InputError, match="line of times"):
        read_annotations(tmp_path / "a.srt")
