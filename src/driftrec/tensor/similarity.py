"""Z: how alike two users are in each period (equations 9 and 10).

It is the cosine of their counts over the items that they share, times min(shared / ω, 1). A pair
that shares nothing is unknown, and so is the diagonal.

A member of a team gets the cells of its own users, by their codes. Their partners go by their
numbers in the whole team. No cell depends on the size of the team.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, get_index_dtype, vstack

from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs, offsets
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.memory import require_memory
from driftrec.kernels.team import Team
from driftrec.progress import progress
from driftrec.tensor.cells import Cells
from driftrec.tensor.crowd import Crowd, Crowds
from driftrec.tensor.dense import ENTRY_COST, Band, band_spans, empty_bands, tile_bytes
from driftrec.tensor.sparse import CELL_COST, Fibres

_NONE = np.empty(0, np.int32)
_NO_FIBRES = Fibres(_NONE, _NONE, _NONE.astype(np.int64), _NONE, _NONE.astype(np.float32))
_PIECE_COST = 30_000.0
_CELLS_IN_A_BLOCK = 1 << 17
_BYTES_IN_AN_EXACT_CELL = 10
_BYTES_IN_A_CAPPED_CELL = 24  # 8 from each side, and a copy while its period is transposed


@dataclass(frozen=True, eq=False)
class Similarities:
    """The known cells of Z. Well-filled periods are held in tiles, and the others are listed."""

    listed: list[Fibres]
    mirrored: list[Fibres]
    bands: list[Band]
    """This member's share of them. Their users go by their numbers in the whole team."""
    size: int
    """How many cells are known in the whole team."""
    shape: tuple[int, int, int]

    @property
    def symmetric(self) -> bool:
        return self.mirrored is self.listed

    def listed_cells(self) -> Cells:
        user, period, sizes, partner, value = Fibres.joined([_NO_FIBRES, *self.listed])
        user, period = np.repeat(user, sizes), np.repeat(period, sizes)
        return Cells.summed(user, partner, period, value, self.shape)

    def transposed(self) -> list[Fibres]:
        """The listed cells in which this member's users are the partners, from their side."""
        return self.mirrored


def similarities(
    cells: Cells,
    omega: float,
    executor: Executor,
    neighbours: int | None = None,
    *,
    rank: int = 1,
    piece_cost: float = _PIECE_COST,
    foresee: Callable[[float, float], object] | None = None,
) -> Similarities:
    """Z of these counts: exact, or with only each user's nearest `neighbours` in each period.

    Of equally near users, those who share more items come first. `crowd` says how they are sought
    in a large period. A period is tiled if that saves
    more than `piece_cost` nanoseconds an evaluation. Before anything is built, a Z is refused if
    it would not fit in memory with an objective of this `rank`. Before that, `foresee` is told
    about how many cells will be listed and how many entries tiled, and may refuse too.
    """
    crowds, team = Crowds(cells, neighbours, executor), executor.team
    plan = partial(_plan, neighbours=neighbours, piece_cost=piece_cost)
    plans = [planned for batch in crowds for planned in executor.map(plan, batch)]
    tiled = {planned.period for planned in plans if planned.entries}
    known, entries = sum(p.cells for p in plans), sum(p.entries for p in plans) / team.size
    if foresee:
        foresee(known, entries)
    if neighbours is None:
        needed = _BYTES_IN_AN_EXACT_CELL * known + tile_bytes(rank) * entries
        remedy = "Keep only each user's nearest neighbours, for example with neighbours=50."
        require_memory(needed, "The exact similarity tensor", remedy)
    else:
        needed = _BYTES_IN_A_CAPPED_CELL * known
        require_memory(needed, "The similarity tensor", "Lower the setting neighbours.")

    listed: list[Fibres] = []
    mirrored = listed if neighbours is None else []
    bands: list[Band] = []
    size, loads = 0, np.zeros(team.size)
    with progress("Building the similarity tensor") as advance:

        def run(job: partial[Any]) -> Any:
            result = job()
            advance("comparing users")
            return result

        for batch in crowds:
            fills: list[partial[int]] = []
            listings: list[partial[Fibres]] = []
            for crowd in batch:
                if crowd.period in tiled:
                    bands += (dealt := _dealt_bands(crowd, loads, team))
                    fills += (job for band in dealt for job in crowd.fills(band, omega))
                elif neighbours is None:
                    listings += crowd.listings(omega)
                else:
                    jobs = crowd.listings(omega)
                    fibres = Fibres.joined([_NO_FIBRES, *executor.map(run, jobs)])
                    listed += _blocks(fibres)
                    mirrored += _blocks(_mirrored(fibres, crowd, team))
            size += sum(executor.map(run, fills))
            listed += executor.map(run, listings)
    size = team.sum(size + sum(len(fibres.values) for fibres in listed))
    return Similarities(
        listed, mirrored, bands, size, (cells.shape[0], crowds.users, cells.shape[2])
    )


