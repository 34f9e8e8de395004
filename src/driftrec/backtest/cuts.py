"""Global cuts in time, and what each user went on to have after one."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftrec.data.clock import DAY, HOUR, SECOND, Clock, Duration
from driftrec.data.periods import Periods
from driftrec.kernels.arrays import Array, Codes, Longs, Mask, Ticks

_LEAST_PAST = 0.1  # of the events: a model that has seen less says little about the whole log
_UNITS = {"d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND}


class Window(NamedTuple):
    """Models learn from the events before `cut`, and are tested on those from it up to `end`."""

    cut: int
    end: int

    def rows(self, times: Ticks) -> tuple[slice, slice]:
        """The past and the test, among times in order. An event exactly at the cut is a test."""
        cut, end = np.searchsorted(times, self).tolist()
        return slice(cut), slice(cut, end)


def rounded(clock: Clock, ticks: int) -> Duration:
    """A length of time in whole days, or else in the largest unit that suits it.

    >>> print(rounded(Clock.INSTANTS, 30 * DAY + 5 * HOUR), rounded(Clock.INSTANTS, 36 * HOUR))
    30d 36h
    """
    if clock is Clock.PERIODS:
        return Duration(ticks, "")
    suiting = (unit for unit, size in _UNITS.items() if ticks >= 4 * size or ticks % size == 0)
    unit = next(suiting, "s")
    return Duration(max(1, round(ticks / _UNITS[unit])), unit)


def tidy_periods(clock: Clock, last: int, length: Duration) -> Periods:
    """Periods up to the end of the day of `last`, or of its hour if they are that short."""
    step = DAY if length.months else _UNITS.get(rounded(clock, length.ticks(clock)).unit, 1)
    return Periods(clock, length, (last // step + 1) * step)


def last_windows(clock: Clock, times: Ticks, horizon: Duration, count: int) -> list[Window]:
    """At most `count` windows, oldest first, counted back from the last of these ordered times.

    A window without events is passed over, and so is one with too little before it.
    """
    periods = tidy_periods(clock, int(times[-1]), horizon)
    windows: list[Window] = []
    before = len(times)
    while len(windows) < count:
        age = periods.ages(times[before - 1 : before])[0]
        window = Window(*periods.starts(np.array([age, age - 1])).tolist())
        before = window.rows(times)[0].stop
        if not before or (windows and before < _LEAST_PAST * len(times)):
            break
        windows.append(window)
    return windows[::-1]


def window_from(clock: Clock, cut: int, horizon: Duration) -> Window:
    """The window that starts at this tick."""
    return Window(cut, int(Periods(clock, horizon, cut).starts(np.array([-2]))[0]))


@dataclass(frozen=True)
class Truth:
    """The distinct (user, item) pairs to predict, in order of user and then item."""

    users: Codes
    """The distinct users. Lists and metrics have a row for each."""
    row: Longs
    item: Codes
    repeated: Mask
    """Whether the user had the item before the cut."""

    @classmethod
    def of(cls, past: tuple[Codes, Codes], test: tuple[Codes, Codes], *, repeats: bool) -> Self:
        """From the users and items of two sets of events. Without `repeats`, only new pairs."""
        pairs = tallied(packed(*test))[0]
        repeated = among(pairs, np.sort(packed(*past)))
        if not repeats:
            pairs, repeated = pairs[~repeated], repeated[~repeated]
        users, sizes = tallied(pairs >> 32)
        row = np.repeat(np.arange(len(users)), sizes)
        return cls(users.astype(np.int32), row, pairs.astype(np.int32), repeated)

    def sizes(self, pairs: Mask | slice = slice(None)) -> Longs:
        """How many items each row has, among some of the pairs."""
        return np.bincount(self.row[pairs], minlength=len(self.users))

    def hits(self, lists: Codes) -> Mask:
        """Which places of these lists, a row for each user and padded with -1, are right."""
        return among(packed(np.arange(len(lists))[:, None], lists), packed(self.row, self.item))

    def pairs_at(self, lists: Codes, hits: Mask) -> Longs:
        """Which pair each of the hits is, row by row."""
        return np.searchsorted(packed(self.row, self.item), packed(hits.nonzero()[0], lists[hits]))


def tallied(values: Longs) -> tuple[Longs, Longs]:
    """The distinct values in order, and how often each occurs. It sorts `values` in place."""
    values.sort()
    starts = np.flatnonzero(np.r_[len(values) > 0, values[1:] != values[:-1]])
    return values[starts], np.diff(starts, append=len(values))


def packed(high: Array, low: Array) -> Longs:
    """Two codes as one number that sorts by the first. With a second of -1 it is -1."""
    pairs: Longs = (high.astype(np.int64) << 32) | low
    return pairs


def among(values: Longs, ordered: Longs) -> Mask:
    """`np.isin`, many times quicker because the second array is sorted."""
    if not len(ordered):
        return np.zeros(values.shape, bool)
    found: Mask = ordered.take(np.searchsorted(ordered, values), mode="clip") == values
    return found
