"""The cache of converted graphs."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from xenophone.acoustic.neural.encoders import create_encoder, onnx_encoder
from xenophone.acoustic.neural.encoders.cache import DATA_FILE, GRAPH_FILE, lock_cache


@pytest.fixture
def encoder(whisper_directory, cache_directory, tmp_path):
    return create_encoder(str(shutil.copytree(whisper_directory, tmp_path / "weights")), (2,))


def encode_in_new_session(encoder, samples):
    onnx_encoder._create_session.cache_clear()
    return encoder.encode(samples)


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 0x40
    path.write_bytes(content)


def test_converted_graph_needs_no_weights(encoder, noise):
    expected = encoder.encode(noise)
    shutil.rmtree(encoder.name)
    assert np.array_equal(encode_in_new_session(encoder, noise), expected)


@pytest.mark.parametrize("file_name", [GRAPH_FILE, DATA_FILE])
def test_graph_with_one_flipped_bit_is_converted_again(encoder, noise, cache_directory, file_name):
    expected = encoder.encode(noise)
    onnx_encoder._create_session.cache_clear()
    (damaged_path,) = cache_directory.glob(f"*/{file_name}")
    flip_bit(damaged_path)
    assert np.array_equal(encoder.encode(noise), expected)
    (path,) = cache_directory.glob(f"*/{file_name}")
    assert path != damaged_path


def test_damaged_graph_that_cannot_be_deleted_is_not_replaced(encoder, noise, cache_directory, monkeypatch):
    """Windows neither deletes nor replaces a file that another process has open."""
    expected = encoder.encode(noise)
    onnx_encoder._create_session.cache_clear()
    (damaged_path,) = cache_directory.glob(f"*/{DATA_FILE}")
    flip_bit(damaged_path)

    def deny_access(*args, **kwargs):
        raise PermissionError

    with monkeypatch.context() as patch:
        for name in "unlink", "rename", "replace":
            patch.setattr(f"os.{name}", deny_access)
        for _ in range(2):
            assert np.array_equal(encode_in_new_session(encoder, noise), expected)
    assert len(list(cache_directory.glob(f"*/{DATA_FILE}"))) == 2


def test_leftovers_of_a_killed_conversion_are_deleted_unless_a_conversion_is_running(encoder, noise, cache_directory):
    encoder.encode(noise)
    expected_paths = set(cache_directory.glob("*.*"))
    script = (
        "import os, pathlib, sys; from xenophone.acoustic.neural.encoders import cache;"
        "cache.get_cache_directory = lambda: pathlib.Path(sys.argv[1]);"
        "cache.find_or_create_graph('key', lambda _, path: ((path / cache.DATA_FILE).touch(), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", script, cache_directory]).returncode == 9
    (cache_directory / "6db7518dd8dbc88f31c62d17.4321.partial").touch()  # as an earlier release named it
    with lock_cache():
        encode_in_new_session(encoder, noise)
        assert len(set(cache_directory.glob("*.*")) - expected_paths) == 2
    encode_in_new_session(encoder, noise)
    assert set(cache_directory.glob("*.*")) == expected_paths


def test_encoder_works_without_a_writable_cache(whisper_directory, noise, cache_directory):
    cache_directory.write_text("a file where the directory should be")
    assert create_encoder(str(whisper_directory), (1, 2)).encode(noise).shape == (50, 256)
