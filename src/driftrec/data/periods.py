"""Calendar periods, counted back from the end of a log so that the last is never a stub."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from driftrec.data.clock import Clock, Duration
from driftrec.kernels.arrays import Array, Codes, Longs, Ticks
from driftrec.kernels.team import ALONE, Team

_LENGTHS = [Duration.parse(text) for text in ("1y", "6mo", "3mo", "1mo", "1w", "1d", "1h", "1min")]
_FEWEST_PERIODS = 4


@dataclass(frozen=True)
class Periods:
    """A grid of periods. A period's age is 0 for the one that ends just before `end`."""

    clock: Clock
    length: Duration
    end: int

    @classmethod
    def covering(cls, clock: Clock, first: int, last: int, length: str | None = None) -> Self:
        """Periods that end with `last`.

        By default they are the longest of which about four fit or, for period numbers, a twelfth of
        the span.
        """
        last = int(last)
        if length is not None:
            return cls(clock, Duration.parse(length), last + 1)
        if clock is Clock.PERIODS:
            return cls(clock, Duration(max(1, (last - first + 1) // 12), ""), last + 1)
        longest = (last - first) / (_FEWEST_PERIODS - 0.5)
        fitting = (length for length in _LENGTHS if length.ticks(clock) <= longest)
        return cls(clock, next(fitting, Duration(1, "s")), last + 1)

    def ages(self, times: Ticks) -> Longs:
        """How many periods before the last one each time lies."""
        ages = (self.end - 1 - times) // self.length.ticks(self.clock)
        if not self.length.months or not len(times):
            return ages
        # Months differ in length, so a true age can be one off the age by their mean length.
        candidates = np.arange(ages.max() + 1, ages.min() - 2, -1)
        return candidates[np.searchsorted(self.starts(candidates), times, side="right") - 1]

    def starts(self, ages: Array) -> Ticks:
        """The first tick of the periods of these ages."""
        back = np.asarray(ages, np.int64) + 1
        if not self.length.months:
            return self.end - back * self.length.ticks(self.clock)
        steps = pl.Series(-back * self.length.months).cast(pl.String) + "mo"
        ends = self.clock.series(np.full(len(back), self.end))
        return ends.dt.offset_by(steps).cast(pl.Int64).to_numpy()

    def occupied(self, times: Ticks, team: Team = ALONE) -> tuple[Codes, Longs]:
        """Number the periods that hold events, oldest first: each time's number, each one's age.

        Empty periods get no number, so a long gap costs nothing.
        """
        ages = self.ages(times)
        distinct = np.unique(team.joined(pl.Series(ages).unique().to_numpy()))
        numbers = len(distinct) - 1 - np.searchsorted(distinct, ages)
        return numbers.astype(np.int32), distinct[::-1].copy()
