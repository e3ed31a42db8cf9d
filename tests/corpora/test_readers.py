import csv
import gzip
import io
import random
import re
import tracemalloc
from importlib import import_module
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest
from corpus_files import encode_audio, load_test_corpus, read_corpus_texts, run_script, write_files
from praatio import textgrid

from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.formats import FORMATS
from xenophone.corpora.prepare import prepare_corpus
from xenophone.corpora.presets import CorpusSource, read_presets
from xenophone.corpora.settings import ReaderSettings, SelectionSettings
from xenophone.files.audio import read_audio, read_rate_and_duration
from xenophone.files.errors import InputError, format_located_message
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.lexicon.sources import build_lang_from_sources


def test_sphinx_reader_reads_splits_and_fillers(tmp_path):
    files = {"etc/x_train.fileids": "t/ann/1\nt/bob/1\n", "etc/x_test.fileids": "e/cy/2\n"}
    files["etc/x_train.transcription"] = "<s> YES(2) ++NOISE++ </s> (1)\n<s> NO </s> (1)\n"
    files["etc/x_test.transcription"] = "GO (2)\n"
    write_files(tmp_path, files | {"wav/t/ann/1.sph": 1, "wav/t/bob/1.flac": 1, "wav/e/cy/2.wav": 1})
    assert read_corpus_texts(tmp_path, part="train") == {"ann-1": "YES [noise]", "bob-1": "NO"}
    assert (
        read_corpus_texts(tmp_path, part="test") == read_corpus_texts(tmp_path / "etc/x_test.fileids") == {"cy-2": "GO"}
    )


def test_commonvoice_reader_reads_splits_and_gender(tmp_path):
    header = "sentence\tpath\tclient_id\tgender\n"
    train, test = '"Un, 2\ta.mp3\tann\tfemale_feminine\n', "Trois\tb\tbob\t\n"
    write_files(tmp_path, {"validated.tsv": header + train + test, "clips/a.mp3": 1, "clips/b.mp3": 1})
    assert read_corpus_texts(tmp_path) == {"ann-a": '"Un, 2', "bob-b": "Trois"}
    assert read_corpus_texts(tmp_path / "validated.tsv", language="fr") == {"ann-a": "un deux", "bob-b": "trois"}
    write_files(tmp_path, {"train.tsv": header + train, "test.tsv": header + test})
    assert [(u.gender, read_rate_and_duration(u.audio)[1]) for u in load_test_corpus(tmp_path, part="train")[0]] == [
        ("f", 1)
    ]
    assert [read_rate_and_duration(u.audio)[1] for u in load_test_corpus(tmp_path, part="test")[0]] == [1]


def test_mls_reader_reads_splits_and_rejects_third_column(tmp_path):
    for split, speaker in ("train", 1), ("test", 13):
        write_files(tmp_path / split, {"transcripts.txt": f"{speaker}_7_000001\tja\n"})
        write_files(tmp_path / split, {f"audio/{speaker}/7/{speaker}_7_000001.opus": 1})
    write_files(tmp_path, {"metainfo.txt": "SPEAKER | GENDER\n 13   |   F   | test\n"})
    (utterance,) = load_test_corpus(tmp_path, part="test")[0]
    assert (utterance.speaker, utterance.gender, utterance.audio.location[-5:]) == ("13", "f", ".opus")
    assert read_corpus_texts(tmp_path / "train") == {"1-1_7_000001": "ja"}
    write_files(tmp_path / "train", {"transcripts.txt": "1_7_000001\tja\tchecked\n"})
    with pytest.raises(InputError, match="transcripts.txt:1: .*third column"):
        read_corpus_texts(tmp_path / "train")


