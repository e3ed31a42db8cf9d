"""Compiles the inner loops with numba, and caches them on disk.

The cache is in __pycache__, or else in the user's cache directory; with neither writable, every run compiles.
"""

import hashlib
import logging
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from numba import njit
from numba.core import event
from numba.extending import intrinsic

from xenophone import __version__

logger = logging.getLogger(__name__)

# Without "ninf" and "nnan": infinite costs are meaningful.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

dispatchers: list[Any] = []  # every kernel so far, in the order of definition


class _CompilationListener(event.Listener):
    """Logs one message when the first compilation starts."""

    has_logged = False

    def on_start(self, event: Any) -> None:
        if not self.has_logged:
            logger.info("Compiling for this processor. It takes some seconds, and the result is cached.")
            self.has_logged = True

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())


def _find_dependencies(module_name: str) -> set[str]:
    """Return module_name and, transitively, the modules whose named tuples, kernels and intrinsics it imports."""
    package = module_name.partition(".")[0]
    dependencies, pending = set[str](), [module_name]
    while pending:
        dependencies.add(name := pending.pop())
        for value in vars(sys.modules[name]).values():
            if (isinstance(value, type) and issubclass(value, tuple)) or type(value).__module__.startswith("numba."):
                origin = getattr(value, "__module__", "")
                if origin.partition(".")[0] == package and origin not in dependencies:
                    pending.append(origin)
    return dependencies


@cache
def _compute_cache_key(module_name: str) -> str:
    """Return a digest of the version, the compiler options, and the name and source of each dependency."""
    digest = hashlib.blake2b(repr((__version__, _OPTIONS, sorted(_FAST_MATH))).encode(), digest_size=5)
    for name in sorted(_find_dependencies(module_name)):
        digest.update(name.encode() + Path(sys.modules[name].__file__ or "").read_bytes())
    return digest.hexdigest()


def compile_kernel[Function: Callable[..., Any]](function: Function, inline: bool = False) -> Function:
    """Compile a function at its first call, without the GIL or reference counting.

    Args:
        function: A module-level function that allocates no arrays. Its module must import the named tuples that
            it takes, so that a change to one of them invalidates the cache.
        inline: Whether to inline the function into the kernels that call it.

    Returns:
        The numba dispatcher, which is called like function.
    """
    # numba names the cache file after __qualname__. It checks only the function's source file for changes, and
    # raises on a cache file that refers to a renamed class, so such a file must never be opened.
    function.__qualname__ += "_" + _compute_cache_key(function.__module__)
    decorate = partial(njit, function, fastmath=_FAST_MATH, forceinline=inline, **_OPTIONS)
    try:
        dispatcher = decorate(cache=True)
    except RuntimeError:  # no cache directory is writable, as in some containers
        dispatcher = decorate(cache=False)
    dispatchers.append(dispatcher)
    return cast(Function, dispatcher)


def compile_inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a short kernel for inlining, since a call would copy seven numbers for each array argument.

    Args:
        function: A function that `compile_kernel` accepts.

    Returns:
        The numba dispatcher.
    """
    return compile_kernel(function, inline=True)


@intrinsic
def select_value(typing_context: Any, condition: Any, true_value: Any, false_value: Any) -> Any:
    """Select one of two values without a branch, for conditions that the processor cannot predict.

    Args:
        typing_context: Supplied by numba; a kernel omits it.
        condition: A boolean.
        true_value: The result if condition is true.
        false_value: The result otherwise, converted to the type of true_value.

    Returns:
        In a kernel, `true_value if condition else false_value`.
    """

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        selection = builder.select(*args)
        selection.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selection

    return true_value(condition, true_value, true_value), emit_code
