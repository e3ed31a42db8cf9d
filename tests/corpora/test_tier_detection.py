"""Files with the structure of public ELAN and Praat corpora, and tables and labels as people save them."""

from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import pytest
from annotation_files import FIELDWORK_EAF, format_textgrid
from corpus_files import load_test_corpus, write_files

from xenophone.alignment.corpus import AlignedRecording
from xenophone.files.annotations.formats import read_annotations, write_alignment
from xenophone.files.annotations.tiers import Interval, Tier
from xenophone.files.errors import InputError
from xenophone.reporting.alignments import write_aligned_recording
from xenophone.reporting.transcripts import write_transcript
from xenophone.segmentation.segment import Segment

SENTENCES = ["guten Tag", "wie geht es dir", "danke sehr gut", "bis bald"]
TRANSLATIONS = ["good day", "how are you", "fine thanks", "see you"]
WORDS = [sentence.split() for sentence in SENTENCES]


def create_intervals(labels, offset=0):
    return [(2 * index + offset, 2 * index + offset + 0.9, label) for index, label in enumerate(labels)]


def create_eaf(*tiers):
    """Format tiers of (attributes, labels). A dependent tier has a label or a list of them per parent annotation."""
    root, annotation_ids = Element("ANNOTATION_DOCUMENT"), {}
    _, time_order = SubElement(root, "HEADER"), SubElement(root, "TIME_ORDER")
    for attributes, labels in tiers:
        name, parent, linguistic_type, participant = [*attributes.split("|"), "", "", ""][:4]
        tier = SubElement(root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=linguistic_type or "default-lt")
        tier.attrib |= {key: value for key, value in (("PARENT_REF", parent), ("PARTICIPANT", participant)) if value}
        ids = annotation_ids[name] = []
        for index, label in enumerate(labels):
            for position, text in enumerate([label[2]] if not parent else [label] if isinstance(label, str) else label):
                annotation = SubElement(
                    SubElement(tier, "ANNOTATION"), "REF_ANNOTATION" if parent else "ALIGNABLE_ANNOTATION"
                )
                if position:
                    annotation.set("PREVIOUS_ANNOTATION", ids[-1])
                ids.append(f"{name}.{len(ids)}")
                annotation.set("ANNOTATION_ID", ids[-1])
                SubElement(annotation, "ANNOTATION_VALUE").text = text
                if parent:
                    annotation.set("ANNOTATION_REF", annotation_ids[parent][index])
                for slot_number, seconds in enumerate([] if parent else label[:2], 1):
                    annotation.set(f"TIME_SLOT_REF{slot_number}", slot_id := f"ts{len(time_order)}")
                    SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(round(1000 * seconds)))
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="closed", CONTROLLED_VOCABULARY_REF="values")
    return ElementTree.tostring(root, "unicode")


def read_turns(directory, files=(), **settings):
    utterances, _ = load_test_corpus(write_files(directory / "corpus", {"talk.wav": 9, **dict(files)}), **settings)
    return sorted((u.audio.start, u.audio.end, " ".join(u.words), u.speaker) for u in utterances)


def read_textgrid_turns(directory, *tiers, **settings):
    return read_turns(directory, {"talk.TextGrid": format_textgrid(tiers, 9)}, **settings)


def list_expected_turns(speakers):
    return [(*interval, speaker) for interval, speaker in zip(SPEECH, speakers, strict=True)]


