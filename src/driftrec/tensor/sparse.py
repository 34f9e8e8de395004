"""The error of a CP model on a list of cells.

Each cell is visited twice, once from each side. That costs less than scattering its error to the
other side, and it leaves no sum over blocks that is as large as a factor.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, offsets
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


class Fibres(NamedTuple):
    """A block of fibres: runs of cells that share their left row and their period."""

    left: Codes
    period: Codes
    sizes: Longs
    right: Codes
    values: Floats

    @property
    def cost(self) -> float:
        return CELL_COST * len(self.values) + _FIBRE_COST * len(self.sizes)

    @classmethod
    def joined(cls, blocks: list[Self]) -> Self:
        return (
            blocks[0] if len(blocks) == 1 else cls(*map(np.concatenate, zip(*blocks, strict=True)))
        )


def fibre_blocks(cells: Cells) -> list[Fibres]:
    """These cells in blocks of like cost."""
    starts, blocks = cells.fibres(), []
    costs = CELL_COST * starts + _FIBRE_COST * np.arange(len(starts))
    for first, stop in balanced_spans(costs, min(int(costs[-1] / _BLOCK_COST) + 1, _MOST_BLOCKS)):
        heads, span = starts[first:stop], slice(starts[first], starts[stop])
        sizes, values = np.diff(starts[first : stop + 1]), cells.value[span].astype(np.float32)
        blocks.append(
            Fibres(cells.user[heads], cells.period[heads], sizes, cells.item[span], values)
        )
    return blocks


def sparse_pieces(
    blocks: list[Fibres], transposed: list[Fibres], modes: Modes, rank: int
) -> list[Piece]:
    """The pieces for some cells of [[left, right, period]], which are given from both sides."""
    sides = ((blocks, modes, True), (transposed, modes.swapped(), False))
    return [
        _Side(fibres, side_modes, rank, counted)
        for side, side_modes, counted in sides
        for fibres in _worth_a_call(side)
    ]


def _worth_a_call(blocks: list[Fibres]) -> Iterator[Fibres]:
    """The same fibres with small blocks joined."""
    waiting, cost = [], 0.0
    for block in blocks:
        waiting.append(block)
        cost += block.cost
        if cost >= _BLOCK_COST / 2 or block is blocks[-1]:
            yield Fibres.joined(waiting)
            waiting, cost = [], 0.0


class _Side(Piece):
    """The side that is `counted` gives the value and the periods' gradient."""

    def __init__(self, fibres: Fibres, modes: Modes, rank: int, counted: bool) -> None:
        wanted = np.concatenate([fibres.left + modes.left, fibres.period + modes.period])
        rows, slots = np.unique(wanted, return_inverse=True)
        super().__init__(rows.astype(np.int32), rank, fibres.cost)
        self._counted = counted
        self._errors = np.empty(fibres.sizes.max(), np.float32)
        self._fibres = (offsets(fibres.sizes), slots.astype(np.int32).reshape(2, -1))
        self._cells = (modes.right, fibres.right, fibres.values)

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
    first_right: int,
    others: Codes,
    values: Floats,
    errors: Floats,
    gradient: Floats,
) -> float:
    """`slots` holds each fibre's left row and its period, as places in `rows` and `gradient`."""
    width, rights, squares = factors.shape[1], factors[first_right:], 0.0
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
        for slab in range(0, width, SLAB):
            left, timing = load(factors, own_at + slab, SLAB), load(factors, period_at + slab, SLAB)
            pulled = splat(0, SLAB)
            if slab == 0:
                scaled = left * timing
                for cell in range(len(other)):
                    right = load(rights, other[cell] * width, SLAB)
                    errors[cell] = error = total(scaled * right) - known[cell]
                    squares += np.float64(error) ** 2
                    pulled += splat(error, SLAB) * right
            else:
                for cell in range(len(other)):
                    right = load(rights, other[cell] * width + slab, SLAB)
                    pulled += splat(errors[cell], SLAB) * right
            at = own * width + slab
            store(gradient, at, load(gradient, at, SLAB) + pulled * timing)
            if counted:
                at = period * width + slab
                store(gradient, at, load(gradient, at, SLAB) + pulled * left)
    return squares if counted else 0.0
