"""Weighted sums of sparse rows, which is how neighbours and streams both find their items."""

import threading
from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.jit import kernel, lean_kernel, typed_int
from driftrec.kernels.rows import RowArrays
from driftrec.kernels.tiles import prefetch

_local = threading.local()
_AHEAD = 6
_BINS, _BIN_SHIFT = 256, 19  # sixteen bins to each halving of a float


class Voters(NamedTuple):
    """For each user, the rows that vote, padded with -1, and two weights for each."""

    rows: Codes
    weights: Floats


def blank(name: str, rows: int, columns: int) -> Floats:
    """This thread's own table of zeros, which kernels leave as they found it."""
    table: Floats | None = getattr(_local, name, None)
    if table is None or len(table) < rows:
        table = np.zeros((2 * rows, columns), np.float32)
        setattr(_local, name, table)
    return table


@lean_kernel
def tally(
    rows: Codes, weights: Floats, matrix: RowArrays, length: int, sums: Floats, touched: Codes
) -> int:
    """Add the last `length` entries of each row to the two columns of `sums`.

    Lists the keys that were zero before in `touched`, and returns their number.
    """
    keys, values, last = matrix.keys, matrix.values, matrix.values.shape[1] - 1
    count = np.uint64(0)
    for row in rows:
        prefetch(matrix.start, row)
        prefetch(matrix.size, row)
    for voter in range(-_AHEAD, len(rows)):
        coming = rows[voter + _AHEAD] if voter + _AHEAD < len(rows) else -1
        if coming >= 0:
            end = matrix.start[coming] + matrix.size[coming]
            start = end - min(length, matrix.size[coming])
            for at in range(start, end + 15, 16):
                prefetch(keys, min(at, end - 1))
            for at in range(start * (last + 1), end * (last + 1) + 15, 16):
                prefetch(values, min(at, end * (last + 1) - 1))
        if voter < 0:
            continue
        if rows[voter] < 0:
            break
        first, second = weights[voter, 0], weights[voter, 1]
        end = matrix.start[rows[voter]] + matrix.size[rows[voter]]
        # Unsigned positions spare Numba a test for negative ones.
        for at in range(np.uint64(end - min(length, matrix.size[rows[voter]])), np.uint64(end)):
            key = np.uint32(keys[at])
            touched[count] = key
            count += np.uint64(sums[key, 1] == 0)
            sums[key, 0] += first * values[at, 0]
            sums[key, 1] += second * values[at, np.uint64(last)] + np.float32(1e-30)
    return typed_int(count)


@kernel
def strongest(keys: Codes, strengths: Floats, found: Codes) -> int:
    """Fill `found` with the strongest keys, in no order, and return their number.

    A histogram finds the threshold to within 6 %, which costs far less than a sort. Keys of no
    strength are never taken.
    """
    bits, peak = strengths.view(np.int32), np.int32(0)
    for at in range(len(keys)):
        peak = max(peak, bits[at])
    # Four histograms, so that a run of equal strengths does not wait on one counter.
    lanes = np.zeros((_BINS, 4), np.int32)
    for at in range(len(keys)):
        lanes[np.uint32(min((peak - bits[at]) >> _BIN_SHIFT, _BINS - 1)), np.uint32(at & 3)] += 1
    last, sure = 0, 0
    while last < _BINS - 1:
        here = lanes[last, 0] + lanes[last, 1] + lanes[last, 2] + lanes[last, 3]
        if sure + here >= len(found):
            break
        sure += here
        last += 1
    above = peak - (last << _BIN_SHIFT)
    least = max(above - (1 << _BIN_SHIFT), 0) if last < _BINS - 1 else 0
    count, spare = 0, len(found) - sure
    for at in range(len(keys)):
        if bits[at] > least and (bits[at] > above or spare > 0):
            spare -= bits[at] <= above
            found[count] = keys[at]
            count += 1
    return count
