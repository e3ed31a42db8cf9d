import os
import random
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from corpus_files import load_test_corpus, run_script, write_files

from xenophone.corpora.datadir import Utterance, read_data_dir, read_transcripts, write_data_dir
from xenophone.corpora.prepare import prepare_corpus
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.readers.common import ReaderContext
from xenophone.corpora.selection import combine_utterances, is_in_kaldi_order, select_utterances, split_by_speaker
from xenophone.corpora.settings import ReaderSettings, SelectionSettings
from xenophone.corpora.tools import combine_data_dirs, subset_data_dir, write_derived_data_dir
from xenophone.corpora.validation import validate_data_dirs
from xenophone.files.audio import AudioSource, RawFormat, read_audio, write_audio
from xenophone.files.errors import InputError


def create_random_utterances(seed, segments):
    rng = random.Random(seed)
    utterances, context = [], ReaderContext(ReaderSettings())
    for number in range(30):
        speaker = "".join(rng.choices("a1-_ .!Ä", k=rng.randint(1, 3)))
        raw = rng.choice([None, RawFormat(), RawFormat("PCM_16", 16000, 4, True, False, True)])
        span = (number / 4, number / 4 + 1.5) if segments else (0, None)
        audio = AudioSource(f"/my audio/fu\u0308r {number % 7}.wav", *span, rng.choice([None, 0, 3]), raw)
        text = " ".join(rng.choices(["ja", "Tür", "[spk]"], k=rng.randrange(3)))
        utterances.append(context.create_utterance(speaker, f"take {number}", audio, text, "f", rng.choice(["", "I1"])))
    return sorted(utterances, key=lambda u: u.id)


def create_utterances(sizes, audio="/a.wav", language=""):
    return [
        Utterance(f"{speaker}-{n}", speaker, AudioSource(audio), ("six", "[spk]"), language, f"A{n}")
        for speaker, size in sizes.items()
        for n in range(size)
    ]


@pytest.mark.parametrize("seed", range(10))
def test_data_dir_round_trips_in_kaldi_order(tmp_path, seed):
    for segments in True, False:
        utterances = create_random_utterances(seed, segments)
        write_data_dir(tmp_path, utterances)
        assert [replace(u, recording="") for u in read_data_dir(tmp_path)] == utterances
        assert is_in_kaldi_order(utterances)


@pytest.mark.skipif("KALDI_WSJ" not in os.environ, reason="set KALDI_WSJ to Kaldi's egs/wsj/s5")
@pytest.mark.parametrize("segments", [False, True])
def test_kaldi_validator_accepts_written_data_dir(tmp_path, segments):
    write_data_dir(
        tmp_path, combine_utterances([create_random_utterances(0, segments), create_utterances({"a": 2, "a1": 2})])
    )
    # Kaldi's test for printable text rejects every accent where the C.UTF-8 locale is named C.utf8.
    command = ["utils/validate_data_dir.sh", "--no-feats", "--non-print", tmp_path]
    assert b"Successfully" in subprocess.check_output(command, cwd=os.environ["KALDI_WSJ"])


