"""The recipe as users run it: whole, repeated, interrupted, and on their own files."""

import csv
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from corpus_files import read_directory_bytes, write_files
from recipe_runs import assert_up_to_date, build_environment

from xenophone.corpora.datadir import read_data_dir, read_transcripts
from xenophone.files.resources import ROOT
from xenophone.language.arpa import read_arpa

RECIPE = ROOT / "egs/monolingual"
TINY = ["--speakers", "6", "--utterances", "12", "--vocabulary", "20", "--systems", "mono tri"]


def start_recipe(work, *flags, limit=resource.RLIM_INFINITY):
    return subprocess.Popen(
        [RECIPE / "run.sh", "--work", work, *flags],
        env=build_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        start_new_session=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )


def run_recipe(work, *flags, status=0, **limits):
    process = start_recipe(work, *flags, **limits)
    output = process.communicate()[0]
    assert process.returncode == status and "Traceback" not in output, output
    return output


def read_results(work):
    with (work / "results.csv").open() as file:
        return {row["system"]: row for row in csv.DictReader(file)}


def read_outputs(work):
    return read_directory_bytes(work / "exp") | {"results.csv": (work / "results.csv").read_bytes()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    work = tmp_path_factory.mktemp("whole") / "my work"
    run_recipe(work, *TINY)
    return work


def test_default_corpus_runs_and_rerun_is_up_to_date(finished):
    rows = read_results(finished)
    assert list(rows) == ["mono", "tri"]
    assert all(row["speech"] == "synthetic" and float(row["wer"]) < 24 for row in rows.values())
    assert_up_to_date("monolingual", finished, *TINY)
    times = {file: file.stat().st_mtime_ns for file in finished.glob("exp/*/[!.]*") if file.is_file()}
    assert "Trained" not in run_recipe(finished, *TINY, "--systems", "tri")
    assert times == {file: file.stat().st_mtime_ns for file in times}
    assert list(read_results(finished)) == ["tri"]
    run_recipe(finished, *TINY, "--stage", "5")


def test_results_are_identical_after_kill_or_full_disk(finished, tmp_path):
    """The limit on a file's size stands in for a full disk: writes fail half-way in the same manner."""

    def kill_when(pattern, delay=0.0):
        process = start_recipe(tmp_path, *TINY)
        while not any(tmp_path.glob(pattern)):
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.005)
        time.sleep(delay)
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    kill_when("data/synthetic_train/**/*.wav")
    assert "Free some space" in run_recipe(tmp_path, *TINY, status=1, limit=500_000)
    kill_when("data/train/.partial.feats.ark")
    kill_when("exp/mono/acoustic.npz")
    kill_when("ali/mono/alignments.npz")
    run_recipe(tmp_path, *TINY, "--stage", "4", "--stop-stage", "4", status=1, limit=50_000)

    process = start_recipe(tmp_path, *TINY, "--stage", "4")
    assert any("The tree has" in line for line in process.stdout)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert not (tmp_path / "exp/tri/model.json").exists()

    run_recipe(tmp_path, *TINY, "--nj", "1")
    assert read_outputs(tmp_path) == read_outputs(finished)
    assert not list(tmp_path.rglob(".partial.*")) and not list(tmp_path.rglob(".xenophone/new"))


def test_corpus_and_language_suffice_and_test_words_do_not_leak(tiny_corpus, tmp_path):
    corpus, work = shutil.copytree(tiny_corpus, tmp_path / "mein Korpus"), tmp_path / "work"
    (tmp_path / "link").symlink_to(corpus)
    flags = ["--train", corpus, "--test", tmp_path / "link", "--format", "folder", "--language", "de"]
    run_recipe(work, *flags, "--systems", "mono")
    train, test = (read_data_dir(work / "data" / name) for name in ("train", "test"))
    assert (len(train), len(test)) == (16, 8) and not {u.speaker for u in train} & {u.speaker for u in test}

    before = read_directory_bytes(work / "exp/mono")
    Path(test[0].audio.location).with_suffix(".lab").write_text("Zwölf Boxkämpfer!", encoding="utf-8")
    Path(test[1].audio.location).write_bytes(b"")
    assert "Trained" not in run_recipe(work, *flags, "--systems", "mono")
    assert "unreadable" in (work / "validation.txt").read_text(encoding="utf-8")
    assert int(read_results(work)["mono"]["del"]) >= len(test[1].words)
    after = read_directory_bytes(work / "exp/mono")
    assert {Path(name).parent.name for name in after if after[name] != before[name]} == {"decode_test"}
    learnt = [*after.values(), *read_directory_bytes(work / "lang").values(), (work / "lm.arpa").read_bytes()]
    assert not any("boxkämpfer".encode() in content for content in learnt)