def create_speechdat_item(session, code, text, language="DE"):
    stem = f"FIXED1{language}/BLOCK00/SES{session}/A1{session}{code}.{language}"
    label = f"LHD: SAM, 5.10\r\nSCD: -\r\nSAM: 8000\r\nSEX: F\r\nLBD:\r\nLBO: 0,,799,{text}\r\nELF:\r\n"
    return {f"{stem}O": label.encode("iso-8859-2"), f"{stem}A": b"\xd5\x2a" * 400}


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_speechdat_reader_applies_defect_symbols_and_session_lists(tmp_path, case):
    texts = {
        "Q1": "[sta] [spk]ja,\r\nEXT: natürlich",
        "Q2": "ne*in",
        "I1": "~eins",
        "S1": "**",
        "A1": "[int] ende",
    }
    files = {"FIXED1DE/INDEX/A1TSTDE.SES": "SES0002\r\n"}
    for code, text in texts.items():
        files |= create_speechdat_item("0001", code, text) | create_speechdat_item("0002", code, text)
    write_files(tmp_path, {case(name): content for name, content in files.items()})
    assert read_corpus_texts(tmp_path, part="train") == {"0001-A10001Q1": "[spk] ja, natürlich"}
    assert [(u.speaker, u.corpus_code) for u in load_test_corpus(tmp_path, part="test")[0]] == [
        ("0002", "A1"),
        ("0002", "Q1"),
    ]
    all_texts = read_corpus_texts(tmp_path, part="test", keep_unsuitable=True)
    assert [all_texts[f"0002-A10002{code}"] for code in ("Q2", "I1", "S1")] == ["nein", "<unk>", "<unk>"]


def test_preparation_preserves_speechdat_text_and_audio(tmp_path):
    write_files(tmp_path / "db", create_speechdat_item("0001", "I1", "čtyři", "CS"))
    run_script("local/prepare_corpus.py", "--format", "speechdat", tmp_path / "db", tmp_path / "data")
    (utterance,) = read_data_dir(tmp_path / "data")
    assert (utterance.words, utterance.corpus_code, utterance.gender) == (("čtyři",), "I1", "f")
    assert list(read_audio(utterance.audio)[0][:2] * 32768) == [8, -32256]
    with pytest.raises(InputError, match="CSO:6: byte 0xe8 .* --encoding"):
        load_test_corpus(tmp_path / "db", encoding="utf-8")


def test_speechdat_train_and_test_speakers_are_disjoint(tmp_path):
    for session in range(12):
        for code in range(session + 1):
            write_files(
                tmp_path, create_speechdat_item(f"{session:04d}", f"{code:02d}", "[int] ja" if code % 3 else "ja")
            )
    train, test = ({u.speaker for u in load_test_corpus(tmp_path, part=split)[0]} for split in ("train", "test"))
    assert not train & test and len(train | test) == 12


def test_speechdat_car_reader_selects_channel_and_holds_out_speaker(tmp_path):
    for session, speaker in ("0001", "7"), ("0002", "7"), ("0003", "8"):
        stem = f"VEHIC1DE/BLOCK00/SES{session}/V1{session}I1.DE"
        label = f"SCD: {speaker}\nSAM: 16000\nNCH: 4\nSNB: 2,signed\nSBF: lohi\nLB0: 0,,9,nah\nLB2: 0,,9,fern\n"
        write_files(tmp_path, {f"{stem}C": label, f"{stem}V": np.tile([0, 1, 2, 3], 800).astype("<i2").tobytes()})
        write_files(tmp_path, {f"{stem}G": f"SCD: {speaker}\nLBO: 0,,9,funk\n", f"{stem}A": b"\xd5" * 800})
    write_files(tmp_path, {"VEHIC1DE/INDEX/V1TSTDE.SES": "1\n"})
    for channel, word, value in (0, "nah", 0), (2, "fern", 2), (-1, "funk", 8):
        (utterance,) = load_test_corpus(tmp_path, part="train", channel=channel)[0]
        assert (utterance.speaker, utterance.words) == ("8", (word,))
        assert set(read_audio(utterance.audio)[0] * 32768) == {value}


