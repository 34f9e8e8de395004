"""Who had what, who has been active, and what is popular: for filters and for cold starts."""

from typing import Self

import numpy as np

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs, State, Ticks, grown
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.rows import SortedRows
from driftrec.kernels.team import Team

_PENDING = 3 * 4096


class History:
    """Single events wait in a list and are counted in bulk, before anything is read."""

    def __init__(self, half_life: int, track_seen: bool) -> None:
        self._half_life = half_life
        self._events = 0
        self._activity = np.zeros(0, np.int64)
        # Each item's decayed count as of its own latest event, so that no gap can overflow it.
        self._heat, self._heated_at = np.zeros(0), np.zeros(0, np.int64)
        self._seen = (
            SortedRows(np.zeros(1, np.int64), np.zeros(0, np.int32)) if track_seen else None
        )
        self._pending: list[int] = []

    @classmethod
    def of(cls, log: EventLog, half_life: int, track_seen: bool) -> Self:
        history = cls(half_life, track_seen=False)
        history._count(log.user, log.item, log.time)
        if log.team.size > 1:
            history._pool(log.team, len(log.items))
        if track_seen:
            history._seen = SortedRows.of_pairs(log.user, log.item, len(log.users))
        return history

    def add(self, users: Codes, items: Codes, times: Ticks) -> None:
        self._settle()
        self._count(users, items, times)

    def add_one(self, user: int, item: int, time: int) -> None:
        self._pending += (user, item, time)
        if len(self._pending) >= _PENDING:
            self._settle()

    def forget(self, user: int) -> None:
        self._settle(user + 1)
        self._activity[user] = 0
        if self._seen:
            self._seen.clear(user)

    @property
    def events(self) -> int:
        return self._events + len(self._pending) // 3

    def activity(self, user_count: int) -> Longs:
        """How many events each user has."""
        if self._pending or user_count > len(self._activity):
            self._settle(user_count)
        return self._activity[:user_count]

    def seen(self, user_count: int) -> SortedRows | None:
        """Each user's items, or None if the index is turned off."""
        self._settle(user_count)
        return self._seen

    def popularity(self, item_count: int) -> Floats:
        """log(1 + each item's decayed count), as of the latest event."""
        self._settle()
        times = self._heated_at[:item_count]
        ages = (times.max(initial=np.iinfo(np.int64).min) - times) / self._half_life
        # The floor keeps old items in order of their counts when a long gap has faded them all.
        heat = self._heat[:item_count] * np.exp2(-np.minimum(ages, 60))
        popularity: Floats = np.log1p(heat).astype(np.float32)
        return popularity

    def state(self, user_count: int, item_count: int) -> State:
        self._settle(user_count)
        return {
            "half_life": self._half_life,
            "events": self._events,
            "activity": self._activity[:user_count],
            "heat": self._heat[:item_count],
            "heated_at": self._heated_at[:item_count],
            "seen": self._seen and self._seen.state(user_count),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        history = cls(state["half_life"], track_seen=False)
        history._events, history._activity = state["events"], state["activity"]
        history._heat, history._heated_at = state["heat"], state["heated_at"]
        history._seen = state["seen"] and SortedRows.restore(state["seen"])
        return history

    def _pool(self, team: Team, item_count: int) -> None:
        """Count the whole team's events, and their heat."""
        heat, times = (grown(own, item_count)[:item_count] for own in (self._heat, self._heated_at))
        self._heated_at = np.max(
            team.gather(np.where(heat > 0, times, np.iinfo(np.int64).min)), axis=0
        )
        waits = np.where(heat > 0, self._heated_at - times, 0) / self._half_life
        faded: Array = heat * np.exp2(-waits)
        self._heat, self._events = team.sum(faded), team.sum(self._events)

    def _settle(self, user_count: int = 0) -> None:
        if self._pending:
            users, items, times = np.array(self._pending, np.int64).reshape(-1, 3).T
            self._pending = []
            self._count(users.astype(np.int32), items.astype(np.int32), times.copy())
        self._activity = grown(self._activity, user_count)
        if self._seen:
            self._seen.grow(user_count)

    def _count(self, users: Codes, items: Codes, times: Ticks) -> None:
        item_count = int(items.max(initial=-1)) + 1
        self._activity = grown(self._activity, int(users.max(initial=-1)) + 1)
        self._heat = grown(self._heat, item_count)
        self._heated_at = grown(self._heated_at, item_count)
        _tally(users, items, times, self._half_life, self._activity, self._heat, self._heated_at)
        self._events += len(users)
        if self._seen:
            self._seen.insert(users, items)


@lean_kernel
def _tally(
    users: Codes,
    items: Codes,
    times: Ticks,
    half_life: int,
    activity: Longs,
    heat: Doubles,
    heated_at: Ticks,
) -> None:
    for event in range(len(users)):
        item = items[event]
        activity[users[event]] += 1
        wait = (times[event] - heated_at[item]) / half_life
        if heat[item] == 0 or wait >= 0:
            heat[item] = heat[item] * 2.0 ** -max(wait, 0.0) + 1
            heated_at[item] = times[event]
        else:
            heat[item] += 2.0**wait