SPEECH, NUMBERS = create_intervals(SENTENCES), create_intervals("1234")
ELAN_LAYOUTS = {
    "flex": [
        ("interlinear-text-title-en", [(0, 8, "A short talk")]),
        ("A_phrase-segnum-en||phrase|***", NUMBERS),
        ("A_phrase-txt-de|A_phrase-segnum-en", SENTENCES),
        ("A_phrase-txt-de-fonipa|A_phrase-segnum-en", TRANSLATIONS),
        ("A_phrase-gls-en|A_phrase-segnum-en", TRANSLATIONS),
        ("A_word-txt-de|A_phrase-segnum-en", WORDS),
    ],
    "flex_numbered_phrases": [("A_phrase", NUMBERS), ("A_phrase-txt-de|A_phrase", SENTENCES)],
    "flex_words_only": [("A_phrase", create_intervals([""] * 4)), ("A_word-txt-de|A_phrase", WORDS)],
    "flex_renamed": [
        ("-||phrase|A", NUMBERS),
        ("English|-|phrase-item|A", TRANSLATIONS),
        ("Deitsch|-|word|A", WORDS),
    ],
    "toolbox_subdivided_text": [
        ("ref@A", create_intervals(f"talk.00{number}" for number in range(4))),
        ("tx@A|ref@A", WORDS),
        ("ft@A|ref@A", TRANSLATIONS),
    ],
    "saymore": [
        ("Transcription||Transcription|A", [*SPEECH, (8, 9, "%ignore%")]),
        ("Phrase Free Translation|Transcription|Translation", TRANSLATIONS),
    ],
    "linguistic_types": [("A-x||Äußerung|A", SPEECH), ("A-y||gesture_phases", create_intervals(TRANSLATIONS, 1))],
    "controlled_vocabulary": [("A", SPEECH), ("act||closed", create_intervals(TRANSLATIONS, 1))],
    "chat_placeholders": [("A||transcription", SPEECH), ("CHI||transcription", create_intervals(["0."] * 3, 1))],
    "intonation_units": [("A Sentence", SPEECH), ("A IU", [(2, 2.4, "wie geht"), (2.4, 2.9, "es dir")])],
    "unattributed_words": [
        ("tx|||A", SPEECH),
        ("words", [(a + i / 5, a + (i + 1) / 5, w) for a, _, text in SPEECH for i, w in enumerate(text.split())]),
    ],
    "excerpt": [("Phrase|||A", SPEECH), ("tx@x", [(2.1, 2.8, "geht es dir")]), ("Tier 2", [(0, 8, "all of it")])],
}


@pytest.mark.parametrize("layout", ELAN_LAYOUTS)
def test_elan_transcript_is_detected(tmp_path, layout):
    assert read_turns(tmp_path, {"talk.eaf": create_eaf(*ELAN_LAYOUTS[layout])}) == list_expected_turns("AAAA")


@pytest.mark.parametrize("speech_name", ["A", "tx@A"])
@pytest.mark.parametrize(
    "labels",
    [
        ["1", "2", "3"],
        ["s_01", "s_02"],
        ["((door))", "<rooster crows>"],
        ["[truck passes]", "[kettle]"],
        ["cough", "door slam", "music"],
        ["x", "x"],
        ["M1", "M2"],
        ["target", "filler", "target", "filler"],
        ["a.wav", "b.wav"],
    ],
)
def test_tier_of_numbers_noises_or_markers_is_not_a_speaker(tmp_path, speech_name, labels):
    turns = read_textgrid_turns(tmp_path, ("Xy", create_intervals(labels, 1)), (speech_name, SPEECH))
    assert turns == list_expected_turns("AAAA")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("B", ["mhm", "ja", "mhm", "mhm"]),
        ("B", ["[nein so]"]),
        ("B", ["好", "对"]),
        ("B", ["ma1", "ma2"]),
        ("tx@B", ["7"]),
    ],
)
def test_speaker_with_short_labels_is_read(tmp_path, name, labels):
    speech = create_intervals(["[guten] Tag", *SENTENCES[1:]])
    turns = read_textgrid_turns(tmp_path, (name.replace("B", "A"), speech), (name, create_intervals(labels, 1)))
    assert [text for *_, text, speaker in turns if speaker == "B"] == labels


@pytest.mark.parametrize("settings", [{}, {"tier": "Sarawak"}])
def test_speaker_label_tier_names_the_speakers(tmp_path, settings):
    tiers = [("Sarawak", SPEECH), ("Malay", create_intervals(TRANSLATIONS)), ("Speaker", create_intervals("ABBA"))]
    assert read_textgrid_turns(tmp_path, *tiers, **settings) == list_expected_turns("ABBA")


