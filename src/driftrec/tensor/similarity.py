"""Z: how alike two users are in each period (equations 9 and 10).

It is the cosine of their counts over the items that they share, times min(shared / ω, 1). A pair
that shares nothing is unknown, and so is the diagonal.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Array, Codes, Longs, offsets
from driftrec.kernels.executor import Executor, balanced_spans, spans
from driftrec.kernels.memory import require_memory
from driftrec.progress import progress
from driftrec.tensor.cells import Cells, run_starts
from driftrec.tensor.dense import ENTRY_COST, Band, band_spans, empty_bands, tile_bytes
from driftrec.tensor.overlap import Incidence, fill_band, list_partners
from driftrec.tensor.sparse import CELL_COST, Fibres, fibre_blocks

_SMALLEST_SHARE = 1e-15  # of a user's largest count; its square must not vanish in float32
_NONE = np.empty(0, np.int32)
_NO_FIBRES = Fibres(_NONE, _NONE, _NONE.astype(np.int64), _NONE, _NONE.astype(np.float32))
_SAMPLE = 32
_ROWS_IN_A_BLOCK = 128
_WORK_IN_A_BLOCK = 1 << 19
_PIECE_COST = 30_000.0
_BYTES_IN_AN_EXACT_CELL = 10
_BYTES_IN_A_CAPPED_CELL = 100  # at the peak, while the list is transposed for the objective


@dataclass(frozen=True, eq=False)
class Similarities:
    """The known cells of Z. Well-filled periods are held in tiles, and the others are listed."""

    listed: list[Fibres]
    bands: list[Band]
    size: int
    """How many cells are known in all."""
    shape: tuple[int, int, int]
    symmetric: bool

    def listed_cells(self, ages: Longs | None = None) -> Cells:
        user, period, sizes, partner, value = Fibres.joined([_NO_FIBRES, *self.listed])
        user, period = np.repeat(user, sizes), np.repeat(period, sizes)
        return Cells.summed(user, partner, period, value, self.shape, ages)

    def transposed(self) -> list[Fibres]:
        """The listed cells from the partners' side."""
        return self.listed if self.symmetric else fibre_blocks(self.listed_cells().transposed())


def similarities(
    cells: Cells,
    omega: float,
    executor: Executor,
    neighbours: int | None = None,
    *,
    rank: int = 1,
    piece_cost: float = _PIECE_COST,
) -> Similarities:
    """Z of these counts: exact, or with only each user's nearest `neighbours` in each period.

    Of equally near users, those who share more items come first. A period is tiled if that saves
    more than `piece_cost` nanoseconds an evaluation. Before anything is built, a Z is refused if
    it would not fit in memory with an objective of this `rank`.
    """
    periods = list(_periods(cells))
    if neighbours is None:
        known = executor.map(_Period.estimate_known, periods)
    else:
        known = [float(np.minimum(period.bounds, neighbours).sum()) for period in periods]
    tiled = [
        neighbours is None and 2 * CELL_COST * count > ENTRY_COST * period.area + piece_cost
        for period, count in zip(periods, known, strict=True)
    ]
    cell_bytes = _BYTES_IN_AN_EXACT_CELL if neighbours is None else _BYTES_IN_A_CAPPED_CELL
    needed = sum(
        tile_bytes(rank) * period.stored if in_tiles else cell_bytes * count
        for period, count, in_tiles in zip(periods, known, tiled, strict=True)
    )
    if neighbours is None:
        remedy = "Keep only each user's nearest neighbours, for example with neighbours=50."
        require_memory(needed, "The exact similarity tensor", remedy)
    else:
        require_memory(needed, "The similarity tensor", "Lower the setting neighbours.")

    bands: list[Band] = []
    fills: list[partial[int]] = []
    listings: list[partial[Fibres]] = []
    for period, in_tiles in zip(periods, tiled, strict=True):
        if in_tiles:
            bands += (new := empty_bands(period.number, period.users))
            fills += period.fills(new, omega)
        else:
            listings += period.listings(omega, neighbours)
    with progress("Building the similarity tensor", len(fills) + len(listings)) as advance:

        def run(job: partial[Any]) -> Any:
            result = job()
            advance("comparing users")
            return result

        filled, listed = executor.map(run, fills), executor.map(run, listings)
    size = sum(filled) + sum(len(fibres.values) for fibres in listed)
    shape = (cells.shape[0], cells.shape[0], cells.shape[2])
    return Similarities(listed, bands, size, shape, symmetric=neighbours is None)


