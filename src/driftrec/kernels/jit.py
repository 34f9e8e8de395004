"""How every hot loop is compiled: once per install, cached on disk, and without the GIL."""

from collections.abc import Callable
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


typed_int = cast(Callable[[Any], int], np.int64)
"""Starts a counter. From a bare `0`, Numba would compile each helper again for the literal."""


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls."""
    return cast(Function, numba.jit(cache=True, **_OPTIONS)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its arrays."""
    return cast(Function, numba.jit(cache=True, _nrt=False, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Called from Python, it runs as Python."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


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