def test_speaker_and_utterance_order_may_disagree(tmp_path):
    ids = ["s1_a", "s13_a", "Ära_a", "zed_a"]
    write_files(tmp_path, {"a.wav": 1, "in/wav.scp": "".join(f"{key} a.wav\n" for key in ids)})
    write_files(tmp_path, {"in/utt2spk": "".join(f"{key} {key[:-2]}\n" for key in ids)})
    for locale in "C", "de_DE.UTF-8":
        run_script("local/prepare_corpus.py", tmp_path / "in", tmp_path / locale, LC_ALL=locale)
        assert (tmp_path / locale / "utt2spk").read_bytes() == "s13_a s13\ns1_a s1\nzed_a zed\nÄra_a Ära\n".encode()
    subset_data_dir(tmp_path / "C", tmp_path / "kaldi", SelectionSettings(), kaldi_ids=True)
    assert [u.id for u in read_data_dir(tmp_path / "kaldi")][:2] == ["s1-s1_a", "s13-s13_a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_transcripts_handles_encodings_and_whitespace(tmp_path, encoding):
    write_files(tmp_path, {"text": "u1 guten\u00a0tag\r\n\r\nu3\r\nu2\tfu\u0308r".encode(encoding)})
    assert read_transcripts(tmp_path / "text") == {"u1": ("guten", "tag"), "u2": ("für",), "u3": ()}


def test_read_data_dir_reports_all_malformed_lines(tmp_path):
    files = {
        "wav.scp": "r a.wav\n",
        "segments": "a r 0 1\nb r 2 1\nc q 0 1\nd r 1 -1\n",
        "text": "a x\na y\ne z\n",
    }
    with pytest.raises(InputError) as error:
        read_data_dir(write_files(tmp_path, files))
    for expected_text in (
        "segments:2: expected",
        'segments:3: recording "q"',
        "text:2: ",
        'text:3: "e"',
        'segments:4: "d"',
    ):
        assert expected_text in str(error.value)


def test_validation_reports_empty_data_dir(tmp_path):
    process = run_script(
        "utils/validate_data_dir.py", write_files(tmp_path, {"wav.scp": "", "text": "", "utt2spk": ""})
    )
    assert process.returncode == 1 and "is empty" in process.stdout


@pytest.mark.parametrize(
    "command",
    ["touch {0}/ran; cat {0}/a.wav |", "cat $(touch {0}/ran){0}/a.wav |", "cat {0}/a.wav | tee {0}/ran |"],
)
def test_wav_scp_command_runs_once_and_only_if_allowed(tmp_path, command):
    write_files(tmp_path, {"a.wav": 1, "in/wav.scp": f"u {command.format(tmp_path)}\n"})
    for reader in read_data_dir, load_test_corpus:
        with pytest.raises(InputError, match="wav.scp:1: this is a shell command.*--allow-commands true"):
            reader(tmp_path / "in")
    assert validate_data_dirs(tmp_path / "in").errors and not (tmp_path / "ran").exists()
    prepare_corpus(
        [CorpusSource(tmp_path / "in", ReaderSettings(allow_commands=True))], tmp_path / "out", SelectionSettings()
    )
    (tmp_path / "ran").unlink()
    assert len(read_audio(read_data_dir(tmp_path / "out")[0].audio)[0]) == 8000
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "rate", "channel"),
    [
        ("cat {} |", None, None),
        ("flac -c -d -s {} |", None, None),
        ("/usr/bin/flac -cds {} | sox -t wav - -r 16k -t wav - |", 16000, None),
        ("/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 {} |", None, 1),
        ("sox {} -t wav -r 16000 -b 16 -e signed-integer - remix 1 |", 16000, 0),
        ("sox -t flac {} -c 1 -t wav - rate -v 4000 2>/dev/null |", 4000, None),
        ("ffmpeg -nostdin -v 8 -i {} -f wav -ar 16000 -ac 1 -acodec pcm_s16le pipe:1 |", 16000, None),
        ("ffmpeg -i {} -af 'pan=mono|c0=c1' -f wav -|", None, 1),
    ],
)
def test_common_conversion_commands_are_read_without_shell(tmp_path, monkeypatch, command, rate, channel):
    monkeypatch.setenv("PATH", "")
    write_files(tmp_path, {"my (1).wav": 1, "in/wav.scp": "u " + command.format("'my (1).wav'")})
    write_data_dir(tmp_path / "elsewhere/far/off/out", read_data_dir(tmp_path / "in"))
    (utterance,) = read_data_dir(tmp_path / "elsewhere/far/off/out")
    assert utterance.audio == AudioSource(str(tmp_path / "my (1).wav"), channel=channel, rate=rate)
    assert len(read_audio(utterance.audio)[0]) == (rate or 8000)
    assert (tmp_path / "elsewhere/far/off/out/wav.scp").read_text().endswith("|\n")