def nearest_similarities(cells: Cells, omega: float, neighbours: int, executor: Executor) -> Cells:
    """Z with each user's nearest neighbours in each period, who take the place of the items."""
    return similarities(cells, omega, executor, neighbours).listed_cells(cells.ages)


class _Period:
    """The users who are active in one period, and who had what."""

    def __init__(self, number: int, users: Codes, counts: csr_array) -> None:
        if counts.shape[1] > counts.nnz:  # the cost of a period must not grow with the catalogue
            present, columns = np.unique(counts.indices, return_inverse=True)
            counts = csr_array((counts.data, columns, counts.indptr), (len(users), len(present)))
        self.number, self.users = number, users
        self.incidence = Incidence.of(counts)
        meetings = np.diff(self.incidence.item_starts)[counts.indices] - 1
        self.work = np.add.reduceat(meetings, counts.indptr[:-1])
        self.bounds: Longs = np.minimum(self.work, len(users) - 1)
        """The most partners that each user can have."""
        rows = band_spans(len(users))
        self.area = rows[-1][1] ** 2
        self.stored = sum((stop - first) * (rows[-1][1] - first) for first, stop in rows)

    def estimate_known(self) -> float:
        """The known cells, from how near to their bounds a sample of users comes."""
        if not self.bounds.any():
            return 0.0
        places = ((np.arange(_SAMPLE) + 0.5) * self.bounds.sum() / _SAMPLE).astype(np.int64)
        rows = np.searchsorted(np.cumsum(self.bounds), places, side="right")
        sizes = self._partners(rows, 1.0, None)[0]
        return float(self.bounds.sum() * np.mean(sizes / self.bounds[rows]))

    def fills(self, bands: list[Band], omega: float) -> Iterator[partial[int]]:
        """Jobs that each fill some rows of a band, and count the cells that these stand for."""
        for band, (first, stop) in zip(bands, band_spans(len(self.users)), strict=True):
            for rows in spans(min(stop, len(self.users)) - first, _ROWS_IN_A_BLOCK):
                yield partial(fill_band, self.incidence, float(omega), first, *rows, band.tiles)

    def listings(self, omega: float, neighbours: int | None) -> Iterator[partial[Fibres]]:
        """Jobs that each list the cells of some users who have any."""
        sociable = np.flatnonzero(self.bounds)

        def job(rows: Longs) -> Fibres:
            sizes, partners, values = self._partners(rows, omega, neighbours)
            period = np.full(len(rows), self.number, np.int32)
            return Fibres(self.users[rows], period, sizes, self.users[partners], values)

        work = offsets(self.work[sociable])
        enough = max(_WORK_IN_A_BLOCK, 64 * len(self.users))  # to pay for a job's scratch space
        for first, stop in balanced_spans(work, work[-1] // enough + 1):
            yield partial(job, sociable[first:stop])

    def _partners(self, rows: Longs, omega: float, neighbours: int | None) -> tuple[Array, ...]:
        sizes = np.minimum(self.bounds[rows], neighbours or len(self.users))
        partners, values = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.float32)
        list_partners(self.incidence, float(omega), bool(neighbours), rows, sizes, partners, values)
        return sizes, partners[: sizes.sum()], values[: sizes.sum()].copy()


def _periods(cells: Cells) -> Iterator[_Period]:
    starts = cells.fibres()
    heads = starts[:-1]
    # The cosine ignores a user's scale, so dividing by it keeps every sum within float32.
    shares = cells.value / np.repeat(np.maximum.reduceat(cells.value, heads), np.diff(starts))
    values = np.fmax(shares, _SMALLEST_SHARE).astype(np.float32)
    fibres = csr_array((values, cells.item, starts), (len(heads), cells.shape[1]))
    order = np.argsort(cells.period[heads], kind="stable")
    borders = run_starts(cells.period[heads[order]])
    for rows in np.split(order, borders[1:-1]):
        if len(rows) > 1:
            yield _Period(int(cells.period[heads[rows[0]]]), cells.user[heads[rows]], fibres[rows])
