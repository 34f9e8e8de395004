"""Facts about the whole of an ordered log, of which each member of a team holds some events."""

import numpy as np

from driftrec.data.clock import DAY, Clock
from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Longs, Ticks

_STEPS, _STEPS_IN_A_SILENCE = 200_000, 10
_LONGEST_SILENCE = {Clock.INSTANTS: 30 * DAY, Clock.PERIODS: 10}


class WholeLog:
    """Positions count the events of all members in time order. Every call is a meeting."""

    def __init__(self, log: EventLog) -> None:
        self._log, self._team = log, log.team
        self._events = log.team.sum(len(log))

    def __len__(self) -> int:
        return self._events

    def own(self, first: int, stop: int) -> slice:
        """This member's events among those at these positions."""
        if self._log.position is None:
            return slice(max(first, 0), stop)
        return slice(*np.searchsorted(self._log.position, [first, stop]).tolist())

    def times(self, first: int, stop: int) -> Ticks:
        return np.sort(self._team.joined(self._log.time[self.own(first, stop)]))

    def time(self, position: int) -> int:
        """A negative position counts from the end."""
        position %= len(self)
        return int(self.times(position, position + 1)[0])

    def usual_step(self) -> int:
        """The median step between different times near the end, or 0 if there is none."""
        steps = np.diff(self.times(len(self) - _STEPS, len(self)))
        return int(np.median(steps[steps > 0])) if steps.any() else 0

    def lively_span(self) -> int:
        """The span of all but the first 1 % of the events, with each long silence cut short."""
        first = self.time(len(self) // 100)
        longest = max(_LONGEST_SILENCE[self._log.clock], _STEPS_IN_A_SILENCE * self.usual_step())
        _, before, after = self.gaps(longest)
        return self.time(-1) - first - int((after - before - longest)[before >= first].sum())

    def visits(self, first: int, stop: int) -> int:
        """How many (user, time) pairs there are at these positions."""
        rows = self.own(first, stop)
        pairs = np.column_stack([self._log.user[rows], self._log.time[rows]])
        return self._team.sum(len(np.unique(pairs, axis=0)))

    def gaps(self, length: int) -> tuple[Longs, Ticks, Ticks]:
        """The silences longer than this: the position that ends each, and the times at its ends."""
        times = self._log.time
        breaks = np.flatnonzero(np.diff(times) > length)
        # Each member has stretches with no such silence. What none of them covers is one.
        starts = np.sort(self._team.joined(times[np.append(0, breaks + 1)]))[1:]
        ends = np.sort(self._team.joined(times[np.append(breaks, -1)]))[:-1]
        silent = starts - ends > length
        return self._team.sum(np.searchsorted(times, starts[silent])), ends[silent], starts[silent]
