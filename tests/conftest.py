"""One tiny synthetic corpus and its four systems, built once. Tests read them and write elsewhere."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.files.resources import ROOT
from xenophone.language.lexicon.prepare import prepare_lang
from xenophone.language.lexicon.settings import LangSettings
from xenophone.training.alignments import align_data_directory
from xenophone.training.gmm.systems import train_system
from xenophone.training.settings import TrainingSettings

SYSTEMS = ("mono", "tri", "lda", "sat")
GENERATION = GenerationSettings(language="de", vocabulary=40, variability=0.3, slips=0, snr_range=(20.0, 30.0))


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    """A work directory with data/train, data/test (both with features) and lang: German sentences of 40 words."""
    work = tmp_path_factory.mktemp("tiny")
    for split, speakers, utterances in ("train", 10, 16), ("test", 3, 8):
        generation = replace(GENERATION, speakers=speakers)
        generate_data_dir(work / "data" / split, generation, DataSetSettings(part=split, utterances=utterances), [])
    # By the step, which replaces only the features that it has recorded as its own.
    subprocess.run([sys.executable, ROOT / "steps/make_mfcc.py", "data/train", "data/test"], cwd=work, check=True)
    prepare_lang(work / "lang", LangSettings(language="de"), data=[work / "data/train"])
    return work


@pytest.fixture(scope="session")
def tiny_system(tiny_data):
    """tiny_system("tri") is the directory exp/tri, trained on first use from the alignments in ali/mono."""

    def get_model_directory(system):
        out, data, alignments = tiny_data / "exp" / system, tiny_data / "data/train", []
        if not out.exists():
            if index := SYSTEMS.index(system):
                alignments = [tiny_data / "ali" / SYSTEMS[index - 1]]
                align_data_directory(get_model_directory(SYSTEMS[index - 1]), data, alignments[0])
            train_system(system, data, tiny_data / "lang", alignments, out, TrainingSettings(tune=False))
        return out

    return get_model_directory


@pytest.fixture(scope="session")
def tiny_work(tiny_data, tiny_system):
    """The work directory with exp/{mono,tri,lda,sat} and ali/{mono,tri,lda}."""
    tiny_system("sat")
    return tiny_data


@pytest.fixture(scope="session")
def tiny_model(tiny_system):
    """The triphones, loaded."""
    return Model.load(tiny_system("tri"))


@pytest.fixture(scope="session")
def tiny_test(tiny_data):
    """The test utterances."""
    return read_data_dir(tiny_data / "data/test")


@pytest.fixture(scope="session")
def many_test_speakers(tmp_path_factory):
    """The test set with four times the speakers, for a word error rate that chance must not decide."""
    directory = tmp_path_factory.mktemp("many")
    generate_data_dir(directory, replace(GENERATION, speakers=12), DataSetSettings(part="test", utterances=8), [])
    return directory


@pytest.fixture(scope="session")
def tiny_corpus(tiny_test, tmp_path_factory):
    """The test set as users bring one: SPEAKER/ID.wav beside SPEAKER/ID.lab."""
    root = tmp_path_factory.mktemp("corpus")
    for utterance in tiny_test:
        stem = root / utterance.speaker / utterance.id
        stem.parent.mkdir(exist_ok=True)
        shutil.copyfile(utterance.audio.location, f"{stem}.wav")
        stem.with_name(f"{stem.name}.lab").write_text(" ".join(utterance.words) + "\n", encoding="utf-8")
    return root


@pytest.fixture(scope="session")
def real_corpora():
    """The directory of real speech corpora that XENOPHONE_TEST_CORPORA names. Without it, the test is skipped."""
    if not (directory := os.environ.get("XENOPHONE_TEST_CORPORA")):
        pytest.skip("needs real speech: XENOPHONE_TEST_CORPORA is not set")
    return Path(directory).absolute()