def test_word_tier_is_read_without_pauses_unless_incomplete(tmp_path):
    words = [(0, 1, "sp"), (1, 1.3, "guten"), (1.3, 1.6, "Tag")]
    expected = [(0, None, "guten Tag", "A")]
    assert read_textgrid_turns(tmp_path, ("A - phone", [(1, 1.1, "g")]), ("A - word", words)) == expected
    codes = [(1, 1.3, "C"), (1.3, 1.6, "F")]
    assert [turn[2] for turn in read_textgrid_turns(tmp_path, ("Word", codes), ("Text", words))] == ["guten Tag"]
    assert read_textgrid_turns(tmp_path, ("word", [(0.5, 0.9, "Tag")]), ("A", SPEECH)) == list_expected_turns("AAAA")


def test_numbered_tiers_with_a_placeholder_participant_are_separate_speakers(tmp_path):
    eaf = create_eaf(("H1_Transcripción|||NOMBRE", SPEECH[:2]), ("H2_Transcripción|||NOMBRE", SPEECH[2:]))
    assert read_turns(tmp_path, {"talk.eaf": eaf}) == list_expected_turns(["H1", "H1", "H2", "H2"])


def test_two_annotation_chains_are_read_in_document_order(tmp_path):
    eaf = create_eaf(*ELAN_LAYOUTS["toolbox_subdivided_text"]).replace('PREVIOUS_ANNOTATION="tx@A.3"', "")
    assert read_turns(tmp_path, {"talk.eaf": eaf}) == list_expected_turns("AAAA")


def test_mls_line_without_words_is_reported(tmp_path):
    files = {"transcripts.txt": "1_2_3\tja\n1_2_4\t\n", "audio/1/2/1_2_3.flac": 1, "audio/1/2/1_2_4.flac": 1}
    utterances, skipped = load_test_corpus(write_files(tmp_path, files))
    assert [utterance.words for utterance in utterances] == [("ja",)] and "has no transcription" in skipped[0]


def test_isolated_words_stay_separate_utterances(tmp_path):
    words = create_intervals(["Haus", "Baum"])
    assert [turn[:3] for turn in read_textgrid_turns(tmp_path, ("word", words))] == words


def test_draft_of_numerals_is_read(tmp_path):
    assert [turn[:3] for turn in read_textgrid_turns(tmp_path, ("transcription", NUMBERS))] == NUMBERS


@pytest.mark.parametrize(
    "tiers",
    [
        [("A_phrase", NUMBERS)],
        [("speech", create_intervals(["speech"] * 2))],
        [("A", SPEECH), ("tr@A|A", TRANSLATIONS)],
        [("RH-IDgloss", create_intervals(["HOUSE", "BIG"])), ("FreeTransl", create_intervals(TRANSLATIONS))],
        [
            ("A", SPEECH),
            ("Xy", [(start + 0.1, end - 0.1, text) for start, end, text in create_intervals(TRANSLATIONS)]),
        ],
    ],
)
def test_file_without_evident_transcript_is_rejected(tmp_path, tiers):
    with pytest.raises(InputError, match="--tier.*The tiers are"):
        read_turns(tmp_path, {"talk.eaf": create_eaf(*tiers)})


@pytest.mark.parametrize(
    ("old", "new", "tier_name"),
    [
        ('PREVIOUS_ANNOTATION="a4"', 'PREVIOUS_ANNOTATION="a99"', "wd@A"),
        ('"a3" ANNOTATION_REF="a2"', '"a3" ANNOTATION_REF="a99"', "ft@A"),
        ('REF1="ts1" TIME_SLOT_REF2="ts5"', 'REF1="ts1" TIME_SLOT_REF2="ts9"', "notes"),
    ],
)
def test_broken_reference_matters_only_in_a_selected_tier(tmp_path, old, new, tier_name):
    files = {"talk.eaf": FIELDWORK_EAF.replace(old, new)}
    assert [turn[2] for turn in read_turns(tmp_path, files)] == ["guten Tag", "ja & nein"]
    with pytest.raises(InputError, match=f'damaged ELAN file: in tier "{tier_name}"'):
        read_turns(tmp_path, files, tier=tier_name)


@pytest.mark.parametrize("suffix", [".eaf", ".TextGrid"])
@pytest.mark.parametrize("pattern", ["tx@*", "Ann,Bob", "2"])
def test_draft_is_read_under_any_tier_pattern(tmp_path, suffix, pattern):
    segments = [Segment(*interval, speaker=speaker) for interval, speaker in zip(SPEECH, "ABBA", strict=True)]
    write_transcript(tmp_path / f"corpus/talk{suffix}", tmp_path / "corpus/talk.wav", 9, segments)
    assert read_turns(tmp_path, tier=pattern) == list_expected_turns("ABBA")


