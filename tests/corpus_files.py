"""Builds small corpora on disk, and runs scripts and models on them."""

import os
import subprocess
import sys
from dataclasses import replace
from hashlib import sha256

import numpy as np
import soundfile

from xenophone.corpora.datadir import read_transcripts, write_data_dir
from xenophone.corpora.feature_store import make_features
from xenophone.corpora.prepare import load_corpus
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.settings import ReaderSettings
from xenophone.corpora.shards import load_speech
from xenophone.features.cepstral.mfcc import read_frontend
from xenophone.files.resources import ROOT
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.settings import Decoding
from xenophone.scoring.error_rates import score_transcripts


def write_files(root, files):
    """Write each text or bytes value to its file under root. A number gives a recording of that many seconds."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, int | float):
            with path.open("wb") as file:
                soundfile.write(file, np.full(round(8000 * content), 0.25), 8000, format="WAV")
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def load_test_corpus(path, **settings):
    return load_corpus(CorpusSource(path, ReaderSettings(**settings)))


def read_corpus_texts(path, **settings):
    return {u.id: " ".join(u.words) for u in load_test_corpus(path, **settings)[0]}


def run_script(script, *arguments, **environment):
    command = [sys.executable, ROOT / script, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | environment)
    assert "Traceback" not in process.stderr, process.stderr
    return process


class FileBytes(bytes):
    """Bytes whose repr is a digest, because pytest would take minutes to diff two models."""

    def __repr__(self):
        return sha256(self).hexdigest()


def read_directory_bytes(directory):
    """Return the bytes of each file that is not hidden, by relative path."""
    names = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())
    return {name: FileBytes((directory / name).read_bytes()) for name in names if "/." not in f"/{name}"}


def write_data_with_features(data_directory, utterances, rate=0):
    """Write a data directory of utterances, with features."""
    write_data_dir(data_directory, utterances)
    make_features([data_directory], replace(read_frontend("default"), rate=rate))
    return data_directory


def decode_data_dir(model, data_directory, **settings):
    return Decoder.build(model, None, Decoding(**settings), reject=0).decode(
        load_speech(data_directory, model.acoustic.frontend).build_shards()
    )


def compute_wer(model, data_directory, **settings):
    hypotheses = {
        key: hypothesis.words for key, hypothesis in decode_data_dir(model, data_directory, **settings).items()
    }
    return score_transcripts(read_transcripts(data_directory / "text"), hypotheses).rate


def encode_audio(path, frames, rate, codec, container=None, **options):
    """Write frames, shape (sample_count,) or (sample_count, 2), in a format that only PyAV writes."""
    import av

    planes = np.ascontiguousarray(np.atleast_2d(frames.T), np.float32)
    layout = "mono" if len(planes) == 1 else "stereo"
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container, options) as file:
        stream = file.add_stream(codec, rate, layout=layout)
        stream.codec_context.bit_rate = 48000
        block = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        block.rate, block.pts = rate, 0
        file.mux([*stream.encode(block), *stream.encode(None)])
    return path
