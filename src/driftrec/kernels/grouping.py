"""Groups positions by key in linear time."""

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Longs, offsets
from driftrec.kernels.jit import lean_kernel


def grouped(keys: Array, key_count: int) -> tuple[Longs, Codes]:
    """The positions of each key, in their order: key k has `order[starts[k] : starts[k + 1]]`."""
    keys = np.ascontiguousarray(keys, np.int32)
    starts, order = offsets(np.bincount(keys, minlength=key_count)), np.empty(len(keys), np.int32)
    _deal(keys, starts[:-1].copy(), order)
    return starts, order


@lean_kernel
def _deal(keys: Codes, cursors: Longs, order: Codes) -> None:
    for position in range(len(keys)):
        order[cursors[keys[position]]] = position
        cursors[keys[position]] += 1
