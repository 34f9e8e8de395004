"""Numbers the distinct values of a long column in one pass, in order of first appearance."""

import secrets

import numpy as np
import polars as pl

from driftrec.kernels.arrays import Codes, Longs, grown
from driftrec.kernels.jit import kernel

_BLOCK = 1 << 16


def factorize(cells: pl.Series) -> tuple[Longs, Codes]:
    """The row in which each distinct value first appears, and each row's code.

    Values are told apart by a 64-bit hash. Its seed is random, so no file can be made to collide,
    and the chance that any two of a million ids do is 3 in 10⁸. The codes do not depend on it.
    """
    seed, codes, count = secrets.randbits(63), np.empty(len(cells), np.int32), 0
    slots, firsts = np.zeros((4 * _BLOCK, 2), np.int64), np.empty(0, np.int64)
    for start in range(0, len(cells), _BLOCK):
        firsts = grown(firsts, count + _BLOCK)
        if 2 * (count + _BLOCK) > len(slots):
            slots = _larger(slots, count)
        hashes = cells.slice(start, _BLOCK).hash(seed).to_numpy(writable=True).view(np.int64)
        count = _number(hashes, codes[start:], slots, firsts, count, start)
    return firsts[:count], codes


def _larger(slots: Longs, count: int) -> Longs:
    """Numbering the known hashes again, in the order of their codes, gives them the same codes."""
    known = np.empty(count + 1, np.int64)
    known[slots[:, 1]] = slots[:, 0]
    larger = np.zeros((4 * len(slots), 2), np.int64)
    _number(known[1:], np.empty(count, np.int32), larger, np.empty(count, np.int64), 0, 0)
    return larger


@kernel
def _number(
    hashes: Longs, codes: Codes, slots: Longs, firsts: Longs, count: int, start: int
) -> int:
    """Look each hash up by linear probing. A slot holds a hash and its code plus one, or zeros."""
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = np.uint64(hashes[row] >> 24) & mask
        while slots[slot, 0] != hashes[row] and slots[slot, 1]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot, 1]:
            firsts[count] = start + row
            count += 1
            slots[slot, 0], slots[slot, 1] = hashes[row], count
        codes[row] = slots[slot, 1] - 1
    return count
