"""The k best of many scores. Ties go to the smaller key, so a list is the same every time."""

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, Mask
from driftrec.kernels.jit import inlined, lean_kernel, typed_int
from driftrec.kernels.rows import RowArrays, holds

LOWEST = np.float32(-3e38)
"""The least score that is ever listed."""


def best_first(scores: Array, k: int) -> Longs:
    """The positions of the k largest scores, compared as float32."""
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32).astype(np.int64)
    rising = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    keys = (-rising << 32) | np.arange(len(scores))  # sorting keys is faster than finding an order
    return np.sort(keys if k >= len(keys) else np.partition(keys, k)[:k]) & 0xFFFFFFFF


@inlined
def offer(keys: Codes, scores: Floats, size: int, key: int, score: float) -> int:
    """Offer an entry to a heap whose root is its worst, and return the heap's new size."""
    if size < len(keys):
        at = size
        while at > 0 and _worse(score, key, scores[(at - 1) >> 1], keys[(at - 1) >> 1]):
            keys[at], scores[at] = keys[(at - 1) >> 1], scores[(at - 1) >> 1]
            at = (at - 1) >> 1
        keys[at], scores[at] = key, score
        return size + 1
    if size > 0 and _worse(scores[0], keys[0], score, key):
        _sink(keys, scores, size, key, score)
    return size


@inlined
def sort_heap(keys: Codes, scores: Floats, size: int) -> None:
    """Turn a heap into a list, best first."""
    for last in range(size - 1, 0, -1):
        key, score = keys[last], scores[last]
        keys[last], scores[last] = keys[0], scores[0]
        _sink(keys, scores, last, key, score)


@inlined
def finish(keys: Codes, scores: Floats, size: int) -> None:
    """`sort_heap`, and pad the list with key -1."""
    sort_heap(keys, scores, size)
    for at in range(size, len(keys)):
        keys[at] = -1


@inlined
def _worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return (score < other_score) | ((score == other_score) & (key > other_key))


@inlined
def _sink(keys: Codes, scores: Floats, size: int, key: int, score: float) -> None:
    """Replace the root."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += _worse(scores[child + 1], keys[child + 1], scores[child], keys[child])
        if not _worse(scores[child], keys[child], score, key):
            break
        keys[at], scores[at] = keys[child], scores[child]
        at = child
    keys[at], scores[at] = key, score


@lean_kernel
def select(
    starts: Longs,
    keys: Codes,
    scores: Floats,
    allowed: Mask,
    barred: RowArrays,
    barred_rows: Codes,
    best_keys: Codes,
    best_scores: Floats,
) -> None:
    """Write each row's best entries into a row of `best_keys` and `best_scores`; pad with key -1.

    Row r has `scores[starts[r] : starts[r + 1]]`. Its keys lie at the same places in `keys` or, if
    that is empty, count from 0. A key must be `allowed` (all are, if that is empty) and not in row
    `barred_rows[r]` of `barred` (-1 bars nothing). A score of minus infinity or NaN is never taken.
    """
    for row in range(len(starts) - 1):
        heap_keys, heap_scores = best_keys[row], best_scores[row]
        size, floor = typed_int(0), LOWEST
        for at in range(starts[row], starts[row + 1]):
            score = scores[at]
            if score >= floor:
                key = keys[at] if len(keys) else at - starts[row]
                if len(allowed) and not allowed[key]:
                    continue
                if barred_rows[row] >= 0 and holds(barred, barred_rows[row], key):
                    continue
                size = offer(heap_keys, heap_scores, size, key, score)
                if size == len(heap_keys):
                    floor = heap_scores[0]
        finish(heap_keys, heap_scores, size)
