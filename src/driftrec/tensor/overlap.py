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
from driftrec.kernels.vectors import load, store
from driftrec.tensor.dense import STRIP

_DOT, _OWN, _THEIRS, _SHARED = range(4)
_TIE_STEPS = np.float32(1e5)  # similarities within a step differ by rounding alone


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
    had: Incidence, omega: float, rows: Longs, sizes: Longs, partners: Codes, values: Floats
) -> None:
    """List each user's nearest partners, `sizes` at most, and set `sizes` to their number."""
    user_count = len(had.user_starts) - 1
    sums, met = np.zeros(4 * user_count, np.float32), np.empty(user_count + 1, np.int32)
    nearness: Array = np.empty(user_count, np.float64)
    done = 0
    for place in range(len(rows)):
        row, count = rows[place], 0
        sums[4 * row + _SHARED] = 1  # so that nobody meets themselves
        for cell in range(had.user_starts[row], had.user_starts[row + 1]):
            item, own = had.items[cell], load(had.own, 4 * cell, 4)
            for entry in range(had.item_starts[item], had.item_starts[item + 1]):
                met[count] = user = had.users[entry]
                count += sums[4 * user + _SHARED] == 0
                _meet(sums, user, own * load(had.theirs, 4 * entry, 4))
        kept = partners[done : done + min(count, sizes[place])]
        size = typed_int(0)
        for user in met[:count]:
            if count == len(kept):
                kept[size] = user
                size += 1
            else:
                step = np.rint(_similarity(sums, 4 * user, omega) * _TIE_STEPS)
                score = np.float64(step) * 2**24 + sums[4 * user + _SHARED]
                if size < len(kept) or score >= nearness[0]:
                    size = offer(kept, nearness, size, user, score)
        for at in range(size):
            values[done + at] = _similarity(sums, 4 * kept[at], omega)
        met[count] = row
        for user in met[: count + 1]:
            for lane in range(4):
                sums[4 * user + lane] = 0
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
