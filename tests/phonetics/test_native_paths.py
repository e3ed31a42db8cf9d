import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from xenophone.files.errors import InputError
from xenophone.phonetics import espeak, native_paths


@pytest.fixture
def short_directory(monkeypatch):
    monkeypatch.setattr(native_paths, "_DESCRIPTOR_DIRECTORY", Path("missing"))
    monkeypatch.setattr(native_paths, "_temporary_directories", [])
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)
        for temporary in native_paths._temporary_directories:
            temporary.cleanup()


def create_data_directory(directory):
    directory.mkdir(parents=True)
    (directory / "phontab").write_text("data")
    return str(directory)


def test_long_path_gets_short_alias_without_proc(short_directory):
    data = create_data_directory(short_directory / ("long" * 40))
    alias = native_paths.get_native_path(data)
    assert len(alias) <= native_paths.MAX_PATH_BYTES
    assert Path(os.fsdecode(alias), "phontab").read_text() == "data"
    native_paths._temporary_directories[0].cleanup()
    assert Path(data, "phontab").is_file()


@pytest.mark.parametrize("has_junctions", [True, False])
def test_windows_alias_is_ascii_for_non_ascii_user_name(short_directory, monkeypatch, has_junctions):
    def create_junction(target, alias):
        if not has_junctions:
            raise OSError("the volume has no junctions")
        Path(alias).symlink_to(target)

    data = create_data_directory(short_directory / "Jürgen" / "data")
    monkeypatch.setattr(native_paths, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "_winapi", SimpleNamespace(CreateJunction=create_junction))
    monkeypatch.setattr(tempfile, "tempdir", str(short_directory / "Jürgen"))
    monkeypatch.delenv("PUBLIC", raising=False)
    monkeypatch.delenv("PROGRAMDATA", raising=False)
    with pytest.raises(InputError, match="Set TMPDIR"):
        native_paths.get_native_path(data)
    monkeypatch.setenv("PROGRAMDATA", str(short_directory))
    alias = native_paths.get_native_path(data)
    assert alias.isascii()
    assert Path(os.fsdecode(alias), "phontab").read_text() == "data"


def test_windows_unloads_espeak_with_free_library(monkeypatch):
    freed = []
    monkeypatch.setattr(espeak, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "_ctypes", SimpleNamespace(FreeLibrary=freed.append))
    espeak._EspeakEngine.unload(SimpleNamespace(library=SimpleNamespace(espeak_Terminate=lambda: 0, _handle=7)))
    assert freed == [7]
