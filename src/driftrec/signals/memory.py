"""Memory: how often and how lately each user had each item.

A (user, item) pair is one vector of counts that decay at different rates, as of its last event.
"""

from typing import NamedTuple, Self

import numpy as np

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs, State, grown
from driftrec.kernels.executor import Executor, Threads, balanced_spans, spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.powers import exp2
from driftrec.kernels.rows import SortedRows
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES, load, splat, store, zeros
from driftrec.signals import pace
from driftrec.signals.events import Events, Scale
from driftrec.signals.lanes import in_lanes
from driftrec.signals.pace import GRID_RATES, LAG_SUM, REPEATS, SAME_PAIRS

# A pair's lanes. Occasions are visits in which the user had the item, weighted by liking.
HALF_LIVES = (1 / 8, 1 / 2, 2, 8, np.inf)
EVER = 4  # lanes 0 to 4: occasions, at those half-lives
_BY_VISITS = 5  # two lanes: occasions, halving every so many of the user's visits
_VOLUME = 7  # two lanes: every event, by its count
TIMES, _TIME_SUM, FIRST, LAST, LAST_VISIT, LIKING = range(9, 15)

PER_UNIT = in_lanes({0: 1 / np.array(HALF_LIVES), _VOLUME: (1, 0)})
PER_VISIT = in_lanes({_BY_VISITS: (1 / 2, 1 / 12)})
_OCCASIONS = in_lanes({0: [1] * _VOLUME})
_VOLUMES = in_lanes({_VOLUME: (1, 1)})

# A user's three vectors: the evidence for their pace, and then these lanes.
_EARLIER, ALL_PAIRS, HABITS = range(3)
VISITS, VISIT_START, _VISIT_SIZE, OCCASIONS = range(4)


class Occasions(NamedTuple):
    """What each event meant to its user."""

    weight: Floats
    """Its liking, or 0 if the user has had the item in this visit already."""
    place: Codes
    """How many items the visit has had, this one included."""
    kind: Codes


FIRST_VISIT, DISCOVERY, REPEAT = range(3)

_EVENTS_IN_A_STRETCH, _USERS_IN_A_BLOCK = 1 << 21, 8192


class Memory:
    def __init__(self, pairs: SortedRows, users: Floats) -> None:
        self.pairs, self.users = pairs, users
        self.occasions = users[:, HABITS, OCCASIONS].copy()
        """A copy of that lane. A search for neighbours reads it of many users, and nothing else."""

    @classmethod
    def with_room(cls, events: Events, user_count: int) -> Self:
        """An empty memory with a place for each pair of these events."""
        pairs = SortedRows.of_pairs(events.user, events.item, user_count)
        pairs.repool(LANES)
        return cls(pairs, zeros(user_count, 3, LANES))

    @classmethod
    def of(
        cls, events: Events, user_count: int, visit: float, executor: Executor | None = None
    ) -> Self:
        memory = cls.with_room(events, user_count)
        memory.learn(events, visit, executor)
        return memory

    def grow(self, user_count: int) -> None:
        self.users, self.occasions = (
            grown(self.users, user_count),
            grown(self.occasions, user_count),
        )
        self.pairs.grow(user_count)

    def learn(self, events: Events, visit: float, executor: Executor | None = None) -> Occasions:
        """Take events in the order given. With an executor, users are taken side by side."""
        count = len(events.user)
        meant = Occasions(np.empty(count, np.float32), *np.empty((2, count), np.int32))

        def learn(rows: Codes) -> None:
            places = self.pairs.find(events.user, events.item, rows)
            _learn(events, rows, places, visit, self.pairs.arrays.values, self.users, meant)

        if executor is None:
            learn(np.arange(count, dtype=np.int32))
            self.occasions[events.user] = self.users[events.user, HABITS, OCCASIONS]
        else:
            # A user's events lie far apart in a long log, so it is taken in stretches.
            for first, stop in spans(count, max(_EVENTS_IN_A_STRETCH, 4 * len(self.users))):
                starts, order = grouped(events.user[first:stop], len(self.users))
                order += first
                blocks = balanced_spans(starts, 8)
                executor.map(learn, [order[starts[a] : starts[b]] for a, b in blocks])
            self.occasions[:] = self.users[:, HABITS, OCCASIONS]
        return meant

    def pace_evidence(self, users: Array) -> Doubles:
        return pace.likelihoods(self.users[users, ALL_PAIRS], self.users[users, HABITS])

    def paces(self, per_user: bool, executor: Executor) -> tuple[tuple[float, float], Floats]:
        """The population's mean and spread of log2 half-lives, and each user's half-life."""
        users, team = np.flatnonzero(self.users[:, HABITS, REPEATS]), executor.team
        borders = team.borders(len(users))
        stride = borders[-1] // pace.USERS_FOR_A_PRIOR + 1
        sample = self.pace_evidence(users[-borders[team.member] % stride :: stride])
        mean, spread = pace.population(team.joined(sample))
        prior = (mean, spread if per_user else 0.0)
        half_lives = np.full(len(self.users), 2**mean, np.float32)

        def estimate(span: tuple[int, int]) -> None:
            some = users[slice(*span)]
            half_lives[some] = pace.half_lives(self.pace_evidence(some), prior)

        executor.map(estimate, spans(len(users), _USERS_IN_A_BLOCK))
        return prior, half_lives

    def forget(self, user: int) -> None:
        self.pairs.clear(user)
        self.users[user], self.occasions[user] = 0, 0

    def state(self, user_count: int) -> State:
        return {"pairs": self.pairs.state(user_count), "users": self.users[:user_count]}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(SortedRows.restore(state["pairs"]), state["users"])


