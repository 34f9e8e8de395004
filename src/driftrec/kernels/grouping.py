"""Groups, counts and picks the rows of long arrays, in less time or room than NumPy would."""

import math

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Longs, offsets
from driftrec.kernels.jit import lean_kernel

_AT_ONCE = 1 << 16


def grouped(keys: Array, key_count: int) -> tuple[Longs, Codes]:
    """The positions of each key, in their order: key k has `order[starts[k] : starts[k + 1]]`."""
    keys = np.ascontiguousarray(keys, np.int32)
    starts, order = offsets(tallies(keys, key_count)), np.empty(len(keys), np.int32)
    _deal(keys, starts[:-1].copy(), order)
    return starts, order


def tallies(keys: Codes, key_count: int) -> Longs:
    """`np.bincount` with that least length, without its copy of the keys in int64."""
    counts = np.zeros(max(key_count, int(keys.max(initial=-1)) + 1), np.int64)
    _deal(np.require(keys, np.int32, ["C", "W"]), counts, np.empty(0, np.int32))
    return counts


def picked(values: Array, positions: Codes) -> Array:
    """`values[positions]`, without NumPy's copy of all the positions in int64."""
    found = np.empty(len(positions), values.dtype)
    for first in range(0, len(positions), _AT_ONCE):
        rows = slice(first, first + _AT_ONCE)
        values.take(positions[rows], out=found[rows], mode="clip")  # "raise" would copy `out`
    return found


def picked_runs(values: Array, firsts: Longs, sizes: Codes) -> Array:
    """`values[runs(firsts, sizes)]` for rows of four-byte values, without those positions."""
    found = np.empty((sizes.sum(dtype=np.int64), *values.shape[1:]), values.dtype)
    source, target = (array.reshape(-1).view(np.int32) for array in (values, found))
    _copy_runs(source, firsts, sizes, math.prod(values.shape[1:]), target)
    return found


@lean_kernel
def _copy_runs(source: Codes, firsts: Longs, sizes: Codes, width: int, target: Codes) -> None:
    end = np.uint64(0)
    for run in range(len(firsts)):
        first, count = np.uint64(firsts[run] * width), np.uint64(sizes[run] * width)
        for at in range(count):
            target[end + at] = source[first + at]
        end += count


@lean_kernel
def _deal(keys: Codes, cursors: Longs, order: Codes) -> None:
    """Advance each key's cursor. With an empty `order`, that is all."""
    for position in range(len(keys)):
        if len(order):
            order[cursors[keys[position]]] = position
        cursors[keys[position]] += 1
