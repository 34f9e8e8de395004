"""Groups positions by key in linear time."""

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


@lean_kernel
def _deal(keys: Codes, cursors: Longs, order: Codes) -> None:
    """Advance each key's cursor. With an empty `order`, that is all."""
    for position in range(len(keys)):
        if len(order):
            order[cursors[keys[position]]] = position
        cursors[keys[position]] += 1
