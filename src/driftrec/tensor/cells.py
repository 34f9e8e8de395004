"""X: how often each user had each item in each period, as a list of the cells that are known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from driftrec.data.log import EventLog
from driftrec.data.periods import Periods
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs


@dataclass(frozen=True, eq=False)
class Cells:
    """The known cells of a users × items × periods tensor, in order of user, period and item.

    Only periods that hold events have a number, oldest first. `ages` says how many periods of the
    calendar each lies before the last of them, so it ends with 0.
    """

    user: Codes
    item: Codes
    period: Codes
    value: Doubles
    shape: tuple[int, int, int]
    ages: Longs

    @classmethod
    def of(cls, log: EventLog, periods: Periods) -> Self:
        """The events of a log, each as often as its count says. Every known user has a row."""
        period, ages = periods.occupied(log.time, log.team)
        shape = (len(log.users), len(log.items), len(ages))
        return cls.summed(log.user, log.item, period, log.count, shape, ages - ages[-1:])

    @classmethod
    def summed(
        cls,
        user: Array,
        item: Array,
        period: Array,
        value: Array | None,
        shape: tuple[int, int, int],
        ages: Longs | None = None,
    ) -> Self:
        """The sums of these values, or of ones, in each cell. By default no period is skipped."""
        users, items, periods = shape
        keys = user.astype(np.int64) * periods + period
        fibres = None
        if users * items * periods >= 2**63:  # number only the (user, period) pairs that occur
            fibres, keys = np.unique(keys, return_inverse=True)
        keys *= items
        keys += item
        if value is None:
            keys.sort()  # several times faster than finding the order
            starts = run_starts(keys)
            sums = np.subtract(starts[1:], starts[:-1], dtype=np.float64)
        else:
            order = np.argsort(keys)
            keys = keys[order]
            starts = run_starts(keys)
            sums = np.add.reduceat(value[order], starts[:-1], dtype=np.float64)
        keys = keys[starts[:-1]]
        del starts
        keys, item = _split(keys, items)
        keys, period = _split(keys if fibres is None else fibres[keys], periods)
        ages = np.arange(periods - 1, -1, -1) if ages is None else ages
        return cls(keys.astype(np.int32), item, period, sums, shape, ages)

    def __len__(self) -> int:
        return len(self.value)

    @property
    def age(self) -> Longs:
        """The age of each cell's period."""
        return self.ages[self.period]

    def fibres(self) -> Longs:
        """Where the cells of each (user, period) pair start, and where the last pair's end."""
        return run_starts(self.user.astype(np.int64) * self.shape[2] + self.period)

    def transposed(self) -> Self:
        """The same cells with users and items in each other's place."""
        users, items, periods = self.shape
        shape = (items, users, periods)
        return self.summed(self.item, self.user, self.period, self.value, shape, self.ages)

    def scaled(self, weights: Array) -> Self:
        """The same known cells, each multiplied by its weight."""
        return replace(self, value=self.value * weights)


def run_starts(keys: Array) -> Longs:
    """Where each run of equal keys starts, and where the last one ends."""
    borders = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=borders[1:-1])
    return np.flatnonzero(borders)


def _split(keys: Longs, base: int) -> tuple[Longs, Codes]:
    """`divmod`, through the division by a constant that NumPy vectorises."""
    high, low = keys // base, keys.astype(np.int32)
    low -= np.multiply(high, base, dtype=np.int32, casting="unsafe")  # both wrap alike
    return high, low
