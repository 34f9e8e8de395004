"""What a regression model fits: ratings or, on a log without them, counts by period."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field

from driftrec.data.log import EventLog
from driftrec.data.periods import Periods
from driftrec.data.whole import WholeLog
from driftrec.errors import UnsupportedError
from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs, Ticks, offsets
from driftrec.kernels.grouping import grouped
from driftrec.kernels.memory import require_memory
from driftrec.models.ratings import rated
from driftrec.models.settings import Length, Settings
from driftrec.tensor.cells import Cells

_BYTES_IN_A_TARGET = 100
_Moment = Annotated[
    str | int, BeforeValidator(lambda at: at.isoformat() if isinstance(at, date) else at)
]


class PeriodSettings(Settings):
    """What every model that cuts its log into periods accepts."""

    period: Length | None = Field(
        None,
        description="The length of a period. By default, the longest of which about four fit or, "
        "for period numbers, a twelfth of the span.",
    )
    grid_end: _Moment | None = Field(
        None, description="A moment at which one period ends. By default the end of the log."
    )

    def periods(self, log: EventLog) -> Periods:
        whole = WholeLog(log)
        grid = Periods.covering(log.clock, whole.time(0), whole.time(-1), self.period)
        return grid if self.grid_end is None else replace(grid, end=log.clock.tick(self.grid_end))


class TargetSettings(PeriodSettings):
    """What every model that fits ratings or counts accepts."""

    target: Literal["auto", "ratings", "counts"] = Field(
        "auto", description="What to fit. auto is ratings if the log has any, and else counts."
    )
    zeros: int = Field(
        2,
        ge=0,
        le=100,
        description="With counts: how many random items are fitted as zero for each known cell.",
    )


class Units(NamedTuple):
    """How to read a standardised value: as `mean + spread · value`, between `low` and `high`."""

    kind: Literal["ratings", "counts"]
    mean: float
    spread: float
    low: float
    high: float

    def scores(self, values: Floats) -> Floats:
        """In place, and not clipped, so that the best items do not tie."""
        values *= np.float32(self.spread)
        values += np.float32(self.mean)
        return values

    def predicted(self, values: Array, model: str) -> dict[str, Array]:
        """What `_predict` returns."""
        if self.kind == "counts":
            raise UnsupportedError(
                f"This {model} model was fitted to counts, so it cannot predict ratings. "
                "Fit it to a log with a rating column."
            )
        ratings = self.mean + self.spread * values.astype(np.float64)
        return {"rating": np.clip(ratings, self.low, self.high)}


@dataclass(frozen=True, eq=False)
class Targets:
    """Values of mean 0 and variance 1, so that one learning rate suits every scale.

    They are in order of user and time. A count's time is the last tick of its period, or `now`.
    """

    user: Codes
    item: Codes
    time: Ticks
    value: Floats
    units: Units
    periods: Periods
    now: int
    user_count: int
    item_count: int

    @classmethod
    def of(
        cls, log: EventLog, settings: TargetSettings, model: str, random: np.random.Generator
    ) -> Self:
        """The targets of a log in time order."""
        periods, now = settings.periods(log), int(log.time[-1])
        has_ratings = log.rating is not None and not np.isnan(log.rating).all()
        ratings = settings.target == "ratings" or (settings.target == "auto" and has_ratings)
        if ratings:
            log, value = rated(log, f"{model} with target=ratings")
            user, item, time = log.user, log.item, log.time
            order = grouped(user, len(log.users))[1]
        else:
            cells = _with_zeros(Cells.of(log, periods), settings.zeros, random)
            user, item, value = cells.user, cells.item, damped(cells.value)
            ends = _last_ticks(periods, cells.ages + periods.ages(log.time[-1:]))
            time = np.minimum(ends, now)[cells.period]
            order = shuffled_within(cells.fibres(), random)
        low, high = float(value.min()), float(value.max())
        size = max(-low, high) or 1.0  # dividing first keeps the squares of huge values finite
        value = value[order] / size
        mean, spread = float(value.mean()), float(value.std()) if low < high else 1.0
        units = Units("ratings" if ratings else "counts", mean * size, spread * size, low, high)
        standard = ((value - mean) / spread).astype(np.float32)
        counts = len(log.users), len(log.items)
        return cls(user[order], item[order], time[order], standard, units, periods, now, *counts)

    def __len__(self) -> int:
        return len(self.value)

    def starts(self) -> Longs:
        """Where each user's targets start, and where the last user's end."""
        return offsets(np.bincount(self.user, minlength=self.user_count))

    def numbered_periods(self) -> tuple[Codes, Ticks]:
        """Number the periods that hold targets: each target's number, and each one's last tick."""
        period, ages = self.periods.occupied(self.time)
        return period, _last_ticks(self.periods, ages)

    def take(self, rows: Array) -> Self:
        user, item, time = self.user[rows], self.item[rows], self.time[rows]
        return replace(self, user=user, item=item, time=time, value=self.value[rows])


def damped(counts: Doubles) -> Doubles:
    """1 + ln(count). Below 1 a count stays as it is, which joins smoothly and is never negative.

    >>> damped(np.array([0, 0.5, 1, np.e]))
    array([0. , 0.5, 1. , 2. ])
    """
    return np.minimum(counts, 1) + np.log(np.maximum(counts, 1))


def _last_ticks(periods: Periods, ages: Longs) -> Ticks:
    """The last tick of the periods of these ages."""
    return periods.starts(ages - 1) - 1


def shuffled_within(starts: Longs, random: np.random.Generator) -> Array:
    """An order of rows that shuffles each of these consecutive runs."""
    order = random.permutation(int(starts[-1]))
    runs = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
    return order[grouped(runs[order], len(starts))[1]]


def _with_zeros(cells: Cells, zeros: int, random: np.random.Generator) -> Cells:
    """Known counts say how much, never whether. A zero that lands on a known cell adds nothing."""
    total = len(cells) * (zeros + 1)
    job, remedy = f"Fitting {total:,} counts", "Lower zeros or lengthen period."
    require_memory(total * _BYTES_IN_A_TARGET, job, remedy)
    drawn = random.integers(cells.shape[1], size=total - len(cells), dtype=np.int32)
    user, period = np.tile(cells.user, zeros + 1), np.tile(cells.period, zeros + 1)
    item, value = np.append(cells.item, drawn), np.append(cells.value, np.zeros(len(drawn)))
    return Cells.summed(user, item, period, value, cells.shape, cells.ages)
