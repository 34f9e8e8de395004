"""How every hot loop is compiled: once per install, cached on disk, and without the GIL."""

import gc
import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from driftrec.progress import logger

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused, which lets loops vectorise. NaN and infinity keep their meaning.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}


_COMPILED_FROM = re.compile(rb"\nfrom (numba|driftrec\.kernels\.(jit|vectors))")

typed_int = cast(Callable[[Any], int], np.int64)
"""Starts a counter. From a bare `0`, Numba would compile each helper again for the literal."""


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return _cached(function, _nrt=False)


def exact_kernel(function: Function) -> Function:
    """A lean kernel that rounds every step as written, and so agrees with NumPy to the last bit."""
    return _cached(function, _nrt=False, fastmath=False)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _cached(function: Function, **options: Any) -> Function:
    # Numba keys its cache on a kernel's name and its own file. After an upgrade it would go on
    # running an old helper or constant from another file, so the name carries all their sources.
    function.__qualname__ += f"_{_sources_checksum():08x}"
    compiled = numba.jit(**_OPTIONS | options)(function)
    compiled._cache = _Cache(function)  # as `cache=True` would
    return cast(Function, compiled)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache first imports its whole compiler, which takes a fifth of a short command.
    Code that is already compiled needs only the runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _sources_checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return zlib.crc32(b"".join(filter(_COMPILED_FROM.search, sources)))


class _Compiling(event.Listener):  # type: ignore[misc]
    """Says why the first run is slow, and holds off the garbage collector, which would take a
    sixth of it. Numba compiles under one lock, and sends no event when it loads from its cache.
    """

    _noticed = False
    _paused_for: object = None

    def on_start(self, compiling: Any) -> None:
        if not compiling.data["dispatcher"].py_func.__module__.startswith("driftrec."):
            return
        if not self._noticed:
            self._noticed = True
            logger.warning("Compiling kernels for this machine. This happens once per install.")
        if gc.isenabled():
            self._paused_for = compiling.data
            gc.disable()

    def on_end(self, compiled: Any) -> None:
        if compiled.data is self._paused_for:
            self._paused_for = None
            gc.enable()


event.register("numba:compile", _Compiling())
