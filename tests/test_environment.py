"""utils/environment.sh uses only the Python that .python-version names, whatever python3 is."""

import shutil
import subprocess
import sys

import pytest

from xenophone.files.resources import ROOT

VERSION = (ROOT / ".python-version").read_text().strip()


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def bin_directory(tmp_path):
    """The whole PATH, whose python3 fails the version check."""
    (directory := tmp_path / "bin").mkdir()
    (directory / "dirname").symlink_to(shutil.which("dirname"))
    write_program(directory / "python3", "exit 1")
    return directory


def create_venv(bin_directory):
    command = [shutil.which("bash"), "-c", '. "$0" && create_venv venv', ROOT / "utils/environment.sh"]
    return subprocess.run(
        command, cwd=bin_directory.parent, env={"PATH": str(bin_directory)}, capture_output=True, text=True
    )


def test_create_venv_prefers_required_version_to_python3(bin_directory):
    (bin_directory / f"python{VERSION}").symlink_to(sys.executable)
    assert create_venv(bin_directory).returncode == 0
    assert f"version = {VERSION}." in (bin_directory.parent / "venv/pyvenv.cfg").read_text()


def test_create_venv_asks_uv_for_required_version(bin_directory):
    write_program(bin_directory / "uv", 'echo "$@"')
    assert f"--python {VERSION} venv" in create_venv(bin_directory).stdout


def test_create_venv_without_required_version_prints_one_line(bin_directory):
    process = create_venv(bin_directory)
    [message] = process.stderr.splitlines()
    assert process.returncode == 1 and f"Python {VERSION}" in message and "install uv" in message
