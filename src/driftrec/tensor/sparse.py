"""The error of a CP model on a list of cells.

Each cell is visited from the side of its longer mode, whose rows are then made whole in one piece.
If the other mode is short, that visit also scatters the error to it. If not, a second visit from
its side costs less, and leaves no sum over blocks that is as large as a factor.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, distinct, offsets
from driftrec.kernels.jit import inlined, lean_kernel, typed_int
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES, load, splat, store, total
from driftrec.tensor.cells import Cells, run_starts
from driftrec.tensor.pieces import SLAB, Modes, Piece

CELL_COST = 1.5
"""Nanoseconds for one visit."""
FIBRE_COST = 15.0
_AHEAD = 128  # cells; a large factor lies in main memory, and waiting for a row triples the time


class Fibres(NamedTuple):
    """A block of fibres: runs of cells that share their left row and their period."""

    left: Codes
    period: Codes
    sizes: Longs
    right: Codes
    values: Floats

    @classmethod
    def of(cls, cells: Cells) -> Self:
        starts = cells.fibres()
        heads, values = starts[:-1], cells.value.astype(np.float32)
        return cls(cells.user[heads], cells.period[heads], np.diff(starts), cells.item, values)

    @classmethod
    def joined(cls, blocks: list[Self]) -> Self:
        return (
            blocks[0] if len(blocks) == 1 else cls(*map(np.concatenate, zip(*blocks, strict=True)))
        )

    def cut(self, borders: Longs) -> list[Self]:
        """Views of the fibres, which are in order of left row, between these rows."""
        firsts = np.searchsorted(self.left, borders.astype(np.int32))
        places = [firsts] * 3 + [offsets(self.sizes)[firsts]] * 2
        whole: tuple[Array, ...] = self
        columns = (np.split(column, at)[1:-1] for column, at in zip(whole, places, strict=True))
        return list(map(type(self), *columns))


class FibreBlock(Piece):
    """Some rows' fibres. The side that is `counted` gives the value and the periods' gradient."""

    def __init__(self, fibres: Fibres, modes: Modes, rank: int, counted: bool, short: int) -> None:
        """`short` is the height of a right factor that is scattered to, or else 0."""
        runs, periods = run_starts(fibres.left), distinct(fibres.period)
        lefts = fibres.left[runs[:-1]] + modes.left
        rows = np.r_[modes.right : modes.right + short, lefts, periods + modes.period]
        slots = np.empty((2, len(fibres.left)), np.int32)
        slots[0] = np.repeat(np.arange(len(lefts)) + short, np.diff(runs))
        slots[1] = np.searchsorted(periods, fibres.period) + short + len(lefts)
        rows = rows.astype(np.int32)
        cost = CELL_COST * len(fibres.values) + FIBRE_COST * len(fibres.sizes)
        super().__init__(rows if counted else rows[: -len(periods)], rank, cost)
        self._counted, self._scatters = counted, short > 0
        self._fibres = (rows, offsets(fibres.sizes), slots, modes.right)
        self._cells = (fibres.right, fibres.values, np.empty(fibres.sizes.max(), np.float32))

    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        if not (self._counted or len(gradient)):
            return 0.0
        arrays = (*self._fibres, *self._cells, gradient)
        return _fibre_errors(factors, self._counted, self._scatters, *arrays)


@lean_kernel
def _fibre_errors(
    factors: Floats,
    counted: bool,
    scatters: bool,
    rows: Codes,
    starts: Longs,
    slots: Codes,
    first_right: int,
    others: Codes,
    values: Floats,
    errors: Floats,
    gradient: Floats,
) -> float:
    """`slots` holds each fibre's left row and its period, as places in `rows` and `gradient`.

    If it `scatters`, the gradient starts with the rows of the right factor.
    """
    width, squares, last = factors.shape[1], 0.0, len(others) - 1
    rights, with_gradient = first_right * width, len(gradient) > 0
    scatters &= with_gradient
    for at in range(0, gradient.size, SLAB):
        store(gradient, at, splat(0, SLAB))
    for fibre in range(np.uint64(len(starts) - 1)):
        first, stop = np.uint64(starts[fibre]), np.uint64(starts[fibre + np.uint64(1)])
        own, period = np.uint32(slots[0, fibre]), np.uint32(slots[1, fibre])
        own_at, period_at = rows[own] * width, rows[period] * width
        # Most ranks have one slab. Any others add their part of the prediction beforehand.
        for slab in range(SLAB, width, SLAB):
            scaled = load(factors, own_at + slab, SLAB) * load(factors, period_at + slab, SLAB)
            for cell in range(first, stop):
                part = total(scaled * load(factors, rights + others[cell] * width + slab, SLAB))
                errors[cell - first] = part + errors[cell - first] if slab > SLAB else part
        left, timing = load(factors, own_at, SLAB), load(factors, period_at, SLAB)
        scaled, pulled = left * timing, splat(0, SLAB)
        for cell in range(first, stop):
            ahead = rights + others[np.uint64(min(typed_int(cell) + _AHEAD, last))] * width
            prefetch(factors, ahead)
            prefetch(factors, ahead + LANES)
            at = others[cell] * width
            right = load(factors, rights + at, SLAB)
            error = total(scaled * right) - values[cell]
            if width > SLAB:
                errors[cell - first] = error = error + errors[cell - first]
            squares += np.float64(error) ** 2
            pulled += splat(error, SLAB) * right
            if scatters:
                _add(gradient, at, splat(error, SLAB), scaled)
        for slab in range(0, width if with_gradient else 0, SLAB):
            if slab:
                left = load(factors, own_at + slab, SLAB)
                timing, pulled = load(factors, period_at + slab, SLAB), splat(0, SLAB)
                for cell in range(first, stop):
                    at, spread = others[cell] * width + slab, splat(errors[cell - first], SLAB)
                    pulled += spread * load(factors, rights + at, SLAB)
                    if scatters:
                        _add(gradient, at, spread, left * timing)
            _add(gradient, own * width + slab, pulled, timing)
            if counted:
                _add(gradient, period * width + slab, pulled, left)
    return squares if counted else 0.0


@inlined
def _add(sums: Floats, at: int, left: Any, right: Any) -> None:
    store(sums, at, load(sums, at, SLAB) + left * right)
