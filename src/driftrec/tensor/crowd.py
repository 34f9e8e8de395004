"""The users who are active in one period, and who had what. Z is built from one crowd at a time.

Each member of a team sees the whole crowd, and compares only its own users with it.

Comparing takes a step for each pair of users and each item that they share. Where that is too much,
a user's nearest neighbours are sought among the most active users only, as many as a fixed number
of steps for each of the user's items will reach. A partner's cost grows with their items, but their
chance of sharing several grows faster. The similarities that are found are still exact.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Codes, Floats, Longs, offsets
from driftrec.kernels.executor import Executor, balanced_spans, spans
from driftrec.kernels.grouping import grouped
from driftrec.tensor.cells import Cells, run_starts
from driftrec.tensor.dense import Band, band_spans
from driftrec.tensor.overlap import Incidence, fill_band, list_partners
from driftrec.tensor.sparse import Fibres

_SMALLEST_SHARE = 1e-15  # of a user's largest count; its square must not vanish in float32
_CELLS_AT_A_MEETING = 1 << 21
_STEPS_IN_A_PERIOD = 1e9
_STEPS_FOR_A_CELL = 200
_SAMPLE = 32
_ROWS_IN_A_BLOCK = 128
_STEPS_IN_A_BLOCK = 1 << 19


class _Baskets(NamedTuple):
    """One member's part of a crowd."""

    users: Codes
    sizes: Codes
    items: Codes
    shares: Floats


class Crowd:
    """A *row* is a place in `users`, which holds numbers in the whole team."""

    def __init__(
        self, period: int, parts: list[_Baskets], member: int, first_user: int, cap: int | None
    ) -> None:
        self.period, self._first_user, self._cap = period, first_user, cap or 2**31
        self.users, sizes, items, shares = map(np.concatenate, zip(*parts, strict=True))
        self.own = np.arange(*offsets(np.array([len(p.users) for p in parts]))[member : member + 2])
        """This member's rows."""
        if items.max() > 16 * len(items):  # the cost must not grow with the catalogue
            items = np.unique(items, return_inverse=True)[1]
        starts = offsets(sizes).astype(scipy.sparse.get_index_dtype(maxval=len(items)))
        self._steps = np.add.reduceat(np.bincount(items)[items], starts[:-1]) - sizes
        self.bounds: Longs = np.minimum(self._steps, min(len(sizes) - 1, self._cap))
        """The most partners that each row can have."""
        self._parts, self._spare, order = np.ones(len(sizes)), 0, None
        steps = max(_STEPS_IN_A_PERIOD / len(items), _STEPS_FOR_A_CELL)
        if cap and self._steps.sum() > steps * len(items):
            self._parts = np.minimum(steps * sizes / self._steps.clip(1), 1)
            self._spare = cap + 1 + int(steps / 4)  # so that chance in a short list sets no limit
            order = grouped(sizes.max() - sizes, 0)[1]
        self._had = Incidence.of(scipy.sparse.csr_array((shares, items, starts)), order)

    def estimate_known(self) -> float:
        """The known cells of the exact Z, from how near to their bounds a sample of users comes."""
        if not self.bounds.any():
            return 0.0
        places = ((np.arange(_SAMPLE) + 0.5) * self.bounds.sum() / _SAMPLE).astype(np.int64)
        rows = np.searchsorted(np.cumsum(self.bounds), places, side="right")
        sizes = self._partners(rows, 1.0)[0]
        return float(self.bounds.sum() * np.mean(sizes / self.bounds[rows]))

    def fills(self, band: Band, omega: float) -> Iterator[partial[int]]:
        """Jobs that each fill some rows of a band, and count the cells that these stand for."""
        first = band_spans(len(self.users))[-1][1] - len(band.users)
        for rows in spans(min(band.height, len(self.users) - first), _ROWS_IN_A_BLOCK):
            yield partial(fill_band, self._had, float(omega), first, *rows, band.tiles)

    def listings(self, omega: float) -> Iterator[partial[Fibres]]:
        """Jobs that each list the cells of some of this member's users who have any."""

        def job(rows: Longs) -> Fibres:
            sizes, partners, values = self._partners(rows, omega)
            period = np.full(len(rows), self.period, np.int32)
            codes = self.users[rows] - np.int32(self._first_user)
            return Fibres(codes, period, sizes, self.users[partners], values.copy())

        sociable = self.own[self.bounds[self.own] > 0]
        steps = offsets((self._steps * self._parts)[sociable].astype(np.int64))
        enough = max(_STEPS_IN_A_BLOCK, 16 * len(self.users))  # to pay for a job's scratch space
        for first, stop in balanced_spans(steps, steps[-1] // enough + 1):
            yield partial(job, sociable[first:stop])

    def _partners(self, rows: Longs, omega: float) -> tuple[Longs, Codes, Floats]:
        sizes, search = self.bounds[rows], (rows, self._parts[rows], self._spare)
        partners, values = np.empty(sizes.sum(), np.int32), np.empty(sizes.sum(), np.float32)
        list_partners(self._had, float(omega), self._cap, *search, sizes, partners, values)
        return sizes, partners[: sizes.sum()], values[: sizes.sum()]


class Crowds:
    """The crowds of some counts, oldest first and a few at a time, so that memory holds few."""

    def __init__(self, cells: Cells, cap: int | None, executor: Executor) -> None:
        """Each user is to keep `cap` partners in a period, or all."""
        self._cells, self._cap, self._executor, team = cells, cap, executor, executor.team
        borders = team.borders(cells.shape[0])
        self._first_user, self.users = int(borders[team.member]), int(borders[-1])
        self._starts, self._order = grouped(cells.period, cells.shape[2])
        sizes = team.sum(np.diff(self._starts))
        periods = np.flatnonzero(sizes > 1)
        meetings = offsets(sizes[periods])[:-1] // _CELLS_AT_A_MEETING
        self._batches = np.split(periods, run_starts(meetings)[1:-1])
        self._last: list[Crowd] | None = None

    def __iter__(self) -> Iterator[list[Crowd]]:
        for periods in self._batches:
            if self._last is None or len(self._batches) > 1:
                self._last = None
                self._last = self._gather(periods.tolist())
            yield self._last

    def _gather(self, periods: list[int]) -> list[Crowd]:
        executor, team = self._executor, self._executor.team
        gathered = zip(periods, *team.gather(executor.map(self._baskets, periods)), strict=True)
        same = (team.member, self._first_user, self._cap)
        return executor.map(lambda crowd: Crowd(crowd[0], list(crowd[1:]), *same), gathered)

    def _baskets(self, period: int) -> _Baskets:
        cells, chosen = self._cells, self._order[slice(*self._starts[period : period + 2])]
        users, counts = cells.user.take(chosen), cells.value.take(chosen)
        starts = run_starts(users)
        heads, sizes = starts[:-1], np.diff(starts).astype(np.int32)
        # The cosine ignores a user's scale, so dividing by it keeps every sum within float32.
        shares = counts / np.repeat(np.maximum.reduceat(counts, heads), sizes)
        shares = np.fmax(shares, _SMALLEST_SHARE).astype(np.float32)
        users = users[heads] + np.int32(self._first_user)
        return _Baskets(users, sizes, cells.item.take(chosen), shares)