@pytest.mark.parametrize(
    "command",
    [
        "sox a.wav -t wav - speed 0.9 |",
        "sox -m a.wav b.wav -t wav - |",
        "sox -t raw -r 8000 a.raw -t wav - |",
        "ffmpeg -ss 3 -i a.wav -f wav - |",
        "sph2pipe -t 1:2 a.sph |",
        "cat a.wav b.wav |",
        "cat 'a.wav |",
        "|",
    ],
)
def test_command_that_modifies_audio_is_not_parsed_as_conversion(tmp_path, command):
    with pytest.raises(InputError, match="shell command"):
        read_data_dir(write_files(tmp_path, {"wav.scp": f"u {command}\n"}))


def test_subset_preserves_channels_of_reco2file_and_channel(tmp_path):
    write_audio(tmp_path / "call.wav", np.tile([0.5, 0.25], (8000, 1)), 8000)
    tables = {"wav.scp": "c-A call.wav\nc-B call.wav\nd call.wav", "segments": "a c-A 0 1\nb c-B 0 1\nd d 0 1"}
    write_files(tmp_path / "in", tables | {"reco2file_and_channel": "c-A call A\nc-B call B\nd d A"})
    subset_data_dir(tmp_path / "in", tmp_path / "out", SelectionSettings())
    for directory in "in", "out":
        utterances = read_data_dir(tmp_path / directory)
        assert [u.ctm_names for u in utterances] == [("call", "A"), ("call", "B"), ("d", "A")]
        assert [read_audio(u.audio)[0][0] for u in utterances[:2]] == [0.5, 0.25]
        assert utterances[2].audio.channel is None


def test_empty_segment_is_skipped_and_reported(tmp_path, caplog):
    write_files(tmp_path, {"a.wav": 2, "wav.scp": "r a.wav", "segments": "a r 0 1\nb r 1 1.0", "text": "a ja\nb nein"})
    assert [u.id for u in read_data_dir(tmp_path)] == ["a"] and 'segments:2: "b"' in caplog.text
    assert 'segments:2: "b" ends where it starts' in load_test_corpus(tmp_path)[1][0]


def test_features_must_cover_every_readable_recording(tmp_path):
    write_files(tmp_path, {"a.wav": 1, "wav.scp": "a a.wav\nb a.wav\nc lost.wav", "feats.scp": "a feats.ark:2"})
    assert "is missing 1 of 3 utterances, such as b." in validate_data_dirs(tmp_path).errors[0]
    assert not validate_data_dirs(write_files(tmp_path, {"feats.scp": "a feats.ark:2\nb feats.ark:99"})).errors


def test_validation_reports_all_problems(tmp_path):
    write_files(tmp_path, {"c/a/1.wav": 1, "c/a/1.txt": "ja", "c/a/2.wav": b"", "c/a/2.txt": "nein", "c/b/3.wav": 1})
    write_files(tmp_path, {"test/wav.scp": "t c/a/1.wav\n", "test/utt2spk": "t a\n", "test/text": "t ja\nx nein\n"})
    run_script("local/prepare_corpus.py", tmp_path / "c", tmp_path / "train")
    assert not validate_data_dirs(tmp_path / "train").errors
    assert "a-2 nein" in (tmp_path / "train/text").read_text()
    process = run_script("utils/validate_data_dir.py", "--test", tmp_path / "test", tmp_path / "train")
    assert process.returncode == 1
    for problem in (
        "2.wav: the file is empty",
        "b/3.wav: no .lab",
        "share speakers",
        'text:2: "x"',
        "are also in",
    ):
        assert problem in process.stdout


