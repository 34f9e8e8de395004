"""The kernels behind Z: one user against everyone who had one of their items in a period.

One vector of four lanes sums, for each partner, the dot product, both squared norms and the number
of shared items: (x, x², 1, 1) × (y, 1, y², 1).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Array, Codes, Floats, Longs
from driftrec.kernels.jit import inlined, kernel, typed_int
from driftrec.kernels.tiles import WIDE
from driftrec.kernels.topk import offer
from driftrec.kernels.vectors import load, splat, store
from driftrec.tensor.dense import STRIP

_DOT, _OWN, _THEIRS, _SHARED = range(4)
_TIE_STEPS = np.float32(1e5)  # similarities within a step differ by rounding alone
_MOST_SHARED = 2.0**24


class Incidence(NamedTuple):
    """A period's counts by user and by item, each with its four lanes."""

    user_starts: Longs
    items: Codes
    own: Floats
    item_starts: Longs
    users: Codes
    theirs: Floats

    @classmethod
    def of(cls, counts: csr_array) -> Self:
        by_item = counts.tocsc()
        own, theirs = np.ones((counts.nnz, 4), np.float32), np.ones((counts.nnz, 4), np.float32)
        own[:, _DOT], own[:, _OWN] = counts.data, counts.data**2
        theirs[:, _DOT], theirs[:, _THEIRS] = by_item.data, by_item.data**2
        return cls(
            *(counts.indptr.astype(np.int64), counts.indices.astype(np.int32), own),
            *(by_item.indptr.astype(np.int64), by_item.indices.astype(np.int32), theirs),
        )


@kernel
def fill_band(
    had: Incidence, omega: float, first: int, start: int, stop: int, tiles: Floats
) -> int:
    """Fill rows `start` to `stop` of the band that begins at user `first`.

    Returns the number of known cells that they stand for, mirror images included.
    """
    runs, known = tiles.shape[1], 0
    sums = np.zeros(4 * runs * WIDE, np.float32)
    for row in range(start, stop):
        for cell in range(had.user_starts[first + row], had.user_starts[first + row + 1]):
            item, own = had.items[cell], load(had.own, 4 * cell, 4)
            for entry in range(had.item_starts[item + 1] - 1, had.item_starts[item] - 1, -1):
                partner = had.users[np.uint64(entry)] - first
                if partner < 0:
                    break
                _meet(sums, partner, own * load(had.theirs, 4 * entry, 4))
        sums[4 * row + _SHARED] = 0
        for run in range(runs):
            line, part = tiles[row // STRIP, run, row % STRIP], sums[4 * run * WIDE :]
            found = 0
            for column in range(len(line)):
                line[column] = _similarity(part, 4 * column, omega)
                found += line[column] > 0
            known += found if run * WIDE < len(tiles) * STRIP else 2 * found
        for at in range(len(sums)):
            sums[at] = 0
    return known


@kernel
def list_partners(
    had: Incidence,
    omega: float,
    capped: bool,
    rows: Longs,
    sizes: Longs,
    partners: Codes,
    values: Floats,
) -> None:
    """List each user's partners, and set `sizes` to their number.

    If `capped`, only the nearest `sizes` are listed. Otherwise `sizes` must leave room for all.
    """
    user_count, done = len(had.user_starts) - 1, 0
    sums, found = np.zeros(4 * user_count, np.float32), np.empty(user_count, np.float32)
    nearness: Array = np.empty(user_count, np.float64)
    for place in range(len(rows)):
        row, kept = rows[place], partners[done : done + sizes[place]]
        for cell in range(had.user_starts[row], had.user_starts[row + 1]):
            item, own = had.items[cell], load(had.own, 4 * cell, 4)
            for entry in range(had.item_starts[item], had.item_starts[item + 1]):
                _meet(sums, had.users[np.uint64(entry)], own * load(had.theirs, 4 * entry, 4))
        sums[4 * row + _SHARED] = 0
        # The same walk again takes each partner once, because it clears their sums as it goes.
        size, fewest = typed_int(0), 1.0
        for item in had.items[had.user_starts[row] : had.user_starts[row + 1]]:
            for user in had.users[had.item_starts[item] : had.item_starts[item + 1]]:
                shared = sums[np.uint64(4 * user + _SHARED)]
                if shared >= fewest:
                    found[user] = _similarity(sums, 4 * user, omega)
                    score = np.float64(np.rint(found[user] * _TIE_STEPS)) * _MOST_SHARED + shared
                    if not capped:
                        kept[size] = user
                        size += 1
                    # Ties are common, and a call to `offer` costs more than this whole loop body.
                    elif size < len(kept) or (score, kept[0]) > (nearness[0], user):
                        size = offer(kept, nearness, size, user, score)
                        if size == len(kept):  # with fewer items, not even a cosine of 1 will do
                            fewest = max((nearness[0] / _MOST_SHARED - 2) / _TIE_STEPS * omega, 1)
                store(sums, 4 * user, splat(0, 4))
        for at in range(size):
            values[done + at] = found[kept[at]]
        sizes[place] = size
        done += size


@inlined
def _meet(sums: Floats, partner: int, terms: Floats) -> None:
    store(sums, 4 * partner, load(sums, 4 * partner, 4) + terms)


@inlined
def _similarity(sums: Floats, at: int, omega: float) -> np.float32:
    cosine = sums[at + _DOT] / (np.sqrt(sums[at + _OWN]) * np.sqrt(sums[at + _THEIRS]))
    weight = min(sums[at + _SHARED] / np.float32(omega), np.float32(1))
    return cosine * weight if weight > 0 else np.float32(0)
