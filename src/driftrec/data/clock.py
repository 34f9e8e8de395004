"""A log's clock, and lengths of time on it."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import StrEnum
from numbers import Real
from typing import Self, TypeAlias

import numpy as np
import polars as pl

from driftrec.errors import InputError
from driftrec.kernels.arrays import Ticks

Moment: TypeAlias = datetime | date | np.datetime64 | str | int | float
"""A datetime, ISO text or Unix seconds; on a clock of periods, a period number."""

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
YEAR = 365 * DAY + DAY // 4
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
FIRST_TICK = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _TICK
LAST_TICK = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _TICK

_UNITS = {
    "s": ("second", SECOND),
    "min": ("minute", 60 * SECOND),
    "h": ("hour", HOUR),
    "d": ("day", DAY),
    "w": ("week", 7 * DAY),
    "mo": ("month", YEAR // 12),
    "y": ("year", YEAR),
}
_SPELLINGS = {
    spelling: unit for unit, (word, _) in _UNITS.items() for spelling in (unit, word, word + "s")
} | {"": "", "period": "", "periods": ""}


class Clock(StrEnum):
    """What a tick is: a microsecond since 1970 in UTC, or a period number."""

    INSTANTS = "instants"
    PERIODS = "periods"

    def tick(self, moment: Moment) -> int:
        """A moment on this clock. A time without a zone is read as UTC."""
        try:
            tick = _instant(moment) if self is Clock.INSTANTS else _whole(moment)
            if FIRST_TICK <= tick <= LAST_TICK:
                return tick
        except (ValueError, TypeError, OverflowError):
            pass
        wanted = "a date such as 2024-01-31T09:30, or Unix seconds"
        if self is Clock.PERIODS:
            wanted = "a whole number, because this log's times are period numbers"
        raise InputError(f"Cannot read the time {moment!r}. Give {wanted}.")

    def moment(self, tick: int) -> datetime | int:
        return _EPOCH + int(tick) * _TICK if self is Clock.INSTANTS else int(tick)

    def series(self, ticks: Ticks, name: str = "time") -> pl.Series:
        column = pl.Series(name, ticks)
        return column.cast(pl.Datetime("us", "UTC")) if self is Clock.INSTANTS else column

    def show(self, tick: int) -> str:
        """A moment as people write it."""
        moment = self.moment(tick)
        if isinstance(moment, int):
            return f"period {moment}"
        return moment.replace(tzinfo=None).isoformat(" ", "minutes").removesuffix(" 00:00")

    def show_length(self, ticks: float) -> str:
        """A length of time, rounded to the unit that people would use."""
        word, size = "period", 1
        if self is Clock.INSTANTS:
            units = [_UNITS[unit] for unit in ("y", "mo", "d", "h", "min")]
            fitting = (unit for unit in units if ticks >= (1 if unit[1] == DAY else 2) * unit[1])
            word, size = next(fitting, _UNITS["s"])
        amount = round(ticks / size)
        return f"{amount} {word}{'' if amount == 1 else 's'}"


@dataclass(frozen=True)
class Duration:
    """A length such as `30d` or `6mo`. A bare number counts periods."""

    amount: int
    unit: str

    @classmethod
    def parse(cls, text: str | int) -> Self:
        found = re.fullmatch(r"(\d{1,9}) *([a-z]*)", str(text).strip().lower())
        if found and found[2] in _SPELLINGS:
            length = cls(int(found[1]), _SPELLINGS[found[2]])
            if 0 < length._size <= 1000 * YEAR:
                return length
        raise InputError(
            f"Cannot read the length of time {text!r}. Give a whole number and one of "
            f"{', '.join(_UNITS)}, such as 30d, of at most 1000 years."
        )

    @property
    def months(self) -> int:
        """Calendar months in this length, or 0 if it is a fixed number of ticks."""
        return self.amount * {"mo": 1, "y": 12}.get(self.unit, 0)

    @property
    def _size(self) -> int:
        return self.amount * (_UNITS[self.unit][1] if self.unit else 1)

    def ticks(self, clock: Clock) -> int:
        """The length on this clock, with months and years at their mean length."""
        if clock is Clock.INSTANTS and not self.unit:
            raise InputError(f"The length of time {self} needs a unit, such as {self}d.")
        if clock is Clock.PERIODS and self.unit:
            raise InputError(
                f"This log's times are period numbers, so give a number of periods, not {self}."
            )
        return self._size

    def __str__(self) -> str:
        return f"{self.amount}{self.unit}"


def _instant(moment: Moment) -> int:
    if type(moment) is int:  # the common case of a stream, ahead of the slower checks
        return moment * SECOND
    if isinstance(moment, str):
        text = moment.strip()
        unix = re.fullmatch(r"\d{9,}(\.\d*)?", text)
        moment = float(text) if unix else datetime.fromisoformat(text)
    if isinstance(moment, datetime):
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK
    if isinstance(moment, date):
        return (moment - _EPOCH.date()).days * DAY
    if isinstance(moment, np.datetime64):  # NaT is the least integer, and so out of range
        return int(moment.astype("datetime64[us]").astype(np.int64))
    if not isinstance(moment, Real):
        raise TypeError(moment)
    seconds = math.floor(moment)
    return seconds * SECOND + round((float(moment) - seconds) * SECOND)


def _whole(moment: Moment) -> int:
    if isinstance(moment, date | np.datetime64) or int(moment) != float(moment):
        raise ValueError(moment)
    return int(moment)