def test_validation_reports_oov_words_and_unseen_phones(tmp_path):
    from xenophone.language.lexicon.entries import Pronunciation
    from xenophone.language.lexicon.lang import Lang

    Lang("de", {"an": [Pronunciation(("a", "n"))], "jan": [Pronunciation(("ʒ", "a", "n"))]}, False).save(
        tmp_path / "lang"
    )
    write_files(tmp_path, {"a.wav": 1, "train/wav.scp": "u a.wav", "train/text": "u an Reykjavik Reykjavik"})
    write_files(tmp_path, {"b.wav": 1, "test/wav.scp": "t b.wav", "test/text": "t an Oslo"})
    arguments = "--lang", tmp_path / "lang", "--test", tmp_path / "test", tmp_path / "train"
    process = run_script("utils/validate_data_dir.py", *arguments)
    assert process.returncode == 0
    assert all(problem in process.stdout for problem in ('"Reykjavik" (2)', '"Oslo" (1)', "phone ʒ"))
    assert run_script("utils/validate_data_dir.py", "--strict", "true", *arguments).returncode == 1


@pytest.mark.parametrize("seed", range(20))
def test_split_has_disjoint_speakers_and_ignores_input_order(seed):
    rng = random.Random(seed)
    utterances = create_utterances({f"s{n}": rng.randint(1, 50) for n in range(rng.randint(2, 30))})
    train, test = split_by_speaker(utterances, 10)
    assert train and test and len(train) + len(test) == len(utterances)
    assert not {u.speaker for u in train} & {u.speaker for u in test}
    assert split_by_speaker(utterances[::-1], 10)[1] == test[::-1]


def test_one_speaker_is_split_by_utterance(caplog):
    assert [len(side) for side in split_by_speaker(create_utterances({"a": 50}), 10)] == [45, 5]
    assert "One speaker" in caplog.text


def test_select_utterances_filters_by_duration_speaker_and_corpus_code(tmp_path):
    utterances = create_utterances({"a": 9, "b": 9, "c": 9}, str(write_files(tmp_path, {"a.wav": 10}) / "a.wav"))
    small, large = (select_utterances(utterances, SelectionSettings(minutes=minutes)) for minutes in (0.5, 2))
    assert [u.speaker for u in small] == ["a", "b", "c"] and len(large) == 12 and set(small) < set(large)
    assert [u.id for u in select_utterances(utterances, SelectionSettings(speakers="b", kinds="a1-2,A7"))] == [
        "b-1",
        "b-2",
        "b-7",
    ]
    assert len({u.speaker for u in select_utterances(utterances, SelectionSettings(max_speakers=2))}) == 2
    with pytest.raises(InputError, match='No speaker "d"'):
        select_utterances(utterances, SelectionSettings(exclude_speakers="d"))


def test_combine_renames_duplicate_speakers_and_tags_words(tmp_path):
    for language in "de", "fr":
        write_data_dir(tmp_path / language, create_utterances({"01": 1}, f"/{language}.wav", language))
    combine_data_dirs([tmp_path / "de", tmp_path / "fr"], tmp_path / "both", tag=True)
    actual = [(u.speaker, u.words) for u in read_data_dir(tmp_path / "both")]
    assert actual == [("01", ("six@de", "[spk]")), ("01_2", ("six@fr", "[spk]"))]


@pytest.mark.parametrize("name", ["text", "utt2spk"])
def test_empty_table_gives_single_error(tmp_path, name):
    write_files(tmp_path, {"wav.scp": "a a.wav\nb b.wav", "text": "a ja\nb nein", "utt2spk": "a s\nb s", name: "\n"})
    with pytest.raises(InputError, match=f"^[^\n]*{name}: the file is empty[^\n]*$"):
        read_data_dir(tmp_path)


def test_derived_data_dir_does_not_replace_its_source(tmp_path):
    write_data_dir(tmp_path / "data", create_utterances({"ann": 2}))
    with pytest.raises(InputError, match="is also an input"):
        write_derived_data_dir([tmp_path / "data"], tmp_path / "data", create_utterances({"bob": 1}))
    assert len(read_transcripts(tmp_path / "data/text")) == 2
