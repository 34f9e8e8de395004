"""Z: how alike two users are in each period (equations 9 and 10).

It is the cosine of their counts over the items that they share, times min(shared / ω, 1). A pair
that shares nothing is unknown, and so is the diagonal.

A member of a team gets the cells of its own users, by their codes. Their partners go by their
numbers in the whole team. No cell depends on the size of the team.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Doubles, offsets
from driftrec.kernels.executor import Executor
from driftrec.kernels.memory import require_memory
from driftrec.kernels.team import Team
from driftrec.progress import progress
from driftrec.tensor.cells import Cells
from driftrec.tensor.crowd import Crowd, Crowds
from driftrec.tensor.dense import ENTRY_COST, Band, band_spans, empty_bands, tile_bytes
from driftrec.tensor.sides import merged
from driftrec.tensor.sparse import CELL_COST, Fibres

_PIECE_COST = 30_000.0
_USERS_IN_A_MERGE = 4096  # so few that their cells stay in the cache
# At the peak, with the objective: alone, and in a team, which makes copies to deal them out.
_BYTES_IN_AN_EXACT_CELL, _BYTES_IN_A_CAPPED_CELL = (16, 24), (18, 36)
_BYTES_IN_A_FIBRE = 100


@dataclass(frozen=True, eq=False)
class Similarities:
    """The known cells of Z. Well-filled periods are held in tiles, and the others are listed."""

    listed: list[Fibres]
    bands: list[Band]
    """This member's share of them. Their users go by their numbers in the whole team."""
    size: int
    """How many cells are known in the whole team."""
    shape: tuple[int, int, int]
    symmetric: bool

    def listed_cells(self) -> Cells:
        user, period, sizes, partner, value = merged(self.listed)
        user, period = np.repeat(user, sizes), np.repeat(period, sizes)
        return Cells.summed(user, partner, period, value, self.shape)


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
    in a large period. A period is tiled if that saves more than `piece_cost` nanoseconds an
    evaluation. Before anything is built, `foresee` is told about how many cells will be listed and
    how many entries tiled, and a Z that would not fit with an objective of this `rank` is refused.
    """
    crowds, team = Crowds(cells, neighbours, executor), executor.team
    plan = partial(_plan, neighbours=neighbours, piece_cost=piece_cost)
    plans = [planned for batch in crowds for planned in executor.map(plan, batch)]
    tiled = {planned.period for planned in plans if planned.entries}
    known, entries = sum(p.cells for p in plans), sum(p.entries for p in plans) / team.size
    if foresee:
        foresee(known, entries)
    cell_bytes = (_BYTES_IN_A_CAPPED_CELL if neighbours else _BYTES_IN_AN_EXACT_CELL)[team.size > 1]
    needed = cell_bytes * known + tile_bytes(rank) * entries
    needed += _BYTES_IN_A_FIBRE * sum(planned.fibres for planned in plans)
    if neighbours is None:
        remedy = "Keep only each user's nearest neighbours, for example with neighbours=50."
        require_memory(needed, "The exact similarity tensor", remedy)
    else:
        require_memory(needed, "The similarity tensor", "Lower the setting neighbours.")

    listed: list[Fibres] = []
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
                else:
                    listings += crowd.listings(omega)
            size += sum(executor.map(run, fills))
            listed += executor.map(run, listings)
    size = team.sum(size + sum(len(fibres.values) for fibres in listed))
    shape = (cells.shape[0], crowds.users, cells.shape[2])
    # Merged here, the blocks are gone before the objective makes the partners' side.
    return Similarities([merged(listed)] if listed else [], bands, size, shape, neighbours is None)


def nearest_similarities(cells: Cells, omega: float, neighbours: int, executor: Executor) -> Cells:
    """Z with each user's nearest neighbours in each period, who take the place of the items."""
    crowds = Crowds(cells, neighbours, executor)
    borders = np.arange(0, cells.shape[0] + _USERS_IN_A_MERGE, _USERS_IN_A_MERGE)
    blocks: list[list[Fibres]] = []
    for batch in crowds:
        jobs = [job for crowd in batch for job in crowd.listings(omega)]
        blocks += executor.map(lambda job: job().cut(borders), jobs)
    groups = list(zip(*blocks, strict=True))
    starts = offsets(np.array([sum(len(part.values) for part in group) for group in groups], int))
    user, partner, period = (np.empty(starts[-1], np.int32) for _ in range(3))
    value = np.empty(starts[-1], np.float32)

    def merge(group: int) -> None:
        fibres, at = merged(list(groups[group])), slice(*starts[group : group + 2])
        shape = (len(fibres.left), crowds.users)
        rows = scipy.sparse.csr_array((fibres.values, fibres.right, offsets(fibres.sizes)), shape)
        rows.sort_indices()
        user[at], period[at] = fibres.left.repeat(fibres.sizes), fibres.period.repeat(fibres.sizes)
        partner[at], value[at] = rows.indices, rows.data

    executor.map(merge, range(len(groups)))
    shape = (cells.shape[0], crowds.users, cells.shape[2])
    return Cells(user, partner, period, value, shape, cells.ages)


class _Plan(NamedTuple):
    period: int
    cells: float
    """About how many this member will list."""
    fibres: int
    entries: int
    """How many the whole team will hold in tiles."""


def _plan(crowd: Crowd, neighbours: int | None, piece_cost: float) -> _Plan:
    if neighbours is not None:
        return _Plan(crowd.period, float(crowd.bounds[crowd.own].sum()), len(crowd.own), 0)
    known, rows = crowd.estimate_known(), band_spans(len(crowd.users))
    side = rows[-1][1]
    if 2 * CELL_COST * known > ENTRY_COST * side**2 + piece_cost:
        entries = sum((stop - first) * (side - first) for first, stop in rows)
        return _Plan(crowd.period, 0, 0, entries)
    return _Plan(crowd.period, known * len(crowd.own) / len(crowd.users), len(crowd.own), 0)


def _dealt_bands(crowd: Crowd, loads: Doubles, team: Team) -> list[Band]:
    """Give each band to the member with the least load so far, and return this member's."""
    own = []
    for band in empty_bands(crowd.period, crowd.users):  # zeros cost nothing until they are written
        member = loads.argmin()
        loads[member] += band.tiles.size
        own += [band] if member == team.member else []
    return own