def test_partitur_reader_converts_verbmobil_labels(tmp_path):
    par = "LHD: Partitur 1.3\nSPN: AAJ\nLBD:\nKAN: 0 Q'E:m\n"
    par += 'ORT: 0 <"ahm>\nORT:\t1\tgr"u"se\nORT: 2 $B\nORT: 3 <%>\n'
    write_files(tmp_path, {"par/g001a/t1.par": par, "par/g001a/t2.par": par, "data/g001a/t1.nis": 1})
    assert read_corpus_texts(tmp_path) == read_corpus_texts(tmp_path / "par") == {"AAJ-t1": "[fil] grüße B <unk>"}
    assert "t2.par" in load_test_corpus(tmp_path)[1][0]


def test_duplicate_id_in_two_splits_keeps_both_recordings(tmp_path):
    for split in "train", "test":
        write_files(tmp_path / "kaldi" / split, {"a.wav": 1, "wav.scp": "u a.wav", "text": f"u {split}"})
        write_files(tmp_path / "bas", {f"par/{split}/t.par": f"SPN: s\nORT: 0 {split}", f"data/{split}/t.wav": 1})
    for layout in "kaldi", "bas":
        actual = {u.id: (Path(u.audio.location).parent.name, *u.words) for u in load_test_corpus(tmp_path / layout)[0]}
        assert sorted(actual.values()) == [("test", "test"), ("train", "train")]


def test_files_pair_only_within_their_directory(tmp_path):
    write_files(tmp_path / "c", {"a/01.wav": 1, "a/01.txt": "ja", "b/01.wav": 1, "b/01_.txt": "nein"})
    process = run_script("local/prepare_corpus.py", tmp_path / "c", tmp_path / "data")
    assert (tmp_path / "data/text").read_text() == "a-01 ja\n"
    assert "b/01.wav" in process.stderr and "b/01_.txt" in process.stderr
    assert run_script("local/prepare_corpus.py", tmp_path / "c/b", tmp_path / "none").returncode == 1
    assert [u.words for u in load_test_corpus(tmp_path / "c", untranscribed=True)[0]] == [None, None]


def test_speaker_is_first_directory_level_that_differs(tmp_path):
    for name in "wav/ann/mon/1", "wav/ann/tue/1", "wav/bob/mon/fu\u0308r":
        write_files(tmp_path, {f"{name}.WAV": 1, f"{name}.lab": "fu\u0308r\r\nmich".encode("utf-16")})
    assert read_corpus_texts(tmp_path) == dict.fromkeys(["ann-mon-1", "ann-tue-1", "bob-mon-für"], "für mich")


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_textgrid_tiers_are_read_as_utterances(tmp_path, form):
    def write_and_read_tiers(tiers):
        grid = textgrid.Textgrid()
        for name, entries in tiers.items():
            grid.addTier(textgrid.IntervalTier(name, entries, 0, 3))
        grid.addTier(textgrid.PointTier("beats", [(1, "x")], 0, 3))
        grid.save(str(tmp_path / "talk.TextGrid"), form, True)
        write_files(
            tmp_path,
            {
                "talk.wav": 3,
                "talk.TextGrid": (tmp_path / "talk.TextGrid").read_text("utf-8").encode("utf-16"),
            },
        )
        return [(u.speaker, u.audio.start, u.audio.end, " ".join(u.words)) for u in load_test_corpus(tmp_path)[0]]

    turns = {"ann": [(0.5, 1.5, 'sag "Tür" 2 ! mal'), (2, 2.05, "h")], "bob": [(1, 3, "ja")]}
    assert write_and_read_tiers(turns) == [("ann", 0.5, 1.5, 'sag "Tür" 2 ! mal'), ("bob", 1, 3, "ja")]
    assert write_and_read_tiers({"cy - words": [(0, 1, "a"), (1, 2, "b")], "cy - phones": [(0, 1, "x")]}) == [
        ("cy", 0, None, "a b")
    ]
    with pytest.raises(InputError, match="--tier"):
        write_and_read_tiers({"Foot": [(0, 1, "F")], "Phoneme": [(0, 1, "x")]})