def test_corrected_aligned_words_are_read_under_a_tier_pattern(tmp_path):
    base_path = write_files(tmp_path, {"talk.eaf": create_eaf(("tx@A", [(1, 2, "gutten")]))}) / "talk.eaf"
    path = tmp_path / "corpus/talk.eaf"
    write_alignment(path, [Tier("words", [Interval(1, 2, "Gutten")])], 9, path.with_suffix(".wav"), base_path)
    assert read_turns(tmp_path, tier="tx@*") == [(1, 2, "gutten", "A")]
    path.write_text(path.read_text("utf-8").replace("Gutten", "guten"), "utf-8")
    assert read_turns(tmp_path, tier="tx@*") == [(0, None, "guten", "A")]


def test_aligned_tiers_follow_the_order_of_the_users_speakers(tmp_path):
    names = ["Zoë B.", "Ann", "Mia"]
    read_textgrid_turns(
        tmp_path, *((name, [interval]) for name, interval in zip(names, reversed(SPEECH), strict=False))
    )
    utterances = sorted(load_test_corpus(tmp_path / "corpus")[0], key=lambda utterance: utterance.audio.start)
    segments = [(u, SimpleNamespace(start=u.audio.start, end=u.audio.end, words=[], phones=[])) for u in utterances]
    write_aligned_recording(path := tmp_path / "out.TextGrid", AlignedRecording("talk", 9, segments))
    assert [tier.name for tier in read_annotations(path).tiers[3::2]] == [
        "Zoë_B. - words",
        "Ann - words",
        "Mia - words",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "talk.txt",
            "start\tend\tlabel\n0.5\t1.5\tja\n2.0\t3.0\tnein\n",
            "talk.txt:1: other lines start with two times",
        ),
        ("talk.txt", "A\t\t00:00:00.500\t0.5\t00:00:01.500\t1.5\tja\n", "talk.txt:1: its times are in a layout"),
        (
            "talk.TextGrid",
            format_textgrid([("A", [(0, 1, "a X b")])], 1, "short_textgrid").replace("X", '"x"'),
            "not a whole",
        ),
        ("metadata.tsv", "path\tspeaker\ntalk.wav\tAnn\n", "no column of text"),
    ],
    ids=["label_header", "elan_export", "undoubled_quote", "missing_column"],
)
def test_edited_file_is_rejected_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_turns(tmp_path, {name: text})


@pytest.mark.parametrize("name", ["metadata.tsv", "validated.tsv"])
def test_quoted_line_break_stays_in_its_cell_and_stray_quotes_join_no_rows(tmp_path, name):
    table = 'client_id\tpath\tsentence\tvotes\nA\ta.wav\t"guten\nTag"\t1\nA\tb.wav\t"ja\t1\nA\tc.wav\tnein"\t1\n'
    utterances, _ = load_test_corpus(write_files(tmp_path, {name: table, "a.wav": 1, "b.wav": 1, "c.wav": 1}))
    texts = {Path(utterance.audio.location).stem: " ".join(utterance.words) for utterance in utterances}
    assert texts == {"a": "guten Tag", "b": '"ja', "c": 'nein"'}


PHONETIC_SENTENCES = ["ɡuːtn̩ taːk", "viː ɡeːt ɛs diːɐ", "daŋkə zeːɐ ɡuːt", "bɪs balt"]
TIMED_WORDS = [(a + i / 5, a + (i + 1) / 5, word) for a, _, text in SPEECH for i, word in enumerate(text.split())]
COMPETING_LAYOUTS = {
    "phonetic_transcript_with_translation": [
        ("IPA", create_intervals(PHONETIC_SENTENCES)),
        ("Meaning", create_intervals(TRANSLATIONS)),
    ],
    "transcript_under_misleading_name": [("ref", SPEECH), ("Inglés|ref", TRANSLATIONS)],
    "translation_of_empty_transcript": [("text", create_intervals([""] * 4)), ("English|text", TRANSLATIONS)],
    "speaker_outside_word_tier": [("words", TIMED_WORDS), ("Bob", create_intervals(TRANSLATIONS, 1))],
    "translated_words": [
        ("words", TIMED_WORDS),
        ("words English", [(start, end, f"the{text}") for start, end, text in TIMED_WORDS]),
    ],
    "single_nested_interval": [("Satz", SPEECH), ("Ziel", [(2.2, 2.6, "steigend")])],
    "nested_transcripts": [("Clause Transcript", SPEECH), ("sentence", [(2.2, 2.6, "testing something out")])],
    "translation_without_source": [("Translation", create_intervals(TRANSLATIONS)), ("Role", [(7, 8, "the dog")])],
    "untranscribed_segmentation": [("silences", create_intervals(["utterance"] * 4))],
}


