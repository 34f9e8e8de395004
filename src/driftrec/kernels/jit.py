"""How every hot loop is compiled: once per install, cached on disk, and without the GIL."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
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


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def _cached(function: Function, **options: Any) -> Function:
    # Numba keys its cache on a kernel's name and its own file. After an upgrade it would go on
    # running an old helper or constant from another file, so the name carries all their sources.
    function.__qualname__ += f"_{_sources_checksum():08x}"
    return cast(Function, numba.jit(cache=True, **options, **_OPTIONS)(function))


@cache
def _sources_checksum() -> int:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return zlib.crc32(b"".join(filter(_COMPILED_FROM.search, sources)))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says why the first run is slow. Numba sends no event when it loads from its cache."""

    given = False

    def on_start(self, compiling: Any) -> None:
        module = compiling.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("driftrec."):
            self.given = True
            logger.warning("Compiling kernels for this machine. This happens once per install.")

    def on_end(self, compiled: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