@pytest.mark.parametrize("seed", range(12))
def test_table_reader_handles_delimiters_quotes_and_encodings(tmp_path, seed):
    rng = random.Random(seed)
    texts = [" ".join(rng.choices(["ja,", '"so"', "a;b", "Tür", "x|y", '5"'], k=3)) for _ in range(4)]
    buffer = io.StringIO()
    rows = [["My corpus"], [], ["Speaker", "File name", "Text", ""]]
    rows += [["01", f"sub\\{number}.wav", text, ""] for number, text in enumerate(texts)]
    csv.writer(buffer, delimiter=",;\t|"[seed % 4]).writerows([*rows, ["", "", "", ""]])
    write_files(
        tmp_path, {"t.csv": buffer.getvalue().encode(["utf-8", "utf-8-sig", "utf-16"][seed % 3]), "sub/0.wav": 1}
    )
    assert read_corpus_texts(tmp_path / "t.csv") == {f"01-{number}": text for number, text in enumerate(texts)}


def test_table_reader_infers_columns_without_header(tmp_path):
    write_files(tmp_path, {"me/wavs/a.opus": 1, "me/metadata.csv": 'a|"Ja, so\nb|nein"\n'})
    assert read_corpus_texts(tmp_path / "me") == {"me-a": '"Ja, so', "me-b": 'nein"'}
    write_files(tmp_path, {"me/metadata.csv": "a,ja\nb,nein, danke\n"})
    with pytest.raises(InputError, match="metadata.csv:2: cannot tell"):
        load_test_corpus(tmp_path / "me")


def test_table_reader_rejects_two_spellings_of_speaker(tmp_path):
    write_files(tmp_path, {"t.csv": "path,text,speaker\na.wav,ja,bob\nb.wav,nein,Bob\n", "a.wav": 1})
    with pytest.raises(InputError, match='t.csv:3: is "Bob" the speaker "bob"'):
        load_test_corpus(tmp_path)


def test_preparation_preserves_lexicon_spellings(tmp_path):
    write_files(
        tmp_path,
        {"c/a.wav": 1, "c/a.txt": "Ka: ka, Weg weg.", "lexicon.txt": "ka: k aː\nka k a\nWeg v eː k\nweg v ɛ k"},
    )
    build_lang_from_sources(PronunciationSources(lexicon=tmp_path / "lexicon.txt"), use_g2p=False).save(
        tmp_path / "lang"
    )
    run_script(
        "local/prepare_corpus.py",
        "--language",
        "Upper Sorbian",
        "--lang",
        tmp_path / "lang",
        tmp_path / "c",
        tmp_path / "d",
    )
    assert [(u.language, u.words) for u in read_data_dir(tmp_path / "d")] == [("hsb", ("ka:", "ka", "Weg", "weg"))]


def test_encoding_setting_reads_legacy_text(tmp_path):
    write_files(tmp_path, {"a/1.wav": 1, "a/1.txt": b"T\xfcr"})
    with pytest.raises(InputError, match="1.txt:1: byte 0xfc .* --encoding"):
        load_test_corpus(tmp_path)
    assert read_corpus_texts(tmp_path, encoding="iso-8859-1") == {"a-1": "Tür"}


def test_table_path_is_never_parsed_as_command(tmp_path):
    write_files(
        tmp_path,
        {"t.csv": 'path,text\nok.wav,ja\ntouch made |,nein\n"a\nb touch made |\n.wav",nein\n', "ok.wav": 1},
    )
    run_script("local/prepare_corpus.py", tmp_path / "t.csv", tmp_path / "data")
    utterances = read_data_dir(tmp_path / "data")
    assert len(utterances) == 3 and all(u.audio.location.startswith(f"{tmp_path}/") for u in utterances)
    assert not any(u.audio.is_command for u in utterances)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("layout", ["folder", "untranscribed", "names"])
