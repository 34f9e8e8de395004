"""Events as the signals see them: in units of time that suit the log, weighted by liking."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftrec.data.clock import DAY, Clock
from driftrec.data.log import EventLog
from driftrec.data.whole import WholeLog
from driftrec.kernels.arrays import Array, Codes, Floats, Ticks, offsets

_UNITS_IN_A_LOG = (5, 60)
_VISITS_IN_A_UNIT = 16


class Events(NamedTuple):
    user: Codes
    item: Codes
    time: Floats
    """In units, counted from the end of the fitted log."""
    crowd_time: Floats
    """The same, on a clock that stops after one unit of silence. No events is no news of trends."""
    liking: Floats
    """From 0, for the worst rating, to 1, for the middle of the scale and above or no rating."""
    volume: Floats
    """log2(1 + count)."""

    def take(self, rows: Array | slice) -> "Events":
        return Events._make(column[rows] for column in self)


class Moment(NamedTuple):
    """When a list is for, in units."""

    time: float
    crowd_time: float
    """Up to when the crowd has been observed."""
    ahead: float
    """How long after that the list is for."""


@dataclass
class Scale:
    """How a log's times and ratings become numbers that mean the same in every log."""

    origin: int
    unit: int
    """The horizon, kept between a sixtieth and a fifth of the log. Half-lives are in units."""
    visit: float
    """How long a visit lasts, in units: a day at most. An item counts once in a visit."""
    worst: float
    liked: float
    latest: int
    """The tick of the latest event."""
    skipped: int
    """The ticks by which the crowd's clock is behind."""

    @classmethod
    def of(cls, log: EventLog, horizon: int) -> tuple[Self, Events]:
        """The scale of a log in time order, and its events on that scale."""
        whole = WholeLog(log)
        last, span = whole.time(-1), whole.lively_span()
        unit = min(max(horizon, span // _UNITS_IN_A_LOG[1]), span // _UNITS_IN_A_LOG[0])
        unit = max(1, unit if span else horizon)
        visit = min(1 / _VISITS_IN_A_UNIT, (DAY if log.clock is Clock.INSTANTS else 1) * 0.9 / unit)
        scale = cls(last + 1, unit, visit, *_liking_range(log), last, 0)
        # The crowd's clock starts ahead by the silences to come, so that both clocks end at 0.
        _, before, after = whole.gaps(unit)
        skipped = offsets(after - before - unit)
        stretches = np.diff([0, *np.searchsorted(log.time, after), len(log)])
        return scale, scale._events(
            log, np.repeat(skipped - skipped[-1], stretches) if len(after) else None
        )

    def moment(self, tick: int) -> Moment:
        """A tick at or after the latest event."""
        crowd_time = (self.latest - self.skipped - self.origin) / self.unit
        return Moment(
            (tick - self.origin) / self.unit, crowd_time, (tick - self.latest) / self.unit
        )

    def tick(self, time: float) -> int:
        return self.origin + round(float(time) * self.unit)

    def admit(self, log: EventLog) -> Events:
        """These events, which follow all those admitted before, in the order given."""
        reached = np.maximum.accumulate(np.append(self.latest, log.time))
        silences, skipped = np.diff(reached) - self.unit, None
        if self.skipped or silences.max(initial=0) > 0:
            skipped = self.skipped + np.cumsum(silences.clip(0))
            self.skipped = int(skipped[-1]) if len(skipped) else self.skipped
        self.latest = int(reached[-1])
        return self._events(log, skipped)

    def _events(self, log: EventLog, skipped: Ticks | None) -> Events:
        time = crowd_time = ((log.time - self.origin) / self.unit).astype(np.float32)
        if skipped is not None:
            crowd_time = ((log.time - skipped - self.origin) / self.unit).astype(np.float32)
        liking = volume = np.ones(len(log), np.float32)
        if log.rating is not None and self.liked > self.worst:
            share = (log.rating - self.worst) / (self.liked - self.worst)
            liking = np.fmin(share, 1).clip(0).astype(np.float32)
        if log.count is not None:
            volume = np.log2(1 + log.count).astype(np.float32)
        return Events(log.user, log.item, time, crowd_time, liking, volume)


def _liking_range(log: EventLog) -> tuple[float, float]:
    """The rating that counts for nothing, and the lowest that counts fully."""
    if log.rating is None:
        return 0.0, 0.0
    tallies = log.team.gather(np.unique_counts(log.rating[~np.isnan(log.rating)]))
    ratings, counts = map(np.concatenate, zip(*tallies, strict=True))
    if not len(ratings):
        return 0.0, 0.0
    worst = min(float(ratings.min()), 1.0)  # a log of fours and fives still has a scale from one
    order = np.argsort(ratings)
    ends = np.cumsum(counts[order])
    usual = float(
        ratings[order[np.searchsorted(ends, [(ends[-1] - 1) // 2, ends[-1] // 2], "right")]].mean()
    )
    middle = (worst + float(ratings.max())) / 2
    # A stray 99 must not turn every other rating into a dislike.
    return worst, min(middle, usual) if usual > worst else middle
