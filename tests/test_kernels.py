import os
import subprocess
import sys

PROGRAM = """
import numba.core.caching

def deny_access(self):
    raise PermissionError

locators = (getattr(numba.core.caching, name, None) for name in ("CacheLocator", "_CacheLocator"))
next(filter(None, locators)).ensure_cache_path = deny_access
import logging, numpy, xenophone.acoustic.tree as tree

logging.basicConfig(level=logging.INFO)
print(tree.Tree.create_flat(numpy.array([[4, 5]])).find_tied_states(numpy.zeros((1, 3), int)).tolist())
"""


def test_kernels_run_without_a_writable_cache_directory_and_log_their_compilation():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, env=os.environ)
    assert process.stdout == "[[4, 5]]\n", process.stderr
    assert process.stderr.count("Compiling") == 1


KERNEL_MODULE = """
from toy.shapes import Pair
from xenophone.kernels import compile_kernel

@compile_kernel
def get_first(pair: Pair) -> int:
    return pair[0]
"""
CALL = "from toy.kernels import *; print(get_first(Pair(1, 2)), len(get_first.stats.cache_hits))"


def test_cache_is_reused_until_an_imported_named_tuple_is_renamed(tmp_path):
    def run_kernel(class_name):
        source = f"import collections\nPair = collections.namedtuple('{class_name}', 'a b')\n{class_name} = Pair\n"
        (tmp_path / "toy/shapes.py").write_text(source)
        command = [sys.executable, "-B", "-c", CALL]
        process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return process.stdout or process.stderr

    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/kernels.py").write_text(KERNEL_MODULE)
    assert [run_kernel(name) for name in ("OldName", "OldName", "NewName")] == ["1 0\n", "1 1\n", "1 0\n"]