def test_every_recording_is_read_or_reported_as_skipped(tmp_path, seed, layout):
    rng = random.Random(seed)
    fragments = ["a", "A", " ", "_", "-", ".", "~2", "ü", "u\u0308", "\udcfc", "\udcf6", "\n", "\t", "|", "%41", "#"]
    files, root = {}, tmp_path / "corpus"
    for number in range(40):
        directory, stem = ("".join(rng.choices(fragments, k=rng.randint(1, 2))) for _ in range(2))
        name = rng.choice([f"s{directory}/{stem}", f"s/{directory}x/{stem}", f"s-{directory}/{stem}"])
        files[name + rng.choice([".wav", ".WAV", ".flac", ".m4a"])] = 0.1
        files |= {f"{name}.txt": f"w{number}"} if rng.random() < 0.9 else {}
    write_files(root, files)
    settings = {"names": {"pattern": "{speaker}/a{text}"}, "untranscribed": {"untranscribed": True}}.get(layout, {})
    write_files(root, {"s/aw.wav": 0.1})
    prepare_corpus([CorpusSource(root, ReaderSettings(**settings))], tmp_path / "data", SelectionSettings())
    utterances, skipped = read_data_dir(tmp_path / "data"), load_test_corpus(root, **settings)[1]
    locations = [u.audio.location for u in utterances]
    assert len(set(locations)) == len(locations) and all(read_rate_and_duration(u.audio) for u in utterances)
    for name in (name for name in files if not name.endswith(".txt") and "/._" not in name):
        candidates = [root / name, (root / name).parent]  # a hidden directory is reported as a whole
        prefixes = tuple(format_located_message(candidate, None, "").replace("\n", "\\n") for candidate in candidates)
        assert (str(root / name) in locations) != any(line.startswith(prefixes) for line in skipped), name
    if layout == "folder":
        transcript_paths = {u: Path(u.audio.location.rpartition(".")[0] + ".txt") for u in utterances}
        assert all(u.words == (path.read_text(),) for u, path in transcript_paths.items() if path.exists())
        speaker_directories = {(u.speaker, Path(u.audio.location).relative_to(root).parts[0]) for u in utterances}
        assert len({speaker for speaker, _ in speaker_directories}) == len(
            {normalize("NFC", directory) for _, directory in speaker_directories}
        )


def test_reader_logs_utterance_and_skip_counts(tmp_path, caplog):
    write_files(tmp_path, {"a.wav": 1, "a.txt": "ja", "a.mp3": 1, "b.wav": 1, "c.wav": 1})
    encode_audio(tmp_path / "d.m4a", np.zeros(8000), 8000, "aac")
    assert len(load_test_corpus(write_files(tmp_path, {"d.txt": "nein"}))[0]) == 2
    assert re.search(r"kept 2 utterances and skipped 3 \(2: no .lab.*; 1: a recording of the same", caplog.messages[-1])


def test_recording_with_empty_transcript_is_skipped(tmp_path):
    utterances, skipped = load_test_corpus(
        write_files(tmp_path, {"a.wav": 1, "a.txt": "ja", "b.wav": 1, "b.txt": "\r\n"})
    )
    assert len(utterances) == 1 and "b.wav: its transcript has no words" in skipped[0]


def test_unknown_format_error_lists_suffixes_and_supported_formats(tmp_path):
    with pytest.raises(InputError, match=r"(?s)2 .docx, 1 .pdf.*kaldi: .*librispeech: .*\.eaf"):
        load_test_corpus(write_files(tmp_path, {"a.docx": "", "b.docx": "", "c.pdf": ""}))
    for name in FORMATS:
        assert import_module(f"xenophone.corpora.readers.{name}").read_utterances


def test_librispeech_reader_reads_splits_and_reports_unlisted_audio(tmp_path):
    for split, speaker in ("train-clean-100", 19), ("test-other", 7):
        stem = f"LibriSpeech/{split}/{speaker}/198/{speaker}-198"
        write_files(tmp_path, {f"{stem}.trans.txt": f"{speaker}-198-0000 GO ON\n", f"{stem}-0000.flac": 1})
    write_files(
        tmp_path, {"LibriSpeech/SPEAKERS.TXT": ";ID |SEX| SUBSET\n7    | F | test-other\n", f"{stem}-0001.flac": 1}
    )
    (utterance,), (skipped,) = load_test_corpus(tmp_path, part="test")
    assert (utterance.id, utterance.gender, utterance.words) == ("7-198-0000", "f", ("GO", "ON"))
    assert "0001.flac" in skipped and len(read_corpus_texts(tmp_path)) == 2
    assert read_corpus_texts(tmp_path / "LibriSpeech/train-clean-100/19") == {"19-198-0000": "GO ON"}


