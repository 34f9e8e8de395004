"""The kernels behind Z: one user against everyone who had one of their items in a period.

One vector of four lanes sums, for each partner, the dot product, both squared norms and the number
of shared items: (x, x², 1, 1) × (y, 1, y², 1).
"""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs
from driftrec.kernels.jit import inlined, kernel, typed_int
from driftrec.kernels.tiles import WIDE, prefetch
from driftrec.kernels.topk import offer
from driftrec.kernels.vectors import load, splat, store
from driftrec.tensor.dense import STRIP

_DOT, _OWN, _THEIRS, _SHARED = range(4)
_TIE_STEPS = np.float32(1e5)  # similarities within a step differ by rounding alone
_MOST_SHARED = 2.0**24
_OWN_POWERS = np.array([[0, 0, 1, 1], [1, 0, 0, 0], [0, 1, 0, 0]], np.float32)
_THEIR_POWERS = np.array([[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 1, 0]], np.float32)


class Incidence(NamedTuple):
    """A period's counts by user and by item. An item names its users by their places in `order`."""

    user_starts: Longs
    items: Codes
    own: Floats
    item_starts: Longs
    places: Codes
    theirs: Floats
    order: Codes

    @classmethod
    def of(cls, counts: scipy.sparse.csr_array, order: Array | None = None) -> Self:
        by_item = (counts if order is None else counts[order]).tocsc()
        order = np.arange(counts.shape[0]) if order is None else order
        return cls(*_arrays(counts), *_arrays(by_item), order.astype(np.int32))


def _arrays(matrix: scipy.sparse.csr_array | scipy.sparse.csc_array) -> tuple[Longs, Codes, Floats]:
    return matrix.indptr.astype(np.int64), np.asarray(matrix.indices, np.int32), matrix.data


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
            item, own = had.items[cell], _lanes(had.own[cell], _OWN_POWERS)
            for entry in range(had.item_starts[item + 1] - 1, had.item_starts[item] - 1, -1):
                partner = had.places[np.uint64(entry)] - first
                if partner < 0:
                    break
                _meet(sums, partner, own, had.theirs[np.uint64(entry)])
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
    cap: int,
    rows: Longs,
    parts: Doubles,
    spare: int,
    sizes: Longs,
    partners: Codes,
    values: Floats,
) -> None:
    """List each user's partners, and set `sizes` to their number.

    `sizes` must leave room for all of them or for `cap`, in which case the nearest are listed.
    A user is compared with as many of the first users of `order` as can be without reading more
    of any item's users than their share in `parts`, and `spare` more.
    """
    user_count, done = len(had.order), 0
    sums, found = np.zeros(4 * user_count, np.float32), np.empty(user_count, np.float32)
    met = np.empty(len(had.places), np.int32)
    nearness: Array = np.empty(user_count, np.float64)
    best_of_one = _nearness(np.float32(1.000001 / max(omega, 1)), np.float32(1))
    for at in range(len(rows)):
        row, kept = rows[at], partners[done : done + sizes[at]]
        count = _walk(had, row, _limit(had, row, parts[at], spare), sums, met)
        size, fewest, last_of_one = typed_int(0), 1.0, user_count
        for place in met[:count]:
            shared, user = sums[np.uint64(4 * place + _SHARED)], had.order[np.uint64(place)]
            # Most partners share one item and tie, so they are turned away without a cosine.
            if (shared >= fewest) & ((shared > 1) | (user < last_of_one)) & (user != row):
                similarity = _similarity(sums, 4 * place, omega)
                score = _nearness(similarity, shared)
                if len(kept) < cap:
                    kept[size], values[done + size] = user, similarity
                    size += 1
                elif size < len(kept) or (score, kept[0]) > (nearness[0], user):
                    size, found[user] = offer(kept, nearness, size, user, score), similarity
                    if size == len(kept):  # with fewer items, not even a cosine of 1 will do
                        fewest = max((nearness[0] / _MOST_SHARED - 2) / _TIE_STEPS * omega, 1)
                        if nearness[0] >= best_of_one:
                            last_of_one = kept[0] if nearness[0] == best_of_one else 0
            store(sums, 4 * place, splat(0, 4))
        for cell in range(size if len(kept) == cap else 0):
            values[done + cell] = found[kept[cell]]
        sizes[at] = size
        done += size


@inlined
def _limit(had: Incidence, row: int, part: float, spare: int) -> int:
    """The first place in `order` that a user is not compared with."""
    limit = len(had.order)
    for cell in range(had.user_starts[row], had.user_starts[row + 1]):
        start, stop = had.item_starts[had.items[cell]], had.item_starts[had.items[cell] + 1]
        prefetch(had.places, start)
        prefetch(had.theirs, start)
        last = start + typed_int(part * (stop - start)) + spare
        if last < stop:
            limit = min(limit, had.places[last])
    return limit


@inlined
def _walk(had: Incidence, row: int, limit: int, sums: Floats, met: Codes) -> int:
    """Add up a user's sums, and put the places that may have any in `met`. Returns how many.

    A place may come twice. Testing for that would make each step wait for memory.
    """
    count = 0
    for cell in range(had.user_starts[row], had.user_starts[row + 1]):
        item, own = had.items[cell], _lanes(had.own[cell], _OWN_POWERS)
        for entry in range(had.item_starts[item], had.item_starts[item + 1]):
            place = had.places[np.uint64(entry)]
            if place >= limit:
                break
            _meet(sums, place, own, had.theirs[np.uint64(entry)])
            met[np.uint64(count)] = place
            count += 1
    if count > limit:
        for place in range(limit):
            met[place] = place
    return min(count, limit)


@inlined
def _lanes(count: float, powers: Floats) -> Any:
    """A polynomial of a count in each lane. Making them costs less than fetching them."""
    x = splat(count, 4)
    return (load(powers, 8, 4) * x + load(powers, 4, 4)) * x + load(powers, 0, 4)


@inlined
def _meet(sums: Floats, partner: int, own: Any, count: float) -> None:
    store(sums, 4 * partner, load(sums, 4 * partner, 4) + own * _lanes(count, _THEIR_POWERS))


@inlined
def _nearness(similarity: np.float32, shared: np.float32) -> float:
    return np.float64(np.rint(similarity * _TIE_STEPS)) * _MOST_SHARED + shared


@inlined
def _similarity(sums: Floats, at: int, omega: float) -> np.float32:
    cosine = sums[at + _DOT] / (np.sqrt(sums[at + _OWN]) * np.sqrt(sums[at + _THEIRS]))
    weight = min(sums[at + _SHARED] / np.float32(omega), np.float32(1))
    return cosine * weight if weight > 0 else np.float32(0)
