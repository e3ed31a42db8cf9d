"""A tiny head, trained end to end by the recipe."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from xenophone.acoustic.model_directory import Model
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT
from xenophone.training.neural import head_training
from xenophone.training.neural.settings import HeadSettings
from xenophone.training.neural.trainer import HeadTrainer

TINY = ["--train", "es,de", "--speakers", "16", "--copies-de", "0", "--width", "64", "--inner", "64"]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    work = tmp_path_factory.mktemp("world")
    process = subprocess.run(
        [ROOT / "egs/world/run.sh", "--work", work, *TINY, "--updates", "1000", "--timing-updates", "20", "--nj", "1"],
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        capture_output=True,
        encoding="utf-8",
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return work


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """PyTorch's threads wait for each other busily, which is very slow beside other tests."""
    monkeypatch.setattr(head_training, "get_job_count", lambda: 1)


def run_training(work, directory, **settings):
    sets = ([work / name / "es"] for name in ("data", "lang", "encoded"))
    head_training.train_head(*sets, directory, HeadSettings(width=16, inner=16, blocks=1, updates=4, **settings))
    return Model.load(directory).acoustic.scorer.vectors


def test_model_recognises_unseen_language(work):
    with (work / "results.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["system"], row["test_set"]) == ("world", "it") and float(row["wer"]) < 40


@pytest.mark.parametrize("seed", [1, 2])
def test_training_converges_for_each_seed(work, tmp_path, caplog, seed):
    sets = ([work / name / language for language in ("es", "de")] for name in ("data", "lang", "encoded"))
    settings = HeadSettings(64, 64, 2, updates=1000, batch_frames=768, dropout=0.1, masking=0.05, seed=seed)
    with caplog.at_level("INFO", head_training.__name__):
        head_training.train_head(*sets, tmp_path, settings)
    _, loss, _ = caplog.records[-1].args
    assert loss < 0.6  # a head that has converged to wrong alignments stays near 2


def test_interrupted_training_resumes_only_with_same_settings(work, tmp_path, monkeypatch):
    expected, update, steps = run_training(work, tmp_path / "whole"), HeadTrainer.train_batch, []

    def stopping(trainer):
        steps.append(trainer.update_count)
        if len(steps) in (4, 8):
            raise KeyboardInterrupt
        return update(trainer)

    monkeypatch.setattr(head_training, "_CHECKPOINT_INTERVAL_UPDATES", 2)
    monkeypatch.setattr(HeadTrainer, "train_batch", stopping)
    for seed in 1, 0:
        with pytest.raises(KeyboardInterrupt):
            run_training(work, tmp_path / "stopped", seed=seed)
    assert np.array_equal(run_training(work, tmp_path / "stopped"), expected)
    assert steps == [0, 1, 2, 3, 0, 1, 2, 3, 2, 3]


def test_unpaired_sets_are_rejected(work, tmp_path):
    with pytest.raises(InputError, match="no encoded utterance"):
        head_training.train_head(
            [work / "data/de"], [work / "lang/de"], [work / "encoded/es"], tmp_path, HeadSettings()
        )
