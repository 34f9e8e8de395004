"""The error of a CP model on a list of cells.

Each cell is visited from the side of its longer mode, whose rows are then made whole in one piece.
If the other mode is short, that visit also scatters the error to it. If not, a second visit from
its side costs less, and leaves no sum over blocks that is as large as a factor.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, distinct, offsets
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.vectors import load, splat, store, total
from driftrec.tensor.cells import Cells, run_starts
from driftrec.tensor.pieces import SLAB, Modes, Piece

CELL_COST = 1.5
"""Nanoseconds for one visit."""
FIBRE_COST = 15.0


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
        columns = (np.split(column, at)[1:-1] for column, at in zip(self, places, strict=True))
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


@kernel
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
    width, rights, squares = factors.shape[1], factors[first_right:], 0.0
    with_gradient = len(gradient) > 0
    scatters &= with_gradient
    for at in range(0, gradient.size, SLAB):
        store(gradient, at, splat(0, SLAB))
    for fibre in range(len(starts) - 1):
        span = slice(starts[fibre], starts[fibre + 1])
        other, known = others[span], values[span]
        own, period = slots[0, fibre], slots[1, fibre]
        own_at, period_at = rows[own] * width, rows[period] * width
        # Later slabs only change what is left for the first to explain. Most ranks have none.
        for slab in range(SLAB, width, SLAB):
            scaled = load(factors, own_at + slab, SLAB) * load(factors, period_at + slab, SLAB)
            for cell in range(len(other)):
                part = total(scaled * load(rights, other[cell] * width + slab, SLAB))
                errors[cell] = known[cell] - part
            known = errors
        for slab in range(0, width if with_gradient else SLAB, SLAB):
            left, timing = load(factors, own_at + slab, SLAB), load(factors, period_at + slab, SLAB)
            scaled, pulled = left * timing, splat(0, SLAB)
            for cell in range(len(other)):
                at = other[cell] * width + slab
                right = load(rights, at, SLAB)
                if slab == 0:
                    errors[cell] = error = total(scaled * right) - known[cell]
                    squares += np.float64(error) ** 2
                else:
                    error = errors[cell]
                pulled += splat(error, SLAB) * right
                if scatters:
                    _add(gradient, at, splat(error, SLAB), scaled)
            if with_gradient:
                _add(gradient, own * width + slab, pulled, timing)
                if counted:
                    _add(gradient, period * width + slab, pulled, left)
    return squares if counted else 0.0


@inlined
def _add(sums: Floats, at: int, left: Any, right: Any) -> None:
    store(sums, at, load(sums, at, SLAB) + left * right)