def test_commonvoice_reader_reads_spontaneous_speech(tmp_path):
    rows = ["client_id audio_id audio_file prompt transcription split", "ann 1 a.mp3 Why? ja train"]
    rows += ["bob 2 b.mp3 Why? nein test", "bob 3 c.mp3 Why?  "]
    write_files(tmp_path, {"ss-corpus-de.tsv": "\n".join(rows).replace(" ", "\t"), "ss-reported-audios-de.tsv": "x"})
    write_files(tmp_path, {f"audios/{name}.mp3": 1 for name in "abc"})
    assert (
        read_corpus_texts(tmp_path)
        == read_corpus_texts(tmp_path / "ss-corpus-de.tsv")
        == {"ann-a": "ja", "bob-b": "nein"}
    )
    assert (
        read_corpus_texts(tmp_path, part="test") == {"bob-b": "nein"}
        and "no transcription" in load_test_corpus(tmp_path)[1][0]
    )


@pytest.mark.parametrize("name", ["mine.csv", "validated.tsv"])
def test_user_table_finds_common_voice_clips(tmp_path, name):
    table = "file,text,speaker\ncommon_voice_de_1.mp3,ja,ann\n".replace(",", "\t" if "tsv" in name else ",")
    assert read_corpus_texts(write_files(tmp_path, {name: table, "clips/common_voice_de_1.mp3": 1})) == {
        "ann-common_voice_de_1": "ja"
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 16000 She had it.\n", "She had it."),
        ("0 3000 h#\n3000 9000 she\n9000 15000 had\n", "she had"),
        ("0 5000000 sil\n5000000 9000000 she\n9000000 9100000 sp\n9100000 20000000 had\n", "she had"),
        ("0 5000000 sh -9.5 she\n5000000 9000000 iy -3.0\n9000000 20000000 hh -1.25 had\n", "she had"),
        ("0.25\t1.0\tshe\n1.0\t1.75\thad\n", "she had"),
        ("separator ;\n#\n0.5 121 she\n1.5 121 had\n", "she had"),
        ("0 5 7", "0 5 7"),
        ("12 30 is the time", "12 30 is the time"),
        ("1914 1918 were hard years", "1914 1918 were hard years"),
    ],
)
def test_label_times_are_not_read_as_words(tmp_path, text, words):
    assert read_corpus_texts(write_files(tmp_path, {"s/a.wav": 2, "s/a.lab": text})) == {"s-a": words}


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [
        ("Onset,Offset,Participant", "0.5,1.5", "2,3"),
        ("start_ms,end_ms,talker", "500,1500", "2000,3000"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms,Speaker", "00:00:00.500,00:00:01.500", "0:02,0:03"),
        ("offset,duration (s),spk", "0.5,1", "2,1"),
        ("from,to,subject", '"0,5","1,5"', "2,3"),
    ],
)
def test_table_reader_accepts_alternative_headings(tmp_path, heading, first, second, caplog):
    write_files(
        tmp_path,
        {"t.csv": f"file,text,{heading},mood\na.wav,ja,{first},ann,1\na.wav,nein,{second},bob,2\n", "a.wav": 3},
    )
    assert [(u.speaker, u.audio.start, u.audio.end) for u in load_test_corpus(tmp_path)[0]] == [
        ("ann", 0.5, 1.5),
        ("bob", 2, 3),
    ]
    assert 'column "mood" is not understood' in caplog.text


