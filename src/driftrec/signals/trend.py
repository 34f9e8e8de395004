"""Trend: how popular each item is now, among whom, and how often people return to it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, State, grown
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.powers import exp2, fading, log2
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.topk import best_first
from driftrec.kernels.vectors import LANES, load, splat, store, zeros
from driftrec.signals.events import Events, Moment
from driftrec.signals.lanes import AWAY, OLDEST, REGULARITY, SIZE, Slate, in_lanes
from driftrec.signals.memory import Occasions

# An item's lanes, as of its last event.
HALF_LIVES = (1 / 32, 1 / 8, 1 / 2, 2, np.inf)
LATELY, STEADY, EVER = 2, 3, 4  # lanes 0 to 4: occasions, at those half-lives
_NEWCOMERS = 5  # two lanes: in a user's first visit
_DISCOVERIES = 7  # three lanes: for the first time, in a later visit
REPEATED = 10  # two lanes
_VOLUME, EVENTS, FIRST, LAST = range(12, 16)

_PER_UNIT = in_lanes(
    {0: 1 / np.array(HALF_LIVES), _NEWCOMERS: (2, 1 / 4), _DISCOVERIES: (4, 1, 1 / 4)}
    | {REPEATED: (1, 0), _VOLUME: 1}
)
_OCCASIONS = in_lanes({0: [1] * _NEWCOMERS})
_BY_KIND = np.array(
    [
        in_lanes({_NEWCOMERS: (1, 1)}),
        in_lanes({_DISCOVERIES: (1, 1, 1)}),
        in_lanes({REPEATED: (1, 1)}),
    ]
)
_LEADING_LANES = [*range(len(HALF_LIVES)), _NEWCOMERS, _DISCOVERIES]
_LEADERS = 1024


@dataclass
class Trend:
    items: Floats
    leaders: Codes
    """The items that lead by any of a few measures, best first."""
    usual: Floats
    """Each lane's usual size, as a share of the steady lane's."""

    @classmethod
    def empty(cls, item_count: int) -> Self:
        return cls(zeros(item_count, LANES), np.empty(0, np.int32), in_lanes({}))

    def learn(self, events: Events, occasions: Occasions, item_count: int) -> None:
        self.items = grown(self.items, item_count)
        _learn(events, occasions, self.items)

    def survey(self, now: float) -> None:
        """Look at every item, to choose the leaders and to learn the lanes' usual sizes."""
        known = np.flatnonzero(self.items[:, EVENTS])
        self.lead(known)
        totals = self.counts(known[:: len(known) // _LEADERS + 1], now).sum(axis=0, dtype=float)
        self.usual = in_lanes({0: totals[:FIRST] / (totals[STEADY] + 1e-9)})

    def counts(self, items: Array, now: float) -> Floats:
        rows = self.items[items]
        counts: Floats = rows * np.exp2(-(now - rows[:, LAST, None]).clip(0) * _PER_UNIT)
        return counts

    def lead(self, contenders: Array) -> None:
        """Choose the leaders from these items. Decay alone never changes the order by one lane."""
        rows = self.items.take(contenders, axis=0).T
        heat = np.log2(rows[_LEADING_LANES] + 1e-20) + _PER_UNIT[_LEADING_LANES, None] * rows[LAST]
        ranks = np.full(len(contenders), len(contenders))
        for measure in heat:
            order = best_first(measure, _LEADERS)
            ranks[order] = np.minimum(ranks[order], np.arange(len(order)))
        self.leaders = contenders[best_first(-ranks, _LEADERS)].astype(np.int32)

    def state(self, item_count: int) -> State:
        return {"items": self.items[:item_count], "leaders": self.leaders, "usual": self.usual}


@lean_kernel
def _learn(events: Events, meant: Occasions, items: Floats) -> None:
    per_unit = load(_PER_UNIT, 0, LANES)
    for row in range(len(events.item)):
        item, time, weight = events.item[row], events.crowd_time[row], meant.weight[row]
        first, last = (
            (items[item, FIRST], items[item, LAST]) if items[item, EVENTS] else (time, time)
        )
        # One long visit should not outvote many short ones.
        share = weight / np.sqrt(np.float32(meant.place[row]))
        added = load(_OCCASIONS, 0, LANES) * splat(weight, LANES)
        added += load(_BY_KIND, meant.kind[row] * LANES, LANES) * splat(share, LANES)
        counts, fade = (
            load(items, item * LANES, LANES),
            exp2(per_unit * splat(-abs(time - last), LANES)),
        )
        store(items, item * LANES, counts + added * fade if time < last else counts * fade + added)
        items[item, _VOLUME] += events.liking[row] * events.volume[row]
        items[item, EVENTS] += 1
        items[item, FIRST], items[item, LAST] = min(first, time), max(last, time)


FEATURES = (
    *(f"popular, half-life {half_life:g}" for half_life in HALF_LIVES),
    *("newcomers, lately", "newcomers", "discovered, just now", "discovered, lately", "discovered"),
    *("repeated, lately", "repeated", "volume", "events", "item's age", "item's silence"),
    *("just now, squared", "ever, squared", "discovered, squared", "popular, squared"),
    *("ever × size", "ever × regularity", "ever × away", "discovered × away"),
)
_SENSITIVITY = in_lanes({0: [1] * _NEWCOMERS, _NEWCOMERS: [3] * 7, _VOLUME: (1, 1, 10, 10)})


@lean_kernel
def describe(
    slate: Slate, moment: Moment, items: Floats, usual: Floats, features: Floats, lane: int
) -> None:
    """Write `FEATURES` from column `lane` on. Looking ahead, a spike fades to the steady level."""
    per_unit, width, one = load(_PER_UNIT, 0, LANES), features.shape[1], splat(1, LANES)
    kept = exp2(per_unit * splat(-moment.ahead, LANES))
    regained = (one - kept) * load(usual, 0, LANES)
    for at in range(len(slate.items)):
        item = slate.items[at]
        prefetch(items, slate.items[min(at + 8, len(slate.items) - 1)] * LANES)
        age = max(moment.crowd_time - items[item, LAST], 0)
        counts = load(items, item * LANES, LANES) * exp2(per_unit * splat(-age, LANES))
        if moment.ahead > 0:
            steady = items[item, STEADY] * fading(age / HALF_LIVES[STEADY])
            counts = counts * kept + regained * splat(steady, LANES)
        store(features, at * width + lane, counts)
        features[at, lane + FIRST] = min(max(moment.crowd_time - items[item, FIRST], 0), OLDEST)
        features[at, lane + LAST] = min(age, OLDEST)
    for at in range(len(slate.items)):
        scaled = load(features, at * width + lane, LANES) * load(_SENSITIVITY, 0, LANES)
        store(features, at * width + lane, log2(one + scaled))
    for row in range(len(slate.users)):
        size, regularity, away = (
            slate.traits[row, SIZE],
            slate.traits[row, REGULARITY],
            slate.traits[row, AWAY],
        )
        for at in range(slate.starts[row], slate.starts[row + 1]):
            ever, discovered = features[at, lane + EVER], features[at, lane + _DISCOVERIES + 1]
            features[at, lane + 16] = features[at, lane + 1] ** 2 / 16
            features[at, lane + 17] = ever**2 / 16
            features[at, lane + 18] = discovered**2 / 16
            features[at, lane + 19] = features[at, lane + STEADY] ** 2 / 16
            features[at, lane + 20], features[at, lane + 21] = ever * size, ever * regularity
            features[at, lane + 22], features[at, lane + 23] = ever * away, discovered * away