@pytest.mark.parametrize("layout", COMPETING_LAYOUTS)
def test_competing_tiers_are_rejected_with_their_names(tmp_path, layout):
    tiers = COMPETING_LAYOUTS[layout]
    listing = ", ".join(f'{index} "{name.partition("|")[0]}"' for index, (name, _) in enumerate(tiers, 1))
    with pytest.raises(InputError, match=f"--tier.*The tiers are {listing}"):
        read_turns(tmp_path, {"talk.eaf": create_eaf(*tiers)})


def test_phonetic_copy_does_not_compete_with_the_transcript(tmp_path):
    turns = read_textgrid_turns(tmp_path, ("IPA", create_intervals(PHONETIC_SENTENCES)), ("A", SPEECH))
    assert turns == list_expected_turns("AAAA")


def test_backchannel_tier_within_another_speakers_intervals_is_read(tmp_path):
    responses = [(start + 0.2, end - 0.2, "mhm") for start, end, _ in SPEECH]
    assert [turn[3] for turn in read_textgrid_turns(tmp_path, ("A", SPEECH), ("B", responses))] == list("ABABABAB")


def test_linguistic_type_that_repeats_a_speaker_code_is_ignored(tmp_path):
    eaf = create_eaf(("CHI||CHI", SPEECH[:2]), ("MOT||MOT", SPEECH[2:]))
    assert read_turns(tmp_path, {"talk.eaf": eaf}) == list_expected_turns(["CHI", "CHI", "MOT", "MOT"])


def test_utterances_in_a_tier_called_words_are_not_joined(tmp_path):
    assert [turn[:3] for turn in read_textgrid_turns(tmp_path, ("words", SPEECH[1:]))] == SPEECH[1:]


def test_tier_that_annotates_words_does_not_replace_the_transcript(tmp_path):
    eaf = create_eaf(("A", SPEECH), ("word|A", WORDS), ("orthography|word", ["guten"]))
    assert read_turns(tmp_path, {"talk.eaf": eaf}) == list_expected_turns("AAAA")


@pytest.mark.parametrize(
    ("tiers", "expected_messages"),
    [
        ([("text", SPEECH)], []),
        ([("A", SPEECH)], ['Tiers read as speech: "A". Not read: none. --tier chooses others.']),
        (
            [("text", SPEECH), ("notes", NUMBERS)],
            ['Tiers read as speech: "text". Not read: "notes". --tier chooses others.'],
        ),
    ],
)
def test_inferred_or_unread_tiers_are_logged_once(tmp_path, caplog, tiers, expected_messages):
    caplog.set_level("INFO", "xenophone")
    read_textgrid_turns(tmp_path, *tiers)
    assert [message for message in caplog.messages if message.startswith("Tiers")] == expected_messages


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
@pytest.mark.parametrize(("old", "new"), [(".", ","), ("\n", ' ! 2 "comments"\n')], ids=["commas", "comments"])
def test_textgrid_with_decimal_commas_or_comments_is_read_and_extended(tmp_path, form, old, new):
    intervals = [Interval(0.5, 1.25, 'ja, 1,5 "Tage" !'), Interval(2, 2.5, "!Xóõ")]
    path = (
        write_files(tmp_path, {"a.TextGrid": format_textgrid([("A", intervals)], 9, form).replace(old, new)})
        / "a.TextGrid"
    )
    assert read_annotations(path).tiers == [Tier("A", intervals)]
    write_alignment(output_path := tmp_path / "b.TextGrid", [Tier("words", intervals)], 9, tmp_path / "a.wav", path)
    assert [tier.name for tier in read_annotations(output_path).tiers] == ["A", "words"]


