"""The in-car recipe with rotating speakers and a teacher."""

import re
import sys
from itertools import product

import pytest
from recipe_runs import assert_up_to_date, run_command, run_recipe

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import Utterance, read_data_dir, read_transcripts, write_data_dir, write_transcripts
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.files.audio import AudioSource
from xenophone.files.resources import ROOT
from xenophone.scoring.error_rates import sum_error_counts
from xenophone.scoring.files import score_files

LANGUAGES, FOLDS = ("de", "fr"), ("1", "2", "3")
TINY = ["--folds", "3", "--conditions", "", "--iterations", "4", "--leaves", "150", "--gaussians", "300"]
TINY += ["--dimensions", "20", "--voice-variety", "0", "--commands-de", "", "--commands-fr", "", "--brief", "true"]
TINY += ["--alphabet", "detailed", "--methods", "robust", "--ready", "world"]


def run_local_script(script, *words, status=0):
    return run_command([sys.executable, ROOT / "egs/incar/local" / script, *words], status)


def read_speakers(directory, work):
    origins = read_transcripts(work / "data" / directory.name / "utt2origin")
    return {origins[u.id][0] for u in read_data_dir(directory)}


@pytest.fixture(scope="module")
def rotated(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rotation")
    flags = list(TINY)
    for language in LANGUAGES:
        generation = GenerationSettings(language=language, speakers=6, variability=0.3, noise=())
        generate_data_dir(directory / language, generation, DataSetSettings(prompts="digits", utterances=5))
        flags += [f"--train-{language}", directory / language]
    run_recipe("incar", directory / "work", *flags)
    return directory / "work", flags


def test_each_speaker_is_tested_once_and_held_out_from_training(rotated):
    work, flags = rotated
    folds = read_transcripts(work / "folds.txt")
    for training in *FOLDS, "1,2", "1,3", "2,3":
        held_out = {name for name, (fold,) in folds.items() if fold in training.split(",")}
        data = work / "without" / training / "data"
        assert set().union(*(read_speakers(data / f"digits_{language}", work) for language in LANGUAGES)) == held_out
        for set_name in ("train", "taught") if training in FOLDS else ("train",):
            assert not any(read_speakers(data / f"{set_name}_{language}", work) & held_out for language in LANGUAGES)
    hypotheses = read_transcripts(work / "exp/chosen/decode_digits_de+closed_one/text")
    assert hypotheses.keys() == read_transcripts(work / "data/digits_de/text").keys()
    assert_up_to_date("incar", work, *flags)


def test_fold_selects_system_by_errors_of_other_folds(rotated):
    work, _ = rotated
    folds, errors = read_transcripts(work / "folds.txt"), dict.fromkeys(("robust", "joined"), 0)
    for system, trial, language in product(errors, ("1,2", "2,3"), LANGUAGES):
        directory, origins = work / "without" / trial, read_transcripts(work / f"data/digits_{language}/utt2origin")
        decode = directory / f"exp/{system}/decode_digits_{language}+closed_one"
        scores = score_files(directory / f"data/digits_{language}", decode)
        errors[system] += sum_error_counts(s for key, s in scores.items() if folds[origins[key][0]] != ("2",)).errors
    exp, best = work / "without/2/exp", min(errors, key=errors.get)
    assert {name: int(n) for name, (n, *_) in read_transcripts(exp / "chosen/choice.txt").items()} == errors
    assert Model.load(exp / "chosen").acoustic.phones == Model.load(exp / best).acoustic.phones


def test_report_has_intervals_and_label_source(rotated):
    work, _ = rotated
    report = (work / "RESULTS.md").read_text(encoding="utf-8")
    assert re.search(r"chosen on development speakers \| 5 \|.*\| [\d.]+ \([\d.]+–[\d.∞]+\) \|$", report, re.M)
    assert all(words in report for words in ("resample speakers", "in 3 folds", "model-labelled", "taught †"))
    assert "‡" not in report and (work / "without/1/export/taught.xen").is_file()


def test_relabel_drops_low_confidence_labels_but_no_word_or_speaker(tmp_path):
    labels = {"a1": ("neun", 0.99), "a2": ("neun", 0.9), "a3": ("null", 0.6), "a4": ("", 1), "b1": ("neun", 0.7)}
    write_data_dir(tmp_path / "data", [Utterance(key, key[0], AudioSource(f"/{key}.wav")) for key in labels])
    write_transcripts(tmp_path / "labels/text", {key: words.split() for key, (words, _) in labels.items()})
    write_transcripts(tmp_path / "labels/confidence", {key: [str(sure)] for key, (_, sure) in labels.items()})
    run_local_script("relabel.py", tmp_path / "labels", tmp_path / "data", tmp_path / "out")
    assert read_transcripts(tmp_path / "out/text") == {"a1": ("neun",), "a3": ("null",), "b1": ("neun",)}


def test_each_language_has_speakers_in_every_fold(tmp_path):
    for language, names in {"de": "ace", "en": "bdfx", "fr": "xy"}.items():
        write_data_dir(tmp_path / language, [Utterance(name, name, AudioSource(f"/{name}.wav")) for name in names])
    run_local_script("deal_speakers.py", tmp_path / "de", tmp_path / "en", tmp_path / "folds.txt")
    folds = read_transcripts(tmp_path / "folds.txt")
    assert all(len({folds[name] for name in names}) == 3 for names in ("ace", "bdfx"))
    assert "only 2 of 3" in run_local_script("deal_speakers.py", tmp_path / "fr", tmp_path / "few.txt", status=1)


def test_teacher_vocabulary_includes_the_lexicon(tmp_path):
    (tmp_path / "lexicon.tsv").write_text("eins\taɪ n s\nzwiebel\tts v iː b ə l\n", encoding="utf-8")
    flags = "--stop-stage=1 --speakers=1 --utterances=1 --test-speakers=1 --commands-de= --commands-fr= --ready=world"
    run_recipe("incar", tmp_path / "work", *flags.split(), "--lexicon-de", tmp_path / "lexicon.tsv")
    assert "zwiebel" not in (tmp_path / "work/data/corpus_train_de/text").read_text(encoding="utf-8")
    assert "zwiebel" in (tmp_path / "work/labels/de.arpa").read_text(encoding="utf-8")
