"""Where "now" is: the one rule for stray dates and long gaps, in a fit and in every update.

A *long gap* is a silence longer than both a year and the span of the log's middle 80 %, or in a
busy log one of 300 days. Beyond one, the events of fewer than a *quorum* of visits are strays, and
count as if they had happened at the near end of the log. A visit is one user at one moment, and the
quorum is 1 % of the log's events, from 3 to 100. With a quorum the gap is real, and "now" crosses.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from driftrec.data.clock import DAY, YEAR, Clock
from driftrec.data.log import EventLog
from driftrec.data.whole import WholeLog
from driftrec.kernels.arrays import Codes, State, Ticks
from driftrec.progress import notice

_SHORTEST_LONG_GAP = {Clock.INSTANTS: YEAR + YEAR // 100, Clock.PERIODS: 100}
_BUSY_LONG_GAP = 300 * DAY  # which a recent event with the wrong year lies beyond
_LEAST_QUORUM, _GREATEST_QUORUM = 3, 100


@dataclass
class Timeline:
    """The span of what a model has learned from. `start` and `now` are None before any event."""

    clock: Clock
    start: int | None = None
    now: int | None = None
    long_gap: int = 0
    quorum: int = _LEAST_QUORUM
    waiting: list[tuple[int, int]] = field(default_factory=list)
    """The visits beyond a long gap that have arrived since the last ordinary event."""

    def __post_init__(self) -> None:
        self.long_gap = self.long_gap or _SHORTEST_LONG_GAP[self.clock]

    @classmethod
    def of(cls, log: EventLog) -> Self:
        """The timeline of a log in time order. Clip its times to `start` and `now`."""
        whole = WholeLog(log)
        events = len(whole)
        margin = min(-(-events // 10), (events - 2) // 2) if events > 1 else 0
        quorum = min(max(events // 100, _LEAST_QUORUM), _GREATEST_QUORUM)
        long_gap = max(whole.time(-1 - margin) - whole.time(margin), _SHORTEST_LONG_GAP[log.clock])
        is_busy = quorum == _GREATEST_QUORUM and 0 < whole.usual_step() <= DAY
        if is_busy and log.clock is Clock.INSTANTS:
            long_gap = _BUSY_LONG_GAP
        timeline = cls(log.clock, long_gap=long_gap, quorum=quorum)

        borders = whole.gaps(timeline.long_gap)[0].tolist()
        first = max((b for b in borders if b <= margin and whole.visits(0, b) < quorum), default=0)
        late = (b for b in borders if b >= events - margin and whole.visits(b, events) < quorum)
        stop = min(late, default=events)
        timeline.start, timeline.now = whole.time(first), whole.time(stop - 1)
        if first:
            timeline._report_strays(first, whole.time(0), timeline.start)
        if stop < events:
            timeline._report_strays(events - stop, whole.time(-1), timeline.now)
        if real := [border for border in borders if first < border < stop]:
            timeline._report_gap(whole.time(real[-1] - 1), whole.time(real[-1]))
        return timeline

    def admit(self, user: int, time: int) -> int:
        """Take one more event, and return the time at which it counts."""
        if self.now is None:
            self.start = self.now = time
        elif time - self.now > self.long_gap:
            if (user, time) not in self.waiting:
                self.waiting.append((user, time))
            if len(self.waiting) < self.quorum:
                if len(self.waiting) == 1:
                    self._report_strays(1, time, self.now)
                return self.now
            # The middle visit, so that a stray among the quorum does not set the time.
            arrival = sorted(moment for _, moment in self.waiting)[len(self.waiting) // 2]
            self._report_gap(self.now, arrival)
            self.now, self.waiting = arrival, []
            return self.admit(user, time)
        else:
            if time > self.now:
                self.now = time
            if self.waiting:
                self.waiting = []
        return time

    def admit_all(self, users: Codes, times: Ticks) -> Ticks:
        """`admit` for each event in turn."""
        if not len(times):
            return times
        reached = np.maximum.accumulate(
            np.append(times[0] if self.now is None else self.now, times)
        )
        if np.any(np.diff(reached) > self.long_gap):
            return np.array(list(map(self.admit, users.tolist(), times.tolist())), np.int64)
        self.start = int(times[0]) if self.start is None else self.start
        self.now, self.waiting = int(reached[-1]), []
        return times

    def state(self) -> State:
        return {**vars(self), "clock": self.clock.value}

    @classmethod
    def restore(cls, state: State) -> Self:
        waiting = [(user, time) for user, time in state["waiting"]]
        return cls(**{**state, "clock": Clock(state["clock"]), "waiting": waiting})

    def _report_strays(self, count: int, example: int, counted_at: int) -> None:
        events = "1 event lies" if count == 1 else f"{count:,} events lie"
        notice(
            f"{events} far outside the rest of the log, at {self.clock.show(example)}, and will "
            f"count as of {self.clock.show(counted_at)}."
        )

    def _report_gap(self, before: int, after: int) -> None:
        notice(
            f"The log is silent from {self.clock.show(before)} to {self.clock.show(after)}. "
            "Events before that gap count as very old."
        )