@pytest.mark.parametrize(
    ("text", "expected_text", "expected_speaker"),
    [
        ("Ann: guten Tag\nDr. Bo Li: hallo", "guten Tag hallo", "corpus"),
        ("Ann: guten\nTag\n\nAnn: hallo", "guten Tag hallo", "Ann"),
        ("[00:01] spk1: ja\n[00:03] spk2: sie sagt: nein", "ja sie sagt: nein", "corpus"),
        ("*CHI:\tja\n*MOT:\tnein", "ja nein", "corpus"),
        ("甲：你好\n乙：再见", "你好 再见", "corpus"),
        ("Achtung: es regnet", "Achtung: es regnet", "corpus"),
        ("ma: ti\nma: lo", "ma: ti ma: lo", "corpus"),
    ],
)
def test_speaker_prefixes_are_not_words(tmp_path, text, expected_text, expected_speaker):
    assert read_turns(tmp_path, {"talk.txt": text}) == [(0, None, expected_text, expected_speaker)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Interview in Bonn\nAnn: ja\nBob: so\nAnn: nein", "talk.txt:1: later lines start with a speaker's name"),
        ("Ann: ja\nund dann\nEr sagte: so\nAnn: nein", 'talk.txt:3: "Er sagte" could be a speaker or speech'),
    ],
)
def test_ambiguous_dialogue_line_is_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_turns(tmp_path, {"talk.txt": text})


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["Ann: ja", "so", "- Bob: nein"], [("ja", "Ann"), ("so", "Ann"), ("nein", "Bob")]),
        ([">> ANN: ja", "so"], [("ja", "ANN"), ("so", "ANN")]),
        (["- ANN: ja\n- Bob: nein", "ANN: so"], [("ja nein", None), ("so", "ANN")]),
        (["Er sagte: ja", "Er sagte: so"], [("Er sagte: ja", None), ("Er sagte: so", None)]),
        (["Also: ja", "so"], [("Also: ja", None), ("so", None)]),
        (["[Motor läuft]", "ja (MOTOR AUS)"], [("((Motor läuft))", None), ("ja ((MOTOR AUS))", None)]),
        (['{y:i}<span class="a">ja</span>\\h<em>so</em>'], [("ja so", None)]),
    ],
)
def test_subtitle_names_and_captions_are_not_words(tmp_path, cues, expected):
    srt = "".join(f"{i + 1}\n00:00:0{i},000 --> 00:00:0{i},900\n{cue}\n\n" for i, cue in enumerate(cues))
    turns = read_turns(tmp_path, {"talk.srt": srt})
    assert [(text, speaker if speaker.lower() in ("ann", "bob") else None) for *_, text, speaker in turns] == expected


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["Ann: guten Tag", "Bob: bis bald"], ["guten Tag", "bis bald"]),
        (["Also: guten Tag", "bis bald", "Nun: sehr gut", "danke dir"], None),
        (["Ta:", "Ka:"], None),
    ],
)
def test_speaker_prefixes_in_annotations_are_not_words(tmp_path, labels, expected):
    turns = read_turns(tmp_path, {"talk.eaf": create_eaf(("transcription", create_intervals(labels)))})
    assert [text for _, _, text, _ in turns] == (expected or labels)


@pytest.mark.parametrize(
    ("other_turn", "expected"),
    [
        ((0.5, 2, "[ach so] gut"), "ja sehr gut da [door slams]"),
        ((3, 4, "ach (.) so"), "ja sehr gut da [door slams]"),
        ((3, 4, "[ach so] gut"), "ja [sehr gut] da [door slams]"),
    ],
)
def test_brackets_enclose_speech_in_conversation_transcripts(tmp_path, other_turn, expected):
    eaf = create_eaf(("tx@A", [(0, 1, expected.replace("ja sehr gut", "ja [sehr gut]"))]), ("tx@B", [other_turn]))
    assert read_turns(tmp_path, {"talk.eaf": eaf})[0][2] == expected