def nearest_similarities(cells: Cells, omega: float, neighbours: int, executor: Executor) -> Cells:
    """Z with each user's few nearest neighbours in each period, who take the place of the items."""
    crowds = Crowds(cells, neighbours, executor)
    blocks: list[Fibres] = []
    for batch in crowds:
        jobs = [job for crowd in batch for job in crowd.listings(omega)]
        blocks += executor.map(operator.call, jobs)
    users, _, periods = cells.shape
    sizes = np.zeros(users, np.int64)
    for block in blocks:
        sizes[block.left] += block.sizes
    cursors = offsets(sizes)
    partner, period = np.empty(cursors[-1], np.int32), np.empty(cursors[-1], np.int32)
    value = np.empty(cursors[-1], np.float32)

    def merge(users: tuple[int, int]) -> None:
        for block in blocks:
            _append(block, *users, cursors, partner, period, value)

    executor.map(merge, balanced_spans(cursors, 8))
    blocks.clear()
    user = np.repeat(np.arange(users, dtype=np.int32), sizes)
    return Cells(user, partner, period, value, (users, crowds.users, periods), cells.ages)


class _Plan(NamedTuple):
    period: int
    cells: float
    """About how many this member will list."""
    entries: int
    """How many the whole team will hold in tiles."""


def _plan(crowd: Crowd, neighbours: int | None, piece_cost: float) -> _Plan:
    if neighbours is not None:
        return _Plan(crowd.period, float(crowd.bounds[crowd.own].sum()), 0)
    known, rows = crowd.estimate_known(), band_spans(len(crowd.users))
    side = rows[-1][1]
    if 2 * CELL_COST * known > ENTRY_COST * side**2 + piece_cost:
        return _Plan(crowd.period, 0, sum((stop - first) * (side - first) for first, stop in rows))
    return _Plan(crowd.period, known * len(crowd.own) / len(crowd.users), 0)


def _dealt_bands(crowd: Crowd, loads: Doubles, team: Team) -> list[Band]:
    """Give each band to the member with the least load so far, and return this member's."""
    own = []
    for band in empty_bands(crowd.period, crowd.users):  # zeros cost nothing until they are written
        member = loads.argmin()
        loads[member] += band.tiles.size
        own += [band] if member == team.member else []
    return own


def _mirrored(fibres: Fibres, crowd: Crowd, team: Team) -> Fibres:
    """The cells of a period in which this member's users are the partners, from everyone's own."""
    rows = np.zeros(crowd.users[-1] + 1, np.int32)
    rows[crowd.users] = np.arange(len(crowd.users))
    shape = (len(fibres.left), len(crowd.users))
    starts = offsets(fibres.sizes).astype(get_index_dtype(maxval=len(fibres.right)))
    by_partner = csr_array((fibres.values, rows[fibres.right], starts), shape).tocsc()
    listers = team.joined(fibres.left + np.int32(crowd.first_user))
    if team.size > 1:
        parts = team.exchange([by_partner[:, slice(*rows)] for rows in pairwise(crowd.borders)])
        by_partner = vstack(parts, "csc")
    sizes = np.diff(by_partner.indptr).astype(np.int64)
    chosen = np.flatnonzero(sizes)
    period = np.full(len(chosen), crowd.period, np.int32)
    right = listers[by_partner.indices]
    return Fibres(crowd.codes(crowd.own[chosen]), period, sizes[chosen], right, by_partner.data)


def _blocks(fibres: Fibres) -> list[Fibres]:
    """Views of these fibres, with like numbers of cells."""
    left, period, sizes, right, values = fibres
    starts, blocks = offsets(sizes), []
    for first, stop in balanced_spans(starts, starts[-1] // _CELLS_IN_A_BLOCK + 1):
        own, cells = slice(first, stop), slice(starts[first], starts[stop])
        blocks.append(Fibres(left[own], period[own], sizes[own], right[cells], values[cells]))
    return blocks


@lean_kernel
def _append(
    block: Fibres,
    first: int,
    stop: int,
    cursors: Longs,
    partner: Codes,
    period: Codes,
    value: Floats,
) -> None:
    """Put the fibres of users `first` to `stop` at their cursors, each in order of partner."""
    end = 0
    for fibre in range(len(block.left)):
        user, start, end = block.left[fibre], end, end + block.sizes[fibre]
        if first <= user < stop:
            for cell in range(start, end):
                at = cursors[user]
                for other in range(start, end):  # among so few, counting beats sorting
                    at += block.right[np.uint64(other)] < block.right[cell]
                partner[at], value[at] = block.right[cell], block.values[cell]
                period[at] = block.period[fibre]
            cursors[user] += end - start
