"""What a fit counts for each item: its trend, its latest users and its occurrences.

These depend on the order of all users' events. So on a team each member counts a range of the
items, from events that are dealt to it and put back in order, and lends the results to the others.
"""

import operator
from collections.abc import Callable, Collection
from functools import partial
from itertools import pairwise

import numpy as np

from driftrec.kernels.arrays import Array, Floats, Longs
from driftrec.kernels.executor import Executor
from driftrec.kernels.grouping import tallies
from driftrec.signals.events import Events
from driftrec.signals.memory import Occasions
from driftrec.signals.queues import Queues
from driftrec.signals.state import Signals
from driftrec.signals.streams import Streams
from driftrec.signals.trend import Trend

_EVENTS_IN_A_ROUND = 1 << 18  # for each member, few enough to be put in order within the cache


class ItemSide:
    def __init__(
        self, events: Events, shape: tuple[int, int], used: Collection[str], executor: Executor
    ) -> None:
        """Room for these events, in those signals that are `used`."""
        self._executor, team = executor, executor.team
        counts = tallies(events.item, shape[1])
        self._borders = team.even_borders(counts)
        self._first_item, stop = self._borders[team.member : team.member + 2].tolist()
        self._first_user = int(team.borders(shape[0])[team.member])
        own = team.sum(counts)[self._first_item : stop]
        self._trend = Trend.empty(len(own))
        self._queues = Queues.with_room(own) if "neighbours" in used else None
        self._streams = None
        if "streams" in used:
            of_users = tallies(events.user, shape[0])
            self._streams = Streams(of_users, own, self._borders, team)

    def count(
        self, events: Events, meant: Occasions, position: Longs | None, *beside: Callable[[], None]
    ) -> None:
        """Take the next of this member's events. The jobs `beside` run on spare threads."""
        team = self._executor.team
        if position is None:
            self._count(events, meant, self._places(events, meant.weight), *beside)
            return
        for job in beside:
            job()
        ends = team.joined(np.append(position[:1], position[-1:] + 1))
        step = _EVENTS_IN_A_ROUND * team.size
        rounds = range(ends.min(initial=2**62), ends.max(initial=0) + step, step)
        for start, stop in pairwise(np.searchsorted(position, rounds)):
            rows = slice(start, stop)
            some = Occasions._make(column[rows] for column in meant)
            self._count(*self._dealt(events.take(rows), some, position[rows]))

    def trend(self) -> Floats:
        """Every item's counts."""
        return self._executor.team.joined(self._trend.items)

    def lend(self, signals: Signals, queued: Array, linked: Array) -> None:
        """Give the signals the queues of some items, and freshly drawn links for some."""
        team = self._executor.team
        if self._queues:
            rows = self._queues.rows.pooled(team, self._borders, queued)
            signals.item_queues = Queues(rows, team.joined(self._queues.stamps))
        if self._streams:
            signals.links = self._streams.links(linked, self._executor)

    def _dealt(
        self, events: Events, meant: Occasions, position: Longs
    ) -> tuple[Events, Occasions, Longs]:
        """The team's events of this member's items, in order, with their places in the stream."""
        user, places = events.user + np.int32(self._first_user), self._places(events, meant.weight)
        columns = (user, events.crowd_time, events.liking, events.volume, places, *meant, position)
        *dealt, arrived = self._executor.team.deal(self._borders, events.item, *columns)
        order = np.argsort(arrived, kind="stable")  # which merges the senders' runs
        item, user, time, liking, volume, places, *rest = (column.take(order) for column in dealt)
        item -= self._first_item
        return Events(user, item, time, time, liking, volume), Occasions(*rest), places

    def _places(self, events: Events, weights: Floats) -> Longs:
        if self._streams is None:
            return np.zeros(len(weights), np.int64)
        return self._streams.extend(events.user, events.item, weights)

    def _count(
        self, events: Events, meant: Occasions, places: Longs, *beside: Callable[[], None]
    ) -> None:
        jobs = list(beside)
        jobs.append(partial(self._trend.learn, events, meant, len(self._trend.items)))
        if self._queues:
            timed = (events.crowd_time, meant.weight)
            jobs.append(partial(self._queues.push, events.item, events.user, *timed))
        if self._streams:
            jobs.append(partial(self._streams.note, events.item, meant.weight, places))
        self._executor.map(operator.call, jobs)
