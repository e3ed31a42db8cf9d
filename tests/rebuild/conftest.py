"""An in-memory file system with the path rules of Linux, macOS or Windows."""

import ntpath
import os

import pytest


def make_windows_relative_path(path, start="."):
    """Raise ValueError across drives as Windows does, which the relpath of pyfakefs does not."""
    return ntpath.relpath(os.path.abspath(path), os.path.abspath(start))  # noqa: PTH100


@pytest.fixture
def use_file_system(request, monkeypatch):
    """Return a function that starts the file system of "linux", "macos" or "windows", in an empty directory.

    Windows has backslashes, the drives C: and D:, and cannot delete an open file. It and macOS ignore case.
    """
    from pyfakefs.fake_filesystem import OSType
    from pyfakefs.fake_filesystem_unittest import Patcher

    def start_file_system(platform):
        # The installation is not in this file system.
        for name in "list_library_files", "list_library_versions", "list_conf_files":
            monkeypatch.setattr(f"xenophone.rebuild.build.{name}", list)
        monkeypatch.setattr("xenophone.rebuild.dependencies._get_cache_directory", lambda: "/cache")
        patcher = Patcher()
        patcher.setUp()
        request.addfinalizer(patcher.tearDown)
        patcher.fs.os = OSType(platform)
        if platform == "windows":
            patcher.fs.add_mount_point("D:")
            monkeypatch.setattr(type(os.path), "relpath", staticmethod(make_windows_relative_path))
        os.chdir(patcher.fs.create_dir("/work").path)

    return start_file_system
