import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from loopback_cluster import start_loopback_cluster

import xenophone
from xenophone.acoustic.neural.encoders.onnx_encoder import OnnxEncoder
from xenophone.corpora.datadir import write_data_dir
from xenophone.corpora.feature_extraction import iter_utterance_features
from xenophone.files.audio import AudioSource
from xenophone.files.resources import ROOT
from xenophone.parallel.pool import configure
from xenophone.training.neural.encoded import read_encoded_clips
from xenophone.training.neural.fitting import FittingSettings, encode_clips

pytest.importorskip("distributed")


def test_workers_encode_for_training_decoding_and_porting(tiny_test, tmp_path, monkeypatch, caplog):
    utterances, frontend = tiny_test[:3], xenophone.load("world").model.acoustic.frontend
    missing = replace(utterances[0], id="missing", audio=AudioSource(str(tmp_path / "missing.wav")))
    write_data_dir(tmp_path / "data", utterances)

    def run_encode_step(directory, *options):
        step = [sys.executable, ROOT / "steps/encode.py", "--encoder", "openai/whisper-tiny", "--layers", "1"]
        subprocess.run([*step, *options, "data", directory], cwd=tmp_path, check=True)
        return [clip.dequantise_frames() for clip in read_encoded_clips(tmp_path / directory)[1]]

    def compute_all_frames(cluster, directory):
        configure(0, cluster)
        return [
            *run_encode_step(directory, "--cluster", cluster),
            *(analysis.frames for analysis in iter_utterance_features(utterances, frontend)),
            *(
                copies[0]
                for copies in encode_clips(
                    frontend, [*utterances, missing], FittingSettings(augmented_copy_count=0)
                ).values()
            ),
        ]

    local_frames = compute_all_frames("local", "local_output")
    monkeypatch.delattr(OnnxEncoder, "encode_window")  # now only a worker can encode
    caplog.clear()
    (tmp_path / "cluster").mkdir()
    with start_loopback_cluster(tmp_path / "cluster", workers=1) as (address, _):
        cluster_frames = compute_all_frames(address, "cluster_output")
    assert (
        len(cluster_frames) == 9
        and all(map(np.array_equal, local_frames, cluster_frames, strict=False))
        and "missing.wav" in caplog.text
    )
    # Files written by a worker count as the step's outputs, so a later run replaces them.
    assert run_encode_step("cluster_output", "--layers", "1,2")[0].shape[1] == 2 * cluster_frames[0].shape[1]
