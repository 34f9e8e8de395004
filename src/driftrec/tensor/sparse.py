"""The error of a CP model on a list of cells.

Each cell is visited twice, once from each side. That costs less than scattering its error to the
other side, and it leaves no sum over blocks that is as large as a factor.
"""

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.executor import balanced_spans
from driftrec.kernels.jit import kernel
from driftrec.kernels.vectors import load, splat, store, total
from driftrec.tensor.cells import Cells
from driftrec.tensor.pieces import SLAB, Modes, Piece, padded_table

CELL_COST = 1.5
"""Nanoseconds for one visit."""
_FIBRE_COST = 15.0
_BLOCK_COST = 300_000.0
_MOST_BLOCKS = 256


def sparse_pieces(cells: Cells, modes: Modes, rank: int) -> list[Piece]:
    """The pieces for these cells of [[left, right, period]]."""
    if not len(cells):
        return []
    return _side(cells, modes, rank, True) + _side(cells.transposed(), modes.swapped(), rank, False)


def _side(cells: Cells, modes: Modes, rank: int, counted: bool) -> list[Piece]:
    starts = cells.fibres()
    costs = CELL_COST * starts + _FIBRE_COST * np.arange(len(starts))
    blocks = balanced_spans(costs, min(int(costs[-1] / _BLOCK_COST) + 1, _MOST_BLOCKS))
    return [
        _Fibres(cells, starts[first : stop + 1], modes, rank, costs[stop] - costs[first], counted)
        for first, stop in blocks
    ]


class _Fibres(Piece):
    """Some fibres: runs of cells that share their left row and their period.

    The side that is `counted` gives the value and the periods' gradient.
    """

    def __init__(
        self, cells: Cells, starts: Longs, modes: Modes, rank: int, cost: float, counted: bool
    ) -> None:
        heads, span = starts[:-1], slice(starts[0], starts[-1])
        wanted = np.concatenate(
            [cells.user[heads] + modes.left, cells.period[heads] + modes.period]
        )
        rows, slots = np.unique(wanted, return_inverse=True)
        super().__init__(rows.astype(np.int32), rank, cost)
        self._counted = counted
        self._errors = np.empty(np.diff(starts).max(), np.float32)
        self._fibres = (starts - starts[0], slots.astype(np.int32).reshape(2, -1))
        self._cells = (
            (cells.item[span] + modes.right).astype(np.int32),
            cells.value[span].astype(np.float32),
        )

    def value(self, factors: Floats) -> float:
        return (
            self.evaluate(factors, padded_table(len(self.rows), self.rank))
            if self._counted
            else 0.0
        )

    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        arrays = (self.rows, *self._fibres, *self._cells, self._errors, gradient)
        return _fibre_errors(factors, self._counted, *arrays)


@kernel
def _fibre_errors(
    factors: Floats,
    counted: bool,
    rows: Codes,
    starts: Longs,
    slots: Codes,
    others: Codes,
    values: Floats,
    errors: Floats,
    gradient: Floats,
) -> float:
    """`slots` holds each fibre's left row and its period, as places in `rows` and `gradient`."""
    width, squares = factors.shape[1], 0.0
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
                part = total(scaled * load(factors, other[cell] * width + slab, SLAB))
                errors[cell] = known[cell] - part
            known = errors
        for slab in range(0, width, SLAB):
            left, timing = load(factors, own_at + slab, SLAB), load(factors, period_at + slab, SLAB)
            pulled = splat(0, SLAB)
            if slab == 0:
                scaled = left * timing
                for cell in range(len(other)):
                    right = load(factors, other[cell] * width, SLAB)
                    errors[cell] = error = total(scaled * right) - known[cell]
                    squares += np.float64(error) ** 2
                    pulled += splat(error, SLAB) * right
            else:
                for cell in range(len(other)):
                    right = load(factors, other[cell] * width + slab, SLAB)
                    pulled += splat(errors[cell], SLAB) * right
            at = own * width + slab
            store(gradient, at, load(gradient, at, SLAB) + pulled * timing)
            if counted:
                at = period * width + slab
                store(gradient, at, load(gradient, at, SLAB) + pulled * left)
    return squares if counted else 0.0