def test_recipe_accepts_several_corpora_speeds_and_legacy_encodings(tiny_data, tiny_corpus, tiny_model, tmp_path):
    lexicon = tiny_model.lang.lexicon
    (tmp_path / "lexicon.txt").write_text(
        "".join(f"{w} {' '.join(v[0].phones)}\n" for w, v in lexicon.items()), "utf-16"
    )
    (tmp_path / "g.jsgf").write_text(
        f"#JSGF V1.0;\ngrammar g;\npublic <s> = ({' | '.join(lexicon)} | tür)+;", "latin-1"
    )
    (tmp_path / "my.conf").write_text(
        f'train="{tiny_corpus}" "{tiny_data}/data/train"\ntest="{tiny_corpus}"\nlanguage=de\nminutes=2\nspeeds=0.9\n'
        "lexicon=lexicon.txt\nphone_set=ipa\ngrammar=g.jsgf\nlexicon_encoding=iso-8859-1\nrate=8000\nsystems=mono\n"
        f'ready="{tiny_data}/exp/tri"\n'
    )
    work = tmp_path / "work"
    run_recipe(work, "--config", tmp_path / "my.conf")
    train, test, copies = (read_data_dir(work / "data" / name) for name in ("train", "test", "train_speeds"))
    assert len({u.speaker for u in train}) == 12 and not {u.speaker for u in train} & {u.speaker for u in test}
    assert len(train) < 100 and len(copies) == 2 * len(train)
    assert "tür" in (work / "lang/guessed_words.txt").read_text(encoding="utf-8") and not (work / "lm.arpa").exists()
    assert len(read_transcripts(work / "exp/mono/decode_test/text")) == 8
    assert list(read_results(work)) == ["mono", "ready"] and {row["oov"] for row in read_results(work).values()} == {
        "0.00"
    }


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--train", "corpus"], "Give --language"),
        (["--lm", "a.arpa", "--grammar", "g.jsgf"], "exclude each other"),
        (["--lexicon", "absent.txt"], "absent.txt: no such file"),
        (["--train", "absent", "--language", "de"], "absent does not exist"),
        (["--config", "conf/an4.conf"], "Give --corpora"),
    ],
)
def test_invalid_settings_fail_before_any_stage(tmp_path, flags, message):
    assert message in run_recipe(tmp_path, *flags, status=1)
    assert not (tmp_path / "data").exists()


def test_iban_conf_reads_published_layout_and_uses_lexicon_as_vocabulary(tiny_data, tiny_model, tmp_path):
    files = {}
    for split in "train", "test":
        tables = {"text": "", "utt2spk": "", "wav.scp": ""}
        for utterance in read_data_dir(tiny_data / "data" / split)[:48]:
            audio_name = f"data/wav/{utterance.speaker}/{utterance.id}.wav"
            files[audio_name] = Path(utterance.audio.location).read_bytes()
            tables["text"] += f"{utterance.id}  {' '.join(utterance.words)}  \n"
            tables["utt2spk"] += f"{utterance.id}\t{utterance.speaker}\n"
            tables["wav.scp"] += f"{utterance.id}\tasr_iban/{audio_name}\n"
        files |= {f"data/{split}/{split}_{name}": content for name, content in tables.items()}
    entries = [f"{word}\t{' '.join(variants[0].phones)}\n" for word, variants in tiny_model.lang.lexicon.items()]
    files["lang/dict/lexicon.txt"] = "".join(["<sil>\tSIL\n<UNK>\tSIL\nnana\tn a n a\n", *entries])
    write_files(tmp_path / "iban", files)
    work = tmp_path / "work"
    run_recipe(work, "--config", "conf/iban.conf", "--corpora", tmp_path, "--phone-set", "ipa", "--systems", "mono")
    assert [len(read_data_dir(work / "data" / split)) for split in ("train", "test")] == [48, 24]
    assert "nana" in read_arpa(work / "lm.arpa").words
    report = (work / "RESULTS.md").read_text(encoding="utf-8")
    assert "| sat | 20.92 |" in report and f"| mono | {float(read_results(work)['mono']['wer']):.1f}" in report