def user_half_lives(log: EventLog, horizon: int) -> Doubles:
    """The half-life of each user's taste in an ordered log, in ticks. NaN without a repeat."""
    scale, events = Scale.of(log, horizon)
    memory = Memory.of(events, len(log.users), scale.visit, Threads())
    half_lives = memory.paces(True, Threads())[1].astype(float) * scale.unit
    return np.where(memory.users[:, HABITS, REPEATS] > 0, half_lives, np.nan)


@lean_kernel
def _learn(
    events: Events,
    rows: Codes,
    places: Longs,
    visit: float,
    values: Floats,
    users: Floats,
    meant: Occasions,
) -> None:
    per_unit, per_visit = load(PER_UNIT, 0, LANES), load(PER_VISIT, 0, LANES)
    for at in range(len(rows)):
        soon = min(at + 8, len(rows) - 1)
        prefetch(values, places[soon] * LANES)
        for column in (events.time, events.liking, events.volume, meant.weight):
            prefetch(column, rows[soon])
        for codes in (events.user, meant.place, meant.kind):
            prefetch(codes, rows[soon])
        row, pair = np.uint32(rows[at]), places[at]
        user, time, liking = np.uint32(events.user[row]), events.time[row], events.liking[row]
        earlier_at, pairs_at = (user * 3 + _EARLIER) * LANES, (user * 3 + ALL_PAIRS) * LANES
        wait = time - users[user, HABITS, VISIT_START]
        if users[user, HABITS, VISITS] == 0 or wait >= visit:
            earlier = load(users, earlier_at, LANES) + splat(
                users[user, HABITS, _VISIT_SIZE], LANES
            )
            fade = exp2(load(GRID_RATES, 0, LANES) * splat(-abs(wait), LANES))
            store(users, earlier_at, earlier * fade)
            users[user, HABITS, VISITS] += 1
            users[user, HABITS, VISIT_START], users[user, HABITS, _VISIT_SIZE] = time, 0
            wait = np.float32(0)
        visits, late = users[user, HABITS, VISITS], wait <= -visit

        had, before = values[pair, TIMES] > 0, values[pair, EVER]
        first, last = (values[pair, FIRST], values[pair, LAST]) if had else (time, time)
        fresh = not had or (
            abs(time - last) >= visit if late else values[pair, LAST_VISIT] < visits
        )
        weight = liking if fresh else np.float32(0)
        start = time if late else users[user, HABITS, VISIT_START]
        users[user, HABITS, OCCASIONS] += weight
        if not late:
            users[user, HABITS, _VISIT_SIZE] += weight
            more = load(users, earlier_at, LANES) * splat(weight, LANES)
            store(users, pairs_at, load(users, pairs_at, LANES) + more)
            if before > 0:
                users[user, HABITS, REPEATS] += weight
                users[user, HABITS, SAME_PAIRS] += weight * before
                users[user, HABITS, LAG_SUM] += weight * (before * start - values[pair, _TIME_SUM])
        meant.weight[row], meant.place[row] = weight, max(1, users[user, HABITS, _VISIT_SIZE])
        meant.kind[row] = REPEAT if had else DISCOVERY if visits > 1 else FIRST_VISIT

        counts = load(values, pair * LANES, LANES)
        added = load(_OCCASIONS, 0, LANES) * splat(weight, LANES)
        added += load(_VOLUMES, 0, LANES) * splat(liking * events.volume[row], LANES)
        if time < last:
            added *= exp2(per_unit * splat(time - last, LANES))
        elif had:
            passed = per_visit * splat(values[pair, LAST_VISIT] - visits, LANES)
            counts *= exp2(per_unit * splat(last - time, LANES) + passed)
        store(values, pair * LANES, counts + added)
        values[pair, TIMES] += fresh
        values[pair, _TIME_SUM] += weight * start
        values[pair, FIRST] = min(first, time)
        if time >= last:
            values[pair, LAST], values[pair, LAST_VISIT] = time, visits
            values[pair, LIKING] = liking
