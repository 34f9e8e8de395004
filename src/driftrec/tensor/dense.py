"""The error of a CP model on a period of Z that is well filled among its active users.

The three matrix products of value and gradient are fused on tiles of errors that never leave the
registers. Z is symmetric, so a block above the diagonal also serves as its mirror image.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.executor import spans
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.tiles import WIDE, add_products, aligned_zeros, prefetch, where_positive
from driftrec.kernels.vectors import LANES, load, splat, store, total
from driftrec.tensor.pieces import SLAB, Piece

STRIP = 16
"""The rows of a tile, which has `WIDE` columns."""
ENTRY_COST = 0.55
"""Nanoseconds for one pair of users, known or not."""
_BAND = 1024  # a block of this side works within the second-level cache


@dataclass(frozen=True, eq=False)
class Band:
    """The similarities of `users[:height]` to all `users` in one period. Zero means unknown.

    `tiles` has the shape (strips of rows, runs of columns, STRIP, WIDE). `users` is padded to whole
    tiles with users whose similarities are all unknown.
    """

    period: int
    users: Codes
    height: int
    tiles: Floats


def band_spans(users: int) -> list[tuple[int, int]]:
    """The rows of the bands of a period with this many users: even heights, in whole tiles."""
    runs = -(-users // WIDE)
    bands = -(-runs * WIDE // _BAND)
    return spans(runs * WIDE, -(-runs // bands) * WIDE)


def tile_bytes(rank: int) -> float:
    """The memory for one entry of a band, with its share of the gradients of both its pieces."""
    return 4 * (1 + 4 * (rank + SLAB) / _BAND)


def empty_bands(period: int, users: Codes) -> list[Band]:
    """Bands for the diagonal blocks of these users' matrix, and everything to the right of them."""
    rows, bands = band_spans(len(users)), []
    padded = np.pad(users, (0, rows[-1][1] - len(users)), "edge")
    for first, stop in rows:
        tiles = aligned_zeros((stop - first) * (len(padded) - first))
        shape = ((stop - first) // STRIP, -1, STRIP, WIDE)
        bands.append(Band(period, padded[first:], stop - first, tiles.reshape(shape)))
    return bands


def dense_pieces(band: Band, users: list[Codes], period: int, rank: int) -> list[Piece]:
    """The pieces for a band and its mirror image.

    `users` and `period` are the band's rows of the table, in each of Z's three factors.
    """
    diagonal, *others = spans(len(band.users), band.height)
    sides = [(diagonal, users)] + [(s, u) for s in others for u in (users, users[::-1])]
    return [_Block(band, columns, side, period, rank) for columns, side in sides]


class _Block(Piece):
    def __init__(
        self, band: Band, columns: tuple[int, int], users: list[Codes], period: int, rank: int
    ) -> None:
        left, right = users[0][: band.height], users[1][slice(*columns)]
        rows = np.concatenate([left, right, [period]], dtype=np.int32)
        super().__init__(rows, rank, ENTRY_COST * len(left) * len(right))
        self._block = (self.rows, rank, band.tiles, columns[0] // WIDE)

    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        return _block_errors(factors, *self._block, gradient)


@kernel
def _block_errors(
    factors: Floats,
    rows: Codes,
    rank: int,
    tiles: Floats,
    first_run: int,
    gradient: Floats,
) -> float:
    """`rows` lists the block's left rows, then its right rows, then its period.

    With an empty `gradient`, only the first of the three products is made.
    """
    with_gradient = len(gradient) > 0
    height, width = len(tiles) * STRIP, factors.shape[1]
    runs, period = (len(rows) - height) // WIDE, rows[-1]
    # The right factor and its gradient are held as (run, rank, WIDE), the left as (row, rank).
    right, right_sums = aligned_zeros(runs * rank * WIDE), aligned_zeros(runs * rank * WIDE)
    left, left_sums = aligned_zeros(STRIP * rank), aligned_zeros(STRIP * rank * LANES)
    for column in range(runs * WIDE):
        source, at = factors[rows[height + column]], _place(column, rank)
        for r in range(rank):
            right[at + r * WIDE] = source[r]
    for slab in range(0, width if with_gradient else 0, SLAB):
        store(gradient, gradient.size - width + slab, splat(0, SLAB))
    squares = 0.0
    for strip in range(len(tiles)):
        for row in range(STRIP):
            source = factors[rows[strip * STRIP + row]]
            for r in range(rank):
                left[_lane(row, r, rank)] = source[r] * factors[period, r]
        sums = splat(0, LANES)
        for run in range(runs):
            tile = (strip * tiles.shape[1] + first_run + run) * STRIP * WIDE
            # Z streams from memory, and waiting for it would double the time.
            ahead = tile + (2 if run + 2 < runs else 2 + tiles.shape[1] - runs) * STRIP * WIDE
            for row in range(0, STRIP, 4):
                for at in range(0, 4 * WIDE, LANES):
                    prefetch(tiles, ahead + row * WIDE + at)
                e0 = e1 = e2 = e3 = splat(0, WIDE)
                for r in range(rank):
                    line, at = load(right, (run * rank + r) * WIDE, WIDE), row * rank + 4 * r
                    e0 += _spread(left, at) * line
                    e1 += _spread(left, at + 1) * line
                    e2 += _spread(left, at + 2) * line
                    e3 += _spread(left, at + 3) * line
                at = tile + row * WIDE
                e0, e1 = _error(e0, tiles, at), _error(e1, tiles, at + WIDE)
                e2, e3 = _error(e2, tiles, at + 2 * WIDE), _error(e3, tiles, at + 3 * WIDE)
                sums += (_squared(e0) + _squared(e1)) + (_squared(e2) + _squared(e3))
                for r in range(rank if with_gradient else 0):
                    to, at = (run * rank + r) * WIDE, row * rank + 4 * r
                    line, pulled = load(right, to, WIDE), load(right_sums, to, WIDE)
                    pulled = pulled + _spread(left, at) * e0 + _spread(left, at + 1) * e1
                    pulled = pulled + _spread(left, at + 2) * e2 + _spread(left, at + 3) * e3
                    store(right_sums, to, pulled)
                    _pull(left_sums, at, e0, line)
                    _pull(left_sums, at + 1, e1, line)
                    _pull(left_sums, at + 2, e2, line)
                    _pull(left_sums, at + 3, e3, line)
        squares += total(sums)
        for row in range(STRIP if with_gradient else 0):
            slot = strip * STRIP + row
            target = gradient[slot]
            for r in range(rank):
                at = _lane(row, r, rank) * LANES
                target[r] = total(load(left_sums, at, LANES))
                store(left_sums, at, splat(0, LANES))
            for slab in range(0, width, SLAB):
                at, last = slot * width + slab, gradient.size - width + slab
                whole, own = (
                    load(gradient, at, SLAB),
                    load(factors, rows[slot] * width + slab, SLAB),
                )
                store(gradient, last, load(gradient, last, SLAB) + whole * own)
                store(gradient, at, whole * load(factors, period * width + slab, SLAB))
    for column in range(runs * WIDE if with_gradient else 0):
        target, at = gradient[height + column], _place(column, rank)
        for r in range(rank):
            target[r] = right_sums[at + r * WIDE]
    return squares


@inlined
def _place(column: int, rank: int) -> int:
    return column // WIDE * rank * WIDE + column % WIDE


@inlined
def _lane(row: int, r: int, rank: int) -> int:
    """Four rows are interleaved, because they are used together."""
    return (row & ~3) * rank + 4 * r + (row & 3)


@inlined
def _spread(values: Floats, at: int) -> Any:
    return splat(total(load(values, at, 1)), WIDE)


@inlined
def _error(predicted: Any, tiles: Floats, at: int) -> Any:
    known = load(tiles, at, WIDE)
    return where_positive(known, predicted - known)


@inlined
def _squared(errors: Any) -> Any:
    return add_products(splat(0, LANES), errors, errors)


@inlined
def _pull(sums: Floats, slot: int, errors: Any, line: Any) -> None:
    store(sums, slot * LANES, add_products(load(sums, slot * LANES, LANES), errors, line))
