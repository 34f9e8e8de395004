"""The three ways in which timeSVD++ reads a time: as a deviation, a user's day and a bin."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftrec.data.clock import DAY, Clock
from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs, Ticks
from driftrec.models.targets import Targets
from driftrec.tensor.cells import run_starts

_POWER = 0.4


@dataclass(frozen=True, eq=False)
class Calendar:
    """A log from `start` to `end`. Outside it, drift and bins stay as they were at its ends."""

    start: int
    end: int
    bins: int
    day: int
    """In ticks. Days are counted back from `end`."""
    centres: Doubles
    """Each user's mean time, as a share of the way from `start` to `end`."""
    days: Longs
    """In order, a key for each day on which a user has a target."""

    @classmethod
    def of(cls, targets: Targets, bins: int) -> Self:
        start, end = int(targets.time.min()), targets.now
        day = DAY if targets.periods.clock is Clock.INSTANTS else 1
        day = max(day, (end - start) // 2**31 + 1)  # so that an age fits in half of a key
        shares = (targets.time - start) / max(end - start, 1)
        sums = np.bincount(targets.user, shares, targets.user_count)
        centres = sums / np.maximum(np.diff(targets.starts()), 1)
        keys = _keys(targets.user, (end - targets.time) // day)
        return cls(start, end, bins, day, centres, keys[run_starts(keys)[:-1]])

    def deviation(self, users: Codes, times: Ticks) -> Floats:
        """sign(t − tᵤ) |t − tᵤ|^0.4, with the log's span as the unit of time."""
        gaps = (self._share(times) - self.centres[users]).astype(np.float32)
        deviations: Floats = np.copysign(np.abs(gaps) ** np.float32(_POWER), gaps)
        return deviations

    def bin(self, times: Ticks) -> Codes:
        bins: Codes = np.minimum(self._share(times) * self.bins, self.bins - 1).astype(np.int32)
        return bins

    def user_day(self, users: Codes, times: Ticks) -> Codes:
        """Positions in `days`, or -1 where the user has no target on that day."""
        ages = (self.end - times) // self.day
        keys = _keys(users, ages)
        places = np.minimum(np.searchsorted(self.days, keys), len(self.days) - 1)
        found = (self.days[places] == keys) & (ages >= 0) & (ages < 2**31)
        return np.where(found, places, -1).astype(np.int32)

    def _share(self, times: Ticks) -> Doubles:
        return np.clip((times - self.start) / max(self.end - self.start, 1), 0, 1)


def _keys(users: Codes, ages: Longs) -> Longs:
    return (users.astype(np.int64) << 32) - ages
