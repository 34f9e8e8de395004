"""Turns a member's listed cells into the sides from which they are visited, and deals them out.

Whatever the team, a fibre ends with the same cells in the same order, on the member that holds its
left row.
"""

from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs, offsets
from driftrec.kernels.executor import Executor
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.team import Team
from driftrec.tensor.cells import run_starts
from driftrec.tensor.layout import Split, block_count
from driftrec.tensor.pieces import Modes
from driftrec.tensor.sparse import CELL_COST, FIBRE_COST, Fibres

_ROWS_IN_CACHE, _FAR_CELL_COST = 50_000, 4.0
_CELLS_FOR_A_SHARE = 20  # scattering pays if a block has this many cells for each row it must sum
_NO_FIBRES = Fibres(*(np.empty(0, kind) for kind in ("i4", "i4", "i8", "i4", "f4")))


class Side(NamedTuple):
    """Cells in order of left row and period. Rows have their numbers in the whole team."""

    modes: Modes
    fibres: Fibres
    counted: bool
    scatters: bool

    def costs(self, team: Team, heights: list[int]) -> Doubles:
        """The nanoseconds that this member's even part of the left rows costs the whole team."""
        height, periods = heights[self.modes.left], heights[self.modes.period]
        own = np.bincount(self.fibres.left, self.fibres.sizes, height).astype(np.int32)
        cells = np.sum(team.exchange(np.array_split(own, team.size)), axis=0)
        # A fibre may still lie in parts on several members, so their number is a guess.
        visit = CELL_COST if heights[self.modes.right] < _ROWS_IN_CACHE else _FAR_CELL_COST
        costs: Doubles = visit * cells + FIBRE_COST * periods * cells / (periods + cells)
        return costs

    def dealt(self, split: Split) -> Self:
        """The fibres of this member's left rows."""
        return self._replace(fibres=merged(split.team.exchange(self.fibres.cut(split.borders))))


def sides(
    blocks: list[Fibres],
    modes: Modes,
    heights: list[int],
    executor: Executor,
    first: int,
    symmetric: bool = False,
) -> list[Side]:
    """The sides of a tensor whose left rows count from this member's `first` user."""
    size = executor.team.sum(sum(len(block.values) for block in blocks))
    if not size:
        return []
    fibres = merged(blocks)
    fibres = fibres._replace(left=fibres.left + first)
    users, others = heights[modes.left], heights[modes.right]
    short = min(users, others) * block_count(CELL_COST * size) * _CELLS_FOR_A_SHARE < size
    direct = Side(modes, fibres, users >= others, short)
    if short and direct.counted:
        return [direct]
    turned = fibres if symmetric else _transposed(fibres, others, heights[modes.period])
    mirrored = Side(modes.swapped(), turned, not direct.counted, short)
    return [mirrored] if short else [direct, mirrored]


def merged(blocks: list[Fibres]) -> Fibres:
    """The blocks in order of left row and period. Parts of one fibre join in order of block."""
    blocks = [block for block in blocks if len(block.left)] or [_NO_FIBRES]
    columns: list[tuple[Array, ...]] = [*blocks]
    left, period, sizes = (np.concatenate([block[at] for block in columns]) for at in range(3))
    keys = left.astype(np.int64) << 32 | period
    if len(blocks) == 1 and (keys[1:] > keys[:-1]).all():
        return Fibres(*(np.require(column, requirements="W") for column in columns[0]))
    order = np.argsort(keys, kind="stable")
    starts, runs, targets = offsets(sizes[order]), run_starts(keys[order]), np.empty_like(sizes)
    targets[order] = starts[:-1]
    right, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for block in columns:
        counts, rights, known = (np.require(column, requirements="W") for column in block[2:])
        _place(counts, rights, known, targets, right, values)
        targets = targets[len(counts) :]
    heads = order[runs[:-1]]
    return Fibres(left[heads], period[heads], np.diff(starts[runs]), right, values)


def _transposed(fibres: Fibres, height: int, periods: int) -> Fibres:
    """The same cells from the right factor's side, by a counting sort."""
    order, starts = grouped(fibres.period, periods)[1], offsets(fibres.sizes)
    cells = (order, fibres.left, fibres.period, starts, fibres.right, fibres.values)
    cursors = np.zeros((height, 3), np.int64)
    _turn(*cells, cursors, _NO_FIBRES)
    counts = cursors[:, 0].copy(), cursors[:, 1].copy()
    cursors[:] = np.column_stack([*(offsets(count)[:-1] for count in counts), np.zeros(height)])
    left = np.repeat(np.arange(height, dtype=np.int32), counts[1])
    room = np.empty_like(fibres.right), np.empty_like(fibres.values)
    turned = Fibres(left, np.empty_like(left), np.empty(len(left), np.int64), *room)
    _turn(*cells, cursors, turned)
    return turned._replace(sizes=np.diff(turned.sizes, append=starts[-1]))


@lean_kernel
def _place(
    sizes: Longs, rights: Codes, known: Floats, targets: Longs, right: Codes, values: Floats
) -> None:
    source = 0
    for fibre in range(len(sizes)):
        for at in range(targets[fibre], targets[fibre] + sizes[fibre]):
            right[at], values[at] = rights[source], known[source]
            source += 1


@lean_kernel
def _turn(
    order: Codes,
    left: Codes,
    period: Codes,
    starts: Longs,
    right: Codes,
    values: Floats,
    cursors: Longs,
    turned: Fibres,
) -> None:
    """Move each right row's cursors: its next cell, its next fibre, and its next period.

    If `turned` has room, it takes the cells, and each fibre's start in place of its size.
    """
    filling = len(turned.values) > 0
    for fibre in order:
        for cell in range(starts[fibre], starts[fibre + 1]):
            row = right[cell]
            at, run = cursors[row, 0], cursors[row, 1]
            new = cursors[row, 2] <= period[fibre]
            cursors[row, 0], cursors[row, 1], cursors[row, 2] = at + 1, run + new, period[fibre] + 1
            if filling:
                turned.right[at], turned.values[at] = left[fibre], values[cell]
                if new:
                    turned.period[run], turned.sizes[run] = period[fibre], at
