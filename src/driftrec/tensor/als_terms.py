"""One tensor of alternating least squares: its known cells from each side, and its own factors.

A member of a team solves its own users, and a range of the columns, whose cells are dealt to it.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, runs
from driftrec.kernels.executor import Executor
from driftrec.kernels.grouping import grouped, picked, tallies
from driftrec.kernels.team import Guests, Team
from driftrec.kernels.vectors import zeros
from driftrec.tensor.als_rows import MOST_CELLS, Side
from driftrec.tensor.cells import Cells
from driftrec.tensor.moments import summed

USER, COLUMN, PERIOD = range(3)


class _Rows(NamedTuple):
    """Cells by their row in one factor, with their rows in the other two: users first."""

    starts: Longs
    left: Codes
    right: Codes
    weights: Floats


class Term:
    """`cells` are this member's users', and their values are confidences."""

    def __init__(self, cells: Cells, weight: float, width: int, executor: Executor) -> None:
        team, (users, columns, periods) = executor.team, cells.shape
        self.weight, weights = weight, (weight * cells.value).astype(np.float32, copy=False)
        self.confidence = summed(
            lambda span: np.bincount(cells.period[span], weights[span], periods),
            len(cells),
            executor,
        )
        user = (
            cells.user + np.int32(first)
            if (first := team.borders(users)[team.member])
            else cells.user
        )
        borders = team.even_borders(tallies(cells.item, columns) + 4)
        first, self.own_columns = int(borders[team.member]), int(np.diff(borders)[team.member])

        by_period = _period_sample(cells, user, weights, team)
        column, *others = team.deal(borders, cells.item, user, cells.period, weights)
        starts, order = grouped(column - first if first else column, self.own_columns)
        by_column = _Rows(starts, *executor.map(lambda values: picked(values, order), others))
        self.guests = Guests(team, self.own_columns, cells.item, by_period.right)
        starts = np.searchsorted(cells.user, np.arange(users + 1, dtype=np.int32))
        self._rows = [
            _Rows(starts, self.guests.places(cells.item), cells.period, weights),
            by_column,
            by_period._replace(right=self.guests.places(by_period.right)),
        ]
        self.columns, self.periods = zeros(self.guests.size, width), zeros(periods, width)
        self.periods[:] = 1

    @property
    def users_read(self) -> list[Codes]:
        """The numbers of the users that its columns and periods need."""
        return [self._rows[mode].left for mode in (COLUMN, PERIOD)]

    def seat(self, users: Guests) -> None:
        """Turn those numbers into rows of this member's table of users."""
        for mode in (COLUMN, PERIOD):
            self._rows[mode] = self._rows[mode]._replace(left=users.places(self._rows[mode].left))

    def side(self, mode: int, users: Floats, decay: Floats) -> Side:
        factors, strides = (users, self.columns, self.periods), (decay.shape[1], 0, 1)
        left, right = (other for other in range(3) if other != mode)
        places = (strides[mode], strides[left], strides[right])
        return Side(*self._rows[mode], factors[left], factors[right], decay.ravel(), *places)

    def zeros_gram(self, left: Floats, right: Floats, periods: int) -> Floats:
        """The weak zeros as one factor sees them, from the Gram matrices of the other two."""
        return left * right * np.float32(self.weight / periods)


def _period_sample(cells: Cells, user: Codes, weights: Floats, team: Team) -> _Rows:
    """The even sample of each period's cells that it is solved from. Every member gets it all."""
    starts, order = grouped(cells.period, cells.shape[PERIOD])
    counts = np.array(team.gather(np.diff(starts)))
    stride = counts.sum(axis=0) // MOST_CELLS + 1
    skipped = -counts[: team.member].sum(axis=0) % stride
    sizes = -((skipped - counts[team.member]) // stride)
    steps = runs(np.zeros_like(sizes), sizes) * np.repeat(stride, sizes)
    chosen = order[np.repeat(starts[:-1] + skipped, sizes) + steps]
    weights = weights[chosen] * np.repeat(stride.astype(np.float32), sizes)
    starts, order = grouped(team.joined(cells.period[chosen]), len(stride))
    sample = (user[chosen], cells.item[chosen], weights)
    return _Rows(starts, *(team.joined(values)[order] for values in sample))
