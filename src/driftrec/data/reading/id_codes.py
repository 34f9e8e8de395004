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
    slots, known, firsts = np.zeros(4 * _BLOCK, np.int32), *np.empty((2, 0), np.int64)
    for start in range(0, len(cells), _BLOCK):
        known, firsts = grown(known, count + _BLOCK), grown(firsts, count + _BLOCK)
        if 3 * (count + _BLOCK) > len(slots):
            # Numbering the known hashes again, in their order, gives them the same codes.
            slots = np.zeros(4 * len(slots), np.int32)
            _number(
                known[:count], np.empty(count, np.int32), slots, known, np.empty_like(known), 0, 0
            )
        hashes = cells.slice(start, _BLOCK).hash(seed).to_numpy(writable=True).view(np.int64)
        count = _number(hashes, codes[start:], slots, known, firsts, count, start)
    return firsts[:count], codes


@kernel
def _number(
    hashes: Longs, codes: Codes, slots: Codes, known: Longs, firsts: Longs, count: int, start: int
) -> int:
    """Look each hash up by linear probing. A slot holds a code plus one, or zero.

    Small slots keep the table of a million ids in the cache. `known` has each code's hash.
    """
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = np.uint64(hashes[row] >> 24) & mask
        while slots[slot] and known[slots[slot] - 1] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            known[count], firsts[count] = hashes[row], start + row
            count += 1
            slots[slot] = count
        codes[row] = slots[slot] - 1
    return count