def test_rows_of_one_recording_require_times_or_channels(tmp_path):
    write_files(tmp_path, {"t.csv": "file,text,speaker,alku\na.wav,ja,ann,0\na.wav,nein,bob,2\n", "a.wav": 3})
    with pytest.raises(InputError, match='t.csv:3: .*If "alku" gives times'):
        load_test_corpus(tmp_path)
    write_files(tmp_path, {"t.csv": "file,text,speaker,channel\na.wav,ja,ann,2\na.wav,nein,bob,1\n"})
    assert [(u.audio.channel, u.ctm_names) for u in load_test_corpus(tmp_path)[0]] == [(1, ("a", "B")), (0, ("a", "A"))]


@pytest.mark.parametrize(
    "files",
    [{"a.txt": "{}"}, {"t.tsv": "path\ttext\na.wav\t{}"}, {"wav.scp": "u a.wav", "text": "u {}"}],
    ids=["folder", "table", "kaldi"],
)
def test_oversized_transcript_is_rejected_before_tokenisation(tmp_path, files):
    write_files(tmp_path, {name: text.format("ja nein " * 500_000) for name, text in files.items()} | {"a.wav": 2})
    tracemalloc.start()
    with pytest.raises(InputError, match="transcript is too long: 2.0 s"):
        load_test_corpus(tmp_path, language="de")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * 4_000_000


def test_speechdat_copy_in_utf8_requires_explicit_encoding(tmp_path):
    files = create_speechdat_item("0001", "I1", "čtyři", "CS")
    write_files(
        tmp_path, {name: data.decode("iso-8859-2") if name.endswith("O") else data for name, data in files.items()}
    )
    with pytest.raises(InputError, match="may be UTF-8.*--encoding"):
        load_test_corpus(tmp_path)
    assert read_corpus_texts(tmp_path, encoding="utf-8") == {"0001-A10001I1": "čtyři"}


def test_presets_combine_select_and_detect_new_files(tmp_path):
    format_name = "heidelberg-digits/lang-{}_speaker-{}_trial-0_digit-5.opus".format
    write_files(
        tmp_path,
        {format_name(language, speaker): 1 for language in ("german", "english") for speaker in ("00", "06")},
    )

    def run_preparation(*arguments):
        run_script("local/prepare_corpus.py", "--corpora", tmp_path, *arguments, tmp_path / "data")
        return [(u.speaker, *u.words) for u in read_data_dir(tmp_path / "data")]

    assert run_preparation("--part", "test", "heidelberg-en") == [("06", "five")]
    assert run_preparation("--part", "test", "heidelberg-de") == [("06", "fünf")]
    write_files(tmp_path, {format_name("german", "07"): 1})
    assert run_preparation("--part", "test", "heidelberg-de") == [("06", "fünf"), ("07", "fünf")]
    assert run_preparation("--part", "train", "heidelberg-de", "heidelberg-en") == [("00", "fünf"), ("00_2", "five")]
    assert run_preparation("--language", "de", "--speakers", "00", tmp_path / "heidelberg-digits") == [("00", "fünf")]
    assert all(preset["format"] in FORMATS for preset in read_presets().values())


def test_asterisk_and_fillets_readers_read_debian_layouts(tmp_path):
    listing = "; Sounds\nbeep: un beep\ndigits/1: uno (nota)\ndigits/1: dieci\n"
    speaker_directory, game_directory = (
        tmp_path / "usr/share/asterisk/sounds/it_IT_m_Carlo",
        tmp_path / "usr/share/games/fillets-ng",
    )
    write_files(
        tmp_path,
        {"usr/share/doc/asterisk-core-sounds-it/core-sounds-it.txt.gz": gzip.compress(listing.encode())},
    )
    write_files(speaker_directory, {"beep.wav": 1, "digits/1.wav": 1})
    assert read_corpus_texts(speaker_directory, format="asterisk") == {"Carlo-it_digits_1": "uno"}
    script = 'dialogId("a-b", "font_big", "Say \\"ship\\"")\ndialogStr(\n"Řekni \\"loď\\"")\n'
    write_files(game_directory, {"script/sea/dialogs_cs.lua": script, "sound/sea/cs/a-b.ogg": 1})
    assert read_corpus_texts(tmp_path, language="cs") == {"v-cs_sea_a-b": "řekni loď"}
